#include "cuda/series.h"

#include "cuda/loop.h"

fv_strided fv_series_strided(const fv_series *series, const fv_value *value)
{
    if (!value || !series->stream)
        return (fv_strided){0};
    const fv_view view = fv_stored_view(value);
    fv_strided made = {fv_cuda_typed(series->step, series->buffers, value)};
    for (int axis = 0; axis < fv_min(value->shape.rank, FV_COUNT(made.strides)); axis++)
        made.strides[axis] = value->shape.dims[axis] > 1 ? (int)view.strides[axis] : 0;
    return made;
}

static fv_series go_through(fv_series series)
{
    ((const fv_series_tactic *)series.step->tactic->params)->launch(&series);
    return series;
}

static fv_series measure(const fv_step *step)
{
    return go_through((fv_series){step->device, .step = step});
}

double fv_series_seconds(const fv_step *step, double instructions)
{
    return fv_cuda_seconds(step, fv_step_bytes(step), instructions, 0) +
           (measure(step).launches - 1) * fv_cuda_seconds(step, 0, 0, 3);
}

fv_status fv_series_prepare(fv_step *step, fv_error *err)
{
    (void)err;
    step->workspace_size = measure(step).scratch_size;
    return FV_OK;
}

fv_status fv_series_launch(const fv_step *step, fv_stream *stream, void *const *buffers,
                           fv_error *err)
{
    void *scratch = fv_step_workspace(step, buffers);
    return go_through((fv_series){step->device, stream, scratch, err, step, buffers}).status;
}
