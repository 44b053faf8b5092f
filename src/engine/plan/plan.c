/* Making a plan, and the questions that every phase asks of nodes and steps. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "engine/plan/planner.h"
#include "ops/control.h"
#include "ops/movement.h"

typedef fv_status phase_fn(fv_planner *planner, fv_error *err);

/* Before any room is spent on them. Each part of a Concat starts as a copy. */
static fv_status count_steps(fv_planner *planner, fv_error *err)
{
    int64_t count = 0;
    FV_EACH_NODE(node, planner->graph) {
        const fv_role role = fv_role_of(node);
        count += role == FV_ROLE_CONCAT ? node->input_count : role == FV_ROLE_STEP;
    }
    return fv_limit_check(&fv_limit_steps, count, err, "a plan of %" PRId64 " steps", count);
}

static phase_fn *const phases[] = {
    count_steps,     fv_choose_types,   fv_lay_out,     fv_elide_copies,
    fv_stack_copies, fv_make_steps,     fv_order_steps, fv_choose_watched,
    fv_place_memory, fv_refine_tactics, NULL,
};

fv_status fv_plan_create(fv_graph *graph, const fv_plan_options *options, fv_plan **out,
                         fv_error *err)
{
    *out = NULL;
    fv_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        fv_graph_release(graph);
        return fv_out_of_memory(err);
    }
    plan->graph = graph;
    plan->weights.device = options->stream->device;
    plan->arithmetic = options->arithmetic;
    plan->fp32_layers = options->fp32_layers;
    plan->references = 1;
    FV_EACH_NODE(node, graph)
        plan->has_tail |= fv_role_of(node) == FV_ROLE_TAIL;

    fv_planner planner = {
        .plan = plan, .graph = graph, .device = options->stream->device, .options = options};
    fv_status status = FV_OK;
    for (phase_fn *const *phase = phases; *phase && status == FV_OK; phase++) {
        status = (*phase)(&planner, err);
        if (options->only_estimates && *phase == fv_make_steps)
            break;
    }
    fv_arena_free(&planner.scratch);

    if (status == FV_OK)
        *out = plan;
    else
        fv_plan_release(plan);
    return status;
}

fv_plan *fv_plan_retain(fv_plan *plan)
{
    plan->references++;
    return plan;
}

void fv_plan_release(fv_plan *plan)
{
    if (!plan || --plan->references > 0)
        return;
    for (int i = 0; i < plan->step_count; i++)
        fv_step_release(plan->steps[i]);
    fv_weights_trim(&plan->weights);
    fv_graph_release(plan->graph);
    fv_arena_free(&plan->memory);
    free(plan);
}

void **fv_plan_buffers(const fv_plan *plan, void *arena, fv_arena *memory)
{
    void **buffers = FV_ARENA_NEW(memory, void *, (size_t)plan->buffer_count);
    for (int i = 0; buffers && i < plan->buffer_count; i++)
        buffers[i] = (char *)arena + plan->buffer_offsets[i];
    return buffers;
}

bool fv_plan_takes(const fv_plan *plan, const fv_shape *shapes)
{
    for (int i = 0; i < plan->graph->input_count; i++)
        if (!fv_shape_equal(&plan->graph->inputs[i].value->shape, &shapes[i]))
            return false;
    return true;
}

fv_role fv_role_of(const fv_node *node)
{
    bool has_elements = false;
    for (int i = 0; i < node->output_count; i++) {
        if (!fv_value_has_shape(node->outputs[i]))
            return FV_ROLE_TAIL;
        has_elements |= fv_shape_count(&node->outputs[i]->shape) > 0;
    }
    if (!has_elements)
        return FV_ROLE_EMPTY;
    if (node->op == &fv_op_concat)
        return FV_ROLE_CONCAT;
    return node->op->view ? FV_ROLE_VIEW : FV_ROLE_STEP;
}

bool fv_is_host_layer(const fv_node *node)
{
    return fv_role_of(node) == FV_ROLE_TAIL && !node->op->only_trims && node->op != &fv_op_section;
}

bool fv_step_next_operand(const fv_step *step, fv_operand *operand)
{
    while (operand->node < step->node_count) {
        const fv_node *node = step->nodes[operand->node];
        const bool is_last = operand->node == step->node_count - 1;
        const int slot = operand->next_slot++;
        if (slot == node->input_count + (is_last ? node->output_count : 0)) {
            /* Input 0 of the next node lies inside the chain. */
            *operand = (fv_operand){.node = operand->node + 1, .next_slot = 1};
            continue;
        }
        operand->is_written = slot >= node->input_count;
        operand->value =
            operand->is_written ? node->outputs[slot - node->input_count] : node->inputs[slot];
        if (operand->value && !fv_value_is_constant(operand->value))
            return true;
    }
    return false;
}

fv_extent fv_extent_of(const fv_value *value)
{
    if (fv_shape_count(&value->shape) == 0)
        return (fv_extent){0};
    int64_t lowest = value->view.offset, highest = lowest;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const int64_t reach = (value->shape.dims[axis] - 1) * value->view.strides[axis];
        *(reach < 0 ? &lowest : &highest) += reach;
    }
    const size_t size = fv_dtype_size(value->view.dtype);
    return (fv_extent){(size_t)lowest * size, (size_t)(highest + 1) * size};
}

bool fv_value_is_plain(const fv_value *value)
{
    return value->view.dtype == value->dtype && fv_view_is_dense(&value->view, &value->shape);
}

bool fv_is_exit(const fv_value *value)
{
    FV_EACH_USE(use, value)
        if (fv_role_of(use->node) == FV_ROLE_TAIL)
            return true;
    return value->is_graph_output;
}

bool fv_suits_exit(const fv_graph *graph, const fv_value *value, const fv_view *view)
{
    /* An input's buffer may be the caller's own, which is gone after the run. */
    return !fv_is_input_storage(graph, view->buffer) && view->dtype == value->dtype &&
           fv_view_is_dense(view, &value->shape) &&
           view->offset * (int64_t)fv_dtype_size(view->dtype) % FV_BUFFER_ALIGNMENT == 0;
}

fv_view fv_concat_part(const fv_node *concat, const fv_value *input, int64_t *start)
{
    const fv_value *whole = concat->outputs[0];
    const int axis = fv_axis(((const fv_axis_attrs *)concat->attrs)->axis, whole->shape.rank);
    fv_view part = whole->view;
    part.offset += *start * part.strides[axis];
    *start += input->shape.dims[axis];
    return part;
}
