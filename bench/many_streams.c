/*
 * Pushes 16 streams of 720p NV12 frames, in memory that the device reads at full speed, through a
 * pipeline to boxes. Every frame's order is checked, and its result against that of a run alone.
 */
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "fovea/fovea.h"

enum {
    STREAMS = 16,
    PICTURES = 2, /* that each stream shows in turn */
    WIDTH = 1280,
    HEIGHT = 720,
    MAX_SAMPLES = 1 << 16,
};

/* FP16 sums in another order at each batch size. */
#define SCORE_TOLERANCE 0.02f
#define BOX_TOLERANCE 4.0f

typedef struct stream {
    fv_image *pictures[PICTURES];
    fv_result *alone[PICTURES];
    fv_source *source;
    pthread_t thread;
    sem_t credit; /* frames that may yet be under way */
    int64_t delivered;
    size_t sample_count;
    double delays[MAX_SAMPLES];
} stream;

static stream streams[STREAMS];
static double seconds = 1;
static _Atomic double began;
static _Atomic int64_t counted;

/* A window of the photo that differs with `shift`, in BT.601. */
static void paint(const fv_frame *photo, int shift, const fv_frame *to)
{
    for (int y = 0; y < HEIGHT; y++) {
        const uint8_t *row = photo->planes[0] + y * photo->height / HEIGHT * photo->strides[0];
        for (int x = 0; x < WIDTH; x++) {
            const uint8_t *p = row + 3 * ((x + shift) % WIDTH * photo->width / WIDTH);
            uint8_t *chroma = to->planes[1] + y / 2 * to->strides[1] + x / 2 * 2;
            to->planes[0][y * to->strides[0] + x] = 16 + (66 * p[0] + 129 * p[1] + 25 * p[2]) / 256;
            chroma[0] = (32768 - 38 * p[0] - 74 * p[1] + 112 * p[2]) / 256;
            chroma[1] = (32768 + 112 * p[0] - 94 * p[1] - 18 * p[2]) / 256;
        }
    }
}

static fv_status prepare(fv_task *task, const fv_image *photo, fv_error *err)
{
    size_t boxes = 0;
    for (int i = 0; i < STREAMS * PICTURES; i++) {
        fv_image **picture = &streams[i % STREAMS].pictures[i / STREAMS];
        fv_result **alone = &streams[i % STREAMS].alone[i / STREAMS];
        FV_TRY(fv_task_create_image(task, WIDTH, HEIGHT, FV_PIXEL_NV12, picture, err));
        paint(fv_image_frame(photo), 37 * i, fv_image_frame(*picture));
        FV_TRY(fv_task_run(task, (const fv_image *const *)picture, NULL, 1, alone, err));
        if (!fv_result_count(*alone))
            return fv_fail(err, FV_ERR_ARGUMENT, "the model finds nothing to check in the photo");
        boxes += fv_result_count(*alone);
    }
    printf("%s, %d streams of %dx%d NV12, %.1f boxes a frame\n",
           fv_engine_device(fv_task_engine(task)), STREAMS, WIDTH, HEIGHT,
           (double)boxes / (STREAMS * PICTURES));
    return FV_OK;
}

static bool has_match(const fv_result *result, const fv_finding *wanted)
{
    for (size_t i = 0; i < fv_result_count(result); i++) {
        const fv_finding *found = fv_result_finding(result, i);
        bool is_near = fabsf(found->score - wanted->score) <= SCORE_TOLERANCE;
        for (int side = 0; side < 4; side++)
            is_near &= fabsf(found->box[side] - wanted->box[side]) <= BOX_TOLERANCE;
        if (is_near && found->class_id == wanted->class_id)
            return true;
    }
    return false;
}

/* Rounding may move a box over the threshold, or swap two that suppress each other. */
static bool agrees(const fv_result *result, const fv_result *alone)
{
    size_t matches = 0;
    for (size_t i = 0; i < fv_result_count(alone); i++)
        matches += has_match(result, fv_result_finding(alone, i));
    return 2 * matches >= fv_result_count(alone);
}

static fv_status check(void *user, const fv_sample *sample, fv_error *err)
{
    (void)user;
    stream *self = &streams[sample->stream];
    const double now = fv_now();
    if (sample->frame != self->delivered++ ||
        !agrees(sample->result, self->alone[sample->frame % PICTURES]))
        return fv_fail(err, FV_ERR_SHAPE, "frame %jd of stream %d is out of order, or wrong",
                       (intmax_t)sample->frame, sample->stream);
    if (now >= began && now < began + seconds) {
        counted++;
        if (self->sample_count < MAX_SAMPLES)
            self->delays[self->sample_count++] = now - sample->time;
    }
    sem_post(&self->credit);
    return FV_OK;
}

static void keep(void *user, fv_image *image)
{
    (void)user, (void)image;
}

static void *push_frames(void *user)
{
    stream *self = user;
    for (int64_t frame = 0;; frame++) {
        sem_wait(&self->credit);
        if (fv_source_push(self->source, self->pictures[frame % PICTURES], fv_now(), keep, NULL,
                           NULL) != FV_OK)
            return NULL;
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef struct trial {
    int batch, streams;
    int depth; /* frames of a stream that may be under way */
} trial;

static void report(trial setup, double batch)
{
    static double delays[STREAMS * MAX_SAMPLES];
    size_t count = 0;
    for (int i = 0; i < setup.streams; i++)
        for (size_t j = 0; j < streams[i].sample_count; j++)
            delays[count++] = streams[i].delays[j];
    qsort(delays, count, sizeof *delays, ascending);
    printf("%5d %7d %9d %10.1f %9.0f %10.3f %7.3f\n", setup.batch, setup.streams, setup.depth,
           batch, (double)counted / seconds, 1e3 * delays[count / 2],
           1e3 * delays[count * 99 / 100]);
    fflush(stdout);
}

/* The clock starts once the plans are made, which shows as a steady flow of frames. */
static fv_status observe(fv_pipeline *pipeline, fv_stream_stats *stats, fv_error *err)
{
    const int64_t settling_frames = 8;
    fv_status status = FV_ERR_TIMEOUT;
    while (status == FV_ERR_TIMEOUT && stats->frames < settling_frames) {
        status = fv_pipeline_wait(pipeline, 0.05, err);
        fv_pipeline_get_stats(pipeline, 0, stats);
    }
    began = fv_now() + seconds / 4;
    if (status == FV_ERR_TIMEOUT)
        status = fv_pipeline_wait(pipeline, seconds * 1.25, err);
    fv_pipeline_get_stats(pipeline, 0, stats);
    return status == FV_ERR_TIMEOUT ? FV_OK : status;
}

static fv_status drive(fv_pipeline *pipeline, trial setup, fv_error *err)
{
    /* Live, as cameras are, but with room for all that is pushed, so that none is dropped. */
    const fv_stream_options options = {.size = sizeof options, .buffers = setup.depth};
    for (stream *self = streams; self < streams + setup.streams; self++) {
        FV_TRY(fv_source_create("camera", true, &options, &self->source, err));
        FV_TRY(fv_pipeline_add(pipeline, self->source, NULL, 0, err));
        self->delivered = 0;
        self->sample_count = 0;
        sem_init(&self->credit, 0, (unsigned)setup.depth);
    }
    began = INFINITY;
    counted = 0;
    FV_TRY(fv_pipeline_start(pipeline, err));
    for (stream *self = streams; self < streams + setup.streams; self++)
        if (pthread_create(&self->thread, NULL, push_frames, self) != 0)
            abort();

    fv_stream_stats stats = {sizeof stats};
    const fv_status status = observe(pipeline, &stats, err);
    fv_pipeline_stop(pipeline);
    for (stream *self = streams; self < streams + setup.streams; self++) {
        sem_post(&self->credit);
        pthread_join(self->thread, NULL);
    }
    FV_TRY(status);
    FV_TRY(fv_pipeline_wait(pipeline, FV_FOREVER, err));
    report(setup, stats.batch);
    return FV_OK;
}

static fv_status measure(fv_task *task, fv_error *err)
{
    /* At full load, and then with nothing ahead of a batch, which gives the least delay. */
    static const trial trials[] = {{16, STREAMS, 4}, {4, STREAMS, 1}, {1, STREAMS, 1},
                                   {16, 16, 1},      {4, 4, 1},       {1, 1, 1}};
    puts("batch streams under way mean batch  frames/s  median ms  p99 ms");
    fv_status status = FV_OK;
    for (size_t i = 0; i < sizeof trials / sizeof *trials && status == FV_OK; i++) {
        const fv_pipeline_options options = {
            .size = sizeof options, .batch = trials[i].batch, .deliver = check};
        fv_pipeline *pipeline = NULL;
        FV_TRY(fv_pipeline_create(&task, 1, &options, &pipeline, err));
        status = drive(pipeline, trials[i], err);
        fv_pipeline_destroy(pipeline);
        for (int j = 0; j < trials[i].streams; j++) {
            fv_source_destroy(streams[j].source);
            streams[j].source = NULL;
        }
    }
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 5 || (argc == 5 && !((seconds = strtod(argv[4], NULL)) > 0))) {
        fprintf(stderr, "usage: %s MODEL PHOTO [DEVICE [SECONDS]]\n", argv[0]);
        return 2;
    }
    const fv_engine_options engine = {.size = sizeof engine, .device = argc > 3 ? argv[3] : NULL};
    const fv_task_options options = {
        .size = sizeof options, .kind = FV_TASK_DETECT, .engine = &engine};
    fv_error err;
    fv_model *model = NULL;
    fv_task *task = NULL;
    fv_image *photo = NULL;
    const bool ok = fv_model_load(argv[1], NULL, &model, &err) == FV_OK &&
                    fv_task_create(model, &options, &task, &err) == FV_OK &&
                    fv_image_load(argv[2], &photo, &err) == FV_OK &&
                    prepare(task, photo, &err) == FV_OK && measure(task, &err) == FV_OK;
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    for (int i = 0; i < STREAMS * PICTURES; i++) {
        fv_result_destroy(streams[i % STREAMS].alone[i / STREAMS]);
        fv_image_destroy(streams[i % STREAMS].pictures[i / STREAMS]);
    }
    fv_image_destroy(photo);
    fv_task_destroy(task);
    fv_model_destroy(model);
    return ok ? 0 : 1;
}
