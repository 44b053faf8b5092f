/* Streams and events. With no GPU all work is done at once, so a stand-in needs only a time. */
#include <stdlib.h>

#include "common/clock.h"
#include "gpu.h"
#include "ledger.h"

enum {
    CU_NOT_READY = 600
};

typedef struct stand_in {
    double seconds; /* 0 until it is recorded */
} stand_in;

static fv_status refuse(const void *handle, holding kind, fv_error *err)
{
    return FAIL(err, FV_ERR_ARGUMENT, "%p is not a live %s", handle,
                kind == HOLDING_STREAM ? "stream" : "event");
}

/* On a GPU a handle may come from other CUDA code, and only the driver can judge it. */
static fv_status check(const void *handle, holding kind, fv_error *err)
{
    const bool is_default_stream = kind == HOLDING_STREAM && !handle;
    if (is_default_stream || (handle && fvc_has_gpu()) || ledger_find(handle).kind == kind)
        return FV_OK;
    return refuse(handle, kind, err);
}

static fv_status dispose(void *handle, holding kind, fv_error *err)
{
    if (kind == HOLDING_STREAM && fvc_has_gpu())
        return GPU_CALL(cuStreamDestroy(handle), "destroy a stream", err);
    if (fvc_has_gpu())
        return GPU_CALL(cuEventDestroy(handle), "destroy an event", err);
    free(handle);
    return FV_OK;
}

/* `handle` is the driver's, or NULL to make a stand-in. */
static fv_status hand_out(void *handle, holding kind, void **out, fv_error *err)
{
    *out = handle ? handle : calloc(1, sizeof(stand_in));
    if (*out && ledger_add((record){*out, kind}))
        return FV_OK;
    dispose(*out, kind, err);
    *out = NULL;
    return OUT_OF_MEMORY(err);
}

static fv_status destroy(void *handle, holding kind, fv_error *err)
{
    return ledger_remove(handle, kind) ? dispose(handle, kind, err) : refuse(handle, kind, err);
}

fv_status fvc_stream_create(bool nonblocking, int priority, void **out, fv_error *err)
{
    void *stream = NULL;
    if (fvc_has_gpu())
        TRY(GPU_CALL(cuStreamCreateWithPriority(&stream, nonblocking, priority), "create a stream",
                     err));
    return hand_out(stream, HOLDING_STREAM, out, err);
}

fv_status fvc_stream_destroy(void *stream, fv_error *err)
{
    return destroy(stream, HOLDING_STREAM, err);
}

fv_status fvc_stream_synchronize(void *stream, fv_error *err)
{
    TRY(check(stream, HOLDING_STREAM, err));
    return gpu_is_started() ? GPU_CALL(cuStreamSynchronize(stream), "finish a stream's work", err)
                            : FV_OK;
}

fv_status fvc_stream_wait_event(void *stream, void *event, fv_error *err)
{
    TRY(check(stream, HOLDING_STREAM, err));
    TRY(check(event, HOLDING_EVENT, err));
    return fvc_has_gpu() ? GPU_CALL(cuStreamWaitEvent(stream, event, 0), "wait for an event", err)
                         : FV_OK;
}

fv_status fvc_event_create(void **out, fv_error *err)
{
    void *event = NULL;
    if (fvc_has_gpu())
        TRY(GPU_CALL(cuEventCreate(&event, 0), "create an event", err));
    return hand_out(event, HOLDING_EVENT, out, err);
}

fv_status fvc_event_destroy(void *event, fv_error *err)
{
    return destroy(event, HOLDING_EVENT, err);
}

fv_status fvc_event_record(void *event, void *stream, fv_error *err)
{
    TRY(check(event, HOLDING_EVENT, err));
    TRY(check(stream, HOLDING_STREAM, err));
    if (fvc_has_gpu())
        return GPU_CALL(cuEventRecord(event, stream), "record an event", err);
    ((stand_in *)event)->seconds = clock_seconds();
    return FV_OK;
}

fv_status fvc_event_query(void *event, bool *is_done, fv_error *err)
{
    TRY(check(event, HOLDING_EVENT, err));
    const int result = fvc_has_gpu() ? GPU_RESULT(cuEventQuery(event)) : 0;
    *is_done = result == 0;
    return result == CU_NOT_READY ? FV_OK : gpu_check(result, "query an event", err);
}

fv_status fvc_event_synchronize(void *event, fv_error *err)
{
    TRY(check(event, HOLDING_EVENT, err));
    return fvc_has_gpu() ? GPU_CALL(cuEventSynchronize(event), "wait for an event", err) : FV_OK;
}

fv_status fvc_event_elapsed(void *start, void *end, float *milliseconds, fv_error *err)
{
    TRY(fvc_event_synchronize(start, err));
    TRY(fvc_event_synchronize(end, err));
    if (fvc_has_gpu())
        return GPU_CALL(cuEventElapsedTime(milliseconds, start, end), "time two events", err);
    const stand_in *first = start, *last = end;
    if (first->seconds == 0 || last->seconds == 0)
        return FAIL(err, FV_ERR_ARGUMENT, "cannot time an event that was never recorded");
    *milliseconds = (float)(1e3 * (last->seconds - first->seconds));
    return FV_OK;
}
