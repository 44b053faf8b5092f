/* The commonest powers need no logarithm. */
#include "passes/rule.h"

static bool lower_power(fv_graph *graph, fv_node *node)
{
    fv_value *x = node->inputs[0];
    double exponent = 0;
    if (!fv_is_binary(node, FV_POW) || x->dtype != FV_F32 || !fv_scalar_operand(node, 1, &exponent))
        return false;

    if (exponent == 0.5)
        return fv_replace(graph, node, fv_emit_unary(graph, (fv_unary){FV_SQRT}, x));
    if (exponent == 2 || exponent == 3) {
        fv_value *square = fv_emit_binary(graph, FV_MUL, x, x);
        return fv_replace(graph, node,
                          exponent == 2 ? square : fv_emit_binary(graph, FV_MUL, square, x));
    }
    /* An exponent of another type would keep the node out of a Map. */
    if (node->inputs[1]->dtype == FV_F32)
        return false;
    fv_node_set_input(graph, node, 1, fv_emit_cast(graph, node->inputs[1], FV_F32));
    return true;
}

const fv_rule fv_rule_lower_power = {&fv_op_binary, lower_power};
