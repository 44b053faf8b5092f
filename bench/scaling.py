"""Measures a job at two sizes, and judges whether its cost grows in line with it."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

FACTOR = 10
# A tenfold job spills out of caches that held the small one. A quadratic one gives 100.
MOST_RATIO = 25
# A small job's cost counts as no less than this, as below it the ratio would be noise.
LEAST_SECONDS = 0.01
LEAST_MB = 2.0
TRIES = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


NOTHING = Cost(0, 0)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: Sequence[str | Path]) -> tuple[Cost, str]:
    """The CPU time and peak resident memory of a command that must succeed, and its output."""
    with tempfile.NamedTemporaryFile("r") as peak:
        before = children_seconds()
        # Our own child would inherit this process's peak, so GNU time stands between.
        timed = ["time", "--format=%M", f"--output={peak.name}", *command]
        done = subprocess.run(timed, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        return Cost(children_seconds() - before, int(peak.read()) / 1024), done.stdout


def least(measure: Callable[[], Cost]) -> Cost:
    """Of a few tries, as a busy machine only ever adds."""
    costs = [measure() for _ in range(TRIES)]
    return Cost(min(cost.seconds for cost in costs), min(cost.peak_mb for cost in costs))


def cost_of(command: Sequence[str | Path]) -> Cost:
    return least(lambda: run(command)[0])


def print_heading() -> None:
    print(f"{'':32}{'1x, s':>9}{'10x, s':>9}{'ratio':>7}{'1x, MB':>9}{'10x, MB':>9}{'ratio':>7}")


def compare(name: str, small: Cost, large: Cost, idle: Cost = NOTHING) -> bool:
    """Prints a row, net of what `idle`, a job of next to no size, costs. True if it is in line."""
    seconds = [max(cost.seconds - idle.seconds, 0) for cost in (small, large)]
    memory = [max(cost.peak_mb - idle.peak_mb, 0) for cost in (small, large)]
    ratios = seconds[1] / max(seconds[0], LEAST_SECONDS), memory[1] / max(memory[0], LEAST_MB)
    is_in_line = max(ratios) <= MOST_RATIO
    print(
        f"{name:32}{seconds[0]:9.3f}{seconds[1]:9.3f}{ratios[0]:7.1f}"
        f"{memory[0]:9.1f}{memory[1]:9.1f}{ratios[1]:7.1f}{'' if is_in_line else '  TOO STEEP'}",
        flush=True,
    )
    return is_in_line
