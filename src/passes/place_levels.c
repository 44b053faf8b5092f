/* Where a calibrated network rounds its tensors to levels. */
#include <stdlib.h>

#include "ops/conv.h"
#include "ops/movement.h"
#include "passes/levels.h"

typedef struct placer {
    fv_graph *graph;
    const fv_integers *integers;
    /* By id, for the nodes and values that the graph came with. */
    bool *is_chosen, *is_non_negative;
    int node_count;
} placer;

/* Whether that span can be cut into levels. */
static bool has_room(float span)
{
    return isnormal(span / UINT8_MAX);
}

static const fv_range *own_range(const placer *p, const fv_value *value)
{
    const fv_range *range = fv_ranges_find(&p->integers->ranges, value->name);
    return range && has_room(range->high - range->low) ? range : NULL;
}

/* The value among whose elements `value` was picked, or NULL. */
static fv_value *source_of(const fv_value *value)
{
    return value->producer && fv_passes_levels(value->producer) ? value->producer->inputs[0] : NULL;
}

/* A cache knows nothing of the views that passes make, so they go by their source. */
static const fv_range *range_of(const placer *p, const fv_value *value)
{
    while (value && !own_range(p, value))
        value = source_of(value);
    return value ? own_range(p, value) : NULL;
}

static bool is_chosen(const placer *p, const fv_node *node)
{
    return node->id < p->node_count && p->is_chosen[node->id];
}

static bool gives_no_negatives(const fv_unary *function)
{
    return function->kind == FV_SIGMOID || function->kind == FV_HARD_SIGMOID ||
           (function->kind == FV_CLIP && function->alpha >= 0 && function->beta >= 0);
}

static bool makes_non_negative(const placer *p, const fv_node *node)
{
    const fv_conv_attrs *conv = node->op == &fv_op_conv ? node->attrs : NULL;
    if (conv)
        return !conv->residual_last && gives_no_negatives(&conv->activation);
    if (node->op == &fv_op_unary)
        return gives_no_negatives(node->attrs);
    const int count = fv_count_carried(node);
    bool all = count > 0;
    for (int i = 0; all && i < count; i++)
        all = node->inputs[i] && p->is_non_negative[node->inputs[i]->id];
    return all;
}

/* TensorRT's ranges are symmetric, and would waste half the levels of a ReLU's result. */
static fv_levels levels_for(const placer *p, const fv_value *value)
{
    const fv_range *range = range_of(p, value);
    const float low = p->is_non_negative[value->id] && has_room(range->high) ? 0 : range->low;
    const float scale = (range->high - low) / UINT8_MAX;
    return (fv_levels){scale, (int)rintf(-low / scale)};
}

/* If so, rounding it for all its readers would cost accuracy and save no time. */
static bool is_stored_as_real(const placer *p, const fv_value *value)
{
    const fv_node *maker = value->producer;
    if (!maker || value->is_graph_output)
        return true;
    FV_EACH_USE(use, value)
        if (use->node->op == &fv_op_conv && !is_chosen(p, use->node))
            return true;
    return !is_chosen(p, maker) && maker->op != &fv_op_unary && maker->op != &fv_op_binary &&
           maker->op != &fv_op_concat && !fv_passes_levels(maker);
}

static void round_value(const placer *p, fv_value *value)
{
    fv_graph *graph = p->graph;
    const bool is_for_all = !is_stored_as_real(p, value);
    const fv_levels levels = levels_for(p, value);
    const char *name = range_of(p, value)->tensor;
    graph->cursor = value->producer ? value->producer->next : graph->first;
    graph->layer = fv_arena_printf(&graph->arena, "quantise %s", name);
    fv_value *rounded = fv_emit_to_levels(graph, value, levels);
    graph->layer = fv_arena_printf(&graph->arena, "dequantise %s", name);
    fv_value *reals = fv_emit_to_reals(graph, rounded, levels);
    if (!reals)
        return;
    rounded->name = value->name;
    rounded->levels = levels;
    for (const fv_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (use->node != rounded->producer &&
            (is_for_all || (is_chosen(p, use->node) && use->input == FV_CONV_INPUT)))
            fv_node_set_input(graph, use->node, use->input, reals);
    }
}

/* Rounds where the paths to this value fork, so that every branch shares one set of levels. */
static void round_input(const placer *p, fv_value *input)
{
    fv_value *fork = input;
    for (fv_value *value = input; value; value = source_of(value)) {
        if (fv_made_by(value, &fv_op_to_reals))
            return;
        if (value->use_count > 1 && range_of(p, value) && !is_stored_as_real(p, value))
            fork = value;
    }
    round_value(p, fork);
}

static void place(const placer *p)
{
    FV_EACH_NODE(node, p->graph) {
        p->is_non_negative[node->outputs[0]->id] = makes_non_negative(p, node);
        p->is_chosen[node->id] = fv_may_be_integer(node, p->integers) &&
                                 !fv_value_is_constant(node->inputs[FV_CONV_INPUT]) &&
                                 range_of(p, node->inputs[FV_CONV_INPUT]);
    }
    FV_EACH_NODE(node, p->graph)
        if (is_chosen(p, node))
            round_input(p, node->inputs[FV_CONV_INPUT]);
    /* What is left of residuals is those that no convolution multiplies, such as shortcuts'. */
    FV_EACH_NODE(node, p->graph) {
        fv_value *residual = is_chosen(p, node) ? fv_node_input(node, FV_CONV_RESIDUAL) : NULL;
        if (residual && own_range(p, residual) && fv_value_sole_reader(residual) &&
            !is_stored_as_real(p, residual) && !source_of(residual))
            round_value(p, residual);
    }
}

void fv_place_levels(fv_graph *graph, const fv_integers *integers)
{
    const placer p = {graph, integers, calloc((size_t)graph->node_count + 1, sizeof(bool)),
                      calloc((size_t)graph->value_count + 1, sizeof(bool)), graph->node_count};
    if (p.is_chosen && p.is_non_negative)
        place(&p);
    else
        fv_graph_out_of_memory(graph);
    free(p.is_chosen);
    free(p.is_non_negative);
    graph->cursor = NULL;
    graph->layer = NULL;
}

static void name_operand(fv_graph *graph, const fv_node *conv, int index, const char *role)
{
    fv_value *value = fv_node_input(conv, index);
    if (value && !value->name && !fv_value_is_constant(value) &&
        !(value->name = fv_arena_printf(&graph->arena, "%s of %s", role, conv->name)))
        fv_graph_out_of_memory(graph);
}

void fv_name_conv_operands(fv_graph *graph)
{
    FV_EACH_NODE(node, graph) {
        if (node->op == &fv_op_conv) {
            name_operand(graph, node, FV_CONV_INPUT, "input");
            name_operand(graph, node, FV_CONV_RESIDUAL, "residual");
        }
    }
}
