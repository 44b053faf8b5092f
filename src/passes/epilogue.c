#include "passes/epilogue.h"

static bool is_plain_view(const fv_node *node)
{
    return node->op == &fv_op_reshape || node->op == &fv_op_transpose || node->op == &fv_op_slice;
}

bool fv_find_trail(const fv_node *node, int index, fv_trail *trail)
{
    fv_value *value = node->inputs[index];
    if (value->dtype != FV_F32 || !fv_shape_equal(&value->shape, &node->outputs[0]->shape))
        return false;

    *trail = (fv_trail){.end = value};
    while (value->producer && fv_value_sole_reader(value)) {
        fv_node *producer = value->producer;
        if (producer->op == &fv_op_conv) {
            trail->conv = producer;
            trail->attrs = producer->attrs;
            return true;
        }
        if (!is_plain_view(producer) || trail->view_count == FV_MOST_TRAIL_VIEWS)
            return false;
        trail->views[trail->view_count++] = producer;
        value = producer->inputs[0];
    }
    return false;
}

/*
 * An index that an element has, as a digit of its row-major position: position / stride % size.
 * A Reshape leaves that as it is, however it regroups the axes.
 */
typedef struct digit {
    int64_t stride, size;
} digit;

static int64_t stride_of(const fv_shape *shape, int axis)
{
    return fv_shape_span(shape, axis + 1, shape->rank);
}

static bool lies_within(digit d, const fv_shape *shape, int axis)
{
    const int64_t stride = stride_of(shape, axis);
    return d.stride % stride == 0 && stride * shape->dims[axis] % (d.stride * d.size) == 0;
}

/* From the output of a Transpose or Slice to its input. False if it is no digit there. */
static bool trace_back(const fv_node *view, digit *d)
{
    const fv_shape *in = &view->inputs[0]->shape;
    const fv_shape *out = &view->outputs[0]->shape;
    for (int axis = 0; axis < out->rank; axis++) {
        if (!lies_within(*d, out, axis))
            continue;
        const bool is_slice = view->op == &fv_op_slice;
        const int source = is_slice ? axis : (int)fv_transpose_perm(view).at[axis];
        d->stride = d->stride / stride_of(out, axis) * stride_of(in, source);
        return in->dims[source] == out->dims[axis] &&
               (!is_slice || fv_slice_geometry_of(view).start[axis] == 0);
    }
    return false;
}

/* Which element of `operand` a channel meets, as a digit of the channel's number. */
static bool find_digit(const fv_trail *trail, const fv_shape *operand, digit *d)
{
    *d = (digit){1, fv_shape_count(operand)};
    if (d->size == 1)
        return true;
    int axis = 0;
    while (operand->dims[axis] == 1)
        axis++;
    if (operand->dims[axis] != d->size)
        return false;

    const fv_shape *end = &trail->end->shape;
    d->stride = stride_of(end, axis + end->rank - operand->rank);
    for (int i = 0; i < trail->view_count; i++)
        if (trail->views[i]->op != &fv_op_reshape && !trace_back(trail->views[i], d))
            return false;
    const fv_shape *sums = &trail->conv->outputs[0]->shape;
    if (!lies_within(*d, sums, 1))
        return false;
    d->stride /= stride_of(sums, 1);
    return true;
}

fv_value *fv_trail_per_channel(fv_graph *graph, const fv_trail *trail, const fv_value *operand)
{
    digit d;
    if (!operand || !fv_value_is_constant(operand) || !find_digit(trail, &operand->shape, &d))
        return NULL;
    const int64_t channels = trail->conv->outputs[0]->shape.dims[1];
    fv_value *vector = fv_graph_constant(graph, FV_F32, &FV_SHAPE(channels), NULL);
    for (int64_t c = 0; vector && c < channels; c++)
        ((float *)vector->data)[c] =
            (float)fv_load_real(operand->data, operand->dtype, c / d.stride % d.size);
    return vector;
}

bool fv_trail_absorb(fv_graph *graph, const fv_trail *trail, fv_node *node)
{
    /* These values no longer hold the tensors that they were named after. */
    trail->conv->outputs[0]->name = NULL;
    for (int i = 0; i < trail->view_count; i++)
        trail->views[i]->outputs[0]->name = NULL;
    trail->conv->name = fv_join_names(graph, trail->conv->name, node->name);
    return fv_replace(graph, node, trail->end);
}
