"""What a task remembers from frame to frame: tracks, smoothed scores and clips."""

import numpy as np
import pytest
from onnx import helper
from PIL import Image
from task_helpers import RAW_PIXELS, results, save_mirror, save_model, seen_by

SIDE = 128


def save_spotter(path):
    """A detector of one class, which boxes and scores what is lit in each channel."""
    node = helper.make_node
    nodes = [node("ReduceMax", ["x"], ["score"], axes=[2, 3], keepdims=1)]
    for name, axis in (("across", 2), ("down", 3)):
        nodes += [
            node("ReduceMax", ["x"], [f"{name}_peak"], axes=[axis], keepdims=0),
            node("Sign", [f"{name}_peak"], [f"{name}_lit"]),
            node("Mul", [f"{name}_lit", "rising"], [f"{name}_ends"]),
            node("Mul", [f"{name}_lit", "falling"], [f"{name}_starts"]),
            node("ReduceMax", [f"{name}_ends"], [f"{name}_high"], axes=[2]),
            node("ReduceMax", [f"{name}_starts"], [f"{name}_gap"], axes=[2]),
            node("Sub", ["side", f"{name}_gap"], [f"{name}_low"]),
        ]
    edges = ["across_low", "down_low", "across_high", "down_high"]
    nodes += [
        node("Concat", edges, ["pixels"], axis=2),
        node("Div", ["pixels", "side"], ["boxes"]),
        node("Squeeze", ["score", "last"], ["scores"]),
    ]
    rising = np.arange(1, SIDE + 1, dtype=np.float32)
    weights = {"rising": rising, "falling": rising[::-1], "side": np.float32(SIDE), "last": [3]}
    outputs = {"scores": np.float32, "boxes": np.float32}
    return save_model(path, nodes, (1, 3, SIDE, SIDE), outputs, weights)


def track(fovea, folder, scenes, *flags, device="cpu"):
    """Each scene lists (left, top, brightness) for up to three squares. Gives each frame's ids."""
    for index, squares in enumerate(scenes):
        pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
        for channel, (left, top, brightness) in enumerate(squares):
            pixels[top : top + 20, left : left + 20, channel] = 255 * brightness
        Image.fromarray(pixels).save(folder / f"{index}.png")
    model = save_spotter(folder / "m.onnx")
    flags = ("--scale", "1/255", "--nms-iou", 0.9, *flags)
    lines = results(fovea, "detect", model, folder, *flags, device=device)
    return [
        {(round(d["box"][0]), round(d["box"][1])): d["track_id"] for d in line["detections"]}
        for line in lines
    ]


@pytest.mark.parametrize("batch", [1, 4])
def test_bytetrack_keeps_identities_through_crossing_and_hiding(fovea, device, tmp_path, batch):
    def scene(t):
        # The first two pass through each other, and swap ranks as they do. The third is dim for a
        # while, then gone for long enough to leave its last box behind.
        third = 0 if 14 <= t < 22 else 0.3 if 6 <= t < 10 else 0.9
        return [
            (4 + 3 * t, 20, 0.7 + t / 120),
            (103 - 3 * t, 24, 0.95 - t / 120),
            (3 * t, 90, third),
        ]

    scenes = [scene(t) for t in range(32)]
    frames = track(fovea, tmp_path, scenes, "--track", "--batch", batch, device=device)
    ids = [frames[0][left, top] for left, top, _ in scenes[0]]
    assert sorted(ids) == [1, 2, 3]
    for squares, found in zip(scenes, frames, strict=True):
        pairs = zip(squares, ids, strict=True)
        assert found == {(left, top): id for (left, top, lit), id in pairs if lit}


def test_bytetrack_starts_no_track_from_a_flicker_or_a_weak_box(fovea, tmp_path):
    scenes = [[(10, 10, 0.9 * (t == 2)), (50, 50, 0.3), (90, 90, 0.9 * (t >= 3))] for t in range(6)]
    assert track(fovea, tmp_path, scenes, "--track") == [{}] * 4 + [{(90, 90): 1}] * 2


def test_the_iou_tracker_makes_one_track_of_an_object_and_drops_it_later(fovea, tmp_path):
    scenes = [[(10 + t, 10, 0.9 * (t < 6))] for t in range(22)]
    seen, lost = [{(10 + t, 10): 1} for t in (3, 4, 5)], [{(15, 10): 1}] * 14
    assert track(fovea, tmp_path, scenes, "--tracker", "iou") == [{}] * 3 + seen + lost + [{}] * 2


def save_flat_frames(folder, count):
    colours = np.array([[10 * t, 10 * t + 1, 10 * t + 2] for t in range(count)])
    for index, colour in enumerate(colours):
        Image.new("RGB", (5, 5), tuple(colour)).save(folder / f"{index}.png")
    return colours


def test_smoothing_blends_scores_with_earlier_frames(fovea, tmp_path):
    wanted = save_flat_frames(tmp_path, 4).astype(float)
    for t in range(1, 4):
        wanted[t] = 0.75 * wanted[t - 1] + 0.25 * wanted[t]
    mirror = save_mirror(tmp_path / "m.onnx", (1, 3, 1, 1))
    seen = seen_by(fovea, mirror, tmp_path, tmp_path, "--smoothing", 0.75, *RAW_PIXELS)
    np.testing.assert_allclose(seen, [*wanted, *wanted], atol=1e-4)


@pytest.mark.parametrize("skip", [0, 2])
@pytest.mark.parametrize("axes", ["cfhw", "fchw", "fhwc"])
def test_a_clip_holds_the_latest_frames_oldest_first(fovea, device, tmp_path, axes, skip):
    colours = save_flat_frames(tmp_path, 14)
    sizes = {"c": 3, "f": 4, "h": 2, "w": 5}
    mirror = save_mirror(tmp_path / "m.onnx", (1, *(sizes[axis] for axis in axes)))
    flags = ("--skip-frames", skip, "--batch", 3, *RAW_PIXELS)
    for t, seen in enumerate(
        seen_by(fovea, mirror, tmp_path, *flags, command="action", device=device)
    ):
        frames = ([0] * 4 + list(range(0, t, skip + 1)) + [t])[-4:]
        clip = np.einsum(f"fc,hw->{axes}", colours[frames], np.ones((2, 5)))
        np.testing.assert_allclose(seen, clip.ravel(), atol=1e-4)
