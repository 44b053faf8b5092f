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

#define SLIDING_FIELDS FV_WINDOW_FIELDS, FV_FIELD(fv_pool_attrs, ceil_mode)

const fv_op_def fv_op_pool = {
    .name = "Pool",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_pool_attrs, SLIDING_FIELDS, FV_ENUM_FIELD(fv_pool_attrs, kind, pool_kinds),
             FV_FIELD(fv_pool_attrs, count_include_pad)),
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
    FV_ATTRS(fv_pool_indices_attrs, SLIDING_FIELDS, FV_FIELD(fv_pool_indices_attrs, storage_order)),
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

enum {
    REGION_SIZE = 5
};

static fv_status roi_pool_shape(const fv_node *node, fv_error *err)
{
    const fv_ints *bins = &((const fv_roi_pool_attrs *)node->attrs)->pooled_shape;
    const fv_value *x = node->inputs[0], *regions = node->inputs[1];
    FV_TRY(fv_check_rank(x, 4, 4, "the input", err));
    FV_TRY(
        fv_check_shape(regions, FV_SHAPE(regions->shape.dims[0], REGION_SIZE), "the regions", err));
    FV_TRY(fv_check_range(bins->count, 2, 2, "the length of pooled_shape", err));
    return fv_yield(node, x->dtype,
                    FV_SHAPE(regions->shape.dims[0], x->shape.dims[1], bins->at[0], bins->at[1]));
}

/* `axis` is 0 for x and 1 for y. In float32, as Fast R-CNN has it, or edges would move at ties. */
static span bin_of(const fv_node *node, int64_t region, int axis, int64_t bin)
{
    const float scale = ((const fv_roi_pool_attrs *)node->attrs)->spatial_scale;
    const int64_t at = region * REGION_SIZE + 1 + axis;
    const float first = roundf((float)fv_get(node->inputs[1], at) * scale);
    const float last = roundf((float)fv_get(node->inputs[1], at + 2) * scale);
    const float length = fmaxf(last - first + 1, 1) / (float)node->outputs[0]->shape.dims[3 - axis];
    const double size = (double)node->inputs[0]->shape.dims[3 - axis];
    return (span){
        .first = (int64_t)fmin(fmax(first + floorf((float)bin * length), 0), size),
        .end = (int64_t)fmin(fmax(first + ceilf((float)(bin + 1) * length), 0), size),
    };
}

static fv_status roi_pool_reference(const fv_node *node, fv_error *err)
{
    const fv_value *in = node->inputs[0];
    const int64_t *dims = in->shape.dims;
    FV_EACH_ELEMENT(walk, &node->outputs[0]->shape, NULL, 0) {
        const int64_t region = walk.index[0];
        const int64_t image = fv_get_int(node->inputs[1], region * REGION_SIZE);
        FV_TRY(fv_check_range(image, 0, dims[0] - 1, "an image", err));
        const int64_t plane = image * dims[1] + walk.index[1];
        const span ys = bin_of(node, region, 1, walk.index[2]);
        const span xs = bin_of(node, region, 0, walk.index[3]);
        double max = ys.first < ys.end && xs.first < xs.end ? -INFINITY : 0;
        for (int64_t y = ys.first; y < ys.end; y++)
            for (int64_t x = xs.first; x < xs.end; x++)
                max = fmax(max, fv_get(in, (plane * dims[2] + y) * dims[3] + x));
        fv_set(node->outputs[0], walk.element, max);
    }
    return FV_OK;
}

const fv_op_def fv_op_roi_pool = {
    .name = "RoiPool",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_roi_pool_attrs, FV_FIELD(fv_roi_pool_attrs, pooled_shape),
             FV_FIELD(fv_roi_pool_attrs, spatial_scale)),
    .defaults = &(const fv_roi_pool_attrs){.spatial_scale = 1},
    .shape = roi_pool_shape,
    .reference = roi_pool_reference,
};
