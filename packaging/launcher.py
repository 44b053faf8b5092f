#!/usr/bin/env python
"""Starts the program of this file's name, which the wheel keeps beside its library."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

package = find_spec("fovea")  # which spares the time to import it
assert package and package.origin
program = str(Path(package.origin).parent / "bin" / Path(__file__).name)
command = [sys.executable, program] if program.endswith(".py") else [program]
os.execv(command[0], command + sys.argv[1:])
