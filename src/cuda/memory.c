/*
 * Device memory. The driver's allocator is slow and rounds up to 2 MiB, and tuning allocates
 * often, so all but large requests are cut from slabs.
 */
#include <assert.h>
#include <search.h>
#include <stdlib.h>

#include "base/arith.h"
#include "cuda/gpu.h"

#define SLAB_BYTES ((size_t)16 << 20)

/* A run of bytes in a slab. No call walks the used ones, of which each layer may have several. */
typedef struct fv_gpu_extent {
    char *start;
    size_t size;
    bool is_used;
    struct fv_gpu_extent *below, *above; /* NULL at the ends of the slab */
    LIST_ENTRY(fv_gpu_extent) vacancy;
} extent;

static int by_address(const void *left, const void *right)
{
    const extent *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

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
    *slab = (extent){start, size};
    LIST_INSERT_HEAD(&gpu->vacant, slab, vacancy);
    *out = slab;
    return FV_OK;
}

static void drop_slab(fv_gpu *gpu, extent *slab)
{
    LIST_REMOVE(slab, vacancy);
    gpu->driver.cuMemFree(slab->start);
    free(slab);
}

/* Leaves `size` bytes in a vacant extent, and makes another of the rest. */
static bool split(fv_gpu *gpu, extent *at, size_t size)
{
    extent *rest = malloc(sizeof *rest);
    if (!rest)
        return false;
    *rest = (extent){at->start + size, at->size - size, .below = at, .above = at->above};
    if (rest->above)
        rest->above->below = rest;
    at->size = size;
    at->above = rest;
    LIST_INSERT_HEAD(&gpu->vacant, rest, vacancy);
    return true;
}

/* Makes one extent of two vacant ones. */
static extent *join_above(extent *at)
{
    extent *joined = at->above;
    at->size += joined->size;
    at->above = joined->above;
    if (at->above)
        at->above->below = at;
    LIST_REMOVE(joined, vacancy);
    free(joined);
    return at;
}

/* Joins a vacant extent to its like. An empty slab goes back, but for one of the usual size. */
static void tidy(fv_gpu *gpu, extent *at)
{
    if (at->above && !at->above->is_used)
        join_above(at);
    if (at->below && !at->below->is_used)
        at = join_above(at->below);
    if (at->below || at->above)
        return;
    if (!gpu->spare_slab && at->size == SLAB_BYTES)
        gpu->spare_slab = at;
    else
        drop_slab(gpu, at);
}

static fv_status allocate(fv_gpu *gpu, size_t size, void **out, fv_error *err)
{
    extent *best = NULL, *at;
    LIST_FOREACH(at, &gpu->vacant, vacancy)
        if (at->size >= size && (!best || at->size < best->size))
            best = at;
    if (!best)
        FV_TRY(add_slab(gpu, size > SLAB_BYTES / 2 ? size : SLAB_BYTES, &best, err));
    if (best == gpu->spare_slab)
        gpu->spare_slab = NULL;

    if ((best->size > size && !split(gpu, best, size)) || !tsearch(best, &gpu->used, by_address)) {
        tidy(gpu, best);
        return fv_out_of_memory(err);
    }
    LIST_REMOVE(best, vacancy);
    best->is_used = true;
    *out = best->start;
    return FV_OK;
}

static void release(fv_gpu *gpu, extent *at)
{
    tdelete(at, &gpu->used, by_address);
    at->is_used = false;
    LIST_INSERT_HEAD(&gpu->vacant, at, vacancy);
    tidy(gpu, at);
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

void fv_gpu_free(fv_device *device, void *memory)
{
    if (!memory)
        return;
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    pthread_mutex_lock(&gpu->lock);
    extent **found = (extent **)tfind(&(extent){memory}, &gpu->used, by_address);
    assert(found);
    release(gpu, *found);
    pthread_mutex_unlock(&gpu->lock);
}

void fv_gpu_free_slabs(fv_gpu *gpu)
{
    while (gpu->used)
        release(gpu, *(extent **)gpu->used);
    if (gpu->spare_slab)
        drop_slab(gpu, gpu->spare_slab);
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
