"""Engine files and the tuning cache: what users do to them, and what must then happen."""

import json
import os
import random
import resource
import shutil
import struct
import subprocess
import time

import numpy as np
import onnx
import pytest
from conftest import DATA, ROOT
from helpers import noise, run, save_classifier, save_graph
from onnx.helper import make_node
from PIL import Image

import oracle
import workloads

FIXTURES = ROOT / "tests/fixtures/engines"
TRAINED = sorted(path.parent.name for path in DATA.glob("models/*/model.onnx"))
OTHER_FORMATS = sorted(
    f"{path.parent.name}/{path.name}"
    for suffix in ("caffemodel", "uff")
    for path in DATA.glob(f"models/*/*.{suffix}")
)
IMAGE = noise(1, 3, 16, 16)


@pytest.fixture
def model(tmp_path):
    return save_classifier(tmp_path / "model.onnx")


@pytest.fixture
def engine(fovea, model):
    fovea("build", model, "-o", model.with_suffix(".fovea"))
    return model.with_suffix(".fovea")


def assert_right(fovea, path, model, *flags, precision="fp32"):
    outputs = run(fovea, path, [IMAGE], f"--precision={precision}", *flags)
    expected = oracle.expected_outputs(model, {"input_0": IMAGE})
    assert oracle.worst_error(outputs, expected) <= oracle.TOLERANCE[precision]


def assert_same_after_saving(fovea, model, inputs, tmp_path, device):
    engine, where = tmp_path / "saved.fovea", [f"--device={device}", "--threads=1"]
    shapes = [f"--shape={'x'.join(map(str, array.shape))}" for array in inputs]
    before = run(fovea, model, inputs, *where)
    fovea("build", model, "-o", engine, *where, *shapes)
    fovea("cache", "clear")
    after = run(fovea, engine, inputs, *where)
    assert [(a.dtype, a.shape) for a in after] == [(b.dtype, b.shape) for b in before]
    assert [a.tobytes() for a in after] == [b.tobytes() for b in before]

    source = json.loads(fovea("inspect", model, "--json").stdout)
    saved = json.loads(fovea("inspect", engine, "--json").stdout)
    for key in ("inputs", "outputs", "operators", "parameters"):
        assert saved[key] == source[key]


@pytest.mark.parametrize("name", TRAINED or ["none"])
@pytest.mark.slow
def test_an_onnx_model_gives_the_same_bits_after_saving(fovea, device, data, tmp_path, name):
    model = data / "models" / name / "model.onnx"
    inputs = oracle.random_inputs(onnx.load(model), free_size=96).values()
    assert_same_after_saving(fovea, model, inputs, tmp_path, device)


@pytest.mark.slow
@pytest.mark.parametrize("path", OTHER_FORMATS or ["none"])
def test_a_caffe_or_uff_model_gives_the_same_bits_after_saving(fovea, device, data, tmp_path, path):
    model = data / "models" / path
    ports = json.loads(fovea("inspect", model, "--json").stdout)["inputs"]
    inputs = [noise(*(size if size > 0 else 28 for size in port["shape"])) for port in ports]
    assert_same_after_saving(fovea, model, inputs, tmp_path, device)


@pytest.mark.slow
def test_vgg_ssd300_gives_the_same_bits_after_saving(fovea, device, tmp_path):
    topology, shape = workloads.WORKLOADS["ssd_vgg16"]
    onnx.save(workloads.generate(topology, shape), tmp_path / "ssd.onnx")
    assert_same_after_saving(fovea, tmp_path / "ssd.onnx", [noise(*shape)], tmp_path, device)


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.fovea")), ids=lambda path: path.stem)
def test_engines_of_earlier_releases_still_run(fovea, device, fixture):
    with np.load(fixture.with_suffix(".npz")) as arrays:
        inputs = [arrays[key] for key in arrays if key.startswith("input")]
        expected = [arrays[key] for key in arrays if key.startswith("output")]
    outputs = run(fovea, fixture, inputs, f"--device={device}", "--precision=fp32")
    assert oracle.worst_error(outputs, expected) <= oracle.TOLERANCE["fp32"]


@pytest.mark.parametrize(("built_on", "run_on"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_an_engine_moves_between_devices(fovea, gpu, model, tmp_path, built_on, run_on):
    fovea("build", model, "-o", tmp_path / "x.fovea", f"--device={built_on}")
    assert_right(fovea, tmp_path / "x.fovea", model, f"--device={run_on}")


def test_an_engine_runs_where_its_tuning_does_not_apply(fovea, model, engine, monkeypatch):
    monkeypatch.setenv("FOVEA_CPU_ISA", "plain")
    assert_right(fovea, engine, model, "--device=cpu", "--threads=3")


def test_an_engine_carries_its_labels_and_preprocessing(fovea, model, tmp_path):
    labels, photo, engine = tmp_path / "names.txt", tmp_path / "photo.png", tmp_path / "x.fovea"
    labels.write_text("ant\nbee\n猫\ndog\n")
    Image.effect_noise((20, 20), 60).save(photo)
    flags = ["--labels", labels, "--scale=0.02", "--mean=1,2,3", "--channel-order=bgr"]
    before = fovea("classify", model, photo, "--json", *flags).stdout
    fovea("build", model, "-o", engine, *flags)
    labels.unlink()
    model.unlink()
    assert fovea("classify", engine, photo, "--json").stdout == before
    assert "猫" in [found["label"] for found in json.loads(before)["classes"]]


def test_a_network_that_fits_no_task_can_be_saved(fovea, tmp_path):
    path = save_graph(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], {"x": ["n", "m"]}, "y")
    fovea("build", path, "-o", tmp_path / "x.fovea")
    np.testing.assert_array_equal(run(fovea, tmp_path / "x.fovea", [noise(3, 5)])[0], -noise(3, 5))


def test_untuned_builds_are_identical(fovea, device, model, tmp_path):
    first, second, again = (tmp_path / f"{name}.fovea" for name in ("first", "second", "again"))
    flags = ["--tune=off", f"--device={device}"]
    fovea("build", model, "-o", first, *flags)
    fovea("inspect", model, "--plan", "--tune=full", f"--device={device}")
    fovea("build", shutil.copy(model, tmp_path / "moved.onnx"), "-o", second, *flags)
    fovea("build", first, "-o", again, *flags)
    assert first.read_bytes() == second.read_bytes() == again.read_bytes()


def test_a_cut_or_altered_engine_is_refused(fovea, engine):
    whole = engine.read_bytes()
    for size in (8, 23, 24, 100, len(whole) // 2, len(whole) - 1):
        engine.write_bytes(whole[:size])
        assert "cut short" in fovea("inspect", engine, status=1).stderr
    for place in (12, 24, 100, len(whole) - 100, len(whole) - 1):
        engine.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert "damaged" in fovea("inspect", engine, status=1).stderr
    engine.write_bytes(whole + b"\n")
    assert "damaged" in fovea("inspect", engine, status=1).stderr


def test_a_newer_format_says_so(fovea, engine):
    whole = engine.read_bytes()
    engine.write_bytes(whole[:8] + struct.pack("<I", 2) + whole[12:])
    assert "format 2, from a newer release" in fovea("inspect", engine, status=1).stderr


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_a_full_disk_leaves_the_old_file_whole(fovea, model, engine):
    old, files = engine.read_bytes(), set(engine.parent.iterdir())
    result = fovea("build", model, "-o", engine, preexec_fn=limit_file_size, status=1)
    assert f"cannot write {engine}" in result.stderr
    assert engine.read_bytes() == old
    assert set(engine.parent.iterdir()) == files


def test_a_file_of_the_longest_name_is_replaced(fovea, model, tmp_path):
    engine = tmp_path / ("x" * os.pathconf(tmp_path, "PC_NAME_MAX"))
    engine.write_text("old")
    fovea("build", model, "-o", engine)
    assert_right(fovea, engine, model)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_report_joins_the_log_that_it_is_sent_to(fovea, model, tmp_path, stream):
    log = tmp_path / "log.txt"
    log.write_text("earlier\n")
    with log.open("a") as file:
        fovea("bench", model, "--duration=0", f"--trace=/dev/{stream}", **{stream: file})
    text = log.read_text()
    assert text.startswith("earlier\n")
    assert "traceEvents" in json.loads(next(x for x in text.splitlines() if x.startswith("{")))
    assert {"stdout": "latency", "stderr": "fovea: using"}[stream] in text


def test_a_build_makes_missing_folders(fovea, model, tmp_path):
    engine = tmp_path / "new/folder/x.fovea"
    fovea("build", model, "-o", engine)
    assert_right(fovea, engine, model)


def test_a_link_to_no_file_yet_is_written_through(fovea, model, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "first").symlink_to(tmp_path / "store/second")
    (tmp_path / "store/second").symlink_to("x.fovea")
    fovea("build", model, "-o", tmp_path / "first")
    assert_right(fovea, tmp_path / "store/x.fovea", model)

    (tmp_path / "ring").symlink_to("ring")
    assert "symbolic links" in fovea("build", model, "-o", tmp_path / "ring", status=1).stderr
    assert all((tmp_path / name).is_symlink() for name in ("first", "store/second", "ring"))


def test_a_build_never_overwrites_its_model(fovea, model):
    assert "overwrite" in fovea("build", model, "-o", model, status=2).stderr


def test_a_retrained_model_gives_its_new_answers(fovea, model):
    assert_right(fovea, model, model)
    stamps = model.stat()
    save_classifier(model, gain=3)
    os.utime(model, ns=(stamps.st_atime_ns, stamps.st_mtime_ns))
    assert_right(fovea, model, model)


def test_the_start_after_a_killed_build_is_right(fovea, model, engine, cache):
    command = [fovea.path, "build", model, "-o", engine, "--quiet"]
    fovea("cache", "clear")
    started = time.monotonic()
    subprocess.run(command, check=True)
    duration, moments = time.monotonic() - started, random.Random(0)
    for _ in range(int(os.environ.get("FOVEA_TEST_KILLS", 10))):
        fovea("cache", "clear")
        with subprocess.Popen(command) as build:
            time.sleep(moments.uniform(0, 1.1 * duration))
            build.kill()
        assert_right(fovea, model, model)
        assert_right(fovea, engine, model)


def test_builds_may_run_at_once(fovea, model, tmp_path):
    engine = tmp_path / "x.fovea"
    builds = [subprocess.Popen([fovea.path, "build", model, "-o", engine]) for _ in range(4)]
    assert [build.wait() for build in builds] == [0] * 4
    assert_right(fovea, engine, model)
    assert_right(fovea, model, model)


def test_a_damaged_cache_costs_only_a_warning(fovea, model, cache):
    fovea("inspect", model, "--plan", "--tune=full")
    (records,) = cache.glob("*.json")
    records.write_bytes(records.read_bytes()[:40])
    assert "warning" in fovea("inspect", model, "--plan").stderr
    assert_right(fovea, model, model)


def test_a_low_limit_on_text_spares_the_cache(fovea, model, monkeypatch):
    fovea("inspect", model, "--plan", "--tune=full")
    monkeypatch.setenv("FOVEA_MAX_TEXT_BYTES", "10")
    assert "warning" not in fovea("inspect", model, "--plan").stderr
    assert "damaged" not in fovea("cache").stdout


def test_an_unwritable_cache_costs_only_a_warning(fovea, model, monkeypatch):
    assert "warning" in fovea("inspect", model, "--plan", preexec_fn=limit_file_size).stderr
    monkeypatch.setenv("FOVEA_CACHE", str(model / "not-a-folder"))
    assert "warning" in fovea("inspect", model, "--plan").stderr
    assert_right(fovea, model, model)


def test_a_batch_is_one_run(fovea, device, engine):
    def plan(batch):
        flags = ["--plan", "--json", "--tune=off", f"--batch={batch}", f"--device={device}"]
        return json.loads(fovea("inspect", engine, *flags).stdout)

    one, eight = plan(1), plan(8)
    assert eight["outputs"][0]["shape"] == [8, 4]
    assert eight["flops"] == pytest.approx(8 * one["flops"], rel=0.05)
    assert eight["step_count"] < 2 * one["step_count"]


def test_verify_names_the_first_layer_that_drifts(fovea, device, tmp_path):
    """Folding these two constants into the bias is exact in reals, but changes the rounding."""
    nodes = [
        make_node("Conv", ["x", "w"], ["sum"]),
        make_node("Add", ["sum", "large"], ["shifted"]),
        make_node("Sub", ["shifted", "large"], ["restored"]),
        make_node("MaxPool", ["restored"], ["y"], kernel_shape=[2, 2]),
    ]
    weights = {"w": noise(8, 3, 1, 1), "large": np.float32(2**24)}
    path = save_graph(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y", "restored"], weights)
    result = fovea("verify", path, "--json", f"--device={device}", status=1)
    assert json.loads(result.stdout)["first_drift"] == "restored"
    assert "'restored' is the first" in result.stderr
