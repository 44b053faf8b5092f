"""What the node tests leave out, against ONNX Runtime: old opsets, odd sizes, constant operands."""

from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
from batch import OK, difference, parse, run_all, single
from helpers import run

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def f32(*values):
    return np.array(values, np.float32)


def i64(*values):
    return np.array(values, np.int64)


def resizing():
    coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    modes = [{"mode": "linear"}, {"mode": "cubic"}] + [{"nearest_mode": r} for r in roundings]
    targets = [(None, i64(1, 2, 33, 1)), (None, i64(1, 2, 21, 6)), (f32(1, 1, 0.7, 2.5),)]
    for how, mode, target in product(coordinates, modes, targets):
        x = floats(1, 2, 10, 14)
        yield single("Resize", x, None, *target, coordinate_transformation_mode=how, **mode)
    for mode in ("linear", "cubic"):
        yield single(
            "Resize", floats(1, 2, 31, 17), None, None, i64(1, 2, 7, 9), mode=mode, antialias=1
        )
    for mode in ("nearest", "linear"):
        yield single("Upsample", floats(1, 2, 5, 7), mode=mode, scales=[1.0, 1, 2, 3], opset=7)
        yield single("Upsample", floats(1, 2, 5, 7), f32(1, 1, 1.5, 2), mode=mode, opset=9)
        yield single("Resize", floats(1, 2, 9, 7), f32(1, 1, 0.6, 2.2), mode=mode, opset=10)


def pooling():
    for size, stride, pads, ceil in product((6, 7), (2, 3), ([0] * 4, [1, 0, 2, 1]), (0, 1)):
        x = floats(2, 3, size, size + 3)
        window = {"kernel_shape": [3, 3], "strides": [stride] * 2, "pads": pads, "ceil_mode": ceil}
        yield single("MaxPool", x, outputs=2, **window)
        yield single("AveragePool", x, opset=19, **window)
        yield single("AveragePool", x, opset=19, count_include_pad=1, **window)
    dilated = {"kernel_shape": [3, 2], "dilations": [2, 1], "strides": [1, 3], "pads": [1, 0, 1, 1]}
    yield single(
        "AveragePool", floats(1, 2, 7, 9), opset=19, ceil_mode=1, count_include_pad=1, **dilated
    )
    for pad in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        yield single(
            "MaxPool", floats(1, 2, 8, 7), kernel_shape=[3, 2], strides=[2, 2], auto_pad=pad
        )
    yield single(
        "MaxPool", floats(1, 2, 8), kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1
    )
    yield single("MaxPool", floats(1, 2, 2, 2), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)


def convolving():
    for spatial, group, stride, dilation in product((1, 2, 3), (1, 2), (1, 2), (1, 2)):
        x, kernel = floats(2, 4, *[7, 6, 5][:spatial]), [3, 2, 2][:spatial]
        window = {"strides": [stride] * spatial, "dilations": [dilation] * spatial, "group": group}
        window["pads"] = [1, 0, 0, 1, 1, 0][: 2 * spatial]
        yield single("Conv", x, floats(6, 4 // group, *kernel), floats(6), **window)
        window["output_padding"] = [stride - 1] * spatial
        yield single("ConvTranspose", x, floats(4, 6 // group, *kernel), floats(6), **window)
    for pad, size in product(("SAME_UPPER", "SAME_LOWER", "VALID"), (2, 3, 4)):
        x, weights = floats(1, 3, 8, 7), floats(3, 3, size, size)
        yield single("Conv", x, weights, strides=[2, 2], auto_pad=pad)
        yield single("ConvTranspose", x, weights, strides=[2, 2], auto_pad=pad)
    for shape in ([16, 14], [17, 15], [15, 14]):
        x, weights = floats(1, 3, 8, 7), floats(3, 2, 3, 3)
        yield single("ConvTranspose", x, weights, strides=[2, 2], output_shape=shape)


def old_opsets():
    x = floats(2, 3, 4, 5)
    for op, axis in product(("Softmax", "LogSoftmax", "Hardmax"), ({}, {"axis": 2})):
        yield single(op, x, opset=11, **axis)
    yield single("Clip", x, min=-0.5, opset=7)
    yield single("Pad", x, pads=[0, 0, 1, 2, 0, 0, 2, 0], value=1.5, opset=7)
    yield single("Slice", x, starts=[1, -3], ends=[9, -1], axes=[1, 3], opset=9)
    yield single("Split", x, axis=3, split=[2, 3], outputs=2, opset=11)
    yield single("Squeeze", x[:1], axes=[0], opset=11)
    yield single("Unsqueeze", x, axes=[1, -1], opset=11)
    yield single("ReduceSum", x, axes=[1, 3], keepdims=0, opset=11)
    yield single("TopK", x, k=2, axis=2, outputs=2, opset=9)
    yield single("BatchNormalization", x, *floats(3, 3), floats(3) ** 2, spatial=1, opset=7)
    yield single("GroupNormalization", floats(2, 6, 3, 3), floats(2), floats(2), num_groups=2)
    yield single("GridSample", x, floats(2, 3, 3, 2), mode="bilinear", opset=16)
    yield single("RoiAlign", x, f32(0, 1, 3, 2.5)[None], i64(1), output_width=2, opset=10)


def sampling():
    paddings = ("zeros", "border", "reflection")
    for mode, padding, align in product(("nearest", "linear", "cubic"), paddings, (0, 1)):
        options = {"mode": mode, "padding_mode": padding, "align_corners": align}
        yield single("GridSample", floats(2, 3, 5, 6), floats(2, 4, 7, 2), opset=20, **options)
    regions = f32(-3, -2, 4, 5, 2.5, 1, 30, 9, 4, 4, 4, 4).reshape(3, 4)
    for mode, ratio in product(("avg", "max"), (0, 2)):
        options = {"mode": mode, "sampling_ratio": ratio, "output_height": 2, "output_width": 3}
        yield single("RoiAlign", floats(2, 3, 8, 9), regions, i64(0, 1, 1), opset=16, **options)
    regions = np.hstack([f32(0, 1, 1, 0)[:, None], [*regions, f32(20, 20, 12, 30)]])
    for scale, bins in product((1.0, 0.5), ([2, 3], [7, 7])):
        options = {"pooled_shape": bins, "spatial_scale": scale, "computed": 2}
        yield single("MaxRoiPool", floats(2, 3, 8, 9), regions, **options)
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield single("Pad", floats(2, 5, 6), i64(0, 2, -1, 0, 3, 2), mode=mode, opset=19)


def selecting():
    x = np.round(floats(2, 101, 3) * 4)  # with many ties
    for k, largest in product((1, 7, 50, 51, 101), (0, 1)):
        yield single("TopK", x, i64(k), axis=1, largest=largest, outputs=2)
    boxes, scores = RANDOM.random((2, 200, 4), np.float32), RANDOM.random((2, 3, 200), np.float32)
    for centred, most in product((0, 1), (5, 1000)):
        limits = i64(most), f32(0.4), f32(0.3)
        yield single(
            "NonMaxSuppression", boxes, scores, *limits, center_point_box=centred, computed=2
        )


def products():
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("bmchw,bnmc->bmhwn", (2, 3, 4, 5, 6), (2, 7, 3, 4)),
        ("bhwc,hkc->bhwk", (2, 3, 4, 5), (3, 6, 5)),
        ("...ij,...jk", (2, 1, 3, 4), (2, 5, 4, 6)),
        ("i,j->ji", (3,), (4,)),
        ("ij,jk->k", (3, 4), (4, 5)),
        ("ij, jk, kl -> li", (2, 3), (3, 4), (4, 5)),
    ]:
        yield single("Einsum", *[floats(*s) for s in shapes], equation=equation, computed=2)


def recurrent():
    lengths = np.array([4, 2, 3], np.int32)
    for (op, gates), direction in product(
        (("RNN", 1), ("GRU", 3), ("LSTM", 4)), ("forward", "reverse", "bidirectional")
    ):
        ways, rows = 1 + (direction == "bidirectional"), 5 * gates
        weights = floats(ways, rows, 2), floats(ways, rows, 5) / 2, floats(ways, 2 * rows)
        inputs = floats(4, 3, 2), *weights, lengths, floats(ways, 3, 5)
        common = {"hidden_size": 5, "direction": direction, "outputs": 2}
        yield single(op, *inputs, **common)
        if op == "GRU":
            yield single(op, *inputs, linear_before_reset=1, **common)
        if op == "LSTM":
            functions = ["HardSigmoid", "Tanh", "Relu"] * ways
            slopes = {"activation_alpha": [0.3] * ways, "activation_beta": [0.4] * ways}
            cell = floats(ways, 3, 5), floats(ways, 15)
            yield single(op, *inputs, *cell, activations=functions, **slopes, **common)


def graphs():
    def case(text, *inputs, functions=""):
        return parse(text, functions=functions), list(inputs)

    for position in (0, 2, -1):
        yield case(
            f"""picks (float[2,7] x) => (float[?,?] a, float[?,?] b, float[?] c) {{
                at = Constant<value_int = {position}>()
                each = Constant<value_int = 3>()
                sizes = Constant<value_ints = [1, 4, 2]>()
                equal = SplitToSequence<axis = 1>(x, each)
                uneven = SplitToSequence<axis = -1>(x, sizes)
                columns = SplitToSequence<axis = 1, keepdims = 0>(x)
                a = SequenceAt(equal, at)
                b = SequenceAt(uneven, at)
                c = SequenceAt(columns, at)
            }}""",
            floats(2, 7),
        )
    for turns in (0, 1, 9):
        yield case(
            """nested (float[3] x, int64 turns) => (float[3] y, float[?,3] all) {
                go = Constant<value = bool {1}>()
                twice = Add(x, x)
                y, all = Loop(turns, go, x) <body = body (int64 i, bool c, float[3] v)
                                                       => (bool more, float[3] w, float[3] seen) {
                    two = Constant<value_int = 2>()
                    early = Less(i, two)
                    w = If(early) <then_branch = a () => (float[3] p) { p = Add(v, twice) },
                                   else_branch = b () => (float[3] q) { q = Mul(v, x) }>
                    more = LessOrEqual(i, two)
                    seen = Neg(w)
                }>
            }""",
            floats(3),
            np.array(turns),
        )
    yield case(
        """scans (float[3] s, float[3,4] x) => (float[3] y, float[3,4] all) {
            y, all = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1],
                                 scan_input_directions = [1], scan_output_axes = [1],
                                 scan_output_directions = [1],
                                 body = body (float[3] a, float[3] b) => (float[3] c, float[3] d) {
                c = Add(a, b)
                d = Mul(c, s)
            }>
        }""",
        floats(3),
        floats(3, 4),
    )
    yield case(
        """calls (float[4] x) => (float[4] y) {
            t = local.Outer<slope = 0.25>(x)
            y = local.Inner(t)
        }""",
        floats(4),
        functions="""
            <domain: "local", opset_import: ["": 18]>
            Inner <leak: float = 0.5> (x) => (y) {
                one = Constant<value = float {1}>()
                t = Sub(x, one)
                y = LeakyRelu<alpha: float = @leak>(t)
            }
            <domain: "local", opset_import: ["": 18, "local": 1]>
            Outer <slope> (x) => (y) { y = local.Inner<leak: float = @slope>(x) }""",
    )


def oracle(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {p.name: x for p, x in zip(model.graph.input, inputs, strict=True)})


@pytest.mark.parametrize(
    "family",
    [resizing, pooling, convolving, old_opsets, sampling, selecting, products, recurrent, graphs],
)
def test_agrees_with_onnx_runtime(family, device, tmp_path):
    cases = list(family())
    faults = []
    for case, outcome in zip(cases, run_all(tmp_path, cases, device), strict=True):
        fault = outcome.message
        if outcome.status == OK:
            fault = difference(outcome.outputs, oracle(*case), rtol=1e-4, atol=2e-5)
        if fault:
            faults.append(f"{case[0].graph.name}: {fault}")
    assert not faults, "\n".join(faults)


def test_what_the_ir_allows_beside_the_operators(tmp_path):
    """Before IR version 4 a subgraph lists its weights as inputs; "__" starts a tool's note."""
    weight = "<float[2] w = {1, 10}>"
    loop = parse(f"""g (float[2] x) => (float[2] y) {{
        turns = Constant<value = int64 {{3}}>()
        y = Loop(turns, , x) <body = b (int64 i, bool c, float[2] v, float[2] w)
                                       => (bool d, float[2] s) {weight} {{
            d = Identity(c)
            s = Add(v, w)
        }}>
    }}""")
    scan = parse(f"""g (float[1,2] x) => (float[1,2] y) {{
        y = Scan(x) <num_scan_inputs = 1,
                     body = b (float[2] v, float[2] w) => (float[2] s) {weight} {{ s = Add(v, w) }}>
    }}""")
    loop.ir_version = scan.ir_version = 3
    x = f32(1, 2)
    cases = [(loop, [x]), (scan, [x[None]]), single("Neg", x, __origin="a tool")]
    for outcome, y in zip(run_all(tmp_path, cases), ([4, 32], [[2, 12]], [-1, -2]), strict=True):
        assert outcome.status == OK, outcome.message
        assert outcome.outputs[0].tolist() == y


def test_integers_past_2_to_the_53_stay_exact(tmp_path):
    """Against NumPy, as ONNX Runtime rounds some of these too."""
    edge = np.int64(2**53)
    x = np.array([[edge, edge + 1, 7, edge + 1], [-edge, 2**63 - 1, -edge - 1, 2**63 - 2]])
    huge = np.array([2**64 - 2, 1, 2**64 - 1], np.uint64)
    order = np.argsort(x, axis=1, kind="stable")
    checks = [
        (single("TopK", x, i64(4), largest=0, outputs=2), [np.sort(x), order]),
        (single("ArgMax", x, axis=1, keepdims=0), [x.argmax(1)]),
        (single("ArgMin", x, axis=1, keepdims=0), [x.argmin(1)]),
        (single("ArgMax", huge, keepdims=0), [huge.argmax()]),
        (single("Unique", x), [np.unique(x)]),
        (single("ReduceMax", x, i64(1), keepdims=0), [x.max(1)]),
        (single("ReduceMax", huge, keepdims=0), [huge.max()]),
        (single("ReduceMin", x, i64(0)), [x.min(0, keepdims=True)]),
        (single("ReduceMin", x[:, :0], i64(1), keepdims=0), [i64(2**63 - 1, 2**63 - 1)]),
        (single("ReduceSum", x[:1], i64(1), keepdims=0), [x[:1].sum(1)]),
        (single("ReduceProd", np.full(5, 4097), keepdims=0), [np.int64(4097**5)]),
        (single("Clip", x, -edge - 1, edge), [x.clip(-edge - 1, edge)]),
        (single("Range", edge + 1, edge + 6, np.int64(1)), [edge + np.arange(1, 6)]),
        (single("Range", edge + 5, edge, np.int64(-2)), [edge + i64(5, 3, 1)]),
    ]
    outcomes = run_all(tmp_path, [case for case, _ in checks])
    for ((model, _), expected), outcome in zip(checks, outcomes, strict=True):
        assert outcome.status == OK, outcome.message
        assert difference(outcome.outputs, expected, 0, 0) is None, model.graph.name


def test_follows_the_specification_where_onnx_runtime_does_not(tmp_path):
    twice = single("Softmax", np.zeros((1, 2, 2), np.float32), opset=11)
    twice[0].opset_import.add(domain="ai.onnx", version=13)
    checks = [
        (single("OneHot", i64(-1, 1), i64(2), f32(0, 1), opset=9), f32(0, 0, 0, 1).reshape(2, 2)),
        (single("Reshape", floats(0, 2, 3), i64(0, -1)), floats(0, 6)),
        (twice, np.full((1, 2, 2), 0.5, np.float32)),
    ]
    outcomes = run_all(tmp_path, [case for case, _ in checks])
    for ((model, _), expected), outcome in zip(checks, outcomes, strict=True):
        assert outcome.status == OK, outcome.message
        assert difference(outcome.outputs, [expected], 0, 0) is None, model.graph.name


@pytest.mark.parametrize("family", [products, recurrent, graphs])
def test_survives_an_engine_file(fovea, family, tmp_path):
    """These have attributes that are text, nested structs and subgraphs."""
    for model, inputs in list(family())[-4:]:
        onnx.save(model, tmp_path / "model.onnx")
        fovea("build", tmp_path / "model.onnx", "-o", tmp_path / "model.fovea", "--tune=off")
        outputs = run(fovea, tmp_path / "model.fovea", inputs, "--precision=fp32")
        assert not difference(outputs, oracle(model, inputs), rtol=1e-4, atol=2e-5)


# Each takes x [1, 4, 6], and `at`, the places of its three largest values along the last axis.
ROW_GRAPHS = {
    "top_k": "y = Identity(best)",
    "gather_elements": "y = GatherElements<axis = -1>(x, at)",
    "gather_from_shared": """table = Constant<value = float[1,1,6] {3, 1, 4, 1, 5, 9}>()
        shape = Constant<value_ints = [1, 4, 6]>()
        rows = Expand(table, shape)
        y = GatherElements<axis = 2>(rows, at)""",
    "gather_on_axis_0": """flat = Constant<value_ints = [12, 2]>()
        pairs = Reshape(x, flat)
        y = Gather(pairs, at)""",
    "gather_nd": "y = GatherND<batch_dims = 2>(x, places)",
    "scatter_nd": """rows = Constant<value = int64[1,2,2] {0, 3, 0, 1}>()
        old = GatherND(x, rows)
        new = Neg(old)
        y = ScatterND(x, rows, new)""",
    "attention": """sizes = Constant<value_ints = [1, 2, 2, 6]>()
        heads = Reshape(x, sizes)
        y = Attention(heads, heads, heads)""",
    "cumsum": "y = CumSum(x, last)",
    "einsum": """w = Constant<value = float[4] {2, 7, 1, 8}>()
        y = Einsum<equation = "aAc, A, aAk -> akc">(x, w, best)""",
    "grid_sample": """sizes = Constant<value_ints = [1, 2, 6, 2]>()
        image = Reshape(x, sizes)
        y = GridSample(image, image)""",
}


@pytest.mark.parametrize("name", ROW_GRAPHS)
def test_a_model_exported_for_one_row_takes_three(fovea, device, tmp_path, name):
    model = parse(
        f"""rows (float[1,4,6] x) => (float[] y) {{
        k = Constant<value_ints = [3]>()
        last = Constant<value_ints = [-1]>()
        best, at = TopK(x, k)
        places = Unsqueeze(at, last)
        {ROW_GRAPHS[name]}
    }}""",
        opset=23,
    )
    onnx.save(model, tmp_path / "model.onnx")
    x = floats(3, 4, 6)
    expected = np.concatenate([oracle(model, [row[None]])[0] for row in x])
    outputs = run(fovea, tmp_path / "model.onnx", [x], f"--device={device}", "--precision=fp32")
    assert difference(outputs, [expected], 1e-4, 1e-5) is None
