#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "ledger.h"

enum {
    CU_HOST_PORTABLE_AND_MAPPED = 3,
    SPARE_COUNT = 8,
    LARGEST_SPARE = 32 << 20
};

/* The driver takes milliseconds to allocate, and a video asks for the same sizes on each frame. */
static record spares[SPARE_COUNT];
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;

static void *take_spare(holding kind, size_t size)
{
    void *found = NULL;
    pthread_mutex_lock(&spares_lock);
    for (int i = 0; i < SPARE_COUNT && !found; i++) {
        if (spares[i].kind == kind && spares[i].size == size) {
            found = spares[i].handle;
            memmove(&spares[i], &spares[i + 1], (SPARE_COUNT - 1 - i) * sizeof *spares);
            spares[SPARE_COUNT - 1] = (record){0};
        }
    }
    pthread_mutex_unlock(&spares_lock);
    return found;
}

/* Returns the oldest spare, which had to make room. */
static record keep_spare(record block)
{
    /* Freeing would have waited too, for other code's kernels that still use it. */
    GPU_RESULT(cuCtxSynchronize());
    pthread_mutex_lock(&spares_lock);
    const record oldest = spares[SPARE_COUNT - 1];
    memmove(&spares[1], &spares[0], (SPARE_COUNT - 1) * sizeof *spares);
    spares[0] = block;
    pthread_mutex_unlock(&spares_lock);
    return oldest;
}

static void give_back(record block)
{
    if (block.kind == HOLDING_HOST) {
        free(block.handle);
    } else if (block.handle && gpu_is_started()) {
        const record surplus = block.size <= LARGEST_SPARE ? keep_spare(block) : block;
        if (surplus.kind == HOLDING_MAPPED)
            GPU_RESULT(cuMemFreeHost(surplus.handle));
        else if (surplus.kind == HOLDING_DEVICE)
            GPU_RESULT(cuMemFree(surplus.handle));
    }
}

static fv_status take_zeroed(holding kind, size_t size, void **out, fv_error *err)
{
    if (kind == HOLDING_HOST) {
        *out = calloc(1, size);
        return *out ? FV_OK : FAIL(err, FV_ERR_MEMORY, "cannot allocate %zu bytes", size);
    }
    *out = take_spare(kind, size);
    if (kind == HOLDING_MAPPED) {
        if (!*out)
            TRY(GPU_CALL(cuMemHostAlloc(out, size, CU_HOST_PORTABLE_AND_MAPPED),
                         "allocate mapped memory", err));
        memset(*out, 0, size);
        return FV_OK;
    }
    if (!*out)
        TRY(GPU_CALL(cuMemAlloc(out, size), "allocate memory on the GPU", err));
    TRY(GPU_CALL(cuMemsetD8(*out, 0, size), "clear memory on the GPU", err));
    return fvc_stream_synchronize(NULL, err);
}

fv_status fvc_allocate(size_t size, bool mapped, void **out, fv_error *err)
{
    *out = NULL;
    if (size == 0)
        return FAIL(err, FV_ERR_ARGUMENT, "cannot allocate 0 bytes");
    const holding kind = !fvc_has_gpu() ? HOLDING_HOST : mapped ? HOLDING_MAPPED : HOLDING_DEVICE;
    record block = {NULL, kind, size};
    fv_status status = take_zeroed(kind, size, &block.handle, err);
    if (status == FV_OK && !ledger_add(block))
        status = OUT_OF_MEMORY(err);
    if (status == FV_OK)
        *out = block.handle;
    else
        give_back(block);
    return status;
}

void fvc_release(void *memory)
{
    const record block = ledger_find(memory);
    if (block.size && ledger_remove(memory, block.kind))
        give_back(block);
}

fv_status check_inherited(const void *memory, fv_error *err)
{
    if (!gpu_is_started() && ledger_find(memory).kind == HOLDING_DEVICE)
        return FAIL(err, FV_ERR_DEVICE, "%p is GPU memory of the parent process", memory);
    return FV_OK;
}

bool fvc_is_on_host(const void *memory)
{
    return reach_of(memory) != REACH_GPU;
}

fv_status fvc_copy(void *to, const void *from, size_t size, void *stream, fv_error *err)
{
    if (!to || !from)
        return FAIL(err, FV_ERR_ARGUMENT, "cannot copy %s NULL", to ? "from" : "to");
    TRY(check_inherited(to, err));
    TRY(check_inherited(from, err));
    if (fvc_is_on_host(to) && fvc_is_on_host(from)) {
        TRY(fvc_stream_synchronize(stream, err));
        memmove(to, from, size);
        return FV_OK;
    }
    TRY(GPU_CALL(cuMemcpyAsync(to, from, size, stream), "copy memory", err));
    return fvc_stream_synchronize(stream, err);
}

fv_status fvc_synchronize(fv_error *err)
{
    return gpu_is_started() ? GPU_CALL(cuCtxSynchronize(), "finish the GPU's work", err) : FV_OK;
}
