"""Each limit on plans and runs is refused by name, with less memory than obeying would take."""

import json

import numpy as np
from batch import parse
from onnx import helper, numpy_helper
from test_limits_models import MEMORY_CAP, graph, refusal  # noqa: F401

# ruff: noqa: F811

GIB = "c = Constant<value_ints = [44739242, 2, 3]>()"
# These give the input's elements and a 1 shapes that only a run can know.
LATE = "at = NonZero(x)  rows = Cast<to = 1>(at)  size = Shape(at)  one = Div(size, size)"


def test_tensors_that_a_run_holds_at_once(refusal):
    """Each of 40 maps of 1 GiB has two readers, and the second comes after all are made."""
    made = [f"t{i + 1} = Softmax<axis = {i % 3}>(t{i})" for i in range(40)]
    read = [f"s{i} = Add(s{i + 1}, t{i})" for i in reversed(range(40))]
    layers = [GIB, "t0 = Expand(x, c)", *made, "s40 = Relu(t40)", *read, "y = ReduceMax(s0)"]
    message = refusal(graph(" ".join(layers)))
    assert "a run's tensors" in message and "set FOVEA_MAX_ARENA_BYTES" in message


def test_inputs_count_together(fovea, tmp_path):
    inputs = ", ".join(f"float[44739242,2,3] x{i}" for i in range(40))
    peaks = " ".join(f"m{i} = ReduceMax(x{i})" for i in range(40))
    total = f"y = Sum({', '.join(f'm{i}' for i in range(40))})"
    model = parse(f"g ({inputs}) => (float[] y) {{ {peaks} {total} }}")
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    flags = "--device=cpu", "--threads=1", "--tune=off"
    message = fovea("bench", path, *flags, status=1, preexec_fn=MEMORY_CAP).stderr
    assert "a run's inputs" in message and "set FOVEA_MAX_ARENA_BYTES" in message


def test_a_tensor_whose_size_only_a_run_finds(refusal):
    vast = "c = Constant<value_ints = [2, 1000000000]>()  s = Mul(one, c)  y = ConstantOfShape(s)"
    assert "set FOVEA_MAX_TENSOR_BYTES" in refusal(graph(f"{LATE} {vast}"))


def test_the_tensors_of_the_tail_count_too(refusal):
    start = "c = Constant<value_ints = [512, 512]>()  s = Mul(one, c)  t0 = ConstantOfShape(s)"
    chain = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(2000))
    message = refusal(graph(f"{LATE} {start} {chain} y = Sin(t2000)"), arena_bytes="8M")
    assert "a run's tensors, up to" in message and "set FOVEA_MAX_ARENA_BYTES" in message


def sharing_weights(layer):
    """Each of 2,000 layers has the same megabyte."""
    chain = " ".join(f"t{i + 1} = {layer}(t{i}, w)" for i in range(2000))
    model = graph(f"t0 = MatMul(x, first) {chain} y = Relu(t2000)")
    for name, shape in ("first", (3, 512)), ("w", (512, 512)):
        model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
    return model


def test_weights_that_many_layers_pack(refusal):
    message = refusal(sharing_weights("Gemm<transB = 1>"), arena_bytes="32M")
    assert "packed weights" in message and "set FOVEA_MAX_ARENA_BYTES" in message


def test_weights_that_many_layers_transpose(refusal):
    message = refusal(sharing_weights("MatMul"), model_bytes="32M")
    assert "that the model computes" in message and "set FOVEA_MAX_MODEL_BYTES" in message


def concatenation(parts):
    model = graph("t = Relu(x)")
    model.graph.node.append(helper.make_node("Concat", ["t"] * parts, ["y"], axis=0))
    return model


def test_too_many_steps(refusal):
    message = refusal(concatenation(400_000))
    assert "a plan of 400001 steps" in message and "set FOVEA_MAX_STEPS" in message


def test_a_plan_of_several_stretches_runs(fovea, tmp_path):
    chain = " ".join(f"t{i + 1} = Softmax<axis = {i % 2}>(t{i})" for i in range(5000))
    model = parse(f"g (float[2,3] t0) => (float[] y) {{ {chain} y = Add(t5000, t1) }}")
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    # Each thread has scratch memory of its own in the arena.
    flags = "--json", "--device=cpu", "--threads=1", "--tune=off"
    report = json.loads(fovea("verify", path, *flags).stdout)
    assert report["ok"] and report["step_count"] > 5000 and report["arena_bytes"] < 100_000
