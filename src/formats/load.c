/* From bytes to a checked model, whatever the format. */
#include <stdlib.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/options.h"
#include "formats/format.h"
#include "graph/size.h"

/* Formats with a magic number come first. */
static const fv_format *const formats[] = {
    &fv_format_engine, &fv_format_safetensors, &fv_format_onnx, &fv_format_uff, &fv_format_caffe,
};

static fv_status import(const fv_source *source, fv_model *model, fv_error *err)
{
    const char *foreign = fv_describe_foreign(source);
    if (foreign)
        return fv_fail(err, FV_ERR_FORMAT, "the file is %s", foreign);
    for (size_t i = 0; i < FV_COUNT(formats); i++)
        if (formats[i]->recognises(source))
            return formats[i]->import(source, model, err);
    return fv_fail(err, FV_ERR_FORMAT,
                   "the file is not a model that Fovea reads: ONNX, Caffe, UFF or a .fovea engine");
}

static fv_status fill_model(const fv_source *source, fv_model *model, fv_error *err)
{
    fv_graph *graph = model->graph;
    if (source->path && !(model->path = fv_arena_strdup(&graph->arena, source->path)))
        return fv_out_of_memory(err);
    fv_tally tally = {0};
    graph->tally = &tally;
    const fv_status status = import(source, model, err);
    graph->tally = NULL;
    FV_TRY(status);
    FV_TRY(fv_graph_status(graph, err));
    graph->layer = graph->layer_type = NULL;
    if (source->options->output_count)
        FV_TRY(fv_choose_outputs(graph, source->options, err));
    if (graph->output_count == 0)
        return fv_fail(err, FV_ERR_FORMAT, "the model has no outputs");

    fv_graph_prune(graph);
    FV_TRY(fv_report_refusals(graph, err));
    FV_TRY(fv_graph_verify(graph, err));
    return fv_check_declared_shapes(graph, err);
}

static fv_status load(fv_source source, fv_model **out, fv_error *err)
{
    fv_model_options options;
    FV_TRY(fv_options_read(source.options, &options, sizeof options, err));
    source.options = &options;
    fv_model *model = fv_model_create();
    if (!model)
        return fv_out_of_memory(err);

    const fv_status status = fill_model(&source, model, err);
    if (status == FV_OK) {
        *out = model;
        return FV_OK;
    }
    fv_model_destroy(model);
    if (source.path)
        fv_error_prefix(err, "%s", source.path);
    return status;
}

fv_status fv_model_load(const char *path, const fv_model_options *options, fv_model **out,
                        fv_error *err)
{
    if (out)
        *out = NULL;
    if (!path || !out)
        return fv_fail(err, FV_ERR_ARGUMENT, "fv_model_load: path and out must not be NULL");
    fv_bytes file;
    FV_TRY(fv_file_read(path, &fv_limit_model_bytes, &file, err));
    const fv_status status = load((fv_source){file.data, file.size, path, options}, out, err);
    free(file.data);
    return status;
}

fv_status fv_model_load_memory(const void *bytes, size_t size, const fv_model_options *options,
                               fv_model **out, fv_error *err)
{
    if (out)
        *out = NULL;
    if ((!bytes && size) || !out)
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "fv_model_load_memory: bytes and out must not be NULL");
    FV_TRY(fv_limit_check(&fv_limit_model_bytes, (int64_t)size, err, "the model"));
    return load((fv_source){bytes, size, NULL, options}, out, err);
}
