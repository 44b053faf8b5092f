#!/usr/bin/env python3
"""Runs the program of jetson_inference._programs that has this file's name."""

import sys
from pathlib import Path

# The packages lie below this file in a build folder and above it in a wheel, or are installed.
here = Path(__file__).resolve().parent
for folder in (here / "python", here.parent.parent, here.parent / "lib/python3/dist-packages"):
    if (folder / "jetson_inference").is_dir():
        sys.path.insert(0, str(folder))

from jetson_inference._programs import main  # noqa: E402

sys.exit(main())
