#include "ops/gather.h"

#include "graph/size.h"
#include "ops/elementwise.h"
#include "ops/loops.h"

enum {
    DATA,
    INDICES,
    UPDATES
};

static fv_status read_index(const fv_node *node, int64_t at, int64_t size, int64_t *index,
                            fv_error *err)
{
    const int64_t stated = fv_get_int(node->inputs[INDICES], at);
    if (stated < -size || stated >= size)
        return fv_misfit(err, "index %" PRId64 " is outside an axis of %" PRId64, stated, size);
    *index = stated < 0 ? stated + size : stated;
    return FV_OK;
}

/* Appends axes `first` to `end` - 1 of `from`. */
static fv_status append_axes(fv_shape *shape, const fv_shape *from, int first, int end,
                             fv_error *err)
{
    FV_TRY(fv_rank_check(shape->rank + end - first, "the result", err));
    for (int axis = first; axis < end; axis++)
        shape->dims[shape->rank++] = from->dims[axis];
    return FV_OK;
}

static fv_status gather_shape(const fv_node *node, fv_error *err)
{
    const fv_axis_attrs *attrs = node->attrs;
    const fv_shape *data = &node->inputs[DATA]->shape, *indices = &node->inputs[INDICES]->shape;
    FV_TRY(fv_check_integer(node->inputs[INDICES], "the indices", err));
    FV_TRY(fv_check_axis(attrs->axis, data->rank, err));
    const int axis = fv_axis(attrs->axis, data->rank);
    fv_shape out = {0};
    FV_TRY(append_axes(&out, data, 0, axis, err));
    FV_TRY(append_axes(&out, indices, 0, indices->rank, err));
    FV_TRY(append_axes(&out, data, axis + 1, data->rank, err));
    return fv_yield(node, node->inputs[DATA]->dtype, out);
}

static fv_status gather_reference(const fv_node *node, fv_error *err)
{
    const fv_value *data = node->inputs[DATA];
    const int axis = fv_axis(((const fv_axis_attrs *)node->attrs)->axis, data->shape.rank);
    const fv_axis_split split = fv_split_at(&data->shape, axis, axis + 1);
    const int64_t count = fv_count(node->inputs[INDICES]);
    for (int64_t outer = 0; outer < split.outer; outer++) {
        for (int64_t i = 0, index; i < count; i++) {
            FV_TRY(read_index(node, i, split.size, &index, err));
            fv_move(node->outputs[0], (outer * count + i) * split.inner, data,
                    (outer * split.size + index) * split.inner, split.inner);
        }
    }
    return FV_OK;
}

const fv_op_def fv_op_gather = {
    .name = "Gather",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_AXIS_ATTRS,
    .shape = gather_shape,
    .reference = gather_reference,
};

static bool is_scatter(const fv_node *node)
{
    return node->input_count > UPDATES;
}

/* A gather's output, and a scatter's updates, have the shape of what the indices pick. */
static fv_status yield_picked(const fv_node *node, fv_shape picked, fv_error *err)
{
    const fv_value *data = node->inputs[DATA];
    FV_TRY(fv_check_integer(node->inputs[INDICES], "the indices", err));
    if (!is_scatter(node))
        return fv_yield(node, data->dtype, picked);
    if (node->inputs[UPDATES]->dtype != data->dtype)
        return fv_misfit(err, "the data is %s, but the updates are %s", fv_dtype_name(data->dtype),
                         fv_dtype_name(node->inputs[UPDATES]->dtype));
    FV_TRY(fv_check_shape(node->inputs[UPDATES], picked, "the updates", err));
    return fv_shape_as_input(node, err);
}

static void start_scatter(const fv_node *node)
{
    if (is_scatter(node))
        fv_move(node->outputs[0], 0, node->inputs[DATA], 0, fv_count(node->outputs[0]));
}

/* Gathers or scatters `count` elements, between their places in the data and among the picked. */
static void transfer(const fv_node *node, int64_t in_data, int64_t in_picked, int64_t count)
{
    const fv_value *y = node->outputs[0];
    if (!is_scatter(node)) {
        fv_move(y, in_picked, node->inputs[DATA], in_data, count);
        return;
    }
    const fv_scatter_reduction reduction = ((const fv_scatter_attrs *)node->attrs)->reduction;
    for (int64_t i = 0; i < count; i++) {
        const fv_element old = {y, in_data + i}, update = {node->inputs[UPDATES], in_picked + i};
        if (reduction == FV_SCATTER_REPLACE)
            fv_move(y, old.index, update.value, update.index, 1);
        else
            fv_binary_store(fv_scatter_fold(reduction), old, old, update);
    }
}

static int64_t elements_axis(const fv_node *node)
{
    return is_scatter(node) ? ((const fv_scatter_attrs *)node->attrs)->axis
                            : ((const fv_axis_attrs *)node->attrs)->axis;
}

static fv_status elements_shape(const fv_node *node, fv_error *err)
{
    const fv_shape *data = &node->inputs[DATA]->shape, *indices = &node->inputs[INDICES]->shape;
    FV_TRY(fv_check_axis(elements_axis(node), data->rank, err));
    bool fits = indices->rank == data->rank;
    for (int axis = 0; fits && axis < data->rank; axis++)
        fits = axis == fv_axis(elements_axis(node), data->rank) ||
               indices->dims[axis] <= data->dims[axis];
    if (!fits)
        return fv_misfit(err, "the indices %s do not fit the data %s", fv_shape_text(indices),
                         fv_shape_text(data));
    return yield_picked(node, *indices, err);
}

static fv_status elements_reference(const fv_node *node, fv_error *err)
{
    const fv_shape *data = &node->inputs[DATA]->shape;
    const fv_view view = fv_dense_view(node->inputs[DATA]);
    const int axis = fv_axis(elements_axis(node), data->rank);
    start_scatter(node);
    FV_EACH_ELEMENT(walk, &node->inputs[INDICES]->shape, NULL, 0) {
        int64_t at[FV_MAX_RANK];
        memcpy(at, walk.index, sizeof at);
        FV_TRY(read_index(node, walk.element, data->dims[axis], &at[axis], err));
        transfer(node, fv_view_locate(&view, data->rank, at), walk.element, 1);
    }
    return FV_OK;
}

static int64_t batch_axes(const fv_node *node)
{
    return is_scatter(node) ? 0 : ((const fv_gather_nd_attrs *)node->attrs)->batch_dims;
}

static fv_status nd_shape(const fv_node *node, fv_error *err)
{
    const fv_shape *data = &node->inputs[DATA]->shape, *indices = &node->inputs[INDICES]->shape;
    FV_TRY(fv_check_rank(node->inputs[INDICES], 1, FV_MAX_RANK, "the indices", err));
    FV_TRY(fv_check_range(batch_axes(node), 0, indices->rank - 1, "batch_dims", err));
    const int64_t indexed = batch_axes(node) + indices->dims[indices->rank - 1];
    bool fits = indexed <= data->rank;
    for (int axis = 0; fits && axis < batch_axes(node); axis++)
        fits = indices->dims[axis] == data->dims[axis];
    if (!fits)
        return fv_misfit(err, "the indices %s do not fit the data %s", fv_shape_text(indices),
                         fv_shape_text(data));
    fv_shape picked = *indices;
    picked.rank--;
    FV_TRY(append_axes(&picked, data, (int)indexed, data->rank, err));
    return yield_picked(node, picked, err);
}

static fv_status nd_reference(const fv_node *node, fv_error *err)
{
    const fv_shape *data = &node->inputs[DATA]->shape;
    const fv_view view = fv_dense_view(node->inputs[DATA]);
    fv_shape tuples = node->inputs[INDICES]->shape;
    const int batch = (int)batch_axes(node), depth = (int)tuples.dims[--tuples.rank];
    const int64_t slice = fv_shape_span(data, batch + depth, data->rank);
    start_scatter(node);
    FV_EACH_ELEMENT(walk, &tuples, NULL, 0) {
        int64_t at[FV_MAX_RANK];
        memcpy(at, walk.index, sizeof at);
        for (int i = 0; i < depth; i++)
            FV_TRY(read_index(node, walk.element * depth + i, data->dims[batch + i], &at[batch + i],
                              err));
        transfer(node, fv_view_locate(&view, batch + depth, at), walk.element * slice, slice);
    }
    return FV_OK;
}

const fv_op_def fv_op_gather_elements = {
    .name = "GatherElements",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_AXIS_ATTRS,
    .shape = elements_shape,
    .reference = elements_reference,
};

const fv_op_def fv_op_gather_nd = {
    .name = "GatherND",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_gather_nd_attrs, FV_FIELD(fv_gather_nd_attrs, batch_dims)),
    .shape = nd_shape,
    .reference = nd_reference,
};

static const char *const reductions[] = {"none", "add", "mul", "max", "min", NULL};

const fv_op_def fv_op_scatter_elements = {
    .name = "ScatterElements",
    .min_inputs = 3,
    .max_inputs = 3,
    FV_ATTRS(fv_scatter_attrs, FV_FIELD(fv_scatter_attrs, axis),
             FV_ENUM_FIELD(fv_scatter_attrs, reduction, reductions)),
    .shape = elements_shape,
    .reference = elements_reference,
};

const fv_op_def fv_op_scatter_nd = {
    .name = "ScatterND",
    .min_inputs = 3,
    .max_inputs = 3,
    FV_ATTRS(fv_scatter_attrs, FV_ENUM_FIELD(fv_scatter_attrs, reduction, reductions)),
    .shape = nd_shape,
    .reference = nd_reference,
};
