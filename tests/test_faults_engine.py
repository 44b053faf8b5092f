"""Any allocation may fail while a model is loaded, built, run or reported on."""

import numpy as np
import onnx
import pytest
import test_caffe
import test_heads
import test_quantised
import test_uff
from batch import parse
from conftest import ROOT, Program
from helpers import noise, save_classifier
from numpy_caffe import Net

import workloads
from quantise import quantise

fail_models = Program("tests/fail_models")


def classifier(folder):
    return save_classifier(folder / "model.onnx", (1, 8, 4, 4))


def quantised(folder):
    model = workloads.generate(test_quantised.upsampling, [1, 3, 6, 6])
    return quantise(model, folder / "model.onnx", "qdq")


def subgraphs(folder):
    graph = """g (float[2,3] x) => (float[] y, float[] all) {
        turns = Constant<value_int = 2>()
        low = ReduceMin<keepdims = 0>(x)
        high = ReduceMax<keepdims = 0>(x)
        go = Less(low, high)
        z, all = Loop(turns, go, x) <body = b (int64 i, bool on, float[] a) =>
            (bool still, float[] next, float[] seen) {
                still = Identity(on)  next = local.Twice(a)  seen = Neg(a) }>
        y = If(go) <then_branch = t () => (float[] u) { u = Add(z, x) },
                    else_branch = e () => (float[] v) { v = Neg(z) }>
    }"""
    twice = '<domain: "local", opset_import: ["": 18]> Twice (a) => (b) { b = Add(a, a) }'
    onnx.save(parse(graph, functions=twice), folder / "model.onnx")
    return folder / "model.onnx"


def head(make):
    def save(folder):
        make(folder / "model.onnx")
        return folder / "model.onnx"

    return pytest.param(save, "load,run", id=make.__name__)


def caffe(folder):
    text = test_caffe.TINY + test_caffe.layer("BatchNorm", "c", "n")
    text += test_caffe.layer("Scale", "n", "n") + test_caffe.layer("Softmax", "n", "p")
    return test_caffe.save(folder, text, Net(text, {"data": test_caffe.X}))


def uff(folder):
    g = test_uff.Graph([1, 2, 2, 2])
    flat = g.add("Flatten", g.add("Activation", g.input, func="relu"))
    y = g.add("FullyConnected", flat, noise(3, 8), inputs_orders=([0, 1], [0, 1]))
    return g.save(folder, g.add("Binary", y, np.float32([1, 2, 3]), func="add"))


def engine_file(_):
    return ROOT / "tests/fixtures/engines/v1_calibrated.fovea"


@pytest.mark.parametrize(
    ("save", "jobs"),
    [
        (classifier, "load,run,tune,save,calibrate,report"),
        (quantised, "load,run"),
        (subgraphs, "load,run,save"),
        head(test_heads.queries),
        head(test_heads.reader),
        head(test_heads.second_stage),
        (caffe, "load,run"),
        (uff, "load,run"),
        (engine_file, "load"),
    ],
)
def test_any_allocation_may_fail(tmp_path, save, jobs):
    assert " allocations" in fail_models(jobs, save(tmp_path)).stdout
