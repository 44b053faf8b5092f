/* Convolutions, pooling, and the chains that they fuse into. */
#include <math.h>

#include "harness/families/integer_conv.h"
#include "ops/conv.h"
#include "ops/pool.h"

typedef struct layer {
    int in, out, groups;
    fv_window_attrs window;
    fv_value *shortcut; /* the residual, if it fits */
    bool is_inner;      /* not the last of a chain, so without a residual */
} layer;

static fv_window_attrs square(int size, int stride, int dilation, int pad, int pad_end)
{
    return (fv_window_attrs){FV_INTS(size, size), FV_INTS(stride, stride),
                             FV_INTS(dilation, dilation), FV_INTS(pad, pad, pad_end, pad_end)};
}

/* What real networks use: mostly symmetric padding, at times TensorFlow's or none. */
static fv_window_attrs usual_window(dice *d, int size, int stride)
{
    const int dilation = size == 3 && stride == 1 && one_in(d, 5) ? ONE_OF(d, 2, 2, 3, 6) : 1;
    const int pad = one_in(d, 8) && dilation == 1 ? 0 : (size - 1) / 2 * dilation;
    const bool leans = pad > 0 && stride > 1 && one_in(d, 3);
    return square(size, stride, dilation, pad - leans, pad);
}

static fv_window_attrs odd_window(dice *d, bool pads_past_window)
{
    fv_window_attrs w = square(1, 1, 1, 0, 0);
    for (int axis = 0; axis < 2; axis++) {
        const int size = ONE_OF(d, 1, 2, 3, 3, 4, 5, 7);
        w.kernel_shape.at[axis] = size;
        w.strides.at[axis] = ONE_OF(d, 1, 1, 2, 3);
        w.dilations.at[axis] = ONE_OF(d, 1, 1, 1, 2, 3);
        w.pads.at[axis] = between(d, 0, size - !pads_past_window);
        w.pads.at[axis + 2] = between(d, 0, size - !pads_past_window);
    }
    return w;
}

/* The least input size that gives `outputs` outputs on both axes. */
static int least_side(const fv_window_attrs *w, int outputs)
{
    int64_t least = 1;
    for (int axis = 0; axis < 2; axis++)
        least = fv_max(least, (outputs - 1) * w->strides.at[axis] + 1 +
                                  (w->kernel_shape.at[axis] - 1) * w->dilations.at[axis] -
                                  w->pads.at[axis] - w->pads.at[axis + 2]);
    return (int)least;
}

static void note_window(problem *p, const fv_window_attrs *w)
{
    const int64_t *size = w->kernel_shape.at, *pads = w->pads.at;
    problem_note(p, " %dx%d stride %d,%d dilation %d,%d pads %d,%d,%d,%d", (int)size[0],
                 (int)size[1], (int)w->strides.at[0], (int)w->strides.at[1],
                 (int)w->dilations.at[0], (int)w->dilations.at[1], (int)pads[0], (int)pads[1],
                 (int)pads[2], (int)pads[3]);
}

static void add_residual(problem *p, fv_node *conv, fv_value *shortcut)
{
    const fv_shape *shape = &conv->outputs[0]->shape;
    const bool fits = shortcut && fv_shape_equal(&shortcut->shape, shape);
    if (fits ? one_in(p->dice, 4) : !one_in(p->dice, 4))
        return;
    fv_node_set_input(p->graph, conv, FV_CONV_RESIDUAL,
                      fits ? shortcut : problem_operand(p, 10, *shape, UNIT_RANGE));
    fv_conv_attrs *attrs = conv->attrs;
    attrs->residual_last = one_in(p->dice, 3);
    problem_note(p, " + %s%s", fits ? "input" : "residual", attrs->residual_last ? " last" : "");
}

static fv_value *add_real_conv(problem *p, fv_value *x, const fv_conv_attrs *attrs, fv_shape shape,
                               fv_value *bias)
{
    /* Keeps the variance from layer to layer. */
    const float range = sqrtf(3.0f / (float)fv_shape_span(&shape, 1, 4));
    fv_value *weights = problem_constant(p, shape, (contents){-range, range});
    return FV_EMIT(p->graph, &fv_op_conv, attrs, x, weights, bias);
}

static fv_value *add_images(problem *p, fv_shape shape, contents reals)
{
    p->is_channels_last = true;
    return problem_input(p, p->has_levels ? FV_U8 : FV_F32, shape,
                         p->has_levels ? ALL_LEVELS : reals);
}

static fv_value *add_conv(problem *p, fv_value *x, const layer *l)
{
    dice *d = p->dice;
    const fv_shape shape = FV_SHAPE(l->out, l->in / l->groups, l->window.kernel_shape.at[0],
                                    l->window.kernel_shape.at[1]);
    fv_value *bias = one_in(d, 6) ? NULL : problem_constant(p, FV_SHAPE(l->out), UNIT_RANGE);
    const int kind =
        one_in(d, 2) ? ONE_OF(d, FV_CLIP, FV_CLIP, FV_IDENTITY) : between(d, 0, FV_LAST_ACTIVATION);
    const fv_conv_attrs attrs = {l->window, l->groups, draw_unary(d, kind)};
    fv_value *y = (p->has_levels ? add_integer_conv : add_real_conv)(p, x, &attrs, shape, bias);

    problem_note(p, ": %d>%d groups %d", l->in, l->out, l->groups);
    note_window(p, &l->window);
    problem_note(p, " activation %d%s", kind, bias ? "" : " no bias");
    if (y && kind == FV_LEAKY_RELU && one_in(d, 2)) {
        fv_node_set_input(p->graph, y->producer, FV_CONV_SLOPES,
                          problem_constant(p, FV_SHAPE(l->out), (contents){-0.5f, 1.5f}));
        problem_note(p, " slopes");
    }
    if (y && p->has_levels)
        add_integer_residual(p, y->producer);
    else if (y && !l->is_inner)
        add_residual(p, y->producer, l->shortcut);
    return y;
}

/* Adds an input and the layers. The last layer's output is at least `least` pixels a side. */
static fv_value *add_chain(problem *p, layer *layers, int count, int least, bool ends_here)
{
    double cost = 0;
    for (const layer *l = layers + count; l-- > layers;) {
        const int64_t *size = l->window.kernel_shape.at, *strides = l->window.strides.at;
        cost += (double)(size[0] * size[1]) * l->in * l->out / l->groups + 30.0 * l->out;
        cost /= (double)(strides[0] * strides[1]);
        least = least_side(&l->window, least);
    }
    /* Winograd's transforms use much of the engine's bound for float32. */
    if (!p->has_levels)
        p->tolerance = 1e-4;
    fv_value *input = add_images(p, draw_images(p, layers[0].in, least, cost), UNIT_RANGE);
    fv_value *x = input;
    for (int i = 0; i < count; i++) {
        layers[i].is_inner = i < count - 1 || !ends_here;
        layers[i].shortcut = count > 1 ? input : NULL;
        x = add_conv(p, x, &layers[i]);
    }
    return x;
}

#define CHAIN(p, ...) \
    add_chain(p, (layer[]){__VA_ARGS__}, sizeof((layer[]){__VA_ARGS__}) / sizeof(layer), 1, true)

static layer dense_layer(dice *d, int in, int out, int size, int stride)
{
    return (layer){in, out, 1, usual_window(d, size, stride)};
}

static layer pointwise_layer(int in, int out)
{
    return (layer){in, out, 1, square(1, 1, 1, 0, 0)};
}

static layer depthwise_layer(dice *d, int channels)
{
    const int size = ONE_OF(d, 3, 3, 3, 3, 5, 7), stride = ONE_OF(d, 1, 1, 2);
    return (layer){channels, channels, channels, usual_window(d, size, stride)};
}

static layer stem_layer(dice *d)
{
    const int in = ONE_OF(d, 3, 3, 3, 3, 1, 4), out = ONE_OF(d, 8, 13, 16, 24, 32, 32, 64, 64, 96);
    const int size = ONE_OF(d, 3, 3, 3, 4, 5, 6, 7, 7, 7);
    return dense_layer(d, in, out, size, size == 4 ? 4 : ONE_OF(d, 1, 2, 2, 2));
}

static void conv_any(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 64), out = draw_channels(d, 64);
    CHAIN(p, {in, out, 1, odd_window(d, true)});
}

static void conv_1x1(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 192), out = draw_channels(d, 256);
    CHAIN(p, dense_layer(d, in, out, 1, ONE_OF(d, 1, 1, 1, 2)));
}

static void conv_3x3(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 64), out = draw_channels(d, 128);
    p->budget *= 4;
    CHAIN(p, dense_layer(d, in, out, 3, ONE_OF(d, 1, 1, 1, 2)));
}

/* Long sums over few pixels, where splitting the depth pays. */
static void conv_deep(problem *p)
{
    dice *d = p->dice;
    const int size = ONE_OF(d, 1, 3), most = size == 1 ? 1792 : 256;
    const int in = 256 + draw_channels(d, most), out = draw_channels(d, one_in(d, 4) ? 320 : 64);
    p->budget *= 4;
    CHAIN(p, dense_layer(d, in, out, size, 1));
}

/* A head, with fewer outputs than any vector has lanes. */
static void conv_narrow(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 128), out = between(d, 1, ONE_OF(d, 2, 4, 8));
    CHAIN(p, dense_layer(d, in, out, ONE_OF(d, 1, 3), 1));
}

static void conv_stem(problem *p)
{
    CHAIN(p, stem_layer(p->dice));
}

static void conv_depthwise(problem *p)
{
    dice *d = p->dice;
    layer l = depthwise_layer(d, draw_channels(d, 128));
    if (one_in(d, 4))
        l.window = odd_window(d, true);
    CHAIN(p, l);
}

static void conv_grouped(problem *p)
{
    dice *d = p->dice;
    const int groups = ONE_OF(d, 2, 2, 3, 4, 8, 32), most = groups > 4 ? 8 : 64;
    const int in = (int)fv_min(draw_channels(d, most), most);
    const int out = one_in(d, 2) ? in : (int)fv_min(draw_channels(d, most), most);
    const int size = ONE_OF(d, 1, 3, 3), stride = ONE_OF(d, 1, 1, 2);
    CHAIN(p, {groups * in, groups * out, groups,
              one_in(d, 4) ? odd_window(d, true) : usual_window(d, size, stride)});
}

static void separable(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 192), out = one_in(d, 3) ? in : draw_channels(d, 192);
    CHAIN(p, depthwise_layer(d, in), pointwise_layer(in, out));
}

/* A stem or a pointwise layer, a depthwise one, and mostly a projection. */
static void inverted_residual(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 64), wide = draw_channels(d, 192);
    const int out = one_in(d, 2) ? in : draw_channels(d, 64);
    layer layers[3] = {one_in(d, 4) ? stem_layer(d) : pointwise_layer(in, wide)};
    layers[1] = depthwise_layer(d, layers[0].out);
    layers[2] = pointwise_layer(layers[0].out, out);
    p->budget *= 2;
    add_chain(p, layers, ONE_OF(d, 2, 3, 3), 1, true);
}

/* ResNet's basic block and bottleneck, parts of them, and a transformer's two layers. */
static void dense_chain(problem *p)
{
    static const int sizes[][3] = {{3, 3}, {1, 3, 1}, {1, 3, 1}, {3, 1}, {1, 3}, {1, 1}};
    dice *d = p->dice;
    const int *size = sizes[between(d, 0, FV_COUNT(sizes) - 1)], count = size[2] ? 3 : 2;
    const int in = draw_channels(d, 128), inner = draw_channels(d, 64);
    const int out = one_in(d, 4) ? draw_channels(d, 128) : in;
    layer layers[3];
    for (int i = 0; i < count; i++)
        layers[i] = dense_layer(d, i == 0 ? in : inner, i == count - 1 ? out : inner, size[i],
                                size[i] == 3 && one_in(d, 6) ? 2 : 1);
    p->budget *= 4;
    add_chain(p, layers, count, 1, true);
}

static fv_pool_attrs usual_pool(dice *d, fv_pool_kind kind)
{
    const int size = ONE_OF(d, 2, 3, 3), pad = size == 3 && !one_in(d, 3);
    return (fv_pool_attrs){square(size, 2, 1, pad, pad), kind, one_in(d, 3)};
}

static fv_value *add_pool(problem *p, fv_value *x, const fv_pool_attrs *attrs)
{
    problem_note(p, ": %s", attrs->kind == FV_POOL_MAX ? "max" : "average");
    note_window(p, &attrs->window);
    problem_note(p, "%s%s", attrs->ceil_mode ? " ceil" : "",
                 attrs->count_include_pad ? " counting pads" : "");
    return FV_EMIT(p->graph, &fv_op_pool, attrs, x);
}

static void conv_then_pool(problem *p)
{
    dice *d = p->dice;
    const int in = draw_channels(d, 64), out = draw_channels(d, 64);
    layer l = one_in(d, 2) ? stem_layer(d) : dense_layer(d, in, out, ONE_OF(d, 1, 3, 3, 3), 1);
    const fv_pool_attrs pool = usual_pool(d, one_in(d, 8) ? FV_POOL_AVERAGE : FV_POOL_MAX);
    p->budget *= 4;
    add_pool(p, add_chain(p, &l, 1, least_side(&pool.window, 1), false), &pool);
}

/* A large first window and its pool, on images that are at times several tiles wide. */
static void wide_stem(problem *p)
{
    dice *d = p->dice;
    const int in = ONE_OF(d, 3, 3, 3, 1, 4);
    layer l = dense_layer(d, in, ONE_OF(d, 8, 24, 64, 64, 96), 7, 2);
    l.is_inner = true;
    const fv_pool_attrs pool = usual_pool(d, FV_POOL_MAX);
    const int width = one_in(d, 2) ? between(d, 230, 500) : between(d, 12, 60);
    const fv_shape shape = FV_SHAPE(ONE_OF(d, 1, 1, 2), in, between(d, 12, 50), width);
    add_pool(p, add_conv(p, add_images(p, shape, UNIT_RANGE), &l), &pool);
}

static layer any_layer(dice *d, int in)
{
    if (one_in(d, 3))
        return depthwise_layer(d, in);
    const int out = draw_channels(d, 32);
    if (one_in(d, 6))
        return (layer){in, out, 1, odd_window(d, true)};
    return dense_layer(d, in, out, ONE_OF(d, 1, 1, 3, 3, 5), ONE_OF(d, 1, 1, 1, 2));
}

/* Any layers, with pooling between them, on images tall enough for rings of rows to wrap. */
static void tall_chain(problem *p)
{
    static const char *const patterns[] = {"cccc", "ccp", "pc", "cc"};
    dice *d = p->dice;
    const fv_shape shape =
        FV_SHAPE(ONE_OF(d, 1, 1, 2), draw_channels(d, 24), between(d, 40, 70), between(d, 12, 30));
    p->tolerance = 1e-4;
    fv_value *x = add_images(p, shape, UNIT_RANGE);
    for (const char *kind = patterns[between(d, 0, FV_COUNT(patterns) - 1)]; *kind; kind++) {
        const int side = (int)fv_min(x->shape.dims[2], x->shape.dims[3]);
        const int in = (int)x->shape.dims[1];
        fv_pool_attrs pool = usual_pool(d, FV_POOL_MAX);
        if (one_in(d, 3) || side < 3)
            pool.window = square(3, 1, 1, 1, 1);
        layer l = any_layer(d, in);
        if (side < least_side(&l.window, 1))
            l = pointwise_layer(in, l.out);
        x = *kind == 'p' ? add_pool(p, x, &pool) : add_conv(p, x, &l);
    }
}

static void pool(problem *p)
{
    dice *d = p->dice;
    fv_pool_attrs attrs =
        usual_pool(d, p->has_levels || one_in(d, 2) ? FV_POOL_MAX : FV_POOL_AVERAGE);
    attrs.count_include_pad = one_in(d, 2);
    const int size = ONE_OF(d, 3, 3, 5, 9, 13);
    if (one_in(d, 3))
        attrs.window = square(size, 1, 1, size / 2, size / 2);
    else if (one_in(d, 2))
        attrs.window = odd_window(d, false);

    /* Keeps a tap of every window inside the image. */
    const int64_t *dilations = attrs.window.dilations.at;
    const int least = (int)fv_max(least_side(&attrs.window, 1), fv_max(dilations[0], dilations[1]));
    const int channels = draw_channels(d, 96);
    const fv_shape shape = draw_images(p, channels, least, 0);
    p->tolerance = attrs.kind == FV_POOL_MAX ? 0 : p->tolerance;
    add_pool(p, add_images(p, shape, (contents){-2, 1}), &attrs);
}

const family convolution_families[] = {
    {"conv", conv_any},
    {"conv-1x1", conv_1x1},
    {"conv-3x3", conv_3x3},
    {"conv-deep", conv_deep},
    {"conv-narrow", conv_narrow},
    {"conv-stem", conv_stem},
    {"conv-depthwise", conv_depthwise},
    {"conv-grouped", conv_grouped},
    {"separable", separable},
    {"inverted-residual", inverted_residual},
    {"dense-chain", dense_chain},
    {"conv-pool", conv_then_pool},
    {"wide-stem", wide_stem},
    {"tall-chain", tall_chain},
    {"pool", pool},
    {"int-conv", conv_any, .has_levels = true},
    {"int-1x1", conv_1x1, .has_levels = true},
    {"int-3x3", conv_3x3, .has_levels = true},
    {"int-deep", conv_deep, .has_levels = true},
    {"int-narrow", conv_narrow, .has_levels = true},
    {"int-stem", conv_stem, .has_levels = true},
    {"int-depthwise", conv_depthwise, .has_levels = true},
    {"int-grouped", conv_grouped, .has_levels = true},
    {"int-pool", pool, .has_levels = true},
    {0},
};
