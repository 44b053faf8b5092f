#include "ops/user.h"

#include "ops/support.h"

static fv_tensor as_tensor(const fv_value *value, bool with_data)
{
    if (!value)
        return (fv_tensor){0};
    return (fv_tensor){value->dtype, FV_MEMORY_HOST, value->shape, with_data ? value->data : NULL};
}

static fv_status take_shapes(const fv_node *node, const fv_tensor *outputs, fv_error *err)
{
    for (int i = 0; i < node->output_count; i++) {
        if (!fv_dtype_size(outputs[i].dtype))
            return fv_misfit(err, "its shape function gave output %d no type", i);
        node->outputs[i]->dtype = outputs[i].dtype;
        node->outputs[i]->shape = outputs[i].shape;
    }
    return FV_OK;
}

static fv_status call_user(const fv_node *node, bool to_run, fv_error *err)
{
    const fv_user_attrs *attrs = node->attrs;
    const size_t input_count = (size_t)node->input_count, output_count = (size_t)node->output_count;
    fv_tensor *inputs = calloc(input_count + output_count, sizeof *inputs);
    if (!inputs)
        return fv_out_of_memory(err);
    fv_tensor *outputs = inputs + input_count;
    for (size_t i = 0; i < input_count; i++)
        inputs[i] = as_tensor(node->inputs[i], to_run);
    for (size_t i = 0; to_run && i < output_count; i++)
        outputs[i] = as_tensor(node->outputs[i], true);

    const fv_operator *own = &attrs->definition;
    const fv_operator_call call = {own->user,
                                   inputs,
                                   input_count,
                                   outputs,
                                   output_count,
                                   attrs->attributes,
                                   attrs->attribute_count};
    fv_error said = {.message = "failed"};
    fv_status status = (to_run ? own->run : own->shape)(&call, &said);
    if (status != FV_OK)
        fv_error_set(err, status, "%.*s", (int)sizeof said.message, said.message);
    else if (!to_run)
        status = take_shapes(node, outputs, err);
    free(inputs);
    return status;
}

static fv_status user_shape(const fv_node *node, fv_error *err)
{
    return call_user(node, false, err);
}

static fv_status user_reference(const fv_node *node, fv_error *err)
{
    return call_user(node, true, err);
}

const fv_op_def fv_op_user = {
    .name = "User",
    .max_inputs = FV_ANY_COUNT,
    .max_outputs = FV_ANY_COUNT,
    .attrs_size = sizeof(fv_user_attrs),
    .shape = user_shape,
    .reference = user_reference,
};
