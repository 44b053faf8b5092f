"""docs/limits.md gives the values that the library holds."""

import re

from conftest import ROOT

UNITS = {"": 1, "M": 1 << 20, "G": 1 << 30}


def amount(text):
    text = re.sub(r"(\w)IB\((\d+)\)", r"\2\1", text.replace("INT32_MAX", str(2**31 - 1)))
    number, unit = re.fullmatch(r"(\d+)(\w?)", text).groups()
    return int(number) * UNITS[unit]


def limits(pattern, path):
    rows = re.findall(pattern, (ROOT / path).read_text())
    return {name: (amount(usual), amount(most)) for name, usual, most in rows}


def test_the_table_of_limits_is_true():
    held = limits(r'{"(FOVEA_\w+)", "\w+", (\S+), (\S+)}', "src/base/limits.c")
    assert len(held) == (ROOT / "src/base/limits.h").read_text().count("extern fv_limit ")
    assert limits(r"\| `(FOVEA_\w+)` \| (\S+) \| (\S+) \|", "docs/limits.md") == held
