/* Rewrite rules, and what they share. optimise.c gives the order in which they run. */
#ifndef FV_PASSES_RULE_H
#define FV_PASSES_RULE_H

#include "ops/reduce.h"
#include "passes/emit.h"

/*
 * `rewrite` sees each node of the `root` operator, or every node if that is NULL, whose shapes are
 * known and whose first input and output are not empty. New nodes go before that node and take its
 * name. A `root` whose shapes depend on data needs only its inputs' shapes. It says whether it
 * changed the graph, and must make progress if so.
 */
typedef struct fv_rule {
    const fv_op_def *root;
    bool (*rewrite)(fv_graph *graph, fv_node *node);
} fv_rule;

/* Canonical forms. */
extern const fv_rule fv_rule_fold_constants;
extern const fv_rule fv_rule_drop_identity;
extern const fv_rule fv_rule_settle_cast;
extern const fv_rule fv_rule_drop_mask;
extern const fv_rule fv_rule_lower_einsum;
extern const fv_rule fv_rule_widen_half;
extern const fv_rule fv_rule_drop_half_round_trip;
extern const fv_rule fv_rule_merge_reshapes;
extern const fv_rule fv_rule_merge_transposes;
extern const fv_rule fv_rule_split_to_slice;
extern const fv_rule fv_rule_gather_to_slice;
extern const fv_rule fv_rule_rejoin_slices;
extern const fv_rule fv_rule_shuffle_to_views;
extern const fv_rule fv_rule_tile_to_views;
extern const fv_rule fv_rule_pool_to_reduce;
extern const fv_rule fv_rule_softmax_on_one_axis;

/* Patterns that exporters spell out. */
extern const fv_rule fv_rule_bound_to_clip;
extern const fv_rule fv_rule_merge_clips;
extern const fv_rule fv_rule_find_hard_sigmoid;
extern const fv_rule fv_rule_find_gated_activation;
extern const fv_rule fv_rule_find_layer_norm;
extern const fv_rule fv_rule_fold_into_layer_norm;
extern const fv_rule fv_rule_find_attention;
extern const fv_rule fv_rule_find_log_softmax;

/* Lowering to the operators that have kernels. */
extern const fv_rule fv_rule_lower_batch_norm;
extern const fv_rule fv_rule_lower_group_norm;
extern const fv_rule fv_rule_lower_dequantize;
extern const fv_rule fv_rule_lower_quantize;
extern const fv_rule fv_rule_lower_integer_product;
extern const fv_rule fv_rule_lower_matmul;
extern const fv_rule fv_rule_lower_conv_transpose;
extern const fv_rule fv_rule_lower_conv_1d;
extern const fv_rule fv_rule_lower_pool_1d;
extern const fv_rule fv_rule_lower_conv_3d;
extern const fv_rule fv_rule_lower_power;
extern const fv_rule fv_rule_lower_recurrent;
extern const fv_rule fv_rule_lower_batched_nms;
extern const fv_rule fv_rule_lower_efficient_nms;
extern const fv_rule fv_rule_lower_onnx_nms;
extern const fv_rule fv_rule_lower_ssd;
extern const fv_rule fv_rule_lower_padded_ssd;

/* Fusion. */
extern const fv_rule fv_rule_merge_scales;
extern const fv_rule fv_rule_fold_pad;
extern const fv_rule fv_rule_fold_affine;
extern const fv_rule fv_rule_fuse_activation;
extern const fv_rule fv_rule_fuse_prelu;
extern const fv_rule fv_rule_fuse_residual;
extern const fv_rule fv_rule_merge_siblings;
extern const fv_rule fv_rule_start_map;
extern const fv_rule fv_rule_merge_maps;

/* Integers. */
extern const fv_rule fv_rule_adopt_quantize;
extern const fv_rule fv_rule_adopt_dequantize;
extern const fv_rule fv_rule_drop_rounding_of_pad;
extern const fv_rule fv_rule_raise_to_levels;
extern const fv_rule fv_rule_pool_before_rounding;
extern const fv_rule fv_rule_sink_to_reals;
extern const fv_rule fv_rule_cancel_levels;
extern const fv_rule fv_rule_round_clip_once;
extern const fv_rule fv_rule_read_residual_levels;
extern const fv_rule fv_rule_finish_integer_conv;
extern const fv_rule fv_rule_fuse_rounded_residual;
extern const fv_rule fv_rule_spread_to_reals;
extern const fv_rule fv_rule_map_to_levels;
extern const fv_rule fv_rule_map_to_reals;
extern const fv_rule fv_rule_map_levels_in_one_step;

/* Makes nodes that compute the same thing share one. */
void fv_share_common_nodes(fv_graph *graph);

/*
 * Makes `value`, which has the same contents, stand for the node's only output, and removes the
 * node with all that only it needed. Returns true, for a rule to pass on.
 */
bool fv_replace(fv_graph *graph, fv_node *node, fv_value *value);
/* The same, with a value for each of its outputs. */
bool fv_replace_all(fv_graph *graph, fv_node *node, fv_value *const *values);

/* "first + second", for a node that does the work of both. */
const char *fv_join_names(fv_graph *graph, const char *first, const char *second);

/* The node that makes `value`, if it is an `op`; else NULL. */
static inline fv_node *fv_made_by(const fv_value *value, const fv_op_def *op)
{
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

/* As fv_made_by(), if the value also has one reader, with which the node would go. */
static inline fv_node *fv_made_only_for_reader(const fv_value *value, const fv_op_def *op)
{
    return value && fv_value_sole_reader(value) ? fv_made_by(value, op) : NULL;
}

/* These two take NULL, and give false for it. */
bool fv_is_unary(const fv_node *node, fv_unary_kind kind);
bool fv_is_binary(const fv_node *node, fv_binary_kind kind);

/* The Reduce of this kind that makes `value` and keeps its axes, or NULL. */
const fv_node *fv_reduce_behind(const fv_value *value, fv_reduce_kind kind);

/* Whether input `index` is one constant number that leaves the other input's shape as it is. */
bool fv_scalar_operand(const fv_node *binary, int index, double *number);

/* A value as `scale` x + `shift`. */
typedef struct fv_affine {
    fv_value *x;
    double scale, shift;
} fv_affine;

/* Whether the node is float32 arithmetic between one value and one finite number. */
bool fv_node_as_affine(const fv_node *node, fv_affine *affine);

/* Looks back through all such arithmetic that serves only `value`'s reader. */
fv_affine fv_peel_affine(fv_value *value);

/* Whether a model's constant is `exact`, as far as exporters spell such numbers out. */
bool fv_is_about(double number, double exact);

#endif
