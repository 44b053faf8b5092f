#include <stdlib.h>

#include "base/arith.h"
#include "base/float_state.h"
#include "base/limits.h"
#include "engine/run/state.h"
#include "graph/model.h"

static fv_device *device_of(const fv_context *context)
{
    return context->engine->builder->device;
}

fv_status fv_context_create(fv_engine *engine, fv_context **out, fv_error *err)
{
    *out = NULL;
    if (!engine)
        return fv_fail(err, FV_ERR_ARGUMENT, "the engine is NULL");
    fv_device *device = engine->builder->device;
    fv_stream *stream;
    FV_TRY(device->ops->create_stream(device, &stream, err));

    const fv_graph *graph = engine->builder->model->graph;
    fv_context made = {.engine = engine,
                       .runner = {.stream = stream},
                       .input_count = graph->input_count,
                       .output_count = graph->output_count};
    made.shapes = FV_ARENA_NEW(&made.memory, fv_shape, (size_t)made.input_count);
    made.inputs = FV_ARENA_NEW(&made.memory, fv_buffer, (size_t)made.input_count);
    made.mirrors = FV_ARENA_NEW(&made.memory, fv_mirror, (size_t)made.output_count);
    if (!made.shapes || !made.inputs || !made.mirrors || !(*out = malloc(sizeof made))) {
        fv_arena_free(&made.memory);
        stream->ops->destroy(stream);
        return fv_out_of_memory(err);
    }
    for (int i = 0; i < made.output_count; i++)
        made.mirrors[i].on_host.is_staging = true;
    made.overflow_flag.is_staging = true;
    fv_engine_retain(engine);
    **out = made;
    return FV_OK;
}

void fv_context_destroy(fv_context *context)
{
    if (!context)
        return;
    fv_device *device = device_of(context);
    fv_runner_free(&context->runner);
    for (int i = 0; i < context->input_count; i++)
        fv_buffer_free(&context->inputs[i], device);
    for (int i = 0; i < context->output_count; i++) {
        fv_buffer_free(&context->mirrors[i].on_host, device);
        fv_buffer_free(&context->mirrors[i].on_device, device);
        fv_loan_pool_free(&context->mirrors[i].pool);
    }
    fv_buffer_free(&context->overflow_flag, device);
    context->runner.stream->ops->destroy(context->runner.stream);
    fv_engine_destroy(context->engine);
    fv_arena_free(&context->memory);
    free(context);
}

static size_t input_bytes(const fv_graph *graph, int index)
{
    const fv_value *input = graph->inputs[index].value;
    return fv_shape_bytes(&input->shape, input->dtype);
}

static fv_status reserve_inputs(fv_context *context, const fv_graph *graph, fv_error *err)
{
    size_t total = 0;
    for (int i = 0; i < context->input_count; i++)
        total += input_bytes(graph, i);
    FV_TRY(fv_limit_check(&fv_limit_arena_bytes, (int64_t)total, err,
                          "the memory of a run's inputs, %zu bytes,", total));
    for (int i = 0; i < context->input_count; i++)
        FV_TRY(
            fv_buffer_reserve(&context->inputs[i], device_of(context), input_bytes(graph, i), err));
    return FV_OK;
}

/* For `context->shapes`. If no plan can be made for them, the old one stays bound. */
static fv_status bind_plan(fv_context *context, fv_error *err)
{
    fv_plan *plan;
    FV_TRY(fv_engine_plan(context->engine, context->runner.stream, context->shapes, &plan, err));
    fv_runner_unbind(&context->runner);
    context->has_results = false;
    const fv_status status = reserve_inputs(context, plan->graph, err);
    if (status == FV_OK)
        return fv_runner_bind(&context->runner, plan, context->inputs, err);
    fv_plan_release(plan);
    return status;
}

static fv_status switch_plan(fv_context *context, fv_error *err)
{
    const fv_plan *plan = context->runner.plan;
    if (plan && fv_plan_takes(plan, context->shapes))
        return FV_OK;
    for (int i = 0; i < context->input_count; i++) {
        const fv_shape *shape = &context->shapes[i];
        if (shape->rank < 0 || shape->rank > FV_MAX_RANK)
            return fv_fail(err, FV_ERR_SHAPE, "input %d has rank %d; the most is %d", i,
                           shape->rank, FV_MAX_RANK);
        FV_TRY(fv_shape_check(shape, err));
    }
    return bind_plan(context, err);
}

fv_status fv_context_replan(fv_context *context, fv_error *err)
{
    for (int i = 0; i < context->input_count; i++)
        context->shapes[i] = fv_context_input(context, (size_t)i).shape;
    return bind_plan(context, err);
}

/* A free batch is taken to be 1. Any other guess could mislead. */
static fv_status declared_shape(const fv_port *port, fv_shape *out, fv_error *err)
{
    *out = port->shape;
    if (out->rank > 1 && out->dims[0] == FV_FREE_DIM)
        out->dims[0] = 1;
    bool is_known = out->rank >= 0;
    for (int axis = 0; axis < out->rank; axis++)
        is_known &= out->dims[axis] != FV_FREE_DIM;
    if (!is_known)
        return fv_fail(
            err, FV_ERR_SHAPE,
            "the model leaves the shape of its input %s open (%s); give one with --shape",
            port->name, port->shape.rank < 0 ? "any" : fv_shape_text(&port->shape));
    return FV_OK;
}

static fv_status check_count(const fv_context *context, size_t count, fv_error *err)
{
    if (count != (size_t)context->input_count)
        return fv_fail(err, FV_ERR_SHAPE, "the model has %d input%s, but got %zu",
                       context->input_count, context->input_count == 1 ? "" : "s", count);
    return FV_OK;
}

static const fv_port *input_port(const fv_context *context, int index)
{
    return fv_model_input(fv_engine_model(context->engine), (size_t)index);
}

fv_status fv_context_prepare(fv_context *context, const fv_shape *shapes, size_t count,
                             fv_error *err)
{
    if (shapes)
        FV_TRY(check_count(context, count, err));
    for (int i = 0; i < context->input_count; i++) {
        if (shapes)
            context->shapes[i] = shapes[i];
        else
            FV_TRY(declared_shape(input_port(context, i), &context->shapes[i], err));
    }
    FV_DEFAULT_FLOAT_STATE;
    return switch_plan(context, err);
}

fv_status fv_context_ensure_plan(fv_context *context, fv_error *err)
{
    return context->runner.plan ? FV_OK : fv_context_prepare(context, NULL, 0, err);
}

static fv_status prepare_for(fv_context *context, const fv_tensor *inputs, size_t count,
                             fv_error *err)
{
    FV_TRY(check_count(context, inputs ? count : 0, err));
    for (int i = 0; i < context->input_count; i++) {
        const fv_port *port = input_port(context, i);
        if (inputs[i].dtype != port->dtype)
            return fv_fail(err, FV_ERR_SHAPE, "the input %s must be %s, but is %s", port->name,
                           fv_dtype_name(port->dtype), fv_dtype_name(inputs[i].dtype));
        context->shapes[i] = inputs[i].shape;
    }
    FV_TRY(switch_plan(context, err));
    for (int i = 0; i < context->input_count; i++)
        if (!inputs[i].data && fv_shape_count(&inputs[i].shape) > 0)
            return fv_fail(err, FV_ERR_ARGUMENT, "the input %s has no data",
                           input_port(context, i)->name);
    return FV_OK;
}

static fv_status copy_input(fv_context *context, int index, const fv_tensor *input, fv_error *err)
{
    fv_stream *stream = context->runner.stream;
    const size_t size = fv_shape_bytes(&input->shape, input->dtype);
    if (size == 0)
        return FV_OK;
    return stream->ops->copy(stream, input->memory == FV_MEMORY_HOST ? FV_TO_DEVICE : FV_ON_DEVICE,
                             context->inputs[index].data, input->data, size, err);
}

/* Even after a failure, the stream must be done with the caller's memory. */
static fv_status finish(fv_context *context, fv_status so_far, fv_error *err)
{
    fv_stream *stream = context->runner.stream;
    const fv_status waited = stream->ops->wait(stream, so_far == FV_OK ? err : NULL);
    return so_far == FV_OK ? waited : so_far;
}

fv_status fv_context_load(fv_context *context, const fv_tensor *inputs, size_t count, fv_error *err)
{
    FV_TRY(prepare_for(context, inputs, count, err));
    fv_status status = FV_OK;
    for (int i = 0; i < context->input_count && status == FV_OK; i++)
        status = copy_input(context, i, &inputs[i], err);
    return finish(context, status, err);
}

/* As an earlier output does. */
static bool would_be_written_over(const fv_context *context, const void *data)
{
    for (int i = 0; i < context->output_count; i++)
        if (fv_loan_pool_may_reuse(&context->mirrors[i].pool, data))
            return true;
    const fv_buffer *arena = &context->runner.arena;
    return (uintptr_t)data - (uintptr_t)arena->data < arena->size;
}

static bool can_read_in_place(const fv_context *context, const fv_tensor *input)
{
    const fv_device *device = device_of(context);
    const uintptr_t start = (uintptr_t)input->data;
    const size_t size = fv_shape_bytes(&input->shape, input->dtype);
    const size_t alignment =
        (size_t)fv_max(device->pitch_alignment, (int64_t)fv_dtype_size(input->dtype));
    /* Tactics read whole aligned vectors at most. */
    return device->is_host && !fv_context_may_overflow(context) && size > 0 &&
           (start | size) % alignment == 0 && !would_be_written_over(context, input->data);
}

static fv_status start_run(fv_context *context, const fv_tensor *inputs, bool is_for_host,
                           fv_error *err)
{
    for (int i = 0; i < context->input_count; i++) {
        if (can_read_in_place(context, &inputs[i]))
            context->runner.buffers[FV_FIRST_INPUT_BUFFER + i] = inputs[i].data;
        else
            FV_TRY(copy_input(context, i, &inputs[i], err));
    }
    fv_context_aim_outputs(context);
    FV_TRY(fv_context_launch(context, err));
    return is_for_host ? fv_context_prefetch(context, err) : FV_OK;
}

fv_status fv_context_run(fv_context *context, const fv_tensor *inputs, size_t count, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    FV_TRY(prepare_for(context, inputs, count, err));
    /* A caller whose inputs lie on the host most likely wants the outputs there. */
    bool is_for_host = false;
    for (int i = 0; i < context->input_count; i++)
        is_for_host |= inputs[i].memory == FV_MEMORY_HOST;

    fv_status status = finish(context, start_run(context, inputs, is_for_host, err), err);
    for (int i = 0; i < context->input_count; i++)
        context->runner.buffers[FV_FIRST_INPUT_BUFFER + i] = context->inputs[i].data;
    fv_context_collect_outputs(context);

    bool ran_again;
    if (status == FV_OK)
        status = fv_context_check(context, is_for_host, &ran_again, err);
    context->has_results = status == FV_OK;
    return status;
}

void fv_context_note_run(fv_context *context)
{
    context->has_results = true;
    context->is_watched = false;
    for (int i = 0; i < context->output_count; i++) {
        context->mirrors[i].is_current = false;
        context->mirrors[i].loan = NULL;
    }
}

fv_status fv_context_launch(fv_context *context, fv_error *err)
{
    context->has_results = false;
    FV_TRY(fv_context_ensure_plan(context, err));
    FV_TRY(fv_runner_launch(&context->runner, err));
    fv_context_note_run(context);
    return FV_OK;
}

fv_stream *fv_context_stream(fv_context *context)
{
    return context->runner.stream;
}

fv_tensor fv_context_input(const fv_context *context, size_t index)
{
    const fv_value *input = context->runner.plan->graph->inputs[index].value;
    return (fv_tensor){input->dtype, FV_MEMORY_DEVICE, input->shape, context->inputs[index].data};
}

fv_status fv_context_fetch_inputs(fv_context *context, fv_arena *arena, fv_tensor **out,
                                  fv_error *err)
{
    fv_stream *stream = context->runner.stream;
    if (!(*out = FV_ARENA_NEW(arena, fv_tensor, (size_t)context->input_count)))
        return fv_out_of_memory(err);
    for (int i = 0; i < context->input_count; i++) {
        const fv_tensor fed = fv_context_input(context, (size_t)i);
        const size_t size = fv_shape_bytes(&fed.shape, fed.dtype);
        void *copy = fv_arena_alloc(arena, size, 1);
        if (!copy)
            return fv_out_of_memory(err);
        (*out)[i] = (fv_tensor){fed.dtype, FV_MEMORY_HOST, fed.shape, copy};
        FV_TRY(stream->ops->copy(stream, FV_TO_HOST, copy, fed.data, size, err));
        FV_TRY(stream->ops->wait(stream, err));
    }
    return FV_OK;
}
