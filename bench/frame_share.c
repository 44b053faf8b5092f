/*
 * Times a task on the CPU from a frame to its result, and says how much of that is not the network.
 * The linker routes the network's launch through here, so both times come from the same runs.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "fovea/fovea.h"

enum {
    RUNS = 9
};

static double network_seconds;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
fv_status __real_fv_context_launch(fv_context *context, fv_error *err);
fv_status __wrap_fv_context_launch(fv_context *context, fv_error *err);

fv_status __wrap_fv_context_launch(fv_context *context, fv_error *err)
{
    const double start = fv_now();
    const fv_status status = __real_fv_context_launch(context, err);
    network_seconds += fv_now() - start;
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double seconds[RUNS])
{
    qsort(seconds, RUNS, sizeof *seconds, ascending);
    return seconds[RUNS / 2];
}

static fv_status measure(fv_task *task, const fv_image *frame, fv_error *err)
{
    double inside[RUNS], outside[RUNS];
    for (int run = -1; run < RUNS; run++) {
        fv_result *result;
        network_seconds = 0;
        const double start = fv_now();
        FV_TRY(fv_task_run(task, &frame, NULL, 1, &result, err));
        fv_result_destroy(result);
        if (run >= 0) {
            outside[run] = fv_now() - start - network_seconds;
            inside[run] = network_seconds;
        }
    }
    const double network = median(inside), rest = median(outside);
    printf("%dx%d: network %.2f ms, all else %.2f ms, which is %.1f%%\n",
           fv_image_frame(frame)->width, fv_image_frame(frame)->height, 1e3 * network, 1e3 * rest,
           100 * rest / (network + rest));
    return FV_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL PHOTO\n", argv[0]);
        return 2;
    }
    const fv_engine_options engine = {.size = sizeof engine, .device = "cpu"};
    const fv_task_options options = {.size = sizeof options, .engine = &engine};
    fv_error err;
    fv_model *model = NULL;
    fv_task *task = NULL;
    fv_image *frame = NULL;
    const bool ok = fv_model_load(argv[1], NULL, &model, &err) == FV_OK &&
                    fv_task_create(model, &options, &task, &err) == FV_OK &&
                    fv_image_load(argv[2], &frame, &err) == FV_OK &&
                    measure(task, frame, &err) == FV_OK;
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    fv_image_destroy(frame);
    fv_task_destroy(task);
    fv_model_destroy(model);
    return ok ? 0 : 1;
}
