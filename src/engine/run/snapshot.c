/* Sharing device memory with a caller that has streams of its own. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/arith.h"
#include "engine/run/state.h"

struct fv_snapshot {
    fv_engine *engine;
    fv_buffer memory;
    size_t count;
    fv_tensor outputs[];
};

fv_status fv_engine_wait_for(const fv_engine *engine, void *cuda_stream, fv_error *err)
{
    fv_device *device = engine->builder->device;
    return device->ops->wait_for_stream ? device->ops->wait_for_stream(device, cuda_stream, err)
                                        : FV_OK;
}

/* The caller's kernels may still be using a snapshot that it has let go. */
static fv_status wait_for_users(fv_device *device, fv_error *err)
{
    return device->ops->wait_for_all ? device->ops->wait_for_all(device, err) : FV_OK;
}

static size_t bytes_of(const fv_tensor *tensor)
{
    return fv_shape_bytes(&tensor->shape, tensor->dtype);
}

static size_t room_for(const fv_tensor *tensor)
{
    return (size_t)fv_round_up((int64_t)bytes_of(tensor), FV_BUFFER_ALIGNMENT);
}

static fv_status fill(fv_snapshot *snapshot, fv_context *context, fv_error *err)
{
    fv_stream *stream = context->runner.stream;
    size_t size = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        FV_TRY(fv_context_output(context, i, FV_MEMORY_DEVICE, &snapshot->outputs[i], err));
        size += room_for(&snapshot->outputs[i]);
    }
    if (snapshot->memory.data)
        FV_TRY(wait_for_users(stream->device, err));
    FV_TRY(fv_buffer_reserve(&snapshot->memory, stream->device, size, err));

    char *next = snapshot->memory.data;
    for (size_t i = 0; i < snapshot->count; i++) {
        fv_tensor *output = &snapshot->outputs[i];
        FV_TRY(stream->ops->copy(stream, FV_ON_DEVICE, next, output->data, bytes_of(output), err));
        output->data = next;
        next += room_for(output);
    }
    return stream->ops->wait(stream, err);
}

fv_status fv_context_snapshot(fv_context *context, fv_snapshot **out, fv_error *err)
{
    *out = NULL;
    if (!context->has_results)
        return fv_fail(err, FV_ERR_ARGUMENT, "there are no outputs before a run has succeeded");

    const size_t count = (size_t)context->output_count;
    fv_snapshot *snapshot = atomic_exchange(&context->engine->spare_snapshot, NULL);
    if (!snapshot && !(snapshot = calloc(1, sizeof *snapshot + count * sizeof(fv_tensor))))
        return fv_out_of_memory(err);
    snapshot->engine = fv_engine_retain(context->engine);
    snapshot->count = count;

    const fv_status status = fill(snapshot, context, err);
    if (status == FV_OK)
        *out = snapshot;
    else
        fv_snapshot_destroy(snapshot);
    return status;
}

const fv_tensor *fv_snapshot_output(const fv_snapshot *snapshot, size_t index)
{
    return index < snapshot->count ? &snapshot->outputs[index] : NULL;
}

void fv_snapshot_free(fv_engine *engine, fv_snapshot *snapshot)
{
    if (!snapshot)
        return;
    wait_for_users(engine->builder->device, NULL);
    fv_buffer_free(&snapshot->memory, engine->builder->device);
    free(snapshot);
}

void fv_snapshot_destroy(fv_snapshot *snapshot)
{
    if (!snapshot)
        return;
    fv_engine *engine = snapshot->engine;
    fv_snapshot_free(engine, atomic_exchange(&engine->spare_snapshot, snapshot));
    fv_engine_destroy(engine);
}
