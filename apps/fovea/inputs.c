#include "inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/parse.h"
#include "common/ports.h"
#include "task_flags.h"

static text_list shape_arguments;
static int batch;

static const char *shape_name_end(const char *argument)
{
    return strrchr(argument, '=');
}

static const char *dimensions_in(const char *argument)
{
    return shape_name_end(argument) ? shape_name_end(argument) + 1 : argument;
}

fv_task_options shaped_task_options(const fv_model *model)
{
    if (fv_model_input_count(model) == 1 && shape_arguments.count)
        set_task_setting("shape", dimensions_in(shape_arguments.items[0]));
    return task_options(FV_TASK_AUTO);
}

static fv_status flag_shape(const flag *self, const char *text, fv_error *err)
{
    fv_shape shape;
    if (!parse_shape(dimensions_in(text), &shape))
        return flag_refuse(self, "dimensions such as 1x3x480x640", text, err);
    return flag_texts(self, text, err);
}

const flag_group shape_flags = {
    "Shapes",
    (const flag[]){
        {"--shape", "[NAME=]1x3x480x640", flag_shape, &shape_arguments,
         "an input's shape; may be repeated"},
        {"--batch", "N", flag_count, &batch, "the first dimension of every input"},
        {0},
    },
};

/* Finds the '=' that ends an argument's name. NULL if it has no name. */
typedef const char *name_end_fn(const char *argument);

static const char *file_name_end(const char *argument)
{
    return access(argument, F_OK) == 0 ? NULL : strchr(argument, '=');
}

static fv_status assign_named(const fv_model *model, const char *argument, const char *equals,
                              const char **values, fv_error *err)
{
    size_t index;
    TRY(find_input(model, argument, (size_t)(equals - argument), &index, err));
    if (values[index])
        return FAIL(err, FV_ERR_ARGUMENT, "input '%s' is given twice",
                    fv_model_input(model, index)->name);
    values[index] = equals + 1;
    return FV_OK;
}

/* Sets `values[i]` for each input i that the arguments give. Named ones choose first. */
static fv_status assign(const fv_model *model, const text_list *arguments, name_end_fn *name_end,
                        const char **values, fv_error *err)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *equals = name_end(arguments->items[i]);
        if (equals)
            TRY(assign_named(model, arguments->items[i], equals, values, err));
    }
    size_t count = fv_model_input_count(model), next = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        if (name_end(arguments->items[i]))
            continue;
        while (next < count && values[next])
            next++;
        if (next == count)
            return FAIL(err, FV_ERR_SHAPE, "'%s' is one too many: the model has %zu input%s",
                        arguments->items[i], count, count == 1 ? "" : "s");
        values[next] = arguments->items[i];
    }
    return FV_OK;
}

static fv_shape choose_shape(fv_shape shape, const char *argument)
{
    if (argument)
        parse_shape(argument, &shape);
    if (shape.rank > 0 && (batch || shape.dims[0] == FV_FREE_DIM))
        shape.dims[0] = batch ? batch : 1;
    return shape;
}

bool shapes_are_known(const fv_model *model)
{
    bool is_fixed = true;
    for (size_t i = 0; i < fv_model_input_count(model); i++) {
        fv_shape shape = choose_shape(fv_model_input(model, i)->shape, NULL);
        is_fixed &= first_free_axis(&shape) < 0;
    }
    return is_fixed || shape_arguments.count || batch;
}

static fv_status choose_shapes(const fv_model *model, const char **arguments, fv_shape *shapes,
                               fv_error *err)
{
    TRY(assign(model, &shape_arguments, shape_name_end, arguments, err));
    for (size_t i = 0; i < fv_model_input_count(model); i++) {
        const fv_port *port = fv_model_input(model, i);
        shapes[i] = choose_shape(port->shape, arguments[i]);
        if (first_free_axis(&shapes[i]) >= 0)
            return FAIL(err, FV_ERR_SHAPE,
                        "input '%s' has a free shape (%s); choose one with --shape", port->name,
                        format_shape(&port->shape).text);
    }
    return FV_OK;
}

fv_status prepare_shapes(const fv_model *model, fv_context *context, fv_error *err)
{
    size_t count = fv_model_input_count(model);
    const char **arguments = calloc(count + 1, sizeof *arguments);
    fv_shape *shapes = calloc(count + 1, sizeof *shapes);
    fv_status status =
        arguments && shapes ? choose_shapes(model, arguments, shapes, err) : OUT_OF_MEMORY(err);
    if (status == FV_OK)
        status = fv_context_prepare(context, shapes, count, err);
    free(shapes);
    free(arguments);
    return status;
}

static fv_status load_files(const fv_model *model, const text_list *arguments, const char **paths,
                            tensor_list *tensors, fv_error *err)
{
    TRY(assign(model, arguments, file_name_end, paths, err));
    for (size_t i = 0; i < fv_model_input_count(model); i++) {
        const fv_port *port = fv_model_input(model, i);
        if (!paths[i])
            return FAIL(err, FV_ERR_SHAPE, "no .npy file is given for input '%s' (%s %s)",
                        port->name, fv_dtype_name(port->dtype), format_shape(&port->shape).text);
        TRY(fv_tensor_load(paths[i], &tensors->items[i], err));
        tensors->count++;
    }
    return FV_OK;
}

/* Arrays bring their own shapes, so `shape_flags` can only agree with them. */
static fv_status check_shapes(const fv_model *model, const char **arguments,
                              const tensor_list *tensors, fv_error *err)
{
    TRY(assign(model, &shape_arguments, shape_name_end, arguments, err));
    for (size_t i = 0; i < tensors->count; i++) {
        const fv_shape *held = &tensors->items[i].shape, asked = choose_shape(*held, arguments[i]);
        if (strcmp(format_shape(held).text, format_shape(&asked).text) != 0)
            return FAIL(
                err, FV_ERR_SHAPE, "the array for input '%s' is %s, but the flags ask for %s",
                fv_model_input(model, i)->name, format_shape(held).text, format_shape(&asked).text);
    }
    return FV_OK;
}

fv_status load_inputs(const fv_model *model, const text_list *arguments, tensor_list *out,
                      fv_error *err)
{
    size_t count = fv_model_input_count(model);
    *out = (tensor_list){.items = calloc(count + 1, sizeof *out->items)};
    const char **paths = calloc(count + 1, sizeof *paths);
    const char **shapes = calloc(count + 1, sizeof *shapes);
    fv_status status = paths && shapes && out->items ? load_files(model, arguments, paths, out, err)
                                                     : OUT_OF_MEMORY(err);
    if (status == FV_OK)
        status = check_shapes(model, shapes, out, err);
    free(shapes);
    free(paths);
    return status;
}

void free_tensors(tensor_list *tensors)
{
    for (size_t i = 0; i < tensors->count; i++)
        fv_free(tensors->items[i].data);
    free(tensors->items);
}
