"""The UFF importer, against trained models' recorded results and against NumPy."""

import copy
import json
import math
import re

import numpy as np
import numpy_layers
import pytest
from helpers import noise, run
from PIL import Image
from protobuf_text import Message, field, parse, repeated

FP32 = ("--precision", "fp32", "--tune", "off")

# The field numbers of every message in the format. No name has two that matter here.
NUMBERS = {
    "version": 1, "descriptor_core_version": 2, "graphs": 4, "referenced_data": 5,
    "id": 1, "nodes": 2, "inputs": 2, "operation": 3, "fields": 4, "key": 1, "value": 2,
    "s": 1, "d": 3, "d_list": 4, "b": 5, "i": 7, "i_list": 8, "blob": 9, "ref": 100, "dtype": 101,
    "dim_orders_list": 104, "val": 1, "orders": 1,
}  # fmt: skip
DTYPES = {"DT_INT32": 0x10020, "DT_FLOAT32": 0x20020}


def encode(message, rng):
    """A text dump as binary, with small positive numbers for the weights that it skips."""
    parts = []
    for key, value in message.fields:
        content = DTYPES[value] if key == "dtype" else value
        if isinstance(value, Message):
            content = encode(value, rng)
        elif key == "blob" and (skipped := re.fullmatch(r"\(\.+(\d+) bytes skipped\.+\)", value)):
            content = (rng.random(int(skipped[1]) // 4, np.float32) / 100).tobytes()
        if key != "descriptors":
            parts.append(field(NUMBERS[key], content))
    return b"".join(parts)


def data_message(value):
    if isinstance(value, list):
        return field(4 if value and isinstance(value[0], float) else 8, repeated(1, value))
    if isinstance(value, tuple):
        orders = [field(1, field(1, -1) + field(2, repeated(1, order))) for order in value]
        return field(104, repeated(1, orders))
    return field({str: 1, float: 3, bool: 5, int: 7, bytes: 9}[type(value)], value)


class Graph:
    """Builds a file node by node. An array among the inputs becomes a Const."""

    def __init__(self, shape):
        self.nodes, self.inputs_of = {}, {}
        self.input = self.add("Input", shape=list(shape))

    def add(self, operation, *inputs, dtype="DT_FLOAT32", **fields):
        names = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in inputs]
        name = f"{operation}_{len(self.nodes)}"
        entries = [field(1, key) + field(2, data_message(value)) for key, value in fields.items()]
        entries.append(field(1, "dtype") + field(2, field(101, DTYPES[dtype])))
        self.inputs_of[name] = names
        self.nodes[name] = (
            field(1, name) + repeated(2, names) + field(3, operation) + repeated(4, entries)
        )
        return name

    def needed_for(self, output):
        """A copy without the other nodes."""
        wanted, kept = {output}, copy.deepcopy(self)
        for name in reversed(self.nodes):
            if name in wanted:
                wanted.update(self.inputs_of[name])
            else:
                del kept.nodes[name]
        return kept

    def constant(self, array):
        dtype = "int32" if array.dtype.kind == "i" else "float32"
        values = array.astype(dtype).tobytes()
        return self.add(
            "Const", dtype=f"DT_{dtype.upper()}", shape=list(array.shape), values=values
        )

    def save(self, folder, *outputs):
        self.add("MarkOutput", *outputs)
        path = folder / "model.uff"
        nodes = repeated(2, reversed(self.nodes.values()))
        path.write_bytes(field(1, 1) + field(2, 1) + field(4, nodes))
        return path


def nchw(x):
    return x.transpose(0, 3, 1, 2)


def nhwc(x):
    return x.transpose(0, 2, 3, 1)


@pytest.mark.parametrize(
    ("name", "mode", "scale"),
    [("uff-mnist-allcnn", "L", 1), ("uff-mnist-dense", "L", 255), ("uff-person-cnn", "RGB", 255)],
)
def test_trained_model(fovea, data, device, name, mode, scale):
    folder = data / "models" / name
    about = json.loads((folder / "about.json").read_text())
    images = [Image.open(folder / case["image"]).convert(mode) for case in about["expected"]]
    x = np.stack([np.atleast_3d(image)[..., ::-1] for image in images]).astype(np.float32) / scale
    (scores,) = run(fovea, folder / about["file"], [x], "--device", device, *FP32)
    expected = [case["probabilities"] for case in about["expected"]]
    np.testing.assert_allclose(scores, expected, rtol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["v1_coco", "v2_coco", "v2_egohands"])
def test_ssd_topology_runs(fovea, data, device, tmp_path, name):
    dump = data / f"models/uff-ssd-topologies/ssd_mobilenet_{name}.pbtxt"
    assert "has no weights" in fovea("inspect", dump, status=1).stderr
    model = tmp_path / "ssd.uff"
    model.write_bytes(encode(parse(dump.read_text()), np.random.default_rng(0)))
    assert not fovea("inspect", model).stderr

    flags = [f"--output-tensor={tensor}" for tensor in ("NMS", "NMS_1", "concat_priorbox")]
    rows, counts, priors = run(
        fovea, model, [noise(2, 3, 300, 300)], "--device", device, *flags, *FP32
    )
    assert (rows.shape, counts.shape, counts.dtype) == ((2, 1, 100, 7), (2, 1, 1, 1), np.int32)
    assert counts.all()
    assert (rows[:, 0, :, 1] > 0).sum(1).tolist() == counts.ravel().tolist()
    assert priors.shape == (1, 2, 4 * 1917)
    if name.endswith("coco"):
        expected = [[-0.02368, 0.07632], [-0.125, 0.225], [0.01266, 0.98734]]
        boxes = priors[0, 0].reshape(-1, 4)[[0, 1083, -1]]
        np.testing.assert_allclose(boxes, np.repeat(expected, 2, axis=1), atol=1e-5)


def ssd_head(g):
    """For an input of 1x15x1x7."""
    parts = [
        g.add(
            "StridedSlice", g.input, [0, 0, 0, a], [0, 0, 0, b], [1] * 4, begin_mask=7, end_mask=7
        )
        for a, b in ((0, 4), (4, 7))
    ]
    loc, conf = (g.add("_FlattenConcat_TRT", part) for part in parts)
    grid = {"numLayers_u_int": 1, "minSize_u_float": 0.5, "featureMapShapes_u_ilist": [1, 5]}
    grid |= {"aspectRatios_u_flist": [1.0, 2.0, 0.5], "variance_u_flist": [0.1, 0.2, 0.3, 0.4]}
    rule = {"numClasses": 3, "topK": 15, "keepTopK": 6, "confSigmoid": 1, "inputOrder": [1, 0, 2]}
    rule |= {"confidenceThreshold": 0.5, "nmsThreshold": 0.3}
    return g.add("_NMS_TRT", conf, loc, g.add("_GridAnchorRect_TRT", "dummy", **grid), **rule)


def test_ssd_head_matches_numpy(fovea, tmp_path):
    x = noise(1, 15, 1, 7)
    g = Graph(x.shape)
    rows, count = run(fovea, g.save(tmp_path, ssd_head(g)), [x], *FP32)

    halves = np.array([[0.1, 0.1], [0.5 * 2**0.5, 0.5 / 2**0.5], [0.5 / 2**0.5, 0.5 * 2**0.5]]) / 2
    centres = np.array([[[(i + 0.5) / 5, 0.5]] for i in range(5)])
    priors = np.concatenate([centres - halves, centres + halves], -1).reshape(-1, 4)
    boxes = numpy_layers.decode_centres(priors, x[0, :, 0][:, [1, 0, 3, 2]] * [0.1, 0.2, 0.3, 0.4])
    best = numpy_layers.detect(boxes, numpy_layers.sigmoid(x[0, :, 0, 4:]), 0.5, 0.3, 15, 6)
    expected = [[0, *row[:2], *np.clip(row[2:], 0, 1)] for row in best]
    np.testing.assert_allclose(rows[0, 0], expected, atol=1e-5)
    assert count.item() == 6


def window_cases(g, x):
    """TensorFlow puts an odd pixel of "same" padding at the end."""
    same = {"implicit_padding": "same", "strides": [2, 2]}
    w = noise(3, 3, 4, 2)
    each = w.reshape(3, 3, 1, 8).transpose(3, 2, 0, 1)
    y = numpy_layers.convolve(nchw(x), each, (2, 2), ((0, 1), (1, 1)))
    yield g.add("Conv", g.input, w, number_groups=4, **same), nhwc(y)

    kcrs = w.transpose(3, 2, 0, 1)
    first = g.add("Transpose", g.input, permutation=[0, 3, 1, 2])
    orders = ([0, 1, 2, 2**31 - 1],) * 2
    y = numpy_layers.convolve(nchw(x), kcrs, pad=((2, 2), (1, 1)), dilation=(2, 1))
    yield g.add("Conv", first, kcrs, inputs_orders=orders, padding=[2, 1], dilation=[2, 1]), y

    w = noise(3, 4, 5, 4)
    full = nhwc(numpy_layers.deconvolve(nchw(x), w.transpose(3, 2, 0, 1), (2, 2)))
    yield g.add("ConvTranspose", g.input, w, [2, 12, 14, 5], **same), full[:, :12, 1:15]
    yield g.add("ConvTranspose", g.input, w, [2, 11, 13, 5], **same), full[:, 1:12, 1:14]
    yield g.add("ConvTranspose", g.input, w, list(full.shape), strides=[2, 2]), full

    def sums(image):
        return numpy_layers.convolve(image, np.ones((4, 1, 3, 3), "f"), (2, 2), ((0, 1), (1, 1)))

    average = nhwc(sums(nchw(x)) / sums(nchw(np.ones_like(x))))
    yield g.add("Pool", g.input, func="avg", kernel=[3, 3], **same), average

    around = nhwc(numpy_layers.sum_of_neighbours(nchw(x * x), 1))
    yield (
        g.add("LRN", g.input, window_size=1, alpha=0.1, beta=0.75, k=2.0),
        x / (2 + around / 10) ** 0.75,
    )

    gamma, beta, mean, variance = abs(noise(4, 4))
    y = (x - mean) / np.sqrt(variance + 0.01) * gamma + beta
    yield g.add("BatchNorm", g.input, gamma, beta, mean, variance, epsilon=0.01), y


def tensor_cases(g, x):
    yield g.add("Activation", g.input, func="softsign"), x / (1 + abs(x))
    yield g.add("Unary", g.add("Unary", g.input, func="square"), func="rsqrt"), 1 / abs(x)
    yield g.add("LeakyRelu", g.input, alpha=0.3), np.maximum(x, 0.3 * x)
    yield g.add("Binary", [1.0, 2.0, 3.0, 4.0], g.input, func="sub"), np.arange(1, 5) - x
    yield (
        g.add("Reduce", g.input, func="max", axes=[1, 3], keepdims=True),
        x.max((1, 3), keepdims=True),
    )
    yield g.add("Softmax", g.input, axis=0), numpy_layers.softmax(x, -1)
    yield g.add("ArgMin", g.input, axis=3), x.argmin(3)
    yield g.add("GatherV2", g.input, [3, 0, 1], axis=2), x[:, :, [3, 0, 1]]
    yield g.add("ExpandDims", g.input, axis=1), x[:, None]
    yield g.add("Stack", g.input, g.input, axis=2), np.stack([x, x], 2)
    amounts = [[0, 0], [1, 2], [3, 0], [0, 1]]
    yield g.add("Pad", g.input, amounts), np.pad(x, amounts)
    bounds = [0, -1, 0], [0, 0, 1], [1, 1, -2]
    masks = {"begin_mask": 5, "end_mask": 1, "shrink_axis_mask": 2}
    yield g.add("StridedSlice", g.input, *bounds, **masks), x[:, -1, :1:-2]
    w = noise(3, math.prod(x.shape[1:]))
    flat = g.add("Flatten", g.input)
    yield g.add("FullyConnected", flat, w, inputs_orders=([0, 1], [0, 1])), x.reshape(2, -1) @ w.T


@pytest.mark.parametrize("cases", [window_cases, tensor_cases])
def test_operations_match_numpy(fovea, tmp_path, cases):
    x = noise(2, 6, 7, 4)
    g = Graph([-1, 6, 7, 4])
    names, expected = zip(*cases(g, x), strict=True)
    outputs = run(fovea, g.save(tmp_path, *names), [x], *FP32)
    for name, output, wanted in zip(names, outputs, expected, strict=True):
        assert output.shape == wanted.shape, name
        np.testing.assert_allclose(output, wanted, rtol=1e-4, atol=1e-4, err_msg=name)


def test_reshape_to_a_batch_of_one_keeps_rows_apart(fovea, tmp_path):
    g = Graph([1, 2, 3, 4])
    model = g.save(tmp_path, g.add("Reshape", g.input, [1, -1]))
    x = noise(5, 2, 3, 4)
    np.testing.assert_array_equal(run(fovea, model, [x])[0], x.reshape(5, -1))


def test_unsupported_operations_are_listed_together(fovea, tmp_path):
    g = Graph([1, 4])
    model = g.save(tmp_path, g.add("Activation", g.add("_Switch", g.input), func="crelu"))
    message = fovea("inspect", model, status=1).stderr
    assert "_Switch, in _Switch_1\n  Activation with crelu, in Activation_2" in message


def test_unknown_field_is_refused_by_name(fovea, tmp_path):
    g = Graph([1, 4])
    model = g.save(tmp_path, g.add("Activation", g.input, func="relu", ceiling=3))
    assert "Activation with ceiling, in Activation_1" in fovea("inspect", model, status=1).stderr


@pytest.mark.parametrize(
    ("operation", "inputs", "fields", "message"),
    [
        ("Identity", ["nowhere"], {}, 'its input "nowhere" is not in the file'),
        ("Identity", ["Identity_1"], {}, "is not made before it"),
        ("Binary", ["Input_0"], {"func": "add"}, "Binary cannot have 1 inputs"),
        (
            "Const",
            [],
            {"shape": [3], "values": b"1234"},
            "4 bytes do not make a float32 tensor of 3",
        ),
        ("Concat", ["Input_0"], {"axis": "one"}, "axis must be a whole number"),
    ],
)
def test_bad_node_is_explained(fovea, tmp_path, operation, inputs, fields, message):
    g = Graph([1, 4])
    model = g.save(tmp_path, g.add(operation, *inputs, **fields))
    assert message in fovea("inspect", model, status=1).stderr
