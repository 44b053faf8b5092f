/* CastLike -> Cast, now that types are known. */
#include "passes/rule.h"

static bool settle_cast(fv_graph *graph, fv_node *node)
{
    return fv_replace(graph, node, fv_emit_cast(graph, node->inputs[0], node->outputs[0]->dtype));
}

const fv_rule fv_rule_settle_cast = {&fv_op_cast_like, settle_cast};
