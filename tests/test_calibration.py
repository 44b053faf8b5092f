"""Calibrating a float model for INT8, and the engines that come of it."""

import json
import re
import shutil
import struct

import numpy as np
import onnx
import pytest
from conftest import ROOT
from helpers import run, save_classifier
from PIL import Image

import oracle
import workloads

SHAPE = [1, 3, 24, 24]


def residual(net):
    x = net.pool(net.conv(workloads.INPUT, 16, 3), 2, 2)
    x = net.op("Relu", net.op("Add", net.conv(net.conv(x, 16, 3), 16, 1, act=None), x))
    x = net.concat(net.conv(x, 16, 3, group=16), net.conv(x, 16, 1))
    return [net.conv(x, 8, 1, act=None, name="head")]


def lopsided(net):
    """One channel of `wide` is 300 times the rest, and the layer after it undoes that."""
    gains = np.float32([300] + [1] * 15)
    x = net.conv(net.conv(workloads.INPUT, 16, 3), 16, 3)
    weights = net.rng.standard_normal((2, 16, 16, 1, 1)) / 4
    x = net.op("Conv", x, net.const(weights[0] * gains[:, None, None, None]), name="wide")
    x = net.op("Conv", x, net.const(weights[1] / gains[:, None, None]), name="fragile")
    return [net.conv(net.op("Relu", x), 8, 3, act=None, name="head")]


def half_dead(net):
    """One branch has no weights, another never fires, and a third has dead filters."""
    x = net.conv(workloads.INPUT, 16, 3)
    weights, zeros = net.rng.standard_normal((16, 16, 1, 1)) / 4, np.zeros(16)
    alive = (np.arange(16) % 2)[:, None, None, None]
    branches = [(0 * weights, zeros), (weights, zeros - 1000), (alive * weights, zeros)]
    for filters, bias in branches:
        y = net.op("Relu", net.op("Conv", x, net.const(filters), net.const(bias)))
        x = net.op("Add", x, net.conv(y, 16, 1, act=None))
    return [net.conv(x, 8, 1, act=None)]


def sample(seed):
    return np.random.default_rng(seed).standard_normal(SHAPE, np.float32)


class Workshop:
    """A model with eight samples to calibrate on, and another to try."""

    def __init__(self, fovea, device, folder, topology):
        self.fovea, self.folder = fovea, folder
        self.flags = [f"--device={device}", "--tune=off", "--threads=1"]
        self.model, self.engine = folder / "model.onnx", folder / "model.fovea"
        onnx.save(workloads.generate(topology, SHAPE), self.model)
        self.samples = [f"--calibrate={folder}/{seed}.npy" for seed in range(8)]
        for seed in range(8):
            np.save(folder / f"{seed}.npy", sample(seed))

    def build(self, *flags, status=0):
        command = ["build", self.model, "-o", self.engine, "--json", *self.flags, *flags]
        done = self.fovea(*command, status=status)
        return done.stderr if status else json.loads(done.stdout)

    def calibrate(self, *flags):
        return self.build(*self.samples, "--precision=int8", *flags)

    def plan(self, *flags):
        command = ["inspect", self.engine, "--plan", "--json", *self.flags, *flags]
        return json.loads(self.fovea(*command).stdout)

    def error(self, *flags):
        outputs = run(self.fovea, self.engine, [sample(99)], *self.flags, *flags)
        expected = oracle.expected_outputs(self.model, {workloads.INPUT: sample(99)})
        return oracle.worst_error(outputs, expected)


@pytest.fixture
def shop(fovea, device, tmp_path):
    return Workshop(fovea, device, tmp_path, residual)


@pytest.fixture
def fragile(fovea, device, tmp_path):
    return Workshop(fovea, device, tmp_path, lopsided)


@pytest.mark.parametrize("method", ["entropy", "percentile", "min-max"])
def test_a_calibrated_engine_runs_in_int8_and_stays_near_fp32(shop, method):
    report = shop.calibrate(f"--method={method}", "--max-drift=0.1")
    assert (report["method"], report["samples"], report["kept"]) == (method, 8, [])
    plan = shop.plan()
    assert (plan["precision"], plan["int8_scales"]) == ("int8", "calibration")
    assert plan["float_layers"] == ["conv_0 + relu_1"]
    assert 1e-3 < shop.error() < 0.1
    assert shop.error("--precision=fp32") < oracle.TOLERANCE["fp32"]


@pytest.mark.parametrize("method", ["entropy", "percentile", "min-max"])
def test_dead_channels_and_zero_weights(fovea, device, tmp_path, method):
    shop = Workshop(fovea, device, tmp_path, half_dead)
    assert shop.calibrate(f"--method={method}")["integer_layer_count"] >= 4
    assert 1e-3 < shop.error() < 0.05


def test_levels_pass_through_sums_and_concatenations(shop):
    shop.calibrate()
    steps = shop.plan()["steps"]
    first = next(i for i, step in enumerate(steps) if step["stored_as"] == "uint8")
    kinds = [step["op"] for step in steps[first + 1 :] if step["op"] != "Copy"]
    assert kinds == ["IntegerConv"] * 5


def test_the_reported_drift_is_the_real_one(shop):
    report = shop.calibrate()
    assert [head["layers"] for head in report["heads"]] == ["head"]
    assert shop.error() == pytest.approx(report["drift"], rel=0.5)


def test_heads_that_share_a_name_are_measured_apart(fovea, device, tmp_path):
    def twins(net):
        x = net.conv(workloads.INPUT, 16, 3)
        return [net.conv(x, 8, size, act=None, name=f"head{size}") for size in (1, 3)]

    shop = Workshop(fovea, device, tmp_path, twins)
    model = onnx.load(shop.model)
    model.graph.node[-1].name = model.graph.node[-2].name = "head"
    onnx.save(model, shop.model)
    report = shop.calibrate()
    assert [head["layers"] for head in report["heads"]] == ["head", "head"]
    assert (report["kept"], report["integer_layer_count"]) == ([], 2)


def test_a_sensitive_layer_is_kept_in_float(fragile):
    report = fragile.calibrate()
    assert [layer["layers"].split(" + ")[0] for layer in report["kept"]] == ["fragile"]
    assert report["drift"] <= report["max_drift"] < 0.3 < report["drift_with_none_kept"]
    assert report["kept"][0]["layers"] in fragile.plan()["float_layers"]
    assert fragile.error() < 0.05
    fragile.fovea("verify", fragile.engine, *fragile.flags)


def test_verify_names_the_first_layer_that_drifts(fragile):
    fragile.calibrate("--max-drift=100")
    done = fragile.fovea("verify", fragile.engine, "--json", *fragile.flags, status=1)
    drifting = [layer for layer in json.loads(done.stdout)["layers"] if not layer["ok"]]
    assert drifting[0]["layers"].startswith("fragile")


@pytest.mark.parametrize("flag", ["--float-layer", "--fp32-layer"])
def test_precision_by_layer(shop, flag):
    shop.calibrate()
    assert "head" not in shop.plan()["float_layers"]
    assert "head" in shop.plan(f"{flag}=he*")["float_layers"]
    shop.calibrate(f"{flag}=head")
    assert "head" in shop.plan()["float_layers"]
    assert 'no layer called "hed"' in shop.build(*shop.samples, f"{flag}=hed", status=2)


def test_untuned_calibrations_are_identical(fragile, tmp_path):
    fragile.calibrate()
    first = fragile.engine.read_bytes()
    fragile.calibrate()
    fragile.fovea("build", fragile.engine, "-o", tmp_path / "again.fovea", *fragile.flags)
    assert first == fragile.engine.read_bytes() == (tmp_path / "again.fovea").read_bytes()


def test_a_calibration_serves_any_batch(shop):
    shop.calibrate()
    rows = [sample(98), sample(99)]
    (both,) = run(shop.fovea, shop.engine, [np.concatenate(rows)], *shop.flags)
    (alone,) = run(shop.fovea, shop.engine, rows[1:], *shop.flags)
    assert oracle.relative_error(both[1:], alone) < 5e-3


@pytest.mark.parametrize(("built_on", "run_on"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_an_int8_engine_moves_between_devices(fovea, gpu, tmp_path, built_on, run_on):
    Workshop(fovea, built_on, tmp_path, residual).calibrate()
    elsewhere = Workshop(fovea, run_on, tmp_path, residual)
    assert [step["op"] for step in elsewhere.plan()["steps"]].count("IntegerConv") == 5
    assert 1e-3 < elsewhere.error() < 0.05


def test_the_calibrated_engine_of_an_earlier_release(fovea, device):
    engine = ROOT / "tests/fixtures/engines/v1_calibrated.fovea"
    with np.load(engine.with_suffix(".npz")) as arrays:
        (output,) = run(fovea, engine, [arrays["input_0"]], f"--device={device}")
        drift = oracle.relative_error(arrays["in_int8"], arrays["output_0"])
        assert oracle.relative_error(output, arrays["in_int8"]) < drift / 4


def test_int8_without_scales_is_refused_for_all_but_timing(shop):
    flags = [shop.model, "--precision=int8", *shop.flags]
    assert "--calibrate" in shop.build("--precision=int8", status=1)
    assert not shop.engine.exists()
    assert "no scales" in shop.fovea("verify", *flags, status=1).stderr
    timed = shop.fovea("bench", *flags, "--json", "--duration=0", "--warmup=0")
    assert json.loads(timed.stdout)["int8_scales"] == "noise"
    assert "results mean nothing" in timed.stderr


def test_photos_are_fed_as_the_task_feeds_them(fovea, device, tmp_path):
    model, engine, photos = tmp_path / "m.onnx", tmp_path / "m.fovea", tmp_path / "photos"
    photos.mkdir()
    for seed in range(3):
        pixels = np.random.default_rng(seed).integers(0, 256, (20, 30, 3), np.uint8)
        Image.fromarray(pixels).save(photos / f"{seed}.png")
    (photos / "broken.jpg").write_bytes(b"\xff\xd8")
    Image.new("RGB", (30, 20), (0, 0, 9)).save(photos / "blank.png")
    build = ["build", save_classifier(model), "-o", engine, f"--device={device}", "--scale=0.02"]
    build += ["--precision=int8"]
    done = fovea(*build, "--mean=120", "--std=0.5", "--calibrate", photos)
    assert "broken.jpg" in done.stderr
    assert "blank.png is all one colour" in done.stderr
    assert "samples     3" in done.stdout
    fovea("verify", engine, photos / "0.png", f"--device={device}")
    wider = "--std=0.05", "--json"
    drifted = fovea("verify", engine, photos / "0.png", f"--device={device}", *wider, status=1)
    report = json.loads(drifted.stdout)
    assert report["first_drift"] == next(row["name"] for row in report["layers"] if not row["ok"])
    assert f"'{report['first_drift']}' is the first" in drifted.stderr

    for photo in photos.glob("?.png"):
        photo.unlink()
    assert "none of the 2 photos" in fovea(*build, "--calibrate", photos, status=2).stderr
    shutil.rmtree(photos)
    assert "No such file" in fovea(*build, "--calibrate", photos, status=2).stderr


@pytest.mark.parametrize(("width", "cause"), [(16385, "16384 a side"), (9000, "TENSOR_BYTES")])
def test_a_photo_past_a_limit_is_left_out(fovea, tmp_path, monkeypatch, width, cause):
    monkeypatch.setenv("FOVEA_MAX_TENSOR_BYTES", "16M")
    model = save_classifier(tmp_path / "m.onnx", (1, 3, "H", "W"))
    for name, size in {"a": (20, 20), "b": (width, 64), "c": (20, 20)}.items():
        Image.effect_noise(size, 60).save(tmp_path / f"{name}.png")
    done = fovea("build", model, "-o", "m.fovea", "--resize=pad", "--calibrate=.", cwd=tmp_path)
    assert re.search(f"left out.*b.png: .*{cause}", done.stderr)
    assert "samples     2" in done.stdout


def test_the_device_is_named_once(fovea, tmp_path):
    model = save_classifier(tmp_path / "m.onnx")
    Image.effect_noise((20, 20), 60).save(tmp_path / "a.png")
    done = fovea("build", model, "-o", "m.fovea", "--calibrate=a.png", cwd=tmp_path)
    assert done.stderr.count("fovea: using") == 1


def test_tensors_that_the_file_does_not_name_get_scales_too(fovea, data):
    model = data / "models/uff-person-cnn/gender_recog.uff"
    flags = ["--plan", "--json", "--precision=int8", "--tune=off", "--device=cpu"]
    assert len(json.loads(fovea("inspect", model, *flags).stdout)["float_layers"]) == 1


def test_what_cannot_be_calibrated(shop):
    np.save(shop.folder / "small.npy", np.zeros((1, 3, 2, 2), np.float32))
    assert "sample 1" in shop.build(f"--calibrate={shop.folder}/small.npy", status=1)
    np.save(shop.folder / "nan.npy", np.full(SHAPE, np.nan, np.float32))
    assert "not finite" in shop.build(f"--calibrate={shop.folder}/nan.npy", status=2)
    np.save(shop.folder / "zeros.npy", np.zeros(SHAPE, np.float32))
    assert "but zeros" in shop.build(f"--calibrate={shop.folder}/zeros.npy", status=2)
    assert "another" in shop.build(*shop.samples, "--precision=fp32", status=2)
    assert "need --calibrate" in shop.build("--method=entropy", status=2)
    assert not shop.engine.exists()


def cache_lines(model):
    """What TensorRT would write for a peak of 12 in every tensor."""
    names = [workloads.INPUT, *(node.output[0] for node in onnx.load(model).graph.node)]
    names.append("(Unnamed Layer* 3) [Shuffle]_output:0")
    scale = struct.pack(">f", 12 / 127).hex()
    return ["TRT-8601-EntropyCalibration2", *(f"{name}: {scale}" for name in names)]


def test_a_tensorrt_cache_however_it_was_saved(shop):
    cache, lines = shop.folder / "calibration.cache", cache_lines(shop.model)
    engines = set()
    for text in (
        "\n".join(lines),
        "\ufeff" + "\r\n\r\n".join(lines).replace(": ", ":\t") + " \r\n",
    ):
        cache.write_bytes(text.encode())
        assert shop.build("--calibration-cache", cache, "--precision=int8")["method"] == "cache"
        engines.add(shop.engine.read_bytes())
    assert len(engines) == 1
    assert shop.plan()["float_layers"] == ["conv_0 + relu_1"]
    assert 1e-3 < shop.error() < 0.1
    assert shop.calibrate("--calibration-cache", cache, "--max-drift=0.01")["kept"]


def test_a_layer_whose_input_the_cache_lacks_stays_in_float(shop):
    cache = shop.folder / "calibration.cache"
    missing = onnx.load(shop.model).graph.node[-1].input[0]
    lines = [line for line in cache_lines(shop.model) if not line.startswith(f"{missing}:")]
    cache.write_text("\n".join(lines))
    shop.build("--calibration-cache", cache, "--precision=int8")
    assert shop.plan()["float_layers"] == ["conv_0 + relu_1", "head"]
    assert 1e-3 < shop.error() < 0.1


def test_a_cut_or_altered_int8_engine_is_refused(shop):
    shop.calibrate()
    whole = shop.engine.read_bytes()
    for at in range(20, len(whole), len(whole) // 7):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            shop.engine.write_bytes(damaged)
            assert str(shop.engine) in shop.fovea("inspect", shop.engine, status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "does not start with TRT-"),
        ("relu_1: 3c010a14", "does not start with TRT-"),
        ("TRT-8601-X\nrelu_1 3c010a14", "a colon"),
        ("TRT-8601-X\nrelu_1: 3c01", "'3c01'"),
        ("TRT-8601-X\nrelu_1: 0.007876", "'0.007876'"),
        ("TRT-8601-X\nrelu_1: 7fc00000", "'7fc00000'"),
        ("TRT-8601-X\nrelu_1: bc010a14", "'bc010a14'"),
        ("TRT-8601-X\nrelu_1: 3c010a14\nrelu_1: 3c010a15", "two scales"),
        ("TRT-8601-X\ninput_0: 3c010a14\nother: 3c010a14", "inside this model"),
    ],
)
def test_a_bad_cache_is_refused(fovea, tmp_path, text, message):
    model, cache = save_classifier(tmp_path / "m.onnx"), tmp_path / "table"
    cache.write_text(text)
    done = fovea("build", model, "-o", tmp_path / "x", "--calibration-cache", cache, status=1)
    assert message in done.stderr
    assert str(cache) in done.stderr
