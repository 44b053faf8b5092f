"""The GPU back end under tests/emulator. A pass here is not a pass on a GPU."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from conftest import BUILD, DATA
from helpers import noise, run, save_classifier, save_graph
from onnx import helper
from task_helpers import save_photo

import oracle
import trained
import workloads

TRAINED = [
    str(path.relative_to(DATA))
    for suffix in ("onnx", "caffemodel", "uff")
    for path in sorted(DATA.glob(f"models/*/*.{suffix}"))
]
FLAGS = ["--device=cuda", "--tune=off"]


@pytest.fixture(autouse=True)
def emulator(monkeypatch):
    if not (BUILD / "emulator/libcuda.so.1").exists():
        pytest.skip("the emulator needs CUDA 12.4, gcc 12 and x86-64")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "emulator"))


@pytest.fixture
def classifier(tmp_path):
    return save_classifier(tmp_path / "model.onnx")


def plan_of(fovea, path, *flags):
    return json.loads(fovea("inspect", path, "--plan", "--json", *FLAGS, *flags).stdout)


@pytest.mark.parametrize(
    ("arch", "precision"), [(90, "fp16"), (87, "fp16"), (53, "fp16"), (53, "fp32")]
)
def test_a_network_with_branches(fovea, tmp_path, monkeypatch, arch, precision):
    """The emulator runs a graph in a random valid order, so a missing edge shows."""
    monkeypatch.setenv("FOVEA_EMULATOR_ARCH", str(arch))
    net = workloads.Net((1, 3, 19, 23))
    x = net.pool(net.conv(workloads.INPUT, 64, 3), 3, 2, 1)
    for _ in range(2):
        sides = [net.conv(x, 24, 1), net.conv(net.conv(x, 16, 1), 24, 3)]
        x = net.op("Add", x, net.concat(*sides, net.conv(net.pool(x, 3, 1, 1), 16, 1)))
    model = net.model([*net.ssd_heads([x, net.conv(x, 32, 3, 2)], [2, 3], 3), net.classifier(x)])
    onnx.save(model, path := tmp_path / "model.onnx")
    feed = oracle.random_inputs(model, free_size=0)
    outputs = run(fovea, path, feed.values(), *FLAGS, f"--precision={precision}")
    error = oracle.worst_error(outputs, oracle.expected_outputs(path, feed))
    assert error <= oracle.TOLERANCE[precision]


@pytest.mark.parametrize("name", TRAINED or ["none"])
def test_nothing_is_left_to_the_host(fovea, data, name):
    (port,) = json.loads(fovea("inspect", data / name, "--json").stdout)["inputs"]
    assert plan_of(fovea, data / name, trained.shape_flag(port, free_size=160))["host_layers"] == []


@pytest.mark.parametrize(
    ("arch", "cap", "kernels"),
    [
        (90, "", "wgmma"),
        (90, "MMA", "mma"),
        (90, "plain", "plain"),
        (120, "", "mma"),
        (87, "wgmma", "mma"),
        (72, "", "plain"),
    ],
)
def test_the_path_follows_the_chip_and_the_switch(
    fovea, classifier, monkeypatch, arch, cap, kernels
):
    monkeypatch.setenv("FOVEA_EMULATOR_ARCH", str(arch))
    monkeypatch.setenv("FOVEA_CUDA_PATH", cap)
    assert plan_of(fovea, classifier)["device_name"].endswith(f" {kernels} kernels)")


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("FOVEA_EMULATOR_DRIVER", "9020", "driver is for CUDA 9.2, but this Fovea was built with"),
        ("FOVEA_EMULATOR_ARCH", "35", "architecture is 35, but this Fovea was built for"),
        ("FOVEA_EMULATOR_MEGABYTES", "3", "MB on cuda:0, which has 3.0 of 3.0 MB free"),
        ("FOVEA_EMULATOR_FAULTS", "1", "cannot finish the work on cuda:0"),
    ],
)
def test_a_failing_device(fovea, classifier, monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    assert words in fovea("bench", classifier, *FLAGS, status=1).stderr


def test_an_unknown_path(fovea, classifier, monkeypatch):
    monkeypatch.setenv("FOVEA_CUDA_PATH", "fast")
    message = fovea("bench", classifier, *FLAGS, status=2).stderr
    assert 'FOVEA_CUDA_PATH is "fast", not plain, mma or wgmma' in message


def test_a_missing_gpu(fovea, classifier):
    message = fovea("bench", classifier, "--device=cuda:3", status=1).stderr
    assert "cuda:3: there is no such GPU: the driver sees 1" in message


def test_auto_passes_over_an_old_driver(fovea, classifier, monkeypatch):
    monkeypatch.setenv("FOVEA_EMULATOR_DRIVER", "9020")
    plan = json.loads(fovea("inspect", classifier, "--plan", "--json").stdout)
    assert plan["device"] == "cpu"


def test_a_transformer_block_stays_on_the_device(fovea, tmp_path):
    nodes = [
        helper.make_node("LayerNormalization", ["x", "scale"], ["normal"]),
        helper.make_node("Transpose", ["normal"], ["keys"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["x", "keys"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "normal"], ["mixed"]),
        helper.make_node("MatMul", ["mixed", "keys"], ["y"]),
    ]
    x, scale = noise(1, 2, 70, 32), np.full(32, 0.2, np.float32)
    path = save_graph(tmp_path / "block.onnx", nodes, {"x": x.shape}, ["y"], {"scale": scale}, 17)
    tactics = {step["tactic"] for step in plan_of(fovea, path)["steps"]}
    assert {"layer-norm", "attention-mma", "matmul-mma"} <= tactics
    error = oracle.worst_error(
        run(fovea, path, [x], *FLAGS), oracle.expected_outputs(path, {"x": x})
    )
    assert error <= oracle.TOLERANCE["fp16"]


@pytest.mark.parametrize(("command", "flags"), [("classify", []), ("segment", ["-o", "out.png"])])
def test_each_call_of_the_driver_may_fail(fovea, tmp_path, monkeypatch, command, flags):
    """Whichever does, the run ends with the right result or an error, and frees all it took."""
    monkeypatch.setenv("FOVEA_EMULATOR_MULTIPROCESSORS", "2")
    monkeypatch.chdir(tmp_path)
    net = workloads.Net((1, 3, 8, 8))
    scores = net.conv(net.conv(workloads.INPUT, 8, 3), 4, 1, act=None)
    onnx.save(net.model([net.classifier(scores) if command == "classify" else scores]), "m.onnx")
    save_photo("in.png", 12, 10)

    def attempt(call):
        monkeypatch.setenv("FOVEA_EMULATOR_FAIL_CALL", str(call))
        arguments = [fovea.path, command, "m.onnx", "in.png", *flags, *FLAGS]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        calls, left = re.search(r"emulator: (\d+) calls, (\d+) objects", done.stderr).groups()
        assert left == "0", done.stderr
        return done, int(calls)

    sound, calls = attempt(10**6)
    assert sound.returncode == 0 and calls > 10
    for call in range(1, calls + 1):
        done, _ = attempt(call)
        if done.returncode == 0:
            assert done.stdout == sound.stdout
        else:
            assert done.returncode == 1 and "out of memory (CUDA error 2)" in done.stderr
