/*
 * concat(x[a:b], x[b:c], ...) -> concat(x[a:c], ...). Two Slices of one tensor cannot each be
 * written in place for a Concat, but the whole tensor can.
 */
#include <stdlib.h>

#include "ops/movement.h"
#include "passes/rule.h"

/* The tensor of which `part` is a range along `axis` and nothing less, or NULL. */
static fv_value *whole_of(const fv_value *part, int axis, int64_t *start)
{
    const fv_node *node = fv_made_by(part, &fv_op_slice);
    if (!node)
        return NULL;
    const fv_slice_geometry slice = fv_slice_geometry_of(node);
    fv_value *whole = node->inputs[0];
    for (int i = 0; i < part->shape.rank; i++)
        if (slice.step[i] != 1 || (i != axis && part->shape.dims[i] != whole->shape.dims[i]))
            return NULL;
    *start = slice.start[axis];
    return whole;
}

/* One Slice for `first` and `second`, or NULL if the one does not end where the other starts. */
static fv_value *rejoin(fv_graph *graph, const fv_value *first, const fv_value *second, int axis)
{
    int64_t start = 0;
    int64_t middle = 0;
    fv_value *whole = whole_of(first, axis, &start);
    if (!whole || whole != whole_of(second, axis, &middle) ||
        start + first->shape.dims[axis] != middle)
        return NULL;
    return fv_emit_range(graph, whole, axis, start, middle - start + second->shape.dims[axis], 1);
}

static bool rejoin_slices(fv_graph *graph, fv_node *concat)
{
    const int rank = concat->outputs[0]->shape.rank;
    const int axis = fv_axis(((const fv_axis_attrs *)concat->attrs)->axis, rank);
    fv_value **parts = calloc((size_t)concat->input_count, sizeof(fv_value *));
    if (!parts)
        return fv_graph_out_of_memory(graph);

    int count = 0;
    for (int i = 0; i < concat->input_count; i++) {
        fv_value *both = count ? rejoin(graph, parts[count - 1], concat->inputs[i], axis) : NULL;
        if (both)
            parts[count - 1] = both;
        else
            parts[count++] = concat->inputs[i];
    }
    const bool changes = count < concat->input_count;
    if (changes) {
        const fv_node *made = fv_graph_add_node(graph, concat->op, concat->attrs, parts, count, 1);
        fv_replace(graph, concat, fv_node_result(made));
    }
    free(parts);
    return changes;
}

const fv_rule fv_rule_rejoin_slices = {&fv_op_concat, rejoin_slices};
