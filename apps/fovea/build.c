#include "calibration.h"
#include "command.h"
#include "common/paths.h"
#include "fovea/private/file.h"
#include "inputs.h"
#include "network.h"
#include "task_flags.h"

static const char *output_path;

static const flag_group build_flags = {
    "Engine file",
    (const flag[]){
        {"--output", "FILE.fovea", flag_text, &output_path, "where to write it", "-o"},
        {0},
    },
};

/* A network that fits no task can still be saved, unless the user was describing it. */
static fv_status describe(const fv_model *model, char **description, fv_error *err)
{
    fv_task_options options = task_options(FV_TASK_AUTO);
    bool is_described = options.config || options.setting_count;
    options = shaped_task_options(model);
    fv_status status = fv_model_describe(model, &options, description, err);
    if (is_described || (status != FV_ERR_SHAPE && status != FV_ERR_UNSUPPORTED))
        return status;
    console_log(FV_LOG_INFO, "saving it with no description: %s", err->message);
    return FV_OK;
}

static fv_status tune(const network *net, fv_error *err)
{
    if (shapes_are_known(net->model))
        return prepare_shapes(net->model, net->context, err);
    console_log(FV_LOG_INFO, "the model has free dimensions, so it is tuned at its first use; "
                             "--shape tunes it now");
    return FV_OK;
}

static fv_status build_engine(const network *net, const text_list *operands, fv_error *err)
{
    (void)operands;
    char *description = NULL;
    TRY(describe(net->model, &description, err));
    fv_status status = tune(net, err);
    if (status == FV_OK)
        status = fv_make_folder_of(output_path, err);
    if (status == FV_OK)
        status = fv_engine_save(net->engine, description, output_path, err);
    fv_free(description);
    return status;
}

static fv_status build(const text_list *operands, fv_error *err)
{
    if (!output_path)
        return FAIL(err, FV_ERR_ARGUMENT, "-o is missing");
    if (is_same_file(output_path, operands->items[0]))
        return FAIL(err, FV_ERR_ARGUMENT, "-o %s would overwrite the model", output_path);
    return with_changed_network(calibrate_as_asked, build_engine, operands, err);
}

const command build_command = {
    .name = "build",
    .summary = "Save a model with its description and tuning as one portable file",
    .usage = "MODEL -o FILE.fovea",
    .example = "fovea build model.onnx --labels labels.txt -o model.fovea",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&build_flags, &calibration_flags, &shape_flags, &input_flags, &decoder_flags,
               &model_flags, &engine_flags},
    .run = build,
};
