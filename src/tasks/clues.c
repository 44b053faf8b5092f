#include "tasks/clues.h"

#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalise.h"
#include "ops/quantise.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/views.h"

static bool only_moves(const fv_op_def *op)
{
    return op->view || op == &fv_op_cast || op == &fv_op_concat || op == &fv_op_gather ||
           op == &fv_op_resize || op == &fv_op_quantize || op == &fv_op_dequantize;
}

static bool is_binary(const fv_node *node, fv_binary_kind kind)
{
    return node->op == &fv_op_binary && ((const fv_binary_attrs *)node->attrs)->kind == kind;
}

/* The size of the first number of a node's constant operand, or NaN. */
static double constant_operand(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *operand = node->inputs[i];
        if (operand && fv_value_is_constant(operand) && fv_shape_count(&operand->shape) > 0)
            return fabs(fv_load_real(operand->data, operand->dtype, 0));
    }
    return NAN;
}

bool fv_normalises_itself(const fv_value *input)
{
    const double large = 32;
    const fv_node *node = input->uses ? input->uses->node : NULL;
    while (node && only_moves(node->op))
        node = node->outputs[0]->uses ? node->outputs[0]->uses->node : NULL;
    if (!node)
        return false;

    if (node->op == &fv_op_unary) {
        const fv_unary *unary = node->attrs;
        return unary->kind == FV_AFFINE &&
               (fabsf(unary->alpha) < 1 / large || fabsf(unary->beta) > large);
    }
    if (is_binary(node, FV_MUL))
        return constant_operand(node) > 0 && constant_operand(node) < 1 / large;
    return (is_binary(node, FV_DIV) || is_binary(node, FV_SUB) || is_binary(node, FV_ADD)) &&
           constant_operand(node) > large;
}

/* The computed operand that has a number for each of a Binary's, or NULL if all are spread. */
static const fv_value *main_operand(const fv_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (!fv_value_is_constant(node->inputs[i]) &&
            fv_shape_equal(&node->inputs[i]->shape, &node->outputs[0]->shape))
            return node->inputs[i];
    return NULL;
}

/* The input whose kind of number comes out of `node` again, or NULL. */
static const fv_value *passes_on(const fv_node *node)
{
    const fv_op_def *op = node->op;
    if (only_moves(op) || op == &fv_op_batch_norm)
        return node->inputs[0];
    return is_binary(node, FV_ADD) && !isnan(constant_operand(node)) ? main_operand(node) : NULL;
}

fv_origin fv_origin_of(const fv_value *value)
{
    while (value->producer && passes_on(value->producer))
        value = passes_on(value->producer);
    const fv_node *node = value->producer;
    if (!node)
        return FV_ORIGIN_UNKNOWN;

    if (node->op == &fv_op_conv || node->op == &fv_op_conv_transpose || node->op == &fv_op_matmul)
        return FV_ORIGIN_LINEAR;
    if (node->op == &fv_op_softmax)
        return ((const fv_softmax_attrs *)node->attrs)->log ? FV_ORIGIN_LINEAR
                                                            : FV_ORIGIN_PROBABILITY;
    if (node->op == &fv_op_unary && ((const fv_unary *)node->attrs)->kind == FV_SIGMOID)
        return FV_ORIGIN_PROBABILITY;
    return is_binary(node, FV_MUL) && main_operand(node) ? FV_ORIGIN_SCALED : FV_ORIGIN_UNKNOWN;
}
