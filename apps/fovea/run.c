#include <stdio.h>

#include "command.h"
#include "common/parse.h"
#include "common/paths.h"
#include "fovea/private/file.h"
#include "inputs.h"
#include "network.h"

static text_list input_files;
static const char *output_folder;

static const flag_group run_flags = {
    "Tensors",
    (const flag[]){
        {"--input", "[NAME=]FILE.npy", flag_texts, &input_files, "one for each input", "-i"},
        {"--output-dir", "DIR", flag_text, &output_folder,
         "gets output_0.npy, ... in the model's order", "-o"},
        {0},
    },
};

static file_path output_path(size_t index)
{
    return path_of("%s/output_%zu.npy", output_folder, index);
}

static fv_status save_output(const network *net, size_t index, fv_error *err)
{
    const file_path path = output_path(index);
    fv_tensor output;
    TRY(fv_context_output(net->context, index, FV_MEMORY_HOST, &output, err));
    TRY(fv_tensor_save(path.text, &output, err));
    console_clear();
    printf("%s  %s  %s  %s\n", path.text, fv_model_output(net->model, index)->name,
           fv_dtype_name(output.dtype), format_shape(&output.shape).text);
    return FV_OK;
}

static fv_status infer(const network *net, const text_list *operands, fv_error *err)
{
    (void)operands;
    tensor_list inputs;
    fv_status status = load_inputs(net->model, &input_files, &inputs, err);
    if (status == FV_OK)
        status = fv_context_run(net->context, inputs.items, inputs.count, err);
    free_tensors(&inputs);
    TRY(status);

    TRY(fv_make_folders(output_folder, err));
    const size_t count = fv_model_output_count(net->model);
    for (size_t i = 0; i < count; i++)
        TRY(save_output(net, i, err));
    for (size_t i = count; path_exists(output_path(i).text); i++)
        console_log(FV_LOG_WARNING, "%s was there before, and is no result of this run",
                    output_path(i).text);
    return FV_OK;
}

static fv_status run(const text_list *operands, fv_error *err)
{
    if (!output_folder)
        return FAIL(err, FV_ERR_ARGUMENT, "--output-dir is missing");
    return with_network(infer, operands, err);
}

const command run_command = {
    .name = "run",
    .summary = "Run a model on NumPy arrays",
    .usage = "MODEL --input [NAME=]FILE.npy ... --output-dir DIR",
    .example = "fovea run model.onnx --input x.npy --output-dir out",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&run_flags, &shape_flags, &model_flags, &engine_flags},
    .run = run,
};
