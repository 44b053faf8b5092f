/* One run with a wait after each stage, so that the host's clock can tell them apart. */
#include "base/clock.h"
#include "engine/run/state.h"
#include "fovea/report.h"

static fv_status download_outputs(fv_context *context, fv_error *err)
{
    fv_tensor output;
    for (int i = 0; i < context->output_count; i++)
        FV_TRY(fv_context_output(context, (size_t)i, FV_MEMORY_HOST, &output, err));
    return FV_OK;
}

fv_status fv_context_run_timed(fv_context *context, const fv_tensor *inputs, size_t count,
                               fv_run_times *times, fv_error *err)
{
    if (times->size < sizeof *times)
        return fv_fail(err, FV_ERR_ARGUMENT, "fv_run_times has size %zu, and not %zu", times->size,
                       sizeof *times);
    if (!inputs && !context->has_results)
        return fv_fail(err, FV_ERR_ARGUMENT, "there are no earlier inputs to run on");

    fv_stream *stream = fv_context_stream(context);
    const double started = fv_now();
    if (inputs)
        FV_TRY(fv_context_load(context, inputs, count, err));
    const double uploaded = inputs ? fv_now() : started;
    FV_TRY(fv_context_launch(context, err));
    const double enqueued = fv_now();
    FV_TRY(stream->ops->wait(stream, err));
    const double computed = fv_now();
    if (inputs)
        FV_TRY(download_outputs(context, err));

    times->upload_ms = 1e3 * (uploaded - started);
    times->enqueue_ms = 1e3 * (enqueued - uploaded);
    times->compute_ms = 1e3 * (computed - uploaded);
    times->download_ms = inputs ? 1e3 * (fv_now() - computed) : 0;
    return FV_OK;
}
