"""The layers that end detectors, text readers and flow networks run as kernels."""

import json

import numpy as np
import onnx
import pytest
from batch import LIMIT, SHAPE, difference, parse, run_all, single
from helpers import run
from onnx import numpy_helper

import oracle

RANDOM = np.random.default_rng(0)
PROBABILITIES = RANDOM.random((2, 300, 6), np.float32) ** 4
CORNERS = RANDOM.random((2, 300, 1, 4), np.float32)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def i64(*values):
    return np.array(values, np.int64)


def save(path, graph, **constants):
    model = parse(graph, opset=19)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, path)
    return path


def host_layers(fovea, path, *flags):
    return json.loads(fovea("inspect", path, "--plan", "--json", *flags).stdout)["host_layers"]


def queries(path):
    """As in RT-DETR and YOLOv10: the best of all classes, their boxes, and features at those."""
    graph = """queries (float[1,40,5] logits, float[1,40,4] boxes, float[1,16,9,11] map)
        => (int64[] label, float[] score, float[] features) {
        flat = Flatten(logits)
        score, index = TopK(flat, k)
        label = Mod(index, classes)
        row = Div(index, classes)
        column = Unsqueeze(row, last)
        rows = Tile(column, repeats)
        chosen = GatherElements<axis = 1>(boxes, rows)
        is_sure = Greater(chosen, zero)
        kept = Where(is_sure, chosen, zero)
        grid = Reshape(kept, points)
        features = GridSample(map, grid)
    }"""
    numbers = {"k": i64(12), "classes": i64(5), "last": i64(-1), "repeats": i64(1, 1, 4)}
    save(path, graph, **numbers, points=i64(1, 12, 2, 2), zero=np.float32(0))
    return [floats(1, 40, 5), floats(1, 40, 4), floats(1, 16, 9, 11)]


def positions(path):
    """As in DETR, from a mask."""
    graph = """positions (int64[1,6,7] mask, float[8,4] table) => (float[] y) {
        is_padding = Equal(mask, zero)
        is_real = Not(is_padding)
        ones = Cast<to = 7>(is_real)
        place = CumSum(ones, last)
        y = Gather(table, place)
    }"""
    save(path, graph, zero=i64(0), last=np.int64(-1))
    return [RANDOM.integers(0, 2, (1, 6, 7)), floats(8, 4)]


def reader(path):
    graph = """reader (float[7,2,5] x) => (int64[] letters, float[] states) {
        both = LSTM<hidden_size = 9, direction = "bidirectional">(x, w, r)
        joined = Transpose<perm = [0, 2, 1, 3]>(both)
        rows = Reshape(joined, flat)
        states = GRU<hidden_size = 4>(rows, v, q)
        letters = ArgMax<axis = 3>(states)
    }"""
    weights = {"w": floats(2, 36, 5), "r": floats(2, 36, 9), "v": floats(1, 12, 18)}
    save(path, graph, **weights, q=floats(1, 12, 4), flat=i64(7, 2, 18))
    return [floats(7, 2, 5)]


def suppression(path):
    graph = """suppression (float[2,300,4] boxes, float[2,6,300] scores) => (int64[] rows) {
        rows = NonMaxSuppression(boxes, scores, most, overlap, least)
    }"""
    save(path, graph, most=i64(2**62), overlap=np.float32([0.3]), least=np.float32([0.2]))
    return [CORNERS[:, :, 0], PROBABILITIES.transpose(0, 2, 1).copy()]


def halves(path):
    save(
        path,
        "halves (float16[3,50] x) => (float16[] y, int64[] at) { y, at = TopK(x, k) }",
        k=i64(7),
    )
    return [floats(3, 50).astype(np.float16)]


def assert_agrees(fovea, path, inputs, *flags):
    names = [port.name for port in onnx.load(path).graph.input]
    expected = oracle.expected_outputs(path, dict(zip(names, inputs, strict=True)))
    assert difference(run(fovea, path, inputs, *flags), expected, 1e-4, 1e-4) is None


@pytest.mark.parametrize("make", [queries, positions, reader, suppression, halves])
def test_no_layer_is_left_to_the_host(fovea, device, tmp_path, make):
    path, flags = tmp_path / "model.onnx", [f"--device={device}", "--precision=fp32"]
    assert_agrees(fovea, path, make(path), *flags)
    assert host_layers(fovea, path, *flags) == []


def second_stage(path, ending="Softmax<axis = 1>", gain=1.0):
    """As in Mask R-CNN: as many regions as pass a test, and a head for each."""
    graph = f"""second (float[1,8,12,12] map, float[90,4] boxes, float[90] scores)
        => (float[] mask, float[] y) {{
        passes = Greater(scores, zero)
        regions = Compress<axis = 0>(boxes, passes)
        images = Compress<axis = 0>(zeros, passes)
        crops = RoiAlign<output_height = 3, output_width = 3>(map, regions, images)
        shifted = Transpose<perm = [0, 1, 3, 2]>(crops)
        sums = Conv<pads = [1, 1, 1, 1]>(shifted, filters)
        features = Relu(sums)
        mask = ConvTranspose<strides = [2, 2]>(features, up)
        flat = Flatten(features)
        logits = Gemm<transB = 1>(flat, w, b)
        y = {ending}(logits)
    }}"""
    weights = {"filters": floats(8, 8, 3, 3) * np.float32(gain), "up": floats(8, 2, 2, 2) / gain}
    weights |= {"w": floats(5, 72) / (20 * gain), "b": floats(5)}
    return save(path, graph, **weights, zero=np.float32(0), zeros=np.zeros(90, np.int64))


def regions(count):
    boxes = np.sort(RANDOM.random((90, 2, 2), np.float32) * 11, axis=1).reshape(90, 4)
    return [floats(1, 8, 12, 12), boxes, np.float32(np.arange(90) < count)]


@pytest.mark.parametrize("count", [0, 1, 6, 75])
def test_heads_after_a_data_dependent_shape(fovea, device, tmp_path, count):
    path, flags = second_stage(tmp_path / "model.onnx"), [f"--device={device}", "--precision=fp32"]
    assert_agrees(fovea, path, regions(count), *flags)
    assert (
        "plain references" not in fovea("bench", path, "--duration=0", "--warmup=0", *flags).stderr
    )
    assert set(host_layers(fovea, path, *flags)) == {"regions", "images", "shifted"}


def test_a_head_that_mixes_its_rows(fovea, device, tmp_path):
    path = second_stage(tmp_path / "model.onnx", "Softmax<axis = -2>")
    assert_agrees(fovea, path, regions(11), f"--device={device}", "--precision=fp32")


@pytest.mark.parametrize(("rows", "blamed"), [((5, 4), "first"), ((3, 5), "y")])
def test_a_head_that_does_not_fit_names_its_layer_once(fovea, device, tmp_path, rows, blamed):
    graph = """misfit (float[4,3] x, float[4] scores) => (float[] y) {
        passes = Equal(scores, scores)
        kept = Compress<axis = 0>(x, passes)
        first = MatMul(kept, v)
        y = MatMul(first, w)
    }"""
    weights = {"v": floats(rows[0], 4), "w": floats(rows[1], 2)}
    path = save(tmp_path / "model.onnx", graph, **weights)
    printed = fovea("bench", path, f"--device={device}", status=1).stderr
    assert f"error: {blamed} (MatMul): cannot multiply" in printed
    assert printed.count("kept (Compress)") == 1


@pytest.mark.usefixtures("gpu")
def test_a_head_that_overflows_fp16(fovea, tmp_path):
    path = second_stage(tmp_path / "model.onnx", gain=1e4)
    assert_agrees(fovea, path, regions(6), "--device=cuda", "--precision=fp16")


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("EfficientNMS_TRT", {"max_output_boxes": 80, "score_threshold": 0.1, "box_coding": 1}),
        ("EfficientNMS_TRT", {"max_output_boxes": 900, "class_agnostic": 1, "iou_threshold": 0.2}),
        (
            "BatchedNMS_TRT",
            {"shareLocation": 1, "numClasses": 6, "backgroundLabelId": 2, "topK": 40}
            | {"keepTopK": 100, "scoreThreshold": 0.05, "iouThreshold": 0.3},
        ),
    ],
)
def test_nms_nodes_match_their_references(fovea, device, tmp_path, op, attributes):
    model, _ = single(op, CORNERS, PROBABILITIES, outputs=4, computed=2, **attributes)
    onnx.save(model, path := tmp_path / "model.onnx")
    report = json.loads(fovea("verify", path, "--json", f"--device={device}").stdout)
    assert report["ok"] and len(report["layers"]) >= 4
    assert host_layers(fovea, path, f"--device={device}") == []


def test_bad_numbers_in_the_data_are_named(device, tmp_path):
    x, box = floats(1, 2, 4, 4), np.float32([[0, 0, 2, 2]])
    sequence = floats(3, 1, 2), floats(1, 2, 2), floats(1, 2, 2), floats(1, 4), np.int32([9])
    cases = [
        (single("Gather", x, i64(0, 7), axis=1, computed=2), SHAPE, "(Gather): index 7"),
        (single("GatherND", x, i64(0, -3)[None], computed=2), SHAPE, "index -3 is outside"),
        (single("ScatterND", x[0, 0], i64(4)[None], x[0, 0, :1], computed=3), SHAPE, "axis of 4"),
        (single("RoiAlign", x, box, i64(5), computed=3), SHAPE, "(RoiAlign): index 5"),
        (single("RoiAlign", x, box * 1e4, i64(0), computed=3), LIMIT, "20000 samples"),
        (single("RNN", *sequence, hidden_size=2), SHAPE, "(RNN): a sequence's length is 9"),
        (single("Add", x, floats(3), computed=2), SHAPE, "y0 (Add): "),
    ]
    outcomes = run_all(tmp_path, [case for case, _, _ in cases], device)
    for (_, status, words), outcome in zip(cases, outcomes, strict=True):
        assert outcome.status == status and words in outcome.message, outcome.message
