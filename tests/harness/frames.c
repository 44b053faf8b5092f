/*
 * Steps, scores and boxes are short binary fractions. Sampling and overlaps are then exact on any
 * device, so ties really occur, and classes and survivors must match exactly.
 */
#include "harness/frames.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DESCRIBE(s, ...) snprintf((s)->description, (s)->description_size, __VA_ARGS__)

static void *add_buffer(scene *s, size_t size)
{
    assert(s->buffer_count < (int)FV_COUNT(s->buffers));
    s->buffers[s->buffer_count] = guarded_create(s->stream, size);
    return s->buffers[s->buffer_count++].sent;
}

static const guarded *buffer_of(const scene *s, const void *host)
{
    const guarded *b = s->buffers;
    while ((uintptr_t)host - (uintptr_t)b->sent > b->size)
        b++;
    return b;
}

static void *scene_address(const scene *s, const void *host)
{
    return host ? buffer_of(s, host)->device + ((const uint8_t *)host - buffer_of(s, host)->sent)
                : NULL;
}

/* What the device left at `host`, where the reference then puts its own result. */
static void *received(const scene *s, const void *host)
{
    return buffer_of(s, host)->received + ((const uint8_t *)host - buffer_of(s, host)->sent);
}

static fv_status each_buffer(const scene *s, fv_status (*transfer)(const guarded *, fv_error *),
                             fv_error *err)
{
    for (int i = 0; i < s->buffer_count; i++)
        FV_TRY(transfer(&s->buffers[i], err));
    return FV_OK;
}

/* Runs `on_device` there, and then `on_host` with the reference. */
#define RUN_BOTH(s, kernel, on_host, on_device)                              \
    FV_TRY(each_buffer(s, guarded_send, err));                               \
    FV_TRY((s)->stream->device->frame->kernel((s)->stream, on_device, err)); \
    FV_TRY(each_buffer(s, guarded_receive, err));                            \
    fv_frame_reference.kernel(NULL, on_host, NULL)

static fv_status check_untouched(const guarded *buffer, fv_error *err)
{
    return guarded_check(buffer, "a buffer", false, err);
}

/* Takes what the device left in `size` bytes as right. */
static void accept(const scene *s, void *host, size_t size)
{
    memcpy(host, received(s, host), size);
}

/* Compares, and accepts, every element that the reference wrote; the rest must be untouched. */
static fv_status compare(scene *s, void *host, fv_dtype dtype, int64_t count, double tolerance,
                         fv_error *err)
{
    const size_t size = fv_dtype_size(dtype);
    for (int64_t i = 0; i < count; i++) {
        const double wanted = fv_load_real(host, dtype, i),
                     got = fv_load_real(received(s, host), dtype, i);
        if (isnan(wanted) || got == wanted)
            continue;
        const double error =
            fabs(got - wanted) / (dtype == FV_U8 ? tolerance : tolerance * (1 + fabs(wanted)));
        if (!(error <= 1))
            return fv_fail(err, FV_ERR_OVERFLOW, "element %lld of %lld is %.7g, not %.7g",
                           (long long)i, (long long)count, got, wanted);
        s->error = fmax(s->error, error);
        accept(s, (char *)host + (size_t)i * size, size);
    }
    return FV_OK;
}

static double tolerance_for(fv_dtype dtype)
{
    return dtype == FV_U8 ? 1 : dtype == FV_F16 ? 1e-3 : 2e-5;
}

static float fraction(dice *d, int low, int high, int denominator)
{
    return (float)between(d, (int64_t)low * denominator, (int64_t)high * denominator) /
           (float)denominator;
}

static int draw_width(scene *s)
{
    return one_in(s->dice, 4) ? 16 * between(s->dice, 1, 40)
                              : between(s->dice, 1, one_in(s->dice, 3) ? 600 : 70);
}

static int draw_height(scene *s)
{
    return between(s->dice, 1, 1 + (int)(40 * s->scale));
}

static float draw_step(dice *d)
{
    return one_in(d, 3)   ? 1
           : one_in(d, 2) ? 1.0f / (float)ONE_OF(d, 2, 8, 32)
                          : 0.125f + fraction(d, 0, 3, 32);
}

static float draw_origin(dice *d, float step)
{
    return one_in(d, 4) ? fraction(d, -1, 3, 2) : (step - 1) / 2;
}

static uint8_t *random_bytes(scene *s, int64_t count)
{
    uint8_t *bytes = add_buffer(s, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)roll(s->dice);
    return bytes;
}

static fv_component random_plane(scene *s, const fv_pixels *p, int step, int shift)
{
    const int64_t row = (((p->width - 1) >> shift) + 1) * (int64_t)step,
                  stride = row + ONE_OF(s->dice, 0, 0, 5);
    return (fv_component){random_bytes(s, ((p->height - 1) >> shift) * stride + row), stride, step,
                          shift};
}

typedef enum pixel_format {
    RGB,
    BGR,
    RGBA,
    GREY,
    NV12,
    I420
} pixel_format;

static fv_pixels random_pixels(scene *s, pixel_format format)
{
    static const float from_yuv[3][4] = {{1.164f, 0, 1.596f, -222.9f},
                                         {1.164f, -0.392f, -0.813f, 135.6f},
                                         {1.164f, 2.017f, 0, -276.8f}};
    fv_pixels p = {draw_width(s)};
    p.height = draw_height(s);
    const fv_component first = random_plane(s, &p, format == RGBA ? 4 : format < RGBA ? 3 : 1, 0);
    for (int c = 0; c < 3; c++) {
        p.components[c] = first;
        p.components[c].data += format <= RGBA ? c : 0;
        p.mix[c][format == BGR ? 2 - c : c] = 1;
    }
    if (format >= NV12) {
        memcpy(p.mix, from_yuv, sizeof from_yuv);
        p.components[1] = random_plane(s, &p, format == NV12 ? 2 : 1, 1);
        p.components[2] = format == NV12 ? p.components[1] : random_plane(s, &p, 1, 1);
        p.components[2].data += format == NV12;
    }
    return p;
}

static fv_pixels pixels_on_device(const scene *s, fv_pixels p)
{
    for (int c = 0; c < 3; c++)
        p.components[c].data = scene_address(s, p.components[c].data);
    return p;
}

/* Planar, or with adjacent channels and perhaps padding. Returns the elements that it spans. */
static int64_t lay_out(scene *s, fv_grid *g)
{
    const bool is_planar = one_in(s->dice, 2);
    g->column_stride = is_planar ? 1 : g->channels + ONE_OF(s->dice, 0, 0, 5);
    g->row_stride = g->width * g->column_stride + ONE_OF(s->dice, 0, 0, 0, 3);
    g->channel_stride = is_planar ? g->height * g->row_stride : 1;
    const int64_t count = (g->channels - 1) * g->channel_stride + (g->height - 1) * g->row_stride +
                          (g->width - 1) * g->column_stride + 1;
    g->data = add_buffer(s, (size_t)count * fv_dtype_size(g->dtype));
    return count;
}

static fv_status check_preprocess(scene *s, fv_error *err)
{
    dice *d = s->dice;
    const pixel_format format = between(d, RGB, I420);
    fv_preprocess_job job = {random_pixels(s, format), .pad = 114};
    job.x.step = draw_step(d);
    job.x.origin = draw_origin(d, job.x.step);
    job.y.step = draw_step(d);
    job.y.origin = draw_origin(d, job.y.step);
    job.nearest = one_in(d, 4);
    job.width = draw_width(s);
    job.height = draw_height(s);
    job.left = ONE_OF(d, 0, 0, 3);
    job.top = ONE_OF(d, 0, 0, 2);
    job.out.dtype = ONE_OF(d, FV_F32, FV_F32, FV_F16, FV_U8);
    job.out.channels = ONE_OF(d, 3, 3, 1);
    job.out.width = job.left + job.width + ONE_OF(d, 0, 0, 5, 300);
    job.out.height = job.top + job.height + ONE_OF(d, 0, 0, 4);
    const int64_t count = lay_out(s, &job.out);
    for (int c = 0; c < 3; c++) {
        job.gain[c] = uniform(d, 0.8f, 1.3f) / (job.out.dtype == FV_U8 ? 1.0f : 58.0f);
        job.bias[c] = uniform(d, -3, 0);
    }
    DESCRIBE(s, "format %d %dx%d, steps %g,%g -> %dx%d at %d,%d of %dx%dx%d %s, column stride %d",
             format, job.source.width, job.source.height, job.x.step, job.y.step, job.width,
             job.height, job.left, job.top, job.out.width, job.out.height, job.out.channels,
             fv_dtype_name(job.out.dtype), (int)job.out.column_stride);

    fv_preprocess_job there = job;
    there.source = pixels_on_device(s, job.source);
    there.out.data = scene_address(s, job.out.data);
    RUN_BOTH(s, preprocess, &job, &there);
    FV_TRY(compare(s, job.out.data, job.out.dtype, count, tolerance_for(job.out.dtype), err));
    return each_buffer(s, check_untouched, err);
}

static fv_status check_resample(scene *s, fv_error *err)
{
    dice *d = s->dice;
    fv_resample_job job = {
        .mode = ONE_OF(d, FV_RESAMPLE_ARGMAX, FV_RESAMPLE_ARGMAX, FV_RESAMPLE_VALUE)};
    job.x.step = draw_step(d);
    job.x.origin = draw_origin(d, job.x.step);
    job.y.step = one_in(d, 2) ? job.x.step : draw_step(d);
    job.y.origin = draw_origin(d, job.y.step);
    job.nearest = one_in(d, 4);
    job.sigmoid = one_in(d, 2);
    job.dtype = job.mode == FV_RESAMPLE_ARGMAX ? FV_U8 : ONE_OF(d, FV_U8, FV_F32);
    job.gain = job.dtype == FV_U8 ? 255 : 1.5f;
    job.bias = -0.25f;

    fv_grid *g = &job.source;
    g->dtype = ONE_OF(d, FV_F32, FV_F32, FV_F16);
    g->channels = one_in(d, 10) ? ONE_OF(d, 150, 256) : between(d, 1, 21);
    job.ignore = g->channels > 1 && one_in(d, 3) ? ONE_OF(d, 0, g->channels - 1) : -1;
    job.width = draw_width(s);
    job.height = 1 + draw_height(s) / (1 + g->channels / 16);
    g->width = 1 + (int)((float)job.width * job.x.step);
    g->height = 1 + (int)((float)job.height * job.y.step);
    lay_out(s, g);
    for (int c = 0; c < g->channels; c++)
        for (int y = 0; y < g->height; y++)
            for (int x = 0; x < g->width; x++)
                fv_store_real(g->data, g->dtype,
                              c * g->channel_stride + y * g->row_stride + x * g->column_stride,
                              fraction(d, -4, 2, 8));
    const int64_t count = (int64_t)job.width * job.height;
    job.out = add_buffer(s, (size_t)count * fv_dtype_size(job.dtype));
    DESCRIBE(s,
             "mode %d nearest %d ignore %d, %dx%dx%d %s, column stride %d, steps %g,%g -> %dx%d %s",
             job.mode, job.nearest, job.ignore, g->width, g->height, g->channels,
             fv_dtype_name(g->dtype), (int)g->column_stride, job.x.step, job.y.step, job.width,
             job.height, fv_dtype_name(job.dtype));

    fv_resample_job there = job;
    there.source.data = scene_address(s, g->data);
    there.out = scene_address(s, job.out);
    RUN_BOTH(s, resample, &job, &there);
    FV_TRY(compare(s, job.out, job.dtype, count,
                   job.mode == FV_RESAMPLE_ARGMAX ? 0 : tolerance_for(job.dtype), err));
    return each_buffer(s, check_untouched, err);
}

static fv_status check_overlay(scene *s, fv_error *err)
{
    const pixel_format format = between(s->dice, RGB, I420);
    fv_overlay_job job = {random_pixels(s, format)};
    const int64_t count = (int64_t)job.source.width * job.source.height;
    job.mask = random_bytes(s, count);
    job.out = add_buffer(s, 3 * (size_t)count);
    for (size_t i = 0; i < sizeof job.palette; i++)
        job.palette[i / 4][i % 4] = (uint8_t)fv_clamp(between(s->dice, -30, 285), 0, 255);
    DESCRIBE(s, "format %d %dx%d", format, job.source.width, job.source.height);

    fv_overlay_job there = job;
    there.source = pixels_on_device(s, job.source);
    there.mask = scene_address(s, job.mask);
    there.out = scene_address(s, job.out);
    RUN_BOTH(s, overlay, &job, &there);
    FV_TRY(compare(s, job.out, FV_U8, 3 * count, tolerance_for(FV_U8), err));
    return each_buffer(s, check_untouched, err);
}

static fv_candidate_lists empty_lists(scene *s, int images, int capacity, int extra_count)
{
    int32_t *counts = add_buffer(s, (size_t)images * sizeof *counts);
    void *records =
        add_buffer(s, (size_t)images * (size_t)capacity * fv_candidate_size(extra_count));
    return (fv_candidate_lists){counts, records, images, capacity, extra_count};
}

static fv_candidate_lists lists_on_device(const scene *s, fv_candidate_lists lists)
{
    lists.counts = scene_address(s, lists.counts);
    lists.records = scene_address(s, lists.records);
    return lists;
}

static fv_candidate *candidate_at(const fv_candidate_lists *lists, int image, int index)
{
    return (fv_candidate *)((char *)lists->records + (size_t)(image * lists->capacity + index) *
                                                         fv_candidate_size(lists->extra_count));
}

static int by_row(const void *a, const void *b)
{
    const int32_t left = ((const fv_candidate *)a)->row, right = ((const fv_candidate *)b)->row;
    return (left > right) - (left < right);
}

static fv_status compare_lists(scene *s, const fv_candidate_lists *lists, bool in_any_order,
                               fv_error *err)
{
    FV_TRY(compare(s, lists->counts, FV_I32, lists->images, 0, err));
    for (int image = 0; image < lists->images; image++) {
        if (in_any_order)
            qsort(received(s, candidate_at(lists, image, 0)), (size_t)lists->counts[image],
                  fv_candidate_size(lists->extra_count), by_row);
        for (int i = 0; i < lists->counts[image]; i++) {
            fv_candidate *wanted = candidate_at(lists, image, i);
            const fv_candidate *got = received(s, wanted);
            if (got->row != wanted->row || got->class_id != wanted->class_id)
                return fv_fail(err, FV_ERR_OVERFLOW,
                               "candidate %d of image %d is row %d, class %d; not row %d, class %d",
                               i, image, got->row, got->class_id, wanted->row, wanted->class_id);
            FV_TRY(compare(s, wanted, FV_F32, 5, tolerance_for(FV_F32),
                           err)); /* the box and the score */
        }
    }
    return each_buffer(s, check_untouched, err);
}

static fv_rows random_rows(scene *s, const fv_collect_job *job, fv_dtype dtype, int columns,
                           int low, int high)
{
    fv_grid g = {NULL, dtype, columns, job->out.images, job->rows};
    lay_out(s, &g);
    const fv_rows rows = {g.data, dtype, g.row_stride, g.column_stride, g.channel_stride};
    for (int64_t image = 0; image < g.height; image++)
        for (int64_t row = 0; row < g.width; row++)
            for (int64_t c = 0; c < columns; c++)
                fv_store_real(
                    g.data, dtype,
                    image * rows.image_stride + row * rows.row_stride + c * rows.column_stride,
                    fraction(s->dice, low, one_in(s->dice, columns) ? high : (low + high) / 2, 32));
    return rows;
}

static fv_status check_collect(scene *s, fv_error *err)
{
    dice *d = s->dice;
    fv_collect_job job = {.columns = ONE_OF(d, 1, 2, 2, 21, 80, 91),
                          .gain = {0.1f, 0.2f, 0.3f, 0.4f}};
    job.rows = between(
        d, 1, one_in(d, 6) ? 140000 / job.columns / job.columns + 1 : 1 + (int)(500 * s->scale));
    job.first_class = job.columns > 1 && one_in(d, 2);
    job.end_class = job.columns - (job.columns > 2 && one_in(d, 4));
    job.score_kind = between(d, FV_SCORE_PLAIN, FV_SCORE_SOFTMAX);
    job.box_kind = between(d, FV_BOX_CORNERS, FV_BOX_CENTRE_EXP);
    job.square_root = one_in(d, 4);
    job.append = one_in(d, 3);
    const bool is_plain = job.score_kind == FV_SCORE_PLAIN;
    job.threshold = is_plain && !job.square_root ? 0.5f : uniform(d, 0.05f, 0.9f);
    job.class_base = ONE_OF(d, 0, 3);
    job.row_base = job.append ? 1000 : 0;

    const int images = ONE_OF(d, 1, 1, 3), extra_count = ONE_OF(d, 0, 0, 10);
    const fv_dtype dtype = ONE_OF(d, FV_F32, FV_F32, FV_F16);
    job.out = empty_lists(s, images, job.rows + 1, extra_count);
    for (int image = 0; job.append && image < images; image++) {
        job.out.counts[image] = 1;
        *candidate_at(&job.out, image, 0) = (fv_candidate){{1, 2, 3, 4}, 0.75f};
    }
    job.scores = random_rows(s, &job, dtype, job.columns, is_plain ? 0 : -8, is_plain ? 1 : 4);
    job.objectness = one_in(d, 3) ? random_rows(s, &job, dtype, 1, 0, 1) : (fv_rows){0};
    job.boxes = random_rows(s, &job, dtype, 4, -2, 6);
    job.extras = extra_count ? random_rows(s, &job, dtype, extra_count, -2, 6) : (fv_rows){0};
    float *anchors = one_in(d, 3) ? NULL : add_buffer(s, 4 * sizeof(float) * (size_t)job.rows);
    for (int i = 0; anchors && i < 4 * job.rows; i++)
        anchors[i] = uniform(d, 0.1f, 2);
    job.anchors = anchors;
    DESCRIBE(s,
             "%dx%dx%d %s, row stride %d, classes %d to %d, score %d objectness %d root %d, box "
             "%d, %d extras, append %d",
             images, job.rows, job.columns, fv_dtype_name(dtype), (int)job.scores.row_stride,
             job.first_class, job.end_class, job.score_kind, job.objectness.data != NULL,
             job.square_root, job.box_kind, extra_count, job.append);

    fv_collect_job there = job;
    fv_rows *const all_rows[] = {&there.scores, &there.objectness, &there.boxes, &there.extras};
    for (size_t i = 0; i < FV_COUNT(all_rows); i++)
        all_rows[i]->data = scene_address(s, all_rows[i]->data);
    there.anchors = scene_address(s, anchors);
    there.out = lists_on_device(s, job.out);
    RUN_BOTH(s, collect, &job, &there);
    return compare_lists(s, &job.out, true, err);
}

static fv_status check_suppress(scene *s, fv_error *err)
{
    dice *d = s->dice;
    const int images = ONE_OF(d, 1, 1, 3), extra_count = ONE_OF(d, 0, 0, 3),
              classes = ONE_OF(d, 1, 3, 80);
    const int most = ONE_OF(d, 3, 40, 300, 300, 2500, s->scale > 1 ? 40000 : 600),
              field = ONE_OF(d, 20, 200);
    fv_suppress_job job = {empty_lists(s, images, most, extra_count)};
    job.out = empty_lists(s, images, ONE_OF(d, 1, 20, 100, 300, most), extra_count);
    job.iou = fraction(d, 0, 1, 8);
    job.any_class = one_in(d, 3);
    for (int image = 0; image < images; image++) {
        job.in.counts[image] =
            one_in(d, 8) ? 0 : between(d, 1, fv_min(most, 1 + (int)(2500 * s->scale)));
        for (int i = 0; i < job.in.counts[image]; i++) {
            fv_candidate *c = candidate_at(&job.in, image, i);
            for (int side = 0; side < 4; side++)
                c->box[side] =
                    side < 2 ? fraction(d, 0, field, 1) : c->box[side - 2] + fraction(d, -1, 30, 1);
            c->score = fraction(d, 0, 1, 64);
            c->class_id = between(d, 0, classes - 1);
            c->row = i * 7919 % 40009; /* unique, and in no order */
            for (int e = 0; e < extra_count; e++)
                ((float *)(c + 1))[e] = uniform(d, 0, 1);
        }
    }
    DESCRIBE(s,
             "%d images, %d of %d in the first, room for %d, %d classes, any %d, iou %g, %d extras",
             images, job.in.counts[0], most, job.out.capacity, classes, job.any_class, job.iou,
             extra_count);

    fv_suppress_job there = job;
    there.in = lists_on_device(s, job.in);
    there.out = lists_on_device(s, job.out);
    const size_t scratch_size = fv_suppress_scratch(s->stream->device, &job);
    job.scratch = add_buffer(s, scratch_size);
    there.scratch = scene_address(s, job.scratch);
    RUN_BOTH(s, suppress, &job, &there);
    accept(s, job.scratch, scratch_size);
    accept(s, job.in.records, buffer_of(s, job.in.records)->size);
    return compare_lists(s, &job.out, false, err);
}

const frame_check frame_checks[FRAME_CHECKS] = {
    {"frame-preprocess", check_preprocess}, {"frame-resample", check_resample},
    {"frame-overlay", check_overlay},       {"frame-collect", check_collect},
    {"frame-suppress", check_suppress},
};

void scene_release(scene *s)
{
    for (int i = 0; i < s->buffer_count; i++)
        guarded_destroy(&s->buffers[i]);
}
