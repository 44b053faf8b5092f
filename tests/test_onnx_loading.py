"""Loading ONNX files as exporters and people leave them."""

import json

import numpy as np
import onnx
import pytest
from batch import FORMAT, LIMIT, SHAPE, UNSUPPORTED, parse, run_all, single
from conftest import ROOT, Program
from helpers import noise, run, save_classifier

X = noise(1, 3, 16, 16)


@pytest.fixture
def save(tmp_path):
    def to_file(*text, **options):
        onnx.save(parse(*text, **options), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return to_file


@pytest.fixture
def split_model(tmp_path):
    """A model whose weights are in a file beside it."""
    whole = onnx.load(save_classifier(tmp_path / "whole.onnx"))
    (tmp_path / "split").mkdir()
    path = tmp_path / "split" / "model.onnx"
    onnx.save(whole, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())


def test_external_data(fovea, split_model, tmp_path):
    expected = run(fovea, tmp_path / "whole.onnx", [X], "--tune=off")
    np.testing.assert_array_equal(run(fovea, split_model, [X], "--tune=off"), expected)


def test_external_data_linked_into_one_store(fovea, split_model, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for file in split_model.parent.iterdir():
        (snapshot / file.name).symlink_to(file)
    fovea("inspect", snapshot / "model.onnx")


def test_missing_or_cut_external_data_is_named(fovea, split_model):
    weights = split_model.with_name("weights.bin")
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "weights.bin is cut short" in fovea("inspect", split_model, status=1).stderr
    weights.unlink()
    assert f"cannot open {weights}" in fovea("inspect", split_model, status=1).stderr


@pytest.mark.parametrize(
    "location", ["../moved.bin", "{folder}/moved.bin", "./../moved.bin", "link"]
)
def test_external_data_cannot_leave_the_folder(fovea, split_model, tmp_path, location):
    split_model.with_name("weights.bin").rename(tmp_path / "moved.bin")
    split_model.with_name("link").symlink_to(tmp_path / "moved.bin")
    relocate(split_model, location.format(folder=tmp_path))
    assert "outside the model's folder" in fovea("inspect", split_model, status=1).stderr


WITH_UNKNOWN_TAIL = """g (float[2] x) => (float[2] y) {
    hidden = Relu(x)
    y = local.Mystery(hidden)
}"""


def test_an_unsupported_tail_can_be_cut_off(fovea, save):
    model, x = save(WITH_UNKNOWN_TAIL), np.array([-1, 2], np.float32)
    assert "Mystery of the domain local, in y" in fovea("inspect", model, status=1).stderr
    assert run(fovea, model, [x], "--output-tensor=hidden")[0].tolist() == [0, 2]


def test_a_wrong_output_name_lists_the_right_ones(fovea, save):
    message = fovea("inspect", save(WITH_UNKNOWN_TAIL), "--output-tensor=hiden", status=2).stderr
    assert '"hiden"; the outputs are y' in message
    assert "hidden" in message


def test_attributes_and_subgraphs_join_the_list_of_refusals(fovea, save):
    model = save("""g (float[1,1,2,2] x, bool c) => (float[1,1,2,2] y) {
        a = Relu<tilt = 1>(x)
        b = Resize<mode = "lanczos">(a)
        y = If(c) <then_branch = t () => (float[1,1,2,2] p) { p = Det(b) },
                   else_branch = e () => (float[1,1,2,2] q) { q = Identity(b) }>
    }""")
    message = fovea("inspect", model, status=1).stderr
    for line in ("Relu with the attribute tilt, in a", 'mode "lanczos", in b', "Det, in p"):
        assert line in message


def test_nodes_may_come_in_any_order(fovea, save):
    model = save("g (float[2] x) => (float[2] y) { y = Add(a, b)  b = Neg(a)  a = Abs(x) }")
    assert run(fovea, model, [noise(2)])[0].tolist() == [0, 0]


@pytest.mark.parametrize("name", ["uint8", "int64", "float16", "bool"])
def test_inputs_and_outputs_keep_their_types(fovea, save, name):
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))
    model = save(f"""g ({name}[N,2,2,3] x) => ({name}[N,3,2,2] y) {{
        planes = Transpose<perm = [0, 3, 1, 2]>(x)
        real = Cast<to = 1>(planes)
        twice = Add(real, real)
        y = Cast<to = {number}>(twice)
    }}""")
    x = np.arange(24).reshape(2, 2, 2, 3).astype(name)
    expected = (2 * x.transpose(0, 3, 1, 2).astype(float)).astype(name)
    np.testing.assert_array_equal(run(fovea, model, [x])[0], expected, strict=True)


def test_a_branch_on_a_shape_is_settled_before_the_run(fovea, save):
    model = save("""g (float[1,4] x) => (float[4] y) {
        rows = Shape<end = 1>(x)
        one = Constant<value_ints = [1]>()
        is_row = Equal(rows, one)
        flat = If(is_row) <then_branch = t () => (float[4] p) { p = Squeeze(x) },
                           else_branch = e () => (float[1,4] q) { q = Identity(x) }>
        y = Relu(flat)
    }""")
    plan = json.loads(fovea("inspect", model, "--plan", "--json").stdout)
    assert plan["outputs"][0]["shape"] == [4]
    assert plan["host_layers"] == []


def test_broken_graphs_are_refused_with_the_cause(tmp_path):
    x = noise(2, 3)

    def graph(nodes, functions=""):
        return parse(f"g (float[2,3] x) => (float[2,3] y) {{ {nodes} }}", functions=functions), [x]

    endless = '<domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }'
    short = single("Add", x, x)
    short[0].graph.initializer[0].raw_data = bytes(5)
    expectations = [
        (graph("y = Add(x, a)  a = Neg(y)"), FORMAT, "read before it can be made"),
        (graph("y = Add(x, ghost)"), FORMAT, 'nothing makes the tensor "ghost"'),
        (graph("y = Neg(x)  y = Abs(x)"), FORMAT, '"y" is made twice'),
        (graph("y = Add(x)"), FORMAT, "y (Add): it lacks input 1"),
        (graph("y = Softmax<axis = 1.5>(x)"), FORMAT, "axis must be an integer"),
        (graph("y = local.F(x)", endless), LIMIT, "FOVEA_MAX_NESTING"),
        (graph("y = local.F(x)", endless * 2), FORMAT, "the function F is defined twice"),
        (graph("y = Elu<alpha: float = @a>(x)"), FORMAT, "outside any function"),
        (graph("y = Relu<alpha = 0.5>(x)"), UNSUPPORTED, "Relu with the attribute alpha"),
        (graph("y = Cast<to = 17>(x)"), UNSUPPORTED, "float8e4m3fn"),
        (short, FORMAT, "float32 2x3 holds 5 bytes"),
        (single("MatMul", x, x), SHAPE, "y0 (MatMul): cannot multiply 2x3 by 2x3"),
        (single("Conv", noise(1, 3, 8, 8), noise(4, 2, 3, 3)), SHAPE, "4x2x3x3 do not fit"),
        (single("Reshape", x, [4, 2]), SHAPE, "cannot reshape 2x3 to 4x2"),
        (single("Gather", x, [2], computed=2), SHAPE, "index 2 is outside an axis of 2"),
        (single("Expand", x, [2**40, 2, 3]), LIMIT, "past the limit"),
    ]
    outcomes = run_all(tmp_path, [case for case, _, _ in expectations])
    for outcome, (_, status, words) in zip(outcomes, expectations, strict=True):
        assert words in outcome.message
        assert outcome.status == status, outcome.message


@pytest.mark.parametrize(
    "stored", [np.asfortranarray, lambda x: x.astype(">f4")], ids=["fortran", "big-endian"]
)
def test_arrays_in_other_layouts(fovea, save, stored):
    model, x = save("g (float[2,3,4] x) => (float[2,3,4] y) { y = Neg(x) }"), noise(2, 3, 4)
    np.testing.assert_array_equal(run(fovea, model, [stored(x)])[0], -x)


def test_the_example_operator(save, tmp_path):
    model = save("""g (float[N,3] x) => (float[N,3] y) {
        a = Relu(x)
        b = local.ScaledTanh<alpha = 2.0, beta = 0.5>(a)
        y = Neg(b)
    }""")
    x = noise(5, 3)
    np.save(tmp_path / "x.npy", x)
    Program("example_operator")(model, tmp_path / "x.npy", tmp_path / "y.npy")
    expected = -2 * np.tanh(np.maximum(x, 0) / 2)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=2e-3)  # FP16 on a GPU


def test_the_list_of_operators_is_current():
    page = ROOT / "docs" / "operators.md"
    if not page.parent.exists():
        pytest.skip("a bundle has no docs")
    assert page.read_text() == Program("list_operators")().stdout
