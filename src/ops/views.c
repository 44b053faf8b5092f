#include "ops/views.h"

#include "graph/size.h"
#include "ops/support.h"

/* Every operator here is defined by its view. */
static fv_status view_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    const fv_view in = fv_dense_view(x), out = fv_dense_view(y);
    fv_view seen;
    node->op->view(node, &in, &seen);
    fv_view_copy(&y->shape, y->data, &out, x->data, &seen);
    return FV_OK;
}

static bool reshape_view(const fv_node *node, const fv_view *in, fv_view *out)
{
    return fv_view_reshape(in, &node->inputs[0]->shape, &node->outputs[0]->shape, out);
}

bool fv_op_is_reshape(const fv_op_def *op)
{
    return op->view == reshape_view;
}

const fv_op_def fv_op_identity = {
    .name = "Identity",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = fv_shape_as_input,
    .reference = view_reference,
    .view = reshape_view,
};

static fv_status reshape_shape(const fv_node *node, fv_error *err)
{
    const fv_reshape_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    fv_shape asked;
    FV_TRY(fv_read_shape(node->inputs[1], "the new shape", &asked, err));

    /* An empty axis that is kept says nothing of the size to infer, so it counts as 1. */
    fv_shape out = asked, known = asked, whole = x->shape;
    int inferred = -1;
    for (int axis = 0; axis < out.rank; axis++) {
        if (out.dims[axis] == 0 && !attrs->allowzero && axis < x->shape.rank) {
            out.dims[axis] = x->shape.dims[axis];
            known.dims[axis] = whole.dims[axis] = fv_max(out.dims[axis], 1);
        } else if (out.dims[axis] == -1 && inferred < 0) {
            inferred = axis;
            known.dims[axis] = out.dims[axis] = 1;
        }
    }
    const bool valid = fv_shape_check(&out, NULL) == FV_OK;
    if (valid && inferred >= 0 && fv_shape_count(&known) > 0)
        out.dims[inferred] = fv_shape_count(&whole) / fv_shape_count(&known);
    if (!valid || fv_shape_count(&out) != fv_count(x))
        return fv_misfit(err, "cannot reshape %s to %s", fv_shape_text(&x->shape),
                         fv_shape_text(&asked));
    return fv_yield(node, x->dtype, out);
}

const fv_op_def fv_op_reshape = {
    .name = "Reshape",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_reshape_attrs, FV_FIELD(fv_reshape_attrs, allowzero)),
    .shape_inputs = FV_BIT(1),
    .shape = reshape_shape,
    .reference = view_reference,
    .view = reshape_view,
};

static fv_status flatten_shape(const fv_node *node, fv_error *err)
{
    const fv_axis_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    const int rank = x->shape.rank;
    FV_TRY(fv_check_range(attrs->axis, -rank, rank, "axis", err));
    const fv_axis_split split = fv_split_at(&x->shape, fv_axis(attrs->axis, rank), rank);
    return fv_yield(node, x->dtype, FV_SHAPE(split.outer, split.size));
}

const fv_op_def fv_op_flatten = {
    .name = "Flatten",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_AXIS_ATTRS,
    .defaults = &(const fv_axis_attrs){.axis = 1},
    .shape = flatten_shape,
    .reference = view_reference,
    .view = reshape_view,
};

static fv_status squeeze_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    fv_ints axes;
    uint32_t mask;
    FV_TRY(fv_read_ints(fv_node_input(node, 1), "the list of axes", &axes, err));
    FV_TRY(fv_resolve_axes(&axes, x->shape.rank, &mask, err));
    fv_shape out = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        const int64_t size = x->shape.dims[axis];
        if (axes.count ? !(mask & FV_BIT(axis)) : size != 1)
            out.dims[out.rank++] = size;
        else if (size != 1)
            return fv_misfit(err, "cannot squeeze axis %d of %s", axis, fv_shape_text(&x->shape));
    }
    return fv_yield(node, x->dtype, out);
}

const fv_op_def fv_op_squeeze = {
    .name = "Squeeze",
    .min_inputs = 1,
    .max_inputs = 2,
    .shape_inputs = FV_BIT(1),
    .shape = squeeze_shape,
    .reference = view_reference,
    .view = reshape_view,
};

static fv_status unsqueeze_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    fv_ints axes;
    FV_TRY(fv_read_ints(node->inputs[1], "the list of axes", &axes, err));
    fv_shape out = {.rank = x->shape.rank + axes.count};
    uint32_t mask;
    FV_TRY(fv_rank_check(out.rank, "the result", err));
    FV_TRY(fv_resolve_axes(&axes, out.rank, &mask, err));
    for (int axis = 0, source = 0; axis < out.rank; axis++)
        out.dims[axis] = mask & FV_BIT(axis) ? 1 : x->shape.dims[source++];
    return fv_yield(node, x->dtype, out);
}

const fv_op_def fv_op_unsqueeze = {
    .name = "Unsqueeze",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = FV_BIT(1),
    .shape = unsqueeze_shape,
    .reference = view_reference,
    .view = reshape_view,
};

fv_ints fv_transpose_perm(const fv_node *transpose)
{
    const fv_ints *stated = &((const fv_transpose_attrs *)transpose->attrs)->perm;
    fv_ints perm = {.count = transpose->inputs[0]->shape.rank};
    for (int i = 0; i < perm.count; i++)
        perm.at[i] = stated->count ? fv_axis(stated->at[i], perm.count) : perm.count - 1 - i;
    return perm;
}

fv_ints fv_inverse_perm(fv_ints perm)
{
    fv_ints inverse = {perm.count};
    for (int axis = 0; axis < perm.count; axis++)
        inverse.at[perm.at[axis]] = axis;
    return inverse;
}

static fv_status transpose_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    fv_ints stated = ((const fv_transpose_attrs *)node->attrs)->perm;
    if (stated.count && stated.count != x->shape.rank)
        return fv_misfit(err, "perm has %d entries, but the input is %s", stated.count,
                         fv_shape_text(&x->shape));
    uint32_t mask;
    FV_TRY(fv_resolve_axes(&stated, x->shape.rank, &mask, err));

    const fv_ints perm = fv_transpose_perm(node);
    fv_shape out = x->shape;
    for (int i = 0; i < out.rank; i++)
        out.dims[i] = x->shape.dims[perm.at[i]];
    return fv_yield(node, x->dtype, out);
}

static bool transpose_view(const fv_node *node, const fv_view *in, fv_view *out)
{
    const fv_ints perm = fv_transpose_perm(node);
    fv_view made = *in;
    for (int i = 0; i < perm.count; i++)
        made.strides[i] = in->strides[perm.at[i]];
    *out = made;
    return true;
}

const fv_op_def fv_op_transpose = {
    .name = "Transpose",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_transpose_attrs, FV_FIELD(fv_transpose_attrs, perm)),
    .shape = transpose_shape,
    .reference = view_reference,
    .view = transpose_view,
};

/* The part of the input that a Slice or Split takes. */
typedef struct part {
    fv_slice_geometry geometry;
    fv_shape shape;
} part;

static void cut_axis(part *cut, int axis, int64_t start, int64_t end, int64_t step)
{
    const int64_t size = cut->shape.dims[axis];
    /* Longer steps than this take the same one element, and might overflow. */
    step = fv_clamp(step, -size - 1, size + 1);
    start = fv_clamp(start < 0 ? start + size : start, 0, step > 0 ? size : size - 1);
    end = fv_clamp(end < 0 ? end + size : end, step > 0 ? 0 : -1, step > 0 ? size : size - 1);

    const int64_t count = fv_div_up(fv_max(step > 0 ? end - start : start - end, 0), llabs(step));
    cut->shape.dims[axis] = count;
    cut->geometry.start[axis] = count > 0 ? start : 0;
    cut->geometry.step[axis] = count > 1 ? step : 1;
}

static fv_status cut_slice(const fv_node *node, part *cut, fv_error *err)
{
    fv_ints starts, ends, axes, steps;
    FV_TRY(fv_read_ints(node->inputs[FV_SLICE_STARTS], "the list of starts", &starts, err));
    FV_TRY(fv_read_ints(node->inputs[FV_SLICE_ENDS], "the list of ends", &ends, err));
    FV_TRY(fv_read_ints(fv_node_input(node, FV_SLICE_AXES), "the list of axes", &axes, err));
    FV_TRY(fv_read_ints(fv_node_input(node, FV_SLICE_STEPS), "the list of steps", &steps, err));
    if (axes.count == 0)
        axes = fv_all_axes(starts.count);
    if (ends.count != starts.count || axes.count != starts.count ||
        (steps.count && steps.count != starts.count))
        return fv_misfit(err, "there are %d starts, %d ends, %d axes and %d steps", starts.count,
                         ends.count, axes.count, steps.count);
    uint32_t mask;
    FV_TRY(fv_resolve_axes(&axes, cut->shape.rank, &mask, err));

    for (int i = 0; i < axes.count; i++) {
        const int64_t step = steps.count ? steps.at[i] : 1;
        if (step == 0)
            return fv_misfit(err, "a step is 0");
        cut_axis(cut, (int)axes.at[i], starts.at[i], ends.at[i], step);
    }
    return FV_OK;
}

static fv_status cut_split(const fv_node *node, part *cut, fv_error *err)
{
    const fv_split_attrs *attrs = node->attrs;
    const fv_value *sizes = fv_node_input(node, 1);
    FV_TRY(fv_check_axis(attrs->axis, cut->shape.rank, err));
    FV_TRY(fv_check_range(attrs->parts, 1, INT32_MAX, "the count of parts", err));
    FV_TRY(fv_check_range(attrs->part, 0, attrs->parts - 1, "the part", err));
    FV_TRY(fv_check_shape(sizes, FV_SHAPE(attrs->parts), "the list of sizes", err));
    const int axis = fv_axis(attrs->axis, cut->shape.rank);
    const int64_t whole = cut->shape.dims[axis];

    int64_t length = fv_div_up(whole, attrs->parts), start = attrs->part * length;
    if (sizes) {
        int64_t total = 0;
        for (int64_t i = 0; i < attrs->parts; i++) {
            FV_TRY(fv_check_range(fv_get_int(sizes, i), 0, whole, "a part's size", err));
            start = i == attrs->part ? total : start;
            total += fv_get_int(sizes, i);
        }
        if (total != whole)
            return fv_misfit(err, "the parts add up to %" PRId64 ", which is not axis %d of %s",
                             total, axis, fv_shape_text(&cut->shape));
        length = fv_get_int(sizes, attrs->part);
    }
    cut_axis(cut, axis, start, start + length, 1);
    return FV_OK;
}

static fv_status resolve_part(const fv_node *node, part *cut, fv_error *err)
{
    *cut = (part){.shape = node->inputs[0]->shape};
    for (int axis = 0; axis < FV_MAX_RANK; axis++)
        cut->geometry.step[axis] = 1;
    return node->op == &fv_op_slice ? cut_slice(node, cut, err) : cut_split(node, cut, err);
}

fv_slice_geometry fv_slice_geometry_of(const fv_node *node)
{
    part cut;
    resolve_part(node, &cut, NULL);
    return cut.geometry;
}

static fv_status slice_shape(const fv_node *node, fv_error *err)
{
    part cut;
    FV_TRY(resolve_part(node, &cut, err));
    return fv_yield(node, node->inputs[0]->dtype, cut.shape);
}

static bool slice_view(const fv_node *node, const fv_view *in, fv_view *out)
{
    const fv_slice_geometry slice = fv_slice_geometry_of(node);
    *out = *in;
    for (int axis = 0; axis < node->inputs[0]->shape.rank; axis++) {
        out->offset += slice.start[axis] * out->strides[axis];
        out->strides[axis] *= slice.step[axis];
    }
    return true;
}

const fv_op_def fv_op_slice = {
    .name = "Slice",
    .min_inputs = 3,
    .max_inputs = 5,
    .shape_inputs = ~FV_BIT(FV_SLICE_INPUT),
    .shape = slice_shape,
    .reference = view_reference,
    .view = slice_view,
};

const fv_op_def fv_op_split = {
    .name = "Split",
    .min_inputs = 1,
    .max_inputs = 2,
    FV_ATTRS(fv_split_attrs, FV_FIELD(fv_split_attrs, axis), FV_FIELD(fv_split_attrs, part),
             FV_FIELD(fv_split_attrs, parts)),
    .shape_inputs = FV_BIT(1),
    .shape = slice_shape,
    .reference = view_reference,
    .view = slice_view,
};

static fv_status expand_shape(const fv_node *node, fv_error *err)
{
    fv_shape out = node->inputs[0]->shape, asked;
    FV_TRY(fv_read_shape(node->inputs[1], "the new shape", &asked, err));
    FV_TRY(fv_broadcast_with(&out, &asked, err));
    return fv_yield(node, node->inputs[0]->dtype, out);
}

static bool expand_view(const fv_node *node, const fv_view *in, fv_view *out)
{
    *out = fv_view_broadcast(in, &node->inputs[0]->shape, &node->outputs[0]->shape);
    return true;
}

const fv_op_def fv_op_expand = {
    .name = "Expand",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = FV_BIT(1),
    .shape = expand_shape,
    .reference = view_reference,
    .view = expand_view,
};
