"""The programs' names and flags, and what else they read or serve."""

import json
import re

from conftest import BUILD, ROOT, Program

FLAG = re.compile(r"^  ((?:-[\w-]+, )?--[\w-]+)(?:[ =](\S+))?", re.M)
PAGES_OWN = {"/pictures"}  # docs/live-page.md says that it may change


def flags(name, *command):
    """A flag that takes a value ends in `=`, and has another entry for each of its choices."""
    for names, value in FLAG.findall(Program(name)(*command, "--help").stdout):
        choices = value.split("|") if re.fullmatch(r"[a-z][\w-]*(\|[\w-]+)+", value) else []
        for flag in names.split(", "):
            entry = " ".join(["flag", name, *command, flag + "=" * bool(value)])
            yield from (entry + choice for choice in ["", *choices])


def find_in_sources(pattern):
    sources = (path for folder in ("src", "apps") for path in (ROOT / folder).rglob("*.c"))
    return [found for path in sources for found in re.findall(pattern, path.read_text())]


def entries():
    for command in re.findall(r"^  (\w+)  +[A-Z]", Program("fovea")("--help").stdout, re.M):
        yield from flags("fovea", command)
    patterns = "*net", "*net.py", "*net-*", "video-viewer*", "trtexec"
    for path in (path for pattern in patterns for path in BUILD.glob(pattern)):
        yield f"program {path.name}"
        if not re.search(r"-console|-camera|\.py", path.name):  # these share their program's
            yield from flags(path.name)

    yield from (f"variable {name}" for name in find_in_sources(r'"(FOVEA_[A-Z_]+)"'))
    for method, path in find_in_sources(r'\{"(GET|PUT|POST)", "(/[^"]*)"'):
        if path not in PAGES_OWN:
            yield f"route {method} {path}"
    schema = json.loads((ROOT / "docs/description.schema.json").read_text())
    for key, rule in schema["properties"].items():
        yield from (f"key {key}={choice}" for choice in ["", *rule.get("enum", [])])
