/* The operations whose inputs declare an order of axes. Transposes around them cancel later. */
#include <string.h>

#include "formats/uff/node.h"
#include "ops/conv_transpose.h"
#include "ops/generate.h"
#include "ops/matmul.h"
#include "ops/normalise.h"
#include "ops/pool.h"

/* Input 0 as NCHW. */
static fv_value *images_in(fv_uff_node *node)
{
    return fv_add_transpose(node->graph, node->inputs[0],
                            fv_uff_to_canonical(node, 0, FV_UFF_FROM_NHWC));
}

/* An NCHW result in the order of input 0. */
static fv_value *images_out(fv_uff_node *node, fv_value *y)
{
    const fv_ints perm = fv_uff_to_canonical(node, 0, FV_UFF_FROM_NHWC);
    return fv_add_transpose(node->graph, y, fv_inverse_perm(perm));
}

static fv_window_attrs read_window(fv_uff_node *node)
{
    fv_window_attrs window = {
        .strides = fv_uff_ints(node, "strides"),
        .dilations = fv_uff_ints(node, "dilation"),
    };
    const fv_ints both_sides = fv_uff_ints(node, "padding");
    const char *implicit = fv_uff_text(node, "implicit_padding", "valid");
    if (both_sides.count != 0 && both_sides.count != 2)
        FV_UFF_FAIL(node, "padding has %d entries, not 2", both_sides.count);
    window.pads = FV_INTS(both_sides.at[0], both_sides.at[1], both_sides.at[0], both_sides.at[1]);

    if (strcmp(implicit, "same") == 0 && !both_sides.at[0] && !both_sides.at[1])
        window.auto_pad = FV_PAD_SAME_UPPER;
    else if (strcmp(implicit, "valid") != 0)
        fv_graph_fail(node->graph, FV_ERR_UNSUPPORTED,
                      "%s: implicit_padding \"%s\" with padding %d, %d is not supported",
                      node->proto->id, implicit, (int)both_sides.at[0], (int)both_sides.at[1]);
    return window;
}

static fv_value *import_conv(fv_uff_node *node)
{
    fv_graph *graph = node->graph;
    const fv_conv_attrs attrs = {read_window(node), fv_uff_int(node, "number_groups", 1)};
    fv_value *weights = node->inputs[1];
    /* Groups mean depthwise, whose weights are always [height, width, channels, multiplier]. */
    if (attrs.group > 1)
        weights = fv_add_reshape(graph, weights, FV_INTS(0, 0, 1, -1));
    weights = fv_add_transpose(graph, weights, fv_uff_to_canonical(node, 1, FV_INTS(3, 2, 0, 1)));
    return images_out(node, FV_EMIT(graph, &fv_op_conv, &attrs, images_in(node), weights));
}

/* How far into the unpadded result `full` an output of `sizes` starts, by TensorFlow's rule. */
static fv_value *same_padding(fv_graph *graph, fv_value *full, fv_value *sizes, fv_ints spare)
{
    fv_value *total = FV_EMIT(graph, &fv_op_shape, &((fv_shape_attrs){2, 4}), full);
    total = fv_add_binary(graph, FV_SUB, total, fv_add_list(graph, spare));
    total = fv_add_binary(graph, FV_SUB, total, sizes);
    total = fv_add_binary(graph, FV_MAX, total, fv_add_list(graph, FV_INTS(0)));
    return fv_add_binary(graph, FV_DIV, total, fv_add_list(graph, FV_INTS(2)));
}

/* The output's size is an input, so the largest result that could be meant is cut down to it. */
static fv_value *import_conv_transpose(fv_uff_node *node)
{
    fv_graph *graph = node->graph;
    const fv_window_attrs window = read_window(node);
    if (fv_uff_int(node, "number_groups", 1) != 1)
        return fv_uff_refuse(node, "number_groups");
    const fv_ints spare = window.strides.count == 2
                              ? FV_INTS(window.strides.at[0] - 1, window.strides.at[1] - 1)
                              : FV_INTS(0, 0);
    const fv_conv_transpose_attrs attrs = {
        {.strides = window.strides, .dilations = window.dilations}, 1, spare};
    const fv_ints order = fv_uff_to_canonical(node, 1, FV_INTS(2, 3, 0, 1));
    fv_value *weights = fv_add_transpose(
        graph, node->inputs[1], FV_INTS(order.at[1], order.at[0], order.at[2], order.at[3]));
    fv_value *full = FV_EMIT(graph, &fv_op_conv_transpose, &attrs, images_in(node), weights);

    const int64_t height_axis = fv_uff_to_canonical(node, 0, FV_UFF_FROM_NHWC).at[2];
    fv_value *sizes = FV_EMIT(
        graph, &fv_op_slice, NULL, fv_add_cast(graph, node->inputs[2], FV_I64),
        fv_add_list(graph, FV_INTS(height_axis)), fv_add_list(graph, FV_INTS(height_axis + 2)));
    fv_value *starts = window.auto_pad == FV_PAD_SAME_UPPER
                           ? same_padding(graph, full, sizes, spare)
                           : fv_graph_ints(graph, window.pads.at, 2);
    fv_value *ends = fv_add_binary(graph, FV_ADD, starts, sizes);
    return images_out(node, FV_EMIT(graph, &fv_op_slice, NULL, full, starts, ends,
                                    fv_add_list(graph, FV_INTS(2, 3))));
}

static fv_value *import_pool(fv_uff_node *node)
{
    const char *func = fv_uff_text(node, "func", "");
    fv_pool_attrs attrs = {read_window(node), FV_POOL_MAX};
    attrs.window.kernel_shape = fv_uff_ints(node, "kernel");
    if (strcmp(func, "avg") == 0)
        attrs.kind = FV_POOL_AVERAGE;
    else if (strcmp(func, "max") != 0)
        return fv_uff_refuse(node, func);
    return images_out(node, FV_EMIT(node->graph, &fv_op_pool, &attrs, images_in(node)));
}

static fv_value *import_batch_norm(fv_uff_node *node)
{
    const fv_batch_norm_attrs attrs = {fv_uff_real(node, "epsilon", 0)};
    fv_value *const *in = node->inputs;
    return images_out(node, FV_EMIT(node->graph, &fv_op_batch_norm, &attrs, images_in(node), in[1],
                                    in[2], in[3], in[4]));
}

/* TensorFlow gives a radius, and does not divide alpha by the window's size. */
static fv_value *import_lrn(fv_uff_node *node)
{
    const int64_t size = 2 * fv_uff_int(node, "window_size", 5) + 1;
    const fv_lrn_attrs attrs = {size, fv_uff_real(node, "alpha", 1) * (float)size,
                                fv_uff_real(node, "beta", 0.5F), fv_uff_real(node, "k", 1)};
    return images_out(node, FV_EMIT(node->graph, &fv_op_lrn, &attrs, images_in(node)));
}

static fv_value *import_fully_connected(fv_uff_node *node)
{
    fv_graph *graph = node->graph;
    fv_value *x = node->inputs[0];
    fv_value *weights = node->inputs[1];
    if (fv_uff_to_canonical(node, 0, FV_INTS(0, 1)).at[0] == 1)
        x = fv_add_transpose(graph, x, FV_INTS(1, 0));
    if (fv_uff_to_canonical(node, 1, FV_INTS(1, 0)).at[0] == 0)
        weights = fv_add_transpose(graph, weights, FV_INTS(1, 0));
    return FV_EMIT(graph, &fv_op_matmul, NULL, x, weights);
}

const fv_uff_operation fv_uff_layers[] = {
    {"BatchNorm", import_batch_norm, 5, 5},
    {"Conv", import_conv, 2, 2},
    {"ConvTranspose", import_conv_transpose, 3, 3},
    {"FullyConnected", import_fully_connected, 2, 2},
    {"LRN", import_lrn, 1, 1},
    {"Pool", import_pool, 1, 1},
    {0},
};
