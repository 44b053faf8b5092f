"""Runs clang-tidy once on each C file of a build, though kernels are compiled once for each ISA.

usage: tidy.py BUILD_DIR
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def own_commands(build: Path) -> dict[str, dict[str, str]]:
    """The first command for each file that is ours, and not generated."""
    commands: dict[str, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if path.suffix == ".c" and not path.is_relative_to(build):
            commands.setdefault(entry["file"], entry)
    return commands


def main() -> int:
    commands = own_commands(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def is_clean(file: str) -> bool:
            tidy = ["clang-tidy", "-p", folder, "--extra-arg=-Wno-error", "--quiet", file]
            done = subprocess.run(tidy, capture_output=True, text=True, check=False, cwd=ROOT)
            if done.returncode:
                print(done.stdout or done.stderr, end="", flush=True)
            return done.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            flawed = list(pool.map(is_clean, commands)).count(False)
    print(f"{len(commands)} files, {flawed} with findings")
    return 1 if flawed else 0


if __name__ == "__main__":
    sys.exit(main())
