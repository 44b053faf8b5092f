"""Hugging Face ResNet checkpoints, against the same network written in ONNX."""

import json
import struct

import numpy as np
import pytest
from helpers import noise, run, save_graph
from onnx.helper import make_node

import oracle

STATISTICS = ("weight", "bias", "running_mean", "running_var")
IMAGES = noise(2, 3, 45, 37)


class ResNet:
    """A two-stage network in Transformers' naming."""

    def __init__(self, config):
        self.nodes, self.weights, self.rng = [], {}, np.random.default_rng(0)
        x = self.op("Relu", self.conv("resnet.embedder.embedder", "x", 3, 4, 7, 2))
        x = self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, index, wide, out in [(0, 0, 4, 8), (0, 1, 8, 8), (1, 0, 8, 16)]:
            halves = index == 0 and (stage or config.get("downsample_in_first_stage"))
            name = f"resnet.encoder.stages.{stage}.layers.{index}"
            x = self.block(config, name, x, wide, out, 2 if halves else 1)
        x = self.op("Flatten", self.op("GlobalAveragePool", x))
        head = [self.random("classifier.1.weight", 5, 16), self.random("classifier.1.bias", 5)]
        self.output = self.op("Gemm", x, *head, transB=1)

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(make_node(kind, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def random(self, name, *shape):
        low = 0.5 if name.endswith("_var") else -1
        self.weights[name] = self.rng.uniform(low, 1, shape).astype(np.float32)
        return name

    def conv(self, name, x, wide, out, k, stride):
        weights = self.random(f"{name}.convolution.weight", out, wide, k, k)
        x = self.op("Conv", x, weights, strides=[stride] * 2, pads=[k // 2] * 4)
        statistics = [self.random(f"{name}.normalization.{key}", out) for key in STATISTICS]
        return self.op("BatchNormalization", x, *statistics)

    def block(self, config, name, x, wide, out, stride):
        if config["layer_type"] == "basic":
            layers = [(wide, out, 3, stride), (out, out, 3, 1)]
        elif config.get("downsample_in_bottleneck"):
            layers = [(wide, 4, 1, stride), (4, 4, 3, 1), (4, out, 1, 1)]
        else:
            layers = [(wide, 4, 1, 1), (4, 4, 3, stride), (4, out, 1, 1)]
        y = x
        for i, layer in enumerate(layers):
            y = self.conv(f"{name}.layer.{i}", self.op("Relu", y) if i else y, *layer)
        skip = x if wide == out else self.conv(f"{name}.shortcut", x, wide, out, 1, stride)
        return self.op("Relu", self.op("Add", y, skip))


def save_checkpoint(folder, config, weights):
    index, data = {}, b""
    for name, array in weights.items():
        place = [len(data), len(data) + array.nbytes]
        index[name] = {
            "dtype": f"F{8 * array.itemsize}",
            "shape": array.shape,
            "data_offsets": place,
        }
        data += array.tobytes()
    header = json.dumps(index).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    (folder / "config.json").write_text(
        json.dumps({"model_type": "resnet", "depths": [2, 1]} | config)
    )
    return folder / "model.safetensors"


@pytest.mark.parametrize(
    "config",
    [
        {"layer_type": "bottleneck"},
        {"layer_type": "bottleneck", "downsample_in_bottleneck": True},
        {"layer_type": "basic", "downsample_in_first_stage": True},
    ],
)
def test_a_checkpoint_is_the_network_that_its_config_describes(fovea, tmp_path, config):
    net = ResNet(config)
    twin = save_graph(
        tmp_path / "twin.onnx", net.nodes, {"x": IMAGES.shape}, [net.output], net.weights
    )
    path = save_checkpoint(tmp_path, config, net.weights)
    outputs = run(fovea, path, [IMAGES], "--precision=fp32", "--tune=off")
    expected = oracle.expected_outputs(twin, {"x": IMAGES})
    assert oracle.worst_error(outputs, expected) <= oracle.TOLERANCE["fp32"]


def test_bad_checkpoints_are_refused(fovea, tmp_path):
    basic = {"layer_type": "basic"}
    weights = ResNet(basic).weights

    def refusal(config, tensors=weights, size=None):
        path = save_checkpoint(tmp_path, basic | config, tensors)
        path.write_bytes(path.read_bytes()[:size])
        return fovea("inspect", path, status=1).stderr

    assert "not 'vit'; export" in refusal({"model_type": "vit"})
    assert "hidden_act" in refusal({"hidden_act": "gelu"})
    assert "stages.1.layers.1.layer.0.convolution.weight is missing" in refusal({"depths": [2, 9]})
    assert "F16" in refusal({}, {name: np.float16(array) for name, array in weights.items()})
    assert "cut" in refusal({}, size=100)
    assert "cut" in refusal({}, size=-1)
    path = save_checkpoint(tmp_path, basic, weights)
    (tmp_path / "config.json").unlink()
    assert "config.json: No such file" in fovea("inspect", path, status=1).stderr
