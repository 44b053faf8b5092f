/* Constants, arithmetic, and the operations that move elements. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "formats/uff/node.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/movement.h"
#include "ops/reduce.h"

static fv_value *import_const(fv_uff_node *node)
{
    const fv_dtype dtype = fv_uff_dtype(node);
    const fv_shape shape = fv_uff_shape(node);
    const Uff__Data *values = fv_uff_field(node, "values");
    const size_t size = values ? values->blob.len : 0;
    if (fv_shape_check(&shape, NULL) != FV_OK || size != fv_shape_bytes(&shape, dtype))
        return FV_UFF_FAIL(node, "%zu bytes do not make a %s tensor of %s", size,
                           fv_dtype_name(dtype), fv_shape_text(&shape));
    fv_value *value =
        fv_graph_constant(node->graph, dtype, &shape, size ? values->blob.data : NULL);
    return dtype == FV_F16 ? fv_add_cast(node->graph, value, FV_F32) : value;
}

static fv_value *import_identity(fv_uff_node *node)
{
    return FV_EMIT(node->graph, &fv_op_identity, NULL, node->inputs[0]);
}

/* Serves Unary and Activation. */
static fv_value *import_function(fv_uff_node *node)
{
    static const struct {
        const char *name;
        fv_unary function;
    } functions[] = {
        {"abs", {FV_ABS}},          {"acos", {FV_ACOS}},
        {"acosh", {FV_ACOSH}},      {"asin", {FV_ASIN}},
        {"asinh", {FV_ASINH}},      {"atan", {FV_ATAN}},
        {"atanh", {FV_ATANH}},      {"ceil", {FV_CEIL}},
        {"cos", {FV_COS}},          {"cosh", {FV_COSH}},
        {"elu", {FV_ELU, 1, 1}},    {"exp", {FV_EXP}},
        {"floor", {FV_FLOOR}},      {"log", {FV_LOG}},
        {"neg", {FV_AFFINE, -1}},   {"relu", {FV_CLIP, 0, INFINITY}},
        {"relu6", {FV_CLIP, 0, 6}}, {"selu", {FV_ELU, 1.67326324F, 1.05070099F}},
        {"sigmoid", {FV_SIGMOID}},  {"sin", {FV_SIN}},
        {"sinh", {FV_SINH}},        {"softplus", {FV_SOFTPLUS}},
        {"sqrt", {FV_SQRT}},        {"tan", {FV_TAN}},
        {"tanh", {FV_TANH}},
    };
    fv_graph *graph = node->graph;
    fv_value *x = node->inputs[0];
    const char *func = fv_uff_text(node, "func", "");
    for (size_t i = 0; i < FV_COUNT(functions); i++)
        if (strcmp(func, functions[i].name) == 0)
            return fv_add_unary(graph, functions[i].function, x);

    if (strcmp(func, "square") == 0)
        return fv_add_binary(graph, FV_MUL, x, x);
    if (strcmp(func, "rsqrt") == 0)
        return fv_add_unary(graph, (fv_unary){FV_RECIPROCAL},
                            fv_add_unary(graph, (fv_unary){FV_SQRT}, x));
    if (strcmp(func, "softsign") != 0)
        return fv_uff_refuse(node, func);
    fv_value *size = fv_add_unary(graph, (fv_unary){FV_ABS}, x);
    return fv_add_binary(graph, FV_DIV, x, fv_add_unary(graph, (fv_unary){FV_AFFINE, 1, 1}, size));
}

static fv_value *import_leaky_relu(fv_uff_node *node)
{
    const fv_unary function = {FV_LEAKY_RELU, fv_uff_real(node, "alpha", 0.2F)};
    return fv_add_unary(node->graph, function, node->inputs[0]);
}

static fv_value *import_binary(fv_uff_node *node)
{
    static const char *const names[] = {
        [FV_ADD] = "add", [FV_SUB] = "sub", [FV_MUL] = "mul", [FV_DIV] = "div",
        [FV_MIN] = "min", [FV_MAX] = "max", [FV_POW] = "pow",
    };
    const char *func = fv_uff_text(node, "func", "");
    for (fv_binary_kind kind = 0; kind < FV_COUNT(names); kind++)
        if (strcmp(func, names[kind]) == 0)
            return fv_add_binary(node->graph, kind, node->inputs[0], node->inputs[1]);
    return fv_uff_refuse(node, func);
}

static fv_value *import_reduce(fv_uff_node *node)
{
    static const char *const names[] = {
        [FV_REDUCE_SUM] = "sum", [FV_REDUCE_MEAN] = "mean", [FV_REDUCE_MAX] = "max",
        [FV_REDUCE_MIN] = "min", [FV_REDUCE_PROD] = "prod",
    };
    const char *func = fv_uff_text(node, "func", "");
    fv_reduce_attrs attrs = {.keepdims = fv_uff_int(node, "keepdims", 0),
                             .default_axes = FV_AXES_NONE};
    for (; attrs.kind < FV_COUNT(names); attrs.kind++)
        if (strcmp(func, names[attrs.kind]) == 0)
            return FV_EMIT(node->graph, &fv_op_reduce, &attrs, node->inputs[0],
                           fv_add_list(node->graph, fv_uff_ints(node, "axes")));
    return fv_uff_refuse(node, func);
}

/* The converter writes axis 0 for TensorFlow's last. */
static fv_value *import_softmax(fv_uff_node *node)
{
    if (fv_uff_int(node, "axis", 0) > 0)
        return fv_uff_refuse(node, "an axis of its own");
    return FV_EMIT(node->graph, &fv_op_softmax, &(fv_softmax_attrs){.axis = -1}, node->inputs[0]);
}

static fv_value *import_arg_max(fv_uff_node *node)
{
    const fv_arg_max_attrs attrs = {
        .axis = fv_uff_int(node, "axis", 0),
        .smallest = strcmp(node->proto->operation, "ArgMin") == 0,
    };
    return fv_add_cast(node->graph, FV_EMIT(node->graph, &fv_op_arg_max, &attrs, node->inputs[0]),
                       FV_I32);
}

static fv_value *import_flatten(fv_uff_node *node)
{
    return fv_add_reshape(node->graph, node->inputs[0], FV_INTS(0, -1));
}

static fv_value *import_reshape(fv_uff_node *node)
{
    return FV_EMIT(node->graph, &fv_op_reshape, NULL, node->inputs[0], node->inputs[1]);
}

static fv_value *import_shape(fv_uff_node *node)
{
    return fv_add_cast(node->graph, FV_EMIT(node->graph, &fv_op_shape, NULL, node->inputs[0]),
                       FV_I32);
}

static fv_value *import_squeeze(fv_uff_node *node)
{
    const fv_ints axes = fv_uff_ints(node, "axes");
    return FV_EMIT(node->graph, &fv_op_squeeze, NULL, node->inputs[0],
                   axes.count ? fv_add_list(node->graph, axes) : NULL);
}

static fv_value *with_new_axis(fv_uff_node *node, fv_value *x)
{
    const int64_t axis = fv_uff_int(node, "axis", 0);
    return FV_EMIT(node->graph, &fv_op_unsqueeze, NULL, x, fv_graph_ints(node->graph, &axis, 1));
}

static fv_value *import_expand_dims(fv_uff_node *node)
{
    return with_new_axis(node, node->inputs[0]);
}

static fv_value *import_concat(fv_uff_node *node)
{
    const fv_axis_attrs attrs = {fv_uff_int(node, "axis", 0)};
    return fv_node_result(
        fv_graph_add_node(node->graph, &fv_op_concat, &attrs, node->inputs, node->input_count, 1));
}

static fv_value *import_stack(fv_uff_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = with_new_axis(node, node->inputs[i]);
    return import_concat(node);
}

static fv_value *import_transpose(fv_uff_node *node)
{
    return fv_add_transpose(node->graph, node->inputs[0], fv_uff_ints(node, "permutation"));
}

static fv_value *import_gather(fv_uff_node *node)
{
    const fv_axis_attrs attrs = {fv_uff_int(node, "axis", 0)};
    return FV_EMIT(node->graph, &fv_op_gather, &attrs, node->inputs[0], node->inputs[1]);
}

/* The amounts come as a pair for each axis. */
static fv_value *import_pad(fv_uff_node *node)
{
    fv_graph *graph = node->graph;
    fv_value *amounts = fv_add_transpose(graph, node->inputs[1], FV_INTS(1, 0));
    return FV_EMIT(graph, &fv_op_pad, NULL, node->inputs[0],
                   fv_add_reshape(graph, amounts, FV_INTS(-1)));
}

static bool read_list(const fv_value *value, fv_ints *list)
{
    if (!fv_value_is_constant(value) || value->shape.rank != 1 ||
        value->shape.dims[0] > FV_MAX_RANK)
        return false;
    list->count = (int)value->shape.dims[0];
    for (int i = 0; i < list->count; i++)
        list->at[i] = fv_clamp(fv_load_int(value->data, value->dtype, i), INT32_MIN, INT32_MAX);
    return true;
}

static fv_value *import_strided_slice(fv_uff_node *node)
{
    fv_graph *graph = node->graph;
    fv_ints starts = {0};
    fv_ints ends = {0};
    fv_ints steps = {0};
    if (!read_list(node->inputs[1], &starts) || !read_list(node->inputs[2], &ends) ||
        !read_list(node->inputs[3], &steps))
        return fv_uff_refuse(node, "computed bounds");
    if (fv_uff_int(node, "ellipsis_mask", 0) || fv_uff_int(node, "new_axis_mask", 0))
        return fv_uff_refuse(node, "ellipsis_mask or new_axis_mask");

    const uint64_t open_starts = (uint64_t)fv_uff_int(node, "begin_mask", 0);
    const uint64_t open_ends = (uint64_t)fv_uff_int(node, "end_mask", 0);
    const uint64_t shrunk = (uint64_t)fv_uff_int(node, "shrink_axis_mask", 0);
    fv_ints dropped = {0};
    for (int axis = 0; axis < starts.count; axis++) {
        const bool forwards = steps.at[axis] > 0;
        if (shrunk >> axis & 1) {
            ends.at[axis] = starts.at[axis] == -1 ? INT32_MAX : starts.at[axis] + 1;
            steps.at[axis] = 1;
            dropped.at[dropped.count++] = axis;
            continue;
        }
        if (open_starts >> axis & 1)
            starts.at[axis] = forwards ? 0 : -1;
        if (open_ends >> axis & 1)
            ends.at[axis] = forwards ? INT32_MAX : INT32_MIN;
    }
    fv_value *y = FV_EMIT(graph, &fv_op_slice, NULL, node->inputs[0], fv_add_list(graph, starts),
                          fv_add_list(graph, ends), NULL, fv_add_list(graph, steps));
    return dropped.count ? FV_EMIT(graph, &fv_op_squeeze, NULL, y, fv_add_list(graph, dropped)) : y;
}

const fv_uff_operation fv_uff_tensor_operations[] = {
    {"Activation", import_function, 1, 1},
    {"ArgMax", import_arg_max, 1, 1},
    {"ArgMin", import_arg_max, 1, 1},
    {"Binary", import_binary, 2, 2},
    {"Concat", import_concat, 1, FV_ANY_COUNT},
    {"Const", import_const, 0, 0},
    {"ExpandDims", import_expand_dims, 1, 1},
    {"Flatten", import_flatten, 1, 1},
    {"Gather", import_gather, 2, 2},
    {"GatherV2", import_gather, 2, 2},
    {"Identity", import_identity, 1, 1},
    {"LeakyRelu", import_leaky_relu, 1, 1},
    {"Pad", import_pad, 2, 2},
    {"Reduce", import_reduce, 1, 1},
    {"Reshape", import_reshape, 2, 2},
    {"Shape", import_shape, 1, 1},
    {"Softmax", import_softmax, 1, 1},
    {"Squeeze", import_squeeze, 1, 1},
    {"Stack", import_stack, 1, FV_ANY_COUNT},
    {"StridedSlice", import_strided_slice, 4, 4},
    {"Transpose", import_transpose, 1, 1},
    {"Unary", import_function, 1, 1},
    {0},
};
