"""Times INT8 ResNet-50, quantised by ONNX Runtime and calibrated by Fovea, and checks its outputs.

On the CPU the rival is ONNX Runtime on its own file. On a GPU it is Fovea's own FP16 on the float
model, at batch 64. Exits with 1 if an output is wrong or a ratio misses its target.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import oracle
from case import Case, prepare
from contestants import Fovea, Peers, Result
from quantise import FORMS, quantise
from suite import BUILD, CORES, FEWEST_RUNS, SETTLE_SECONDS

TIMEOUT = 300


def prepare_quantised(source: Case, form: str) -> Case:
    """The case has the source's inputs, and the quantised file's own outputs for them."""
    case = Case(source.folder.with_name(f"{source.name}_{form}"))
    path = source.folder / f"{form}.onnx"
    if not path.exists():
        quantise(onnx.load(source.model), path, form)
    prepare(case, path, 256)
    return case


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("network", nargs="?", help="of the suite (default: resnet50, or on a GPU resnet50_b64)")
    add("--device", default="cpu")
    add("--form", choices=FORMS, default="qdq")
    add("--threads", type=int, default=CORES)
    add("--rounds", type=int, default=3, help="turns for each; its best counts")
    add("--seconds", type=float, default=1, help="of timing a turn")
    add("--work", type=Path, default=BUILD / "workloads", metavar="DIR", help="keeps the networks")
    return parser.parse_args()


def take_turns(turns: dict[str, Callable[[], Result]], rounds: int) -> dict[str, Result]:
    """The best result of each."""
    best: dict[str, Result] = {}
    for _ in range(rounds):
        for name, turn in turns.items():
            time.sleep(SETTLE_SECONDS)
            result = turn()
            if "failed" in result:
                sys.exit(f"{name}: {result['failed']}")
            print(f"{name}: {result['ms']:.3f} ms, unchecked", file=sys.stderr, flush=True)
            best[name] = min(result, best.get(name, result), key=lambda r: float(r["ms"]))
    return best


def race(args: argparse.Namespace, source: Case, float_type: str) -> tuple[Case, dict[str, Result]]:
    """Returns the quantised case too."""
    threads = f"--threads={args.threads}"
    with ExitStack() as stack:

        def enter(case: Case, precision: str) -> Fovea:
            flags = [f"--device={args.device}", threads, f"--precision={precision}"]
            return stack.enter_context(closing(Fovea(BUILD / "fovea", case, flags, TIMEOUT)))

        ours = {float_type: enter(source, float_type), "calibrated": enter(source, "int8")}
        with ThreadPoolExecutor() as pool:
            calibration = pool.submit(ours["calibrated"].calibrate)
            case = prepare_quantised(source, args.form)
            calibration.result()
        ours["quantised"] = enter(case, "int8")

        turns: dict[str, Callable[[], Result]] = {
            name: partial(fovea.time, args.seconds, FEWEST_RUNS) for name, fovea in ours.items()
        }
        if args.device == "cpu":
            settings = [threads, f"--seconds={args.seconds}", f"--runs={FEWEST_RUNS}"]
            peer = Peers("cpu_peers.py", case, ["onnxruntime"], settings, TIMEOUT)
            stack.enter_context(closing(peer)).wait_until_ready()
            turns["onnxruntime"] = lambda: peer.time()["onnxruntime"]
        best = take_turns(turns, args.rounds)
        for name, fovea in ours.items():
            best[name]["error"] = fovea.error()
    return case, best


def main() -> int:
    args = parse_arguments()
    on_gpu = args.device != "cpu"
    float_type = "fp16" if on_gpu else "fp32"
    source = Case(args.work / (args.network or ("resnet50_b64" if on_gpu else "resnet50")))
    prepare(source, None, 256)
    case, best = race(args, source, float_type)

    # Each tie that falls the other way tips more values after it, until two right runs differ by
    # about as much as each does from the float model. `fovea verify` checks every layer exactly.
    bound = np.sqrt(2) * oracle.worst_error(case.expected(), source.expected())
    bounds = {float_type: oracle.TOLERANCE[float_type], "calibrated": bound, "quantised": bound}
    print(f"{source.name} ({args.form}) on {best[float_type]['device_name']}")
    for name, result in best.items():
        limit = f" of at most {bounds[name]:.1e}" if name in bounds else ""
        print(f"{name:12} {result['ms']:8.3f} ms   error {result['error']:.1e}{limit}")
    if wrong := [name for name, limit in bounds.items() if best[name]["error"] > limit]:
        sys.exit(f"wrong outputs: {', '.join(wrong)}")

    rival, target = (float_type, 1.5) if on_gpu else ("onnxruntime", 1.0)
    judged = ("calibrated", "quantised") if on_gpu else ("quantised",)
    ratios = {name: best[rival]["ms"] / best[name]["ms"] for name in judged}
    for name, ratio in ratios.items():
        print(f"{name} INT8 is {ratio:.2f} times {rival} (target {target})")
    return 0 if min(ratios.values()) >= target else 1


if __name__ == "__main__":
    sys.exit(main())
