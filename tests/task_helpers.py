"""Task commands as functions, made-up models, and NumPy versions of the shared maths."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

RAW_PIXELS = ("--scale", 1, "--mean", 0, "--std", 1, "--channel-order", "rgb")


def results(fovea, *arguments, device="cpu", **options):
    """The JSON line of each photo."""
    flags = ("--json", "--device", device, "--tune", "off", "--threads", 1)
    return [json.loads(line) for line in fovea(*arguments, *flags, **options).stdout.splitlines()]


def result(fovea, *arguments, **options):
    (only,) = results(fovea, *arguments, **options)
    return only


def save_model(path, nodes, shape, outputs, weights=None, dtype=np.float32, metadata=None):
    """The input is called x; `outputs` maps names to types."""

    def port(name, dtype, shape=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [port("x", dtype, shape)],
        [port(name, dtype) for name, dtype in outputs.items()],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def save_constant_model(path, outputs, shape=(1, 3, 64, 96), metadata=None):
    """A model that gives these arrays for any photo, though it computes them on the device."""
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "zero"], ["nothing"]),
    ]
    weights = {"zero": np.float32(0)}
    for name, array in outputs.items():
        weights[f"{name}_values"] = array.astype(np.float32)
        to = helper.np_dtype_to_tensor_dtype(array.dtype)
        nodes.append(helper.make_node("Add", [f"{name}_values", "nothing"], [f"{name}_sum"]))
        nodes.append(helper.make_node("Cast", [f"{name}_sum"], [name], to=to))
    types = {name: array.dtype for name, array in outputs.items()}
    return save_model(path, nodes, shape, types, weights, metadata=metadata)


def save_mirror(path, shape, dtype=np.float32, metadata=None):
    """A classifier whose scores are its input, for seen_by()."""
    nodes = [
        helper.make_node("Cast", ["x"], ["real"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Flatten", ["real"], ["y"], axis=int(len(shape) > 3)),
    ]
    return save_model(path, nodes, shape, {"y": np.float32}, dtype=dtype, metadata=metadata)


def seen_by(fovea, mirror, *arguments, command="classify", device="cpu"):
    """The flat input that the network got, for each photo."""
    flags = ("--activation", "none", "--top", 0, "--precision", "fp32")
    lines = results(fovea, command, mirror, *arguments, *flags, device=device)
    by_id = [sorted(line["classes"], key=lambda entry: entry["class_id"]) for line in lines]
    return [np.array([entry["score"] for entry in entries]) for entries in by_id]


def save_photo(path, width=200, height=120, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    Image.fromarray(pixels).save(path)
    return pixels


def resize(array, width, height):
    """Bilinear with half-pixel centres and no antialiasing, over the first two axes."""
    array = array.astype(np.float64)
    for axis, size in enumerate((height, width)):
        length = array.shape[axis]
        at = np.clip((np.arange(size) + 0.5) * length / size - 0.5, 0, length - 1)
        first = at.astype(int)
        weight = (at - first).reshape([-1 if i == axis else 1 for i in range(array.ndim)])
        second = np.minimum(first + 1, length - 1)
        array = array.take(first, axis) * (1 - weight) + array.take(second, axis) * weight
    return array


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def corners(centres, sizes):
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def iou(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppress(boxes, scores, classes, threshold, overlap):
    """The rows that greedy NMS keeps, best first."""
    kept = []
    for row in np.argsort(-scores, kind="stable"):
        rivals = (boxes[other] for other in kept if classes[other] == classes[row])
        if scores[row] > threshold and all(iou(boxes[row], box) <= overlap for box in rivals):
            kept.append(row)
    return kept
