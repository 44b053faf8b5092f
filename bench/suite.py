"""Checks Fovea against ONNX Runtime on the benchmark suite, and times it beside its peers.

Exits with 1 if Fovea fails or misses the error bound on any network.
"""

import argparse
import importlib.util
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path

import report
from case import Case, prepare
from contestants import (
    COMPILING_PEERS,
    CPU_PEERS,
    GPU_PEERS,
    MODULE_PEERS,
    ContestantError,
    Fovea,
    Peers,
    Result,
)
from oracle import TOLERANCE
from report import Row
from workloads import WORKLOADS

ROOT = Path(__file__).resolve().parent.parent
# In a bundle the programs lie at the top.
BUILD = Path(
    os.environ.get("FOVEA_BUILD") or (ROOT if (ROOT / "fovea").exists() else ROOT / "build")
)
DATA = Path(os.environ.get("FOVEA_TEST_DATA") or ROOT.parent / "shared")
TRAINED = {"ultraface_rfb_640": DATA / "models/ultraface-rfb-640/model.onnx"}

CORES = len(os.sched_getaffinity(0))
FEWEST_RUNS = 3
# Thread pools spin for a while after their last job, which would slow the next contestant.
SETTLE_SECONDS = 0.2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", metavar="NETWORK", help="of the suite, or ONNX files (default: all)")
    add("--add", action="append", default=[], metavar="FILE", help="one more ONNX file")
    add("--skip", action="append", default=[], metavar="NETWORK", help="leave this one out")
    add("--time", nargs="+", metavar="NAME", help="time these alone, and only check the rest")
    add("--free-size", type=int, default=256, metavar="N", help="for free dimensions (256)")
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--precision", choices=TOLERANCE, help="default: fp32 on the CPU, fp16 on a GPU")
    add("--threads", type=int, default=CORES, help="on the CPU (default: one a core)")
    add("--tune", choices=["off", "fast", "full"], default="fast")
    add("--peers", nargs="+", metavar="PEER", help="default: all that are installed")
    add("--no-peers", action="store_const", const=[], dest="peers")
    add("--rounds", type=int, help="turns for each; its best counts (default: CPU 3, GPU 1)")
    add("--seconds", type=float, help="of timing a turn (default: CPU 1, GPU 0.3)")
    add("--timeout", type=float, default=300, help="seconds for any one step (300)")
    add("--footprint", action="store_true", help="also show start-up time and peak memory")
    add("--profile", type=argparse.FileType("w"), metavar="FILE", help="write step timings here")
    add("--json", type=argparse.FileType("w"), metavar="FILE", help="write all results here")
    add("--fovea", type=Path, default=BUILD / "fovea", metavar="PROGRAM")
    add("--work", type=Path, default=BUILD / "workloads", metavar="DIR", help="keeps the networks")
    args = parser.parse_args()

    args.on_gpu = args.device != "cpu"
    args.precision = args.precision or ("fp16" if args.on_gpu else "fp32")
    args.rounds = args.rounds or (1 if args.on_gpu else 3)
    args.seconds = args.seconds or (0.3 if args.on_gpu else 1)
    known = GPU_PEERS if args.on_gpu else CPU_PEERS
    if args.peers is None:
        args.peers = [name for name in known if is_installed("torch" if args.on_gpu else name)]
    allowed = known + MODULE_PEERS if args.on_gpu else known
    if not set(args.peers) <= set(allowed):
        parser.error(f"the peers on {args.device} are {', '.join(allowed)}")
    if not args.fovea.is_file():
        parser.error(f"{args.fovea} is missing; run make")
    return args


def is_installed(package: str) -> bool:
    found = importlib.util.find_spec(package) is not None
    if not found:
        say(f"{package} is not installed, so it is left out")
    return found


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def choose_networks(args: argparse.Namespace) -> dict[str, Path | None]:
    """By name, the file that each comes from; None for those that are generated."""
    chosen: dict[str, Path | None] = {}
    for network in [*(args.networks or [*WORKLOADS, *TRAINED]), *args.add]:
        path = TRAINED.get(network, Path(network))
        if network in args.skip:
            continue
        if network in WORKLOADS:
            chosen[network] = None
        elif path.is_file():
            stem = path.resolve().parent.name if path.stem == "model" else path.stem
            chosen[network if network in TRAINED else stem] = path
        elif network in TRAINED and not args.networks:
            say(f"{network} is left out: {path} is missing; set FOVEA_TEST_DATA")
        else:
            sys.exit(f"{path} is no file, and none of {', '.join(WORKLOADS)}")
    return chosen


def prepare_cases(args: argparse.Namespace) -> list[Case]:
    networks = choose_networks(args)
    if unknown := set(args.time or []) - set(networks):
        sys.exit(f"--time names {', '.join(unknown)}, but the networks are {', '.join(networks)}")
    cases = [Case(args.work.resolve() / name) for name in networks]
    say(f"preparing {len(cases)} networks and their reference outputs")
    with ProcessPoolExecutor(min(CORES, len(cases)) or 1, get_context("spawn")) as pool:
        list(pool.map(prepare, cases, networks.values(), repeat(args.free_size)))
    return cases


def start_cpu_peers(case: Case, args: argparse.Namespace) -> Iterator[Peers]:
    flags = [f"--threads={args.threads}", f"--seconds={args.seconds}", f"--runs={FEWEST_RUNS}"]
    for name in args.peers:
        peer = Peers("cpu_peers.py", case, [name], flags, args.timeout)
        peer.wait_until_ready()
        yield peer


def start_gpu_peers(cases: Sequence[Case], args: argparse.Namespace) -> dict[Case, Peers]:
    """Imports and compiles for all networks at once. The processes then idle until their turn."""
    flags = [f"--precision={args.precision}", f"--gpu={args.device.partition(':')[2] or 0}"]
    # Inductor would start a pool as large as the machine in each of these processes.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(max(2, CORES // len(cases))))

    def start(case: Case, names: Sequence[str], *more: str) -> Peers:
        return Peers("gpu_peers.py", case, names, [*flags, *more], args.timeout)

    say("starting PyTorch and filling its compile cache")
    compiling = [name for name in args.peers if name in COMPILING_PEERS]
    warmers = {case: start(case, compiling, "--warm") for case in cases if compiling}
    peers = {case: start(case, args.peers) for case in cases}
    started = time.monotonic()
    for case, process in [*peers.items(), *warmers.items()]:
        process.wait_until_ready()
        outcome = process.failure or f"ready after {time.monotonic() - started:.0f} s"
        say(f"{case.name}, {' '.join(process.names)}: {outcome}")
    for warmer in warmers.values():
        warmer.close()
    return peers


def best_of(results: Sequence[Result]) -> Result:
    timed = [result["ms"] for result in results if "ms" in result]
    return results[0] | ({"ms": min(timed), "rounds_ms": timed} if timed else {})


def compete(fovea: Fovea, peers: Sequence[Peers], args: argparse.Namespace) -> Row:
    """The contestants take turns, so that a noisy spell does not fall on one alone."""
    turns: dict[str, list[Result]] = {"fovea": []}
    for _ in range(args.rounds):
        time.sleep(SETTLE_SECONDS)
        turns["fovea"].append(fovea.time(args.seconds, FEWEST_RUNS))
        for peer in peers:
            time.sleep(SETTLE_SECONDS)
            for name, result in peer.time().items():
                turns.setdefault(name, []).append(result)

    row = {name: best_of(results) for name, results in turns.items()}
    row["fovea"]["error"] = fovea.error()
    if args.footprint:
        row["fovea"]["cached_startup_s"] = fovea.time(0, 1)["startup_s"]
    if args.profile:
        print(
            fovea.case.name,
            fovea.bench("--profile", "--duration=0"),
            sep="\n",
            file=args.profile,
            flush=True,
        )
    return row


def start_fovea(case: Case, args: argparse.Namespace) -> Fovea:
    flags = [f"--{name}={vars(args)[name]}" for name in ("device", "precision", "threads", "tune")]
    return Fovea(args.fovea, case, flags, args.timeout)


def check(case: Case, args: argparse.Namespace) -> Row:
    """Reports no time, so that it may share the machine."""
    with closing(start_fovea(case, args)) as fovea:
        try:
            host_layers = fovea.time(0, 1)["host_layers"]
            result = {"error": fovea.error(), "host_layers": host_layers}
        except ContestantError as error:
            result = {"failed": str(error)}
    say(f"{case.name}: {result}")
    return {"fovea": result}


def measure(case: Case, started: Peers | None, args: argparse.Namespace) -> Row:
    with ExitStack() as stack:
        fovea = stack.enter_context(closing(start_fovea(case, args)))
        starting = [started] if started else start_cpu_peers(case, args)
        peers = [stack.enter_context(closing(peer)) for peer in starting]
        try:
            return compete(fovea, peers, args)
        except ContestantError as error:
            return {"fovea": {"failed": str(error)}}


def main() -> int:
    args = parse_arguments()
    cases = prepare_cases(args)
    timed = [case for case in cases if not args.time or case.name in args.time]
    with ThreadPoolExecutor(max(1, CORES // 2)) as pool:
        checks = {case.name: pool.submit(check, case, args) for case in cases if case not in timed}
        started = start_gpu_peers(timed, args) if args.on_gpu and args.peers and timed else {}
    rows = {name: future.result() for name, future in checks.items()}
    for case in timed:
        row = rows[case.name] = measure(case, started.get(case), args)
        figures = (f"{name} {report.cell(result, 'ms', '.4g')} ms" for name, result in row.items())
        say(f"{case.name}: {', '.join(figures)}, error {report.cell(row['fovea'], 'error', '.1e')}")

    settings = {name: vars(args)[name] for name in ("device", "precision", "threads", "rounds")}
    summary = settings | report.summarise(rows, args.peers, TOLERANCE[args.precision])
    names = ["fovea", *args.peers]
    print(", ".join(f"{name} {value}" for name, value in settings.items()), end="\n\n")
    print(report.speed_table(summary, names))
    if args.footprint:
        print(f"\n{report.footprint_tables(summary, names)}")
    for note in report.notes(summary):
        print(note)
    if args.json:
        json.dump(summary, args.json, indent=1)
    return 0 if summary["ok"] else 1


if __name__ == "__main__":
    sys.exit(main())
