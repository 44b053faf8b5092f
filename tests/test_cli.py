"""Usage, help and the commands that work on tensors."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, Program
from helpers import noise, run, save_classifier, save_graph
from onnx.helper import make_node
from PIL import Image

import oracle


@pytest.fixture
def model(tmp_path):
    return save_classifier(tmp_path / "model.onnx")


@pytest.fixture
def difference(tmp_path):
    """Two inputs of free shape, and two outputs."""
    nodes = [make_node("Sub", ["a", "b"], ["z"]), make_node("Relu", ["a"], ["y"])]
    free = ["batch", "width"]
    return save_graph(tmp_path / "difference.onnx", nodes, {"a": free, "b": free}, ["z", "y"])


def commands(fovea):
    return re.findall(r"^  (\w+)  +[A-Z]", fovea("--help").stdout, re.MULTILINE)


def test_every_command_shows_an_example_that_parses(fovea, tmp_path):
    assert {"run", "bench", "inspect", "verify", "cache", "detect"} <= set(commands(fovea))
    for command in commands(fovea):
        example = shlex.split(re.search(r"Example:\n  (.*)", fovea(command, "-h").stdout)[1])
        assert example[:2] == ["fovea", command]
        fovea(*example[1:], "--help", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage"),
        (["frobnicate"], "unknown command 'frobnicate'"),
        (["bench"], "too few arguments"),
        (["bench", "a", "b"], "unexpected argument 'b'"),
        (["bench", "a", "--fast"], "unknown flag '--fast'"),
        (["bench", "a", "--threads"], "--threads needs a value"),
        (["bench", "a", "--device", "--json"], "--device needs a value"),
        (["bench", "a", "--threads=0"], "got '0'"),
        (["bench", "a", "--threads", "2x"], "got '2x'"),
        (["bench", "a", "--duration=nan"], "got 'nan'"),
        (["bench", "a", "--json=yes"], "got 'yes'"),
        (["bench", "a", "--precision=fp64"], "auto|fp32|fp16|int8, got 'fp64'"),
        (["bench", "a", "--shape=1x3x"], "got '1x3x'"),
        (["bench", "a", "--shape=1x0x2"], "got '1x0x2'"),
        (["bench", "a", "--%s%n"], "unknown flag '--%s%n'"),
        (["run", "a"], "--output-dir"),
        (["cache", "burn"], "got 'burn'"),
    ],
)
def test_bad_usage_exits_with_2(fovea, arguments, message):
    result = fovea(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_double_dash_ends_the_flags(fovea, model):
    model.rename(model.with_name("--json"))
    assert "input_0" in fovea("inspect", "--", "--json", cwd=model.parent).stdout


def test_results_that_cannot_be_written_are_a_failure(fovea, model):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed_pipe, open("/dev/full", "w") as full:  # noqa: PTH123
        for stdout in (closed_pipe, full):
            assert "standard output" in fovea("inspect", model, stdout=stdout, status=1).stderr
    result = fovea("inspect", model, preexec_fn=lambda: os.close(1), status=1)
    assert "standard output" in result.stderr


def test_run_matches_inputs_by_name_then_by_order(fovea, device, difference, tmp_path):
    a, b = noise(2, 3, 5)
    np.save(tmp_path / "x=1.npy", a)
    np.save(tmp_path / "b.npy", b)
    for given in (["x=1.npy", "b.npy"], ["b=b.npy", "a=x=1.npy"], ["b.npy", "a=x=1.npy"]):
        flags = [f"--input={text}" for text in given] + ["--device", device, "--precision=fp32"]
        fovea("run", difference, *flags, "--output-dir", "new/out", cwd=tmp_path)
        np.testing.assert_array_equal(np.load(tmp_path / "new/out/output_0.npy"), a - b)
        np.testing.assert_array_equal(np.load(tmp_path / "new/out/output_1.npy"), a.clip(0))


def test_run_names_the_outputs_that_another_model_left(fovea, model, difference, tmp_path):
    np.save(tmp_path / "x.npy", noise(2, 3))
    np.save(tmp_path / "image.npy", noise(1, 3, 16, 16))
    first = fovea("run", difference, "-i", "x.npy", "-i", "x.npy", "-o", "out", cwd=tmp_path)
    assert "warning" not in first.stderr
    left = (tmp_path / "out/output_1.npy").read_bytes()
    second = fovea("run", model, "-i", "image.npy", "-o", "out", "--quiet", cwd=tmp_path)
    assert re.findall(r"warning: (\S+) was there before", second.stderr) == ["out/output_1.npy"]
    assert (tmp_path / "out/output_1.npy").read_bytes() == left


def test_shape_flags_must_agree_with_the_arrays(fovea, difference, tmp_path):
    np.save(tmp_path / "x.npy", noise(2, 3))
    for command in (
        ["run", "-o", "out", "-i", "x.npy", "-i", "x.npy"],
        ["verify", "x.npy", "x.npy"],
    ):
        arguments = [command[0], difference, *command[1:]]
        fovea(*arguments, "--shape=b=2x3", "--batch=2", cwd=tmp_path)
        for flag, asked in (("--shape=b=2x4", "2x4"), ("--batch=5", "5x3")):
            message = fovea(*arguments, flag, cwd=tmp_path, status=1).stderr
            assert f"is 2x3, but the flags ask for {asked}" in message


def test_run_takes_a_batch_on_a_model_exported_for_one(fovea, model):
    images = noise(3, 3, 16, 16)
    singly = [oracle.expected_outputs(model, {"input_0": image[None]})[0] for image in images]
    outputs = run(fovea, model, [images], "--precision=fp32")
    assert oracle.worst_error(outputs, [np.concatenate(singly)]) <= oracle.TOLERANCE["fp32"]


def test_bench_prints_one_object(fovea, device, model):
    flags = ["--json", "--duration=0", "--warmup=0", "--runs=7", "--batch=2", "--device", device]
    report = json.loads(fovea("bench", model, *flags).stdout)
    assert report["device"].startswith(device)
    assert report["precision"] == {"cpu": "fp32", "cuda": "fp16"}[device]
    assert report["runs"] == 7
    assert report["inputs"][0]["shape"] == [2, 3, 16, 16]
    assert 0 < report["median_ms"] <= report["p99_ms"]
    assert report["first_ms"] > 0
    assert report["build_s"] > 0


def test_bench_profiles_and_traces_each_step(fovea, model, tmp_path):
    trace = tmp_path / "trace.json"
    table = fovea("bench", model, "--duration=0", "--profile", "--trace", trace).stdout
    report = json.loads(trace.read_text())
    assert len(report["traceEvents"]) >= len(report["steps"]) > 1
    assert all(step["tactic"] in table for step in report["steps"])


def test_bench_asks_for_shapes_that_it_cannot_know(fovea, difference):
    assert "--shape" in fovea("bench", difference, status=1).stderr
    flags = ["--shape=b=2x7", "--shape=2x1", "--json", "--duration=0"]
    report = json.loads(fovea("bench", difference, *flags).stdout)
    assert [port["shape"] for port in report["inputs"]] == [[2, 1], [2, 7]]


def test_inspect_shows_the_model_and_its_plan(fovea, model):
    report = json.loads(fovea("inspect", model, "--json").stdout)
    assert report["inputs"] == [{"name": "input_0", "dtype": "float32", "shape": [1, 3, 16, 16]}]
    assert report["operators"]["Conv"] == 2
    assert "input_0  float32  1x3x16x16" in fovea("inspect", model).stdout
    assert re.search(r"Softmax .* 1x4 +scores", fovea("inspect", model, "--plan").stdout)
    assert "digraph plan {" in fovea("inspect", model, "--dot").stdout


def test_inspect_calls_operators_as_the_model_does(fovea, tmp_path):
    plain = ["Relu", "HardSigmoid", "ReduceMean", "Softmax"]
    nodes = [make_node(name, ["x"], [name]) for name in plain]
    nodes.append(make_node("Add", ["x", "x"], ["Add"]))
    nodes.append(make_node("MaxPool", ["x"], ["MaxPool"], kernel_shape=[2, 2]))
    names = [node.op_type for node in nodes]
    path = save_graph(tmp_path / "m.onnx", nodes, {"x": [1, 3, 4, 4]}, names)
    report = json.loads(fovea("inspect", path, "--json").stdout)
    assert report["operators"] == dict.fromkeys(names, 1)


def test_verify_takes_random_or_given_input(fovea, device, model, tmp_path):
    np.save(tmp_path / "x.npy", noise(1, 3, 16, 16))
    Image.effect_noise((20, 20), 60).save(tmp_path / "x.png")
    for given in ([], [tmp_path / "x.npy"], [tmp_path / "x.png", "--scale=0.01"]):
        report = json.loads(fovea("verify", model, *given, "--json", "--device", device).stdout)
        assert report["ok"]
        assert "scores" in [layer["name"] for layer in report["layers"]]


def test_cache_fills_and_clears(fovea, model, cache):
    def records(*action):
        report = json.loads(fovea("cache", *action, "--json").stdout)
        return sum(device["records"] for device in report["devices"])

    (cache / "notes.txt").write_text("not ours")
    assert records() == 0
    fovea("inspect", model, "--plan", "--tune=full")
    assert records("show") > 0
    assert records("clear") == 0
    assert (cache / "notes.txt").exists()


def test_the_suite_checks_a_model_and_rates_it(fovea, model, tmp_path):
    options = ["--peers=onnxruntime", "--rounds=1", "--seconds=0.01", "--footprint"]
    paths = [f"--fovea={fovea.path}", f"--work={tmp_path}/work", f"--json={tmp_path}/out.json"]
    subprocess.run([sys.executable, ROOT / "bench/suite.py", model, *options, *paths], check=True)
    summary = json.loads((tmp_path / "out.json").read_text())
    (row,) = summary["results"].values()
    assert row["fovea"]["error"] <= summary["tolerance"]
    ratio = row["onnxruntime"]["ms"] / row["fovea"]["ms"]
    assert summary["geometric_means"]["best"]["ratio"] == pytest.approx(ratio)


@pytest.mark.parametrize(("compiler", "language"), [("cc", "c99"), ("c++", "c++11")])
def test_the_c_example_and_the_headers_are_portable(compiler, language):
    if not shutil.which(compiler) or not (ROOT / "examples").is_dir():
        pytest.skip(f"needs {compiler} and the sources")
    flags = [f"-std={language}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    subprocess.run([compiler, *flags, "-Iinclude", "examples/detect.c"], cwd=ROOT, check=True)


def test_the_c_example_finds_faces(data):
    model = data / "models/ultraface-rfb-640/model.onnx"
    lines = Program("example_detect")(model, data / "images/faces.jpg").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["face"] * 4


def test_a_flag_that_a_task_never_reads_gets_a_warning(fovea, model, pixels):
    flags = "classify", model, "in.png", "--top=2", "--tune=off"
    plain, idle = fovea(*flags), fovea(*flags, "--nms-iou=0.3")
    assert "warning: --nms-iou has no effect" in idle.stderr and "no effect" not in plain.stderr
    assert idle.stdout == plain.stdout
    assert "--json has no effect" in fovea("build", model, "--json", "-o", "x.fovea").stderr
