/* Normalisations that need no kernels of their own. */
#include "ops/normalise.h"
#include "passes/rule.h"

/* x scale + bias by channel. Either may be NULL. */
static fv_value *scale_channels(fv_graph *graph, fv_value *x, fv_value *scale, fv_value *bias)
{
    const int rank = x ? x->shape.rank : 0;
    if (scale)
        x = fv_emit_binary(graph, FV_MUL, x, fv_emit_along_axis(graph, scale, 1, rank));
    if (bias)
        x = fv_emit_binary(graph, FV_ADD, x, fv_emit_along_axis(graph, bias, 1, rank));
    return x;
}

static bool is_all_float32(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->dtype != FV_F32)
            return false;
    return node->inputs[0]->shape.rank >= 2;
}

/* batch_norm(x) -> x gain + offset, which later rules fold into a Conv or a Map. */
static bool lower_batch_norm(fv_graph *graph, fv_node *norm)
{
    if (!is_all_float32(norm))
        return false;
    fv_value *const *in = norm->inputs;
    const fv_unary soften = {FV_AFFINE, 1, ((const fv_batch_norm_attrs *)norm->attrs)->epsilon};
    fv_value *variance = fv_emit_unary(graph, soften, in[FV_NORM_VARIANCE]);
    fv_value *deviation = fv_emit_unary(graph, (fv_unary){FV_SQRT}, variance);
    fv_value *gain = fv_emit_binary(graph, FV_DIV, in[FV_NORM_SCALE], deviation);
    fv_value *centre = fv_emit_binary(graph, FV_MUL, in[FV_NORM_MEAN], gain);
    fv_value *offset = fv_emit_binary(graph, FV_SUB, in[FV_NORM_BIAS], centre);
    return fv_replace(graph, norm, scale_channels(graph, in[FV_NORM_INPUT], gain, offset));
}

const fv_rule fv_rule_lower_batch_norm = {&fv_op_batch_norm, lower_batch_norm};

/* group_norm(x) -> layer_norm(x as [images, groups, rest]) scale + bias. */
static bool lower_group_norm(fv_graph *graph, fv_node *norm)
{
    if (!is_all_float32(norm))
        return false;
    const fv_group_norm_attrs *attrs = norm->attrs;
    fv_value *x = norm->inputs[FV_NORM_INPUT];
    const int64_t groups = attrs->num_groups ? attrs->num_groups : x->shape.dims[1];
    const int64_t per_group = fv_shape_span(&x->shape, 1, x->shape.rank) / groups;

    const fv_layer_norm_attrs by_group = {.axis = 2, .epsilon = attrs->epsilon};
    fv_value *rows = fv_emit_reshape(graph, x, FV_SHAPE(x->shape.dims[0], groups, per_group));
    fv_value *y =
        fv_emit_reshape(graph, FV_MAKE(graph, &fv_op_layer_norm, &by_group, rows), x->shape);
    return fv_replace(graph, norm,
                      scale_channels(graph, y, fv_node_input(norm, FV_NORM_SCALE),
                                     fv_node_input(norm, FV_NORM_BIAS)));
}

const fv_rule fv_rule_lower_group_norm = {&fv_op_group_norm, lower_group_norm};
