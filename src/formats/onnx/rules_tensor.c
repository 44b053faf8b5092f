/* ONNX's operators that make, reshape, cut and index tensors. */
#include "formats/onnx/emit.h"

static void lower_constant(onnx_node *node)
{
    const Onnx__Attribute *tensor = fv_onnx_attribute(node, "value", ONNX_TENSOR);
    const Onnx__Attribute *one_float = fv_onnx_attribute(node, "value_float", ONNX_FLOAT);
    const Onnx__Attribute *one_int = fv_onnx_attribute(node, "value_int", ONNX_INT);
    if (tensor) /* A function's constants serve all of its calls. */
        node->out[0] = fv_onnx_constant(node->scope, tensor->tensor, !node->scope->function);
    else if (one_float)
        node->out[0] = real(node, one_float->real);
    else if (one_int)
        node->out[0] = integer(node, one_int->integer);
    else
        node->out[0] = fv_onnx_list(node, "value_ints", ONNX_INTS,
                                    fv_onnx_list(node, "value_floats", ONNX_FLOATS, NULL));
}

static void lower_constant_of_shape(onnx_node *node)
{
    const Onnx__Attribute *stated = fv_onnx_attribute(node, "value", ONNX_TENSOR);
    fv_value *value = stated ? fv_onnx_constant(node->scope, stated->tensor, false) : real(node, 0);
    node->out[0] =
        expand(node, reshape(node, value, fv_graph_ints(node->graph, NULL, 0)), node->in[0]);
}

/* Constants pass as they are, so that later rules see them as constants. */
static void lower_identity(onnx_node *node)
{
    fv_value *x = node->in[0];
    node->out[0] =
        x && fv_value_is_constant(x) ? x : FV_EMIT(node->graph, &fv_op_identity, NULL, x);
}

static void lower_dropout(onnx_node *node)
{
    double training;
    if (node->in[2] && !(is_number(node->in[2], &training) && training == 0))
        fv_onnx_refuse(node, "in training mode");
    fv_onnx_ignore(node, "ratio");
    fv_onnx_ignore(node, "seed");
    lower_identity(node);
    if (fv_onnx_wants(node, 1)) {
        fv_value *kept = node->opset < 10 ? cast_like(node, real(node, 1), node->in[0])
                                          : cast(node, real(node, 1), FV_BOOL);
        node->out[1] = expand(node, kept, shape_of(node, node->in[0]));
    }
}

static void lower_size(onnx_node *node)
{
    node->out[0] = FV_EMIT(node->graph, &fv_op_reduce, &(fv_reduce_attrs){FV_REDUCE_PROD},
                           shape_of(node, node->in[0]));
}

static void lower_range(onnx_node *node)
{
    fv_onnx_ignore(node, "stash_type"); /* we count in double */
    fv_onnx_lower_directly(node);
}

static void lower_eye_like(onnx_node *node)
{
    const fv_eye_attrs attrs = {fv_onnx_int(node, "k", 0), fv_onnx_type(node, "dtype")};
    node->out[0] = FV_EMIT(node->graph, &fv_op_eye_like, &attrs, node->in[0]);
}

/* Before opset 11 a negative index is out of range, as in TensorFlow, and counts from no end. */
static void lower_one_hot(onnx_node *node)
{
    if (node->opset < 11) {
        fv_value *indices = cast(node, node->in[0], FV_I64);
        fv_value *is_negative = binary(node, FV_LESS, indices, integer(node, 0));
        node->in[0] = where(node, is_negative, integer(node, INT64_MAX), indices);
    }
    fv_onnx_lower_directly(node);
}

static void lower_with_axes(onnx_node *node)
{
    node->out[0] = FV_EMIT(node->graph, node->rule->op, NULL, node->in[0],
                           fv_onnx_list(node, "axes", ONNX_INTS, node->in[1]));
}

static void lower_slice(onnx_node *node)
{
    node->out[0] = FV_EMIT(node->graph, &fv_op_slice, NULL, node->in[0],
                           fv_onnx_list(node, "starts", ONNX_INTS, node->in[1]),
                           fv_onnx_list(node, "ends", ONNX_INTS, node->in[2]),
                           fv_onnx_list(node, "axes", ONNX_INTS, node->in[3]), node->in[4]);
}

static void lower_split(onnx_node *node)
{
    fv_value *sizes = fv_onnx_list(node, "split", ONNX_INTS, node->in[1]);
    fv_split_attrs attrs = {.axis = fv_onnx_int(node, "axis", 0), .parts = node->output_count};
    if (fv_onnx_int(node, "num_outputs", attrs.parts) != attrs.parts)
        fv_onnx_reject(node, "num_outputs differs from its %d outputs", node->output_count);
    for (; attrs.part < attrs.parts; attrs.part++)
        node->out[attrs.part] = FV_EMIT(node->graph, &fv_op_split, &attrs, node->in[0], sizes);
}

static void lower_concat(onnx_node *node)
{
    ONNX_REQUIRE(node, "axis");
    fv_onnx_lower_directly(node);
}

static void lower_pad(onnx_node *node)
{
    fv_pad_attrs attrs = {0};
    fv_onnx_read_fields(node, &fv_op_pad, &attrs);
    const Onnx__Attribute *value = fv_onnx_attribute(node, "value", ONNX_FLOAT);
    node->out[0] = FV_EMIT(node->graph, &fv_op_pad, &attrs, node->in[0],
                           fv_onnx_list(node, "pads", ONNX_INTS, node->in[1]),
                           value ? real(node, value->real) : node->in[2], node->in[3]);
}

/* Negative pads crop. */
static void lower_center_crop_pad(onnx_node *node)
{
    fv_value *axes = fv_onnx_list(node, "axes", ONNX_INTS, NULL);
    fv_value *sizes = shape_of(node, node->in[0]);
    sizes = axes ? gather(node, sizes, 0, axes) : sizes;
    fv_value *growth = binary(node, FV_SUB, cast(node, node->in[1], FV_I64), sizes);
    fv_value *before = binary(node, FV_DIV, growth, integer(node, 2));
    fv_value *pads = JOIN(node, before, binary(node, FV_SUB, growth, before));
    node->out[0] = FV_EMIT(node->graph, &fv_op_pad, NULL, node->in[0], pads, NULL, axes);
}

const onnx_rule fv_onnx_tensor_rules[] = {
    {"CenterCropPad", 2, lower_center_crop_pad},
    {"Concat", FV_ANY_COUNT, lower_concat, &fv_op_concat},
    {"Constant", 0, lower_constant, .limits = "no strings or sparse tensors"},
    {"ConstantOfShape", 1, lower_constant_of_shape},
    {"DepthToSpace", 1, fv_onnx_lower_directly, &fv_op_depth_to_space},
    {"Dropout", 3, lower_dropout, .limits = "training_mode must be absent or a constant false"},
    {"Expand", 2, fv_onnx_lower_directly, &fv_op_expand},
    {"EyeLike", 1, lower_eye_like},
    {"Flatten", 1, fv_onnx_lower_directly, &fv_op_flatten},
    {"Gather", 2, fv_onnx_lower_directly, &fv_op_gather},
    {"GatherElements", 2, fv_onnx_lower_directly, &fv_op_gather_elements},
    {"GatherND", 2, fv_onnx_lower_directly, &fv_op_gather_nd},
    {"Identity", 1, lower_identity},
    {"OneHot", 3, lower_one_hot, &fv_op_one_hot},
    {"Pad", 4, lower_pad},
    {"Range", 3, lower_range, &fv_op_range},
    {"Reshape", 2, fv_onnx_lower_directly, &fv_op_reshape},
    {"ReverseSequence", 2, fv_onnx_lower_directly, &fv_op_reverse_sequence},
    {"Scatter", 3, fv_onnx_lower_directly, &fv_op_scatter_elements},
    {"ScatterElements", 3, fv_onnx_lower_directly, &fv_op_scatter_elements},
    {"ScatterND", 3, fv_onnx_lower_directly, &fv_op_scatter_nd},
    {"Shape", 1, fv_onnx_lower_directly, &fv_op_shape},
    {"Size", 1, lower_size},
    {"Slice", 5, lower_slice},
    {"SpaceToDepth", 1, fv_onnx_lower_directly, &fv_op_space_to_depth},
    {"Split", 2, lower_split},
    {"Squeeze", 2, lower_with_axes, &fv_op_squeeze},
    {"Tile", 2, fv_onnx_lower_directly, &fv_op_tile},
    {"Transpose", 1, fv_onnx_lower_directly, &fv_op_transpose},
    {"Trilu", 2, fv_onnx_lower_directly, &fv_op_triangle},
    {"Unsqueeze", 2, lower_with_axes, &fv_op_unsqueeze},
    {0},
};
