"""Times one peer on one network on the CPU, in FP32. `suite.py` drives it; see `contestants.py`.

Each figure is the median of single inferences, after a warm-up.
"""

import argparse
import importlib
import importlib.util
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import oracle
from case import Case
from oracle import Array

Infer = Callable[[], Sequence[Array]]


def onnxruntime_peer(case: Case, inputs: Sequence[Array], threads: int) -> Infer:
    session = oracle.open_session(case.peer_model, "ENABLE_ALL", threads)
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def openvino_peer(case: Case, inputs: Sequence[Array], threads: int) -> Infer:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = openvino.Core().compile_model(case.peer_model, "CPU", settings).create_infer_request()
    for i, array in enumerate(inputs):
        request.get_input_tensor(i).data[:] = array
    return lambda: request.infer(share_outputs=True).to_tuple()


def convert_for_ncnn(case: Case) -> None:
    """Runs the converter inside the pnnx package, whose Python side would import PyTorch."""
    package = importlib.util.find_spec("pnnx")
    if not package or not package.origin:
        raise ModuleNotFoundError("ncnn needs its converter: pip install --no-deps pnnx")
    if not (case.folder / "peer.ncnn.bin").exists():
        command = [str(Path(package.origin).with_name("pnnx")), case.peer_model.name, "fp16=0"]
        subprocess.run(command, cwd=case.folder, check=True, capture_output=True)


def ncnn_peer(case: Case, inputs: Sequence[Array], threads: int) -> Infer:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = net.opt.use_vulkan_compute = False
    stem = case.folder / "peer.ncnn"
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise RuntimeError("ncnn cannot load the converted model")
    output_count = len(net.output_names())
    # ncnn has no batch axis, so a batch goes through one image at a time.
    images = [[ncnn.Mat(x).clone() for x in image] for image in zip(*inputs, strict=True)]

    def infer_image(image: Sequence[object]) -> list[Array]:
        with net.create_extractor() as extractor:
            for i, mat in enumerate(image):
                extractor.input(f"in{i}", mat)
            return [np.asarray(extractor.extract(f"out{i}")[1]) for i in range(output_count)]

    def infer() -> list[Array]:
        outputs = zip(*map(infer_image, images), strict=True)
        return [np.stack(rows) if len(rows) > 1 else rows[0][None] for rows in outputs]

    return infer


PEERS = {"onnxruntime": onnxruntime_peer, "openvino": openvino_peer, "ncnn": ncnn_peer}


def resident_bytes(field: str) -> int:
    found = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[0]) * 1024 if found else 0


def median_ms(infer: Infer, seconds: float, runs: int) -> float:
    times: list[float] = []
    while len(times) < runs or sum(times) < seconds:
        started = time.perf_counter()
        infer()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--runs", type=int, required=True)
    args = parser.parse_args()

    # Without this package, OpenVINO reports nothing about its use to its maker.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

    # Start-up time and memory leave out Python, the imports and the conversion.
    case = Case(args.case)
    version = importlib.import_module(args.peer).__version__
    if args.peer == "ncnn":
        convert_for_ncnn(case)
    baseline, started = resident_bytes("VmRSS"), time.perf_counter()
    infer = PEERS[args.peer](case, case.inputs(), args.threads)
    infer()
    startup = time.perf_counter() - started
    outputs = infer()
    facts = {
        "version": version,
        "startup_s": startup,
        "peak_bytes": resident_bytes("VmHWM") - baseline,
        "error": oracle.worst_error(outputs, case.expected()),
    }
    del outputs

    print("{}", flush=True)
    for _ in sys.stdin:
        timing = {"ms": median_ms(infer, args.seconds, args.runs)}
        print(json.dumps({args.peer: facts | timing}), flush=True)


if __name__ == "__main__":
    main()
