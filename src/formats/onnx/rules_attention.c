/* ONNX's Attention. */
#include "base/arith.h"
#include "formats/onnx/emit.h"
#include "ops/mask.h"
#include "ops/matmul.h"

/* Attention's inputs and outputs. */
enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    LENGTHS,
    SCORES = 3
};

/*
 * An operand is [batch, heads, length, depth] or [batch, length, heads depth], and its rank is not
 * known yet. Both are [batch, outer, length, inner, depth], with the heads on one axis and 1 on the
 * other. This gives `outer`; it folds to a constant.
 */
static fv_value *outer_heads(onnx_node *node, fv_value *x, int64_t heads)
{
    fv_value *rank = shape_of(node, shape_of(node, x));
    return where(node, binary(node, FV_EQUAL, rank, integer(node, 4)), INTS(node, heads),
                 INTS(node, 1));
}

static fv_value *split_heads(onnx_node *node, fv_value *x, int64_t heads)
{
    if (heads == 0)
        return x;
    fv_value *outer = outer_heads(node, x, heads), *length = size_of(node, x, -2);
    fv_value *inner = binary(node, FV_DIV, integer(node, heads), outer);
    x = reshape(node, x, JOIN(node, INTS(node, 0), outer, length, inner, INTS(node, -1)));
    return reshape(node, TRANSPOSE(node, x, 0, 1, 3, 2, 4),
                   JOIN(node, INTS(node, 0, heads), length, INTS(node, -1)));
}

static fv_value *join_heads(onnx_node *node, fv_value *y, int64_t heads)
{
    if (heads == 0)
        return y;
    fv_value *query = node->in[QUERY], *outer = outer_heads(node, query, heads);
    y = reshape(
        node, y,
        JOIN(node, INTS(node, 0), outer, INTS(node, -1), size_of(node, y, 2), size_of(node, y, 3)));
    fv_value *leading = FV_EMIT(node->graph, &fv_op_shape, &(fv_shape_attrs){.end = -1}, query);
    return reshape(node, TRANSPOSE(node, y, 0, 1, 3, 2, 4), JOIN(node, leading, INTS(node, -1)));
}

static fv_value *after_past(onnx_node *node, fv_value *past, fv_value *x)
{
    return past ? FV_EMIT(node->graph, &fv_op_concat, &(fv_axis_attrs){2}, past, x) : x;
}

/* Gives each head of the queries its own copy of the keys or values that a group shares. */
static fv_value *repeat_heads(onnx_node *node, fv_value *x, fv_value *query)
{
    fv_value *heads = size_of(node, query, 1);
    fv_value *repeats = binary(node, FV_DIV, heads, size_of(node, x, 1));
    fv_value *repeated = expand(node, unsqueeze(node, x, 2), JOIN(node, repeats, INTS(node, 1, 1)));
    return reshape(node, repeated,
                   JOIN(node, INTS(node, 0), heads, size_of(node, x, 2), size_of(node, x, 3)));
}

/* NULL if every query sees every key. */
static fv_value *attention_bias(onnx_node *node, fv_value *query, fv_value *key)
{
    fv_mask_attrs attrs = {fv_onnx_int(node, "left_window_size", -1),
                           fv_onnx_int(node, "right_window_size", -1)};
    attrs.after = fv_onnx_int(node, "is_causal", 0) ? 0 : attrs.after;
    if (!node->in[MASK] && !node->in[LENGTHS] && attrs.before < 0 && attrs.after < 0)
        return NULL;
    fv_value *past = node->in[PAST_KEY] ? size_of(node, node->in[PAST_KEY], 2) : INTS(node, 0);
    fv_value *sizes = JOIN(node, size_of(node, query, 2), size_of(node, key, 2), past);
    return cast_like(node,
                     FV_EMIT(node->graph, &fv_op_attention_mask, &attrs, sizes, node->in[MASK],
                             node->in[LENGTHS]),
                     query);
}

/* The long way, for a model that caps the scores or wants to see them. */
static fv_value *attention_weights(onnx_node *node, fv_value *query, fv_value *key, fv_value *bias,
                                   float cap, int64_t shown)
{
    fv_value *stages[4];
    stages[0] = FV_EMIT(node->graph, &fv_op_matmul, NULL, query, TRANSPOSE(node, key, 0, 1, 3, 2));
    stages[1] =
        cap > 0 ? affine(node, unary(node, FV_TANH, affine(node, stages[0], 1 / cap, 0)), cap, 0)
                : stages[0];
    stages[2] = bias ? binary(node, FV_ADD, stages[1], bias) : stages[1];
    stages[3] = FV_EMIT(node->graph, &fv_op_softmax, NULL, stages[2]);
    if (bias) {
        fv_value *best = reduce(node, FV_REDUCE_MAX, bias, INTS(node, -1));
        fv_value *all_masked = apply(node, (fv_unary){FV_IS_INF, 0, 1}, best);
        stages[3] = where(node, all_masked, cast_like(node, real(node, 0), query), stages[3]);
    }
    if (shown >= 0 && shown < (int64_t)FV_COUNT(stages))
        node->out[SCORES] = stages[shown];
    return stages[3];
}

static void lower_attention(onnx_node *node)
{
    fv_onnx_ignore(node, "softmax_precision"); /* ours is never narrower than float32 */
    const int64_t heads = fv_onnx_int(node, "q_num_heads", 0);
    const int64_t shared_heads = fv_onnx_int(node, "kv_num_heads", 0);
    fv_value *query = split_heads(node, node->in[QUERY], heads);
    for (int i = KEY; i <= VALUE; i++)
        node->out[i] = after_past(node, node->in[i + PAST_KEY - KEY],
                                  split_heads(node, node->in[i], shared_heads));
    fv_value *key = repeat_heads(node, node->out[KEY], query);
    fv_value *value = repeat_heads(node, node->out[VALUE], query);
    fv_value *bias = attention_bias(node, query, key);

    const fv_attention_attrs attrs = {fv_onnx_float(node, "scale", 1)};
    if (!fv_onnx_attribute(node, "scale", ONNX_FLOAT))
        query = binary(node, FV_DIV, query,
                       unary(node, FV_SQRT, cast_like(node, size_of(node, query, 3), query)));
    const float cap = fv_onnx_float(node, "softcap", 0);
    const int64_t shown = fv_onnx_int(node, "qk_matmul_output_mode", 0);
    fv_value *y;
    if (cap > 0 || fv_onnx_wants(node, SCORES)) {
        query = affine(node, query, attrs.scale, 0);
        y = FV_EMIT(node->graph, &fv_op_matmul, NULL,
                    attention_weights(node, query, key, bias, cap, shown), value);
    } else {
        y = FV_EMIT(node->graph, &fv_op_attention, &attrs, query, key, value, bias);
    }
    node->out[0] = join_heads(node, y, heads);
}

const onnx_rule fv_onnx_attention_rules[] = {
    {"Attention", 7, lower_attention},
    {0},
};
