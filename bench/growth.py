"""Checks that time and memory grow in line with nodes, pixels, boxes, files and streams.

Each shape of network is loaded, built and run once, with some number of nodes and with ten times
as many. Its tensors are tiny, so that the cost is that of the graph. The rest are in frame_jobs.py.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

import scaling
from frame_jobs import JOBS
from scaling import Cost
from workloads import INPUT, Net

SHAPE = (1, 8, 4, 4)


def chain(net: Net, nodes: int) -> list[str]:
    x = INPUT
    while len(net.nodes) < nodes:
        x = net.conv(x, 8, 1, act=None)
    return [x]


def fan(net: Net, nodes: int) -> list[str]:
    """All branches are alive at once, and end in one Concat."""
    return [net.concat(*(net.conv(INPUT, 8, 1, act=None) for _ in range(nodes)))]


def repeats(net: Net, nodes: int) -> list[str]:
    """One Concat has the same input over and over."""
    return [net.concat(*[net.conv(INPUT, 8, 1)] * nodes)]


def summed_fan(net: Net, nodes: int) -> list[str]:
    """All branches are made before any is read, each in memory of its own."""
    x, *branches = [net.pool(net.conv(INPUT, 8, 1, act=None), 3, 1, 1) for _ in range(nodes // 3)]
    for branch in branches:
        x = net.op("Add", x, branch)
    return [x]


def residual_blocks(net: Net, nodes: int) -> list[str]:
    x = INPUT
    while len(net.nodes) < nodes:
        y = net.conv(net.conv(x, 8, 3), 8, 3, act=None, gain=0.01)
        x = net.op("Relu", net.op("Add", y, x))
    return [x]


def constants(net: Net, nodes: int) -> list[str]:
    """Half the nodes fold away, and the rest are elementwise."""
    x = INPUT
    while len(net.nodes) < nodes:
        x = net.op("Add", x, net.op("Neg", net.random(SHAPE, 1), channels=8))
    return [x]


def views(net: Net, nodes: int) -> list[str]:
    """Channel shuffles, which leave copies for the planner to weigh."""
    x = INPUT
    while len(net.nodes) < nodes:
        x = net.op("Reshape", net.conv(x, 8, 1, act=None), net.const([1, 2, 4, 4, 4], np.int64))
        x = net.op("Transpose", x, perm=[0, 2, 1, 3, 4])
        x = net.op("Reshape", x, net.const(SHAPE, np.int64))
    return [x]


def outputs(net: Net, nodes: int) -> list[str]:
    """Every layer of a chain is an output."""
    results = [INPUT]
    while len(net.nodes) < nodes:
        results.append(net.conv(results[-1], 8, 1))
    return results[1:]


def tail(net: Net, nodes: int) -> list[str]:
    """Products after a data-dependent shape, each of which is a section of its own."""
    x = net.op("Cast", net.op("Transpose", net.op("NonZero", INPUT)), to=TensorProto.FLOAT)
    while len(net.nodes) < nodes:
        x = net.op("Concat", net.op("MatMul", x, net.random((4, 2), 0.3)), x, axis=1)
        x = net.op("Gather", x, net.const([0, 1, 4, 5], np.int64), axis=1)
    return [x]


Network = Callable[[Net, int], list[str]]
ALL = chain, fan, repeats, summed_fan, residual_blocks, constants, views, outputs, tail
NETWORKS: dict[str, Network] = {network.__name__: network for network in ALL}
STAGES = ("load", "build", "first run")


def save(network: Network, nodes: int, path: Path) -> None:
    net = Net(SHAPE)
    results = network(net, nodes)
    graph = helper.make_graph(
        net.nodes,
        "growth",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, SHAPE)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results],
        net.weights,
    )
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def measure(options: argparse.Namespace, model: Path) -> list[Cost]:
    """For each stage. The peak of the last two is that of the process which does both."""
    bench = [options.fovea, "bench", model, "--device", options.device, "--threads", "1", "--json"]
    bench += ["--tune", "off", "--runs", "1", "--duration", "1e-9", "--warmup", "1e-9"]
    tries = [scaling.run(bench) for _ in range(scaling.TRIES)]
    reports = [json.loads(text) for _, text in tries]
    peak = min(cost.peak_mb for cost, _ in tries)
    return [
        scaling.cost_of([options.fovea, "inspect", model, "--json"]),
        Cost(min(report["build_s"] for report in reports), peak),
        Cost(min(report["first_ms"] for report in reports) / 1e3, peak),
    ]


def compare_networks(options: argparse.Namespace, name: str, folder: Path) -> list[bool]:
    costs = []
    for nodes in (options.nodes, scaling.FACTOR * options.nodes, 6):
        save(NETWORKS[name], nodes, folder / "model.onnx")
        costs.append(measure(options, folder / "model.onnx"))
    return [
        scaling.compare(f"{name}: {stage}", small, large, idle)
        for stage, small, large, idle in zip(STAGES, *costs, strict=True)
    ]


def compare_frames(options: argparse.Namespace, name: str, folder: Path) -> list[bool]:
    flags = ["--device", options.device, "--threads", "1", "--tune", "off", "--quiet"]
    verdicts = []
    for title, job in JOBS[name].items():
        costs = []
        for multiple in (1, scaling.FACTOR, 0.001):
            words = job(Path(tempfile.mkdtemp(dir=folder)), multiple)
            costs.append(scaling.cost_of([options.fovea, *words, *flags]))
        verdicts.append(scaling.compare(f"{name}: {title}", *costs))
    return verdicts


def main() -> int:
    names = [*NETWORKS, *JOBS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(names)}; the default is all")
    parser.add_argument("--fovea", default="build/fovea")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--nodes", type=int, default=1000, help="of the smaller network")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is nothing called {min(unknown)}")

    verdicts = []
    scaling.print_heading()
    for name in options.names or names:
        compare = compare_networks if name in NETWORKS else compare_frames
        # In memory, as a disk can take minutes over ten thousand small files.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            verdicts += compare(options, name, Path(folder))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
