/* The order of the rules, and the driver that applies them. */
#include "passes/levels.h"
#include "passes/sections.h"

/* Other rules emit views freely, and leave it to these to cancel them. */
#define TIDY_VIEWS &fv_rule_drop_identity, &fv_rule_merge_reshapes, &fv_rule_merge_transposes

static const fv_rule *const canonicalise[] = {
    TIDY_VIEWS,
    &fv_rule_settle_cast,
    &fv_rule_drop_mask,
    &fv_rule_lower_einsum,
    &fv_rule_lower_integer_product,
    &fv_rule_lower_batched_nms,
    &fv_rule_lower_efficient_nms,
    &fv_rule_lower_onnx_nms,
    &fv_rule_lower_ssd,
    &fv_rule_lower_padded_ssd,
    &fv_rule_widen_half,
    &fv_rule_drop_half_round_trip,
    &fv_rule_lower_recurrent,
    &fv_rule_split_to_slice,
    &fv_rule_gather_to_slice,
    &fv_rule_rejoin_slices,
    &fv_rule_shuffle_to_views,
    &fv_rule_tile_to_views,
    &fv_rule_pool_to_reduce,
    &fv_rule_softmax_on_one_axis,
    &fv_rule_bound_to_clip,
    &fv_rule_merge_clips,
    &fv_rule_fold_pad,
    NULL,
};

/* In an INT8 plan, before Quantize and Dequantize would be lowered to arithmetic. */
static const fv_rule *const adopt_levels[] = {
    &fv_rule_adopt_quantize,  &fv_rule_adopt_dequantize, &fv_rule_drop_rounding_of_pad,
    &fv_rule_round_clip_once, &fv_rule_fold_pad,         NULL,
};

/* Before lowering, and before any part of a pattern is folded into a neighbour. */
static const fv_rule *const recognise[] = {
    TIDY_VIEWS,
    &fv_rule_find_hard_sigmoid,
    &fv_rule_find_gated_activation,
    &fv_rule_find_layer_norm,
    &fv_rule_fold_into_layer_norm,
    &fv_rule_find_attention,
    &fv_rule_find_log_softmax,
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

static const fv_rule *const bring_levels_to_convs[] = {
    TIDY_VIEWS,
    &fv_rule_cancel_levels,
    &fv_rule_sink_to_reals,
    NULL,
};

static const fv_rule *const fuse_into_integer_convs[] = {
    &fv_rule_cancel_levels,
    &fv_rule_raise_to_levels,
    &fv_rule_pool_before_rounding,
    &fv_rule_read_residual_levels,
    &fv_rule_finish_integer_conv,
    &fv_rule_fuse_rounded_residual,
    NULL,
};

static const fv_rule *const map_calibrated_levels[] = {
    &fv_rule_spread_to_reals,
    &fv_rule_map_levels_in_one_step,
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
    &fv_rule_spread_to_reals, &fv_rule_map_to_reals, &fv_rule_map_to_levels,
    &fv_rule_start_map,       &fv_rule_merge_maps,   NULL,
};

static bool has_elements(const fv_value *value)
{
    return value && fv_value_has_shape(value) && fv_shape_count(&value->shape) > 0;
}

static bool has_input_shapes(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !fv_value_has_shape(node->inputs[i]))
            return false;
    return true;
}

static bool is_offered(const fv_rule *rule, const fv_node *node)
{
    if (node->op->data_dependent)
        return rule->root == node->op && has_input_shapes(node);
    return (!rule->root || rule->root == node->op) && has_elements(node->outputs[0]);
}

static bool apply_first_rule(fv_graph *graph, const fv_rule *const *rules, fv_node *node)
{
    if (!has_elements(fv_node_input(node, 0)))
        return false;
    for (; *rules; rules++) {
        graph->layer = node->name;
        graph->layer_type = node->type;
        if (is_offered(*rules, node) && (*rules)->rewrite(graph, node))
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
    graph->layer = graph->layer_type = NULL;
    return changed;
}

static fv_status run_stage(fv_graph *graph, const fv_rule *const *rules, fv_error *err)
{
    while (sweep(graph, rules))
        fv_graph_prune(graph);
    fv_share_common_nodes(graph);
    return fv_graph_verify(graph, err);
}

static fv_status form_integers(fv_graph *graph, const fv_integers *integers, fv_error *err)
{
    fv_name_conv_operands(graph);
    if (integers->ranges.count > 0)
        fv_place_levels(graph, integers);
    FV_TRY(run_stage(graph, bring_levels_to_convs, err));
    fv_form_integer_convs(graph, integers);
    FV_TRY(run_stage(graph, fuse_into_integer_convs, err));
    return integers->ranges.count > 0 ? run_stage(graph, map_calibrated_levels, err) : FV_OK;
}

fv_status fv_optimise_to_integers(fv_graph *graph, const fv_integers *integers, fv_error *err)
{
    FV_TRY(run_stage(graph, canonicalise, err));
    if (integers && integers->ranges.count == 0)
        FV_TRY(run_stage(graph, adopt_levels, err));
    FV_TRY(run_stage(graph, recognise, err));
    FV_TRY(run_stage(graph, lower, err));
    FV_TRY(run_stage(graph, fuse_into_convolutions, err));
    if (integers)
        FV_TRY(form_integers(graph, integers, err));
    FV_TRY(run_stage(graph, regroup_convolutions, err));
    fv_form_sections(graph);
    return run_stage(graph, form_maps, err);
}

fv_status fv_optimise(fv_graph *graph, fv_error *err)
{
    return fv_optimise_to_integers(graph, NULL, err);
}
