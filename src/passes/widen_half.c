/*
 * A float16 model becomes a float32 one with casts at its ends. How values are stored is then the
 * plan's choice, as for any other model.
 */
#include "ops/table.h"
#include "passes/rule.h"

enum {
    MOST_OUTPUTS = 4
};

/* A body or a user's operator is written for the types that it is given. */
static bool takes_any_float(const fv_op_def *op)
{
    FV_EACH_ATTR(field, op)
        if (field->kind == FV_ATTR_GRAPH)
            return false;
    return op != &fv_op_cast && fv_op_find(op->name) == op;
}

static bool reads_half(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->dtype == FV_F16)
            return true;
    return false;
}

/* f(x: float16) -> float16(f(float32(x))). */
static bool widen_half(fv_graph *graph, fv_node *node)
{
    if (node->output_count > MOST_OUTPUTS || !reads_half(node) || !takes_any_float(node->op))
        return false;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->dtype == FV_F16)
            fv_node_set_input(graph, node, i, fv_emit_cast(graph, node->inputs[i], FV_F32));
    const fv_node *wide = fv_graph_add_node(graph, node->op, node->attrs, node->inputs,
                                            node->input_count, node->output_count);
    fv_value *results[MOST_OUTPUTS] = {NULL};
    for (int i = 0; wide && i < node->output_count; i++)
        results[i] = fv_emit_cast(graph, wide->outputs[i], node->outputs[i]->dtype);
    return fv_replace_all(graph, node, results);
}

const fv_rule fv_rule_widen_half = {NULL, widen_half};

/* float32(float16(x: float32)) -> x. */
static bool drop_half_round_trip(fv_graph *graph, fv_node *cast)
{
    const fv_value *half = cast->inputs[0];
    const fv_node *narrow = fv_made_by(half, &fv_op_cast);
    if (!narrow || half->dtype != FV_F16 || cast->outputs[0]->dtype != FV_F32 ||
        narrow->inputs[0]->dtype != FV_F32)
        return false;

    fv_value *x = narrow->inputs[0];
    if (!x->name)
        x->name = half->name;
    return fv_replace(graph, cast, x);
}

const fv_rule fv_rule_drop_half_round_trip = {&fv_op_cast, drop_half_round_trip};
