/* Shapes and text. */
#include <math.h>

#include "fovea/private/image.h"
#include "job.h"

fv_status fvc_draw_rect(const fvc_picture *picture, int left, int top, int width, int height,
                        fvc_color color, void *stream, fv_error *err)
{
    pixel_job job = {JOB_RECT, .out = *picture, .color = color};
    job_cover(&job, left, top, width, height);
    return job_run(&job, stream, err);
}

static fv_status draw_shape(pixel_job *job, void *stream, fv_error *err)
{
    if (!(job->reach >= 0) || isinf(job->reach))
        return FAIL(err, FV_ERR_ARGUMENT, "a radius or a line's width cannot be %g", job->reach);
    const double margin = ceilf(job->reach);
    job_cover(job, (double)job->x + fminf(job->dx, 0) - margin,
              (double)job->y + fminf(job->dy, 0) - margin, fabsf(job->dx) + 2 * margin + 1,
              fabsf(job->dy) + 2 * margin + 1);
    return job_run(job, stream, err);
}

fv_status fvc_draw_line(const fvc_picture *picture, int x1, int y1, int x2, int y2, float reach,
                        fvc_color color, void *stream, fv_error *err)
{
    pixel_job job = {JOB_LINE, .out = *picture, .x = x1, .y = y1, .reach = reach, .color = color};
    job.dx = (float)x2 - (float)x1;
    job.dy = (float)y2 - (float)y1;
    return hypotf(job.dx, job.dy) < 2 ? FV_OK : draw_shape(&job, stream, err);
}

fv_status fvc_draw_disc(const fvc_picture *picture, int x, int y, float radius, fvc_color color,
                        void *stream, fv_error *err)
{
    pixel_job job = {JOB_DISC, .out = *picture, .x = x, .y = y, .reach = radius, .color = color};
    return draw_shape(&job, stream, err);
}

fv_status fvc_font_open(const char *path, float size, fvc_font **out, fv_error *err)
{
    return fv_font_load(path, size, out, err);
}

void fvc_font_close(fvc_font *font)
{
    fv_font_close(font);
}

float fvc_font_size_for(int width)
{
    const float share = ((float)width - 768) / (1536 - 768);
    return 28 + 4 * clamp_to(share, 1);
}

fv_status fvc_measure_text(fvc_font *font, const char *text, int size[2], fv_error *err)
{
    fv_image *letters = NULL;
    TRY(fv_font_render(font, text, &letters, err));
    size[0] = fv_image_frame(letters)->width;
    size[1] = fv_image_frame(letters)->height;
    fv_image_destroy(letters);
    return FV_OK;
}

static fv_status draw_letters(pixel_job *job, fvc_color background, int padding, void *stream,
                              fv_error *err)
{
    if (background.a > 0) {
        pixel_job box = {JOB_RECT, .out = job->out, .x = job->x, .y = job->y, .color = background};
        job_cover(&box, job->x, job->y, job->in.width + 2 * padding, job->in.height + 2 * padding);
        TRY(job_run(&box, stream, err));
        job->x += padding;
        job->y += padding;
    }
    job_cover(job, job->x, job->y, job->in.width, job->in.height);
    return job_run(job, stream, err);
}

fv_status fvc_draw_text(const fvc_picture *picture, fvc_font *font, const char *text, int x, int y,
                        fvc_color color, fvc_color background, int padding, void *stream,
                        fv_error *err)
{
    if (padding < 0 || padding > FVC_LIMIT_PIXELS)
        return FAIL(err, FV_ERR_ARGUMENT, "the padding cannot be %d", padding);
    fv_image *letters = NULL;
    TRY(fv_font_render(font, text, &letters, err));
    const fv_frame *frame = fv_image_frame(letters);
    pixel_job job = {JOB_STENCIL,     {frame->planes[0], frame->width, frame->height, FVC_GRAY8},
                     .out = *picture, .x = x,
                     .y = y,          .color = color};
    const fv_status status = draw_letters(&job, background, padding, stream, err);
    fv_image_destroy(letters);
    return status;
}
