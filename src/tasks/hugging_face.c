/* Hugging Face's config.json and preprocessor_config.json, beside the model or above onnx/. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "engine/json.h"
#include "tasks/description.h"
#include "tasks/text.h"

typedef fv_status config_reader(fv_description *self, json_t *config, fv_error *err);

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

/* A key that the file lacks is left unset. */
static fv_status copy(fv_description *self, const char *key, json_t *value, fv_error *err)
{
    if (!value || json_is_null(value))
        return FV_OK;
    return fv_description_put(self, key, json_incref(value), NULL, err);
}

static fv_status put_size(fv_description *self, json_t *width, json_t *height, fv_error *err)
{
    if (!json_is_integer(width) || !json_is_integer(height))
        return FV_OK;
    return fv_description_put(self, "size", json_pack("[OO]", width, height), NULL, err);
}

/* A size is one number, or an object with a width and a height. */
static fv_status copy_size(fv_description *self, json_t *size, fv_error *err)
{
    if (json_is_object(size))
        return put_size(self, json_object_get(size, "width"), json_object_get(size, "height"), err);
    return put_size(self, size, size, err);
}

static fv_status read_labels(fv_description *self, const json_t *by_id, fv_error *err)
{
    json_t *labels = json_array();
    for (size_t id = 0; id < json_object_size(by_id); id++) {
        char key[24];
        snprintf(key, sizeof key, "%zu", id);
        fv_json_append(&labels, json_string(text_of(json_object_get(by_id, key))));
    }
    return fv_description_put(self, "labels", labels, NULL, err);
}

static fv_status read_model_config(fv_description *self, json_t *config, fv_error *err)
{
    /* These DETRs score each class alone, and have no class for "nothing". */
    static const char *const independent[] = {"conditional_detr", "deformable_detr", "rt_detr",
                                              "rt_detr_v2", "d_fine"};
    const char *type = text_of(json_object_get(config, "model_type"));
    bool sigmoid =
        !strcmp(text_of(json_object_get(config, "problem_type")), "multi_label_classification");
    for (size_t i = 0; i < FV_COUNT(independent); i++)
        sigmoid |= strcmp(type, independent[i]) == 0;
    if (sigmoid)
        FV_TRY(fv_description_set(self, "activation", "sigmoid", err));

    const json_t *labels = json_object_get(config, "id2label");
    return json_object_size(labels) ? read_labels(self, labels, err) : FV_OK;
}

static bool is_off(const json_t *config, const char *key)
{
    return json_is_false(json_object_get(config, key));
}

static fv_status read_geometry(fv_description *self, json_t *config, fv_error *err)
{
    /* ConvNeXt's processor, which ResNets use too, stops cropping at this size. */
    const json_int_t stretches_from = 384;
    json_t *size = json_object_get(config, "size"), *crop = json_object_get(config, "crop_size");
    json_t *side = json_is_object(size) ? json_object_get(size, "shortest_edge") : size;
    const double share = json_number_value(json_object_get(config, "crop_pct"));

    if (share > 0 && json_is_integer(side)) {
        FV_TRY(copy_size(self, side, err));
        if (json_integer_value(side) >= stretches_from)
            return fv_description_set(self, "resize", "stretch", err);
        FV_TRY(fv_description_put(
            self, "short_side", json_real(fmin(floor(json_number_value(side) / share), INT32_MAX)),
            NULL, err));
        return fv_description_set(self, "resize", "short-side", err);
    }
    if (json_is_true(json_object_get(config, "do_center_crop")) && crop) {
        FV_TRY(copy_size(self, crop, err));
        FV_TRY(copy(self, "short_side", side ? side : json_object_get(size, "height"), err));
        return fv_description_set(self, "resize", "short-side", err);
    }

    FV_TRY(fv_description_set(self, "resize", "stretch", err));
    FV_TRY(copy(self, "multiple", json_object_get(config, "ensure_multiple_of"), err));
    const bool keeps_aspect =
        json_object_get(config, "max_size") || json_object_get(size, "shortest_edge");
    return keeps_aspect ? copy(self, "short_side", side, err) : copy_size(self, size, err);
}

static fv_status read_preprocessor(fv_description *self, json_t *config, fv_error *err)
{
    const bool is_bgr = json_is_true(json_object_get(config, "do_flip_channel_order"));
    FV_TRY(fv_description_set(self, "channel_order", is_bgr ? "bgr" : "rgb", err));
    FV_TRY(fv_description_set(self, "scale", is_off(config, "do_rescale") ? "1" : "1/255", err));
    if (!is_off(config, "do_rescale"))
        FV_TRY(copy(self, "scale", json_object_get(config, "rescale_factor"), err));
    if (!is_off(config, "do_normalize")) {
        FV_TRY(copy(self, "mean", json_object_get(config, "image_mean"), err));
        FV_TRY(copy(self, "std", json_object_get(config, "image_std"), err));
    }
    return read_geometry(self, config, err);
}

static fv_status read_config(fv_description *self, const char *path, config_reader *read,
                             fv_error *err)
{
    char *text = NULL;
    FV_TRY(fv_text_read(path, &text, err));
    json_t *config = NULL;
    const fv_status parsed = fv_json_parse(text, 0, path, &config, err);
    fv_free(text);
    FV_TRY(parsed);
    const fv_status status = read(self, config, err);
    json_decref(config);
    if (status != FV_OK)
        fv_error_prefix(err, "%s", path);
    return status;
}

/* Any program may have left a config.json here, so one that we cannot read is only a warning. */
static fv_status find_config(fv_description *self, const char *folder, const char *name,
                             config_reader *read, fv_error *err)
{
    const size_t length = strlen(folder);
    const bool in_onnx = length >= 5 && strcmp(folder + length - 5, "onnx/") == 0 &&
                         (length == 5 || folder[length - 6] == '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, name);
    if (in_onnx && access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s../%s", folder, name);

    fv_error problem;
    if (access(path, F_OK) != 0 || read_config(self, path, read, &problem) == FV_OK)
        return FV_OK;
    if (problem.status == FV_ERR_MEMORY)
        return fv_out_of_memory(err);
    fv_log(FV_LOG_WARNING, "%s; the rest of that file is ignored", problem.message);
    return FV_OK;
}

fv_status fv_read_hugging_face(fv_description *self, const char *folder, fv_error *err)
{
    FV_TRY(find_config(self, folder, "config.json", read_model_config, err));
    return find_config(self, folder, "preprocessor_config.json", read_preprocessor, err);
}
