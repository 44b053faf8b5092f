"""Adds up gcov's counts by folder, and fails if too few lines ran.

usage: sum_coverage.py BUILD_DIR
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MEASURED = ("src", "apps", "python")
LEAST_SHARE = 0.9

Lines = dict[int, bool]  # whether each line ran


def lines_by_file(build: Path) -> dict[Path, Lines]:
    """A line counts once, though a header or kernel is compiled many times."""
    files: dict[Path, Lines] = defaultdict(dict)
    for notes in build.rglob("*.gcno"):
        gcov = ["gcov", "--json-format", "--stdout", str(notes)]
        report = json.loads(subprocess.run(gcov, capture_output=True, check=True).stdout)
        for source in report["files"]:
            path = (build / source["file"]).resolve()
            if any(path.is_relative_to(ROOT / folder) for folder in MEASURED):
                lines = files[path.relative_to(ROOT)]
                for line in source["lines"]:
                    number = line["line_number"]
                    lines[number] = lines.get(number, False) or line["count"] != 0
    return files


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    folders: dict[str, list[bool]] = defaultdict(list)
    with (build / "lines.txt").open("w") as missed:
        for path, lines in sorted(lines_by_file(build).items()):
            folders["/".join(path.parts[:2])] += lines.values()
            if not all(lines.values()):
                print(f"{path}:", *(n for n in sorted(lines) if not lines[n]), file=missed)

    everything = [ran for lines in folders.values() for ran in lines]
    for name, counted in [*folders.items(), ("in all", everything)]:
        print(f"{name:16} {sum(counted):6} of {len(counted):6} {sum(counted) / len(counted):7.1%}")
    return 0 if sum(everything) >= LEAST_SHARE * len(everything) else 1


if __name__ == "__main__":
    sys.exit(main())
