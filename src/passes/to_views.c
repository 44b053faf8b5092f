/* Operators that only pick or reorder elements become Slices, Transposes and other views. */
#include "ops/gather.h"
#include "ops/movement.h"
#include "passes/rule.h"

static bool split_to_slice(fv_graph *graph, fv_node *split)
{
    const fv_slice_geometry slice = fv_slice_geometry_of(split);
    return fv_replace(graph, split,
                      fv_emit_slice(graph, split->inputs[0], &slice, &split->outputs[0]->shape));
}

const fv_rule fv_rule_split_to_slice = {&fv_op_split, split_to_slice};

/* Index `i` counted from the front, or -1 if it is out of range. */
static int64_t position(const fv_value *indices, int64_t i, int64_t size)
{
    const int64_t index = fv_load_int(indices->data, indices->dtype, i);
    if (index < -size || index >= size)
        return -1;
    return index < 0 ? index + size : index;
}

/* A Gather of one constant index, or of evenly spaced ones. */
static bool gather_to_slice(fv_graph *graph, fv_node *gather)
{
    fv_value *x = gather->inputs[0];
    const fv_value *indices = gather->inputs[1];
    if (!fv_value_is_constant(indices))
        return false;

    const int axis = fv_axis(((const fv_axis_attrs *)gather->attrs)->axis, x->shape.rank);
    const int64_t size = x->shape.dims[axis];
    const int64_t count = fv_shape_count(&indices->shape);
    const int64_t start = position(indices, 0, size);
    const int64_t step = count > 1 ? position(indices, 1, size) - start : 1;
    if (start < 0 || step <= 0)
        return false;
    for (int64_t i = 2; i < count; i++)
        if (position(indices, i, size) != start + i * step)
            return false;

    fv_value *picked = fv_emit_range(graph, x, axis, start, count, step);
    return fv_replace(graph, gather, fv_emit_reshape(graph, picked, gather->outputs[0]->shape));
}

const fv_rule fv_rule_gather_to_slice = {&fv_op_gather, gather_to_slice};

static bool shuffle_to_views(fv_graph *graph, fv_node *node)
{
    if (node->op != &fv_op_depth_to_space && node->op != &fv_op_space_to_depth)
        return false;
    const fv_block_shuffle shuffle = fv_block_shuffle_of(node);
    fv_value *blocks = fv_emit_reshape(graph, node->inputs[0], shuffle.split);
    fv_value *moved = fv_emit_transpose(graph, blocks, shuffle.perm);
    return fv_replace(graph, node, fv_emit_reshape(graph, moved, node->outputs[0]->shape));
}

const fv_rule fv_rule_shuffle_to_views = {NULL, shuffle_to_views};

/* Each axis that repeats gets one before it to broadcast along. */
static bool tile_to_views(fv_graph *graph, fv_node *tile)
{
    const fv_shape *in = &tile->inputs[0]->shape, *out = &tile->outputs[0]->shape;
    fv_shape once = {0}, repeated = {0};
    for (int axis = 0; axis < in->rank; axis++) {
        const int64_t size = in->dims[axis], repeats = out->dims[axis] / size;
        const bool splits = size > 1 && repeats > 1;
        if (once.rank + splits >= FV_MAX_RANK)
            return false;
        if (splits) {
            once.dims[once.rank++] = 1;
            repeated.dims[repeated.rank++] = repeats;
        }
        once.dims[once.rank++] = size;
        repeated.dims[repeated.rank++] = splits ? size : out->dims[axis];
    }
    fv_value *spread =
        fv_emit_expand(graph, fv_emit_reshape(graph, tile->inputs[0], once), repeated);
    return fv_replace(graph, tile, fv_emit_reshape(graph, spread, *out));
}

const fv_rule fv_rule_tile_to_views = {&fv_op_tile, tile_to_views};
