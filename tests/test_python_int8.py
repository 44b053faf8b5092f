"""Calibration from Python."""

import pickle

import numpy as np
import onnx
import pytest
from task_helpers import save_photo

import fovea
import oracle
import workloads

CPU = {"device": "cpu", "threads": 1, "tune": "off"}
SHAPE = (1, 3, 16, 16)
KEEP_NONE = float("inf")


@pytest.fixture
def model(tmp_path):
    net = workloads.Net(SHAPE)
    features = net.conv(net.conv(net.conv(workloads.INPUT, 32, 3), 32, 3), 4, 1, act=None)
    scores = net.op("Flatten", net.op("GlobalAveragePool", features))
    onnx.save(net.model([scores]), tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def test_an_engine_from_samples(model, tmp_path):
    x, *samples = np.random.default_rng(0).standard_normal((9, *SHAPE), np.float32)
    exact = fovea.Engine(model, precision="fp32", **CPU)
    engine = exact.calibrate(iter(samples), method="min-max", max_drift=KEEP_NONE)
    assert (exact.precision, engine.precision) == ("fp32", "int8")
    assert engine.model.calibration and exact.model.calibration is None
    assert 1e-5 < oracle.worst_error(engine(x), exact(x)) < 0.05

    engine.save(tmp_path / "net.fovea")
    for copy in pickle.loads(pickle.dumps(engine)), fovea.Engine(tmp_path / "net.fovea", **CPU):
        np.testing.assert_array_equal(copy(x), engine(x))


def test_a_task_from_photos_keeps_its_description(model, tmp_path):
    (tmp_path / "labels.txt").write_text("a\nb\nc\nd\n")
    pixels = [save_photo(tmp_path / f"{i}.png", 16, 16, seed=i) for i in range(4)]
    exact = fovea.Task(model, mean=100, std=50, **CPU)
    exact.calibrate(tmp_path / "*.png", max_drift=KEEP_NONE).save(tmp_path / "net.fovea")
    (tmp_path / "labels.txt").unlink()

    task = fovea.Task(tmp_path / "net.fovea", **CPU)
    assert (task.precision, task.labels) == ("int8", tuple("abcd"))
    scores = [{each.label: each.score for each in run(pixels[0])} for run in (exact, task)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


def test_wrong_calibrations(model, tmp_path):
    engine = fovea.Engine(model, **CPU)
    x = np.zeros(SHAPE, np.float32)
    with pytest.raises(fovea.ArgumentError):
        engine.calibrate([])
    with pytest.raises(fovea.ShapeError, match="float64"):
        engine.calibrate([np.zeros(SHAPE)])
    with pytest.raises(fovea.ShapeError, match="an array for each of"):
        engine.calibrate([(x, x)])
    with pytest.raises(fovea.ArgumentError, match="not 'kl'"):
        engine.calibrate([x], method="kl")
    with pytest.raises(fovea.FileError, match=r"missing\.cache"):
        engine.calibrate(cache=tmp_path / "missing.cache")
    with pytest.raises(fovea.UnsupportedError):
        fovea.Engine(model, precision="int8", **CPU)
