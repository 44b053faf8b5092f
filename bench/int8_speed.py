"""Times INT8 ResNet-50, as ONNX Runtime's quantiser writes it, and checks its outputs.

On the CPU the rival is ONNX Runtime on the same file. On a GPU it is Fovea's own FP16 on the float
model, at batch 64. Exits with 1 if an output is wrong or the ratio misses its target.
"""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("network", nargs="?", help="of the suite (default: resnet50, or on a GPU resnet50_b64)")
    add("--device", default="cpu")
    add("--form", choices=FORMS, default="qdq")
    add("--threads", type=int, default=CORES)
    add("--rounds", type=int, default=3, help="turns for each; its best counts")
    add("--seconds", type=float, default=1, help="of timing a turn")
    add("--work", type=Path, default=BUILD / "workloads", metavar="DIR", help="keeps the networks")
    args = parser.parse_args()
    on_gpu = args.device != "cpu"
    source = Case(args.work / (args.network or ("resnet50_b64" if on_gpu else "resnet50")))
    prepare(source, None, 256)
    case = prepare_quantised(source, args.form)

    flags = [f"--device={args.device}", f"--threads={args.threads}"]
    float_type = "fp16" if on_gpu else "fp32"
    with ExitStack() as stack:
        ours = {
            precision: stack.enter_context(
                closing(Fovea(BUILD / "fovea", c, [*flags, f"--precision={precision}"], TIMEOUT))
            )
            for precision, c in (("int8", case), (float_type, source))
        }
        turns: dict[str, Callable[[], Result]] = {
            name: lambda fovea=fovea: fovea.time(args.seconds, FEWEST_RUNS)  # type: ignore[misc]
            for name, fovea in ours.items()
        }
        if not on_gpu:
            settings = [flags[1], f"--seconds={args.seconds}", f"--runs={FEWEST_RUNS}"]
            peer = Peers("cpu_peers.py", case, ["onnxruntime"], settings, TIMEOUT)
            stack.enter_context(closing(peer)).wait_until_ready()
            turns["onnxruntime"] = lambda: peer.time()["onnxruntime"]

        best: dict[str, Result] = {}
        for _ in range(args.rounds):
            for name, turn in turns.items():
                time.sleep(SETTLE_SECONDS)
                result = turn()
                if "failed" in result:
                    sys.exit(f"{name}: {result['failed']}")
                best[name] = min(result, best.get(name, result), key=lambda r: float(r["ms"]))
        for name, fovea in ours.items():
            best[name]["error"] = fovea.error()

    # Each tie that falls the other way tips more values after it, until two right runs differ by
    # about as much as each does from the float model. `fovea verify` checks every layer exactly.
    bound = np.sqrt(2) * oracle.worst_error(case.expected(), source.expected())
    print(f"{source.name} ({args.form}) on {best['int8']['device_name']}")
    for name, result in best.items():
        print(f"{name:12} {result['ms']:8.3f} ms   error {result['error']:.1e}")
    rival, target = (float_type, 1.5) if on_gpu else ("onnxruntime", 1.0)
    if best["int8"]["error"] > bound or best[float_type]["error"] > oracle.TOLERANCE[float_type]:
        sys.exit(f"an output is wrong; the bound for INT8 is {bound:.1e}")
    ratio = best[rival]["ms"] / best["int8"]["ms"]
    print(f"INT8 is {ratio:.2f} times {rival} (target {target}); its error bound is {bound:.1e}")
    return 0 if ratio >= target else 1


if __name__ == "__main__":
    sys.exit(main())
