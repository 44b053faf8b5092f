#include "job.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "gpu.h"

enum {
    BLOCK_THREADS = 128,
    MOST_GRID_ROWS = 65535,
    FARTHEST = 1 << 30 /* of a coordinate, so that differences fit an int */
};

static int clip(double x, int size)
{
    return x > 0 ? (int)fmin(x, size) : 0;
}

void job_cover(pixel_job *job, double left, double top, double width, double height)
{
    job->left = clip(left, job->out.width);
    job->top = clip(top, job->out.height);
    job->right = clip(left + width, job->out.width);
    job->bottom = clip(top + height, job->out.height);
}

static fv_status launch(const pixel_job *job, void *stream, fv_error *err)
{
    const unsigned blocks = (job->right - job->left + BLOCK_THREADS - 1) / BLOCK_THREADS;
    const unsigned rows = clip(job->bottom - job->top, MOST_GRID_ROWS);
    const void *params = job;
    TRY(GPU_CALL(
        cuLaunchKernel(gpu.kernel, blocks, rows, 1, BLOCK_THREADS, 1, 1, 0, stream, &params, NULL),
        "run an image operation", err));
    return fvc_stream_synchronize(stream, err);
}

/* Mapped memory for an input that lies out of the job's reach. It is slow to get, and so kept. */
typedef struct porter {
    void *memory;
    size_t size;
} porter;

static fv_status carry(porter *self, fvc_picture *input, void *stream, fv_error *err)
{
    size_t size = 0;
    if (!input->data)
        return FV_OK;
    TRY(fvc_picture_bytes(input, &size, err));
    if (size > self->size) {
        fvc_release(self->memory);
        self->size = 0;
        TRY(fvc_allocate(size, true, &self->memory, err));
        self->size = size;
    }
    TRY(fvc_copy(self->memory, input->data, size, stream, err));
    input->data = self->memory;
    return FV_OK;
}

static fv_status run_in_place(const pixel_job *job, bool on_gpu, void *stream, fv_error *err)
{
    if (on_gpu)
        return launch(job, stream, err);
    TRY(fvc_stream_synchronize(stream, err));
    job_run_on_host(job);
    return FV_OK;
}

static fv_status run_with_porters(pixel_job *job, bool on_gpu, void *stream, fv_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static porter porters[2];
    pthread_mutex_lock(&lock);
    fv_status status = carry(&porters[0], &job->in, stream, err);
    if (status == FV_OK)
        status = carry(&porters[1], &job->palette, stream, err);
    if (status == FV_OK)
        status = run_in_place(job, on_gpu, stream, err);
    pthread_mutex_unlock(&lock);
    return status;
}

static fv_status check_job(const pixel_job *job, fv_error *err)
{
    size_t bytes = 0;
    TRY(check_picture(&job->out, &bytes, err));
    if (job->kind < JOB_RECT)
        TRY(check_picture(&job->in, &bytes, err));
    if (job->kind == JOB_PAINT_GRID)
        TRY(check_picture(&job->palette, &bytes, err));
    if (labs(job->x) > FARTHEST || labs(job->y) > FARTHEST)
        return FAIL(err, FV_ERR_ARGUMENT, "(%d, %d) is too far from the image", job->x, job->y);

    const fvc_format format = job->out.format;
    const bool converts = job->kind == JOB_COPY && job->x == 0 && job->y == 0 &&
                          job->in.width == job->out.width && job->in.height == job->out.height;
    if (is_bayer(format) || (is_yuv(format) && !converts))
        return FAIL(err, FV_ERR_UNSUPPORTED, "this operation cannot write %s",
                    fvc_format_name(format));
    return FV_OK;
}

static bool lies_in(const fvc_picture *picture, reach place)
{
    return picture->data && reach_of(picture->data) == place;
}

fv_status job_run(pixel_job *job, void *stream, fv_error *err)
{
    TRY(check_job(job, err));
    if (job->left >= job->right || job->top >= job->bottom)
        return FV_OK;
    const bool on_gpu = reach_of(job->out.data) != REACH_HOST;
    const reach too_far = on_gpu ? REACH_HOST : REACH_GPU;
    if (lies_in(&job->in, too_far) || lies_in(&job->palette, too_far))
        return run_with_porters(job, on_gpu, stream, err);
    return run_in_place(job, on_gpu, stream, err);
}
