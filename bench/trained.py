"""Times every ONNX, Caffe and UFF model under a folder, and lists the layers left to the host.

Exits with 1 if a model fails or has such a layer. The tests check their outputs.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from contestants import ContestantError, last_words
from suite import BUILD, DATA


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=DATA / "models", help="searched at any depth")
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--tune", choices=["off", "fast", "full"], default="fast")
    add("--seconds", type=float, default=0.3, help="of timing for each (0.3)")
    add("--free-size", type=int, default=256, metavar="N", help="for free dimensions (256)")
    add("--fovea", type=Path, default=BUILD / "fovea", metavar="PROGRAM")
    return parser.parse_args()


def ask(program: Path, command: str, path: Path, *flags: str) -> Any:
    words = [str(program), command, str(path), "--json", "--quiet", *flags]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ContestantError(last_words(done.stderr, done.returncode))
    return json.loads(done.stdout)


def shape_flag(port: dict[str, Any], free_size: int) -> str:
    """A free batch becomes 1."""
    sizes = (
        size if size > 0 else free_size if axis else 1 for axis, size in enumerate(port["shape"])
    )
    return f"--shape={port['name']}={'x'.join(map(str, sizes))}"


def measure(path: Path, args: argparse.Namespace) -> tuple[str, bool]:
    """The model's cells in the table, and whether all is well."""
    flags = [f"--device={args.device}", f"--tune={args.tune}"]
    flags += [f"--duration={args.seconds}", f"--warmup={args.seconds / 3}"]
    try:
        inputs = ask(args.fovea, "inspect", path)["inputs"]
        flags += [shape_flag(port, args.free_size) for port in inputs]
        report = ask(args.fovea, "bench", path, *flags)
    except ContestantError as error:
        return str(error), False
    on_host = ", ".join(report["host_layers"])
    cells = f"{report['precision']:>9} {report['step_count']:>6} {report['median_ms']:>9.3f}"
    return f"{cells}  {on_host or 'none'}", not on_host


def main() -> int:
    args = parse_arguments()
    found = args.folder.rglob("*")
    paths = sorted(path for path in found if path.suffix in (".onnx", ".caffemodel", ".uff"))
    if not paths:
        sys.exit(f"{args.folder} holds no model; name a folder, or set FOVEA_TEST_DATA")
    names = [str(path.relative_to(args.folder)) for path in paths]
    width = max(map(len, names))
    print(f"{'model':<{width}} precision  steps        ms  host layers")
    all_well = True
    for name, path in zip(names, paths, strict=True):
        cells, is_well = measure(path, args)
        print(f"{name:<{width}} {cells}", flush=True)
        all_well &= is_well
    return 0 if all_well else 1


if __name__ == "__main__":
    sys.exit(main())
