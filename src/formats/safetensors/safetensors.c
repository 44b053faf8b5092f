/*
 * Hugging Face checkpoints. The file is a 64-bit length, a JSON index of that length, and the
 * tensors' bytes. It holds no graph, so we build that of the architecture that config.json names.
 */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/limits.h"
#include "formats/format.h"
#include "formats/safetensors/checkpoint.h"

static bool recognises(const fv_source *source)
{
    return source->size > sizeof(uint64_t) && memcmp(source->bytes + 4, "\0\0\0\0{", 5) == 0;
}

static bool read_shape(const json_t *dims, fv_shape *shape)
{
    if (!json_is_array(dims) || json_array_size(dims) > FV_MAX_RANK)
        return false;
    *shape = (fv_shape){.rank = (int)json_array_size(dims)};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = json_integer_value(json_array_get(dims, (size_t)axis));
    return fv_shape_check(shape, NULL) == FV_OK;
}

fv_value *fv_checkpoint_tensor(const fv_checkpoint *self, const char *layer, const char *name)
{
    fv_graph *graph = self->graph;
    const char *key = fv_arena_printf(&graph->arena, "%s.%s", layer, name);
    if (!key)
        return fv_graph_out_of_memory(graph);
    json_t *entry = json_object_get(self->index, key), *dims;
    if (!entry)
        return fv_graph_fail(graph, FV_ERR_FORMAT, "the tensor %s is missing", key);

    const char *type;
    json_int_t begin, end;
    fv_shape shape;
    if (json_unpack(entry, "{ss so s[II]}", "dtype", &type, "shape", &dims, "data_offsets", &begin,
                    &end) != 0 ||
        !read_shape(dims, &shape) || begin < 0 || end < begin)
        return fv_graph_fail(graph, FV_ERR_FORMAT, "the index is corrupt at %s", key);
    if (strcmp(type, "F32") != 0)
        return fv_graph_fail(graph, FV_ERR_UNSUPPORTED, "%s is %s, and only F32 is read", key,
                             type);
    if ((uint64_t)end > self->size || (uint64_t)(end - begin) != fv_shape_bytes(&shape, FV_F32))
        return fv_graph_fail(graph, FV_ERR_FORMAT, "the file is cut or corrupt at %s", key);

    fv_value *value = fv_graph_constant(graph, FV_F32, &shape, self->data + begin);
    fv_graph_name_value(graph, value, key);
    return value;
}

static fv_status read_config(fv_model *model, json_t **out, fv_error *err)
{
    if (!model->path)
        return fv_fail(err, FV_ERR_UNSUPPORTED,
                       "a safetensors file holds only weights; load it by path, so that its "
                       "config.json can be found");
    const char *slash = strrchr(model->path, '/');
    const char *path = fv_arena_printf(&model->graph->arena, "%.*sconfig.json",
                                       slash ? (int)(slash + 1 - model->path) : 0, model->path);
    if (!path)
        return fv_out_of_memory(err);

    fv_bytes text;
    const fv_status status = fv_file_read(path, &fv_limit_text_bytes, &text, err);
    if (status != FV_OK) {
        fv_error_prefix(err, "a safetensors file holds only weights, and needs its config");
        return status;
    }
    const size_t mark = strncmp((const char *)text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    *out = json_loadb((const char *)text.data + mark, text.size - mark, 0, &problem);
    free(text.data);
    if (!*out)
        return fv_fail(err, FV_ERR_FORMAT, "%s:%d: %s", path, problem.line, problem.text);
    return FV_OK;
}

static fv_status build(const fv_checkpoint *self, fv_error *err)
{
    const char *type = json_string_value(json_object_get(self->config, "model_type"));
    if (!type || strcmp(type, "resnet") != 0)
        return fv_fail(err, FV_ERR_UNSUPPORTED,
                       "of safetensors checkpoints Fovea reads only model_type 'resnet', not '%s'; "
                       "export this one to ONNX, with optimum-cli or torch.onnx.export",
                       type ? type : "");
    fv_build_resnet(self);
    return fv_graph_status(self->graph, err);
}

static fv_status import(const fv_source *source, fv_model *model, fv_error *err)
{
    uint64_t length;
    memcpy(&length, source->bytes, sizeof length);
    const uint8_t *bytes = source->bytes + sizeof length;
    const size_t size = source->size - sizeof length;
    json_t *index = length <= size ? json_loadb((const char *)bytes, length, 0, NULL) : NULL;
    if (!index)
        return fv_fail(err, FV_ERR_FORMAT, "the safetensors file is cut or corrupt in its index");

    model->format = "safetensors, from Transformers";
    json_t *config = NULL;
    fv_status status = read_config(model, &config, err);
    if (status == FV_OK)
        status = build(&(fv_checkpoint){model->graph, config, index, bytes + length, size - length},
                       err);
    json_decref(config);
    json_decref(index);
    return status;
}

const fv_format fv_format_safetensors = {recognises, import};
