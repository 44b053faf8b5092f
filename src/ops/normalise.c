#include "ops/normalise.h"

#include "ops/loops.h"

/* The input has channels on axis 1, and every other input has one number for each. */
static fv_status per_channel_shape(const fv_node *node, fv_error *err)
{
    static const char *const names[] = {NULL, "the scale", "the bias", "the mean", "the variance"};
    const fv_value *x = node->inputs[FV_NORM_INPUT];
    FV_TRY(fv_check_float(x, "the input", err));
    FV_TRY(fv_check_rank(x, 2, FV_MAX_RANK, "the input", err));
    const fv_shape channels = FV_SHAPE(x->shape.dims[1]);
    for (int i = FV_NORM_SCALE; i <= FV_NORM_VARIANCE; i++) {
        const fv_value *vector = fv_node_input(node, i);
        if (vector && !fv_shape_equal(&vector->shape, &channels))
            return fv_misfit(err, "%s %s does not fit the input %s", names[i],
                             fv_shape_text(&vector->shape), fv_shape_text(&x->shape));
    }
    return fv_shape_as_input(node, err);
}

static double scale_and_shift(const fv_node *node, double x, int64_t scale_at, int64_t bias_at)
{
    return x * fv_get_or(fv_node_input(node, FV_NORM_SCALE), scale_at, 1) +
           fv_get_or(fv_node_input(node, FV_NORM_BIAS), bias_at, 0);
}

static fv_status batch_norm_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_batch_norm_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[FV_NORM_INPUT];
    const fv_axis_split split = fv_split_at(&x->shape, 1, 2);
    for (int64_t plane = 0; plane < split.outer * split.size; plane++) {
        const int64_t c = plane % split.size;
        const double mean = fv_get(node->inputs[FV_NORM_MEAN], c);
        const double deviation = sqrt(fv_get(node->inputs[FV_NORM_VARIANCE], c) + attrs->epsilon);
        for (int64_t i = plane * split.inner; i < (plane + 1) * split.inner; i++)
            fv_set(node->outputs[0], i,
                   scale_and_shift(node, (fv_get(x, i) - mean) / deviation, c, c));
    }
    return FV_OK;
}

const fv_op_def fv_op_batch_norm = {
    .name = "BatchNorm",
    .min_inputs = 5,
    .max_inputs = 5,
    FV_ATTRS(fv_batch_norm_attrs, FV_FIELD(fv_batch_norm_attrs, epsilon)),
    .defaults = &(const fv_batch_norm_attrs){.epsilon = 1e-5f},
    .shape = per_channel_shape,
    .reference = batch_norm_reference,
};

typedef struct moments {
    double mean, deviation;
} moments;

static moments measure(const fv_value *x, int64_t first, int64_t count, double epsilon, bool rms)
{
    double sum = 0, squares = 0;
    for (int64_t i = first; !rms && i < first + count; i++)
        sum += fv_get(x, i);
    const double mean = sum / (double)count;
    for (int64_t i = first; i < first + count; i++)
        squares += (fv_get(x, i) - mean) * (fv_get(x, i) - mean);
    return (moments){mean, sqrt(squares / (double)count + epsilon)};
}

static fv_status layer_norm_shape(const fv_node *node, fv_error *err)
{
    const fv_layer_norm_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[FV_NORM_INPUT];
    FV_TRY(fv_check_float(x, "the input", err));
    FV_TRY(fv_check_axis(attrs->axis, x->shape.rank, err));
    FV_TRY(fv_check_broadcast(fv_node_input(node, FV_NORM_SCALE), &x->shape, "the scale", err));
    FV_TRY(fv_check_broadcast(fv_node_input(node, FV_NORM_BIAS), &x->shape, "the bias", err));
    return fv_shape_as_input(node, err);
}

static fv_status layer_norm_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_layer_norm_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[FV_NORM_INPUT];
    const int rank = x->shape.rank;
    const int64_t length = fv_shape_span(&x->shape, fv_axis(attrs->axis, rank), rank);
    moments row = {0};
    FV_EACH_ELEMENT(walk, &x->shape, node->inputs, node->input_count) {
        if (walk.element % length == 0)
            row = measure(x, walk.element, length, attrs->epsilon, attrs->rms);
        const double standard = (fv_get(x, walk.element) - row.mean) / row.deviation;
        fv_set(node->outputs[0], walk.element,
               scale_and_shift(node, standard, walk.at[FV_NORM_SCALE], walk.at[FV_NORM_BIAS]));
    }
    return FV_OK;
}

const fv_op_def fv_op_layer_norm = {
    .name = "LayerNorm",
    .min_inputs = 1,
    .max_inputs = 3,
    FV_ATTRS(fv_layer_norm_attrs, FV_FIELD(fv_layer_norm_attrs, axis),
             FV_FIELD(fv_layer_norm_attrs, epsilon), FV_FIELD(fv_layer_norm_attrs, rms)),
    .defaults = &(const fv_layer_norm_attrs){.axis = -1, .epsilon = 1e-5f},
    .shape = layer_norm_shape,
    .reference = layer_norm_reference,
};

static fv_status group_norm_shape(const fv_node *node, fv_error *err)
{
    const fv_group_norm_attrs *attrs = node->attrs;
    const fv_shape *in = &node->inputs[FV_NORM_INPUT]->shape;
    FV_TRY(per_channel_shape(node, err));
    if (attrs->num_groups < 0 || (attrs->num_groups && in->dims[1] % attrs->num_groups))
        return fv_misfit(err, "the channels of %s do not make %" PRId64 " groups",
                         fv_shape_text(in), attrs->num_groups);
    return FV_OK;
}

static fv_status group_norm_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_group_norm_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[FV_NORM_INPUT];
    const fv_axis_split split = fv_split_at(&x->shape, 1, 2);
    const int64_t length = (attrs->num_groups ? split.size / attrs->num_groups : 1) * split.inner;
    for (int64_t first = 0; first < fv_count(x); first += length) {
        const moments group = measure(x, first, length, attrs->epsilon, false);
        for (int64_t i = first; i < first + length; i++) {
            const int64_t c = i / split.inner % split.size;
            fv_set(node->outputs[0], i,
                   scale_and_shift(node, (fv_get(x, i) - group.mean) / group.deviation, c, c));
        }
    }
    return FV_OK;
}

const fv_op_def fv_op_group_norm = {
    .name = "GroupNorm",
    .min_inputs = 1,
    .max_inputs = 3,
    FV_ATTRS(fv_group_norm_attrs, FV_FIELD(fv_group_norm_attrs, num_groups),
             FV_FIELD(fv_group_norm_attrs, epsilon)),
    .defaults = &(const fv_group_norm_attrs){.epsilon = 1e-5f},
    .shape = group_norm_shape,
    .reference = group_norm_reference,
};

static fv_status lrn_shape(const fv_node *node, fv_error *err)
{
    FV_TRY(fv_check_range(((const fv_lrn_attrs *)node->attrs)->size, 1, INT32_MAX, "size", err));
    return per_channel_shape(node, err);
}

static fv_status lrn_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_lrn_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    const fv_axis_split split = fv_split_at(&x->shape, 1, 2);
    for (int64_t i = 0, count = fv_count(x); i < count; i++) {
        const int64_t c = i / split.inner % split.size;
        const int64_t last = fv_min(c + attrs->size / 2, split.size - 1);
        double squares = 0;
        for (int64_t near = fv_max(c - (attrs->size - 1) / 2, 0); near <= last; near++) {
            const double value = fv_get(x, i + (near - c) * split.inner);
            squares += value * value;
        }
        const double base = attrs->bias + attrs->alpha * squares / (double)attrs->size;
        fv_set(node->outputs[0], i, fv_get(x, i) / pow(base, attrs->beta));
    }
    return FV_OK;
}

const fv_op_def fv_op_lrn = {
    .name = "LRN",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_lrn_attrs, FV_FIELD(fv_lrn_attrs, size), FV_FIELD(fv_lrn_attrs, alpha),
             FV_FIELD(fv_lrn_attrs, beta), FV_FIELD(fv_lrn_attrs, bias)),
    .defaults = &(const fv_lrn_attrs){.alpha = 1e-4f, .beta = 0.75f, .bias = 1},
    .shape = lrn_shape,
    .reference = lrn_reference,
};
