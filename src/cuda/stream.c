/* Streams: copies, single launches and timing. */
#include <stdlib.h>

#include "base/arith.h"
#include "cuda/gpu.h"

fv_alarm fv_cuda_alarm(fv_stream *stream, const fv_node *node)
{
    return (fv_alarm){((fv_gpu_stream *)stream)->fault, node};
}

static fv_status take_fault(fv_fault *fault, fv_error *err)
{
    static const char *const messages[] = {
        [FV_FAULT_INDEX] = "%s (%s): index %lld is outside an axis of %d",
        [FV_FAULT_LENGTH] = "%s (%s): a sequence's length is %lld, outside 0 to %d",
        [FV_FAULT_SAMPLES] = "%s (%s): a bin needs %lld samples a side, past the limit of %d",
    };
    const fv_node *node = fault->node;
    if (!node)
        return FV_OK;
    fault->node = NULL;
    return fv_fail(err, fault->kind == FV_FAULT_SAMPLES ? FV_ERR_LIMIT : FV_ERR_SHAPE,
                   messages[fault->kind], node->name, node->type, (long long)fault->value,
                   fault->bound);
}

static fv_status stream_wait(fv_stream *base, fv_error *err)
{
    fv_gpu_stream *stream = (fv_gpu_stream *)base;
    FV_GPU_SCOPE(stream->gpu);
    FV_TRY(FV_GPU_CALL(stream->gpu, cuStreamSynchronize(stream->handle), err,
                       "finish the work on %s", base->device->id));
    return take_fault(stream->fault, err);
}

static void stream_destroy(fv_stream *base)
{
    fv_gpu_stream *stream = (fv_gpu_stream *)base;
    const fv_cuda_driver *driver = &stream->gpu->driver;
    FV_GPU_SCOPE(stream->gpu);
    /* Its owner is about to free what queued work may still use. */
    driver->cuStreamSynchronize(stream->handle);
    for (size_t i = 0; i < FV_COUNT(stream->events) && stream->events[i]; i++)
        driver->cuEventDestroy(stream->events[i]);
    driver->cuStreamDestroy(stream->handle);
    fv_gpu_free_staging(base->device, stream->fault);
    free(stream);
}

static fv_status stream_copy(fv_stream *base, fv_direction direction, void *to, const void *from,
                             size_t size, fv_error *err)
{
    fv_gpu_stream *stream = (fv_gpu_stream *)base;
    const fv_cuda_driver *driver = &stream->gpu->driver;
    if (size == 0)
        return FV_OK;
    FV_GPU_SCOPE(stream->gpu);
    const cu_result result =
        (direction == FV_TO_DEVICE ? driver->cuMemcpyHtoDAsync
         : direction == FV_TO_HOST ? driver->cuMemcpyDtoHAsync
                                   : driver->cuMemcpyDtoDAsync)(to, from, size, stream->handle);
    return fv_cuda_check(driver, result, err, "copy %zu bytes on %s", size, base->device->id);
}

static fv_status time_batch(fv_gpu_stream *stream, fv_program *program, int count, double *seconds,
                            fv_error *err)
{
    fv_gpu *gpu = stream->gpu;
    cu_event **events = stream->events;
    for (int i = 0; i <= count; i++)
        if (!events[i])
            FV_TRY(FV_GPU_CALL(gpu, cuEventCreate(&events[i], 0), err, "create a timer"));

    for (int i = 0; i <= count; i++) {
        FV_TRY(FV_GPU_CALL(gpu, cuEventRecord(events[i], stream->handle), err, "start a timer"));
        if (i < count)
            FV_TRY(fv_gpu_launch(&stream->stream, program, err));
    }
    FV_TRY(stream_wait(&stream->stream, err));

    for (int i = 0; i < count; i++) {
        float milliseconds = 0;
        FV_TRY(FV_GPU_CALL(gpu, cuEventElapsedTime(&milliseconds, events[i], events[i + 1]), err,
                           "read a timer"));
        seconds[i] = milliseconds * 1e-3;
    }
    return FV_OK;
}

static fv_status stream_time(fv_stream *base, fv_program *program, int count, double *seconds,
                             fv_error *err)
{
    fv_gpu_stream *stream = (fv_gpu_stream *)base;
    FV_GPU_SCOPE(stream->gpu);
    for (int done = 0; done < count; done += FV_GPU_TIMED_LAUNCHES)
        FV_TRY(time_batch(stream, program, (int)fv_min(count - done, FV_GPU_TIMED_LAUNCHES),
                          seconds + done, err));
    return FV_OK;
}

static const fv_stream_ops stream_ops = {
    .destroy = stream_destroy,
    .copy = stream_copy,
    .wait = stream_wait,
    .record = fv_gpu_record,
    .launch = fv_gpu_launch,
    .time = stream_time,
    .free_program = fv_gpu_free_program,
    .flag_non_finite = fv_gpu_flag_non_finite,
};

fv_status fv_gpu_create_stream(fv_device *device, fv_stream **out, fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    fv_gpu_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return fv_out_of_memory(err);
    *stream = (fv_gpu_stream){{&stream_ops, device}, gpu};
    fv_status status =
        fv_gpu_allocate_staging(device, sizeof *stream->fault, (void **)&stream->fault, err);
    if (status == FV_OK)
        status = FV_GPU_CALL(gpu, cuStreamCreate(&stream->handle, CU_STREAM_NON_BLOCKING), err,
                             "create a stream on %s", device->id);
    if (status != FV_OK) {
        fv_gpu_free_staging(device, stream->fault);
        free(stream);
        return status;
    }
    *stream->fault = (fv_fault){0};
    *out = &stream->stream;
    return FV_OK;
}

static cu_result queue_kernel(const fv_gpu_stream *stream, const cu_kernel_node *kernel,
                              const cu_launch_attribute *cluster)
{
    cu_launch_attribute attributes[2];
    cu_launch_config config = {kernel->geometry, stream->handle, attributes};
    if (cluster)
        attributes[config.attribute_count++] = *cluster;
    if (stream->gpu->traits.overlaps_launches)
        attributes[config.attribute_count++] = (cu_launch_attribute){CU_LAUNCH_PROGRAMMATIC, {1}};

    const fv_cuda_driver *driver = &stream->gpu->driver;
    if (config.attribute_count > 0)
        return driver->cuLaunchKernelEx(&config, kernel->function, kernel->params, NULL);
    const cu_geometry *size = &kernel->geometry;
    return driver->cuLaunchKernel(kernel->function, size->grid[0], size->grid[1], size->grid[2],
                                  size->block[0], 1, 1, size->shared_bytes, stream->handle,
                                  kernel->params, NULL);
}

fv_status fv_cuda_run(fv_stream *stream, const fv_cuda_launch *launch, fv_error *err)
{
    fv_gpu_stream *own = (fv_gpu_stream *)stream;
    FV_GPU_SCOPE(own->gpu);
    const void *params = launch->params;
    cu_kernel_node kernel = {
        .geometry = {.block = {launch->threads, 1, 1}, .shared_bytes = launch->shared_bytes},
        .params = &params,
    };
    FV_TRY(fv_gpu_find_kernel(own->gpu, launch, &kernel.function, err));

    unsigned *grid = kernel.geometry.grid;
    cu_launch_attribute sizes = {CU_LAUNCH_CLUSTER};
    const cu_launch_attribute *cluster = NULL;
    for (int axis = 0; axis < 3; axis++) {
        grid[axis] = (unsigned)fv_max(launch->grid[axis], 1);
        sizes.value[axis] = (unsigned)fv_max(launch->cluster[axis], 1);
        cluster = sizes.value[axis] > 1 ? &sizes : cluster;
    }
    const cu_result result = own->recording ? fv_gpu_record_kernel(own->recording, &kernel, cluster)
                                            : queue_kernel(own, &kernel, cluster);
    return fv_cuda_check(
        &own->gpu->driver, result, err,
        "launch %s as %ux%ux%u blocks of %u threads with %u bytes of shared memory", launch->kernel,
        grid[0], grid[1], grid[2], launch->threads, launch->shared_bytes);
}
