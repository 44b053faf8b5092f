"""Runs the tests that load the library into Python, in an interpreter that has ASan's runtime."""

import os
import subprocess
import sys

import pytest
from conftest import BUILD, IN_PROCESS, NEEDS_PRELOAD, ROOT

FILES = [path.name for pattern in IN_PROCESS for path in sorted((ROOT / "tests").glob(pattern))]


@pytest.mark.skipif(not NEEDS_PRELOAD, reason="only a build with ASan needs this")
def test_the_bindings_under_asan():
    # ASan looks for C++'s runtime as it starts. Python frees little at its exit.
    changes = {
        "LD_PRELOAD": f"{NEEDS_PRELOAD} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
        "FOVEA_BUILD": str(BUILD),
    }
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-m", "not slow", *FILES]
    done = subprocess.run(
        command, cwd=ROOT / "tests", env=os.environ | changes, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
