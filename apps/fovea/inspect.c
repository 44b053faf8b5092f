#include <stdio.h>
#include <string.h>

#include "command.h"
#include "fovea/report.h"
#include "inputs.h"
#include "network.h"
#include "plan_text.h"

static bool as_json, shows_plan, as_graph;

static const flag_group inspect_flags = {
    "Report",
    (const flag[]){
        {"--plan", NULL, flag_switch, &shows_plan, "show the kernels that would run it instead"},
        {"--dot", NULL, flag_switch, &as_graph, "print the plan as a Graphviz graph"},
        {"--json", NULL, flag_switch, &as_json, "print one JSON object"},
        {0},
    },
};

static void print_model(const json_t *report)
{
    printf("format      %s\n", report_text(report, "format"));
    print_ports(report);
    printf("parameters  %.0f\n", report_number(report, "parameters"));
    print_scales(report);

    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(report, "operators"), key, value)
        printf("operator    %s x %.0f\n", key, json_number_value(value));
    json_object_foreach(json_object_get(report, "metadata"), key, value) {
        const int most = 72;
        const char *text = json_string_value(value);
        size_t line = strcspn(text, "\n");
        int shown = line < (size_t)most ? (int)line : most;
        printf("metadata    %s: %.*s%s\n", key, shown, text, text[shown] ? " ..." : "");
    }
}

static void print_plan(const json_t *report)
{
    print_plan_summary(report);
    printf("\n%-9s", "type");
    print_step(NULL);

    size_t index;
    const json_t *step;
    json_array_foreach(json_object_get(report, "steps"), index, step) {
        printf("%-9s", report_text(step, "stored_as"));
        print_step(step);
    }
}

/* Frees `text`. */
static fv_status show(char *text, void (*print)(const json_t *), fv_error *err)
{
    console_clear();
    if (as_graph) {
        fputs(text, stdout);
        fv_free(text);
        return FV_OK;
    }
    json_t *report;
    TRY(report_parse(text, &report, err));
    (as_json ? report_print : print)(report);
    json_decref(report);
    return FV_OK;
}

static fv_status inspect_plan(const network *net, const text_list *operands, fv_error *err)
{
    (void)operands;
    TRY(prepare_shapes(net->model, net->context, err));
    char *text;
    TRY(fv_context_inspect(net->context, as_graph ? FV_REPORT_GRAPHVIZ : FV_REPORT_JSON, &text,
                           err));
    return show(text, print_plan, err);
}

static fv_status inspect(const text_list *operands, fv_error *err)
{
    if (as_graph && as_json)
        return FAIL(err, FV_ERR_ARGUMENT, "choose one of --dot and --json");
    ignore_results();
    if (shows_plan || as_graph)
        return with_network(inspect_plan, operands, err);

    fv_model *model;
    TRY(load_model(operands->items[0], &model, err));
    char *text;
    fv_status status = fv_model_inspect(model, &text, err);
    fv_model_destroy(model);
    return status == FV_OK ? show(text, print_model, err) : status;
}

const command inspect_command = {
    .name = "inspect",
    .summary = "Show a model's inputs, outputs and operators, or its plan",
    .usage = "MODEL [--json] [--plan]",
    .example = "fovea inspect model.onnx --plan",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&inspect_flags, &shape_flags, &model_flags, &engine_flags},
    .run = inspect,
};
