#include <stdio.h>

#include "command.h"
#include "common/paths.h"
#include "common/report.h"
#include "fovea/report.h"
#include "inputs.h"
#include "network.h"
#include "task_flags.h"

static bool as_json;

static const flag_group verify_flags = {
    "Report",
    (const flag[]){
        {"--json", NULL, flag_switch, &as_json, "print one JSON object"},
        {0},
    },
};

static void print_layers(const json_t *report)
{
    printf("%-9s %-6s %-28s %s\n", "error", "", "kernel", "tensor");
    size_t index;
    const json_t *layer;
    json_array_foreach(json_object_get(report, "layers"), index, layer) {
        if (json_is_number(json_object_get(layer, "error")))
            printf("%-9.1e", report_number(layer, "error"));
        else
            printf("%-9s", "infinite");
        printf(" %-6s %-28s %s\n", json_is_true(json_object_get(layer, "ok")) ? "ok" : "DRIFTS",
               report_text(layer, "tactic"), report_text(layer, "name"));
    }
}

static fv_status compare(const network *net, const text_list *files, char **text, fv_error *err)
{
    if (files->count == 0) {
        TRY(prepare_shapes(net->model, net->context, err));
        return fv_context_verify(net->context, NULL, 0, text, err);
    }
    tensor_list inputs;
    fv_status status = load_inputs(net->model, files, &inputs, err);
    if (status == FV_OK)
        status = fv_context_verify(net->context, inputs.items, inputs.count, text, err);
    free_tensors(&inputs);
    return status;
}

/* Frees `text`, and fails if it tells of a drift. */
static fv_status judge(char *text, fv_error *err)
{
    json_t *report;
    TRY(report_parse(text, &report, err));
    console_clear();
    (as_json ? report_print : print_layers)(report);

    fv_status status = FV_OK;
    double tolerance = report_number(report, "tolerance");
    if (json_is_true(json_object_get(report, "ok")))
        console_log(FV_LOG_INFO, "agrees with the reference within %g", tolerance);
    else
        status = FAIL(err, FV_ERR_OVERFLOW, "'%s' is the first tensor to drift by more than %g",
                      report_text(report, "first_drift"), tolerance);
    json_decref(report);
    return status;
}

static fv_status verify_arrays(const network *net, const text_list *operands, fv_error *err)
{
    char *text;
    TRY(compare(net, &(text_list){operands->items + 1, operands->count - 1}, &text, err));
    return judge(text, err);
}

static fv_status verify_photo(const char *model_path, const char *photo_path, fv_error *err)
{
    fv_model *model;
    TRY(load_model(model_path, &model, err));
    fv_engine_options engine = engine_options();
    fv_task_options options = shaped_task_options(model);
    options.engine = &engine;

    fv_image *image = NULL;
    fv_task *task = NULL;
    char *text;
    fv_status status = fv_image_load(photo_path, &image, err);
    if (status == FV_OK)
        status = fv_task_create(model, &options, &task, err);
    if (status == FV_OK)
        status = fv_task_verify(task, image, &text, err);
    fv_task_destroy(task);
    fv_image_destroy(image);
    fv_model_destroy(model);
    return status == FV_OK ? judge(text, err) : status;
}

static fv_status verify(const text_list *operands, fv_error *err)
{
    if (operands->count == 2 && is_photo_name(operands->items[1]))
        return verify_photo(operands->items[0], operands->items[1], err);
    return with_network(verify_arrays, operands, err);
}

const command verify_command = {
    .name = "verify",
    .summary = "Compare each layer with the plain reference",
    .usage = "MODEL [PHOTO | [NAME=]INPUT.npy ...] [--json]",
    .example = "fovea verify model.onnx photo.jpg --device cuda --precision fp16",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {&verify_flags, &shape_flags, &input_flags, &decoder_flags, &model_flags,
               &engine_flags},
    .run = verify,
};
