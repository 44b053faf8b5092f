"""Each limit on models is refused by name, with less memory than obeying the file would take."""

import json
import os
import resource

import numpy as np
import onnx
import pytest
from batch import parse, single
from conftest import sanitizer_runtime
from helpers import noise
from protobuf_text import field
from test_caffe import declare, layer
from test_uff import Graph

FIXED = "which cannot be raised"
X = noise(2, 3)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


MEMORY_CAP = None if sanitizer_runtime() else cap_memory  # ASan reserves terabytes


@pytest.fixture
def refusal(fovea, tmp_path):
    """Runs a model, or a file's bytes, on X. Keywords set limits."""

    def run(model, *flags, **limits):
        path = tmp_path / "model"
        if model is not None:
            path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        np.save(tmp_path / "x.npy", X)
        flags += "--input=x.npy", "--output-dir=out", "--device=cpu", "--threads=1", "--tune=off"
        env = os.environ | {f"FOVEA_MAX_{key.upper()}": value for key, value in limits.items()}
        return fovea(
            "run", path, *flags, status=1, cwd=tmp_path, env=env, preexec_fn=MEMORY_CAP
        ).stderr

    return run


def graph(nodes, functions=""):
    return parse(f"g (float[2,3] x) => (float[] y) {{ {nodes} }}", functions=functions)


def function(name, body):
    return f'<domain: "local", opset_import: ["": 18, "local": 1]> {name} (a) => (b) {{ {body} }}\n'


def doubling(levels, leaf):
    """A model whose functions come to 2 ** levels copies of `leaf`."""
    calls = [f"t = local.F{i}(a)  b = local.F{i}(t)" for i in range(levels)]
    functions = [function(f"F{i}", body) for i, body in enumerate([leaf, *calls])]
    return graph(f"y = local.F{levels}(x)", "".join(functions))


def caffe(refusal, folder, layers, weights=b"", **limits):
    (folder / "deploy.prototxt").write_text(declare("data", 2, 3) + layers)
    return refusal(field(100, field(1, "w") + weights), **limits)


def test_a_file_that_is_too_large(refusal, tmp_path):
    with (tmp_path / "model").open("wb") as file:
        file.truncate(9 << 30)
    assert "FOVEA_MAX_MODEL_BYTES" in refusal(None)


def test_a_constant_that_functions_copy_again_and_again(refusal):
    model = doubling(15, "c = Constant<value_float = 0.0>()  b = Add(a, c)")
    weights = onnx.numpy_helper.from_array(np.zeros(1 << 18, np.float32))
    model.functions[0].node[0].attribute[0].CopyFrom(onnx.helper.make_attribute("value", weights))
    assert "FOVEA_MAX_MODEL_BYTES" in refusal(model)


def test_external_data_counts_each_time_that_it_is_read(refusal, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(1 << 20))
    model = graph("y = Neg(x)")
    for i in range(2000):
        tensor = model.graph.initializer.add(name=f"w{i}", data_type=2, dims=[1 << 20])
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
    assert "FOVEA_MAX_MODEL_BYTES" in refusal(model, model_bytes="64M")


def test_caffe_weights_count_for_each_layer_that_reads_them(refusal, tmp_path):
    params = "inner_product_param { num_output: 100000 bias_term: false }"
    layers = "".join(layer("InnerProduct", "data", f"t{i}", params, "w") for i in range(2000))
    blob = field(7, field(1, 100000) + field(1, 3)) + field(5, bytes(1200000))
    message = caffe(refusal, tmp_path, layers, field(7, blob), model_bytes="64M")
    assert "FOVEA_MAX_MODEL_BYTES" in message


def test_folded_constants_add_up(refusal):
    nodes = "".join(f"c{i} = ConstantOfShape(size)  " for i in range(500))
    joined = ", ".join(f"c{i}" for i in range(500))
    model = graph(f"size = Constant<value_ints = [1000000]>()  {nodes}  y = Sum({joined})")
    assert "FOVEA_MAX_MODEL_BYTES" in refusal(model, model_bytes="16M")


# Decoded, ten million empty nodes would take gigabytes.
@pytest.mark.parametrize(
    "model",
    [
        lambda: field(1, 8) + field(7, field(1, b"") * 10**7),
        lambda: field(1, 1) + field(2, 1) + field(4, field(2, b"") * 10**7),
        lambda: field(100, b"") * 10**7,
        lambda: doubling(30, "b = Neg(a)"),
        lambda: graph(f"y = Sum({', '.join('x' * 300000)})"),
    ],
    ids=["onnx", "uff", "caffemodel", "functions", "one long sum"],
)
def test_too_many_nodes(refusal, model):
    assert "FOVEA_MAX_NODES" in refusal(model())


def test_too_many_layers_in_a_prototxt(refusal, tmp_path):
    layers = layer("ReLU", "data", "data") * 200001
    assert "FOVEA_MAX_NODES" in caffe(refusal, tmp_path, layers)


def test_too_many_nodes_in_an_engine(fovea, refusal, tmp_path):
    onnx.save(doubling(4, "b = Sin(a)"), tmp_path / "m.onnx")
    fovea("build", tmp_path / "m.onnx", "-o", tmp_path / "model", "--tune=off", "--device=cpu")
    assert "FOVEA_MAX_NODES" in refusal(None, nodes="15")


def test_a_graph_in_very_many_parts(refusal):
    """Merging them would take time as the square of their count."""
    assert "corrupt" in refusal(field(1, 8) + field(7, field(11, b"")) * 10**6)


def nested_branches(depth):
    """By hand, as protobuf's own library refuses to nest so deep."""
    body = b""
    for _ in range(depth):
        branch = field(1, "then_branch") + field(20, 5) + field(6, body)
        body = field(1, field(2, "y") + field(4, "If") + field(5, branch))
    return field(1, 8) + field(7, body) + field(8, field(2, 18))


@pytest.mark.parametrize(
    "model",
    [
        lambda: nested_branches(5000),
        lambda: graph("y = local.F(x)", function("F", "t = local.F(a)  b = local.F(t)")),
    ],
    ids=["subgraphs", "functions"],
)
def test_nesting(refusal, model):
    assert "FOVEA_MAX_NESTING" in refusal(model())
    assert FIXED in refusal(model(), nesting="128")


def test_nesting_in_a_prototxt(refusal, tmp_path):
    assert "FOVEA_MAX_NESTING" in caffe(refusal, tmp_path, "a {" * 10**6)


def loop(turns, condition, body="w = Identity(v)", source="x", result="y", stacked=""):
    """`stacked` is a value of the body, which then is the result."""
    outputs = f"last, {result}" if stacked else result
    more = f", float[] {stacked}" if stacked else ""
    return f"""{result}_turns = Constant<value_int = {turns}>()
        {result}_go = Constant<value = bool {{1}}>()
        {outputs} = Loop({result}_turns, {f"{result}_go" if condition else '""'}, {source})
            <body = b (int64 i, bool c, float[] v) => (bool c, float[] w{more}) {{ {body} }}>"""


def test_a_loop_that_states_too_many_turns(refusal):
    assert "FOVEA_MAX_LOOP_TURNS" in refusal(graph(loop(10**12, condition=False)))


def test_a_loop_that_never_ends(refusal):
    model = graph(loop(2**63 - 1, condition=True))
    assert "1000 turns; set FOVEA_MAX_LOOP_TURNS" in refusal(model, loop_turns="1000")


def test_nested_loops_share_the_limit(refusal):
    inner = loop(900, False, source="v", result="w")
    assert "FOVEA_MAX_LOOP_TURNS" in refusal(graph(loop(900, False, inner)), loop_turns="1000")


def test_what_a_loop_stacks_is_one_tensor(refusal):
    body = "w = Identity(v)  size = Constant<value_ints = [100000]>()  big = ConstantOfShape(size)"
    model = graph(loop(10**5, True, body, stacked="big"))
    assert "FOVEA_MAX_TENSOR_BYTES" in refusal(model, tensor_bytes="16M")


def reshaped(shape, then):
    return graph(f"s = Constant<value_ints = {list(shape)}>()  r = Reshape(x, s)  {then}")


HUGE = "size = Constant<value_ints = [30000, 50000]>()  big = ConstantOfShape(size)"
TOO_LARGE = {
    "computed": lambda: single("Expand", X, [300_000_000, 2, 3])[0],
    "folded": lambda: graph(f"{HUGE}  y = ReduceSum(big)"),
    "in a loop": lambda: graph(loop(1, False, f"{HUGE}  w = ReduceSum(big)")),
    "empty": lambda: graph("""size = Constant<value_ints = [2000000000, 0]>()
        none = ConstantOfShape(size)  y = Unique<axis = 0>(none)"""),
    "products": lambda: single("Einsum", X, *[noise(99)] * 7, equation="ab,c,d,e,f,g,h,i->")[0],
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_tensor_that_is_too_large(refusal, case):
    assert "FOVEA_MAX_TENSOR_BYTES" in refusal(TOO_LARGE[case]())


def test_a_caffe_top_that_is_too_large(refusal, tmp_path):
    layers = layer("Tile", "data", "y", "tile_param { tiles: 300000000 }")
    assert "FOVEA_MAX_TENSOR_BYTES" in caffe(refusal, tmp_path, layers)


def test_a_window_far_larger_than_its_image(refusal):
    side = 2**30
    window = f"kernel_shape = {[side] * 3}, strides = {[side] * 3}, pads = {[side // 2] * 6}"
    message = refusal(reshaped([1, 1, 1, 2, 3], f"y = AveragePool<{window}>(r)"))
    assert "with its padding" in message
    assert FIXED in message


def uff_of_rank_nine(folder):
    g = Graph([1] * 9)
    return g.save(folder, g.add("Identity", g.input)).read_bytes()


RANK_NINE = {
    "input": lambda _: single("Neg", noise(*[1] * 9))[0],
    "constant": lambda _: single("Add", X, noise(*[1] * 9))[0],
    "reshaped": lambda _: single("Reshape", X, [1] * 8 + [6])[0],
    "unsqueezed": lambda _: single("Unsqueeze", X, list(range(7)))[0],
    "gathered": lambda _: single("Gather", X, np.zeros([1] * 8, np.int64))[0],
    "uff": uff_of_rank_nine,
}


@pytest.mark.parametrize("case", RANK_NINE)
def test_too_many_axes(refusal, tmp_path, case):
    assert f"9 axes, past the limit of 8, {FIXED}" in refusal(RANK_NINE[case](tmp_path))


def test_a_deep_3d_kernel_is_not_written_out_tap_by_tap(fovea, tmp_path):
    model = graph("""sizes = Constant<value_ints = [1, 1, 500000, 2, 3]>()
        weights = ConstantOfShape(sizes)
        clip = Expand(x, sizes)
        y = Conv(clip, weights)""")
    onnx.save(model, tmp_path / "model.onnx")
    flags = "--plan", "--device=cpu", "--threads=1", "--tune=off", "--json"
    plan = fovea("inspect", tmp_path / "model.onnx", *flags, preexec_fn=MEMORY_CAP).stdout
    assert json.loads(plan)["outputs"][0]["shape"] == [1, 1, 1, 1, 1]
