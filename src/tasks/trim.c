#include "tasks/trim.h"

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantise.h"
#include "ops/resize.h"
#include "ops/views.h"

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
