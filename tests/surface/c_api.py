"""The C API, as the installed headers declare it and the compiler lays it out."""

import re
import subprocess
import tempfile
from pathlib import Path

from conftest import BUILD, ROOT

INCLUDE = ROOT / "include"
PUBLIC = sorted(INCLUDE.glob("fovea/*.h"))
COMPAT = sorted(INCLUDE.glob("fovea/compat/*.h"))
JETSON = sorted(INCLUDE.glob("fovea-jetson/*/*.h"))

# These may gain fields, as the library hands them out singly. So may those that start with `size`.
HANDED_OUT = {"fv_finding", "fv_port", "fv_operator_call", "fvc_net_info", "fvc_stream_info"}

FUNCTION = re.compile(r"(?:FV_API|typedef) ([\w *]+?) ?\b(\w+)\((.*?)\)(?: __attribute__.*?)?;")
DEFINITION = re.compile(r"typedef (struct|enum) (\w+) \{ (.*?) \} \2;")


def read(headers):
    """Their text on one line, without comments or directives."""
    text = "".join(header.read_text() for header in headers)
    return " ".join(re.sub(r"/\*.*?\*/|^#[^\n]*", " ", text, flags=re.S | re.M).split())


def split_declaration(text):
    """`const float *box[4]` gives `box` and `const float *[4]`."""
    found = re.search(r"(?<=[ *])\w+(?=[])[\w]*$)", text)
    return (found[0], text[: found.start()].strip() + text[found.end() :]) if found else ("", text)


def prototypes(text):
    for result, name, parameters in FUNCTION.findall(text):
        kinds = (split_declaration(each)[1] for each in parameters.split(", "))
        yield name, f"function {name}({', '.join(kinds)}) -> {result}"


def fields(body):
    for declaration in body.rstrip(";").split("; "):
        first, *others = declaration.split(", ")
        base = re.match(r"(const )?\w+", first)[0]
        yield from map(split_declaration, [first, *(f"{base} {other}" for other in others)])


def questions(kind, name, body):
    """Entries that end in a number, each with the C expression for it."""
    if kind == "enum":
        for constant in re.findall(r"(?:^|, )(\w+)", body):
            yield f"enum {name}.{constant} =", constant
        return
    for field, its_type in fields(body):
        yield f"struct {name}.{field}: {its_type} at", f"offsetof({name}, {field})"
    if name not in HANDED_OUT and not body.startswith("size_t size;"):
        yield f"struct {name} has the size", f"sizeof({name})"


def ask_the_compiler(asked):
    includes = "".join(f'#include "{header}"\n' for header in PUBLIC + COMPAT)
    prints = "".join(f'printf("{entry} %ld\\n", (long)({value}));\n' for entry, value in asked)
    source = f"#include <stdio.h>\n{includes}int main(void) {{\n{prints}}}"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        command = ["cc", f"-I{INCLUDE}", "-xc", "-", "-o", program]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output(program, text=True).splitlines()


def exported(library):
    """Its functions, less those that are marked as private to one release."""
    table = subprocess.check_output(["readelf", "-W", "--dyn-syms", BUILD / library], text=True)
    return set(re.findall(r" FUNC +\w+ +DEFAULT +\d+ (\w+)$", table, re.M))


def compiled_into_programs():
    """The names in fovea/compat that the C++ headers use, and the types that those involve."""
    text = read(COMPAT)
    parts = dict(prototypes(text)) | {name: body for _, name, body in DEFINITION.findall(text)}
    names, found = set(), set(re.findall(r"(?i)\bfvc_\w+", read(JETSON)))
    found |= {name for name, part in parts.items() if found & set(re.findall(r"FVC_\w+", part))}
    while found - names:
        names |= found
        found = {used for name in names for used in re.findall(r"fvc_\w+", parts.get(name, ""))}
    return names


def entries():
    text, kept = read(PUBLIC + COMPAT), compiled_into_programs()

    def is_promised(name):
        return name.startswith("fv_") or name in kept

    functions = dict(prototypes(text))
    symbols = exported("libfovea.so.0") | (exported("libfovea-compat.so.0") & kept)
    callbacks = {name for name in functions if name.endswith("_fn")}
    for name in symbols | callbacks:
        yield functions.get(name, f"function {name}, which no public header declares")

    definitions = [each for each in DEFINITION.findall(text) if is_promised(each[1])]
    asked = [question for each in definitions for question in questions(*each)]
    for header in PUBLIC:
        macros = re.findall(r"#define (FV_(?!API)\w+) ", header.read_text())
        asked += [(f"macro {name} =", name) for name in macros]
    yield from ask_the_compiler(asked)
    yield from (f"header {header.relative_to(INCLUDE)}" for header in PUBLIC + JETSON)
