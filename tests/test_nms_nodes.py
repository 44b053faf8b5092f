"""TensorRT's NMS nodes, on boxes whose overlaps can be worked out on paper."""

import numpy as np
import pytest
from batch import OK, run_all, single

# The first two overlap by exactly a half. The third stands apart, and partly outside [0, 1].
BOXES = np.array([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.25], [0.75, 0.75, 1.5, 1.5]], np.float32)
SCORES = np.array([[0.875, 0.125], [0.75, 0.625], [0.25, 0.5]], np.float32)
BATCHED = {
    "shareLocation": 1,
    "numClasses": 2,
    "backgroundLabelId": -1,
    "topK": 10,
    "keepTopK": 5,
    "scoreThreshold": 0.25,
    "iouThreshold": 0.5,
    "plugin_version": "1",
}
EFFICIENT = {"max_output_boxes": 5, "score_threshold": 0.25, "iou_threshold": 0.5}


@pytest.fixture
def detect(tmp_path, device):
    def run(op, *inputs, **attributes):
        arrays = [np.asarray(array, np.float32) for array in inputs]
        case = single(op, *arrays, outputs=4, computed=2, **attributes)
        (outcome,) = run_all(tmp_path, [case], device)
        assert outcome.status == OK, outcome.message
        return outcome.outputs

    return run


def test_batched_outputs(detect):
    two_images = [BOXES[:, None]] * 2, [SCORES, SCORES * 0]
    counts, boxes, scores, classes = detect("BatchedNMS_TRT", *two_images, **BATCHED)
    assert (counts.dtype, classes.dtype) == (np.int32, np.float32)
    assert counts.tolist() == [4, 0]
    assert scores.tolist() == [[0.875, 0.75, 0.625, 0.5, 0], [0] * 5]
    assert classes.tolist() == [[0, 0, 1, 1, -1], [-1] * 5]
    assert boxes[0, 3:].tolist() == [[0.75, 0.75, 1, 1], [0] * 4]
    assert detect("BatchedNMSDynamic_TRT", *two_images, **BATCHED)[0].tolist() == [[4], [0]]


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"iouThreshold": 0.49}, [0.875, 0.625, 0.5]),
        ({"backgroundLabelId": 0}, [0.625, 0.5]),
        ({"topK": 1}, [0.875, 0.625]),
        ({"keepTopK": 2}, [0.875, 0.75]),
        # With 1 added to each side, the first two overlap by 5/6; to the areas alone, by 1/32.
        ({"isNormalized": 0, "iouThreshold": 0.8}, [0.875, 0.625, 0.5]),
        ({"isNormalized": 0, "caffeSemantics": 0, "iouThreshold": 0.04}, [0.875, 0.75, 0.625, 0.5]),
    ],
)
def test_batched_attributes(detect, change, kept):
    counts, _, scores, _ = detect("BatchedNMS_TRT", [BOXES[:, None]], [SCORES], **BATCHED | change)
    assert scores[0, : counts[0]].tolist() == kept


def test_batched_boxes_of_each_class(detect):
    own = np.stack([BOXES, BOXES + 2], axis=1)
    options = BATCHED | {"shareLocation": 0, "clipBoxes": 0}
    boxes = detect("BatchedNMS_TRT", [own], [SCORES[..., None]], **options)[1]
    np.testing.assert_array_equal(boxes[0, :4], [*BOXES[:2], *BOXES[1:] + 2])


def test_efficient_thresholds_are_inclusive(detect):
    counts, boxes, scores, classes = detect("EfficientNMS_TRT", [BOXES], [SCORES], **EFFICIENT)
    assert counts.tolist() == [[4]]
    assert scores.tolist() == [[0.875, 0.625, 0.5, 0.25, 0]]
    assert (classes.tolist(), classes.dtype) == ([[0, 1, 1, 0, 0]], np.int32)
    np.testing.assert_array_equal(boxes[0], [*BOXES, BOXES[2], [0] * 4])


@pytest.mark.parametrize(
    ("change", "kept"),
    [({"class_agnostic": 1}, [0.875, 0.5]), ({"background_class": 1}, [0.875, 0.25])],
)
def test_efficient_attributes(detect, change, kept):
    counts, _, scores, _ = detect("EfficientNMS_TRT", [BOXES], [SCORES], **EFFICIENT | change)
    assert scores[0, : counts[0, 0]].tolist() == kept


@pytest.mark.parametrize(("coding", "corners"), [(0, [4.5, 3, 10.693, 20]), (1, [8, 1, 16, 9])])
def test_efficient_anchors_and_logits(detect, coding, corners):
    deltas, anchors = [[[0.5, -5, np.log(2), 0]]], [[[10, 20, 4, 8]]]
    if coding == 1:
        deltas[0][0][1] = -15 / 8
    options = EFFICIENT | {"box_coding": coding, "score_activation": 1}
    _, boxes, scores, _ = detect("EfficientNMS_TRT", deltas, [[[0, -9]]], anchors, **options)
    assert scores[0, :2].tolist() == [0.5, 0]
    np.testing.assert_allclose(boxes[0, 0], corners, atol=1e-3)


def test_a_detector_exported_for_one_image_takes_two(detect, tmp_path, device):
    images = [np.stack([BOXES, BOXES / 2]), np.stack([SCORES, SCORES[::-1]])]
    first = [array[:1] for array in images]
    model, _ = single("EfficientNMS_TRT", *first, outputs=4, computed=2, **EFFICIENT)
    expected = detect("EfficientNMS_TRT", *images, **EFFICIENT)
    (outcome,) = run_all(tmp_path, [(model, images)], device)
    assert outcome.status == OK, outcome.message
    assert [array.tolist() for array in outcome.outputs] == [array.tolist() for array in expected]
