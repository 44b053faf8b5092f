"""What a call from Python costs beyond the C calls inside it.

Both times come from the same runs, so the figure holds for real networks, which leave the
interpreter with cold caches. It covers all that the binding does, down to freeing the results.
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

BUILD = Path(os.environ.get("FOVEA_BUILD") or Path(__file__).parent.parent / "build").resolve()
TIMER = ctypes.CDLL(str(BUILD / "python/library_time.so"), os.RTLD_GLOBAL)
sys.path.insert(0, str(BUILD / "python"))

import fovea  # noqa: E402


def measure(runner: Callable[[Any], object], given: object, seconds: float) -> tuple[float, float]:
    """The median microseconds of the C calls, and of the rest."""
    in_library = ctypes.c_double.in_dll(TIMER, "library_seconds")
    runner(given)
    inside: list[float] = []
    outside: list[float] = []
    end = time.perf_counter() + seconds
    while len(inside) < 20 or time.perf_counter() < end:
        in_library.value = 0
        start = time.perf_counter()
        runner(given)
        whole = time.perf_counter() - start
        inside.append(in_library.value)
        outside.append(whole - in_library.value)
    if not min(inside) > 0:
        sys.exit("library_time.so did not see the calls")
    return 1e6 * statistics.median(inside), 1e6 * statistics.median(outside)


def cases(path: Path, options: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """A name, what to call, and with what."""
    model, noise = fovea.Model(path), np.random.default_rng(0)
    (port,) = model.inputs
    if port.shape is None or None in port.shape[1:]:
        sys.exit(f"{path} leaves the shape of its input open")
    engine, task = fovea.Engine(model, **options), fovea.Task(model, **options)
    array = noise.random([size or 1 for size in port.shape]).astype(port.dtype)
    pixels = noise.integers(0, 256, (480, 640, 3), np.uint8)

    kilobytes = sum(output.nbytes for output in engine(array)) / 1e3
    yield "Task, NumPy", task, pixels
    yield f"Engine, NumPy, {kilobytes:.1f} kB out", engine, array
    if engine.device != "cpu":
        import torch

        yield "Task, PyTorch", task, torch.from_numpy(pixels).to(engine.device)
        yield "Engine, PyTorch", engine, torch.from_numpy(array).to(engine.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="each with one input of a fixed size")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    flags = parser.parse_args()
    options = {"device": flags.device, "threads": flags.threads, "tune": "off"}

    print("| Model | Call | Device | C, µs | Python adds, µs |\n|-|-|-|-|-|")
    for path in flags.models:
        for name, runner, given in cases(path, options):
            inside, outside = measure(runner, given, flags.seconds)
            cells = (path.parent.name, name, runner.device, f"{inside:.0f}", f"{outside:.1f}")
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
