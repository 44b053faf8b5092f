"""The public surface may only grow."""

import re
import subprocess

import pytest
from conftest import ROOT

if not (ROOT / "include").exists():
    pytest.skip("needs the sources", allow_module_level=True)

import surface


@pytest.fixture(scope="module")
def present():
    return surface.present()


def assert_none(entries, advice):
    assert not entries, "\n  ".join([advice, *sorted(entries)])


def test_all_that_is_promised_is_there(present):
    assert_none(
        surface.promised() - present,
        "Users rely on these, which are gone or changed. Put them back, and add new ones beside:",
    )


def test_all_that_is_public_is_promised(present):
    assert_none(
        present - surface.promised(),
        "These would be public for ever. Make them private, or else promise them by running\n"
        "`PYTHONPATH=tests .venv/bin/python -m surface` and committing tests/surface/public.txt:",
    )


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the history")
def test_no_promise_was_struck_from_the_list():
    command = ["git", "log", "--patch", "--no-color", "--format=", "--", surface.LIST]
    changes = subprocess.check_output(command, cwd=ROOT, text=True)
    assert_none(
        set(re.findall(r"^\+(\w.*)", changes, re.M)) - surface.promised(),
        "An earlier commit promised these, so they stay in tests/surface/public.txt:",
    )
