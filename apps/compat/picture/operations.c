#include <math.h>

#include "job.h"

/* A job that visits all of `out`. */
static pixel_job whole_job(job_kind kind, const fvc_picture *in, const fvc_picture *out,
                           fvc_filter filter)
{
    return (pixel_job){
        kind, *in, .out = *out, .right = out->width, .bottom = out->height, .filter = filter};
}

static fv_status require_same_size(const fvc_picture *in, const fvc_picture *out, fv_error *err)
{
    if (in->width != out->width || in->height != out->height)
        return FAIL(err, FV_ERR_SHAPE, "the input is %dx%d, but the output is %dx%d", in->width,
                    in->height, out->width, out->height);
    return FV_OK;
}

fv_status fvc_convert(const fvc_picture *in, const fvc_picture *out, void *stream, fv_error *err)
{
    size_t bytes = 0;
    TRY(check_picture(in, &bytes, err));
    TRY(require_same_size(in, out, err));
    if (in->format == out->format)
        return fvc_copy(out->data, in->data, bytes, stream, err);
    pixel_job job = whole_job(JOB_COPY, in, out, FVC_POINT);
    return job_run(&job, stream, err);
}

fv_status fvc_resize(const fvc_picture *in, const fvc_picture *out, fvc_filter filter, void *stream,
                     fv_error *err)
{
    pixel_job job = whole_job(JOB_RESIZE, in, out, filter);
    return job_run(&job, stream, err);
}

fv_status fvc_crop(const fvc_picture *in, const fvc_picture *out, int left, int top, void *stream,
                   fv_error *err)
{
    if (left < 0 || top < 0 || (int64_t)left + out->width > in->width ||
        (int64_t)top + out->height > in->height)
        return FAIL(err, FV_ERR_ARGUMENT, "%dx%d at (%d, %d) does not lie within %dx%d", out->width,
                    out->height, left, top, in->width, in->height);
    pixel_job job = whole_job(JOB_COPY, in, out, FVC_POINT);
    job.x = -left;
    job.y = -top;
    return job_run(&job, stream, err);
}

fv_status fvc_normalize(const fvc_picture *in, const float from[2], const fvc_picture *out,
                        const float to[2], void *stream, fv_error *err)
{
    TRY(require_same_size(in, out, err));
    if (!isfinite((to[1] - to[0]) / (from[1] - from[0])))
        return FAIL(err, FV_ERR_ARGUMENT, "cannot map the range (%g, %g) onto (%g, %g)", from[0],
                    from[1], to[0], to[1]);
    pixel_job job = whole_job(JOB_NORMALIZE, in, out, FVC_POINT);
    for (int i = 0; i < 2; i++) {
        job.from[i] = from[i];
        job.to[i] = to[i];
    }
    return job_run(&job, stream, err);
}

fv_status fvc_overlay(const fvc_picture *in, const fvc_picture *out, int x, int y, void *stream,
                      fv_error *err)
{
    pixel_job job = {has_alpha(in->format) ? JOB_OVERLAY : JOB_COPY, *in, .out = *out, .x = x,
                     .y = y};
    job_cover(&job, x, y, in->width, in->height);
    return job_run(&job, stream, err);
}

fv_status fvc_blend_grid(const fvc_picture *colors, const fvc_picture *out, fvc_filter filter,
                         void *stream, fv_error *err)
{
    pixel_job job = whole_job(JOB_BLEND_GRID, colors, out, filter);
    return job_run(&job, stream, err);
}

fv_status fvc_weigh_grid(const fvc_picture *weights, const fvc_picture *out, fvc_filter filter,
                         bool with_alpha, void *stream, fv_error *err)
{
    pixel_job job = whole_job(JOB_WEIGH_GRID, weights, out, filter);
    job.with_alpha = with_alpha;
    return job_run(&job, stream, err);
}

fv_status fvc_paint_grid(const fvc_picture *levels, const fvc_picture *palette,
                         const fvc_picture *out, fvc_filter filter, void *stream, fv_error *err)
{
    pixel_job job = whole_job(JOB_PAINT_GRID, levels, out, filter);
    job.palette = *palette;
    return job_run(&job, stream, err);
}
