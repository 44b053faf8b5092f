#include "random_graphs/generate.h"

#include <math.h>
#include <stdio.h>

#include "base/arith.h"
#include "ops/conv_transpose.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "passes/emit.h"
#include "random_graphs/compare.h"

enum {
    MOST_LAYERS = 14,
    LARGEST_TENSOR = 6000,
    LARGEST_DIM = 128
};

/* Layers turn an image, [n, c, h, w], into another. */
typedef struct maker {
    fv_graph *graph;
    dice dice;
    fv_value *images[MOST_LAYERS + 1];
    int image_count;
} maker;

/* NULL if the layer does not suit `x`. */
typedef fv_value *layer_fn(maker *m, fv_value *x);

static int pick(maker *m, int low, int high)
{
    return roll(&m->dice, low, high);
}

static bool one_in(maker *m, int n)
{
    return pick(m, 1, n) == 1;
}

static int dim(const fv_value *x, int axis)
{
    return (int)x->shape.dims[axis];
}

static fv_value *numbers(maker *m, fv_shape shape, float low, float high)
{
    return random_constant(m->graph, &m->dice, shape, low, high);
}

/* Weights that keep the size of the numbers about the same. */
static fv_value *weights(maker *m, fv_shape shape, int64_t terms)
{
    const float bound = sqrtf(3.0F / (float)terms);
    return numbers(m, shape, -bound, bound);
}

static fv_value *maybe_bias(maker *m, int channels)
{
    return one_in(m, 3) ? NULL : numbers(m, FV_SHAPE(channels), -1, 1);
}

/* Kernels have other paths for whole vectors of channels than for odd counts. */
static int channel_count(maker *m)
{
    return one_in(m, 2) ? 8 * pick(m, 1, 5) : pick(m, 1, 20);
}

static int divisor_of(maker *m, int n)
{
    int divisor = pick(m, 1, n);
    while (n % divisor)
        divisor--;
    return divisor;
}

/* A window that fits the spatial axes of `x`. One in two keeps their sizes, as most real ones do.
 */
static fv_window_attrs window_over(maker *m, const fv_value *x, int largest)
{
    const int count = x->shape.rank - 2;
    const bool keeps_size = one_in(m, 2);
    const int square = keeps_size ? 1 + 2 * pick(m, 0, (largest - 1) / 2) : 0;
    fv_window_attrs window = {{count}, {count}, {count}, {2 * count}};
    for (int i = 0; i < count; i++) {
        const int in = dim(x, 2 + i);
        const int size = keeps_size ? square : pick(m, 1, (int)fv_min(largest, in));
        const int dilation = one_in(m, 5) && (keeps_size || 2 * size <= in) ? 2 : 1;
        window.kernel_shape.at[i] = size;
        window.dilations.at[i] = dilation;
        window.strides.at[i] = keeps_size ? 1 : pick(m, 1, 3);
        window.pads.at[i] = keeps_size ? size / 2 * dilation : pick(m, 0, size - 1);
        window.pads.at[count + i] = keeps_size ? window.pads.at[i] : pick(m, 0, size - 1);
    }
    return window;
}

static fv_value *filters(maker *m, int64_t outer, int64_t inner, const fv_ints *size,
                         int64_t fan_in)
{
    fv_shape shape = {2 + size->count, {outer, inner}};
    for (int i = 0; i < size->count; i++)
        shape.dims[2 + i] = size->at[i];
    return weights(m, shape, fan_in * fv_shape_span(&shape, 2, shape.rank));
}

static fv_value *convolve(maker *m, fv_value *x, const fv_conv_attrs *attrs, int channels)
{
    const int64_t fan_in = dim(x, 1) / attrs->group;
    fv_value *w = filters(m, channels, fan_in, &attrs->window.kernel_shape, fan_in);
    return FV_EMIT(m->graph, &fv_op_conv, attrs, x, w, maybe_bias(m, channels));
}

static fv_value *pointwise(maker *m, fv_value *x, int channels)
{
    return convolve(m, x, &(fv_conv_attrs){{FV_INTS(1, 1)}, 1}, channels);
}

static fv_value *conv(maker *m, fv_value *x)
{
    const int groups = one_in(m, 4) ? divisor_of(m, dim(x, 1)) : 1;
    const fv_conv_attrs attrs = {window_over(m, x, one_in(m, 6) ? 5 : 3), groups};
    return convolve(m, x, &attrs, groups > 1 ? groups * pick(m, 1, 4) : channel_count(m));
}

static fv_value *depthwise(maker *m, fv_value *x)
{
    const fv_conv_attrs attrs = {window_over(m, x, 5), dim(x, 1)};
    return convolve(m, x, &attrs, dim(x, 1));
}

static fv_value *conv_transpose(maker *m, fv_value *x)
{
    const int count = x->shape.rank - 2;
    const int groups = one_in(m, 3) ? divisor_of(m, dim(x, 1)) : 1;
    const int channels = groups * pick(m, 1, groups > 1 ? 2 : 9);
    fv_conv_transpose_attrs attrs = {{{count}, {count}, {count}, {2 * count}}, groups, {count}};
    for (int i = 0; i < count; i++) {
        const int size = pick(m, 1, 4);
        const int stride = pick(m, 1, 3);
        attrs.window.kernel_shape.at[i] = size;
        attrs.window.strides.at[i] = stride;
        attrs.window.dilations.at[i] = one_in(m, 4) ? pick(m, 2, 4) : 1;
        const int croppable = (dim(x, 2 + i) - 1) * stride + size - 1;
        attrs.window.pads.at[i] = pick(m, 0, (int)fv_min(4, croppable / 2));
        attrs.window.pads.at[count + i] = pick(m, 0, (int)fv_min(4, croppable / 2));
        attrs.output_padding.at[i] = pick(m, 0, stride - 1);
    }
    fv_value *w =
        filters(m, dim(x, 1), channels / groups, &attrs.window.kernel_shape, dim(x, 1) / groups);
    return FV_EMIT(m->graph, &fv_op_conv_transpose, &attrs, x, w, maybe_bias(m, channels));
}

static fv_value *pool(maker *m, fv_value *x)
{
    fv_pool_attrs attrs = {.window = window_over(m, x, 3)};
    attrs.kind = one_in(m, 2) ? FV_POOL_MAX : FV_POOL_AVERAGE;
    attrs.ceil_mode = one_in(m, 3);
    attrs.count_include_pad = one_in(m, 2);
    /* A dilated window could hold nothing but padding. */
    for (int i = 0; i < attrs.window.dilations.count; i++)
        if (attrs.window.dilations.at[i] > 1)
            attrs.window =
                (fv_window_attrs){attrs.window.kernel_shape, .auto_pad = FV_PAD_SAME_LOWER};
    return FV_EMIT(m->graph, &fv_op_pool, &attrs, x);
}

static fv_value *activation(maker *m, fv_value *x)
{
    static const fv_unary functions[] = {
        {FV_CLIP, 0, INFINITY},
        {FV_CLIP, 0, INFINITY},
        {FV_CLIP, -0.5F, 1},
        {FV_LEAKY_RELU, 0.1F},
        {FV_HARD_SIGMOID, 0.2F, 0.5F},
        {FV_HARD_SWISH, 1 / 6.0F, 0.5F},
        {FV_SIGMOID},
        {FV_TANH},
        {FV_GELU},
        {FV_GELU_TANH},
        {FV_AFFINE, -0.7F, 0.3F},
        {FV_ABS},
        {FV_SOFTPLUS},
        {FV_ELU, 1, 1},
        {FV_ERF},
        {FV_ATAN},
    };
    return fv_emit_unary(m->graph, functions[pick(m, 0, FV_COUNT(functions) - 1)], x);
}

/* x f(x), as in SiLU and Mish. */
static fv_value *gated(maker *m, fv_value *x)
{
    fv_value *inner = one_in(m, 2) ? activation(m, x) : x;
    fv_value *gate = fv_emit_unary(m->graph, (fv_unary){FV_SIGMOID}, inner);
    return one_in(m, 2) ? fv_emit_binary(m->graph, FV_MUL, x, gate)
                        : fv_emit_binary(m->graph, FV_MUL, gate, x);
}

/* Arithmetic with a constant that varies along no axis, the channels, or any axes. */
static fv_value *with_constant(maker *m, fv_value *x)
{
    const int style = pick(m, 0, 3);
    fv_shape shape = {style == 0 ? 0 : x->shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = (style == 1 ? one_in(m, 3) : axis == 1) ? dim(x, axis) : 1;

    const fv_binary_kind kinds[] = {FV_ADD, FV_SUB, FV_MUL, FV_MAX, FV_MIN, FV_DIV, FV_PRELU};
    const fv_binary_kind kind = kinds[pick(m, 0, FV_COUNT(kinds) - 1)];
    fv_value *constant = numbers(m, shape, 0.6F, 1.4F);
    return kind != FV_DIV && kind != FV_PRELU && one_in(m, 3)
               ? fv_emit_binary(m->graph, kind, constant, x)
               : fv_emit_binary(m->graph, kind, x, constant);
}

static fv_value *batch_norm(maker *m, fv_value *x)
{
    fv_value *inputs[5] = {x};
    for (int i = FV_NORM_SCALE; i <= FV_NORM_VARIANCE; i++)
        inputs[i] = numbers(m, FV_SHAPE(dim(x, 1)), i == FV_NORM_VARIANCE ? 0.5F : -1, 1);
    return fv_node_result(fv_graph_add_node(m->graph, &fv_op_batch_norm, NULL, inputs, 5, 1));
}

static fv_value *elementwise(maker *m, fv_value *x)
{
    layer_fn *const layers[] = {activation, activation, gated, with_constant, batch_norm};
    return layers[pick(m, 0, FV_COUNT(layers) - 1)](m, x);
}

/* An earlier image shaped like `x` on all axes but `free_axis`, or else a function of `x`. */
static fv_value *partner(maker *m, fv_value *x, int free_axis)
{
    const int first = pick(m, 0, m->image_count - 1);
    for (int i = 0; i < m->image_count; i++) {
        fv_value *other = m->images[(first + i) % m->image_count];
        fv_shape shape = other->shape;
        if (free_axis >= 0)
            shape.dims[free_axis] = dim(x, free_axis);
        if (other != x && fv_shape_equal(&shape, &x->shape))
            return other;
    }
    return one_in(m, 8) ? x : elementwise(m, x);
}

static fv_value *combine(maker *m, fv_value *x)
{
    const fv_binary_kind kinds[] = {FV_ADD, FV_ADD, FV_SUB, FV_MAX, FV_MIN};
    fv_value *other = partner(m, x, -1);
    return fv_emit_binary(m->graph, kinds[pick(m, 0, FV_COUNT(kinds) - 1)], x, other);
}

static fv_value *concat(maker *m, fv_value *x)
{
    const fv_axis_attrs attrs = {one_in(m, 3) ? pick(m, 0, 3) : 1};
    fv_value *parts[4] = {x};
    const int count = pick(m, 2, 4);
    for (int i = 1; i < count; i++)
        parts[i] = attrs.axis == 1 && one_in(m, 2) ? pointwise(m, x, channel_count(m))
                                                   : partner(m, x, (int)attrs.axis);
    return fv_node_result(fv_graph_add_node(m->graph, &fv_op_concat, &attrs, parts, count, 1));
}

/* Each layer reads all the parts before it, as in DenseNet. In YOLO the first two are halves. */
static fv_value *dense_block(maker *m, fv_value *x)
{
    fv_value *parts[5] = {x};
    int count = 1;
    if (dim(x, 1) > 1 && one_in(m, 2)) {
        const int cut = pick(m, 1, dim(x, 1) - 1);
        parts[0] = fv_emit_range(m->graph, x, 1, 0, cut, 1);
        parts[count++] = fv_emit_range(m->graph, x, 1, cut, pick(m, 1, dim(x, 1) - cut), 1);
    }
    fv_value *all = parts[count - 1];
    for (int layers = pick(m, 1, 3); layers > 0; layers--) {
        parts[count++] = pointwise(m, all, channel_count(m));
        all = fv_node_result(
            fv_graph_add_node(m->graph, &fv_op_concat, &(fv_axis_attrs){1}, parts, count, 1));
    }
    return all;
}

/* ResNet's and MobileNet's blocks, for the kernels that fuse them. */
static fv_value *residual_block(maker *m, fv_value *x)
{
    fv_value *y = one_in(m, 3) ? x : activation(m, pointwise(m, x, channel_count(m)));
    const fv_conv_attrs attrs = {{FV_INTS(3, 3), .auto_pad = FV_PAD_SAME_UPPER},
                                 one_in(m, 2) ? dim(y, 1) : 1};
    y = pointwise(m, activation(m, convolve(m, y, &attrs, dim(y, 1))), dim(x, 1));
    y = one_in(m, 2) ? elementwise(m, y) : y;
    fv_value *shortcut = one_in(m, 3) ? pointwise(m, x, dim(x, 1)) : x;
    return one_in(m, 2) ? fv_emit_binary(m->graph, FV_ADD, y, shortcut)
                        : fv_emit_binary(m->graph, FV_ADD, shortcut, y);
}

static fv_value *siblings(maker *m, fv_value *x)
{
    const int channels = channel_count(m);
    fv_value *left = pointwise(m, pointwise(m, x, 8 * pick(m, 1, 3)), channels);
    fv_value *right = pointwise(m, pointwise(m, x, 8 * pick(m, 1, 3)), channels);
    return fv_emit_binary(m->graph, FV_SUB, left, right);
}

static fv_value *squeeze_excite(maker *m, fv_value *x)
{
    const fv_pool_attrs whole = {{FV_INTS(dim(x, 2), dim(x, 3))}, FV_POOL_AVERAGE};
    fv_value *gate = pointwise(m, FV_EMIT(m->graph, &fv_op_pool, &whole, x), dim(x, 1));
    return fv_emit_binary(m->graph, FV_MUL, fv_emit_unary(m->graph, (fv_unary){FV_SIGMOID}, gate),
                          x);
}

/* A fully connected layer on each pixel, as in ConvNeXt. */
static fv_value *channels_last(maker *m, fv_value *x)
{
    fv_graph *graph = m->graph;
    const int channels = one_in(m, 2) ? dim(x, 1) : channel_count(m);
    fv_value *rows = fv_emit_move_axis(graph, x, 1, 3);
    fv_shape shape = rows->shape;
    shape.dims[3] = channels;
    if (one_in(m, 2))
        rows = fv_emit_reshape(graph, rows, FV_SHAPE(dim(x, 0), dim(x, 2) * dim(x, 3), dim(x, 1)));

    fv_value *w = weights(m, FV_SHAPE(dim(x, 1), channels), dim(x, 1));
    fv_value *y = FV_EMIT(graph, &fv_op_matmul, NULL, rows, w);
    y = fv_emit_binary(graph, FV_ADD, y, numbers(m, FV_SHAPE(channels), -1, 1));
    y = one_in(m, 2) ? elementwise(m, y) : y;
    if (channels == dim(x, 1))
        y = fv_emit_binary(graph, FV_ADD, rows, y);
    return fv_emit_move_axis(graph, fv_emit_reshape(graph, y, shape), 3, 1);
}

/* With channels as heads and rows as tokens. */
static fv_value *attention(maker *m, fv_value *x)
{
    fv_graph *graph = m->graph;
    fv_value *keys = fv_emit_unary(graph, (fv_unary){FV_TANH}, partner(m, x, -1));
    fv_value *scores = FV_EMIT(graph, &fv_op_matmul, NULL, x, fv_emit_move_axis(graph, keys, 3, 2));
    scores = fv_emit_binary(graph, FV_DIV, scores, fv_graph_scalar(graph, (float)dim(x, 3)));
    scores = one_in(m, 2) ? with_constant(m, scores) : scores;
    scores = FV_EMIT(graph, &fv_op_softmax, &(fv_softmax_attrs){.axis = -1}, scores);
    return FV_EMIT(graph, &fv_op_matmul, NULL, scores, x);
}

/* A 1-D or 3-D layer, on the same elements. */
static fv_value *other_rank(maker *m, fv_value *x)
{
    const int depth = divisor_of(m, dim(x, 2));
    const fv_shape line = FV_SHAPE(dim(x, 0), dim(x, 1), dim(x, 2) * dim(x, 3));
    const fv_shape clip = FV_SHAPE(dim(x, 0), dim(x, 1), depth, dim(x, 2) / depth, dim(x, 3));
    layer_fn *const layers[] = {conv, conv, depthwise, conv_transpose, pool};
    fv_value *in = fv_emit_reshape(m->graph, x, one_in(m, 2) ? line : clip);
    fv_value *y = layers[pick(m, 0, FV_COUNT(layers) - 1)](m, in);
    y = one_in(m, 2) ? elementwise(m, y) : y;
    if (fv_shape_equal(&y->shape, &in->shape))
        y = fv_emit_binary(m->graph, FV_ADD, y, in);

    const int area = (int)fv_shape_span(&y->shape, 2, y->shape.rank);
    const int height = divisor_of(m, area);
    return fv_emit_reshape(m->graph, y, FV_SHAPE(dim(y, 0), dim(y, 1), height, area / height));
}

static fv_value *transpose(maker *m, fv_value *x)
{
    const int from = pick(m, one_in(m, 6) ? 0 : 1, 3);
    return fv_emit_move_axis(m->graph, x, from, pick(m, 1, 3));
}

static fv_value *reshape(maker *m, fv_value *x)
{
    const int axis = pick(m, one_in(m, 6) ? 0 : 1, 2);
    const int both = dim(x, axis) * dim(x, axis + 1);
    fv_shape shape = x->shape;
    shape.dims[axis] = divisor_of(m, both);
    shape.dims[axis + 1] = both / shape.dims[axis];
    return fv_emit_reshape(m->graph, x, shape);
}

static fv_value *channel_shuffle(maker *m, fv_value *x)
{
    const int groups = divisor_of(m, dim(x, 1));
    const fv_shape split = FV_SHAPE(dim(x, 0), groups, dim(x, 1) / groups, dim(x, 2), dim(x, 3));
    fv_value *y = fv_emit_move_axis(m->graph, fv_emit_reshape(m->graph, x, split), 1, 2);
    return fv_emit_reshape(m->graph, y, x->shape);
}

static fv_value *pixel_shuffle(maker *m, fv_value *x)
{
    const fv_block_attrs attrs = {2, one_in(m, 2) ? FV_BLOCKS_DCR : FV_BLOCKS_CRD};
    if (dim(x, 1) % 4 == 0)
        return FV_EMIT(m->graph, &fv_op_depth_to_space, &attrs, x);
    return dim(x, 2) % 2 || dim(x, 3) % 2 ? NULL
                                          : FV_EMIT(m->graph, &fv_op_space_to_depth, &attrs, x);
}

static fv_value *slice(maker *m, fv_value *x)
{
    const int axis = one_in(m, 2) ? 1 : pick(m, 0, 3);
    const int size = dim(x, axis);
    if (one_in(m, 4)) {
        const int parts = divisor_of(m, size);
        const fv_split_attrs attrs = {axis, pick(m, 0, parts - 1), parts};
        return FV_EMIT(m->graph, &fv_op_split, &attrs, x);
    }
    const int start = pick(m, 0, size - 1);
    const int step = one_in(m, 3) ? pick(m, 1, 2) * (one_in(m, 3) ? -1 : 1) : 1;
    const int most = 1 + (step > 0 ? (size - 1 - start) / step : start / -step);
    return fv_emit_range(m->graph, x, axis, start, pick(m, (most + 1) / 2, most), step);
}

static fv_value *gather(maker *m, fv_value *x)
{
    const int axis = pick(m, 0, 3);
    int64_t indices[4];
    for (int i = 0; i < 4; i++)
        indices[i] = pick(m, -dim(x, axis), dim(x, axis) - 1);
    fv_value *list = fv_graph_ints(m->graph, indices, pick(m, 1, 4));
    return FV_EMIT(m->graph, &fv_op_gather, &(fv_axis_attrs){axis}, x, list);
}

static fv_value *expand(maker *m, fv_value *x)
{
    fv_shape shape = x->shape;
    for (int axis = 1; axis < 4; axis++)
        if (shape.dims[axis] == 1)
            shape.dims[axis] = pick(m, 1, 5);
    return fv_emit_expand(m->graph, x, shape);
}

static fv_value *pad(maker *m, fv_value *x)
{
    const fv_pad_attrs attrs = {one_in(m, 3) ? pick(m, FV_PAD_REFLECT, FV_PAD_WRAP) : 0};
    int64_t amounts[8] = {0};
    for (int axis = one_in(m, 4) ? 1 : 2; axis < 4; axis++)
        for (int end = 0; end < 2; end++)
            amounts[4 * end + axis] = pick(m, 0, (int)fv_min(2, dim(x, axis) - 1));
    fv_value *list = fv_graph_ints(m->graph, amounts, 8);
    fv_value *fill = one_in(m, 4) ? fv_graph_scalar(m->graph, 0.5F) : NULL;
    fv_value *y = FV_EMIT(m->graph, &fv_op_pad, &attrs, x, list, fill);
    return one_in(m, 2) ? conv(m, y) : y;
}

static fv_value *resize(maker *m, fv_value *x)
{
    fv_resize_attrs attrs = *(const fv_resize_attrs *)fv_op_resize.defaults;
    attrs.mode = pick(m, FV_RESIZE_NEAREST, FV_RESIZE_CUBIC);
    attrs.coordinate_transformation_mode = pick(m, FV_HALF_PIXEL, FV_ASYMMETRIC);
    attrs.nearest_mode = pick(m, FV_NEAREST_ROUND_PREFER_FLOOR, FV_NEAREST_CEIL);
    fv_shape sizes = x->shape;
    const bool doubles = one_in(m, 2);
    for (int axis = 2; axis < 4; axis++)
        sizes.dims[axis] = doubles ? 2 * dim(x, axis) : pick(m, 1, 14);
    return FV_EMIT(m->graph, &fv_op_resize, &attrs, x, NULL, NULL,
                   fv_graph_ints(m->graph, sizes.dims, 4));
}

static fv_value *reduce(maker *m, fv_value *x)
{
    const int first = pick(m, 1, 3);
    const int64_t axes[] = {first, first + 1};
    const fv_reduce_attrs attrs = {pick(m, FV_REDUCE_MEAN, FV_REDUCE_MIN), true};
    fv_value *list = fv_graph_ints(m->graph, axes, first < 3 ? pick(m, 1, 2) : 1);
    fv_value *y = FV_EMIT(m->graph, &fv_op_reduce, &attrs, x, list);
    return one_in(m, 2) ? fv_emit_binary(m->graph, FV_SUB, x, y) : y;
}

/* A large epsilon keeps a nearly constant row from magnifying rounding errors. */
static fv_value *normalise(maker *m, fv_value *x)
{
    fv_graph *graph = m->graph;
    const int axis = pick(m, 1, 3);
    switch (pick(m, 0, 3)) {
    case 0:
        return FV_EMIT(graph, &fv_op_layer_norm, &((fv_layer_norm_attrs){axis, 0.25F}), x);
    case 1: {
        const fv_group_norm_attrs attrs = {one_in(m, 2) ? divisor_of(m, dim(x, 1)) : 0, 0.25F};
        fv_value *scale = maybe_bias(m, dim(x, 1));
        return FV_EMIT(graph, &fv_op_group_norm, &attrs, x, scale, maybe_bias(m, dim(x, 1)));
    }
    case 2:
        return FV_EMIT(graph, &fv_op_lrn, &((fv_lrn_attrs){2 * axis - 1, 0.1F, 0.75F, 1}), x);
    default: {
        fv_softmax_attrs attrs = {.axis = axis, .log = one_in(m, 4)};
        attrs.flatten = one_in(m, 3);
        return FV_EMIT(graph, &fv_op_softmax, &attrs, x);
    }
    }
}

static layer_fn *pick_layer(maker *m)
{
    static const struct {
        layer_fn *layer;
        int weight;
    } layers[] = {
        {conv, 12},         {depthwise, 4},       {conv_transpose, 3}, {pool, 4},
        {elementwise, 16},  {combine, 6},         {concat, 5},         {residual_block, 3},
        {siblings, 1},      {squeeze_excite, 1},  {channels_last, 3},  {attention, 1},
        {other_rank, 2},    {transpose, 4},       {reshape, 3},        {slice, 5},
        {pixel_shuffle, 2}, {channel_shuffle, 1}, {gather, 1},         {expand, 1},
        {pad, 2},           {resize, 2},          {reduce, 2},         {normalise, 3},
        {dense_block, 2},
    };
    for (;;) {
        const int i = pick(m, 0, FV_COUNT(layers) - 1);
        if (pick(m, 1, 16) <= layers[i].weight)
            return layers[i].layer;
    }
}

static bool is_small(const fv_value *image)
{
    for (int axis = 0; axis < 4; axis++)
        if (dim(image, axis) > LARGEST_DIM)
            return false;
    return fv_shape_count(&image->shape) <= LARGEST_TENSOR;
}

static void add_layer(maker *m)
{
    fv_value *x = m->images[one_in(m, 4) ? pick(m, 0, m->image_count - 1) : m->image_count - 1];
    const int first_id = m->graph->node_count;
    fv_value *y = pick_layer(m)(m, x);
    if (y && y != x && is_small(y)) {
        m->images[m->image_count++] = y;
        return;
    }
    while (m->graph->last && m->graph->last->id >= first_id)
        fv_graph_remove_node(m->graph, m->graph->last);
}

fv_model *generate_model(uint64_t seed)
{
    fv_model *model = fv_model_create();
    maker m = {model->graph, {seed}};
    /* The layers need to know their inputs' shapes. */
    m.graph->is_specialised = true;

    fv_port input = {"input", FV_F32, {4}};
    input.shape.dims[0] = one_in(&m, 3) ? pick(&m, 2, 3) : 1;
    input.shape.dims[1] = one_in(&m, 3) ? 3 : channel_count(&m);
    input.shape.dims[2] = pick(&m, 1, 13);
    input.shape.dims[3] = pick(&m, 1, 13);
    m.images[m.image_count++] = fv_graph_add_input(m.graph, &input);
    for (int layers = pick(&m, 1, MOST_LAYERS); layers > 0; layers--)
        add_layer(&m);

    FV_EACH_NODE(node, m.graph) {
        node->name = fv_arena_printf(&m.graph->arena, "n%d", node->id);
        node->outputs[0]->name = node->name;
    }
    for (int i = 0; i < m.image_count; i++) {
        fv_value *image = m.images[i];
        if (image->use_count == 0 || one_in(&m, 12))
            fv_graph_add_output(m.graph, &(fv_port){image->name, FV_F32, image->shape}, image);
    }
    return model;
}
