#include "ops/pool.h"

#include "ops/loops.h"

static fv_status resolve(const fv_node *node, fv_window *window, fv_error *err)
{
    const fv_pool_attrs *attrs = node->attrs;
    return fv_window_slide(&attrs->window, &node->inputs[0]->shape, attrs->ceil_mode, window, err);
}

fv_window fv_pool_window(const fv_node *pool)
{
    fv_window window = {0};
    resolve(pool, &window, NULL);
    return window;
}

static fv_status pool_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    fv_window window;
    FV_TRY(resolve(node, &window, err));
    return fv_yield(node, node->op == &fv_op_pool_indices ? FV_I64 : x->dtype,
                    fv_window_output(&window, x->shape.rank));
}

/* The inputs under one window on one axis: `first`, `first` + `step`, ... short of `end`. */
typedef struct span {
    int64_t first, end, step;
    int64_t padded_taps; /* those on the padding included */
} span;

static span span_of(const fv_window_axis *axis, int64_t output)
{
    const int64_t start = output * axis->stride - axis->pad, step = axis->dilation;
    const int64_t end = start + fv_window_extent(axis);
    return (span){
        .first = start + fv_round_up(fv_max(-start, 0), step),
        .end = fv_min(end, axis->in),
        .step = step,
        .padded_taps = fv_div_up(fv_min(end, axis->in + axis->pad_end) - start, step),
    };
}

typedef struct summary {
    double sum, max;
    int64_t taps, padded_taps;
    int64_t z, y, x; /* of the first maximum */
} summary;

/* `at` is an output's plane, z, y and x. */
static summary summarise(const fv_value *in, const fv_window *w, const int64_t *at)
{
    const span zs = span_of(&w->z, at[1]), ys = span_of(&w->y, at[2]), xs = span_of(&w->x, at[3]);
    summary s = {.max = -INFINITY, .padded_taps = zs.padded_taps * ys.padded_taps * xs.padded_taps};
    for (int64_t z = zs.first; z < zs.end; z += zs.step) {
        for (int64_t y = ys.first; y < ys.end; y += ys.step) {
            for (int64_t x = xs.first; x < xs.end; x += xs.step) {
                const double value =
                    fv_get(in, ((at[0] * w->z.in + z) * w->y.in + y) * w->x.in + x);
                s.sum += value;
                if (s.taps++ == 0 || value > s.max || isnan(s.max)) {
                    s.max = value;
                    s.z = z;
                    s.y = y;
                    s.x = x;
                }
            }
        }
    }
    return s;
}

static double pooled(const fv_node *node, const fv_window *w, int64_t plane, const summary *s)
{
    if (node->op == &fv_op_pool_indices) {
        const fv_pool_indices_attrs *attrs = node->attrs;
        const int64_t within = attrs->storage_order ? (s->x * w->y.in + s->y) * w->z.in + s->z
                                                    : (s->z * w->y.in + s->y) * w->x.in + s->x;
        return (double)(plane * w->z.in * w->y.in * w->x.in + within);
    }
    const fv_pool_attrs *attrs = node->attrs;
    if (node->op == &fv_op_sum_pool)
        return s->sum;
    if (attrs->kind == FV_POOL_MAX)
        return s->max;
    return s->sum / (double)fv_max(attrs->count_include_pad ? s->padded_taps : s->taps, 1);
}

static fv_status pool_reference(const fv_node *node, fv_error *err)
{
    fv_window w;
    FV_TRY(resolve(node, &w, err));
    const fv_shape outputs = FV_SHAPE((int64_t)w.batch * w.in_channels, w.z.out, w.y.out, w.x.out);
    FV_EACH_ELEMENT(walk, &outputs, NULL, 0) {
        const summary s = summarise(node->inputs[0], &w, walk.index);
        fv_set_nearest(node->outputs[0], walk.element, pooled(node, &w, walk.index[0], &s));
    }
    return FV_OK;
}

static const char *const pool_kinds[] = {"max", "average", NULL};

#define SLIDING_FIELDS FV_WINDOW_FIELDS, FV_FIELD(fv_pool_attrs, ceil_mode, BOOL)

const fv_op_def fv_op_pool = {
    .name = "Pool",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_pool_attrs, SLIDING_FIELDS, FV_ENUM_FIELD(fv_pool_attrs, kind, pool_kinds),
             FV_FIELD(fv_pool_attrs, count_include_pad, BOOL)),
    .layout = FV_LAYOUT_CHANNELS_LAST,
    .shape = pool_shape,
    .reference = pool_reference,
};

const fv_op_def fv_op_sum_pool = {
    .name = "SumPool",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_pool_attrs, SLIDING_FIELDS),
    .shape = pool_shape,
    .reference = pool_reference,
};

const fv_op_def fv_op_pool_indices = {
    .name = "PoolIndices",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_pool_indices_attrs, SLIDING_FIELDS,
             FV_FIELD(fv_pool_indices_attrs, storage_order, BOOL)),
    .shape = pool_shape,
    .reference = pool_reference,
};

static fv_status unpool_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0], *stated = fv_node_input(node, 2);
    FV_TRY(fv_check_integer(node->inputs[1], "the indices", err));
    FV_TRY(fv_check_shape(node->inputs[1], x->shape, "the indices", err));
    fv_window window;
    FV_TRY(fv_window_read(node->attrs, &x->shape, &window, err));
    fv_shape out = x->shape;
    for (int i = 2; i < out.rank; i++) {
        const fv_window_axis *axis = fv_window_axis_at(&window, out.rank - 2, i - 2);
        out.dims[i] =
            (out.dims[i] - 1) * axis->stride + fv_window_extent(axis) - axis->pad - axis->pad_end;
    }
    if (stated)
        FV_TRY(fv_read_shape(stated, "the output's shape", &out, err));
    return fv_yield(node, x->dtype, out);
}

static fv_status unpool_reference(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    fv_zero(y);
    for (int64_t i = 0, count = fv_count(x), room = fv_count(y); i < count; i++) {
        const int64_t index = fv_get_int(node->inputs[1], i);
        FV_TRY(fv_check_range(index, 0, room - 1, "an index", err));
        fv_move(y, index, x, i, 1);
    }
    return FV_OK;
}

const fv_op_def fv_op_unpool = {
    .name = "Unpool",
    .min_inputs = 2,
    .max_inputs = 3,
    FV_ATTRS(fv_window_attrs, FV_WINDOW_FIELDS),
    .shape_inputs = FV_BIT(2),
    .shape = unpool_shape,
    .reference = unpool_reference,
};
