/* ReLU6 and its kin, however they are spelt, become one Clip. */
#include <math.h>

#include "passes/rule.h"

/* max(x, c) -> clip(x, c, inf), and min(x, c) -> clip(x, -inf, c). */
static bool bound_to_clip(fv_graph *graph, fv_node *node)
{
    const bool is_max = fv_is_binary(node, FV_MAX);
    if ((!is_max && !fv_is_binary(node, FV_MIN)) || node->outputs[0]->dtype != FV_F32)
        return false;

    for (int side = 0; side < 2; side++) {
        double bound = 0;
        if (fv_scalar_operand(node, side, &bound) && !isnan(bound)) {
            const fv_unary clip = is_max ? (fv_unary){FV_CLIP, (float)bound, INFINITY}
                                         : (fv_unary){FV_CLIP, -INFINITY, (float)bound};
            return fv_replace(graph, node, fv_emit_unary(graph, clip, node->inputs[1 - side]));
        }
    }
    return false;
}

const fv_rule fv_rule_bound_to_clip = {&fv_op_binary, bound_to_clip};

/* clip(clip(x)) -> clip(x), if the two ranges meet. */
static bool merge_clips(fv_graph *graph, fv_node *outer)
{
    const fv_node *inner = fv_made_only_for_reader(outer->inputs[0], &fv_op_unary);
    if (!fv_is_unary(outer, FV_CLIP) || !fv_is_unary(inner, FV_CLIP))
        return false;

    const fv_unary *a = inner->attrs;
    const fv_unary *b = outer->attrs;
    const fv_unary both = {FV_CLIP, fmaxf(a->alpha, b->alpha), fminf(a->beta, b->beta)};
    if (both.alpha > both.beta)
        return false;
    graph->layer = fv_join_names(graph, inner->name, outer->name);
    return fv_replace(graph, outer, fv_emit_unary(graph, both, inner->inputs[0]));
}

const fv_rule fv_rule_merge_clips = {&fv_op_unary, merge_clips};
