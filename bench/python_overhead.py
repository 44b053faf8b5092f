"""What a call from Python costs beyond the C calls inside it.

Both times come from the same runs, so the figure holds for real networks, which leave the
interpreter with cold caches. It covers all that the binding does, down to freeing the results.
An engine's C calls are fv_context_run and fv_context_output: what fv_context_take_output adds to
them counts as Python's. Each result is held until the next call has returned, as in `y = f(x)`.
As a control, `numpy.empty(1)` is timed after each call, which shows how cold they are.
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

from suite import BUILD

PACKAGES = BUILD.resolve() / "python"
TIMER = ctypes.CDLL(str(PACKAGES / "library_time.so"), os.RTLD_GLOBAL)
sys.path.insert(0, str(PACKAGES))

import fovea  # noqa: E402

IN_LIBRARY = ctypes.c_double.in_dll(TIMER, "library_seconds")
LEAST_CALLS = 30


def time_call(
    runner: Callable[[Any], object], given: object, held: list[object]
) -> tuple[float, float]:
    """The microseconds of one call inside the library, and outside it."""
    IN_LIBRARY.value = 0
    clock = time.perf_counter
    start = clock()
    held[0] = runner(given)
    whole = clock() - start
    return 1e6 * IN_LIBRARY.value, 1e6 * (whole - IN_LIBRARY.value)


def measure(runner: Callable[[Any], object], given: object, seconds: float) -> list[str]:
    """The cells of a row: the library's median, the quartiles of the rest, and the control."""
    result: list[object] = [None]
    empty: list[object] = [None]
    for _ in range(3):
        time_call(runner, given, result)
    calls: list[tuple[float, float, float]] = []
    end = time.perf_counter() + seconds
    while len(calls) < LEAST_CALLS or time.perf_counter() < end:
        calls.append((*time_call(runner, given, result), time_call(np.empty, 1, empty)[1]))
    inside, outside, control = zip(*calls, strict=True)
    if not min(inside) > 0:
        sys.exit("library_time.so did not see the calls")
    low, middle, high = statistics.quantiles(outside)
    added = f"{middle:.1f} ({low:.1f} to {high:.1f})"
    return [f"{statistics.median(inside):.0f}", added, f"{statistics.median(control):.1f}"]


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

    print("| Model | Call | Device | C, µs | Python adds, µs | Control, µs |\n|-|-|-|-|-|-|")
    for path in flags.models:
        for name, runner, given in cases(path, options):
            cells = path.parent.name, name, runner.device, *measure(runner, given, flags.seconds)
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
