#include "passes/emit.h"

#include "ops/shorthand.h"

fv_value *fv_emit_unary(fv_graph *graph, fv_unary function, fv_value *x)
{
    return fv_folded(graph, fv_add_unary(graph, function, x));
}

fv_value *fv_emit_binary(fv_graph *graph, fv_binary_kind kind, fv_value *a, fv_value *b)
{
    return fv_folded(graph, fv_add_binary(graph, kind, a, b));
}

fv_value *fv_emit_cast(fv_graph *graph, fv_value *x, fv_dtype dtype)
{
    return !x || x->dtype == dtype ? x : fv_folded(graph, fv_add_cast(graph, x, dtype));
}

fv_value *fv_emit_reshape(fv_graph *graph, fv_value *x, fv_shape shape)
{
    if (!x || fv_shape_equal(&x->shape, &shape))
        return x;
    fv_value *dims = fv_graph_ints(graph, shape.dims, shape.rank);
    return FV_MAKE(graph, &fv_op_reshape, &(fv_reshape_attrs){.allowzero = true}, x, dims);
}

fv_value *fv_emit_expand(fv_graph *graph, fv_value *x, fv_shape shape)
{
    if (!x || fv_shape_equal(&x->shape, &shape))
        return x;
    fv_value *dims = fv_graph_ints(graph, shape.dims, shape.rank);
    return FV_MAKE(graph, &fv_op_expand, NULL, x, dims);
}

fv_value *fv_emit_transpose(fv_graph *graph, fv_value *x, fv_ints perm)
{
    return fv_folded(graph, fv_add_transpose(graph, x, perm));
}

fv_value *fv_emit_move_axis(fv_graph *graph, fv_value *x, int from, int to)
{
    if (!x || from == to)
        return x;
    fv_ints perm = {x->shape.rank};
    for (int axis = 0, next = 0; axis < perm.count; axis++) {
        next += next == from;
        perm.at[axis] = axis == to ? from : next++;
    }
    return fv_emit_transpose(graph, x, perm);
}

fv_value *fv_emit_along_axis(fv_graph *graph, fv_value *x, int axis, int rank)
{
    if (!x)
        return NULL;
    fv_shape shape = {rank - axis, {fv_shape_count(&x->shape)}};
    for (int i = 1; i < shape.rank; i++)
        shape.dims[i] = 1;
    return fv_emit_reshape(graph, x, shape);
}

fv_value *fv_emit_slice(fv_graph *graph, fv_value *x, const fv_slice_geometry *slice,
                        const fv_shape *shape)
{
    int64_t ends[FV_MAX_RANK] = {0};
    int64_t steps[FV_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        steps[axis] = shape->dims[axis] > 1 ? slice->step[axis] : 1;
        const int64_t end = slice->start[axis] + shape->dims[axis] * steps[axis];
        /* A small negative end would count from the back. */
        ends[axis] = end < 0 ? INT32_MIN : end;
    }
    fv_value *inputs[] = {
        [FV_SLICE_INPUT] = x,
        [FV_SLICE_STARTS] = fv_graph_ints(graph, slice->start, shape->rank),
        [FV_SLICE_ENDS] = fv_graph_ints(graph, ends, shape->rank),
        [FV_SLICE_STEPS] = fv_graph_ints(graph, steps, shape->rank),
    };
    fv_node *node = fv_graph_add_node(graph, &fv_op_slice, NULL, inputs, FV_SLICE_STEPS + 1, 1);
    return fv_folded(graph, fv_node_result(node));
}

fv_value *fv_emit_range(fv_graph *graph, fv_value *x, int axis, int64_t start, int64_t count,
                        int64_t step)
{
    if (!x)
        return NULL;
    fv_slice_geometry slice = {0};
    for (int i = 0; i < x->shape.rank; i++)
        slice.step[i] = 1;
    slice.start[axis] = start;
    slice.step[axis] = step;
    fv_shape shape = x->shape;
    shape.dims[axis] = count;
    return fv_emit_slice(graph, x, &slice, &shape);
}
