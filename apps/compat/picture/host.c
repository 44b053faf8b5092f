/*
 * Jobs on the CPU. Each loop gives what run_pixel() would. They take the job by value, or the
 * compiler would read it anew after each byte that is stored.
 */
#include <string.h>

#include "job.h"

enum {
    STRIP = 256
};

static bool has_color_bytes(fvc_format format)
{
    return format <= FVC_BGRA32F && !is_float(format);
}

static uint8_t *pixel_at(fvc_picture p, int x, int y)
{
    return (uint8_t *)p.data + ((size_t)y * p.width + x) * (bits_per_pixel(p.format) / 8);
}

/* Between two formats of 8-bit colour, or within any packed one. */
static void copy_rows(const pixel_job job)
{
    const fvc_format in = job.in.format, out = job.out.format;
    const size_t in_step = bits_per_pixel(in) / 8, out_step = bits_per_pixel(out) / 8;
    const int first = red_place(in) ^ red_place(out);
    for (int y = job.top; y < job.bottom; y++) {
        const uint8_t *from = pixel_at(job.in, job.left - job.x, y - job.y);
        uint8_t *to = pixel_at(job.out, job.left, y);
        if (in == out) {
            memmove(to, from, (job.right - job.left) * out_step);
            continue;
        }
        for (int x = job.left; x < job.right; x++, from += in_step, to += out_step) {
            const uint8_t a = from[first], b = from[1], c = from[2 - first];
            to[out_step - 1] = in_step == 4 ? from[3] : 255; /* alpha, or overwritten next */
            to[0] = a, to[1] = b, to[2] = c;
        }
    }
}

/* Enlarges linearly. Many rows of pixels lie between the same two of cells, stretched just once. */
PIXEL_FN void enlarge_strip(const pixel_job *job, job_kind kind, fvc_picture out, int left,
                            int count)
{
    fvc_color upper[STRIP], lower[STRIP];
    int stretched = -1;
    for (int y = 0; y < out.height; y++) {
        const tap row = find_tap(y, out.height, job->in.height, FVC_LINEAR);
        for (int i = 0; i < count && row.cell != stretched; i++) {
            const tap column = find_tap(left + i, out.width, job->in.width, FVC_LINEAR);
            upper[i] = sample_row(job->in, column, row.cell);
            lower[i] = sample_row(job->in, column, row.next);
        }
        stretched = row.cell;
        for (int i = 0; i < count; i++)
            use_sample(job, kind, out, left + i, y, mix(upper[i], lower[i], row.share));
    }
}

PIXEL_FN void enlarge(const pixel_job job, job_kind kind, fvc_format format)
{
    const fvc_picture out = {job.out.data, job.out.width, job.out.height, format};
    for (int left = 0; left < out.width; left += STRIP)
        enlarge_strip(&job, kind, out, left, out.width - left < STRIP ? out.width - left : STRIP);
}

PIXEL_FN void visit(const pixel_job job, job_kind kind, fvc_format in_format, fvc_format out_format)
{
    const fvc_picture in = {job.in.data, job.in.width, job.in.height, in_format};
    const fvc_picture out = {job.out.data, job.out.width, job.out.height, out_format};
    for (int y = job.top; y < job.bottom; y++)
        for (int x = job.left; x < job.right; x++)
            run_pixel(&job, kind, in, out, x, y);
}

/* What runs on every frame gets a loop of its own, in which the kind and formats are constants. */
void job_run_on_host(const pixel_job *job)
{
    const job_kind kind = job->kind;
    const fvc_format in = job->in.format, out = job->out.format;
    const bool enlarges = job->filter == FVC_LINEAR && job->out.height > 2 * job->in.height;
    const bool moves_bytes = in == out ? !is_yuv(in) : has_color_bytes(in) && has_color_bytes(out);
    if (kind == JOB_COPY && moves_bytes)
        copy_rows(*job);
    else if (enlarges && kind == JOB_BLEND_GRID && out == FVC_RGB8)
        enlarge(*job, JOB_BLEND_GRID, FVC_RGB8);
    else if (enlarges)
        enlarge(*job, kind, out);
    else if (kind == JOB_RESIZE && in == FVC_RGB8 && out == FVC_RGB8)
        visit(*job, JOB_RESIZE, FVC_RGB8, FVC_RGB8);
    else if (kind == JOB_RECT && out == FVC_RGB8)
        visit(*job, JOB_RECT, in, FVC_RGB8);
    else
        visit(*job, kind, in, out);
}
