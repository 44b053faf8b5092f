/* A run's outputs, on whichever side the caller wants them. */
#include "engine/run/state.h"

enum {
    /* Up to this size, fetching an output that nobody asks for costs less than a wait. */
    PREFETCH_BYTES = 64 << 10
};

/* Where it was made: planned ones on the device, and the tail's on the host. */
static fv_tensor original(const fv_runner *runner, int index)
{
    const fv_value *value = runner->plan->graph->outputs[index].value;
    if (fv_value_has_shape(value))
        return (fv_tensor){value->dtype, FV_MEMORY_DEVICE, value->shape,
                           fv_runner_address(runner, value)};
    const fv_value *made = &runner->on_host[value->id];
    return (fv_tensor){made->dtype, FV_MEMORY_HOST, made->shape, made->data};
}

/* The run's buffer that the output has to itself, or 0. */
static int own_buffer(const fv_context *context, int index)
{
    const fv_graph *graph = context->runner.plan->graph;
    const int buffer = graph->outputs[index].value->view.buffer;
    return fv_is_input_storage(graph, buffer) ? 0 : buffer;
}

void fv_context_aim_outputs(fv_context *context)
{
    /* A check for overflow would look for them in the arena. */
    for (int i = 0; i < context->output_count && !fv_context_may_overflow(context); i++) {
        if (!context->mirrors[i].gets_taken || !own_buffer(context, i))
            continue;
        const fv_tensor output = original(&context->runner, i);
        const fv_loan *loan =
            fv_loan_find(&context->mirrors[i].pool, context->runner.stream->device,
                         fv_shape_bytes(&output.shape, output.dtype));
        if (loan)
            context->runner.buffers[own_buffer(context, i)] = fv_loan_data(loan);
    }
}

void fv_context_collect_outputs(fv_context *context)
{
    fv_runner *runner = &context->runner;
    for (int i = 0; i < context->output_count; i++) {
        const int buffer = context->mirrors[i].gets_taken ? own_buffer(context, i) : 0;
        if (!buffer)
            continue;
        context->mirrors[i].loan = fv_loan_at(&context->mirrors[i].pool, runner->buffers[buffer]);
        runner->buffers[buffer] = (char *)runner->arena.data + runner->plan->buffer_offsets[buffer];
    }
}

static fv_buffer *other_side(fv_mirror *mirror, const fv_tensor *source)
{
    return source->memory == FV_MEMORY_HOST ? &mirror->on_device : &mirror->on_host;
}

static void *mirrored(fv_mirror *mirror, const fv_tensor *source)
{
    return mirror->loan ? fv_loan_data(mirror->loan) : other_side(mirror, source)->data;
}

/* Hands the copy to the stream, once a run. */
static fv_status refresh(fv_stream *stream, fv_mirror *mirror, const fv_tensor *source,
                         fv_error *err)
{
    if (mirror->is_current)
        return FV_OK;
    fv_buffer *buffer = other_side(mirror, source);
    const size_t size = fv_shape_bytes(&source->shape, source->dtype);
    if (mirror->gets_taken && buffer == &mirror->on_host)
        mirror->loan = fv_loan_find(&mirror->pool, stream->device, size);
    if (!mirror->loan)
        FV_TRY(fv_buffer_reserve(buffer, stream->device, size, err));
    if (size > 0)
        FV_TRY(stream->ops->copy(stream,
                                 source->memory == FV_MEMORY_HOST ? FV_TO_DEVICE : FV_TO_HOST,
                                 mirrored(mirror, source), source->data, size, err));
    mirror->is_current = true;
    return FV_OK;
}

fv_status fv_context_prefetch(fv_context *context, fv_error *err)
{
    fv_stream *stream = context->runner.stream;
    for (int i = 0; i < context->output_count && !stream->device->is_host; i++) {
        const fv_tensor source = original(&context->runner, i);
        if (source.memory == FV_MEMORY_DEVICE &&
            fv_shape_bytes(&source.shape, source.dtype) <= PREFETCH_BYTES)
            FV_TRY(refresh(stream, &context->mirrors[i], &source, err));
    }
    return FV_OK;
}

fv_status fv_context_output(fv_context *context, size_t index, fv_memory memory, fv_tensor *out,
                            fv_error *err)
{
    if (index >= (size_t)context->output_count)
        return fv_fail(err, FV_ERR_ARGUMENT, "there is no output %zu; the model has %d", index,
                       context->output_count);
    if (memory != FV_MEMORY_HOST && memory != FV_MEMORY_DEVICE)
        return fv_fail(err, FV_ERR_ARGUMENT, "%d is no kind of memory", memory);
    fv_tensor tensor =
        context->runner.plan ? original(&context->runner, (int)index) : (fv_tensor){0};
    fv_stream *stream = context->runner.stream;
    fv_mirror *mirror = &context->mirrors[index];
    if (mirror->loan && context->has_results && stream->device->is_host)
        tensor.data = fv_loan_data(mirror->loan);
    /* A planned address is good before any run, and for work that is queued behind one. */
    if (tensor.memory == FV_MEMORY_DEVICE && memory == FV_MEMORY_DEVICE) {
        *out = tensor;
        return FV_OK;
    }
    if (!context->has_results)
        return fv_fail(err, FV_ERR_ARGUMENT, "there are no outputs before a run has succeeded");

    if (tensor.memory != memory && !stream->device->is_host) {
        FV_TRY(refresh(stream, mirror, &tensor, err));
        tensor.data = mirrored(mirror, &tensor);
    }
    FV_TRY(stream->ops->wait(stream, err));
    tensor.memory = memory;
    *out = tensor;
    return FV_OK;
}
