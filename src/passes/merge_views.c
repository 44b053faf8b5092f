/* Runs of Reshapes, and of Transposes, become one node or none. */
#include "passes/rule.h"

/* Flatten, Squeeze and their kin -> Reshape; reshape(reshape(x)) -> reshape(x). */
static bool merge_reshapes(fv_graph *graph, fv_node *node)
{
    if (!fv_op_is_reshape(node->op))
        return false;
    const fv_node *inner = fv_made_by(node->inputs[0], &fv_op_reshape);
    if (!inner && node->op == &fv_op_reshape)
        return false;
    fv_value *x = (inner ? inner : node)->inputs[0];
    return fv_replace(graph, node, fv_emit_reshape(graph, x, node->outputs[0]->shape));
}

const fv_rule fv_rule_merge_reshapes = {NULL, merge_reshapes};

/* True if only axes of size 1 change places. */
static bool keeps_order(const fv_shape *in, const fv_ints *perm)
{
    int64_t last = -1;
    for (int axis = 0; axis < perm->count; axis++) {
        if (in->dims[perm->at[axis]] == 1)
            continue;
        if (perm->at[axis] < last)
            return false;
        last = perm->at[axis];
    }
    return true;
}

/* transpose(transpose(x)) -> transpose(x), or a Reshape if no element moves. */
static bool merge_transposes(fv_graph *graph, fv_node *node)
{
    fv_value *x = node->inputs[0];
    fv_ints perm = fv_transpose_perm(node);
    const fv_node *inner = fv_made_by(x, &fv_op_transpose);
    if (inner) {
        const fv_ints first = fv_transpose_perm(inner);
        for (int axis = 0; axis < perm.count; axis++)
            perm.at[axis] = first.at[perm.at[axis]];
        x = inner->inputs[0];
    }
    if (keeps_order(&x->shape, &perm))
        return fv_replace(graph, node, fv_emit_reshape(graph, x, node->outputs[0]->shape));
    return inner && fv_replace(graph, node, fv_emit_transpose(graph, x, perm));
}

const fv_rule fv_rule_merge_transposes = {&fv_op_transpose, merge_transposes};
