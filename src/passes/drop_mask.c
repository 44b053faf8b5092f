/* attention_mask(bias) -> bias, when nothing is masked on top of it. */
#include "ops/mask.h"
#include "passes/rule.h"

static bool drop_mask(fv_graph *graph, fv_node *node)
{
    const fv_mask_attrs *attrs = node->attrs;
    const fv_shape *out = &node->outputs[0]->shape;
    fv_value *bias = fv_node_input(node, FV_MASK_GIVEN);
    if (!bias || bias->dtype != FV_F32 || fv_node_input(node, FV_MASK_LENGTHS) ||
        attrs->before >= 0 || attrs->after >= 0)
        return false;

    /* A short bias masks the keys past its end. */
    if (bias->shape.dims[bias->shape.rank - 1] != out->dims[out->rank - 1])
        return false;
    return fv_replace(graph, node, fv_emit_expand(graph, bias, *out));
}

const fv_rule fv_rule_drop_mask = {&fv_op_attention_mask, drop_mask};
