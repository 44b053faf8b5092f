/* Times each frame kernel alone, on a 1280x720 frame and on lists of several lengths. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/frame.h"
#include "base/arith.h"
#include "base/clock.h"
#include "cpu/cpu.h"
#include "cuda/cuda.h"

enum {
    WIDTH = 1280,
    HEIGHT = 720,
    SIDE = 300, /* of a network's input */
    CLASSES = 21,
    RUNS = 50,
    BUFFER_BYTES = 8 << 20,
};

enum {
    NOISE, /* floats from 0 to 1, and so also any bytes */
    OUTPUT,
    CANDIDATES,
    SCRATCH,
    BUFFERS
};

typedef struct rig {
    fv_stream *stream;
    void *buffers[BUFFERS];
    fv_error err;
} rig;

/* Back to back, so a kernel that is shorter than its launch shows the launch. */
#define TIME(r, label, work)                                              \
    do {                                                                  \
        double start = 0;                                                 \
        for (int run = -1; run < RUNS; run++) {                           \
            FV_TRY(work);                                                 \
            if (run < 0 || run == RUNS - 1)                               \
                FV_TRY((r)->stream->ops->wait((r)->stream, &(r)->err));   \
            start = run < 0 ? fv_now() : start;                           \
        }                                                                 \
        printf("%9.1f us  %s\n", 1e6 * (fv_now() - start) / RUNS, label); \
    } while (0)

static fv_status time_pixels(rig *r)
{
    const fv_frame_kernels *kernels = r->stream->device->frame;
    fv_pixels rgb = {WIDTH, HEIGHT, .mix = {{1}, {0, 1}, {0, 0, 1}}};
    for (int i = 0; i < 3; i++)
        rgb.components[i] = (fv_component){(uint8_t *)r->buffers[NOISE] + i, 3L * WIDTH, 3};

    const fv_preprocess_job shrink = {
        rgb,
        {r->buffers[OUTPUT], FV_F32, 3, SIDE, SIDE, (int64_t)SIDE * SIDE, SIDE, 1},
        .width = SIDE,
        .height = SIDE,
        .x = {(float)WIDTH / SIDE},
        .y = {(float)HEIGHT / SIDE},
        .gain = {1, 1, 1}};
    TIME(r, "preprocess to 300x300", kernels->preprocess(r->stream, &shrink, &r->err));

    const fv_resample_job mask = {{r->buffers[NOISE], FV_F32, CLASSES, HEIGHT / 8, WIDTH / 8, 1,
                                   CLASSES * WIDTH / 8, CLASSES},
                                  {0.125f},
                                  {0.125f},
                                  .ignore = -1,
                                  .out = r->buffers[OUTPUT],
                                  .dtype = FV_U8,
                                  .width = WIDTH,
                                  .height = HEIGHT};
    TIME(r, "resample 21 classes by 8, with argmax", kernels->resample(r->stream, &mask, &r->err));

    const fv_overlay_job paint = {rgb, r->buffers[NOISE], .out = r->buffers[OUTPUT]};
    TIME(r, "overlay", kernels->overlay(r->stream, &paint, &r->err));
    return FV_OK;
}

/* Suppression may spoil its input, so it never runs without collecting first. */
static fv_status detect(rig *r, const fv_collect_job *collect, const fv_suppress_job *suppress)
{
    FV_TRY(r->stream->device->frame->collect(r->stream, collect, &r->err));
    return suppress ? r->stream->device->frame->suppress(r->stream, suppress, &r->err) : FV_OK;
}

static fv_candidate_lists lists_at(int32_t *memory, int capacity)
{
    return (fv_candidate_lists){memory, memory + 1, 1, capacity};
}

/* Boxes of up to `size` of the picture a side. A quarter of the rows become candidates. */
static fv_status time_boxes(rig *r, int rows, float size, int most)
{
    const float *noise = r->buffers[NOISE];
    const fv_collect_job collect = {rows,
                                    {noise, FV_F32, 0, CLASSES, 1},
                                    CLASSES,
                                    1,
                                    CLASSES,
                                    .threshold = 0.9857f,
                                    .boxes = {noise + (int64_t)rows * CLASSES, FV_F32, 0, 4, 1},
                                    .box_kind = FV_BOX_CENTRE,
                                    .gain = {1, 1, size, size},
                                    .out = lists_at(r->buffers[CANDIDATES], rows)};
    const fv_suppress_job suppress = {collect.out, lists_at(r->buffers[OUTPUT], most), 0.45f,
                                      .any_class = true, .scratch = r->buffers[SCRATCH]};
    if (fv_suppress_scratch(r->stream->device, &suppress) > BUFFER_BYTES)
        return fv_out_of_memory(&r->err);

    int32_t counts[2];
    FV_TRY(detect(r, &collect, NULL));
    FV_TRY(r->stream->ops->copy(r->stream, FV_TO_HOST, &counts[0], collect.out.counts, 4, &r->err));
    FV_TRY(detect(r, &collect, &suppress));
    FV_TRY(
        r->stream->ops->copy(r->stream, FV_TO_HOST, &counts[1], suppress.out.counts, 4, &r->err));
    FV_TRY(r->stream->ops->wait(r->stream, &r->err));

    char label[100];
    snprintf(label, sizeof label, "collect %d of %d rows", counts[0], rows);
    TIME(r, label, detect(r, &collect, NULL));
    snprintf(label, sizeof label, "  and suppress them to %d", counts[1]);
    TIME(r, label, detect(r, &collect, &suppress));
    return FV_OK;
}

static fv_status measure(rig *r, fv_device *device)
{
    static float noise[BUFFER_BYTES / sizeof(float)];
    for (size_t i = 0; i < FV_COUNT(noise); i++)
        noise[i] = (float)drand48();
    FV_TRY(device->ops->create_stream(device, &r->stream, &r->err));
    for (int i = 0; i < BUFFERS; i++)
        FV_TRY(device->ops->allocate(device, BUFFER_BYTES, &r->buffers[i], &r->err));
    FV_TRY(device->ops->upload(device, r->buffers[NOISE], noise, sizeof noise, &r->err));

    printf("%s\n", device->name);
    FV_TRY(time_pixels(r));
    for (int rows = 400; rows < 80000; rows *= 14) {
        FV_TRY(time_boxes(r, rows, 0.05f, 1000));
        FV_TRY(time_boxes(r, rows, 0.9f, 1000));
    }
    return FV_OK;
}

int main(int argc, char **argv)
{
    if (argc != 2 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "cuda") != 0)) {
        fprintf(stderr, "usage: %s cpu|cuda\n", argv[0]);
        return 2;
    }
    rig r = {0};
    fv_device *device = NULL;
    fv_status status = strcmp(argv[1], "cpu") == 0 ? fv_cpu_open(0, &device, &r.err)
                                                   : fv_cuda_open(0, &device, &r.err);
    if (status == FV_OK)
        status = measure(&r, device);
    if (status != FV_OK)
        fprintf(stderr, "%s\n", r.err.message);
    if (r.stream)
        r.stream->ops->destroy(r.stream);
    for (int i = 0; i < BUFFERS && r.buffers[i]; i++)
        device->ops->free(device, r.buffers[i]);
    if (device)
        device->ops->close(device);
    return status != FV_OK;
}
