/* ONNX's quantised operators, as ordinary ones between Dequantize and Quantize. */
#include <string.h>

#include "formats/onnx/emit.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/quantise.h"

static void lower_conversion(onnx_node *node)
{
    fv_onnx_ignore(node, "saturate"); /* it concerns only the 8-bit floats */
    if (fv_onnx_type(node, "precision") == FV_F64)
        fv_onnx_refuse(node, "with a precision of float64");
    const fv_quantise_attrs attrs = {fv_onnx_int(node, "axis", 1),
                                     fv_onnx_int(node, "block_size", 0),
                                     fv_onnx_type(node, "output_dtype")};
    node->out[0] =
        FV_EMIT(node->graph, node->rule->op, &attrs, node->in[0], node->in[1], node->in[2]);
}

/* `operand` points at the data, its scale and its zero point. */
static fv_value *dequantize(onnx_node *node, fv_value *const *operand, int64_t axis)
{
    return FV_EMIT(node->graph, &fv_op_dequantize, &(fv_quantise_attrs){axis}, operand[0],
                   operand[1], operand[2]);
}

static fv_value *quantize(onnx_node *node, fv_value *x, fv_value *scale, fv_value *zero_point)
{
    return FV_EMIT(node->graph, &fv_op_quantize, NULL, x, scale, zero_point);
}

/* x - zero_point, as int32. */
static fv_value *centre(onnx_node *node, fv_value *x, fv_value *zero_point, int64_t axis)
{
    if (!zero_point)
        return cast(node, x, FV_I32);
    const fv_quantise_attrs attrs = {.axis = axis, .output_dtype = FV_I32};
    fv_value *ones = expand(node, real(node, 1), shape_of(node, zero_point));
    return FV_EMIT(node->graph, &fv_op_dequantize, &attrs, x, ones, zero_point);
}

static fv_value *convolve(onnx_node *node, fv_value *x, fv_value *weights, fv_value *bias)
{
    fv_conv_attrs attrs = {.group = 1};
    fv_onnx_read_fields(node, &fv_op_conv, &attrs);
    return FV_EMIT(node->graph, &fv_op_conv, &attrs, x, weights, bias);
}

static void lower_conv_integer(onnx_node *node)
{
    node->out[0] = convolve(node, centre(node, node->in[0], node->in[2], 1),
                            centre(node, node->in[1], node->in[3], 0), NULL);
}

static void lower_matmul_integer(onnx_node *node)
{
    node->out[0] =
        FV_EMIT(node->graph, &fv_op_matmul, NULL, centre(node, node->in[0], node->in[2], -2),
                centre(node, node->in[1], node->in[3], -1));
}

/* The inputs of QLinearConv and QLinearMatMul. */
enum {
    FIRST = 0,
    SECOND = 3,
    RESULT_SCALE = 6,
    RESULT_ZERO_POINT,
    BIAS
};

static void lower_qlinear_conv(onnx_node *node)
{
    fv_value **in = node->in, *bias = in[BIAS];
    if (bias) {
        fv_value *scale =
            binary(node, FV_MUL, in[FIRST + FV_QUANT_SCALE], in[SECOND + FV_QUANT_SCALE]);
        bias = dequantize(node, (fv_value *[]){bias, scale, NULL}, 0);
    }
    fv_value *y =
        convolve(node, dequantize(node, in + FIRST, 1), dequantize(node, in + SECOND, 0), bias);
    node->out[0] = quantize(node, y, in[RESULT_SCALE], in[RESULT_ZERO_POINT]);
}

static void lower_qlinear_matmul(onnx_node *node)
{
    fv_value **in = node->in;
    fv_value *y = FV_EMIT(node->graph, &fv_op_matmul, NULL, dequantize(node, in + FIRST, -2),
                          dequantize(node, in + SECOND, -1));
    node->out[0] = quantize(node, y, in[RESULT_SCALE], in[RESULT_ZERO_POINT]);
}

/* The range is widened to hold zero, and mapped to uint8. */
static void lower_dynamic_quantize(onnx_node *node)
{
    fv_value *x = node->in[0], *zero = real(node, 0);
    fv_value *low = FV_EMIT(node->graph, &fv_op_reduce, &(fv_reduce_attrs){FV_REDUCE_MIN}, x);
    fv_value *high = FV_EMIT(node->graph, &fv_op_reduce, &(fv_reduce_attrs){FV_REDUCE_MAX}, x);
    low = binary(node, FV_MIN, low, zero);
    fv_value *range = binary(node, FV_SUB, binary(node, FV_MAX, high, zero), low);
    range = where(node, binary(node, FV_EQUAL, range, zero), real(node, UINT8_MAX), range);
    node->out[1] = binary(node, FV_DIV, range, real(node, UINT8_MAX));
    node->out[2] = quantize(node, affine(node, low, -1, 0), node->out[1], NULL);
    node->out[0] = quantize(node, x, node->out[1], node->out[2]);
}

/*
 * ONNX Runtime's own operators, which its quantiser writes. Each is the standard operator `plain`
 * on the node's first `count` inputs, which are reals by now. A result with no scale stays real.
 */
static void lower_as(onnx_node *node, const char *plain, int count, fv_value *scale, fv_value *zero)
{
    const onnx_rule *own = node->rule;
    while (node->input_count > count)
        node->in[--node->input_count] = NULL;
    node->rule = fv_onnx_rule_named(plain);
    node->rule->lower(node);
    node->rule = own;
    if (scale)
        node->out[0] = quantize(node, node->out[0], scale, zero);
}

/* Without a zero point, a result has the type of the input `x`. */
static fv_value *zero_or_like(onnx_node *node, fv_value *zero, fv_value *x)
{
    return zero ? zero : FV_EMIT(node->graph, &fv_op_zero_like, NULL, x);
}

/* `count` operands with their scales and zero points start at input `first`. */
static void lower_qlinear(onnx_node *node, int first, int count, int result)
{
    fv_value **in = node->in, *scale = in[result];
    if (!scale || count == 0) {
        fv_onnx_reject(node, "it lacks an input, or the scale of its result");
        return;
    }
    fv_value *zero = zero_or_like(node, in[result + 1], in[first]);
    for (int i = 0; i < count; i++)
        in[i] = dequantize(node, &in[first + 3 * i], 1);
    lower_as(node, node->rule->name + strlen("QLinear"), count, scale, zero);
}

static void lower_qlinear_unary(onnx_node *node)
{
    if (fv_onnx_int(node, "channels_last", 0))
        fv_onnx_refuse(node, "with channels last");
    node->opset = fv_onnx_int(node, "opset", node->opset);
    lower_qlinear(node, 0, 1, SECOND);
}

static void lower_qlinear_binary(onnx_node *node)
{
    lower_qlinear(node, 0, 2, RESULT_SCALE);
}

static void lower_qlinear_concat(onnx_node *node)
{
    lower_qlinear(node, 2, (node->input_count - 1) / 3, 0);
}

/* The bias comes before the result's scale, and is in units of the product, alpha included. */
static void lower_qgemm(onnx_node *node)
{
    fv_value **in = node->in, *bias = in[RESULT_SCALE], *scale = in[RESULT_SCALE + 1];
    fv_value *zero = scale ? zero_or_like(node, in[RESULT_SCALE + 2], in[FIRST]) : NULL;
    if (bias) {
        fv_value *unit =
            binary(node, FV_MUL, in[FIRST + FV_QUANT_SCALE], in[SECOND + FV_QUANT_SCALE]);
        unit = affine(node, unit, fv_onnx_float(node, "alpha", 1), 0);
        bias = binary(node, FV_MUL, cast(node, bias, FV_F32), unit);
    }
    in[0] = dequantize(node, in + FIRST, 1);
    in[1] = dequantize(node, in + SECOND, fv_onnx_int(node, "transB", 0) ? 0 : 1);
    in[2] = bias;
    lower_as(node, "Gemm", 3, scale, zero);
}

const onnx_rule fv_onnx_quantised_rules[] = {
    {"ConvInteger", 4, lower_conv_integer},
    {"DequantizeLinear", 3, lower_conversion, &fv_op_dequantize, .in_any_domain = true},
    {"DynamicQuantizeLinear", 1, lower_dynamic_quantize},
    {"MatMulInteger", 4, lower_matmul_integer},
    {"QGemm", 9, lower_qgemm, .in_any_domain = true},
    {"QLinearAdd", 8, lower_qlinear_binary, .in_any_domain = true},
    {"QLinearAveragePool", 5, lower_qlinear_unary, .in_any_domain = true},
    {"QLinearConcat", FV_ANY_COUNT, lower_qlinear_concat, .in_any_domain = true},
    {"QLinearConv", 9, lower_qlinear_conv},
    {"QLinearGlobalAveragePool", 5, lower_qlinear_unary, .in_any_domain = true},
    {"QLinearLeakyRelu", 5, lower_qlinear_unary, .in_any_domain = true},
    {"QLinearMatMul", 8, lower_qlinear_matmul},
    {"QLinearMul", 8, lower_qlinear_binary, .in_any_domain = true},
    {"QLinearSigmoid", 5, lower_qlinear_unary, .in_any_domain = true},
    {"QLinearSoftmax", 5, lower_qlinear_unary, .in_any_domain = true},
    {"QuantizeLinear", 3, lower_conversion, &fv_op_quantize, .in_any_domain = true},
    {0},
};
