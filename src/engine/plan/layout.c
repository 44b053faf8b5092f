/*
 * A first layout in which every node has its operands just as it likes them, at the price of a
 * Copy wherever they lie otherwise. Most of those copies are gone after elide.c.
 */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "engine/plan/planner.h"
#include "engine/tune/candidates.h"
#include "ops/elementwise.h"
#include "ops/integer_conv.h"

static int64_t padded(const fv_device *device, int64_t count, fv_dtype dtype)
{
    const int64_t lanes = device->pitch_alignment / (int64_t)fv_dtype_size(dtype);
    return fv_round_up(count, fv_max(lanes, 1));
}

fv_view fv_channels_last(const fv_device *device, const fv_shape *shape, fv_dtype dtype)
{
    if (shape->rank < 2)
        return fv_view_dense(shape, dtype);
    /* Pixels a multiple of 1 KiB apart would crowd into a few sets of a CPU's first-level cache. */
    const int64_t size = (int64_t)fv_dtype_size(dtype);
    int64_t pitch = padded(device, shape->dims[1], dtype);
    if (device->is_host && pitch * size % 1024 == 0 && fv_shape_count(shape) > pitch)
        pitch += FV_ALIGNMENT / size;
    return fv_view_channels_last(shape, dtype, pitch);
}

/* The axes from the innermost out. Those that say nothing of order keep their row-major place. */
static void order_axes(const fv_value *value, int *order)
{
    const int64_t *strides = value->view.strides;
    int places[FV_MAX_RANK], count = 0;
    for (int place = 0; place < value->shape.rank; place++) {
        const int axis = order[place] = value->shape.rank - 1 - place;
        if (value->shape.dims[axis] == 1 || strides[axis] == 0)
            continue;
        int at = count++;
        places[at] = place;
        for (; at > 0 && llabs(strides[order[places[at - 1]]]) > llabs(strides[axis]); at--)
            order[places[at]] = order[places[at - 1]];
        order[places[at]] = axis;
    }
}

static const fv_value *largest_input(const fv_node *node, int rank)
{
    const fv_value *largest = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *input = node->inputs[i];
        if (input && !fv_value_is_constant(input) && input->shape.rank == rank &&
            (!largest || fv_shape_count(&input->shape) > fv_shape_count(&largest->shape)))
            largest = input;
    }
    return largest;
}

/* A view for `output` whose axes lie in the same order as those of the node's largest input. */
static fv_view follow_inputs(const fv_planner *planner, const fv_value *output, fv_dtype dtype)
{
    const fv_shape *shape = &output->shape;
    const fv_value *model = largest_input(output->producer, shape->rank);
    if (!model || shape->rank < 3)
        return fv_view_dense(shape, dtype);

    /* A map of one pixel is dense as well, but on its way between convolutions. */
    const bool is_one_pixel = shape->rank == 4 && model->shape.dims[1] > 1;
    if (shape->dims[1] > 1 && fv_view_pitch(&model->view, &model->shape) > 0 &&
        (is_one_pixel || !fv_view_is_dense(&model->view, &model->shape)))
        return fv_channels_last(planner->device, shape, dtype);

    int order[FV_MAX_RANK];
    order_axes(model, order);
    const int64_t row = model->shape.dims[order[0]];
    const int64_t pitch = model->view.strides[order[1]];
    const bool is_padded = pitch > row && pitch == padded(planner->device, row, model->view.dtype);

    fv_view view = {.dtype = dtype};
    int64_t stride = 1;
    for (int place = 0; place < shape->rank; place++) {
        view.strides[order[place]] = stride;
        stride *= shape->dims[order[place]];
        if (place == 0 && is_padded && stride > 1)
            stride = padded(planner->device, stride, dtype);
    }
    return view;
}

/* A way to lay out one node's operands. */
typedef struct arrangement {
    fv_layout layout;
    bool keeps_types; /* nothing is stored as float16 that is not declared so */
} arrangement;

static bool goes_channels_last(const fv_node *node, int index)
{
    const fv_value *input = node->inputs[index];
    if (index == 0)
        return true;
    /* Weights may have the output's shape by chance. */
    if (node->op == &fv_op_conv || node->op == &fv_op_integer_conv)
        return index == FV_CONV_RESIDUAL;
    return !fv_value_is_constant(input) && fv_shape_equal(&input->shape, &node->outputs[0]->shape);
}

/* True if the input should lie at `*wanted`, and not where it does. */
static bool wants_copy(const fv_planner *planner, const fv_node *node, int index, arrangement how,
                       fv_view *wanted)
{
    const fv_value *input = node->inputs[index];
    if (!input)
        return false;
    const bool as_pixels = how.layout == FV_LAYOUT_CHANNELS_LAST && goes_channels_last(node, index);
    if (fv_value_is_constant(input) && !as_pixels)
        return false;

    fv_dtype dtype = how.keeps_types ? input->dtype : input->view.dtype;
    if (!how.keeps_types && fv_is_product(node) && input->dtype == FV_F32)
        dtype = fv_step_of(planner, node).arithmetic;
    const fv_shape *shape = &input->shape;
    *wanted =
        as_pixels ? fv_channels_last(planner->device, shape, dtype) : fv_view_dense(shape, dtype);
    if (dtype != input->view.dtype || fv_value_is_constant(input))
        return true;

    const int64_t size = (int64_t)fv_dtype_size(dtype);
    const int alignment = planner->device->pitch_alignment;
    if (as_pixels && shape->rank >= 2)
        return fv_view_pitch(&input->view, shape) == 0 ||
               !fv_view_is_aligned(&input->view, shape, alignment);
    return how.layout != FV_LAYOUT_ANY &&
           (!fv_view_is_dense(&input->view, shape) || input->view.offset * size % alignment != 0);
}

static fv_view output_view(const fv_planner *planner, const fv_value *output, arrangement how)
{
    const fv_dtype dtype = how.keeps_types ? output->dtype : output->view.dtype;
    if (how.layout == FV_LAYOUT_ANY)
        return follow_inputs(planner, output, dtype);
    if (how.layout == FV_LAYOUT_CHANNELS_LAST)
        return fv_channels_last(planner->device, &output->shape, dtype);
    return fv_view_dense(&output->shape, dtype);
}

/* Whether a tactic would run `node` with its operands arranged so. Tried on stand-ins. */
static bool would_fit(fv_planner *planner, const fv_node *node, arrangement how)
{
    const size_t count = (size_t)node->input_count + (size_t)node->output_count;
    fv_arena arena = {0};
    fv_value *values = FV_ARENA_NEW(&arena, fv_value, count);
    fv_value **operands = FV_ARENA_NEW(&arena, fv_value *, count);
    if (!values || !operands) {
        fv_arena_free(&arena);
        return fv_graph_fail(planner->graph, FV_ERR_MEMORY, "out of memory");
    }
    fv_node trial = *node;
    trial.inputs = operands;
    trial.outputs = operands + node->input_count;
    for (int i = 0; i < node->input_count; i++) {
        fv_value *input = trial.inputs[i] = node->inputs[i];
        fv_view wanted;
        if (wants_copy(planner, node, i, how, &wanted)) {
            values[i] = (fv_value){.dtype = input->dtype, .shape = input->shape, .view = wanted};
            trial.inputs[i] = &values[i];
        }
    }
    for (int i = 0; i < node->output_count; i++) {
        fv_value *output = trial.outputs[i] = &values[node->input_count + i];
        *output = *node->outputs[i];
        output->producer = &trial;
        output->view = output_view(planner, output, how);
    }
    const fv_step step = fv_step_of(planner, &trial);
    const bool fits = fv_least_cost(&step) < FV_UNFIT;
    fv_arena_free(&arena);
    return fits;
}

static fv_view in_new_storage(fv_planner *planner, fv_view view)
{
    view.buffer = planner->storage_count++;
    return view;
}

/* Goes before the graph's cursor. NULL on failure. */
static fv_value *add_copy(fv_graph *graph, fv_value *source, fv_view view)
{
    fv_value *copy = FV_EMIT(graph, &fv_op_copy, NULL, source);
    if (copy)
        copy->view = view;
    return copy;
}

/* A copy of `source` in a storage of its own, shared by all the readers that want it so. */
static fv_value *copy_as(fv_planner *planner, fv_value *source, fv_view wanted)
{
    FV_EACH_USE(use, source) {
        fv_value *copy = use->node->outputs[0];
        const bool is_part = copy->uses && fv_role_of(copy->uses->node) == FV_ROLE_CONCAT;
        if (use->node->op == &fv_op_copy && !is_part && copy->view.dtype == wanted.dtype &&
            memcmp(copy->view.strides, wanted.strides, sizeof wanted.strides) == 0)
            return copy;
    }
    return add_copy(planner->graph, source, in_new_storage(planner, wanted));
}

static void lay_out_step(fv_planner *planner, fv_node *node)
{
    arrangement how = {node->op->layout, false};
    if (!would_fit(planner, node, how))
        how.keeps_types = true;
    if (how.keeps_types && !would_fit(planner, node, how))
        how.layout = FV_LAYOUT_DENSE;

    for (int i = 0; i < node->input_count; i++) {
        fv_view wanted;
        if (wants_copy(planner, node, i, how, &wanted))
            fv_node_set_input(planner->graph, node, i, copy_as(planner, node->inputs[i], wanted));
    }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->view =
            in_new_storage(planner, output_view(planner, node->outputs[i], how));
}

static void lay_out_view(fv_planner *planner, fv_node *node)
{
    fv_value *input = node->inputs[0];
    fv_view *view = &node->outputs[0]->view;
    /* Constants have no storage for a view to share. */
    if (!fv_value_is_constant(input) && node->op->view(node, &input->view, view))
        return;
    input = copy_as(planner, input, fv_view_dense(&input->shape, input->view.dtype));
    fv_node_set_input(planner->graph, node, 0, input);
    if (input)
        node->op->view(node, &input->view, view);
}

static void lay_out_concat(fv_planner *planner, fv_node *node)
{
    fv_value *whole = node->outputs[0];
    whole->view = in_new_storage(planner, follow_inputs(planner, whole, whole->view.dtype));
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        fv_value *input = node->inputs[i];
        if (!input || fv_shape_count(&input->shape) == 0)
            continue;
        const fv_view part = fv_concat_part(node, input, &start);
        fv_node_set_input(planner->graph, node, i, add_copy(planner->graph, input, part));
    }
}

static fv_value *as_exit(fv_planner *planner, fv_value *value)
{
    if (!fv_value_has_shape(value) ||
        (!fv_value_is_constant(value) && fv_suits_exit(planner->graph, value, &value->view)))
        return value;
    return copy_as(planner, value, fv_view_dense(&value->shape, value->dtype));
}

static void lay_out_node(fv_planner *planner, fv_node *node)
{
    switch (fv_role_of(node)) {
    case FV_ROLE_STEP:
        lay_out_step(planner, node);
        break;
    case FV_ROLE_VIEW:
        lay_out_view(planner, node);
        break;
    case FV_ROLE_CONCAT:
        lay_out_concat(planner, node);
        break;
    case FV_ROLE_EMPTY:
        for (int i = 0; i < node->output_count; i++) {
            fv_value *output = node->outputs[i];
            output->view = in_new_storage(planner, fv_view_dense(&output->shape, output->dtype));
        }
        break;
    case FV_ROLE_TAIL:
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && !fv_value_is_constant(node->inputs[i]))
                fv_node_set_input(planner->graph, node, i, as_exit(planner, node->inputs[i]));
        break;
    }
}

static void lay_out_outputs(fv_planner *planner)
{
    fv_graph *graph = planner->graph;
    graph->cursor = NULL;
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i].value->is_graph_output = false;
    for (int i = 0; i < graph->output_count; i++) {
        graph->layer = graph->outputs[i].port.name;
        fv_value *result = as_exit(planner, graph->outputs[i].value);
        if (!result)
            return;
        result->is_graph_output = true;
        graph->outputs[i].value = result;
    }
}

fv_status fv_lay_out(fv_planner *planner, fv_error *err)
{
    fv_graph *graph = planner->graph;
    planner->storage_count = FV_FIRST_INPUT_BUFFER;
    for (int i = 0; i < graph->input_count; i++) {
        fv_value *input = graph->inputs[i].value;
        input->view = in_new_storage(planner, fv_view_dense(&input->shape, input->dtype));
    }
    FV_EACH_NODE(node, graph) {
        graph->cursor = node;
        graph->layer = node->name;
        lay_out_node(planner, node);
        FV_TRY(fv_graph_status(graph, err));
    }
    lay_out_outputs(planner);
    return fv_graph_status(graph, err);
}
