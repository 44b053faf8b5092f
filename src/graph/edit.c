/* Rewriting a graph: the node list and the use lists. */
#include "graph/graph.h"

static void connect(fv_node *node, int index, fv_value *value)
{
    node->inputs[index] = value;
    if (!value)
        return;
    fv_use *use = &node->uses[index];
    *use = (fv_use){.node = node, .input = index, .next = value->uses};
    if (use->next)
        use->next->previous = use;
    value->uses = use;
    value->use_count++;
}

static fv_value *disconnect(fv_node *node, int index)
{
    fv_value *value = node->inputs[index];
    if (value) {
        const fv_use *use = &node->uses[index];
        *(use->previous ? &use->previous->next : &value->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
        value->use_count--;
        node->inputs[index] = NULL;
    }
    return value;
}

static bool grow_inputs(fv_graph *graph, fv_node *node, int count)
{
    fv_value **inputs = FV_ARENA_NEW(&graph->arena, fv_value *, (size_t)count);
    fv_use *uses = FV_ARENA_NEW(&graph->arena, fv_use, (size_t)count);
    if (!inputs || !uses)
        return fv_graph_out_of_memory(graph);

    for (int i = 0; i < node->input_count; i++)
        inputs[i] = disconnect(node, i);
    node->inputs = inputs;
    node->uses = uses;
    node->input_count = count;
    for (int i = 0; i < count; i++)
        connect(node, i, inputs[i]);
    return true;
}

void fv_node_set_input(fv_graph *graph, fv_node *node, int index, fv_value *value)
{
    if (graph->error.status != FV_OK)
        return;
    if (index >= node->input_count && !grow_inputs(graph, node, index + 1))
        return;
    disconnect(node, index);
    connect(node, index, value);
}

void fv_graph_replace_uses(fv_graph *graph, fv_value *old, fv_value *value)
{
    if (graph->error.status != FV_OK || old == value)
        return;
    while (old->uses)
        fv_node_set_input(graph, old->uses->node, old->uses->input, value);
    if (!old->is_graph_output)
        return;
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].value == old)
            graph->outputs[i].value = value;
    old->is_graph_output = false;
    value->is_graph_output = true;
}

static void unlist(fv_graph *graph, fv_node *node)
{
    if (!node->previous && graph->first != node)
        return;
    if (graph->cursor == node)
        graph->cursor = node->next;
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
    node->previous = node->next = NULL;
}

void fv_graph_move_node(fv_graph *graph, fv_node *node, fv_node *next)
{
    if (node == next)
        return;
    unlist(graph, node);
    node->next = next;
    node->previous = next ? next->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(next ? &next->previous : &graph->last) = node;
}

void fv_graph_remove_node(fv_graph *graph, fv_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        disconnect(node, i);
    FV_EACH_ATTR(field, node->op) {
        if (field->kind == FV_ATTR_GRAPH) {
            fv_graph **body = (fv_graph **)((char *)node->attrs + field->offset);
            fv_graph_release(*body);
            *body = NULL;
        }
    }
    unlist(graph, node);
}

static bool is_needed(const fv_value *value)
{
    return value->use_count > 0 || value->is_graph_output;
}

bool fv_node_is_dead(const fv_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (is_needed(node->outputs[i]))
            return false;
    return true;
}

void fv_graph_prune(fv_graph *graph)
{
    for (fv_node *node = graph->last, *previous; node; node = previous) {
        previous = node->previous;
        if (fv_node_is_dead(node))
            fv_graph_remove_node(graph, node);
    }
    for (fv_value *value = graph->newest_value; value; value = value->older) {
        if (value->blob && !is_needed(value)) {
            fv_blob_release(value->blob);
            value->blob = NULL;
            value->data = NULL;
        }
    }
}
