/*
 * (x a + b) c -> x (a c) + b c, for constant vectors. Caffe follows each BatchNorm with a Scale,
 * and folding the two into a Conv one by one would copy its weights twice.
 */
#include "passes/rule.h"

/* The node that makes `value` for one reader as `kind`(x, a constant shaped like `like`). */
static const fv_node *with_constant(const fv_value *value, fv_binary_kind kind,
                                    const fv_value *like)
{
    const fv_node *node = fv_made_only_for_reader(value, &fv_op_binary);
    const fv_value *constant = fv_is_binary(node, kind) ? node->inputs[1] : NULL;
    return constant && fv_value_is_constant(constant) &&
                   fv_shape_equal(&constant->shape, &like->shape)
               ? node
               : NULL;
}

static bool merge_scales(fv_graph *graph, fv_node *outer)
{
    fv_value *c = outer->inputs[1];
    if (!fv_is_binary(outer, FV_MUL) || c->dtype != FV_F32 || !fv_value_is_constant(c) ||
        fv_shape_count(&c->shape) == 1)
        return false;
    const fv_node *add = with_constant(outer->inputs[0], FV_ADD, c);
    const fv_node *inner = add ? with_constant(add->inputs[0], FV_MUL, c) : NULL;
    if (!inner)
        return false;

    graph->layer = fv_join_names(graph, inner->name, outer->name);
    fv_value *scale = fv_emit_binary(graph, FV_MUL, inner->inputs[1], c);
    fv_value *shift = fv_emit_binary(graph, FV_MUL, add->inputs[1], c);
    fv_value *scaled = fv_emit_binary(graph, FV_MUL, inner->inputs[0], scale);
    return fv_replace(graph, outer, fv_emit_binary(graph, FV_ADD, scaled, shift));
}

const fv_rule fv_rule_merge_scales = {&fv_op_binary, merge_scales};
