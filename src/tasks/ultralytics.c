/* Ultralytics' exporters write their settings into the ONNX metadata, as Python literals. */
#include <stdlib.h>
#include <string.h>

#include "engine/json.h"
#include "tasks/description.h"
#include "tasks/text.h"

/* Unescapes the literal at `*text` in place, and steps past it. NULL if it is cut. */
static const char *read_string(char **text)
{
    const char quote = **text;
    char *start = *text + 1, *from = start, *to = start;
    for (; *from && *from != quote; from++) {
        from += from[0] == '\\' && from[1];
        *to++ = *from;
    }
    if (!*from)
        return NULL;
    *to = 0;
    *text = from + 1;
    return start;
}

/*
 * From {0: 'person', 1: "driver's seat"}. The indices count up, so only the strings matter. NULL
 * when out of memory.
 */
static json_t *read_names(const char *dictionary)
{
    char *copy = strdup(dictionary), *text = copy;
    json_t *names = copy ? json_array() : NULL;
    for (const char *name; names && (text = strpbrk(text, "'\"")) && (name = read_string(&text));)
        fv_json_append(&names, fv_json_text(name));
    free(copy);
    return names;
}

static bool holds(const fv_model *model, const char *key, const char *value)
{
    const char *text = fv_model_metadata(model, key);
    return text && strcmp(text, value) == 0;
}

static fv_status read_size(fv_description *self, const char *imgsz, fv_error *err)
{
    errno = 0;
    json_t *sides = fv_parse_numbers(imgsz, "[](), ");
    if (!sides && fv_was_out_of_memory())
        return fv_out_of_memory(err);
    fv_status status = FV_OK;
    if (json_array_size(sides) == 2)
        status = fv_description_put(
            self, "size", json_pack("[OO]", json_array_get(sides, 1), json_array_get(sides, 0)),
            NULL, err);
    json_decref(sides);
    return status;
}

fv_status fv_read_ultralytics(fv_description *self, const fv_model *model, fv_error *err)
{
    const char *names = fv_model_metadata(model, "names");
    const char *imgsz = fv_model_metadata(model, "imgsz");
    if (!names || !fv_model_metadata(model, "stride"))
        return FV_OK;
    if (holds(model, "task", "obb"))
        return fv_fail(err, FV_ERR_UNSUPPORTED,
                       "oriented boxes (Ultralytics' obb) have no decoder");

    /* Of a model that segments instances, only the boxes are read. */
    const bool classifies = holds(model, "task", "classify");
    const fv_setting settings[] = {
        {"task", classifies                     ? "classify"
                 : holds(model, "task", "pose") ? "pose"
                                                : "detect"},
        {"resize", classifies ? "short-side" : "centered-letterbox"},
        {"pad_value", "114"},
        {"channel_order", "rgb"},
        {"scale", "1/255"},
        {"mean", "0"},
        {"std", "1"},
    };
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        FV_TRY(fv_description_set(self, settings[i].key, settings[i].value, err));
    if (imgsz)
        FV_TRY(read_size(self, imgsz, err));
    return fv_description_put(self, "labels", read_names(names), NULL, err);
}
