/* f(conv(x)) -> conv(x) with f as its epilogue. */
#include "passes/epilogue.h"

static bool find_unactivated_trail(const fv_node *node, fv_trail *trail)
{
    return fv_find_trail(node, 0, trail) && trail->attrs->activation.kind == FV_IDENTITY;
}

static bool fuse_activation(fv_graph *graph, fv_node *node)
{
    const fv_unary *function = node->attrs;
    fv_trail trail;
    if (function->kind > FV_LAST_ACTIVATION || !find_unactivated_trail(node, &trail))
        return false;
    trail.attrs->activation = *function;
    return fv_trail_absorb(graph, &trail, node);
}

const fv_rule fv_rule_fuse_activation = {&fv_op_unary, fuse_activation};

static bool fuse_prelu(fv_graph *graph, fv_node *node)
{
    fv_trail trail;
    if (!fv_is_binary(node, FV_PRELU) || !find_unactivated_trail(node, &trail))
        return false;

    double slope = 0;
    if (!fv_scalar_operand(node, 1, &slope)) {
        fv_value *slopes = fv_trail_per_channel(graph, &trail, node->inputs[1]);
        if (!slopes)
            return false;
        fv_node_set_input(graph, trail.conv, FV_CONV_SLOPES, slopes);
    }
    trail.attrs->activation = (fv_unary){FV_LEAKY_RELU, (float)slope};
    return fv_trail_absorb(graph, &trail, node);
}

const fv_rule fv_rule_fuse_prelu = {&fv_op_binary, fuse_prelu};
