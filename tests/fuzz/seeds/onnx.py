"""Tiny ONNX models: every operator, the patterns that passes look for, and chains of them."""

import dataclasses
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import test_onnx_operators as families
from batch import parse
from onnx import helper, numpy_helper
from protobuf_text import field
from test_nms_nodes import BATCHED, EFFICIENT
from test_onnx_operators import f32, floats, i64

import workloads
from quantise import FORMS, quantise

SHAPE = (1, 4, 4, 6)
X = "x"


@dataclasses.dataclass(eq=False)
class Node:
    op: str
    inputs: tuple
    outputs: int
    attributes: dict


def n(op, *inputs, outputs=1, **attributes):
    """An input is X, a Node (its first output), an array or a number, or None if absent."""
    return Node(op, inputs, outputs, attributes)


def model_of(last, opset=21, shape=SHAPE, dtype=np.float32):
    nodes, weights, names = [], [], {}

    def name_of(value):
        if value is None or isinstance(value, str):
            return value or ""
        if not isinstance(value, Node):
            array = np.asarray(value, np.float32 if isinstance(value, float) else None)
            array = array.astype(dtype) if array.dtype == np.float32 else array
            weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
            return weights[-1].name
        if value not in names:
            inputs = [name_of(operand) for operand in value.inputs]
            names[value] = [f"t{len(nodes)}" + "_" * i for i in range(value.outputs)]
            nodes.append(helper.make_node(value.op, inputs, names[value], **value.attributes))
        return names[value][0]

    name_of(last)
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = [helper.make_tensor_value_info(X, kind, shape)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in names[last]]
    graph = helper.make_graph(nodes, "g", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Dropout Elu Erf Exp Expm1 Floor
    Gelu HardSigmoid HardSwish Identity LeakyRelu Log Log1p Mish Neg Reciprocal Round Selu Shrink
    Sign Sin Sinh Softplus Softsign Sqrt Swish Tan ThresholdedRelu
    Hardmax LogSoftmax LpNormalization MeanVarianceNormalization Relu Sigmoid Softmax Tanh Trilu"""
BINARY = "Add Div Max Mean Min Mul Pow PRelu Sub Sum"
REDUCE = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
ZERO, SCALE = np.uint8(120), 0.05


def conv(x, size=3, out=4, group=1, **window):
    window = {"pads": [size // 2] * 4, "strides": [1, 1], "dilations": [1, 1]} | window
    return n("Conv", x, floats(out, 4 // group, size, size), floats(out), group=group, **window)


def ints(x, to=7):
    return n("Cast", x, to=to)


def levels(x):
    return n("QuantizeLinear", x, SCALE, ZERO), SCALE, ZERO


def rounded(x):
    return n("DequantizeLinear", *levels(x))


def int8(*shape):
    return (floats(*shape) * 30).astype(np.int8), SCALE, np.int8(0)


def keeping_the_shape(x):
    """What may follow anything else here."""
    yield from (n(op, x) for op in UNARY.split())
    yield from (n(op, x, floats(4, 1, 1)) for op in BINARY.split())
    yield from (conv(x), conv(x, 1), conv(x, 3, group=4), conv(x, 5, group=2), rounded(x))
    yield n("Add", conv(x), x)
    yield n("Add", conv(x, 1), conv(x, 1))
    yield n("Conv", n("Pad", x, i64(0, 0, 1, 1, 0, 0, 1, 1), 0.0), floats(4, 4, 3, 3))
    yield rounded(n("Conv", rounded(x), n("DequantizeLinear", *int8(4, 4, 1, 1))))
    yield n("ConvTranspose", x, floats(4, 4, 3, 3), pads=[1] * 4, strides=[1, 1], group=1)
    yield n("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[1, 1], dilations=[1, 1])
    yield n("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1, ceil_mode=0)
    yield n("BatchNormalization", x, *abs(floats(4, 4)), epsilon=0.01)
    yield n("InstanceNormalization", x, *floats(2, 4))
    yield n("GroupNormalization", x, *floats(2, 4), num_groups=2)
    yield n("LayerNormalization", x, *floats(2, 6), axis=-1)
    yield n("RMSNormalization", x, floats(6), axis=3)
    yield n("LRN", x, size=3, alpha=0.1)
    yield n("MatMul", x, floats(6, 6))
    yield n("Clip", x, 0.0, 6.0)
    yield n("Transpose", x, perm=[0, 2, 1, 3])
    yield n("Reshape", n("Flatten", x, axis=2), n("Shape", x, start=0))
    yield n("Squeeze", n("Unsqueeze", x, i64(2)), i64(2))
    yield n("Concat", *(n("Slice", x, i64(a), i64(a + 2), i64(1), i64(1)) for a in (0, 2)), axis=1)
    yield n("Slice", x, i64(-1), i64(-9), i64(3), i64(-1))
    yield n("DepthToSpace", n("SpaceToDepth", x, blocksize=2), blocksize=2, mode="CRD")
    yield n("Gather", x, i64(3, 1, 0, 2), axis=2)
    yield n("Where", n("Less", x, 0.5), x, 1.0)
    yield n("CastLike", n("Cast", x, to=11), x)
    yield n("CumSum", x, i64(2), exclusive=1, reverse=1)
    yield n("Mul", x, n("Sigmoid", x))
    yield n("Mul", x, n("Sigmoid", conv(n("GlobalAveragePool", x), 1)))
    yield n("Mul", x, n("Div", n("Clip", n("Add", x, 3.0), 0.0, 6.0), 6.0))
    yield n("Mul", n("Mul", x, n("Add", n("Erf", n("Div", x, 2**0.5)), 1.0)), 0.5)
    yield n("Sub", x, n("Log", n("ReduceSum", n("Exp", x), i64(1))))
    centred = n("Sub", x, n("ReduceMean", x, i64(-1)))
    deviation = n("Sqrt", n("Add", n("ReduceMean", n("Pow", centred, 2.0), i64(-1)), 1e-5))
    yield n("Add", n("Mul", n("Div", centred, deviation), floats(6)), floats(6))
    scores = n("Mul", n("MatMul", x, n("Transpose", x, perm=[0, 1, 3, 2])), 0.4)
    yield n("MatMul", n("Softmax", n("Add", scores, floats(4, 4)), axis=-1), x)
    yield n("Attention", x, x, x, floats(4, 4), is_causal=1, softcap=0.0)


def changing_the_shape(x):
    yield from (n(f"Reduce{op}", x, i64(1, 3), keepdims=1) for op in REDUCE.split())
    yield from (n(op, x, axis=1, keepdims=0) for op in ("ArgMax", "ArgMin"))
    yield from (n(op, x) for op in ("IsInf", "IsNaN", "Size", "NonZero"))
    yield from (n(op, x) for op in ("GlobalLpPool", "GlobalMaxPool"))
    yield from (n(op, x, 0.5) for op in ("Equal", "Greater", "GreaterOrEqual", "LessOrEqual"))
    yield from (n(op, ints(x, 9), n("Not", ints(x, 9))) for op in ("And", "Or", "Xor"))
    for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Mod", "Div", "Pow"):
        yield n(op, n("BitwiseNot", ints(x)), i64(3))
    yield n("BitShift", ints(x, 2), np.uint8(1), direction="LEFT")
    yield conv(x, 3, 17, strides=[2, 2])
    yield n("ConvTranspose", x, floats(4, 2, 2, 3), strides=[2, 2], output_padding=[1, 0])
    yield n("Conv", n("Unsqueeze", x, i64(2)), floats(2, 4, 2, 1, 3), pads=[1] * 6)
    yield n("LpPool", x, kernel_shape=[2, 2], strides=[2, 1], p=2)
    yield n("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], storage_order=0, outputs=2)
    yield n("MaxUnpool", x, n("Abs", ints(x)), kernel_shape=[2, 2], strides=[2, 2])
    yield n("Resize", x, None, f32(1, 1, 2, 2), mode="linear")
    yield n("Resize", x, None, None, i64(3, 9), axes=[2, 3], keep_aspect_ratio_policy="not_larger")
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "axes": [3]}
    yield n("Resize", x, f32(0.2, 1.3), None, i64(5), mode="cubic", antialias=1, **crop)
    yield n("Gemm", n("Flatten", x, axis=3), floats(5, 6), floats(5), transB=1, alpha=0.5)
    yield n("Einsum", x, floats(6, 2), floats(2, 3), equation="...ij,jk,kl->...il")
    yield n("Split", x, i64(1, 3), axis=1, outputs=2)
    yield n("Tile", x, i64(1, 2, 1, 2))
    yield n("Expand", x, i64(2, 1, 1, 1, 1))
    yield n("Pad", x, i64(1, -1, 2, 3), None, i64(2, 3), mode="reflect")
    yield n("CenterCropPad", x, i64(3, 8), axes=[2, 3])
    yield n("ConstantOfShape", n("Shape", x), value=numpy_helper.from_array(i64(2)))
    yield n("Add", x, n("Constant", value_floats=[1.0]))
    yield n("EyeLike", n("Flatten", x), k=1)
    yield n("Range", i64(0), n("Size", x), i64(7))
    yield n("OneHot", ints(x), i64(3), f32(0, 1), axis=1)
    yield n("CumProd", x, i64(-1))
    yield n("TopK", x, i64(2), axis=2, outputs=2)
    yield n("Unique", x, axis=1, outputs=4)
    yield conv(
        n("Compress", x, n("Greater", n("ReduceSum", x, i64(0, 1, 2), keepdims=0), 6.0), axis=3)
    )
    yield n("GatherElements", x, ints(x), axis=3)
    yield n("GatherND", x, i64(1, 2, 3, 0).reshape(1, 2, 2), batch_dims=1)
    yield from (n(op, x, ints(x), x, axis=2) for op in ("Scatter", "ScatterElements"))
    yield n("ScatterND", x, i64(0, 1, 0, 3).reshape(2, 2), floats(2, 4, 6), reduction="add")
    yield n("ReverseSequence", x, i64(3), batch_axis=0, time_axis=1)
    yield n("GridSample", x, n("AffineGrid", floats(1, 2, 3), i64(1, 4, 3, 3)), align_corners=1)
    yield n("RoiAlign", x, f32(0, 1, 3, 2.5)[None], i64(0), output_width=2, sampling_ratio=2)
    yield n("MaxRoiPool", x, f32(0, 0, 1, 3, 2.5)[None], pooled_shape=[2, 2], spatial_scale=1.0)
    yield n("DeformConv", x, floats(2, 4, 1, 2), floats(1, 4, 4, 5), floats(2), offset_group=1)
    yield n("Col2Im", n("Reshape", x, i64(1, 4, 24)), i64(5, 7), i64(2, 2), strides=[1, 1])
    rows = n("Reshape", x, i64(1, 4, 24))
    yield n("Attention", rows, rows, rows, q_num_heads=2, kv_num_heads=2, outputs=4)
    yield n("Attention", x, x, x, np.ones((4, 3), bool), None, None, i64(3))

    boxes, scores = (n("Reshape", x, shape) for shape in (i64(1, 24, 4), i64(1, 4, 24)))
    found = n("NonMaxSuppression", boxes, scores, i64(3), f32(0.5), f32(0.1), center_point_box=0)
    yield n("Gather", boxes, found, axis=1)
    yield n("EfficientNMS_TRT", boxes, boxes, floats(1, 24, 4), outputs=4, **EFFICIENT)
    for op in ("BatchedNMS_TRT", "BatchedNMSDynamic_TRT"):
        yield n(op, n("Unsqueeze", boxes, i64(2)), boxes, outputs=4, **BATCHED | {"numClasses": 4})

    q, result = levels(x), (SCALE, ZERO)
    yield n("DynamicQuantizeLinear", x, outputs=3)
    yield n("QuantizeLinear", x, abs(floats(1, 4, 4, 3)), axis=3, block_size=2, output_dtype=3)
    yield n("Cast", n("ConvInteger", q[0], int8(2, 4, 3, 3)[0], ZERO), to=1)
    yield n("MatMulInteger", q[0], int8(6, 2)[0], ZERO, np.int8(1))
    yield n("QLinearConv", *q, *int8(2, 4, 3, 3), *result, np.int32([5, 7]))
    yield n("QLinearMatMul", *q, *int8(6, 2), *result)
    yield n("QGemm", *levels(n("Flatten", x, axis=3)), *int8(6, 2), np.int32([5, 7]), *result)
    yield from (n(f"QLinear{op}", *q, *q, *result) for op in ("Add", "Mul"))
    for op in ("GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"):
        yield n(f"QLinear{op}", *q, *result)
    yield n("QLinearAveragePool", *q, *result, kernel_shape=[2, 2])
    yield n("QLinearConcat", *result, *q, *q, axis=1)


def rarer_patterns(x):
    """What only some pass looks for."""
    yield n("Add", *(n("Conv", n("Relu", conv(x, 1, 8)), floats(2, 8, 1, 1)) for _ in range(2)))
    yield n("Attention", x, x, x, floats(4, 4))
    flat = n("Reshape", x, i64(4, 4, 6))
    keys = n("Reshape", n("Transpose", flat, perm=[0, 2, 1]), i64(1, 4, 6, 4))
    scores = n("Add", n("Reshape", n("MatMul", x, keys), i64(2, 2, 4, 4)), floats(2, 4, 4))
    weights = n("Softmax", n("Reshape", scores, i64(1, 4, 4, 4)))
    yield n("MatMul", n("Where", n("IsNaN", weights), 0.0, weights), x)
    cubic = n("Add", x, n("Mul", n("Pow", x, 3.0), 0.044715))
    yield n("Mul", n("Mul", x, 0.5), n("Add", n("Tanh", n("Mul", cubic, 0.7978846)), 1.0))
    yield n("Einsum", x, x, equation="bhid,bhjd->bhji")
    yield n("Mul", n("BatchNormalization", conv(x), *abs(floats(4, 4))), floats(4, 1, 1))

    clip = n("Reshape", x, i64(1, 2, 2, 4, 6))
    for size in (1, 3):
        y = n("Conv", clip, floats(2, 2, 3, size, size), pads=[1, size // 2, size // 2] * 2)
        yield n("Add", n("PRelu", y, floats(2, 1, 1, 1)), clip)
    yield n("ConvTranspose", clip, floats(2, 1, 2, 2, 3), floats(2), strides=[2, 1, 2], group=2)
    yield n("AveragePool", clip, kernel_shape=[2, 2, 3], strides=[1, 2, 2], ceil_mode=1)
    yield n("MaxPool", n("Conv", flat, floats(3, 4, 2), auto_pad="SAME_LOWER"), kernel_shape=[2])
    last = n(
        "Transpose", n("ConvTranspose", x, floats(4, 4, 2, 2), strides=[2, 2]), perm=[0, 2, 3, 1]
    )
    yield n("Relu", n("Add", n("Mul", last, floats(4)), floats(4)))

    boxes, scores = (n("Reshape", x, shape) for shape in (i64(1, 24, 4), i64(1, 4, 24)))
    found = n("NonMaxSuppression", boxes, scores, i64(2), f32(0.5), center_point_box=1)
    regions = n("Gather", n("Squeeze", boxes), n("Gather", found, np.int64(2), axis=1))
    heads = n("RoiAlign", x, regions, n("Gather", found, np.int64(0), axis=1), output_height=2)
    pooled = n("Flatten", n("GlobalAveragePool", n("Relu", conv(heads))))
    yield n("Softmax", n("Gemm", pooled, floats(3, 4), floats(3), transB=1))
    yield n("Unique", n("Mul", ints(x), i64(2**60)), sorted=0, outputs=4)

    def integer_conv(y):
        return n("Conv", rounded(y), n("DequantizeLinear", *int8(4, 4, 3, 3)), pads=[1] * 4)

    signed = SCALE, np.int8(3)
    moved = n("Transpose", n("QuantizeLinear", x, *signed), perm=[0, 2, 1, 3])
    yield integer_conv(n("DequantizeLinear", moved, *signed))
    yield integer_conv(n("Pad", rounded(x), i64(0, 0, 1, 1, 0, 0, 1, 1)))
    yield integer_conv(n("MaxPool", rounded(conv(x)), kernel_shape=[2, 2]))
    yield rounded(n("Add", rounded(n("Relu", rounded(integer_conv(x)))), rounded(x)))


def wide_layers():
    """Enough channels for every kernel. The weights follow the input, so any size may change."""

    def layer(op, x, out, size, **window):
        channels = n("Shape", x, start=1, end=2)
        depthwise = out is None
        sides = [channels, i64(1)] if depthwise else [i64(out), channels]
        shape = n("Concat", *sides[:: 1 if op == "Conv" else -1], i64(size, size), axis=0)
        weights = n("Expand", 0.5, shape)
        window = {"pads": [size // 2] * 4, "strides": [1, 1], "dilations": [1, 1]} | window
        return n("Relu", n(op, x, weights, group=16 if depthwise else 1, **window))

    for channels in (3, 16):
        x = layer("Conv", X, 16, 3)
        for last in (
            n("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=0),
            layer("Conv", layer("Conv", layer("Conv", x, 16, 1), None, 3), 8, 1),
            n("Add", layer("Conv", x, 16, 3), x),
            layer("Conv", n("Concat", layer("Conv", x, 8, 1), x, axis=1), 1, 3, strides=[2, 2]),
            layer("ConvTranspose", x, 4, 4, strides=[2, 2]),
        ):
            yield model_of(last, shape=(1, channels, 9, 10))


def quantised():
    def topology(net):
        x = net.pool(net.conv(workloads.INPUT, 8, 3), 2, 2)
        x = net.op("Relu", net.op("Add", net.conv(net.conv(x, 8, 3, group=8), 8, 1, act=None), x))
        return [net.conv(net.concat(x, x), 4, 1, act="Sigmoid")]

    with tempfile.TemporaryDirectory() as folder:
        for form in FORMS:
            model = workloads.generate(topology, [1, 3, 6, 6])
            yield onnx.load(quantise(model, Path(folder) / "model.onnx", form))


def with_listed_numbers():
    """Constants whose elements are lists of varints, and not raw bytes."""
    for kind in ("float16", "bfloat16", "double", "uint8", "uint64", "bool"):
        yield parse(f"""g (float[2] x) => (float[2] y) {{
            c = Constant<value = {kind}[2] {{1, 0}}>()
            real = Cast<to = 1>(c)
            y = Add(x, real)
        }}""")


def models():
    yield from map(model_of, [*keeping_the_shape(X), *changing_the_shape(X), *rarer_patterns(X)])
    random = np.random.default_rng(0)
    for shape, dtype in itertools.product((SHAPE, ("n", 4, "h", 6)), (np.float32, np.float16)):
        for _ in range(15):
            x = conv(X)
            for _ in range(3):
                x = random.choice([*keeping_the_shape(x)][len(UNARY.split()) - 10 :])
            yield model_of(random.choice([*changing_the_shape(x)]), shape=shape, dtype=dtype)
    for family in (families.old_opsets, families.products, families.graphs):
        yield from (model for model, _ in family())
    for family in (families.resizing, families.convolving, families.sampling, families.recurrent):
        yield from (model for model, _ in list(family())[::3])
    yield from wide_layers()
    yield from quantised()
    yield from with_listed_numbers()


def with_external_data():
    model = model_of(conv(X))
    data = b""
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(
            tensor, "weights.bin", len(data), len(tensor.raw_data)
        )
        data += tensor.raw_data
        tensor.ClearField("raw_data")
    return model.SerializeToString() + field(99, data)


if __name__ == "__main__":
    seeds = [with_external_data()]
    for model in models():
        model.graph.name = "g"
        seeds.append(model.SerializeToString())
    for number, seed in enumerate(seeds):
        Path(sys.argv[1], str(number)).write_bytes(seed)
