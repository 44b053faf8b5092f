/*
 * The input is TensorRT's calibration cache. If it is taken, its ranges must make an INT8 engine
 * that runs, and that gives the same bits again from an engine file, which is where we keep ranges.
 * Those files' own ranges are fuzz_engine's business.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "fovea/calibrate.h"
#include "fuzz/small_network.h"

static fv_context *run_in_int8(const fv_model *model, fv_tensor *output)
{
    fv_device *device;
    if (fv_cpu_open(1, &device, NULL) != FV_OK)
        abort();
    fv_context *context = fuzz_run_small(
        device, model, (fv_engine_options){.precision = FV_PRECISION_INT8, .tuning = FV_TUNE_OFF});
    if (fv_context_output(context, 0, FV_MEMORY_HOST, output, NULL) != FV_OK)
        abort();
    return context;
}

static void run_and_reload(const fv_model *model)
{
    fv_tensor first, again;
    fv_context *context = run_in_int8(model, &first);
    void *file;
    size_t size;
    fv_model *loaded;
    if (fv_engine_save_memory(context->engine, NULL, &file, &size, NULL) != FV_OK ||
        fv_model_load_memory(file, size, NULL, &loaded, NULL) != FV_OK)
        abort();
    fv_context *other = run_in_int8(loaded, &again);
    assert(memcmp(first.data, again.data, fv_shape_bytes(&first.shape, first.dtype)) == 0);
    fv_context_destroy(other);
    fv_context_destroy(context);
    fv_model_destroy(loaded);
    fv_free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fv_engine_options engine = {sizeof engine, "cpu", 1};
    const fv_task_options options = {sizeof options, .engine = &engine};
    /* With a sample the drift is measured too, which takes a plan for each layer. */
    const fv_calibration calibration = {sizeof calibration, .cache = fuzz_file("cache", data, size),
                                        .samples = fuzz_small_input(),
                                        .sample_count = size % 8 == 0};
    fv_model *model;
    char *report;
    fv_error err;
    if (fuzz_ok(
            fv_model_calibrate(fuzz_small_network(), &options, &calibration, &model, &report, &err),
            &err))
        run_and_reload(model);
    fv_free(report);
    fv_model_destroy(model);
    return 0;
}
