#include "ops/movement.h"

#include "ops/loops.h"

static fv_status concat_shape(const fv_node *node, fv_error *err)
{
    const fv_axis_attrs *attrs = node->attrs;
    const fv_shape *first = &node->inputs[0]->shape;
    FV_TRY(fv_check_axis(attrs->axis, first->rank, err));
    FV_TRY(fv_check_same_type(node, 0, node->input_count, err));
    const int axis = fv_axis(attrs->axis, first->rank);

    fv_shape out = *first;
    for (int i = 1; i < node->input_count; i++) {
        if (!node->inputs[i])
            return fv_misfit(err, "input %d is absent", i);
        const fv_shape *next = &node->inputs[i]->shape;
        fv_shape fitting = *first;
        fitting.dims[axis] = next->dims[axis];
        if (!fv_shape_equal(next, &fitting))
            return fv_misfit(err, "cannot join %s and %s on axis %d", fv_shape_text(first),
                             fv_shape_text(next), axis);
        out.dims[axis] += next->dims[axis];
    }
    return fv_yield(node, node->inputs[0]->dtype, out);
}

static fv_status concat_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *y = node->outputs[0];
    const int axis = fv_axis(((const fv_axis_attrs *)node->attrs)->axis, y->shape.rank);
    fv_view to = fv_dense_view(y);
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *x = node->inputs[i];
        const fv_view from = fv_dense_view(x);
        fv_view_copy(&x->shape, y->data, &to, x->data, &from);
        to.offset += x->shape.dims[axis] * to.strides[axis];
    }
    return FV_OK;
}

const fv_op_def fv_op_concat = {
    .name = "Concat",
    .min_inputs = 1,
    .max_inputs = FV_ANY_COUNT,
    FV_AXIS_ATTRS,
    .layout = FV_LAYOUT_ANY,
    .shape = concat_shape,
    .reference = concat_reference,
};

int64_t fv_pad_source(const fv_pad_geometry *pad, int axis, int64_t size, int64_t index)
{
    /* Cropping comes first, so the padding mirrors or repeats only what is left. */
    const int64_t first = fv_max(-pad->before[axis], 0);
    const int64_t length = size - first - fv_max(-pad->after[axis], 0);
    const int64_t at = index - pad->before[axis] - first;
    if (at >= 0 && at < length)
        return first + at;
    if (pad->mode == FV_PAD_CONSTANT || length <= 0)
        return -1;
    if (pad->mode == FV_PAD_EDGE || length == 1)
        return first + fv_clamp(at, 0, length - 1);

    const int64_t period = pad->mode == FV_PAD_WRAP ? length : 2 * (length - 1);
    const int64_t phase = (at % period + period) % period;
    return first + (phase < length ? phase : period - phase);
}

/* `value` may be NULL for zero. */
static void fill_padded(const fv_node *node, const fv_pad_geometry *pad, const fv_value *value)
{
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    fv_zero(y);
    FV_EACH_ELEMENT(walk, &y->shape, NULL, 0) {
        int64_t from = 0;
        for (int axis = 0; axis < x->shape.rank && from >= 0; axis++) {
            const int64_t source = fv_pad_source(pad, axis, x->shape.dims[axis], walk.index[axis]);
            from = source < 0 ? -1 : from * x->shape.dims[axis] + source;
        }
        if (from >= 0)
            fv_move(y, walk.element, x, from, 1);
        else if (value && value->dtype == y->dtype)
            fv_move(y, walk.element, value, 0, 1);
        else if (value)
            fv_set(y, walk.element, fv_get(value, 0));
    }
}

static const fv_value *pad_value(const fv_node *node)
{
    const fv_value *value = fv_node_input(node, FV_PAD_VALUE);
    return value && fv_count(value) > 0 ? value : NULL;
}

static fv_status resolve_pad(const fv_node *node, fv_pad_geometry *pad, fv_error *err)
{
    const fv_shape *in = &node->inputs[FV_PAD_INPUT]->shape;
    *pad = (fv_pad_geometry){.mode = ((const fv_pad_attrs *)node->attrs)->mode};
    FV_TRY(fv_check_single(pad_value(node), "the value", err));
    pad->value = fv_get_or(pad_value(node), 0, 0);

    fv_ints amounts, axes = fv_all_axes(in->rank);
    uint32_t mask;
    FV_TRY(fv_read_ints(node->inputs[FV_PAD_AMOUNTS], "the list of pads", &amounts, err));
    if (fv_node_input(node, FV_PAD_AXES))
        FV_TRY(fv_read_ints(node->inputs[FV_PAD_AXES], "the list of axes", &axes, err));
    FV_TRY(fv_resolve_axes(&axes, in->rank, &mask, err));
    if (amounts.count != 2 * axes.count)
        return fv_misfit(err, "there are %d pads for %d axes of %s", amounts.count, axes.count,
                         fv_shape_text(in));
    for (int i = 0; i < amounts.count; i++)
        FV_TRY(fv_check_range(amounts.at[i], -INT32_MAX, INT32_MAX, "a pad", err));
    for (int i = 0; i < axes.count; i++) {
        pad->before[axes.at[i]] = amounts.at[i];
        pad->after[axes.at[i]] = amounts.at[axes.count + i];
    }
    return FV_OK;
}

fv_pad_geometry fv_pad_geometry_of(const fv_node *pad)
{
    fv_pad_geometry geometry;
    resolve_pad(pad, &geometry, NULL);
    return geometry;
}

static fv_status pad_shape(const fv_node *node, fv_error *err)
{
    fv_pad_geometry pad;
    FV_TRY(resolve_pad(node, &pad, err));
    fv_shape out = node->inputs[FV_PAD_INPUT]->shape;
    for (int axis = 0; axis < out.rank; axis++)
        out.dims[axis] += pad.before[axis] + pad.after[axis];
    return fv_yield(node, node->inputs[FV_PAD_INPUT]->dtype, out);
}

static fv_status pad_reference(const fv_node *node, fv_error *err)
{
    fv_pad_geometry pad;
    FV_TRY(resolve_pad(node, &pad, err));
    fill_padded(node, &pad, pad_value(node));
    return FV_OK;
}

static const char *const pad_modes[] = {"constant", "reflect", "edge", "wrap", NULL};

const fv_op_def fv_op_pad = {
    .name = "Pad",
    .min_inputs = 2,
    .max_inputs = 4,
    FV_ATTRS(fv_pad_attrs, FV_ENUM_FIELD(fv_pad_attrs, mode, pad_modes)),
    .shape_inputs = ~FV_BIT(FV_PAD_INPUT),
    .layout = FV_LAYOUT_ANY,
    .shape = pad_shape,
    .reference = pad_reference,
};

static fv_status tile_shape(const fv_node *node, fv_error *err)
{
    fv_shape out = node->inputs[0]->shape;
    FV_TRY(fv_check_shape(node->inputs[1], FV_SHAPE(out.rank), "the list of repeats", err));
    for (int axis = 0; axis < out.rank; axis++) {
        const int64_t repeats = fv_get_int(node->inputs[1], axis);
        FV_TRY(fv_check_range(repeats, 0, INT32_MAX, "a count of repeats", err));
        out.dims[axis] *= repeats;
    }
    return fv_yield(node, node->inputs[0]->dtype, out);
}

static fv_status tile_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    fill_padded(node, &(fv_pad_geometry){.mode = FV_PAD_WRAP}, NULL);
    return FV_OK;
}

const fv_op_def fv_op_tile = {
    .name = "Tile",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = FV_BIT(1),
    .shape = tile_shape,
    .reference = tile_reference,
};

fv_block_shuffle fv_block_shuffle_of(const fv_node *node)
{
    const fv_block_attrs *attrs = node->attrs;
    const int64_t *in = node->inputs[0]->shape.dims, b = attrs->blocksize;
    const bool depth_last = attrs->mode == FV_BLOCKS_DCR;
    if (node->op == &fv_op_space_to_depth)
        return (fv_block_shuffle){FV_SHAPE(in[0], in[1], in[2] / b, b, in[3] / b, b),
                                  depth_last ? FV_INTS(0, 3, 5, 1, 2, 4)
                                             : FV_INTS(0, 1, 3, 5, 2, 4)};
    const int64_t depth = in[1] / (b * b);
    if (depth_last)
        return (fv_block_shuffle){FV_SHAPE(in[0], b, b, depth, in[2], in[3]),
                                  FV_INTS(0, 3, 4, 1, 5, 2)};
    return (fv_block_shuffle){FV_SHAPE(in[0], depth, b, b, in[2], in[3]),
                              FV_INTS(0, 1, 4, 2, 5, 3)};
}

static fv_status block_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    const int64_t *in = x->shape.dims, b = ((const fv_block_attrs *)node->attrs)->blocksize;
    FV_TRY(fv_check_rank(x, 4, 4, "the input", err));
    FV_TRY(fv_check_range(b, 1, INT16_MAX, "blocksize", err));
    const bool to_depth = node->op == &fv_op_space_to_depth;
    if (to_depth ? in[2] % b || in[3] % b : in[1] % (b * b))
        return fv_misfit(err, "%s does not divide into blocks of %" PRId64,
                         fv_shape_text(&x->shape), b);
    return fv_yield(node, x->dtype,
                    to_depth ? FV_SHAPE(in[0], in[1] * b * b, in[2] / b, in[3] / b)
                             : FV_SHAPE(in[0], in[1] / (b * b), in[2] * b, in[3] * b));
}

static fv_status block_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_block_shuffle shuffle = fv_block_shuffle_of(node);
    const fv_view split = fv_view_dense(&shuffle.split, node->inputs[0]->dtype);
    fv_shape shape = shuffle.split;
    fv_view from = split;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = shuffle.split.dims[shuffle.perm.at[axis]];
        from.strides[axis] = split.strides[shuffle.perm.at[axis]];
    }
    const fv_view to = fv_view_dense(&shape, from.dtype);
    fv_view_copy(&shape, node->outputs[0]->data, &to, node->inputs[0]->data, &from);
    return FV_OK;
}

static const char *const block_orders[] = {"DCR", "CRD", NULL};

#define BLOCK_OPERATOR(op_name)                                       \
    {                                                                 \
        .name = (op_name), .min_inputs = 1, .max_inputs = 1,          \
        FV_ATTRS(fv_block_attrs, FV_FIELD(fv_block_attrs, blocksize), \
                 FV_ENUM_FIELD(fv_block_attrs, mode, block_orders)),  \
        .shape = block_shape, .reference = block_reference,           \
    }

const fv_op_def fv_op_depth_to_space = BLOCK_OPERATOR("DepthToSpace");
const fv_op_def fv_op_space_to_depth = BLOCK_OPERATOR("SpaceToDepth");

static fv_status triangle_shape(const fv_node *node, fv_error *err)
{
    FV_TRY(fv_check_rank(node->inputs[0], 2, FV_MAX_RANK, "the input", err));
    FV_TRY(fv_check_single(fv_node_input(node, 1), "the diagonal", err));
    return fv_shape_as_input(node, err);
}

static fv_status triangle_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_triangle_attrs *attrs = node->attrs;
    const fv_value *y = node->outputs[0];
    const double bound = fv_get_or(fv_node_input(node, 1), 0, 0);
    fv_zero(y);
    FV_EACH_ELEMENT(walk, &y->shape, NULL, 0) {
        const int64_t *at = walk.index + y->shape.rank - 2;
        const double diagonal = (double)(at[1] - at[0]);
        if (attrs->upper ? diagonal >= bound : diagonal <= bound)
            fv_move(y, walk.element, node->inputs[0], walk.element, 1);
    }
    return FV_OK;
}

const fv_op_def fv_op_triangle = {
    .name = "Triangle",
    .min_inputs = 1,
    .max_inputs = 2,
    FV_ATTRS(fv_triangle_attrs, FV_FIELD(fv_triangle_attrs, upper)),
    .defaults = &(const fv_triangle_attrs){.upper = true},
    .shape = triangle_shape,
    .reference = triangle_reference,
};

static fv_status reverse_sequence_shape(const fv_node *node, fv_error *err)
{
    const fv_reverse_sequence_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    FV_TRY(fv_check_rank(x, 2, FV_MAX_RANK, "the input", err));
    FV_TRY(fv_check_range(attrs->batch_axis, 0, 1, "batch_axis", err));
    FV_TRY(fv_check_range(attrs->time_axis, 1 - attrs->batch_axis, 1 - attrs->batch_axis,
                          "time_axis", err));
    FV_TRY(fv_check_shape(node->inputs[1], FV_SHAPE(x->shape.dims[attrs->batch_axis]),
                          "the list of lengths", err));
    return fv_shape_as_input(node, err);
}

static fv_status reverse_sequence_reference(const fv_node *node, fv_error *err)
{
    const fv_reverse_sequence_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    const int64_t stride = fv_dense_view(x).strides[attrs->time_axis];
    FV_EACH_ELEMENT(walk, &x->shape, NULL, 0) {
        const int64_t length = fv_get_int(node->inputs[1], walk.index[attrs->batch_axis]);
        FV_TRY(fv_check_range(length, 0, x->shape.dims[attrs->time_axis], "a length", err));
        const int64_t time = walk.index[attrs->time_axis];
        const int64_t source = time < length ? length - 1 - time : time;
        fv_move(node->outputs[0], walk.element, x, walk.element + (source - time) * stride, 1);
    }
    return FV_OK;
}

const fv_op_def fv_op_reverse_sequence = {
    .name = "ReverseSequence",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_reverse_sequence_attrs, FV_FIELD(fv_reverse_sequence_attrs, batch_axis),
             FV_FIELD(fv_reverse_sequence_attrs, time_axis)),
    .defaults = &(const fv_reverse_sequence_attrs){.batch_axis = 1},
    .shape = reverse_sequence_shape,
    .reference = reverse_sequence_reference,
};
