#include "tasks/graph_ends.h"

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

/* Unlike fv_graph_replace_uses(), it leaves the old value's readers, one of which makes the new. */
static void replace_output(fv_graph *graph, fv_value *old, fv_value *value)
{
    if (!value)
        return;
    for (int i = 0; i < graph->output_count; i++) {
        fv_binding *output = &graph->outputs[i];
        if (output->value == old) {
            output->value = value;
            output->port.dtype = value->dtype;
            output->port.shape = value->shape;
        }
    }
    old->is_graph_output = false;
    value->is_graph_output = true;
}

fv_status fv_dequantise_outputs(fv_graph *graph, fv_error *err)
{
    for (int i = 0; i < graph->output_count; i++) {
        fv_value *output = graph->outputs[i].value;
        const fv_node *node = output->producer;
        while (node && fv_op_is_reshape(node->op))
            node = node->inputs[0]->producer;
        if (!node || node->op != &fv_op_quantize)
            continue;
        fv_quantise_attrs attrs = *(const fv_quantise_attrs *)node->attrs;
        attrs.output_dtype = 0;
        replace_output(graph, output,
                       FV_EMIT(graph, &fv_op_dequantize, &attrs, output,
                               node->inputs[FV_QUANT_SCALE],
                               fv_node_input(node, FV_QUANT_ZERO_POINT)));
    }
    return fv_graph_status(graph, err);
}

static bool has_size_of_input(const fv_graph *graph, int64_t height, int64_t width)
{
    const fv_shape *input = &graph->inputs[0].value->shape;
    for (int axis = 1; axis + 1 < input->rank; axis++)
        if (input->dims[axis] == height && input->dims[axis + 1] == width)
            return true;
    return false;
}

/* Whether a Resize does nothing but enlarge two axes bilinearly, to the size of the input. */
static bool is_plain_enlargement(const fv_graph *graph, const fv_node *resize)
{
    const fv_resize_attrs *attrs = resize->attrs;
    const fv_resize_coordinates coordinates = attrs->coordinate_transformation_mode;
    if (attrs->mode != FV_RESIZE_LINEAR || resize->outputs[0]->shape.rank != 4 ||
        coordinates == FV_TF_HALF_PIXEL_FOR_NN || coordinates == FV_TF_CROP_AND_RESIZE)
        return false;

    int64_t sides[FV_MAX_RANK];
    int count = 0;
    for (int i = 0; i < 4; i++) {
        const fv_resize_axis axis = fv_resize_axis_of(resize, i);
        if (axis.out < axis.in || fabs(axis.scale * axis.in - axis.out) > 1e-2)
            return false;
        if (axis.out > axis.in)
            sides[count++] = axis.out;
    }
    return count == 2 && has_size_of_input(graph, sides[0], sides[1]);
}

/* The Resize behind `output` that can be cut off, with at most a Transpose after it, or NULL. */
static const fv_node *final_resize(const fv_graph *graph, const fv_value *output)
{
    const fv_node *node = output->producer;
    if (node && node->op == &fv_op_transpose)
        node = node->inputs[0]->producer;
    return node && node->op == &fv_op_resize && is_plain_enlargement(graph, node) ? node : NULL;
}

fv_alignment fv_alignment_after_trim(const fv_graph *graph, const fv_value *output)
{
    const fv_node *resize = final_resize(graph, output);
    if (!resize)
        return FV_ALIGN_EDGES;
    const fv_resize_coordinates coordinates =
        ((const fv_resize_attrs *)resize->attrs)->coordinate_transformation_mode;
    return coordinates == FV_ALIGN_CORNERS ? FV_ALIGN_CENTRES
           : coordinates == FV_ASYMMETRIC  ? FV_ALIGN_FIRST
                                           : FV_ALIGN_EDGES;
}

fv_status fv_make_maps_real(fv_graph *graph, fv_error *err)
{
    FV_TRY(fv_dequantise_outputs(graph, err));
    for (int i = 0; i < graph->output_count; i++) {
        fv_value *output = graph->outputs[i].value;
        if (fv_value_has_shape(output) && !fv_dtype_is_float(output->dtype))
            replace_output(graph, output,
                           FV_EMIT(graph, &fv_op_cast, &(fv_cast_attrs){FV_F32}, output));
    }
    return fv_graph_status(graph, err);
}

static fv_value *trimmed(fv_graph *graph, fv_value *output)
{
    const fv_node *resize = final_resize(graph, output), *last = output->producer;
    if (!resize)
        return NULL;
    fv_value *coarse = resize->inputs[FV_RESIZE_INPUT];
    return last == resize ? coarse : FV_EMIT(graph, last->op, last->attrs, coarse);
}

fv_status fv_trim_maps(fv_graph *graph, fv_error *err)
{
    FV_TRY(fv_make_maps_real(graph, err));
    for (int i = 0; i < graph->output_count; i++) {
        fv_value *output = graph->outputs[i].value;
        if (fv_value_has_shape(output))
            replace_output(graph, output, trimmed(graph, output));
    }
    fv_graph_prune(graph);
    return fv_graph_status(graph, err);
}
