#include "engine/run/runner.h"

#include "base/arith.h"
#include "engine/run/section.h"

/* Records each unbroken run of steps that have tactics. */
static fv_status record_programs(fv_runner *runner, fv_error *err)
{
    const fv_plan *plan = runner->plan;
    for (int first = 0, end; first < plan->step_count; first = end + 1) {
        for (end = first; end < plan->step_count && plan->steps[end]->tactic;)
            end++;
        if (end == first)
            continue;
        fv_program *program;
        FV_TRY(runner->stream->ops->record(runner->stream,
                                           (const fv_step *const *)plan->steps + first, end - first,
                                           runner->buffers, false, &program, err));
        runner->programs[first] = program;
    }
    return FV_OK;
}

static fv_status bind(fv_runner *runner, const fv_buffer *inputs, fv_error *err)
{
    const fv_plan *plan = runner->plan;
    const fv_graph *graph = plan->graph;
    int64_t most_operands = 0;
    FV_EACH_NODE(node, graph)
        most_operands = fv_max(most_operands, node->input_count + node->output_count);

    FV_TRY(fv_buffer_reserve(&runner->arena, runner->stream->device, plan->arena_bytes, err));
    fv_arena *memory = &runner->memory;
    runner->buffers = fv_plan_buffers(plan, runner->arena.data, memory);
    runner->programs = FV_ARENA_NEW(memory, fv_program *, (size_t)plan->step_count);
    runner->on_host = FV_ARENA_NEW(memory, fv_value, (size_t)graph->value_count);
    runner->operands = FV_ARENA_NEW(memory, fv_value *, (size_t)most_operands);
    runner->sections = FV_ARENA_NEW(memory, struct fv_section *, (size_t)graph->node_count);
    if (!runner->buffers || !runner->programs || !runner->on_host || !runner->operands ||
        !runner->sections)
        return fv_out_of_memory(err);

    for (int i = 0; i < graph->input_count; i++)
        runner->buffers[FV_FIRST_INPUT_BUFFER + i] = inputs[i].data;
    return record_programs(runner, err);
}

fv_status fv_runner_bind(fv_runner *runner, fv_plan *plan, const fv_buffer *inputs, fv_error *err)
{
    fv_runner_unbind(runner);
    runner->plan = plan;
    runner->bounce.is_staging = true;
    const fv_status status = bind(runner, inputs, err);
    if (status != FV_OK)
        fv_runner_unbind(runner);
    return status;
}

void fv_runner_unbind(fv_runner *runner)
{
    if (!runner->plan)
        return;
    /* A launch may still be using what is about to go. */
    runner->stream->ops->wait(runner->stream, NULL);
    for (int i = 0; runner->programs && i < runner->plan->step_count; i++)
        if (runner->programs[i])
            runner->stream->ops->free_program(runner->stream, runner->programs[i]);
    for (int i = 0; runner->on_host && i < runner->plan->graph->value_count; i++)
        fv_blob_release(runner->on_host[i].blob);
    fv_free_sections(runner);
    fv_arena_free(&runner->memory);
    fv_plan_release(runner->plan);
    *runner =
        (fv_runner){.stream = runner->stream, .arena = runner->arena, .bounce = runner->bounce};
}

void fv_runner_free(fv_runner *runner)
{
    fv_runner_unbind(runner);
    fv_buffer_free(&runner->arena, runner->stream->device);
    fv_buffer_free(&runner->bounce, runner->stream->device);
}

fv_status fv_runner_launch(fv_runner *runner, fv_error *err)
{
    const fv_plan *plan = runner->plan;
    for (int i = 0; i < plan->step_count; i++) {
        if (runner->programs[i])
            FV_TRY(runner->stream->ops->launch(runner->stream, runner->programs[i], err));
        else if (!plan->steps[i]->tactic)
            FV_TRY(fv_run_reference(runner, plan->steps[i]->nodes[0], err));
    }
    return plan->has_tail ? fv_run_tail(runner, err) : FV_OK;
}

static fv_status run_alone(fv_runner *runner, const fv_step *step, fv_error *err)
{
    if (!step->tactic)
        return fv_run_reference(runner, step->nodes[0], err);
    fv_stream *stream = runner->stream;
    fv_program *program;
    FV_TRY(stream->ops->record(stream, &step, 1, runner->buffers, true, &program, err));
    fv_status status = stream->ops->launch(stream, program, err);
    if (status == FV_OK)
        status = stream->ops->wait(stream, err);
    stream->ops->free_program(stream, program);
    return status;
}

fv_status fv_runner_walk(fv_runner *runner, fv_visit_fn *visit, void *user, fv_error *err)
{
    const fv_plan *plan = runner->plan;
    int next = 0;
    FV_EACH_NODE(node, plan->graph) {
        const fv_role role = fv_role_of(node);
        if (role == FV_ROLE_VIEW || role == FV_ROLE_CONCAT) {
            FV_TRY(visit(user, runner, node, NULL, err));
        } else if (next < plan->step_count && fv_step_last(plan->steps[next]) == node) {
            FV_TRY(run_alone(runner, plan->steps[next], err));
            FV_TRY(visit(user, runner, node, plan->steps[next++], err));
        }
    }
    return plan->has_tail ? fv_run_tail(runner, err) : FV_OK;
}
