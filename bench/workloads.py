"""The benchmark networks as ONNX models: real topologies with seeded random weights.

The weights are scaled so that activations stay near 1 and fit FP16. These models measure speed
and numerical agreement, never accuracy.

    python3 bench/workloads.py OUT_DIR [NAME ...]
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

INPUT = "input_0"


class Net:
    """Builds a graph one operator at a time; every method returns its output's name."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = shape
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.channels = {INPUT: shape[1]}
        self.rng = np.random.default_rng(0)

    def const(self, values: ArrayLike, dtype: type = np.float32) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def random(self, shape: int | Sequence[int], scale: float) -> str:
        return self.const(self.rng.standard_normal(shape) * scale)

    def op(self, kind: str, *inputs: str, name: str = "", channels: int = 0, **attrs: Any) -> str:
        name = name or f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attrs))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def conv(
        self,
        x: str,
        out: int,
        k: int,
        stride: int = 1,
        act: str | None = "Relu",
        group: int = 1,
        gain: float = 1.0,
        pad: int | None = None,
        dilation: int = 1,
        name: str = "",
    ) -> str:
        fan = self.channels[x] // group
        weights = self.random((out, fan, k, k), gain * np.sqrt((2 if act else 1) / (fan * k * k)))
        geometry = {
            "kernel_shape": [k, k],
            "strides": [stride] * 2,
            "pads": [dilation * (k // 2) if pad is None else pad] * 4,
            "dilations": [dilation] * 2,
            "group": group,
        }
        y = self.op("Conv", x, weights, self.random(out, 0.05), name=name, channels=out, **geometry)
        if act == "Relu6":
            return self.op("Clip", y, self.const(0), self.const(6))
        return self.op(act, y) if act else y

    def pool(self, x: str, k: int, stride: int, pad: int = 0, ceil: int = 0) -> str:
        return self.op(
            "MaxPool", x, kernel_shape=[k, k], strides=[stride] * 2, pads=[pad] * 4, ceil_mode=ceil
        )

    def concat(self, *xs: str) -> str:
        return self.op("Concat", *xs, axis=1, channels=sum(self.channels[x] for x in xs))

    def resize(self, x: str, factor: int, mode: str, name: str = "") -> str:
        return self.op("Resize", x, "", self.const([1, 1, factor, factor]), mode=mode, name=name)

    def classifier(self, x: str) -> str:
        fan = self.channels[x]
        x = self.op("Flatten", self.op("GlobalAveragePool", x))
        weights = self.random((1000, fan), fan**-0.5)
        return self.op("Gemm", x, weights, self.random(1000, 0.05), transB=1, name="output_0")

    def ssd_heads(self, maps: Sequence[str], anchors: Sequence[int], classes: int) -> list[str]:
        def gather(width: int, name: str = "") -> str:
            rows = []
            for x, count in zip(maps, anchors, strict=True):
                y = self.conv(x, count * width, 3, act=None)
                y = self.op("Transpose", y, perm=[0, 2, 3, 1])
                rows.append(self.op("Reshape", y, self.const([self.shape[0], -1, width], np.int64)))
            return self.op("Concat", *rows, axis=1, name=name)

        return [self.op("Softmax", gather(classes), axis=2, name="scores"), gather(4, "boxes")]

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes,
            "workload",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.weights,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def resnet(n: Net, depths: Sequence[int], bottleneck: bool) -> str:
    x = n.pool(n.conv(INPUT, 64, 7, 2), 3, 2, 1)
    for stage, depth in enumerate(depths):
        width = 64 << stage
        out = width * 4 if bottleneck else width
        for block in range(depth):
            stride = 2 if stage and not block else 1
            if bottleneck:
                y = n.conv(n.conv(x, width, 1), width, 3, stride)
                y = n.conv(y, out, 1, act=None, gain=0.3)
            else:
                y = n.conv(n.conv(x, width, 3, stride), out, 3, act=None, gain=0.3)
            if stride > 1 or n.channels[x] != out:
                x = n.conv(x, out, 1, stride, act=None)
            x = n.op("Relu", n.op("Add", y, x))
    return x


def resnet50(n: Net) -> list[str]:
    return [n.classifier(resnet(n, (3, 4, 6, 3), bottleneck=True))]


def fcn_trunk(n: Net) -> str:
    return n.conv(resnet(n, (2, 2, 2, 2), bottleneck=False), 128, 3)


def fcn_resnet18(n: Net) -> list[str]:
    return [n.conv(fcn_trunk(n), 21, 1, act=None, name="output_0")]


def fcn_resnet18_full(n: Net) -> list[str]:
    scores = n.conv(fcn_trunk(n), 12, 1, act=None)
    return [n.resize(scores, 32, "linear", name="output_0")]


def mobilenet_v2(n: Net) -> list[str]:
    x = n.conv(INPUT, 32, 3, 2, "Relu6")
    for expand, out, repeat, stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for block in range(repeat):
            wide = n.channels[x] * expand
            y = n.conv(x, wide, 1, act="Relu6") if expand > 1 else x
            y = n.conv(y, wide, 3, 1 if block else stride, "Relu6", wide)
            y = n.conv(y, out, 1, act=None, gain=0.7)
            x = n.op("Add", x, y) if block else y
    return [n.classifier(n.conv(x, 1280, 1, act="Relu6"))]


def ssd_mobilenet_v1(n: Net) -> list[str]:
    x, maps = n.conv(INPUT, 32, 3, 2), []
    stages = [
        (64, 1),
        (128, 2),
        (128, 1),
        (256, 2),
        (256, 1),
        (512, 2),
        *[(512, 1)] * 5,
        (1024, 2),
        (1024, 1),
    ]
    for index, (out, stride) in enumerate(stages):
        x = n.conv(n.conv(x, n.channels[x], 3, stride, group=n.channels[x]), out, 1)
        if index in (10, 12):
            maps.append(x)
    for out in (512, 256, 256, 256):
        x = n.conv(n.conv(x, out // 2, 1), out, 3, 2)
        maps.append(x)
    return n.ssd_heads(maps, [6] * 6, 2)


def ssd_vgg16(n: Net) -> list[str]:
    x, maps = INPUT, []
    for stage, (out, depth) in enumerate(((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))):
        for _ in range(depth):
            x = n.conv(x, out, 3)
        if stage == 3:
            maps.append(x)
        x = n.pool(x, 2, 2, ceil=1) if stage < 4 else n.pool(x, 3, 1, 1)
    x = n.conv(n.conv(x, 1024, 3, dilation=6), 1024, 1)
    maps.append(x)
    for out, stride, pad in ((512, 2, 1), (256, 2, 1), (256, 1, 0), (256, 1, 0)):
        x = n.conv(n.conv(x, out // 2, 1), out, 3, stride, pad=pad)
        maps.append(x)
    return n.ssd_heads(maps, (4, 6, 6, 6, 4, 4), 21)


def detectnet_googlenet(n: Net) -> list[str]:
    """The DetectNet trunk and heads, without its two LRN layers."""

    def inception(x: str, a: int, b1: int, b2: int, c1: int, c2: int, d: int) -> str:
        return n.concat(
            n.conv(x, a, 1),
            n.conv(n.conv(x, b1, 1), b2, 3),
            n.conv(n.conv(x, c1, 1), c2, 5),
            n.conv(n.pool(x, 3, 1, 1), d, 1, gain=0.5),
        )

    x = n.pool(n.conv(INPUT, 64, 7, 2), 3, 2, ceil=1)
    x = n.pool(n.conv(n.conv(x, 64, 1), 192, 3), 3, 2, ceil=1)
    x = inception(inception(x, 64, 96, 128, 16, 32, 32), 128, 128, 192, 32, 96, 64)
    x = n.pool(x, 3, 2, ceil=1)
    for widths in (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
        (256, 160, 320, 32, 128, 128),
        (384, 192, 384, 48, 128, 128),
    ):
        x = inception(x, *widths)
    return [
        n.op("Sigmoid", n.conv(x, 1, 1, act=None, gain=0.2), name="coverage"),
        n.conv(x, 4, 1, act=None, name="bboxes"),
    ]


Topology = Callable[[Net], list[str]]

WORKLOADS: dict[str, tuple[Topology, list[int]]] = {
    "fcn_resnet18_2048x1024": (fcn_resnet18, [1, 3, 1024, 2048]),
    "fcn_resnet18_full_2048x1024": (fcn_resnet18_full, [1, 3, 1024, 2048]),
    "fcn_resnet18_512x256": (fcn_resnet18, [1, 3, 256, 512]),
    "ssd_mobilenet_v1": (ssd_mobilenet_v1, [1, 3, 300, 300]),
    "ssd_vgg16": (ssd_vgg16, [1, 3, 300, 300]),
    "detectnet_googlenet": (detectnet_googlenet, [1, 3, 384, 1248]),
    "mobilenet_v2": (mobilenet_v2, [1, 3, 224, 224]),
    "resnet50": (resnet50, [1, 3, 224, 224]),
    "resnet50_b64": (resnet50, [64, 3, 224, 224]),
}


def generate(topology: Topology, shape: Sequence[int]) -> onnx.ModelProto:
    net = Net(shape)
    return net.model(topology(net))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for workload in sys.argv[2:] or WORKLOADS:
        onnx.save(generate(*WORKLOADS[workload]), folder / f"{workload}.onnx")
