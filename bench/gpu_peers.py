"""Times PyTorch at its best on one network on the GPU. `suite.py` drives it; see `contestants.py`.

The work is float32 NCHW input in device memory to float32 outputs in device memory. Every peer
runs channels-last with cuDNN autotuning, and is replayed as a CUDA graph, so that no Python time
is counted:

  cudnn     one library call an operator
  fused     cuDNN's convolution + bias (+ residual) + ReLU where it applies
  inductor  torch.compile with frozen weights

Those three interpret the ONNX file. For a network of `architectures.py`, these run its module:

  eager     as its authors wrote it, with PyTorch's fused attention
  compiled  torch.compile with frozen weights

Each figure is the median of device-event timings of single replays.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
import torch._inductor.config

import architectures
import oracle
from case import Case
from contestants import COMPILING_PEERS, GPU_PEERS, MODULE_PEERS
from oracle import Array
from torch_network import Network

WARMUP_REPLAYS, TIMED_REPLAYS = 100, 300


def configure() -> None:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    # FP32 means FP32 for every contestant; TF32 would miss the error bound.
    torch.backends.cudnn.allow_tf32 = False
    torch._inductor.config.freezing = True
    # The compile cache is filled while other processes use the GPU. Kernel timings taken then are
    # noise, so none is stored, and the timed process tunes afresh.
    torch._inductor.config.autotune_local_cache = False


def simplify(path: Path) -> onnx.GraphProto:
    """Folds constants and batch norms with ONNX Runtime."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as folded:
        oracle.open_session(path, "ENABLE_BASIC", threads=1, save_as=folded.name)
        return onnx.load(folded.name).graph


class Original(torch.nn.Module):  # type: ignore[misc]
    """The module that a network was exported from, taking and giving what `Network` does."""

    def __init__(self, name: str, dtype: Any) -> None:
        super().__init__()
        network, image = architectures.build(name)
        self.dtype = dtype
        self.layout = torch.channels_last if image.dim() == 4 else torch.channels_last_3d
        self.network = network.to("cuda", dtype, memory_format=self.layout)

    def forward(self, image: Any) -> list[Any]:
        result = self.network(image.to(self.dtype, memory_format=self.layout))
        outputs = result.values() if isinstance(result, dict) else [result]
        return [y.to(torch.float, memory_format=torch.contiguous_format) for y in outputs]


def make_peer(name: str, case: Case, dtype: Any) -> Any:
    if name in MODULE_PEERS:
        network = Original(case.name, dtype)
    else:
        network = Network(simplify(case.peer_model), dtype, fuse=name == "fused")
    network.eval()
    return torch.compile(network, fullgraph=True) if name in COMPILING_PEERS else network


def measure(network: Any, image: Any, expected: Sequence[Array]) -> dict[str, Any]:
    started = time.perf_counter()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            network(image)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = network(image)
    startup = time.perf_counter() - started

    events = [
        (torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True))
        for _ in range(WARMUP_REPLAYS + TIMED_REPLAYS)
    ]
    for before, after in events:
        before.record()
        graph.replay()
        after.record()
    torch.cuda.synchronize()
    return {
        "version": str(torch.__version__),
        "ms": statistics.median(a.elapsed_time(b) for a, b in events[WARMUP_REPLAYS:]),
        "error": oracle.worst_error([output.cpu().numpy() for output in outputs], expected),
        "startup_s": startup,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("peers", nargs="+", choices=GPU_PEERS + MODULE_PEERS)
    parser.add_argument("--precision", choices=["fp16", "fp32"], required=True)
    parser.add_argument("--gpu", type=int, default=0)
    parser.add_argument("--warm", action="store_true", help="run once, to fill the compile cache")
    args = parser.parse_args()

    configure()
    torch.cuda.set_device(args.gpu)
    case = Case(args.case)
    expected = case.expected()
    dtype = torch.half if args.precision == "fp16" else torch.float
    peers = {name: make_peer(name, case, dtype) for name in args.peers}
    image = torch.tensor(case.inputs()[0], device="cuda")
    if args.warm:
        for network in peers.values():
            network(image)
    torch.cuda.synchronize()

    print("{}", flush=True)
    for _ in sys.stdin:
        results = {}
        for name, network in peers.items():
            try:
                results[name] = measure(network, image, expected)
            except Exception as error:  # One set-up's failure must not cost the others' figures.
                results[name] = {"failed": repr(error)[:200]}
        print(json.dumps(results), flush=True)


if __name__ == "__main__":
    main()
