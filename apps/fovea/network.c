#include "network.h"

#include "common/clock.h"
#include "zoo_cache.h"

static const char *prototxt, *mean_file;
static text_list output_tensors;

const flag_group model_flags = {
    "Model",
    (const flag[]){
        {"--prototxt", "FILE", flag_text, &prototxt, "the deploy file of a .caffemodel"},
        {"--mean-file", "FILE", flag_text, &mean_file, "a Caffe mean image, to subtract"},
        {"--output-tensor", "NAME", flag_texts, &output_tensors,
         "stop at this tensor; may be repeated"},
        {0},
    },
};

fv_status load_model(const char *path, fv_model **out, fv_error *err)
{
    file_path cached;
    if (is_zoo_operand(path)) {
        TRY(zoo_locate(path, &cached, err));
        path = cached.text;
    }
    fv_model_options options = {
        .size = sizeof options,
        .prototxt = prototxt,
        .mean_file = mean_file,
        .outputs = output_tensors.items,
        .output_count = output_tensors.count,
    };
    return fv_model_load(path, &options, out, err);
}

static const char *device;
static int threads, precision, tuning;
static text_list fp32_layers, float_layers;
static bool is_timing_only;

/* Choices are listed in the order of their enums. */
const flag_group engine_flags = {
    "Engine",
    (const flag[]){
        {"--device", "auto|cpu|cuda[:N]", flag_text, &device, "auto is the GPU if there is one"},
        {"--threads", "N", flag_count, &threads, "CPU threads (default: one a core)"},
        {"--precision", "auto|fp32|fp16|int8", flag_choice, &precision,
         "auto is FP32 on the CPU, FP16 on a GPU, or INT8 with scales"},
        {"--fp32-layer", "NAME", flag_texts, &fp32_layers,
         "keep in FP32; * is a wildcard; may be repeated"},
        {"--float-layer", "NAME", flag_texts, &float_layers, "keep out of INT8; likewise"},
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
        .fp32_layers = fp32_layers.items,
        .fp32_layer_count = fp32_layers.count,
        .float_layers = float_layers.items,
        .float_layer_count = float_layers.count,
        .timing_only = is_timing_only,
    };
}

void ignore_results(void)
{
    is_timing_only = true;
}

static fv_status open_network(const char *path, model_change *change, network *net, fv_error *err)
{
    double started = clock_seconds();
    fv_engine_options options = engine_options();
    TRY(load_model(path, &net->model, err));
    if (change)
        TRY(change(&net->model, err));
    TRY(fv_engine_create(net->model, &options, &net->engine, err));
    TRY(fv_context_create(net->engine, &net->context, err));
    net->load_seconds = clock_seconds() - started;
    return FV_OK;
}

fv_status with_network(network_job *job, const text_list *operands, fv_error *err)
{
    return with_changed_network(NULL, job, operands, err);
}

fv_status with_changed_network(model_change *change, network_job *job, const text_list *operands,
                               fv_error *err)
{
    network net = {0};
    fv_status status = open_network(operands->items[0], change, &net, err);
    if (status == FV_OK)
        status = job(&net, operands, err);
    fv_context_destroy(net.context);
    fv_engine_destroy(net.engine);
    fv_model_destroy(net.model);
    return status;
}
