/* The order of the rules, and the driver that applies them. */
#include "base/arith.h"
#include "passes/passes.h"
#include "passes/rule.h"

/* Other rules emit views freely, and leave it to these to cancel them. */
#define TIDY_VIEWS &fv_rule_drop_identity, &fv_rule_merge_reshapes, &fv_rule_merge_transposes

static const fv_rule *const canonicalise[] = {
    TIDY_VIEWS,
    &fv_rule_settle_cast,
    &fv_rule_drop_mask,
    &fv_rule_lower_einsum,
    &fv_rule_widen_half,
    &fv_rule_drop_half_round_trip,
    &fv_rule_split_to_slice,
    &fv_rule_gather_to_slice,
    &fv_rule_rejoin_slices,
    &fv_rule_shuffle_to_views,
    &fv_rule_pool_to_reduce,
    &fv_rule_softmax_on_one_axis,
    &fv_rule_bound_to_clip,
    &fv_rule_merge_clips,
    &fv_rule_fold_pad,
    NULL,
};

/* Before lowering, and before any part of a pattern is folded into a neighbour. */
static const fv_rule *const recognise[] = {
    TIDY_VIEWS,
    &fv_rule_find_hard_sigmoid,
    &fv_rule_find_gated_activation,
    &fv_rule_find_layer_norm,
    &fv_rule_fold_into_layer_norm,
    &fv_rule_find_attention,
    &fv_rule_lower_dequantize,
    NULL,
};

static const fv_rule *const lower[] = {
    TIDY_VIEWS,
    &fv_rule_lower_batch_norm,
    &fv_rule_merge_scales,
    &fv_rule_lower_group_norm,
    &fv_rule_lower_quantize,
    &fv_rule_lower_matmul,
    &fv_rule_lower_conv_transpose,
    &fv_rule_lower_conv_1d,
    &fv_rule_lower_pool_1d,
    &fv_rule_lower_power,
    NULL,
};

static const fv_rule *const fuse_into_convolutions[] = {
    &fv_rule_fold_constants,
    TIDY_VIEWS,
    &fv_rule_fold_affine,
    &fv_rule_fuse_activation,
    &fv_rule_fuse_prelu,
    &fv_rule_fuse_residual,
    NULL,
};

/* These need each convolution's epilogue to be settled. */
static const fv_rule *const regroup_convolutions[] = {
    TIDY_VIEWS,
    &fv_rule_lower_conv_3d,
    &fv_rule_merge_siblings,
    NULL,
};

/* Last, as no other rule sees into a Map. */
static const fv_rule *const form_maps[] = {
    &fv_rule_start_map,
    &fv_rule_merge_maps,
    NULL,
};

static const fv_rule *const *const stages[] = {
    canonicalise, recognise, lower, fuse_into_convolutions, regroup_convolutions, form_maps,
};

static bool has_elements(const fv_value *value)
{
    return value && fv_value_has_shape(value) && fv_shape_count(&value->shape) > 0;
}

static bool apply_first_rule(fv_graph *graph, const fv_rule *const *rules, fv_node *node)
{
    if (!has_elements(fv_node_input(node, 0)) || !has_elements(node->outputs[0]))
        return false;
    for (; *rules; rules++) {
        graph->layer = node->name;
        if ((!(*rules)->root || (*rules)->root == node->op) && (*rules)->rewrite(graph, node))
            return true;
    }
    return false;
}

/* The cursor is the node in hand. It outlives that node's removal by moving on to the next. */
static bool sweep(fv_graph *graph, const fv_rule *const *rules)
{
    bool changed = false;
    graph->cursor = graph->first;
    while (graph->cursor && graph->error.status == FV_OK) {
        const int first_new_id = graph->node_count;
        if (!apply_first_rule(graph, rules, graph->cursor)) {
            graph->cursor = graph->cursor->next;
            continue;
        }
        /* Stepping back over the new nodes lets one sweep follow a whole chain of rewrites. */
        changed = true;
        for (fv_node *node = graph->cursor ? graph->cursor->previous : graph->last;
             node && node->id >= first_new_id; node = node->previous)
            graph->cursor = node;
    }
    graph->layer = NULL;
    return changed;
}

fv_status fv_optimise(fv_graph *graph, fv_error *err)
{
    for (size_t i = 0; i < FV_COUNT(stages); i++) {
        while (sweep(graph, stages[i]))
            fv_graph_prune(graph);
        fv_share_common_nodes(graph);
        FV_TRY(fv_graph_verify(graph, err));
    }
    return FV_OK;
}
