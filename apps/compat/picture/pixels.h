/* What each operation does to one pixel. The host compiles this as C, and nvcc for the GPU. */
#ifndef COMPAT_PICTURE_PIXELS_H
#define COMPAT_PICTURE_PIXELS_H

#include "fovea/compat/picture.h"

#ifdef __CUDACC__
#define PIXEL_FN static __host__ __device__ __forceinline__
#else
#define PIXEL_FN static inline __attribute__((always_inline))
#endif

typedef enum job_kind {
    JOB_COPY,      /* in, shifted */
    JOB_OVERLAY,   /* in, shifted, by its alpha */
    JOB_STENCIL,   /* color, through in, shifted */
    JOB_NORMALIZE, /* in, from one range to another */
    JOB_RESIZE,
    JOB_BLEND_GRID,
    JOB_WEIGH_GRID,
    JOB_PAINT_GRID,
    JOB_RECT,
    JOB_LINE,
    JOB_DISC
} job_kind;

typedef struct pixel_job {
    job_kind kind;
    fvc_picture in, palette, out;
    int left, top, right, bottom; /* the pixels of `out` to visit */
    int x, y;                     /* where `in` starts in `out`, or where a shape does */
    float dx, dy, reach;          /* of a shape */
    float from[2], to[2];
    fvc_color color;
    fvc_filter filter;
    bool with_alpha;
} pixel_job;

PIXEL_FN bool is_yuv(fvc_format format)
{
    return format >= FVC_YUYV && format <= FVC_NV12;
}

PIXEL_FN bool is_yuv420(fvc_format format)
{
    return format >= FVC_I420 && format <= FVC_NV12;
}

PIXEL_FN bool is_bayer(fvc_format format)
{
    return format >= FVC_BAYER_BGGR && format <= FVC_BAYER_RGGB;
}

/* The first eight formats are numbered by three bits: alpha, float and BGR. */
PIXEL_FN bool has_alpha(fvc_format format)
{
    return format <= FVC_BGRA32F && (format & 1);
}

PIXEL_FN bool is_float(fvc_format format)
{
    return format == FVC_GRAY32F || (format <= FVC_BGRA32F && (format & 2));
}

PIXEL_FN int red_place(fvc_format format)
{
    return format & 4 ? 2 : 0;
}

PIXEL_FN int channel_count(fvc_format format)
{
    return format >= FVC_BAYER_BGGR ? 1 : has_alpha(format) ? 4 : 3;
}

/* A NaN becomes 0. */
PIXEL_FN float clamp_to(float x, float high)
{
    x = x > 0 ? x : 0;
    return x < high ? x : high;
}

PIXEL_FN fvc_color rgba(float r, float g, float b, float a)
{
    const fvc_color color = {r, g, b, a};
    return color;
}

/* BT.601, in a form that gives a grey back exactly. */
PIXEL_FN float luma(fvc_color c)
{
    return c.g + 0.299f * (c.r - c.g) + 0.114f * (c.b - c.g);
}

PIXEL_FN float get(fvc_picture p, size_t index)
{
    return is_float(p.format) ? ((const float *)p.data)[index] : ((const uint8_t *)p.data)[index];
}

PIXEL_FN void put(fvc_picture p, size_t index, float value)
{
    if (is_float(p.format))
        ((float *)p.data)[index] = value;
    else
        ((uint8_t *)p.data)[index] = (uint8_t)clamp_to(value, 255);
}

typedef struct yuv_places {
    size_t y, u, v;
} yuv_places;

PIXEL_FN yuv_places find_yuv(fvc_picture p, int x, int y)
{
    const size_t area = (size_t)p.width * p.height, pixel = (size_t)y * p.width + x;
    const size_t block = (size_t)(y / 2) * (p.width / 2) + x / 2, pair = pixel / 2 * 4;
    const yuv_places places[] = {
        {2 * pixel, pair + 1, pair + 3},                 /* YUYV */
        {2 * pixel, pair + 3, pair + 1},                 /* YVYU */
        {2 * pixel + 1, pair, pair + 2},                 /* UYVY */
        {pixel, area + block, area + area / 4 + block},  /* I420 */
        {pixel, area + area / 4 + block, area + block},  /* YV12 */
        {pixel, area + 2 * block, area + 2 * block + 1}, /* NV12 */
    };
    return places[p.format - FVC_YUYV];
}

/* YUV is BT.601 at full range, as in JPEG. */
PIXEL_FN fvc_color load_yuv(fvc_picture p, int x, int y)
{
    const yuv_places at = find_yuv(p, x, y);
    const float level = get(p, at.y), u = get(p, at.u) - 128, v = get(p, at.v) - 128;
    return rgba(clamp_to(level + 1.402f * v, 255),
                clamp_to(level - 0.344136f * u - 0.714136f * v, 255),
                clamp_to(level + 1.772f * u, 255), 255);
}

/* Each colour is the pixel's own, or else the mean of the neighbours that have it. */
PIXEL_FN fvc_color load_bayer(fvc_picture p, int x, int y)
{
    /* Mirrored at the edges, which keeps the pattern. */
    const size_t left = x ? x - 1 : 1, right = x + 1 < p.width ? x + 1 : x - 1;
    const size_t row = (size_t)y * p.width, above = y ? row - p.width : row + p.width;
    const size_t below = y + 1 < p.height ? row + p.width : row - p.width;
    const float own = get(p, row + x), across = (get(p, row + left) + get(p, row + right)) / 2;
    const float upright = (get(p, above + x) + get(p, below + x)) / 2;
    const float corners =
        get(p, above + left) + get(p, above + right) + get(p, below + left) + get(p, below + right);

    const int red_site = FVC_BAYER_RGGB - p.format; /* of the 2x2 block, in reading order */
    const bool in_red_column = x % 2 == red_site % 2, in_red_row = y % 2 == red_site / 2;
    if (in_red_row != in_red_column)
        return in_red_row ? rgba(across, own, upright, 255) : rgba(upright, own, across, 255);
    const float green = (across + upright) / 2;
    return in_red_row ? rgba(own, green, corners / 4, 255) : rgba(corners / 4, green, own, 255);
}

PIXEL_FN fvc_color load(fvc_picture p, int x, int y)
{
    if (is_yuv(p.format))
        return load_yuv(p, x, y);
    if (is_bayer(p.format))
        return load_bayer(p, x, y);
    const int channels = channel_count(p.format), red = red_place(p.format);
    const size_t at = ((size_t)y * p.width + x) * channels;
    if (channels == 1)
        return rgba(get(p, at), get(p, at), get(p, at), 255);
    return rgba(get(p, at + red), get(p, at + 1), get(p, at + 2 - red),
                channels == 4 ? get(p, at + 3) : 255);
}

PIXEL_FN void store(fvc_picture p, int x, int y, fvc_color c)
{
    const int channels = channel_count(p.format), red = red_place(p.format);
    const size_t at = ((size_t)y * p.width + x) * channels;
    if (channels == 1) {
        put(p, at, luma(c));
        return;
    }
    put(p, at + red, c.r);
    put(p, at + 1, c.g);
    put(p, at + 2 - red, c.b);
    if (channels == 4)
        put(p, at + 3, c.a);
}

PIXEL_FN fvc_color mix(fvc_color p, fvc_color q, float t)
{
    return rgba(p.r + (q.r - p.r) * t, p.g + (q.g - p.g) * t, p.b + (q.b - p.b) * t,
                p.a + (q.a - p.a) * t);
}

/* The first pixel of those that share a U and a V writes their mean. */
PIXEL_FN void encode_yuv(fvc_picture in, fvc_picture out, int x, int y)
{
    const yuv_places at = find_yuv(out, x, y);
    put(out, at.y, luma(load(in, x, y)) + 0.5f);
    const int rows = is_yuv420(out.format) ? 2 : 1;
    if (x % 2 || y % rows)
        return;
    fvc_color mean = rgba(0, 0, 0, 0);
    for (int i = 0; i < 2 * rows; i++)
        mean = mix(mean, load(in, x + i % 2, y + i / 2), 1.0f / (float)(i + 1));
    put(out, at.u, (mean.b - luma(mean)) / 1.772f + 128.5f);
    put(out, at.v, (mean.r - luma(mean)) / 1.402f + 128.5f);
}

/* Where a pixel lies along one side of a stretched grid: `share` of the way between two cells. */
typedef struct tap {
    int cell, next;
    float share;
} tap;

PIXEL_FN tap find_tap(int x, int size, int cells, fvc_filter filter)
{
    /* Rounding must not shift a column between pictures of one width. */
    float u = size == cells ? (float)x : (float)x / (float)size * (float)cells;
    if (filter == FVC_LINEAR)
        u = u > 0.5f ? u - 0.5f : 0;
    const int cell = (int)u < cells ? (int)u : cells - 1;
    const tap found = {cell, cell + (cell + 1 < cells), u - (float)cell};
    return found;
}

PIXEL_FN fvc_color sample_row(fvc_picture in, tap column, int y)
{
    return mix(load(in, column.cell, y), load(in, column.next, y), column.share);
}

/* The colour of `in`, stretched over `out`, at a pixel of that. */
PIXEL_FN fvc_color sample(fvc_picture in, fvc_picture out, fvc_filter filter, int x, int y)
{
    const tap column = find_tap(x, out.width, in.width, filter);
    const tap row = find_tap(y, out.height, in.height, filter);
    if (filter != FVC_LINEAR)
        return load(in, column.cell, row.cell);
    return mix(sample_row(in, column, row.cell), sample_row(in, column, row.next), row.share);
}

PIXEL_FN void blend(fvc_picture p, int x, int y, fvc_color c, bool keeps_alpha)
{
    const fvc_color under = load(p, x, y);
    const float a = c.a / 255, rest = 1 - a;
    store(p, x, y,
          rgba(a * c.r + rest * under.r, a * c.g + rest * under.g, a * c.b + rest * under.b,
               keeps_alpha ? under.a : 255));
}

PIXEL_FN void stencil(fvc_picture p, int x, int y, fvc_color c, float coverage)
{
    c.a *= coverage / 255;
    if (coverage > 0)
        blend(p, x, y, c, false);
}

PIXEL_FN void weigh(fvc_picture p, int x, int y, float weight, bool with_alpha)
{
    const fvc_color c = load(p, x, y);
    store(p, x, y, rgba(c.r * weight, c.g * weight, c.b * weight, with_alpha ? c.a * weight : c.a));
}

PIXEL_FN float rescale(const pixel_job *job, float value)
{
    const float ratio = (job->to[1] - job->to[0]) / (job->from[1] - job->from[0]);
    return (value - job->from[0]) * ratio + job->to[0];
}

PIXEL_FN fvc_color normalize(const pixel_job *job, fvc_color c)
{
    return rgba(rescale(job, c.r), rescale(job, c.g), rescale(job, c.b), rescale(job, c.a));
}

/* (u, v) is measured from the segment's start. */
PIXEL_FN bool is_on_line(const pixel_job *job, float u, float v)
{
    const float dx = job->dx, dy = job->dy;
    const float along = clamp_to((u * dx + v * dy) / (dx * dx + dy * dy), 1);
    u -= along * dx;
    v -= along * dy;
    return u * u + v * v <= job->reach * job->reach;
}

PIXEL_FN void use_sample(const pixel_job *job, job_kind kind, fvc_picture out, int x, int y,
                         fvc_color c)
{
    if (kind == JOB_RESIZE)
        store(out, x, y, c);
    else if (kind == JOB_BLEND_GRID)
        blend(out, x, y, c, false);
    else if (kind == JOB_WEIGH_GRID)
        weigh(out, x, y, clamp_to(c.r, 1), job->with_alpha);
    else
        store(out, x, y, load(job->palette, (int)clamp_to(c.r, job->palette.width - 1), 0));
}

/* `kind`, `in` and `out` repeat the job's, so that a caller can make constants of them. */
PIXEL_FN void run_pixel(const pixel_job *job, job_kind kind, fvc_picture in, fvc_picture out, int x,
                        int y)
{
    const int u = x - job->x, v = y - job->y;
    switch (kind) {
    case JOB_COPY:
        if (is_yuv(out.format))
            encode_yuv(in, out, x, y);
        else
            store(out, x, y, load(in, u, v));
        break;
    case JOB_OVERLAY:
        blend(out, x, y, load(in, u, v), false);
        break;
    case JOB_STENCIL:
        stencil(out, x, y, job->color, load(in, u, v).r);
        break;
    case JOB_NORMALIZE:
        store(out, x, y, normalize(job, load(in, x, y)));
        break;
    case JOB_RESIZE:
    case JOB_BLEND_GRID:
    case JOB_WEIGH_GRID:
    case JOB_PAINT_GRID:
        use_sample(job, kind, out, x, y, sample(in, out, job->filter, x, y));
        break;
    case JOB_RECT:
        blend(out, x, y, job->color, true);
        break;
    case JOB_LINE:
        if (is_on_line(job, (float)u, (float)v))
            blend(out, x, y, job->color, false);
        break;
    case JOB_DISC:
        if ((float)u * (float)u + (float)v * (float)v < job->reach * job->reach)
            blend(out, x, y, job->color, false);
        break;
    }
}

#endif
