"""Models that come quantised run with integer kernels, and round as their files say."""

import json

import numpy as np
import onnx
import pytest
from helpers import run
from onnxruntime.quantization import QuantType, quantize_dynamic

import oracle
import workloads
from quantise import quantise


def every_join(net):
    """A stem, a pool, both kinds of shortcut, a depthwise layer, a concatenation and a Gemm."""
    x = net.conv(workloads.INPUT, 16, 3)
    x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = net.op("Relu", net.op("Add", net.conv(net.conv(x, 16, 3), 16, 1, act=None), x))
    main = net.conv(net.conv(x, 24, 3, 2), 24, 3, act=None, group=24)
    x = net.op("Add", main, net.conv(x, 24, 1, 2, act=None))
    sides = net.conv(x, 8, 1, act="LeakyRelu"), net.conv(x, 16, 3, act="Sigmoid")
    x = net.conv(net.op("Concat", *sides, axis=1, channels=24), 32, 1)
    flat = net.op("Flatten", net.op("GlobalAveragePool", x))
    scores = net.op("Gemm", flat, net.random((10, 32), 0.2), net.random(10, 0.1), transB=1)
    return [scores, net.op("Mul", x, net.op("Sigmoid", x))]


def upsampling(net):
    x = net.conv(net.conv(workloads.INPUT, 16, 3, 2), 16, 3)
    x = net.op("ConvTranspose", x, net.random((16, 8, 2, 2), 0.3), strides=[2, 2], channels=8)
    x = net.op("Pad", net.op("Relu", x), net.const([0, 0, 0, 0, 0, 0, 1, 1], np.int64))
    x = net.op("Transpose", net.conv(x, 16, 3, 2, pad=0), perm=[0, 2, 3, 1])
    return [net.op("MatMul", x, net.random((16, 12), 0.3))]


def plan_of(fovea, model, *flags):
    return json.loads(fovea("inspect", model, "--plan", "--json", "--tune=off", *flags).stdout)


def assert_rounds_as_written(fovea, path, *flags):
    feed = oracle.random_inputs(onnx.load(path), 0)
    outputs = run(fovea, path, feed.values(), "--tune=off", *flags)
    # A tie may fall either way, and tips a few later values.
    assert oracle.worst_error(outputs, oracle.expected_outputs(path, feed)) < 5e-3


FORMS = {
    "qdq": ("qdq", {}),
    "per-tensor": ("qdq", {"per_channel": False}),
    "signed": ("qdq", {"activation_type": QuantType.QInt8}),
    # With all 8 bits, the sums of ONNX Runtime's own kernels saturate on AVX2.
    "qoperator": ("qoperator", {"reduce_range": True}),
    "symmetric": ("symmetric", {}),
}


@pytest.mark.parametrize("topology", [every_join, upsampling])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_onnx_runtime(fovea, device, tmp_path, topology, form):
    name, options = FORMS[form]
    model = workloads.generate(topology, [1, 3, 24, 20])
    path = quantise(model, tmp_path / "model.onnx", name, **options)
    flags = [f"--device={device}"]
    plan = plan_of(fovea, path, *flags)
    assert (plan["precision"], plan["int8_scales"]) == ("int8", "model")
    # The stem may stay in float. ONNX Runtime has no operator for a quantised ConvTranspose.
    may_stay = ("conv_0", "convtranspose") if form == "qoperator" else ("conv_0",)
    assert [layer for layer in plan["float_layers"] if not layer.startswith(may_stay)] == []
    assert_rounds_as_written(fovea, path, *flags)
    fovea("verify", path, "--tune=off", *flags)


@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
def test_dynamic_quantisation_gets_float_kernels(fovea, device, tmp_path, weight_type):
    def topology(net):
        x = net.op("Transpose", net.conv(workloads.INPUT, 16, 3, 2), perm=[0, 2, 3, 1])
        return [net.op("MatMul", x, net.random((16, 12), 0.3))]

    path = tmp_path / "model.onnx"
    # With all 8 bits, the sums of ONNX Runtime's own kernels saturate on AVX2.
    options = {"weight_type": weight_type, "reduce_range": True}
    quantize_dynamic(workloads.generate(topology, [1, 3, 24, 20]), path, **options)
    plan = plan_of(fovea, path, f"--device={device}")
    assert (plan["precision"], plan["host_layers"]) == ("fp32", [])
    assert_rounds_as_written(fovea, path, f"--device={device}")


def test_verify_follows_a_trained_model_on_a_photo(fovea, device, data):
    model, photo = data / "models/mobilenet-v1-050-qdq/model.onnx", data / "images/dog.jpg"
    fovea("verify", model, photo, "--precision=int8", f"--device={device}", "--tune=off")


def test_a_residual_network_stays_in_levels(fovea, device, tmp_path):
    def topology(net):
        x = net.op("MaxPool", net.conv(workloads.INPUT, 16, 1), kernel_shape=[2, 2])
        x = net.op("Relu", net.op("Add", net.conv(x, 16, 3, act=None), x))
        return [net.conv(net.op("Concat", x, x, axis=1, channels=32), 8, 1)]

    path = quantise(workloads.generate(topology, [1, 16, 9, 9]), tmp_path / "model.onnx")
    steps = plan_of(fovea, path, f"--device={device}")["steps"]
    assert [step["op"] for step in steps].count("IntegerConv") == 3
    assert {step["stored_as"] for step in steps[:-1]} == {"uint8"}


def test_weights_that_do_not_fit_stay_in_float_and_are_named(fovea, device, tmp_path):
    def topology(net):
        lopsided = net.const(net.rng.random((8, 16, 3, 3)) - 0.1)
        return [net.op("Conv", workloads.INPUT, lopsided, name="lopsided")]

    model = workloads.generate(topology, [1, 16, 9, 9])
    options = {"weight_type": QuantType.QUInt8, "per_channel": False}
    path = quantise(model, tmp_path / "model.onnx", **options)
    said = fovea("inspect", path, "--plan", f"--device={device}").stderr
    assert "no zero point, so these layers run in float (1 in all): lopsided" in said
    assert_rounds_as_written(fovea, path, f"--device={device}")
