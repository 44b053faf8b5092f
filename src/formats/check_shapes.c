/* Finds shapes that do not add up when a model is loaded, and not at its first run. */
#include "formats/format.h"
#include "graph/evaluate.h"

/* Shapes are computed from short lists. Anything longer is left to the builder to fold. */
enum {
    LARGEST_FOLDED = 64
};

static bool is_declared(const fv_shape *shape)
{
    return fv_shape_check(shape, NULL) == FV_OK;
}

static bool is_small(const fv_value *value)
{
    return fv_shape_count(&value->shape) <= LARGEST_FOLDED;
}

static bool folds(const fv_node *node)
{
    for (int i = 0; i < node->input_count && !node->op->reads_only_shapes; i++)
        if (node->inputs[i] && !(node->inputs[i]->data && is_small(node->inputs[i])))
            return false;
    return node->output_count == 1 && is_small(node->outputs[0]);
}

/* The graph is left alone: `slots` holds a stand-in for each of its values. */
static fv_status check_node(const fv_node *node, fv_value *slots, fv_arena *arena, fv_error *err)
{
    fv_node copy = *node;
    copy.inputs = FV_ARENA_NEW(arena, fv_value *, (size_t)node->input_count);
    copy.outputs = FV_ARENA_NEW(arena, fv_value *, (size_t)node->output_count);
    if (!copy.inputs || !copy.outputs)
        return fv_out_of_memory(err);
    for (int i = 0; i < node->input_count; i++) {
        fv_value *input = node->inputs[i];
        copy.inputs[i] = !input || fv_value_is_constant(input) ? input : &slots[input->id];
    }
    for (int i = 0; i < node->output_count; i++) {
        copy.outputs[i] = &slots[node->outputs[i]->id];
        copy.outputs[i]->shape.rank = -1;
    }
    if (!fv_node_is_static(&copy))
        return FV_OK;
    FV_TRY(fv_node_infer(&copy, err));
    return folds(&copy) ? fv_node_evaluate(node, copy.inputs, copy.outputs[0], err) : FV_OK;
}

static fv_status check_graph(const fv_graph *graph, fv_value *slots, fv_arena *arena, fv_error *err)
{
    for (int i = 0; i < graph->input_count; i++) {
        const fv_binding *input = &graph->inputs[i];
        if (!is_declared(&input->port.shape))
            return FV_OK;
        slots[input->value->id] =
            (fv_value){.dtype = input->port.dtype, .shape = input->port.shape};
    }
    FV_EACH_NODE(node, graph)
        FV_TRY(check_node(node, slots, arena, err));
    return FV_OK;
}

fv_status fv_check_declared_shapes(const fv_graph *graph, fv_error *err)
{
    fv_arena arena = {0};
    fv_value *slots = FV_ARENA_NEW(&arena, fv_value, (size_t)graph->value_count);
    if (!slots)
        return fv_out_of_memory(err);
    const fv_status status = check_graph(graph, slots, &arena, err);
    for (int i = 0; i < graph->value_count; i++)
        fv_blob_release(slots[i].blob);
    fv_arena_free(&arena);
    return status;
}
