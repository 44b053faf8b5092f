/* A Caffe model is two files: the .caffemodel has the weights, and a prototxt the network. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "formats/caffe/net.h"
#include "formats/format.h"

enum {
    SNIFFED_BYTES = 16384
};

static bool is_prototxt(const fv_source *source)
{
    const size_t size = (size_t)fv_min((int64_t)source->size, SNIFFED_BYTES);
    return !memchr(source->bytes, 0, size) && memmem(source->bytes, size, "layer", 5) &&
           memmem(source->bytes, size, "bottom", 6);
}

/* There is no magic number. The network's name, if any, is followed by its inputs or layers. */
static bool is_caffemodel(const fv_source *source)
{
    /* The first byte of each field's tag. */
    enum {
        NAME = 0x0a,
        OLD_LAYER = 0x12,
        INPUT = 0x1a,
        LAYER = 0xa2
    };
    const uint8_t *bytes = source->bytes;
    const size_t at = source->size > 1 && bytes[0] == NAME && bytes[1] < 0x80 ? 2U + bytes[1] : 0;
    return at < source->size &&
           (bytes[at] == OLD_LAYER || bytes[at] == INPUT || bytes[at] == LAYER);
}

static bool recognises(const fv_source *source)
{
    return source->options->prototxt || source->options->random_weights || is_caffemodel(source) ||
           is_prototxt(source);
}

/* Sets `*out` to NAME.prototxt or deploy.prototxt, if either lies beside the weights. */
static fv_status find_prototxt(const char *weights, fv_arena *scratch, const char **out,
                               fv_error *err)
{
    const char *slash = strrchr(weights, '/');
    const char *name = slash ? slash + 1 : weights;
    const char *dot = strrchr(name, '.');
    const char *const candidates[] = {
        fv_arena_printf(scratch, "%.*s.prototxt", (int)(dot ? dot - weights : INT32_MAX), weights),
        fv_arena_printf(scratch, "%.*sdeploy.prototxt", (int)(name - weights), weights),
    };
    for (size_t i = 0; i < FV_COUNT(candidates); i++) {
        if (!candidates[i])
            return fv_out_of_memory(err);
        if (access(candidates[i], F_OK) == 0) {
            fv_log(FV_LOG_INFO, "network: %s (--prototxt changes it)", candidates[i]);
            *out = candidates[i];
            break;
        }
    }
    return FV_OK;
}

static fv_status import_text(const fv_source *text, fv_caffe_weights *weights, fv_model *model,
                             fv_arena *scratch, fv_error *err)
{
    const char *mean_file = text->options->mean_file;
    fv_field *root = NULL;
    FV_TRY(fv_limit_check(&fv_limit_text_bytes, (int64_t)text->size, err, "the prototxt"));
    FV_TRY(fv_prototxt_parse((const char *)text->bytes, text->size, scratch, &root, err));
    fv_caffe_import_net(model->graph, root, weights, mean_file, scratch);
    model->format = weights->file ? "Caffe" : "Caffe, with random weights";
    fv_model_set_metadata(model, "fovea.usual_channel_order", "bgr");
    fv_model_set_metadata(model, "fovea.usual_scale", "1");
    fv_model_set_metadata(model, "fovea.usual_mean", "104,117,123");
    fv_model_set_metadata(model, "fovea.usual_std", "1");
    /* Tasks must not subtract that usual mean as well. */
    if (mean_file)
        fv_model_set_metadata(
            model, "fovea", "{\"channel_order\": \"bgr\", \"scale\": 1, \"mean\": 0, \"std\": 1}");
    return fv_graph_status(model->graph, err);
}

static fv_status import_both(const fv_source *source, fv_caffe_weights *weights, fv_model *model,
                             fv_arena *scratch, fv_error *err)
{
    if (is_prototxt(source))
        return fv_fail(err, FV_ERR_FORMAT,
                       "the file is a Caffe prototxt, which holds no weights; give the .caffemodel "
                       "as the model, and this file with --prototxt");
    FV_TRY(fv_caffe_weights_open(weights, source->bytes, source->size, err));

    const char *path = source->options->prototxt;
    if (!path && source->path)
        FV_TRY(find_prototxt(source->path, scratch, &path, err));
    if (!path)
        return fv_fail(err, FV_ERR_FORMAT,
                       "a .caffemodel holds only weights; give its deploy file with --prototxt");
    fv_bytes file;
    FV_TRY(fv_file_read(path, &fv_limit_text_bytes, &file, err));
    const fv_source text = {file.data, file.size, path, source->options};
    const char *foreign = fv_describe_foreign(&text);
    const fv_status status = foreign ? fv_fail(err, FV_ERR_FORMAT, "the file is %s", foreign)
                                     : import_text(&text, weights, model, scratch, err);
    if (status != FV_OK)
        fv_error_prefix(err, "%s", path);
    free(file.data);
    return status;
}

static fv_status import(const fv_source *source, fv_model *model, fv_error *err)
{
    fv_arena scratch = {0};
    fv_caffe_weights weights = {0};
    const fv_status status = source->options->random_weights
                                 ? import_text(source, &weights, model, &scratch, err)
                                 : import_both(source, &weights, model, &scratch, err);
    fv_caffe_weights_close(&weights);
    fv_arena_free(&scratch);
    return status;
}

const fv_format fv_format_caffe = {recognises, import};
