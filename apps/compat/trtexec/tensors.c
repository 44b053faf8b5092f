#include "tensors.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/parse.h"
#include "common/ports.h"
#include "common/report.h"
#include "log.h"
#include "options.h"

static size_t count_of(const fv_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        count *= (size_t)tensor->shape.dims[axis];
    return count;
}

static fv_status allocate(fv_tensor *tensor, fv_error *err)
{
    tensor->data = calloc(count_of(tensor) + 1, fv_dtype_size(tensor->dtype));
    return tensor->data ? FV_OK : OUT_OF_MEMORY(err);
}

/* The type that a list of formats gives tensor `index`: one item for each, or one for all. */
static fv_status choose_type(const text_list *formats, size_t index, size_t count, fv_dtype *dtype,
                             fv_error *err)
{
    static const struct {
        const char *prefix;
        fv_dtype dtype;
    } types[] = {{"fp32:", FV_F32},  {"fp16:", FV_F16}, {"int32:", FV_I32},
                 {"int64:", FV_I64}, {"uint8:", FV_U8}, {"bool:", FV_BOOL}};

    if (formats->count > 1 && formats->count != count)
        return FAIL(err, FV_ERR_ARGUMENT, "%zu formats are given for %zu tensors", formats->count,
                    count);
    const char *format = formats->count ? formats->items[formats->count > 1 ? index : 0] : "";
    if (!strchr(format, ':'))
        return FV_OK;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strncmp(format, types[i].prefix, strlen(types[i].prefix)) == 0) {
            *dtype = types[i].dtype;
            return FV_OK;
        }
    }
    return FAIL(err, FV_ERR_UNSUPPORTED, "Fovea has no input or output format %s", format);
}

static fv_status read_raw(const char *path, const char *name, fv_tensor *tensor, fv_error *err)
{
    TRY(allocate(tensor, err));
    FILE *file = fopen(path, "rb");
    if (!file)
        return FAIL(err, FV_ERR_IO, "cannot open %s: %s", path, strerror(errno));
    size_t size = count_of(tensor) * fv_dtype_size(tensor->dtype);
    size_t got = fread(tensor->data, 1, size, file);
    bool has_more = fgetc(file) != EOF;
    fclose(file);
    if (got < size || has_more)
        return FAIL(err, FV_ERR_FORMAT, "%s has %s%zu bytes, but input %s (%s %s) takes %zu", path,
                    has_more ? "more than " : "", got, name, fv_dtype_name(tensor->dtype),
                    format_shape(&tensor->shape).text, size);
    return FV_OK;
}

static fv_status draw_random(fv_dtype dtype, fv_tensor *reals, fv_error *err)
{
    reals->dtype = FV_F32;
    TRY(allocate(reals, err));
    unsigned short state[3] = {1};
    float *values = reals->data;
    for (size_t i = 0, count = count_of(reals); i < count; i++) {
        double unit = erand48(state);
        if (dtype == FV_F32 || dtype == FV_F16 || dtype == FV_F64)
            values[i] = (float)(2 * unit - 1);
        else if (dtype == FV_BOOL)
            values[i] = unit >= 0.5;
        else
            values[i] = (float)floor(unit * 256) - (dtype == FV_U8 ? 0 : 128);
    }
    return FV_OK;
}

static fv_status make_input(const session *self, size_t index, fv_tensor *input, fv_error *err)
{
    const fv_port *port = fv_model_input(self->model, index);
    fv_tensor source = {.dtype = port->dtype, .shape = self->shapes[index]};
    TRY(choose_type(&given.input_formats, index, fv_model_input_count(self->model), &source.dtype,
                    err));
    if (source.dtype != port->dtype)
        log_warning("Input %s is converted once, and its copies are timed as %s", port->name,
                    fv_dtype_name(port->dtype));

    const char *path = find_value(&given.load_inputs, port->name);
    if (path)
        log_info("Using values loaded from %s for input %s", path, port->name);
    else
        log_info("Using random values for input %s", port->name);
    fv_status status =
        path ? read_raw(path, port->name, &source, err) : draw_random(port->dtype, &source, err);
    if (status == FV_OK)
        status = fv_tensor_convert(&source, port->dtype, input, err);
    free(source.data);
    return status;
}

static fv_status check_output_formats(const fv_model *model, fv_error *err)
{
    for (size_t i = 0; i < fv_model_output_count(model); i++) {
        const fv_port *port = fv_model_output(model, i);
        fv_dtype own = port->dtype ? port->dtype : FV_F32, asked = own;
        TRY(choose_type(&given.output_formats, i, fv_model_output_count(model), &asked, err));
        if (asked != own)
            log_warning("Output %s stays %s", port->name, fv_dtype_name(own));
    }
    return FV_OK;
}

fv_status make_inputs(const session *self, fv_tensor **out, fv_error *err)
{
    size_t count = fv_model_input_count(self->model);
    if (!(*out = calloc(count + 1, sizeof **out)))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < given.load_inputs.count; i++) {
        pair item = split_pair(given.load_inputs.items[i]);
        if (!memchr(item.name, '*', (size_t)item.name_length))
            TRY(find_input(self->model, item.name, (size_t)item.name_length, &(size_t){0}, err));
    }
    for (size_t i = 0; i < count; i++)
        TRY(make_input(self, i, &(*out)[i], err));
    return check_output_formats(self->model, err);
}

void free_inputs(const session *self, fv_tensor *inputs)
{
    for (size_t i = 0; inputs && i < fv_model_input_count(self->model); i++)
        fv_free(inputs[i].data);
    free(inputs);
}

static void dump_output(const char *name, const fv_tensor *reals)
{
    log_info("%s: (%s)", name, format_shape(&reals->shape).text);
    log_begin();
    for (size_t i = 0, count = count_of(reals); i < count; i++)
        printf(i ? " %g" : "%g", ((const double *)reals->data)[i]);
    putchar('\n');
}

/* JSON has no infinity or NaN, so those become null. */
static json_t *output_as_json(const char *name, const fv_tensor *reals)
{
    json_t *values = json_array();
    for (size_t i = 0, count = count_of(reals); i < count; i++) {
        double value = ((const double *)reals->data)[i];
        if (json_array_append_new(values, isfinite(value) ? json_real(value) : json_null()) != 0) {
            json_decref(values);
            return NULL;
        }
    }
    return json_pack("{s:s, s:s, s:o}", "name", name, "dimensions",
                     format_shape(&reals->shape).text, "values", values);
}

static fv_status report_output(const session *self, size_t index, json_t *exported, fv_error *err)
{
    const char *name = fv_model_output(self->model, index)->name;
    fv_tensor output, reals;
    TRY(fv_context_output(self->context, index, FV_MEMORY_HOST, &output, err));
    TRY(fv_tensor_convert(&output, FV_F64, &reals, err));
    if (given.dump_output)
        dump_output(name, &reals);
    bool failed =
        given.export_output && json_array_append_new(exported, output_as_json(name, &reals));
    fv_free(reals.data);
    return failed ? FAIL(err, FV_ERR_MEMORY, "cannot put output %s into JSON", name) : FV_OK;
}

fv_status report_outputs(const session *self, fv_error *err)
{
    if (!given.dump_output && !given.export_output)
        return FV_OK;
    if (given.dump_output)
        log_info("Output Tensors:");
    json_t *exported = json_array();
    fv_status status = FV_OK;
    for (size_t i = 0; status == FV_OK && i < fv_model_output_count(self->model); i++)
        status = report_output(self, i, exported, err);
    if (status == FV_OK && given.export_output)
        status = report_save(given.export_output, exported, err);
    json_decref(exported);
    return status;
}
