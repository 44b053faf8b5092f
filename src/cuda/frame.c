#include "backend/frame.h"

#include "base/arith.h"
#include "cuda/gpu.h"
#include "cuda/kernels/frame.h"
#include "cuda/suppress.h"

static fv_status over_pixels(fv_stream *stream, fv_cuda_launch launch, int columns, int64_t rows,
                             fv_error *err)
{
    launch.grid[0] = (unsigned)fv_div_up(rows, FV_PIXEL_ROWS);
    launch.grid[1] = (unsigned)fv_div_up(columns, FV_PIXEL_COLUMNS);
    launch.threads = FV_PIXEL_ROWS * FV_PIXEL_COLUMNS;
    return fv_cuda_run(stream, &launch, err);
}

static fv_status preprocess(fv_stream *stream, const fv_preprocess_job *job, fv_error *err)
{
    const fv_cuda_launch launch = {FV_KERNEL("frame_pixels", "preprocess", *job)};
    return over_pixels(stream, launch, job->out.width, job->out.height, err);
}

static fv_status resample(fv_stream *stream, const fv_resample_job *job, fv_error *err)
{
    const fv_cuda_launch launch = {FV_KERNEL("frame_pixels", "resample", *job)};
    return over_pixels(stream, launch, job->width, fv_div_up(job->height, FV_RESAMPLE_STRIP), err);
}

static fv_status overlay(fv_stream *stream, const fv_overlay_job *job, fv_error *err)
{
    const fv_cuda_launch launch = {FV_KERNEL("frame_pixels", "overlay", *job)};
    return over_pixels(stream, launch, job->source.width, job->source.height, err);
}

static fv_status collect(fv_stream *stream, const fv_collect_job *job, fv_error *err)
{
    const fv_cuda_launch empty = {FV_KERNEL("frame_boxes", "empty_lists", job->out),
                                  .threads = FV_COLLECT_THREADS};
    if (!job->append)
        FV_TRY(fv_cuda_run(stream, &empty, err));

    const fv_collect_params params = {*job, .team_bits = job->columns > 8 ? 3 : 0};
    const int64_t blocks = fv_div_up(job->rows, FV_COLLECT_THREADS >> params.team_bits);
    const fv_cuda_launch launch = {FV_KERNEL("frame_boxes", "collect", params),
                                   .grid = {(unsigned)blocks, (unsigned)job->out.images},
                                   .threads = FV_COLLECT_THREADS};
    return fv_cuda_run(stream, &launch, err);
}

static fv_series go_through_candidates(fv_series series, const fv_suppress_job *job)
{
    const int images = job->in.images, most = job->in.capacity;
    fv_candidates_params params = {*job, fv_plan_sorting(&series, images, most, most)};
    fv_sort_runs(&series, &params.sorting,
                 (fv_cuda_launch){FV_KERNEL("frame_boxes", "candidates_sort", params)});
    params.contest = fv_begin_contest(&series, params.sorting.out, images, most, job->out.capacity);
    fv_hold_contest(&series, &params.contest,
                    (fv_cuda_launch){FV_KERNEL("frame_boxes", "candidates_list", params)},
                    (fv_cuda_launch){FV_KERNEL("frame_boxes", "candidates_settle", params)});
    return series;
}

static fv_status suppress(fv_stream *stream, const fv_suppress_job *job, fv_error *err)
{
    return go_through_candidates((fv_series){stream->device, stream, job->scratch, err}, job)
        .status;
}

static size_t suppress_scratch(const fv_device *device, const fv_suppress_job *job)
{
    return go_through_candidates((fv_series){device}, job).scratch_size;
}

const fv_frame_kernels fv_gpu_frame_kernels = {
    .preprocess = preprocess,
    .resample = resample,
    .overlay = overlay,
    .collect = collect,
    .suppress = suppress,
    .suppress_scratch = suppress_scratch,
};
