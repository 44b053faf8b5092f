"""Decoders against NumPy versions, on made-up outputs, and their choice from the shapes alone."""

import itertools
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from PIL import Image
from task_helpers import (
    corners,
    resize,
    result,
    results,
    save_constant_model,
    save_model,
    save_photo,
    sigmoid,
    softmax,
    suppress,
)

INPUT = np.array([96, 64])
PHOTO = np.array([200, 120])
SIDES = np.tile(INPUT, 2)
THRESHOLD, OVERLAP = 0.55, 0.4
FLAGS = ("--threshold", THRESHOLD, "--nms-iou", OVERLAP, "--precision", "fp32")


@pytest.fixture
def photo(tmp_path):
    save_photo(tmp_path / "photo.png", *PHOTO)
    return tmp_path / "photo.png"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def real(array):
    return np.asarray(array, np.float32)


def cells(stride):
    """The column and row of each cell, row by row."""
    across, down = -(-INPUT // stride)
    return np.array([(x, y) for y in range(down) for x in range(across)])


ROWS = sum(len(cells(stride)) for stride in (8, 16, 32))


def random_boxes(rng, count):
    """Centres and sizes in pixels of the input; some reach past its edges."""
    return real(rng.uniform(0.1, 0.9, (count, 2)) * INPUT), real(rng.uniform(8, 40, (count, 2)))


# Each maker gives the outputs, and for each row its box in the input, its score and its class.


def ssd(rng):
    boxes = corners(*random_boxes(rng, 150))
    scores = real(softmax(rng.normal(0, 2, (150, 4))))
    outputs = {"boxes": real(boxes / SIDES)[None], "scores": scores[None]}
    return outputs, boxes, scores[:, 1:].max(1), scores[:, 1:].argmax(1) + 1


def ssd_priors(rng):
    levels = {16: (20, 30), 32: (70,)}
    priors = np.array(
        [
            [*((cell + 0.5) * stride), *np.minimum(size, INPUT)]
            for stride, sizes in levels.items()
            for cell in cells(stride)
            for size in sizes
        ]
    )
    offsets, scores = real(rng.normal(0, 1, priors.shape)), real(rng.random((len(priors), 2)))
    boxes = corners(
        priors[:, :2] + 0.1 * offsets[:, :2] * priors[:, 2:],
        priors[:, 2:] * np.exp(0.2 * offsets[:, 2:]),
    )
    return {"a": scores[None], "b": offsets[None]}, boxes, scores[:, 1], np.ones(len(boxes))


def detr(rng):
    centres, sizes = random_boxes(rng, 100)
    logits = real(rng.normal(0, 3, (100, 6)))
    scores = softmax(logits)[:, :-1]
    outputs = {"logits": logits[None], "pred_boxes": real(np.c_[centres, sizes] / SIDES)[None]}
    return outputs, corners(centres, sizes), scores.max(1), scores.argmax(1)


def yolov5(rng):
    centres, sizes = random_boxes(rng, 3 * ROWS)
    rest = real(rng.random((3 * ROWS, 4)))
    scores = rest[:, :1] * rest[:, 1:]
    table = np.c_[centres, sizes, rest]
    return {"output": table[None]}, corners(centres, sizes), scores.max(1), scores.argmax(1)


def yolov8(rng, mask_columns=0):
    centres, sizes = random_boxes(rng, ROWS)
    scores = real(rng.random((ROWS, 3)))
    outputs = {
        "output0": np.c_[centres, sizes, scores, real(np.ones((ROWS, mask_columns)))].T[None]
    }
    if mask_columns:
        outputs["output1"] = real(np.zeros((1, mask_columns, 16, 24)))
    return outputs, corners(centres, sizes), scores.max(1), scores.argmax(1)


def yolov8_with_masks(rng):
    return yolov8(rng, mask_columns=8)


def yolox(rng):
    table = real(np.c_[rng.normal(0.5, 0.5, (ROWS, 4)), rng.random((ROWS, 4))])
    grid = np.concatenate([cells(stride) for stride in (8, 16, 32)])
    strides = np.concatenate([[[stride]] * len(cells(stride)) for stride in (8, 16, 32)])
    boxes = corners((grid + table[:, :2]) * strides, np.exp(table[:, 2:4]) * strides)
    scores = table[:, 4:5] * table[:, 5:]
    return {"output": table[None]}, boxes, scores.max(1), scores.argmax(1)


def as_maps(rows):
    return real(rows.T.reshape(1, -1, 4, 6))


def detectnet(rng):
    coverage = real(rng.random((24, 2)))
    edges = real(np.c_[rng.uniform(-20, 0, (24, 2)), rng.uniform(8, 30, (24, 2))])
    boxes = edges + np.tile(cells(16) * 16, 2)
    outputs = {"a": as_maps(coverage), "b": as_maps(edges)}
    return outputs, np.tile(boxes, (2, 1)), coverage.T.ravel(), np.repeat([0, 1], 24)


def detectnet_v2(rng):
    coverage, edges = real(rng.random((24, 3))), real(rng.uniform(0.1, 0.8, (24, 3, 4)))
    centres = (cells(16)[:, None] * 16 + 0.5) / 35
    boxes = np.concatenate([centres - edges[..., :2], centres + edges[..., 2:]], -1) * 35
    outputs = {"b": as_maps(edges.reshape(24, 12)), "a": as_maps(coverage)}
    return (
        outputs,
        boxes.transpose(1, 0, 2).reshape(-1, 4),
        coverage.T.ravel(),
        np.repeat([0, 1, 2], 24),
    )


def finished(rng):
    """Objects after NMS."""
    return corners(*random_boxes(rng, 20)), real(rng.random(20)), rng.integers(0, 5, 20)


def caffe_rows(rng):
    boxes, scores, classes = finished(rng)
    classes[-3:] = -1
    table = real(np.c_[np.zeros(20), classes, scores, boxes / SIDES])
    return {"out": table[None, None]}, boxes[:-3], scores[:-3], classes[:-3]


def uff_rows(rng):
    boxes, scores, classes = finished(rng)
    table = real(np.c_[np.zeros(20), classes, scores, boxes / SIDES])
    outputs = {"NMS": table[None, None], "NMS_1": np.full((1, 1, 1, 1), 12, np.int32)}
    return outputs, boxes[:12], scores[:12], classes[:12]


def yolov10_rows(rng):
    boxes, scores, classes = finished(rng)
    return {"output0": real(np.c_[boxes, scores, classes])[None]}, boxes, scores, classes


def yolov7_rows(rng):
    boxes, scores, classes = finished(rng)
    return {"output": real(np.c_[np.zeros(20), boxes, classes, scores])}, boxes, scores, classes


def efficient_nms(rng):
    boxes, scores, classes = finished(rng)
    outputs = {"a": np.array([[15]], np.int32), "b": boxes[None], "c": scores[None]}
    return outputs | {"d": classes.astype(np.int32)[None]}, boxes[:15], scores[:15], classes[:15]


def torchvision_lists(rng):
    boxes, scores, classes = finished(rng)
    return {"a": boxes, "b": classes, "c": scores}, boxes, scores, classes


def tensorflow_lists(rng):
    boxes, scores, classes = finished(rng)
    outputs = {
        "detection_boxes": real(boxes / SIDES)[None, :, [1, 0, 3, 2]],
        "detection_classes": real(classes)[None],
        "detection_scores": scores[None],
        "num_detections": real([20]),
    }
    return outputs, boxes, scores, classes


def to_photo(points):
    """Undoes a centred letterbox, which scales the photo to 96x58 and puts it 3 rows down."""
    return (np.reshape(points, (-1, 2)) - [0, 3]) * PHOTO / [96, 58]


def expect(found, boxes, scores, classes, overlap):
    """Checks the findings, and returns the row of each."""
    clipped = np.clip(to_photo(boxes), 0, PHOTO).reshape(-1, 4)
    kept = suppress(boxes, scores, classes, THRESHOLD, overlap)
    kept = [row for row in kept if (clipped[row, 2:] > clipped[row, :2]).all()]
    assert len(kept) >= 3
    assert [entry["class_id"] for entry in found] == list(classes[kept])
    np.testing.assert_allclose([entry["score"] for entry in found], scores[kept], atol=1e-5)
    np.testing.assert_allclose([entry["box"] for entry in found], clipped[kept], atol=0.011)
    return kept


SUPPRESSED = [
    ssd,
    ssd_priors,
    detr,
    yolov5,
    yolov8,
    yolov8_with_masks,
    yolox,
    detectnet,
    detectnet_v2,
]
FINISHED = [
    caffe_rows,
    uff_rows,
    yolov10_rows,
    yolov7_rows,
    efficient_nms,
    torchvision_lists,
    tensorflow_lists,
]


@pytest.mark.parametrize("make", SUPPRESSED + FINISHED)
def test_detectors(fovea, device, tmp_path, photo, rng, make):
    outputs, boxes, scores, classes = make(rng)
    model = save_constant_model(tmp_path / "m.onnx", outputs)
    flags = ["--resize", "centered-letterbox", *FLAGS]
    flags += ["--priors", "[[16,20,30],[32,70]]"] if make is ssd_priors else []
    found = result(fovea, "detect", model, photo, *flags, device=device)["detections"]
    expect(found, boxes, scores, classes, OVERLAP if make in SUPPRESSED else 1)


def test_boxes_of_any_class_can_suppress(fovea, device, tmp_path, photo, rng):
    outputs, boxes, scores, classes = yolov8(rng)
    model = save_constant_model(tmp_path / "m.onnx", outputs)
    found = result(fovea, "detect", model, photo, *FLAGS, "--any-class", "--top", 6, device=device)
    kept = suppress(boxes, scores, np.zeros(ROWS), THRESHOLD, OVERLAP)[:6]
    expect(found["detections"], boxes[kept], scores[kept], classes[kept], 1)


@pytest.mark.parametrize("any_class", [False, True])
def test_a_crowd_with_no_top(fovea, device, tmp_path, photo, rng, any_class):
    """Past 2,048 rows, the CPU suppresses by an index of the boxes."""
    centres, sizes = random_boxes(rng, 2100)
    table = real(rng.random((2100, 2)) ** 16)
    model = save_constant_model(tmp_path / "m.onnx", {"y": np.c_[centres, sizes, table].T[None]})
    flags = (*FLAGS, "--top", 0, *["--any-class"] * any_class)
    found = result(fovea, "detect", model, photo, *flags, device=device)
    boxes, scores, classes = corners(centres, sizes), table.max(1), table.argmax(1)
    kept = suppress(boxes, scores, classes * (not any_class), THRESHOLD, OVERLAP)
    assert len(kept) < np.sum(scores > THRESHOLD)
    expect(found["detections"], boxes[kept], scores[kept], classes[kept], 1)


def test_a_fixed_batch_takes_any_number_of_photos(fovea, device, tmp_path, photo, rng):
    made = [yolov8(rng), yolov8(rng)]
    table = np.concatenate([outputs["output0"] for outputs, *_ in made])
    model = save_constant_model(tmp_path / "m.onnx", {"y": table}, shape=(2, 3, 64, 96))
    lines = results(fovea, "detect", model, *[photo] * 3, "--batch", 3, *FLAGS, device=device)
    for line, (_, *wanted) in zip(lines, [*made, made[0]], strict=True):
        expect(line["detections"], *wanted, OVERLAP)


def test_yolo_poses(fovea, device, tmp_path, photo, rng):
    centres, sizes = random_boxes(rng, ROWS)
    scores, points = real(rng.random(ROWS)), real(rng.random((ROWS, 17, 3)) * [*INPUT, 1])
    table = np.c_[centres, sizes, scores, points.reshape(ROWS, -1)].T[None]
    model = save_constant_model(tmp_path / "m.onnx", {"y": table})
    found = result(fovea, "pose", model, photo, *FLAGS, device=device)["poses"]

    kept = expect(found, corners(centres, sizes), scores, np.zeros(ROWS), OVERLAP)
    for pose, wanted in zip(found, points[kept], strict=True):
        got = [[point["x"], point["y"], point["score"]] for point in pose["keypoints"]]
        np.testing.assert_allclose(got, np.c_[to_photo(wanted[:, :2]), wanted[:, 2]], atol=0.011)
        assert pose["keypoints"][16]["name"] == "right_ankle"


def test_part_affinity_fields_pair_by_direction_not_distance(fovea, device, tmp_path, photo):
    """Two figures whose first links cross, and a stray peak."""
    figures = np.array([[[6, 4], [26, 16], [40, 16]], [[30, 4], [8, 24], [36, 28]]])
    skeleton = [[1, 2], [2, 3]]
    y, x = np.mgrid[:32, :48]
    heat, fields = np.zeros((3, 32, 48)), np.zeros((2, 2, 32, 48))
    for figure, height in zip(figures, (0.9, 0.7), strict=True):
        for point, (u, v) in enumerate(figure):
            heat[point] += height * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 2)
        for link, (a, b) in enumerate(figure[np.array(skeleton) - 1]):
            for u, v in np.linspace(a, b, 50).round().astype(int):
                fields[link, :, v - 1 : v + 2, u - 1 : u + 2] = (b - a)[
                    ::-1, None, None
                ] / np.linalg.norm(b - a)
    heat[2, 3, 44] = 0.8
    outputs = {"a": real(heat)[None], "b": real(fields).reshape(1, 4, 32, 48)}
    model = save_constant_model(tmp_path / "m.onnx", outputs)
    flags = ("--skeleton", json.dumps(skeleton), "--precision", "fp32")
    found = result(fovea, "pose", model, photo, *flags, device=device)["poses"]

    got = [[[point["x"], point["y"]] for point in pose["keypoints"]] for pose in found]
    np.testing.assert_allclose(got, (figures + 0.5) * PHOTO / [48, 32], atol=0.02)
    np.testing.assert_allclose([pose["score"] for pose in found], [0.9, 0.7], atol=1e-4)


def paf_poses(heat, fields, skeleton, least):
    """trt_pose's steps, for a skeleton without loops. A pose maps keypoints to x, y and score."""
    peaks = []
    for plane in heat:
        mirrored, clipped = np.pad(plane, 2, "reflect"), np.pad(plane, 2, constant_values=-1)
        peaks.append([])
        for y, x in np.argwhere(plane >= least):
            if plane[y, x] >= clipped[y : y + 5, x : x + 5].max():
                window = mirrored[y : y + 5, x : x + 5]
                shift = np.array([window.sum(0), window.sum(1)]) @ np.arange(-2, 3) / window.sum()
                peaks[-1].append((x + shift[0] + 0.5, y + shift[1] + 0.5, plane[y, x]))

    pose_of = {peak: {point: peak} for point, found in enumerate(peaks) for peak in found}
    for field, (start, end) in zip(fields, np.array(skeleton) - 1, strict=True):
        gains = {}
        for a, b in itertools.product(peaks[start], peaks[end]):
            x, y = np.linspace(a[:2], b[:2], 7).astype(int).T
            way = np.subtract(b[:2], a[:2])
            gains[a, b] = np.mean(way[::-1] @ field[:, y, x]) / (np.linalg.norm(way) + 1e-5)
        count = min(len(peaks[start]), len(peaks[end]))
        pairings = itertools.product(
            itertools.combinations(peaks[start], count), itertools.permutations(peaks[end], count)
        )
        best = max(pairings, key=lambda ends: sum(map(gains.get, zip(*ends, strict=True))))
        for a, b in zip(*best, strict=True):
            if gains[a, b] > least:
                joined = pose_of[a] | pose_of[b]
                pose_of |= dict.fromkeys(joined.values(), joined)
    return {id(pose): pose for pose in pose_of.values() if len(pose) > 1}.values()


def test_part_affinity_fields_on_noise(fovea, device, tmp_path, photo, rng):
    skeleton = [[2, 1], [2, 3], [4, 3], [2, 5]]
    heat, fields = real(rng.random((5, 8, 12))), real(rng.normal(0, 0.6, (4, 2, 8, 12)))
    outputs = {"cmap": heat[None], "paf": fields.reshape(1, 8, 8, 12)}
    model = save_constant_model(tmp_path / "m.onnx", outputs)
    flags = ("--skeleton", json.dumps(skeleton), "--precision", "fp32")
    found = result(fovea, "pose", model, photo, *flags, device=device)["poses"]

    poses = paf_poses(heat, fields, skeleton, 0.15)
    wanted = [[pose.get(point, (0, 0, 0)) for point in range(5)] for pose in poses]
    wanted = np.array(sorted(wanted, key=lambda pose: -np.sum(pose, 0)[2])) * [200 / 12, 15, 1]
    got = [[[p["x"], p["y"], p["score"]] for p in pose["keypoints"]] for pose in found]
    assert len(wanted) >= 3
    np.testing.assert_allclose(got, wanted, atol=0.011)


def mask_of(fovea, model, photo, *flags, device):
    path = photo.with_name("mask.png")
    result(
        fovea, "segment", model, photo, "--mask", path, "--precision=fp32", *flags, device=device
    )
    return np.array(Image.open(path))


@pytest.mark.parametrize("channels_last", [False, True])
def test_coarse_scores_are_enlarged_before_the_argmax(
    fovea, device, tmp_path, photo, rng, channels_last
):
    scores = real(rng.normal(0, 1, (8, 12, 5)))
    stored = scores if channels_last else scores.transpose(2, 0, 1)
    model = save_constant_model(tmp_path / "m.onnx", {"y": stored[None]})
    (tmp_path / "labels.txt").write_text("a\nb\nVoid\nc\nd\n")
    enlarged = resize(scores, *PHOTO)
    assert np.mean(mask_of(fovea, model, photo, device=device) == enlarged.argmax(2)) > 0.9995
    enlarged[..., 2] = -np.inf
    mask = mask_of(fovea, model, photo, "--ignore", "void", device=device)
    assert np.mean(mask == enlarged.argmax(2)) > 0.9995


@pytest.mark.parametrize("coordinates", ["half_pixel", "align_corners", "asymmetric"])
def test_a_final_resize_is_cut_without_changing_the_mask(fovea, device, tmp_path, coordinates):
    nodes = [
        helper.make_node("AveragePool", ["x"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node(
            "Resize",
            ["small", "", "", "sizes"],
            ["y"],
            mode="linear",
            coordinate_transformation_mode=coordinates,
        ),
    ]
    shape = [1, 3, 64, 96]
    model = save_model(tmp_path / "m.onnx", nodes, shape, {"y": np.float32}, {"sizes": shape})
    pixels = real(save_photo(tmp_path / "p.png", *INPUT)).transpose(2, 0, 1)[None]
    (scores,) = onnxruntime.InferenceSession(model).run(None, {"x": pixels})
    mask = mask_of(fovea, model, tmp_path / "p.png", "--scale", 1, device=device)
    assert np.mean(mask == scores[0].argmax(0)) > 0.999


def test_a_mask_follows_the_letterbox(fovea, device, tmp_path, rng):
    ids = rng.integers(0, 200, (1, 64, 96))
    model = save_constant_model(tmp_path / "m.onnx", {"y": ids})
    save_photo(tmp_path / "p.png", 192, 64)
    mask = mask_of(
        fovea, model, tmp_path / "p.png", "--resize", "centered-letterbox", device=device
    )
    np.testing.assert_array_equal(mask, ids[0, 16:48].repeat(2, 0).repeat(2, 1))


def test_one_map_of_logits_is_a_mask_or_a_matte(fovea, device, tmp_path, photo, rng):
    logits = real(rng.normal(0, 3, (16, 24)))
    model = save_constant_model(tmp_path / "m.onnx", {"y": logits[None, None]})
    chances = sigmoid(resize(logits, *PHOTO))
    mask = mask_of(fovea, model, photo, "--activation=sigmoid", "--threshold=0.8", device=device)
    assert np.mean(mask == (chances > 0.8)) > 0.9995

    save_photo(tmp_path / "beach.png", *PHOTO, seed=1)
    front = np.array(Image.open(photo))
    for background, behind in [
        ("#20c040", [0x20, 0xC0, 0x40]),
        (tmp_path / "beach.png", np.array(Image.open(tmp_path / "beach.png"))),
    ]:
        flags = ["--activation=sigmoid", "--precision=fp32", "--background", background]
        result(fovea, "matte", model, photo, *flags, "-o", tmp_path / "out.png", device=device)
        wanted = front * chances[..., None] + behind * (1 - chances[..., None])
        np.testing.assert_allclose(Image.open(tmp_path / "out.png"), wanted, atol=1.01)


def test_an_overlay_blends_each_class_colour(fovea, device, tmp_path, photo):
    ids = np.zeros((1, 64, 96), np.int64)
    ids[:, :, 48:] = 2
    model = save_constant_model(tmp_path / "m.onnx", {"y": ids})
    (tmp_path / "labels.txt").write_text("background\nsky\nroad\n")
    (tmp_path / "colors.txt").write_text("0 0 0\n1 2 3\n200 0 100\n")
    result(
        fovea, "segment", model, photo, "--opacity", 0.4, "-o", tmp_path / "o.png", device=device
    )
    below_legend = np.array(Image.open(tmp_path / "o.png"))[80:]
    pixels = np.array(Image.open(photo))[80:]
    np.testing.assert_array_equal(below_legend[:, :100], pixels[:, :100])
    wanted = pixels[:, 100:] * 0.6 + np.array([200, 0, 100]) * 0.4
    np.testing.assert_allclose(below_legend[:, 100:], wanted, atol=0.51)


def test_the_legend_has_swatches_only_for_painted_classes(fovea, tmp_path, photo):
    ids = np.zeros((1, 64, 96), np.int64)
    ids[:, :, 48:] = 1
    model = save_constant_model(tmp_path / "m.onnx", {"y": ids})
    (tmp_path / "labels.txt").write_text("background\nsky\n")
    (tmp_path / "colors.txt").write_text("255 0 0\n0 255 0\n")
    result(fovea, "segment", model, photo, "-o", tmp_path / "o.png")
    colours = {colour for _, colour in Image.open(tmp_path / "o.png").getcolors(1 << 24)}
    assert (0, 255, 0) in colours
    assert (255, 0, 0) not in colours


def test_tags_are_all_classes_over_the_threshold(fovea, tmp_path, photo, rng):
    logits = real(rng.normal(0, 2, 30))
    model = save_constant_model(tmp_path / "m.onnx", {"y": logits[None]})
    best = result(fovea, "classify", model, photo)["classes"]
    np.testing.assert_allclose(
        [c["score"] for c in best], np.sort(softmax(logits))[:-6:-1], atol=1e-6
    )
    tags = result(fovea, "classify", model, photo, "--activation=sigmoid", "--threshold=0.5")
    wanted = itertools.takewhile(lambda i: logits[i] > 0, np.argsort(-logits))
    assert [c["class_id"] for c in tags["classes"]] == list(wanted)


def test_outputs_that_fit_nothing_are_listed(fovea, tmp_path, photo):
    outputs = {"left": real(np.zeros((1, 9, 3))), "right": real(np.zeros((1, 5, 2)))}
    model = save_constant_model(tmp_path / "m.onnx", outputs)
    message = fovea("detect", model, photo, status=1).stderr
    for words in ("fit no decoder", "left  float32  1x9x3", "1x5x2", "--decoder ssd"):
        assert words in message


def test_outputs_that_fit_two_decoders_ask_for_one(fovea, tmp_path, photo):
    outputs = {"a": real(np.zeros((1, 1, 4, 6))), "b": real(np.zeros((1, 4, 4, 6)))}
    model = save_constant_model(tmp_path / "m.onnx", outputs)
    message = fovea("detect", model, photo, status=1).stderr
    for words in ("fit 2 decoders", "1x4x4x6", "--decoder detectnet ", "--decoder detectnet-v2"):
        assert words in message
    assert result(fovea, "detect", model, photo, "--decoder", "detectnet")["detections"] == []
    assert "needs scores" in fovea("detect", model, photo, "--decoder=ssd", status=1).stderr
    assert "yolov8" in fovea("detect", model, photo, "--decoder=yolo", status=2).stderr


def test_the_wrong_command_names_the_right_one(fovea, tmp_path, photo, rng):
    model = save_constant_model(tmp_path / "m.onnx", yolov8(rng)[0])
    for command in ("classify", "segment"):
        assert "fovea detect --decoder yolov8" in fovea(command, model, photo, status=1).stderr


def test_boxes_that_look_undecoded_get_a_warning(fovea, tmp_path, photo):
    nodes = [
        helper.make_node("Reshape", ["x", "rows"], ["table"]),
        helper.make_node("MatMul", ["table", "two"], ["scores"]),
        helper.make_node("MatMul", ["table", "four"], ["boxes"]),
    ]
    weights = {"rows": [1, -1, 3], "two": real(np.ones((3, 2))), "four": real(np.ones((3, 4)))}
    outputs = {"scores": np.float32, "boxes": np.float32}
    model = save_model(tmp_path / "m.onnx", nodes, (1, 3, 8, 8), outputs, weights)
    message = fovea("detect", model, photo).stderr
    assert "--priors" in message
    assert "--activation softmax" in message
    assert "--priors" not in fovea("detect", model, photo, "--decoder", "ssd").stderr


def test_a_table_whose_length_depends_on_the_photo(fovea, device, tmp_path):
    """The model has a mask input too, and keeps the rows that the photo is bright enough for."""
    rows = real([[0, 8, 8, 40, 30, 2, 0.9], [0, 50, 20, 90, 60, 1, 0.8]])
    nodes = [
        helper.make_node("Mul", ["x", "pixel_mask"], ["masked"]),
        helper.make_node("ReduceMean", ["masked"], ["level"], keepdims=0),
        helper.make_node("Greater", ["level", "needs"], ["kept"]),
        helper.make_node("Compress", ["rows", "kept"], ["y"], axis=0),
    ]
    weights = {"rows": rows, "needs": real([0.3, 0.7])}
    path = save_model(tmp_path / "m.onnx", nodes, (1, 3, 64, 96), {"y": np.float32}, weights)
    model = onnx.load(path)
    model.graph.input.append(helper.make_tensor_value_info("pixel_mask", 1, ["N", 64, 96]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, ["R", 7]))
    onnx.save(model, path)

    for index, grey in enumerate((0, 128, 255)):
        Image.new("L", (96, 64), grey).save(tmp_path / f"{index}.png")
    lines = results(fovea, "detect", path, tmp_path, "--batch", 3, device=device)
    boxes = [[entry["box"] for entry in line["detections"]] for line in lines]
    assert boxes == [rows[:count, 1:5].tolist() for count in range(3)]


def test_raw_results_are_left_as_the_network_gives_them(fovea, tmp_path):
    photo = tmp_path / "photo.png"
    save_photo(photo)
    (tmp_path / "net.fovea.json").write_text('{"raw": true, "resize": "letterbox"}')
    scores = np.float32([[[0, 0.5], [0, 0.4], [0, 0.9]]])
    boxes = np.float32([[[0.5, 0, 2, 0.45], [0, 0, 1, 1], [0.5, 0, 2, 0.45]]])
    model = save_constant_model(tmp_path / "net.onnx", {"s": scores, "b": boxes}, (1, 3, 100, 100))
    found = result(fovea, "detect", model, photo)["detections"]
    assert [(each["score"], each["box"]) for each in found] == [
        (0.5, [100, 0, 400, 90]),
        (0.9, [100, 0, 400, 90]),
    ]

    # Of ten rows of cells, the letterbox puts the photo under six.
    depths = np.arange(100, dtype=np.float32).reshape(1, 1, 10, 10)
    save_constant_model(model, {"y": depths}, (1, 3, 100, 100))
    result(fovea, "depth", model, photo, "--map", tmp_path / "map.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "map.npy"), depths[0, 0, :6])
    assert "raw map" in fovea("depth", model, photo, "-o", tmp_path / "out.png", status=1).stderr
