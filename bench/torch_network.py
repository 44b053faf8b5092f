"""An ONNX graph of the suite's operators as a channels-last PyTorch module."""

from collections import Counter
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper

BINARY = {"Add": torch.add, "Sub": torch.sub, "Mul": torch.mul, "Div": torch.div}
UNARY = {"Relu": torch.relu, "Sigmoid": torch.sigmoid, "Exp": torch.exp}

# Plain tuples, which torch.compile traces through at no cost: kind, inputs, output, attributes.
Step = tuple[str, list[str], str, dict[str, Any]]


def read_step(node: onnx.NodeProto) -> Step:
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    return node.op_type, list(node.input), node.output[0], attributes


def fuse_relus(steps: list[Step]) -> list[Step]:
    """relu(conv(x) + bias [+ residual]) becomes the single call that cuDNN has for it."""
    uses = Counter(name for _, inputs, _, _ in steps for name in inputs)
    made_by = {step[2]: step for step in steps}

    def sole(name: str, kind: str) -> Step | None:
        step = made_by.get(name)
        fits = step and step[0] == kind and uses[name] == 1 and step[3].get("group", 1) == 1
        return step if fits else None

    for relu in [step for step in steps if step[0] == "Relu"]:
        add = sole(relu[1][0], "Add")
        conv = sole((add or relu)[1][0], "Conv")
        if conv and len(conv[1]) == 3:
            fused = ("ConvRelu", conv[1] + (add[1][1:] if add else []), relu[2], conv[3])
            steps = [fused if s is relu else s for s in steps if s is not conv and s is not add]
    return steps


def convolve(kind: str, x: list[Any], a: dict[str, Any]) -> Any:
    geometry = (a["strides"], a["pads"][:2], a["dilations"], a["group"])
    if kind == "Conv":
        return F.conv2d(x[0], x[1], x[2] if len(x) > 2 else None, *geometry)
    if len(x) == 4:
        return torch.cudnn_convolution_add_relu(x[0], x[1], x[3], 1, x[2], *geometry)
    return torch.cudnn_convolution_relu(*x, *geometry)


class Network(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives float32 NCHW tensors, and computes in `dtype`."""

    def __init__(self, graph: onnx.GraphProto, dtype: Any, fuse: bool) -> None:
        super().__init__()
        self.dtype = dtype
        self.input = graph.input[0].name
        self.outputs = [port.name for port in graph.output]
        self.numbers: dict[str, Any] = {}
        self.slots: dict[str, int] = {}
        self.weights = torch.nn.ParameterList()
        for weight in graph.initializer:
            array = numpy_helper.to_array(weight)
            if array.size <= 8:
                self.numbers[weight.name] = array.tolist()
            if array.dtype == np.float32:
                tensor = torch.tensor(array, device="cuda", dtype=dtype)
                if tensor.dim() == 4:
                    tensor = tensor.contiguous(memory_format=torch.channels_last)
                self.slots[weight.name] = len(self.weights)
                self.weights.append(torch.nn.Parameter(tensor, requires_grad=False))
        steps = [read_step(node) for node in graph.node]
        self.steps = fuse_relus(steps) if fuse else steps

    def evaluate(self, kind: str, names: list[str], x: list[Any], a: dict[str, Any]) -> Any:
        if kind in UNARY:
            return UNARY[kind](x[0])
        if kind in BINARY:
            return BINARY[kind](x[0], x[1])
        if kind in ("Conv", "ConvRelu"):
            return convolve(kind, x, a)
        if kind == "Clip":
            return x[0].clamp(self.numbers[names[1]], self.numbers[names[2]])
        if kind == "MaxPool":
            window = (a["kernel_shape"], a["strides"], a["pads"][:2])
            return F.max_pool2d(x[0], *window, ceil_mode=bool(a["ceil_mode"]))
        if kind == "GlobalAveragePool":
            return x[0].mean((2, 3), keepdim=True)
        if kind == "Flatten":
            return x[0].flatten(1)
        if kind == "Gemm":
            return F.linear(*x)
        if kind == "Concat":
            return torch.cat(x, a["axis"])
        if kind == "Transpose":
            return x[0].permute(a["perm"])
        if kind == "Reshape":
            return x[0].reshape(self.numbers[names[1]])
        if kind == "Softmax":
            return x[0].softmax(a["axis"])
        if kind == "Slice":
            index = [slice(None)] * x[0].dim()
            for i, axis in enumerate(a["axes"]):
                index[axis] = slice(a["starts"][i], a["ends"][i])
            return x[0][tuple(index)]
        if kind == "Resize":
            factor = self.numbers[names[2]][2]
            return F.interpolate(x[0].contiguous(), scale_factor=factor, mode="bilinear")
        raise NotImplementedError(kind)

    def forward(self, image: Any) -> list[Any]:
        values = {name: self.weights[slot] for name, slot in self.slots.items()}
        values[self.input] = image.to(self.dtype, memory_format=torch.channels_last)
        for kind, names, output, attributes in self.steps:
            values[output] = self.evaluate(kind, names, [values.get(n) for n in names], attributes)
        dense = torch.contiguous_format
        return [values[name].to(torch.float, memory_format=dense) for name in self.outputs]
