/*
 * Times a task from a frame in host memory to its result, and says how much of that is not the
 * network. The linker routes the network's launch through here, so on the CPU both times come from
 * the same runs. A GPU's launch does not wait, so there the network is then timed alone.
 */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "cuda/cuda.h"
#include "cuda/gpu.h"
#include "engine/context.h"
#include "fovea/fovea.h"

enum {
    CPU_RUNS = 9,
    GPU_RUNS = 199,
};

static double network_seconds;
static fv_context *launched;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
fv_status __real_fv_context_launch(fv_context *context, fv_error *err);
fv_status __wrap_fv_context_launch(fv_context *context, fv_error *err);

fv_status __wrap_fv_context_launch(fv_context *context, fv_error *err)
{
    const double start = fv_now();
    const fv_status status = __real_fv_context_launch(context, err);
    network_seconds += fv_now() - start;
    launched = context;
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *seconds, int count)
{
    qsort(seconds, (size_t)count, sizeof *seconds, ascending);
    return seconds[count / 2];
}

/* Back to back, so that no gap between launches counts as the network's. */
static fv_status time_network_alone(double *seconds, fv_error *err)
{
    fv_stream *stream = fv_context_stream(launched);
    const double start = fv_now();
    for (int run = 0; run < GPU_RUNS; run++)
        FV_TRY(fv_context_launch(launched, err));
    FV_TRY(stream->ops->wait(stream, err));
    *seconds = (fv_now() - start) / GPU_RUNS;
    return FV_OK;
}

static fv_status measure(fv_task *task, const fv_image *frame, fv_error *err)
{
    const char *device = fv_engine_device(fv_task_engine(task));
    const bool is_cpu = strncmp(device, "cpu", 3) == 0;
    const int runs = is_cpu ? CPU_RUNS : GPU_RUNS;
    double inside[GPU_RUNS], outside[GPU_RUNS];
    size_t findings = 0;
    for (int run = -1; run < runs; run++) {
        fv_result *result;
        network_seconds = 0;
        const double start = fv_now();
        FV_TRY(fv_task_run(task, &frame, NULL, 1, &result, err));
        const double whole = fv_now() - start;
        findings = fv_result_count(result);
        fv_result_destroy(result);
        if (run >= 0) {
            inside[run] = is_cpu ? network_seconds : 0;
            outside[run] = whole - inside[run];
        }
    }
    const double second = inside[0] + outside[0];
    double network = median(inside, runs), rest = median(outside, runs);
    if (!is_cpu) {
        FV_TRY(time_network_alone(&network, err));
        rest -= network;
    }
    printf("%s, %dx%d, %zu findings: network %.3f ms, all else %.3f ms, which is %.1f%%\n", device,
           fv_image_frame(frame)->width, fv_image_frame(frame)->height, findings, 1e3 * network,
           1e3 * rest, 100 * rest / (network + rest));
    printf("frame to result %.3f ms; the second frame took %.2f times that\n",
           1e3 * (network + rest), second / (network + rest));
    return FV_OK;
}

/* What the driver says is in use on the whole GPU, by any process. */
static double megabytes_in_use(fv_device *device)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    size_t available = 0, total = 0;
    gpu->driver.cuMemGetInfo(&available, &total);
    return (double)(total - available) / 1e6;
}

static fv_status report_memory(double megabytes, fv_error *err)
{
    char *text = NULL;
    FV_TRY(fv_context_inspect(launched, FV_REPORT_JSON, &text, err));
    json_t *plan = json_loads(text, 0, NULL);
    const double weights = json_number_value(json_object_get(plan, "weight_bytes")) / 1e6;
    const double arena = json_number_value(json_object_get(plan, "arena_bytes")) / 1e6;
    printf("GPU memory beyond the context %.1f MB: weights %.1f, arena %.1f, all else %.1f\n",
           megabytes, weights, arena, megabytes - weights - arena);
    json_decref(plan);
    fv_free(text);
    return FV_OK;
}

/* The photo in memory that the device reads at full speed, stretched to `size` if that is given. */
static fv_status make_frame(const fv_task *task, const fv_image *photo, const char *size,
                            fv_image **out, fv_error *err)
{
    const fv_frame *from = fv_image_frame(photo);
    char *end = NULL;
    const int width = size ? (int)strtol(size, &end, 10) : from->width;
    const int height = !size ? from->height : *end == 'x' ? (int)strtol(end + 1, NULL, 10) : 0;
    FV_TRY(fv_task_create_image(task, width, height, FV_PIXEL_RGB, out, err));

    const fv_frame *to = fv_image_frame(*out);
    for (int64_t y = 0; y < height; y++) {
        const uint8_t *row = from->planes[0] + y * from->height / height * from->strides[0];
        for (int64_t x = 0; x < width; x++)
            memcpy(to->planes[0] + y * to->strides[0] + 3 * x, row + x * from->width / width * 3,
                   3);
    }
    return FV_OK;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 5) {
        fprintf(stderr, "usage: %s MODEL PHOTO [DEVICE [WIDTHxHEIGHT]]\n", argv[0]);
        return 2;
    }
    const fv_engine_options engine = {.size = sizeof engine, .device = argc > 3 ? argv[3] : "cpu"};
    const fv_task_options options = {.size = sizeof options, .engine = &engine};
    /* Opened first, so that the CUDA context is there and nothing else is. */
    fv_device *gpu = NULL;
    if (strcmp(engine.device, "cuda") == 0)
        fv_cuda_open(0, &gpu, NULL);
    const double context_alone = gpu ? megabytes_in_use(gpu) : 0;

    fv_error err;
    fv_model *model = NULL;
    fv_task *task = NULL;
    fv_image *photo = NULL, *frame = NULL;
    const bool ok = fv_model_load(argv[1], NULL, &model, &err) == FV_OK &&
                    fv_task_create(model, &options, &task, &err) == FV_OK &&
                    fv_image_load(argv[2], &photo, &err) == FV_OK &&
                    make_frame(task, photo, argc > 4 ? argv[4] : NULL, &frame, &err) == FV_OK &&
                    measure(task, frame, &err) == FV_OK &&
                    (!gpu || report_memory(megabytes_in_use(gpu) - context_alone, &err) == FV_OK);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    fv_image_destroy(frame);
    fv_image_destroy(photo);
    fv_task_destroy(task);
    fv_model_destroy(model);
    if (gpu)
        gpu->ops->close(gpu);
    return ok ? 0 : 1;
}
