"""The engine on real devices. tests/engine has the planner's tests, on a mock one."""

import json
import re

import numpy as np
import pytest
from helpers import noise, on_a_terminal, run, save_classifier, save_graph
from onnx.helper import make_node
from PIL import Image
from task_helpers import RAW_PIXELS

import oracle


def save_peaked(path):
    """On input near 1, its values pass 65504 between `up` and `down`."""
    gains = {"calm": 1e3, "up": 1e3, "high": 1, "down": 1e-3, "after": 1e-3, "head": 1}
    nodes, weights, value = [], {}, "x"
    for name, gain in gains.items():
        weights[f"{name}.w"] = np.abs(noise(16, 16, 1, 1)) * np.float32(gain / 13)
        nodes += [
            make_node("Conv", [value, f"{name}.w"], [f"{name}.sum"], name),
            make_node("Relu", [f"{name}.sum"], [f"{name}.out"], f"{name}.relu"),
        ]
        value = f"{name}.out"
    return save_graph(path, nodes, {"x": [1, 16, 5, 6]}, [value], weights)


@pytest.mark.parametrize(
    "flags", [[], ["--fp32-layer=up", "--fp32-layer=h?gh", "--fp32-layer=down"]]
)
def test_gpu_activations_past_the_range_of_fp16(fovea, gpu, tmp_path, flags):
    model, x = save_peaked(tmp_path / "model.onnx"), np.abs(noise(1, 16, 5, 6))
    np.save(tmp_path / "x.npy", x)
    flags = [*flags, "--device=cuda", "--precision=fp16", "--tune=off"]
    result = fovea("run", model, "--input", tmp_path / "x.npy", "--output-dir", tmp_path, *flags)
    expected = oracle.expected_outputs(model, {"x": x})
    assert oracle.worst_error([np.load(tmp_path / "output_0.npy")], expected) <= 5e-3
    if flags[0].startswith("--fp32-layer"):
        assert "FP32" not in result.stderr
    else:
        assert (
            "now run in FP32: up + up.relu, high + high.relu, down + down.relu\n" in result.stderr
        )


def test_each_row_of_a_batch_equals_its_single_run(fovea, device, tmp_path):
    model, batch = save_classifier(tmp_path / "model.onnx"), noise(3, 3, 16, 16)
    flags = [f"--device={device}", "--precision=fp32"]
    (together,) = run(fovea, model, [batch], *flags)
    for row, expected in zip(batch, together, strict=True):
        np.testing.assert_allclose(
            run(fovea, model, [row[None]], *flags)[0][0], expected, atol=1e-5
        )


def test_only_the_first_start_has_progress_to_show(fovea, device, tmp_path):
    model = save_classifier(tmp_path / "model.onnx")
    command = ["inspect", model, "--plan", f"--device={device}", "--tune=full"]
    assert re.search(r"tuning layer \d+ of \d+", on_a_terminal(fovea, *command))
    assert "tuning layer" not in on_a_terminal(fovea, *command)


def test_a_second_start_times_nothing(fovea, device, tmp_path):
    model = save_classifier(tmp_path / "model.onnx")
    command = ["inspect", model, "--plan", "--json", f"--device={device}", "--tune=full", "-v"]
    first, second = fovea(*command), fovea(*command)
    timed = [line for line in second.stderr.splitlines() if "measured_us=" in line]
    assert all("measured_us=nan" in line for line in timed)
    assert first.stderr.count("measured_us=") > len(timed)
    assert json.loads(first.stdout)["steps"] == json.loads(second.stdout)["steps"]


@pytest.mark.parametrize("name", ["mnist", "mediapipe-selfie", "mobilenet-v1-050-qdq"])
def test_verify_follows_a_trained_model_layer_by_layer(fovea, device, data, name):
    model = data / "models" / name / "model.onnx"
    flags = [f"--device={device}", "--precision=fp32", "--tune=off"]
    report = json.loads(fovea("verify", model, "--json", *flags).stdout)
    assert report["ok"]
    assert len(report["layers"]) > report["step_count"] / 2


@pytest.mark.parametrize("task", ["depth", "matte"])
def test_gpu_overflow_in_a_later_frame(fovea, gpu, tmp_path, task):
    """The first frame is calm. Of a matte, only bytes come down, which show no infinity."""
    weights = {
        "up": np.full((8, 3, 1, 1), 1e3, np.float32),
        "down": np.full((1, 8, 1, 1), 0.125, np.float32),
    }
    nodes = [
        make_node("Conv", ["x", "up"], ["high"], "up"),
        make_node("Relu", ["high"], ["positive"], "relu"),
        make_node("Conv", ["positive", "down"], ["y"], "down"),
    ]
    model = save_graph(tmp_path / "model.onnx", nodes, {"x": [1, 3, 16, 16]}, ["y"], weights)
    photos = [tmp_path / f"{level}.png" for level in (1, 200)]
    for photo in photos:
        Image.new("RGB", (16, 16), (int(photo.stem),) * 3).save(photo)
    flags = [*RAW_PIXELS, "--json", "--device=cuda", "--precision=fp16", "--tune=off"]
    result = fovea(task, model, *photos, *flags)
    assert "now run in FP32: up + relu" in result.stderr
    if task == "depth":
        peaks = [json.loads(line)["depth"]["max"] for line in result.stdout.splitlines()]
        assert peaks == pytest.approx([3e3, 6e5])
