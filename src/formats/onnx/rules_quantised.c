/* ONNX's quantised operators, as ordinary ones between Dequantize and Quantize. */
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

const onnx_rule fv_onnx_quantised_rules[] = {
    {"ConvInteger", 4, lower_conv_integer},
    {"DequantizeLinear", 3, lower_conversion, &fv_op_dequantize, .in_any_domain = true},
    {"DynamicQuantizeLinear", 1, lower_dynamic_quantize},
    {"MatMulInteger", 4, lower_matmul_integer},
    {"QLinearConv", 9, lower_qlinear_conv},
    {"QLinearMatMul", 8, lower_qlinear_matmul},
    {"QuantizeLinear", 3, lower_conversion, &fv_op_quantize, .in_any_domain = true},
    {0},
};
