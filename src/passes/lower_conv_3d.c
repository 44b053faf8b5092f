/*
 * A 3-D Conv -> one 2-D Conv for each tap in depth, over frames that count as images. Each takes
 * the sum so far as its residual, and the last applies the activation.
 */
#include "ops/conv.h"
#include "ops/movement.h"
#include "passes/rule.h"
#include "passes/window.h"

enum {
    DEPTH = 2,
    MOST_TAPS = 1024, /* each takes several nodes, which a few bytes of a file could ask for */
};

/* [n, c, d, h, w] -> [n d, c, h, w]. NULL stays NULL. */
static fv_value *as_images(fv_graph *graph, fv_value *clip)
{
    if (!clip)
        return NULL;
    const int64_t *dims = clip->shape.dims;
    return fv_emit_reshape(graph, fv_emit_move_axis(graph, clip, DEPTH, 1),
                           FV_SHAPE(dims[0] * dims[2], dims[1], dims[3], dims[4]));
}

static fv_value *as_clip(fv_graph *graph, fv_value *images, const fv_shape *shape)
{
    const int64_t *dims = shape->dims;
    const fv_shape frames = FV_SHAPE(dims[0], dims[2], dims[1], dims[3], dims[4]);
    return fv_emit_move_axis(graph, fv_emit_reshape(graph, images, frames), 1, DEPTH);
}

/* [n, c, d, h, w] -> [n, c, d, h w]. NULL stays NULL. */
static fv_value *as_strips(fv_graph *graph, fv_value *clip)
{
    if (!clip)
        return NULL;
    const int64_t *dims = clip->shape.dims;
    return fv_emit_reshape(graph, clip, FV_SHAPE(dims[0], dims[1], dims[2], dims[3] * dims[4]));
}

static bool is_pointwise(const fv_window_axis *axis)
{
    return axis->size == 1 && axis->stride == 1 && axis->pad == 0 && axis->pad_end == 0;
}

/* A window that moves only in depth is already 2-D, with each frame as one row. */
static fv_value *convolve_strips(fv_graph *graph, const fv_node *conv, fv_window window)
{
    fv_conv_attrs attrs = *(const fv_conv_attrs *)conv->attrs;
    window.y = window.z;
    attrs.window = fv_window_to_attrs(window, 2);
    fv_value *x = as_strips(graph, conv->inputs[FV_CONV_INPUT]);
    fv_value *weights = as_strips(graph, conv->inputs[FV_CONV_WEIGHTS]);
    fv_value *residual = as_strips(graph, fv_node_input(conv, FV_CONV_RESIDUAL));
    fv_value *y = FV_MAKE(graph, &fv_op_conv, &attrs, x, weights, fv_node_input(conv, FV_CONV_BIAS),
                          residual, fv_node_input(conv, FV_CONV_SLOPES));
    return fv_emit_reshape(graph, y, conv->outputs[0]->shape);
}

static fv_value *pad_depth(fv_graph *graph, fv_value *x, const fv_window_axis *z)
{
    if (z->pad == 0 && z->pad_end == 0)
        return x;
    const int64_t amounts[10] = {[DEPTH] = z->pad, [5 + DEPTH] = z->pad_end};
    return FV_MAKE(graph, &fv_op_pad, NULL, x, fv_graph_ints(graph, amounts, 10));
}

static fv_value *convolve_frames(fv_graph *graph, const fv_node *conv, fv_window window)
{
    const fv_conv_attrs *whole = conv->attrs;
    const fv_window_axis *z = &window.z;
    fv_conv_attrs attrs = {.window = fv_window_to_attrs(window, 2), .group = whole->group};
    fv_value *padded = pad_depth(graph, conv->inputs[FV_CONV_INPUT], z);
    fv_value *residual = as_images(graph, fv_node_input(conv, FV_CONV_RESIDUAL));

    fv_value *sum = whole->residual_last ? NULL : residual;
    for (int64_t tap = 0; tap < z->size; tap++) {
        const bool is_last = tap == z->size - 1;
        if (is_last)
            attrs.activation = whole->activation;
        fv_value *x = as_images(
            graph, fv_emit_range(graph, padded, DEPTH, tap * z->dilation, z->out, z->stride));
        fv_value *weights =
            as_images(graph, fv_emit_range(graph, conv->inputs[FV_CONV_WEIGHTS], DEPTH, tap, 1, 1));
        sum = FV_MAKE(graph, &fv_op_conv, &attrs, x, weights,
                      is_last ? fv_node_input(conv, FV_CONV_BIAS) : NULL, sum,
                      is_last ? fv_node_input(conv, FV_CONV_SLOPES) : NULL);
    }
    if (whole->residual_last)
        sum = fv_emit_binary(graph, FV_ADD, sum, residual);
    return as_clip(graph, sum, &conv->outputs[0]->shape);
}

static bool lower_conv_3d(fv_graph *graph, fv_node *conv)
{
    if (conv->outputs[0]->shape.rank != 5 || conv->outputs[0]->dtype != FV_F32)
        return false;
    const fv_window window = fv_conv_window(conv);
    if (is_pointwise(&window.y) && is_pointwise(&window.x))
        return fv_replace(graph, conv, convolve_strips(graph, conv, window));
    return window.z.size <= MOST_TAPS &&
           fv_replace(graph, conv, convolve_frames(graph, conv, window));
}

const fv_rule fv_rule_lower_conv_3d = {&fv_op_conv, lower_conv_3d};
