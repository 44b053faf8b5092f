/*
 * Device memory. The driver's allocator is slow and rounds up to 2 MiB, and tuning allocates
 * often, so all but large requests are cut from slabs.
 */
#include <assert.h>
#include <stdlib.h>

#include "base/arith.h"
#include "cuda/gpu.h"

#define SLAB_BYTES ((size_t)16 << 20)

/* A run of bytes in a slab. Each slab's extents follow one another in the list, in order. */
typedef struct fv_gpu_extent {
    char *start;
    size_t size;
    bool is_used, starts_slab;
    struct fv_gpu_extent *next;
} extent;

static fv_status add_slab(fv_gpu *gpu, size_t size, extent **out, fv_error *err)
{
    extent *slab = malloc(sizeof *slab);
    if (!slab)
        return fv_out_of_memory(err);
    void *start = NULL;
    const cu_result result = gpu->driver.cuMemAlloc(&start, size);
    if (result != 0) {
        free(slab);
        size_t available = 0, total = 0;
        gpu->driver.cuMemGetInfo(&available, &total);
        return fv_cuda_check(
            &gpu->driver, result, err, "allocate %.1f MB on %s, which has %.1f of %.1f MB free",
            (double)size / 1e6, gpu->device.id, (double)available / 1e6, (double)total / 1e6);
    }
    *slab = (extent){start, size, .starts_slab = true, .next = gpu->extents};
    gpu->extents = *out = slab;
    return FV_OK;
}

static fv_status allocate(fv_gpu *gpu, size_t size, void **out, fv_error *err)
{
    extent *best = NULL;
    for (extent *at = gpu->extents; at; at = at->next)
        if (!at->is_used && at->size >= size && (!best || at->size < best->size))
            best = at;
    if (!best)
        FV_TRY(add_slab(gpu, size > SLAB_BYTES / 2 ? size : SLAB_BYTES, &best, err));

    if (best->size > size) {
        extent *rest = malloc(sizeof *rest);
        if (!rest)
            return fv_out_of_memory(err);
        *rest = (extent){best->start + size, best->size - size, .next = best->next};
        best->size = size;
        best->next = rest;
    }
    best->is_used = true;
    *out = best->start;
    return FV_OK;
}

fv_status fv_gpu_allocate(fv_device *device, size_t size, void **out, fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    const size_t rounded = (size_t)fv_round_up(fv_max((int64_t)size, 1), FV_BUFFER_ALIGNMENT);
    pthread_mutex_lock(&gpu->lock);
    const fv_status status = allocate(gpu, rounded, out, err);
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

static bool ends_slab(const extent *at)
{
    return !at->next || at->next->starts_slab;
}

/* Joins free neighbours, and returns empty slabs to the driver but for one of the usual size. */
static void tidy(fv_gpu *gpu)
{
    bool has_spare = false;
    for (extent **link = &gpu->extents; *link;) {
        extent *at = *link;
        while (!at->is_used && !ends_slab(at) && !at->next->is_used) {
            extent *joined = at->next;
            at->size += joined->size;
            at->next = joined->next;
            free(joined);
        }
        const bool is_empty = !at->is_used && at->starts_slab && ends_slab(at);
        if (is_empty && (has_spare || at->size != SLAB_BYTES)) {
            *link = at->next;
            gpu->driver.cuMemFree(at->start);
            free(at);
        } else {
            has_spare |= is_empty;
            link = &at->next;
        }
    }
}

void fv_gpu_free(fv_device *device, void *memory)
{
    if (!memory)
        return;
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    pthread_mutex_lock(&gpu->lock);
    extent *at = gpu->extents;
    while (at && at->start != memory)
        at = at->next;
    assert(at && at->is_used);
    at->is_used = false;
    tidy(gpu);
    pthread_mutex_unlock(&gpu->lock);
}

void fv_gpu_free_slabs(fv_gpu *gpu)
{
    while (gpu->extents) {
        extent *at = gpu->extents;
        gpu->extents = at->next;
        if (at->starts_slab)
            gpu->driver.cuMemFree(at->start);
        free(at);
    }
}

/* Mapped as well as pinned, so that kernels can use it in place, at the same address. */
fv_status fv_gpu_allocate_staging(fv_device *device, size_t size, void **out, fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    return FV_GPU_CALL(gpu, cuMemHostAlloc(out, size ? size : 1, CU_HOST_PORTABLE | CU_HOST_MAPPED),
                       err, "pin %.1f MB of host memory", (double)size / 1e6);
}

void fv_gpu_free_staging(fv_device *device, void *memory)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    if (memory)
        gpu->driver.cuMemFreeHost(memory);
}

/* On the default stream, which our own streams neither wait for nor hold up. */
fv_status fv_gpu_upload(fv_device *device, void *to, const void *from, size_t size, fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    cu_result result = size ? gpu->driver.cuMemcpyHtoDAsync(to, from, size, NULL) : 0;
    if (result == 0)
        result = gpu->driver.cuStreamSynchronize(NULL);
    return fv_cuda_check(&gpu->driver, result, err, "copy %zu bytes to %s", size, device->id);
}
