/*
 * Copies that fill one Concat from evenly spaced places in one storage are a single copy with more
 * axes. That is what cutting an image into its four phases comes to, and it reads the image once.
 */
#include <string.h>

#include "engine/plan/planner.h"
#include "engine/tune/candidates.h"
#include "ops/elementwise.h"

static fv_status alias_shape(const fv_node *node, fv_error *err)
{
    (void)err;
    node->outputs[0]->dtype = node->inputs[0]->dtype;
    node->outputs[0]->shape = *(const fv_shape *)node->attrs;
    return FV_OK;
}

static bool alias_view(const fv_node *node, const fv_view *in, fv_view *out)
{
    (void)in;
    *out = node->outputs[0]->view;
    return true;
}

/* Its inputs' elements under a view that is set by hand. It keeps the flow of data in the graph. */
static const fv_op_def alias = {
    .name = "Alias",
    .min_inputs = 1,
    .max_inputs = FV_ANY_COUNT,
    .attrs_size = sizeof(fv_shape),
    .shape = alias_shape,
    .view = alias_view,
};

static fv_value *add_alias(fv_graph *graph, fv_value *const *inputs, int count, const fv_value *as)
{
    fv_value *made = fv_node_result(fv_graph_add_node(graph, &alias, &as->shape, inputs, count, 1));
    if (made)
        made->view = as->view;
    return made;
}

/* The value that is copied into a part of a Concat, if nothing else reads that part. */
static fv_value *source_of(const fv_value *part)
{
    const fv_node *copy = part ? part->producer : NULL;
    const bool is_copied = copy && copy->op == &fv_op_copy && fv_value_sole_reader(part);
    return is_copied && !fv_value_is_constant(copy->inputs[0]) ? copy->inputs[0] : NULL;
}

static bool differ_only_in_offset(const fv_value *a, const fv_value *b)
{
    return a && b && fv_shape_equal(&a->shape, &b->shape) && a->view.buffer == b->view.buffer &&
           memcmp(a->view.strides, b->view.strides, (size_t)a->shape.rank * sizeof(int64_t)) == 0;
}

static int64_t gap(fv_value *const *values, int from, int to)
{
    return values[to]->view.offset - values[from]->view.offset;
}

static void add_outer_axis(fv_value *value, int64_t size, int64_t stride)
{
    for (int axis = value->shape.rank++; axis > 0; axis--) {
        value->shape.dims[axis] = value->shape.dims[axis - 1];
        value->view.strides[axis] = value->view.strides[axis - 1];
    }
    value->shape.dims[0] = size;
    value->view.strides[0] = stride;
}

/* Adds axes to the first copy's ends until they span all the copies. False if no axes can. */
static bool span_all(fv_value *const *sources, fv_value *const *parts, int count, fv_value *from,
                     fv_value *to)
{
    for (int block = 1; block < count;) {
        const int64_t stride = gap(sources, 0, block);
        int end = block;
        while (end < count && gap(sources, end - block, end) == stride)
            end++;
        const int size = end / block;
        if (size < 2 || count % (block * size) != 0 || from->shape.rank == FV_MAX_RANK)
            return false;
        /* Later blocks must repeat this one. */
        for (int i = 0; i < count; i++)
            if (i / block % size != 0 && gap(sources, i - block, i) != stride)
                return false;
        add_outer_axis(from, size, stride);
        add_outer_axis(to, size, gap(parts, 0, block));
        block *= size;
    }
    return true;
}

static double cost_of(const fv_planner *planner, const fv_node *copy)
{
    const fv_step step = fv_step_of(planner, copy);
    return fv_least_cost(&step);
}

static bool pays(const fv_planner *planner, fv_value *const *parts, int count, fv_value *from,
                 fv_value *to)
{
    double apart = 0;
    for (int i = 0; i < count; i++)
        apart += cost_of(planner, parts[i]->producer);
    fv_node trial = *parts[0]->producer;
    trial.inputs = &from;
    trial.outputs = &to;
    return cost_of(planner, &trial) < apart;
}

static void stack(const fv_planner *planner, fv_node *concat, int first, fv_value *const *sources,
                  int count)
{
    fv_value *const *parts = concat->inputs + first;
    fv_value from = *sources[0], to = *parts[0];
    if (!span_all(sources, parts, count, &from, &to) || !pays(planner, parts, count, &from, &to))
        return;

    fv_graph *graph = planner->graph;
    graph->cursor = concat;
    graph->layer = concat->name;
    fv_value *stacked = FV_EMIT(graph, &fv_op_copy, NULL, add_alias(graph, sources, count, &from));
    if (!stacked)
        return;
    stacked->view = to.view;
    for (int i = 0; i < count; i++) {
        fv_value *old = parts[i];
        fv_node_set_input(graph, concat, first + i, add_alias(graph, &stacked, 1, old));
        fv_graph_remove_node(graph, old->producer);
    }
}

fv_status fv_stack_copies(fv_planner *planner, fv_error *err)
{
    FV_EACH_NODE(node, planner->graph) {
        if (fv_role_of(node) != FV_ROLE_CONCAT)
            continue;
        fv_value **sources = FV_ARENA_NEW(&planner->scratch, fv_value *, (size_t)node->input_count);
        if (!sources)
            return fv_out_of_memory(err);
        for (int i = 0; i < node->input_count; i++)
            sources[i] = source_of(node->inputs[i]);
        for (int first = 0, end; first < node->input_count; first = end) {
            end = first + 1;
            while (end < node->input_count && differ_only_in_offset(sources[first], sources[end]))
                end++;
            if (end - first > 1 && fv_role_of(node->inputs[first]->producer) == FV_ROLE_STEP)
                stack(planner, node, first, sources + first, end - first);
        }
    }
    return fv_graph_status(planner->graph, err);
}
