#include "network.h"

static const char *prototxt;
static text_list output_tensors;

const flag_group model_flags = {
    "Model",
    (const flag[]){
        {"--prototxt", "FILE", flag_text, &prototxt, "the deploy file of a .caffemodel"},
        {"--output-tensor", "NAME", flag_texts, &output_tensors,
         "stop at this tensor; may be repeated"},
        {0},
    },
};

fv_status load_model(const char *path, fv_model **out, fv_error *err)
{
    fv_model_options options = {
        .size = sizeof options,
        .prototxt = prototxt,
        .outputs = output_tensors.items,
        .output_count = output_tensors.count,
    };
    return fv_model_load(path, &options, out, err);
}

static const char *device;
static int threads, precision, tuning;

/* Choices are listed in the order of their enums. */
const flag_group engine_flags = {
    "Engine",
    (const flag[]){
        {"--device", "auto|cpu|cuda[:N]", flag_text, &device, "auto is the GPU if there is one"},
        {"--threads", "N", flag_count, &threads, "CPU threads (default: one a core)"},
        {"--precision", "auto|fp32|fp16|int8", flag_choice, &precision,
         "auto is FP32 on the CPU and FP16 on a GPU"},
        {"--tune", "fast|off|full", flag_choice, &tuning,
         "time the likely kernels (default), none, or all"},
        {0},
    },
};

fv_engine_options engine_options(void)
{
    return (fv_engine_options){
        .size = sizeof(fv_engine_options),
        .device = device,
        .threads = threads,
        .precision = (fv_precision)precision,
        .tuning = (fv_tuning)tuning,
    };
}
