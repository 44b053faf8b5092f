/*
 * Runs a model that has an operator of your own: ScaledTanh, y = alpha tanh(beta x).
 *
 *     example_operator model.onnx input.npy output.npy
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <fovea/fovea.h>

static float attribute(const fv_operator_call *call, const char *name, float otherwise)
{
    for (size_t i = 0; i < call->attribute_count; i++)
        if (strcmp(call->attributes[i].name, name) == 0 && call->attributes[i].count == 1)
            return (float)call->attributes[i].numbers[0];
    return otherwise;
}

static fv_status scaled_tanh_shape(const fv_operator_call *call, fv_error *err)
{
    if (call->input_count != 1 || call->output_count != 1 || call->inputs[0].dtype != FV_F32) {
        snprintf(err->message, sizeof err->message, "takes one float32 tensor and gives one");
        return FV_ERR_SHAPE;
    }
    call->outputs[0].dtype = FV_F32;
    call->outputs[0].shape = call->inputs[0].shape;
    return FV_OK;
}

static fv_status scaled_tanh_run(const fv_operator_call *call, fv_error *err)
{
    (void)err;
    const float alpha = attribute(call, "alpha", 1), beta = attribute(call, "beta", 1);
    const fv_shape *shape = &call->inputs[0].shape;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];

    const float *x = call->inputs[0].data;
    float *y = call->outputs[0].data;
    for (int64_t i = 0; i < count; i++)
        y[i] = alpha * tanhf(beta * x[i]);
    return FV_OK;
}

static const fv_operator scaled_tanh = {
    .size = sizeof(fv_operator),
    .name = "ScaledTanh",
    .shape = scaled_tanh_shape,
    .run = scaled_tanh_run,
};

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s MODEL INPUT.npy OUTPUT.npy\n", argv[0]);
        return 2;
    }
    const fv_operator *const operators[] = {&scaled_tanh};
    const fv_model_options options = {
        .size = sizeof options, .operators = operators, .operator_count = 1};

    fv_model *model = NULL;
    fv_engine *engine = NULL;
    fv_context *context = NULL;
    fv_tensor input = {0}, output;
    fv_error err;
    const bool failed =
        fv_model_load(argv[1], &options, &model, &err) || fv_tensor_load(argv[2], &input, &err) ||
        fv_engine_create(model, NULL, &engine, &err) || fv_context_create(engine, &context, &err) ||
        fv_context_run(context, &input, 1, &err) ||
        fv_context_output(context, 0, FV_MEMORY_HOST, &output, &err) ||
        fv_tensor_save(argv[3], &output, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);

    fv_context_destroy(context);
    fv_engine_destroy(engine);
    fv_free(input.data);
    fv_model_destroy(model);
    return failed;
}
