/*
 * float32(a b) -> float32(a) float32(b), for the int32 products of bytes that dynamic quantisation
 * leaves. Their zero points are not constants, so only float kernels can take them.
 */
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/quantise.h"
#include "passes/rule.h"

/* Whether it is a constant, or bytes less their zero point as importers spell that. */
static bool is_known_operand(const fv_value *value)
{
    const fv_node *maker = value->producer;
    if (!maker)
        return fv_value_is_constant(value);
    if (maker->op != &fv_op_cast && maker->op != &fv_op_dequantize)
        return false;
    const fv_value *scale = fv_node_input(maker, FV_QUANT_SCALE);
    if (scale && !fv_value_is_constant(scale))
        return false;
    for (int64_t i = 0; scale && i < fv_shape_count(&scale->shape); i++)
        if (fv_load_real(scale->data, scale->dtype, i) != 1)
            return false;
    return fv_dtype_size(maker->inputs[0]->dtype) == 1;
}

static fv_value *as_float(fv_graph *graph, fv_value *operand)
{
    const fv_node *maker = operand->producer;
    if (!maker || maker->op == &fv_op_cast)
        return fv_emit_cast(graph, maker ? maker->inputs[0] : operand, FV_F32);
    fv_quantise_attrs attrs = *(const fv_quantise_attrs *)maker->attrs;
    attrs.output_dtype = FV_F32;
    return FV_EMIT(graph, &fv_op_dequantize, &attrs, maker->inputs[FV_QUANT_INPUT],
                   maker->inputs[FV_QUANT_SCALE], fv_node_input(maker, FV_QUANT_ZERO_POINT));
}

static bool lower_integer_product(fv_graph *graph, fv_node *cast)
{
    const fv_value *sums = cast->inputs[0];
    const fv_node *product = fv_value_sole_reader(sums) ? sums->producer : NULL;
    if (!product || (product->op != &fv_op_conv && product->op != &fv_op_matmul) ||
        sums->dtype != FV_I32 || cast->outputs[0]->dtype != FV_F32 ||
        fv_node_input(product, FV_CONV_BIAS) || !is_known_operand(product->inputs[0]) ||
        !is_known_operand(product->inputs[1]))
        return false;
    graph->layer = product->name;
    graph->layer_type = product->type;
    fv_value *a = as_float(graph, product->inputs[0]), *b = as_float(graph, product->inputs[1]);
    return fv_replace(graph, cast, FV_EMIT(graph, product->op, product->attrs, a, b));
}

const fv_rule fv_rule_lower_integer_product = {&fv_op_cast, lower_integer_product};
