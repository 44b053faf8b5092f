/* Quantize and Dequantize as float32 arithmetic, in which every 8-bit level is exact. */
#include "ops/quantise.h"
#include "passes/rule.h"

static bool is_simple(const fv_node *node, const fv_value *real, const fv_value *levels)
{
    return real->dtype == FV_F32 && (levels->dtype == FV_U8 || levels->dtype == FV_I8) &&
           node->inputs[FV_QUANT_SCALE]->dtype == FV_F32 &&
           ((const fv_quantise_attrs *)node->attrs)->block_size == 0;
}

static bool is_simple_quantize(const fv_node *node)
{
    return node && is_simple(node, node->inputs[0], node->outputs[0]);
}

/* x combined with the node's scale or zero point, if it has that input. */
static fv_value *apply(fv_graph *graph, fv_binary_kind kind, fv_value *x, const fv_node *node,
                       int input)
{
    fv_value *operand = fv_node_input(node, input);
    if (!operand)
        return x;
    const int rank = node->inputs[0]->shape.rank;
    const int axis = fv_axis(((const fv_quantise_attrs *)node->attrs)->axis, rank);
    operand = fv_shape_count(&operand->shape) == 1 ? fv_emit_reshape(graph, operand, (fv_shape){0})
                                                   : fv_emit_along_axis(graph, operand, axis, rank);
    return fv_emit_binary(graph, kind, x, fv_emit_cast(graph, operand, FV_F32));
}

/* What a Quantize gives, still as float32. */
static fv_value *levels_of(fv_graph *graph, const fv_node *quantize)
{
    const fv_unary saturate = quantize->outputs[0]->dtype == FV_U8
                                  ? (fv_unary){FV_CLIP, 0, UINT8_MAX}
                                  : (fv_unary){FV_CLIP, INT8_MIN, INT8_MAX};
    fv_value *x = apply(graph, FV_DIV, quantize->inputs[0], quantize, FV_QUANT_SCALE);
    x = fv_emit_unary(graph, (fv_unary){FV_ROUND}, x);
    return fv_emit_unary(graph, saturate, apply(graph, FV_ADD, x, quantize, FV_QUANT_ZERO_POINT));
}

/* It runs before Quantize is lowered, so that a pair never passes through integers. */
static bool lower_dequantize(fv_graph *graph, fv_node *node)
{
    if (!is_simple(node, node->outputs[0], node->inputs[0]))
        return false;
    const fv_node *quantize = fv_made_by(node->inputs[0], &fv_op_quantize);
    fv_value *x = is_simple_quantize(quantize) ? levels_of(graph, quantize)
                                               : fv_emit_cast(graph, node->inputs[0], FV_F32);
    x = apply(graph, FV_SUB, x, node, FV_QUANT_ZERO_POINT);
    return fv_replace(graph, node, apply(graph, FV_MUL, x, node, FV_QUANT_SCALE));
}

const fv_rule fv_rule_lower_dequantize = {&fv_op_dequantize, lower_dequantize};

static bool lower_quantize(fv_graph *graph, fv_node *node)
{
    return is_simple_quantize(node) &&
           fv_replace(graph, node,
                      fv_emit_cast(graph, levels_of(graph, node), node->outputs[0]->dtype));
}

const fv_rule fv_rule_lower_quantize = {&fv_op_quantize, lower_quantize};
