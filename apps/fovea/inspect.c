#include <stdio.h>

#include "command.h"
#include "common/parse.h"
#include "network.h"

static void print_port(const char *kind, const fv_port *port)
{
    printf("%-7s %s  %s  %s\n", kind, port->name, fv_dtype_name(port->dtype),
           format_shape(&port->shape).text);
}

static fv_status inspect(const text_list *operands, fv_error *err)
{
    fv_model *model;
    TRY(load_model(operands->items[0], &model, err));
    for (size_t i = 0; i < fv_model_input_count(model); i++)
        print_port("input", fv_model_input(model, i));
    for (size_t i = 0; i < fv_model_output_count(model); i++)
        print_port("output", fv_model_output(model, i));
    fv_model_destroy(model);
    return FV_OK;
}

const command inspect_command = {
    .name = "inspect",
    .summary = "Show a model's inputs, outputs and operators",
    .usage = "MODEL [--json]",
    .example = "fovea inspect model.onnx",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&model_flags},
    .run = inspect,
};
