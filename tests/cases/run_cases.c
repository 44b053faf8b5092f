/*
 * Runs many small models in one process: run_cases DEVICE FOLDER COUNT.
 *
 * Case N is N.onnx with N.input_0.npy, ... Its results go to N.output_0.npy, ... Each case prints
 * one line, "N STATUS MESSAGE", whose number comes first, so that a crash shows where it was.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "fovea/fovea.h"

typedef struct trial {
    const char *device, *folder;
    long number;
    fv_model *model;
    fv_engine *engine;
    fv_context *context;
    fv_tensor *inputs;
    size_t input_count;
} trial;

static fv_status run(trial *one, fv_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%ld.onnx", one->folder, one->number);
    FV_TRY(fv_model_load(path, NULL, &one->model, err));
    one->inputs = calloc(fv_model_input_count(one->model) + 1, sizeof *one->inputs);
    if (!one->inputs)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < fv_model_input_count(one->model); i++) {
        snprintf(path, sizeof path, "%s/%ld.input_%zu.npy", one->folder, one->number, i);
        FV_TRY(fv_tensor_load(path, &one->inputs[one->input_count++], err));
    }

    const fv_engine_options options = {sizeof options, one->device, 1, FV_PRECISION_FP32,
                                       FV_TUNE_OFF};
    FV_TRY(fv_engine_create(one->model, &options, &one->engine, err));
    FV_TRY(fv_context_create(one->engine, &one->context, err));
    FV_TRY(fv_context_run(one->context, one->inputs, one->input_count, err));
    for (size_t i = 0; i < fv_model_output_count(one->model); i++) {
        fv_tensor output;
        snprintf(path, sizeof path, "%s/%ld.output_%zu.npy", one->folder, one->number, i);
        FV_TRY(fv_context_output(one->context, i, FV_MEMORY_HOST, &output, err));
        FV_TRY(fv_tensor_save(path, &output, err));
    }
    return FV_OK;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: run_cases DEVICE FOLDER COUNT\n", stderr);
        return 2;
    }
    fv_engine *previous = NULL; /* it keeps a GPU open between cases */
    for (long number = 0; number < strtol(argv[3], NULL, 10); number++) {
        printf("%ld ", number);
        fflush(stdout);
        trial one = {argv[1], argv[2], number};
        fv_error err = {0};
        const fv_status status = run(&one, &err);
        for (char *at = strchr(err.message, '\n'); at; at = strchr(at, '\n'))
            *at = ' ';
        printf("%d %s\n", status, status == FV_OK ? "" : err.message);

        for (size_t i = 0; i < one.input_count; i++)
            fv_free(one.inputs[i].data);
        free(one.inputs);
        fv_context_destroy(one.context);
        fv_model_destroy(one.model);
        if (one.engine) {
            fv_engine_destroy(previous);
            previous = one.engine;
        }
    }
    fv_engine_destroy(previous);
    return 0;
}
