#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "ledger.h"

enum {
    CU_HOST_PORTABLE_AND_MAPPED = 3
};

static void give_back(void *memory, holding kind)
{
    if (kind == HOLDING_HOST)
        free(memory);
    else if (kind == HOLDING_MAPPED && gpu_is_started())
        GPU_RESULT(cuMemFreeHost(memory));
    else if (kind == HOLDING_DEVICE && gpu_is_started())
        GPU_RESULT(cuMemFree(memory));
}

static fv_status take_zeroed(size_t size, holding kind, void **out, fv_error *err)
{
    if (kind == HOLDING_DEVICE) {
        TRY(GPU_CALL(cuMemAlloc(out, size), "allocate memory on the GPU", err));
        TRY(GPU_CALL(cuMemsetD8(*out, 0, size), "clear memory on the GPU", err));
        return fvc_stream_synchronize(NULL, err);
    }
    if (kind == HOLDING_MAPPED) {
        TRY(GPU_CALL(cuMemHostAlloc(out, size, CU_HOST_PORTABLE_AND_MAPPED),
                     "allocate mapped memory", err));
        memset(*out, 0, size);
        return FV_OK;
    }
    *out = calloc(1, size);
    return *out ? FV_OK : FAIL(err, FV_ERR_MEMORY, "cannot allocate %zu bytes", size);
}

fv_status fvc_allocate(size_t size, bool mapped, void **out, fv_error *err)
{
    *out = NULL;
    if (size == 0)
        return FAIL(err, FV_ERR_ARGUMENT, "cannot allocate %zu bytes", size);
    const holding kind = !fvc_has_gpu() ? HOLDING_HOST : mapped ? HOLDING_MAPPED : HOLDING_DEVICE;
    void *memory = NULL;
    fv_status status = take_zeroed(size, kind, &memory, err);
    if (status == FV_OK && !ledger_add(memory, kind))
        status = OUT_OF_MEMORY(err);
    if (status == FV_OK)
        *out = memory;
    else if (memory)
        give_back(memory, kind);
    return status;
}

void fvc_release(void *memory)
{
    const holding kind = ledger_find(memory);
    if (kind <= HOLDING_DEVICE && ledger_remove(memory, kind))
        give_back(memory, kind);
}

bool fvc_is_on_host(const void *memory)
{
    return reach_of(memory) != REACH_GPU;
}

fv_status fvc_copy(void *to, const void *from, size_t size, void *stream, fv_error *err)
{
    if (!to || !from)
        return FAIL(err, FV_ERR_ARGUMENT, "cannot copy %s NULL", to ? "from" : "to");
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
