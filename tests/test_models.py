"""Whole models against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from conftest import DATA
from helpers import run
from PIL import Image

import oracle
import workloads

TRAINED = sorted(path.parent.name for path in DATA.glob("models/*/model.onnx"))

# Odd sizes, as small as each topology allows.
SMALL_SUITE = [
    (workloads.fcn_resnet18, [1, 3, 65, 97]),
    (workloads.fcn_resnet18_full, [1, 3, 33, 70]),
    (workloads.ssd_mobilenet_v1, [1, 3, 75, 75]),
    (workloads.ssd_vgg16, [1, 3, 257, 257]),
    (workloads.detectnet_googlenet, [1, 3, 50, 83]),
    (workloads.mobilenet_v2, [1, 3, 67, 67]),
    (workloads.resnet50, [3, 3, 49, 49]),
]


def precisions(device):
    return ["fp32", "fp16"] if device == "cuda" else ["fp32"]


@pytest.mark.parametrize(
    ("topology", "shape"), SMALL_SUITE, ids=[t.__name__ for t, _ in SMALL_SUITE]
)
@pytest.mark.slow
def test_suite_topology(fovea, device, tmp_path, topology, shape):
    model, path = workloads.generate(topology, shape), tmp_path / "model.onnx"
    onnx.save(model, path)
    feed = oracle.random_inputs(model, free_size=0)
    expected = oracle.expected_outputs(path, feed)
    for precision in precisions(device):
        flags = [f"--device={device}", f"--precision={precision}", "--tune=off"]
        outputs = run(fovea, path, feed.values(), *flags)
        assert oracle.worst_error(outputs, expected) <= oracle.TOLERANCE[precision]
        if device == "cuda":
            plan = json.loads(fovea("inspect", path, "--plan", "--json", *flags).stdout)
            assert plan["host_layers"] == []
    path.unlink()


def photo_feed(data, folder, model):
    """A photo in the model's own range, since trained networks are ill-conditioned on noise."""
    about = json.loads((folder / "about.json").read_text())
    ((name, template),) = oracle.random_inputs(model, free_size=160).items()
    channels_last = about["input"]["layout"] == "NHWC"
    channels, height, width = np.moveaxis(template[0], -1 if channels_last else 0, 0).shape
    photo = Image.open(data / "images/portrait.jpg").convert("RGB" if channels == 3 else "L")
    pixels = np.atleast_3d(photo.resize((width, height)))
    steps = about["preprocessing"]
    values = (pixels * float(steps["scale"]) - steps["mean"]) / steps["std"]
    values = values if channels_last else values.transpose(2, 0, 1)
    return {name: np.ascontiguousarray(values[None], template.dtype)}


def assert_agrees(output, expected, precision):
    assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
    if expected.dtype == np.uint8:
        # Rounding between quantised layers is chaotic: ONNX Runtime's own optimisations move these
        # scores by 3 steps. Two right answers may thus lie that far to either side.
        assert output.argmax() == expected.argmax()
        assert np.abs(output.astype(int) - expected).max() <= 6
        return
    # ONNX Runtime's sigmoid is exact to 1e-7 in absolute terms only, which shows in a map of scores
    # that are all near zero.
    output = np.where(np.abs(output - expected) <= 1e-7, expected, output)
    stored = "fp16" if expected.dtype == np.float16 else precision
    assert oracle.relative_error(output, expected) <= oracle.TOLERANCE[stored]


@pytest.mark.parametrize("name", TRAINED or ["none"])
def test_trained_model(fovea, device, data, name):
    path = data / "models" / name / "model.onnx"
    model = onnx.load(path)
    feed = photo_feed(data, path.parent, model)
    expected = oracle.expected_outputs(path, feed)
    # Only FP32 holds a quantised model to the bound, and `auto` must know that.
    is_quantised = any(node.op_type == "QuantizeLinear" for node in model.graph.node)
    for precision in ["auto"] if is_quantised else precisions(device):
        flags = [f"--device={device}", f"--precision={precision}", "--tune=off"]
        for pair in zip(run(fovea, path, feed.values(), *flags), expected, strict=True):
            assert_agrees(*pair, precision)
