#include <stdio.h>

#include "command.h"
#include "common/report.h"
#include "fovea/report.h"
#include "inputs.h"
#include "network.h"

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

static fv_status verify_network(const network *net, const text_list *operands, fv_error *err)
{
    char *text;
    TRY(compare(net, &(text_list){operands->items + 1, operands->count - 1}, &text, err));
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

static fv_status verify(const text_list *operands, fv_error *err)
{
    return with_network(verify_network, operands, err);
}

const command verify_command = {
    .name = "verify",
    .summary = "Compare each layer with the plain reference",
    .usage = "MODEL [[NAME=]INPUT.npy ...] [--json]",
    .example = "fovea verify model.onnx x.npy --device cuda --precision fp16",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {&verify_flags, &shape_flags, &model_flags, &engine_flags},
    .run = verify,
};
