"""Models by name. The zoo belongs to the `fovea` program, which is installed with this package."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from ._errors import FileError, logger

_PACKAGE = Path(__file__).parent


def is_name(model: str) -> bool:
    """As on the command line, a file comes before a name."""
    return bool(re.fullmatch(r"[A-Za-z0-9][\w-]*", model, re.ASCII)) and not Path(model).is_file()


def _find_program() -> str:
    in_wheel, in_build = _PACKAGE / "bin", _PACKAGE.parent.parent
    program = shutil.which("fovea", path=f"{in_wheel}{os.pathsep}{in_build}")
    if program is None:
        raise FileError(f"the zoo needs the program fovea, which is not in {in_wheel}")
    return program


def locate(name: str) -> bytes:
    """The model's file, which is downloaded if the cache lacks it."""
    command = [_find_program(), "zoo", "pull", name]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    said = re.sub(r"(?m)^fovea: (error: )?", "", done.stderr.decode(errors="replace")).strip()
    if done.returncode != 0:
        raise FileError(f"{name} is no file, and the zoo did not give it: {said}")
    for line in said.splitlines():
        logger.info(line)
    return done.stdout.rstrip(b"\n")
