"""Holds every #include to the order of the folders, which docs/architecture.md explains."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

CORE = {"base", "graph", "ops"}
# What each folder of src/ may include, besides itself and the public headers.
ALLOWED = {
    "base": set(),
    "graph": {"base"},
    "ops": {"base", "graph"},
    "formats": CORE,
    "passes": CORE,
    "backend": CORE,
    "cpu": CORE | {"backend"},
    "cuda": CORE | {"backend"},
    "engine": CORE | {"formats", "passes", "backend", "cpu", "cuda"},
    "image": {"base", "backend"},
    "tasks": CORE | {"passes", "backend", "engine", "image"},
    "media": {"base", "backend", "engine", "image", "tasks"},
}
SUFFIXES = {".c", ".h", ".cu", ".cuh", ".cpp"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: Path) -> str:
    """The folder of src/ that holds `path`; "" for the public headers and their callers."""
    parts = path.relative_to(ROOT).parts
    return parts[1] if parts[0] == "src" and len(parts) > 2 else ""


def violations(path: Path) -> Iterator[str]:
    layer, name = layer_of(path), path.relative_to(ROOT)
    if layer and layer not in ALLOWED:
        yield f"{name}: src/{layer} has no place in {Path(__file__).name}"
        return
    allowed = ALLOWED.get(layer, set()) | {layer, ""}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            candidates = [(base / match[1]).resolve() for base in (path.parent, ROOT / "src")]
            header = next((c for c in candidates if c.is_file()), None)
            if header and layer_of(header) not in allowed:
                yield f"{name}:{number}: may not include {match[1]}"


def main() -> int:
    folders = (ROOT / name for name in ("include", "src", "apps", "examples"))
    files = sorted(p for folder in folders for p in folder.rglob("*") if p.suffix in SUFFIXES)
    found = [violation for path in files for violation in violations(path)]
    print(*found, f"{len(files)} files, {len(found)} includes out of order", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
