#include "ops/generate.h"

#include "graph/size.h"
#include "ops/loops.h"

static int64_t clamp_axis(int64_t axis, int rank)
{
    return fv_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static fv_status shape_shape(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_shape_attrs *attrs = node->attrs;
    const int rank = node->inputs[0]->shape.rank;
    const int64_t count = clamp_axis(attrs->end, rank) - clamp_axis(attrs->start, rank);
    return fv_yield(node, FV_I64, FV_SHAPE(fv_max(count, 0)));
}

static fv_status shape_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_shape *in = &node->inputs[0]->shape;
    const int64_t first = clamp_axis(((const fv_shape_attrs *)node->attrs)->start, in->rank);
    for (int64_t i = 0; i < fv_count(node->outputs[0]); i++)
        fv_set_int(node->outputs[0], i, in->dims[first + i]);
    return FV_OK;
}

const fv_op_def fv_op_shape = {
    .name = "Shape",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_shape_attrs, FV_FIELD(fv_shape_attrs, start), FV_FIELD(fv_shape_attrs, end)),
    .defaults = &(const fv_shape_attrs){.end = FV_MAX_RANK},
    .reads_only_shapes = true,
    .shape = shape_shape,
    .reference = shape_reference,
};

static fv_status zero_like_shape(const fv_node *node, fv_error *err)
{
    (void)err;
    return fv_yield(node, node->inputs[0]->dtype, (fv_shape){0});
}

static fv_status zero_like_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    fv_zero(node->outputs[0]);
    return FV_OK;
}

const fv_op_def fv_op_zero_like = {
    .name = "ZeroLike",
    .min_inputs = 1,
    .max_inputs = 1,
    .reads_only_shapes = true,
    .shape = zero_like_shape,
    .reference = zero_like_reference,
};

/* The ends of a range of int64 may be too large for doubles to tell apart. */
static double distance(const fv_value *from, const fv_value *to)
{
    if (from->dtype != FV_I64)
        return fv_get(to, 0) - fv_get(from, 0);
    const int64_t a = fv_get_int(from, 0), b = fv_get_int(to, 0);
    return a <= b ? (double)((uint64_t)b - (uint64_t)a) : -(double)((uint64_t)a - (uint64_t)b);
}

static fv_status range_shape(const fv_node *node, fv_error *err)
{
    FV_TRY(fv_check_same_type(node, 0, 3, err));
    for (int i = 0; i < 3; i++)
        FV_TRY(fv_check_single(node->inputs[i], "each input", err));
    const double start = fv_get(node->inputs[0], 0), limit = fv_get(node->inputs[1], 0);
    const double step = fv_get(node->inputs[2], 0);
    const double count = ceil(distance(node->inputs[0], node->inputs[1]) / step);
    if (step == 0 || !(count <= INT32_MAX))
        return fv_misfit(err, "cannot count from %g to %g in steps of %g", start, limit, step);
    return fv_yield(node, node->inputs[0]->dtype, FV_SHAPE((int64_t)fmax(count, 0)));
}

static fv_status range_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *start = node->inputs[0], *step = node->inputs[2], *out = node->outputs[0];
    for (int64_t i = 0; i < out->shape.dims[0]; i++) {
        if (out->dtype == FV_I64)
            fv_set_int(out, i,
                       (int64_t)((uint64_t)fv_get_int(start, 0) +
                                 (uint64_t)i * (uint64_t)fv_get_int(step, 0)));
        else
            fv_set(out, i, fv_get(start, 0) + (double)i * fv_get(step, 0));
    }
    return FV_OK;
}

const fv_op_def fv_op_range = {
    .name = "Range",
    .min_inputs = 3,
    .max_inputs = 3,
    .shape_inputs = FV_BIT(0) | FV_BIT(1) | FV_BIT(2),
    .shape = range_shape,
    .reference = range_reference,
};

static fv_status eye_like_shape(const fv_node *node, fv_error *err)
{
    const fv_eye_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    const int64_t dtype = attrs->dtype ? attrs->dtype : x->dtype;
    FV_TRY(fv_check_rank(x, 2, 2, "the input", err));
    FV_TRY(fv_check_dtype(dtype, err));
    return fv_yield(node, (fv_dtype)dtype, x->shape);
}

static fv_status eye_like_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_eye_attrs *attrs = node->attrs;
    FV_EACH_ELEMENT(walk, &node->outputs[0]->shape, NULL, 0)
        fv_set_int(node->outputs[0], walk.element, walk.index[1] - walk.index[0] == attrs->k);
    return FV_OK;
}

const fv_op_def fv_op_eye_like = {
    .name = "EyeLike",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_eye_attrs, FV_FIELD(fv_eye_attrs, k), FV_FIELD(fv_eye_attrs, dtype)),
    .reads_only_shapes = true,
    .shape = eye_like_shape,
    .reference = eye_like_reference,
};

static fv_status one_hot_shape(const fv_node *node, fv_error *err)
{
    const fv_axis_attrs *attrs = node->attrs;
    const fv_shape *in = &node->inputs[0]->shape;
    FV_TRY(fv_rank_check(in->rank + 1, "the result", err));
    FV_TRY(fv_check_single(node->inputs[1], "the depth", err));
    FV_TRY(fv_check_shape(node->inputs[2], FV_SHAPE(2), "the pair of values", err));
    fv_shape out = {.rank = in->rank + 1};
    FV_TRY(fv_check_axis(attrs->axis, out.rank, err));
    for (int axis = 0, source = 0; axis < out.rank; axis++)
        out.dims[axis] = axis == fv_axis(attrs->axis, out.rank) ? fv_get_int(node->inputs[1], 0)
                                                                : in->dims[source++];
    return fv_yield(node, node->inputs[2]->dtype, out);
}

static fv_status one_hot_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *y = node->outputs[0];
    const int axis = fv_axis(((const fv_axis_attrs *)node->attrs)->axis, y->shape.rank);
    const fv_axis_split split = fv_split_at(&y->shape, axis, axis + 1);
    FV_EACH_ELEMENT(walk, &FV_SHAPE(split.outer, split.size, split.inner), NULL, 0) {
        const int64_t *at = walk.index;
        const int64_t index = fv_get_int(node->inputs[0], at[0] * split.inner + at[2]);
        fv_move(y, walk.element, node->inputs[2], index == at[1] || index == at[1] - split.size, 1);
    }
    return FV_OK;
}

const fv_op_def fv_op_one_hot = {
    .name = "OneHot",
    .min_inputs = 3,
    .max_inputs = 3,
    FV_AXIS_ATTRS,
    .defaults = &(const fv_axis_attrs){.axis = -1},
    .shape_inputs = FV_BIT(1),
    .shape = one_hot_shape,
    .reference = one_hot_reference,
};
