#include "tasks/keys.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "tasks/text.h"

#define KEY(field, kind) #field, offsetof(fv_description, field), FV_KEY_##kind
#define CHOICES(...)                 \
    .choices = (const char *const[]) \
    {                                \
        __VA_ARGS__, NULL            \
    }
#define FRACTION "a number from 0 to 1", 0, 1
#define SIDE FV_LIMIT_INPUT_SIDE

const char *const fv_task_names[] = {"auto",  "classify", "detect", "segment", "pose",
                                     "depth", "matte",    "action", NULL};

const fv_key fv_keys[] = {
    {KEY(version, WHOLE), "a whole number above 0", 1, INT32_MAX},
    {KEY(task, CHOICE), .choices = fv_task_names},
    {KEY(decoder, TEXT), "a name", .is_shown = true},

    {KEY(shape, WHOLES), "4 or 5 sizes, as in 1x3x480x640", 1, SIDE, 4, 5},
    {KEY(size, WHOLES), "a width and a height, as in 640x480", 1, SIDE, 2, 2, .is_shown = true},
    {KEY(layout, CHOICE), CHOICES("auto", "nchw", "nhwc")},
    {KEY(resize, CHOICE),
     CHOICES("stretch", "letterbox", "centered-letterbox", "pad", "crop", "short-side"),
     .is_shown = true},
    {KEY(sampling, CHOICE), CHOICES("linear", "nearest"), .is_shown = true},
    {KEY(pad_value, REAL), "a number from 0 to 255", 0, 255, .is_shown = true},
    {KEY(multiple, WHOLE), "a whole number from 1 to 1024", 1, 1024},
    {KEY(short_side, WHOLE), "a size in pixels", 1, SIDE},
    {KEY(crop_origin, WHOLES), "a left and a top edge", 0, INT32_MAX, 2, 2},
    {KEY(channel_order, CHOICE), CHOICES("rgb", "bgr"), .is_shown = true},
    {KEY(scale, REAL), "a number above 0", FLT_MIN, FLT_MAX, .is_shown = true},
    {KEY(mean, CHANNEL), "1 or 3 numbers", -FLT_MAX, FLT_MAX, .is_shown = true},
    {KEY(std, CHANNEL), "1 or 3 numbers above 0", FLT_MIN, FLT_MAX, .is_shown = true},
    {KEY(frames, WHOLE), "a whole number from 1 to 1024", 1, 1024},

    {KEY(labels, NAMES), "a file or a list of names"},
    {KEY(colors, COLOURS), "a file or a list of colours"},
    {KEY(keypoints, NAMES), "a file or a list of names"},
    {KEY(skeleton, TABLE), "pairs of keypoint numbers, from 1", 1, FV_LIMIT_KEYPOINTS, 2, 2},
    {KEY(priors, TABLE), "lists of a stride and its box sizes", 1, SIDE, 2, 16},
    {KEY(output_layout, CHOICE), CHOICES("auto", "nchw", "nhwc")},
    {KEY(activation, CHOICE), CHOICES("auto", "none", "sigmoid", "softmax"), .is_shown = true},
    {KEY(threshold, REAL), FRACTION, .is_adjustable = true},
    {KEY(peak_threshold, REAL), FRACTION},
    {KEY(nms_iou, REAL), FRACTION, .is_adjustable = true},
    {KEY(any_class, SWITCH), "true or false"},
    {KEY(top, WHOLE), "a whole number", 0, INT32_MAX, .is_adjustable = true},
    {KEY(upsample, CHOICE), CHOICES("linear", "nearest")},
    {KEY(ignore, TEXT), "a label"},
    {KEY(raw, SWITCH), "true or false"},

    {KEY(track, CHOICE), CHOICES("none", "bytetrack", "iou")},
    {KEY(smoothing, REAL), "a number from 0 to 0.999", 0, 0.999},
    {KEY(skip_frames, WHOLE), "a whole number up to 1000", 0, 1000},
    {KEY(clip_start, CHOICE), CHOICES("repeat", "zeros")},

    {KEY(opacity, REAL), FRACTION},
    {KEY(colormap, CHOICE), CHOICES(FV_COLORMAP_NAMES)},
    {KEY(invert, SWITCH), "true or false"},
    {KEY(background, TEXT), "a colour or an image file"},
    {0},
};

static int fold(char c)
{
    return c == '-' ? '_' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_same_word(const char *a, const char *b)
{
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return !*a && !*b;
}

static void append_word(char *list, size_t size, const char *word)
{
    const size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", word);
}

fv_status fv_key_find(const char *name, const fv_key **out, fv_error *err)
{
    for (*out = fv_keys; (*out)->name; ++*out)
        if (is_same_word((*out)->name, name))
            return FV_OK;

    char known[512] = "";
    for (const fv_key *key = fv_keys; key->name; key++)
        append_word(known, sizeof known, key->name);
    return fv_fail(err, FV_ERR_ARGUMENT, "unknown key '%.80s'; the keys are %s", name, known);
}

static int find_choice(const fv_key *key, const char *text)
{
    for (int i = 0; text && key->choices[i]; i++)
        if (is_same_word(key->choices[i], text))
            return i;
    return -1;
}

/* The readers return a new reference, or NULL for a value that the key does not take. */

static json_t *read_numbers(const fv_key *key, json_t *value, size_t least, size_t most)
{
    const bool whole = key->type != FV_KEY_REAL && key->type != FV_KEY_CHANNEL;
    json_t *list = json_is_string(value)
                       ? fv_parse_numbers(json_string_value(value), whole ? ", xX" : ", ;")
                   : json_is_number(value) ? json_pack("[O]", value)
                                           : json_incref(value);
    if (fv_is_numbers(list, least, most, key->low, key->high, whole))
        return list;
    json_decref(list);
    return NULL;
}

static json_t *read_number(const fv_key *key, json_t *value)
{
    json_t *list = read_numbers(key, value, 1, 1);
    json_t *number = json_incref(json_array_get(list, 0));
    json_decref(list);
    return number;
}

static json_t *read_channels(const fv_key *key, json_t *value)
{
    json_t *one = read_number(key, value);
    return one ? json_pack("[OOo]", one, one, one) : read_numbers(key, value, 3, 3);
}

static json_t *read_switch(json_t *value)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (json_is_true(value) || is_same_word(text, "true"))
        return json_true();
    return json_is_false(value) || is_same_word(text, "false") ? json_false() : NULL;
}

static json_t *read_row(const fv_key *key, json_t *row)
{
    if (key->type == FV_KEY_NAMES)
        return json_is_string(row) ? json_incref(row) : NULL;
    if (key->type == FV_KEY_TABLE)
        return read_numbers(key, row, key->least, key->most);

    json_t *colour =
        json_is_string(row) ? fv_parse_colour(json_string_value(row)) : json_incref(row);
    if (fv_is_colour(colour))
        return colour;
    json_decref(colour);
    return NULL;
}

static json_t *read_rows(const fv_key *key, json_t *value)
{
    json_t *given =
        json_is_string(value) ? json_loads(json_string_value(value), 0, NULL) : json_incref(value);
    json_t *rows = json_is_array(given) ? json_array() : NULL;
    for (size_t i = 0; rows && i < json_array_size(given); i++) {
        if (json_array_append_new(rows, read_row(key, json_array_get(given, i)))) {
            json_decref(rows);
            rows = NULL;
        }
    }
    json_decref(given);
    return rows;
}

static json_t *read_value(const fv_key *key, json_t *value)
{
    switch (key->type) {
    case FV_KEY_REAL:
    case FV_KEY_WHOLE:
        return read_number(key, value);
    case FV_KEY_SWITCH:
        return read_switch(value);
    case FV_KEY_CHOICE: {
        const int choice = find_choice(key, json_string_value(value));
        return choice < 0 ? NULL : json_string(key->choices[choice]);
    }
    case FV_KEY_TEXT:
        return json_string_length(value) ? json_incref(value) : NULL;
    case FV_KEY_CHANNEL:
        return read_channels(key, value);
    case FV_KEY_WHOLES:
        return read_numbers(key, value, key->least, key->most);
    default:
        return read_rows(key, value);
    }
}

static fv_status refuse(const fv_key *key, const json_t *value, fv_error *err)
{
    char choices[128] = "";
    for (int i = 0; key->choices && key->choices[i]; i++)
        append_word(choices, sizeof choices, key->choices[i]);
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    fv_error_set(err, FV_ERR_ARGUMENT, "%s needs %s%s, got %.200s", key->name,
                 key->choices ? "one of " : key->wanted, choices, text ? text : "something else");
    free(text);
    return FV_ERR_ARGUMENT;
}

fv_status fv_key_read(const fv_key *key, json_t *value, json_t **out, fv_error *err)
{
    errno = 0;
    if ((*out = read_value(key, value)))
        return FV_OK;
    return fv_was_out_of_memory() ? fv_out_of_memory(err) : refuse(key, value, err);
}

void fv_key_store(const fv_key *key, const json_t *value, fv_description *description)
{
    void *field = (char *)description + key->offset;
    switch (key->type) {
    case FV_KEY_REAL:
        *(double *)field = json_number_value(value);
        break;
    case FV_KEY_WHOLE:
        *(int *)field = (int)json_number_value(value);
        break;
    case FV_KEY_SWITCH:
        *(bool *)field = json_is_true(value);
        break;
    case FV_KEY_CHOICE:
        *(int *)field = find_choice(key, json_string_value(value));
        break;
    case FV_KEY_TEXT:
        *(const char **)field = json_string_value(value);
        break;
    case FV_KEY_CHANNEL:
    case FV_KEY_WHOLES: {
        fv_numbers *numbers = field;
        numbers->count = (int)json_array_size(value);
        for (int i = 0; i < numbers->count; i++)
            numbers->at[i] = json_number_value(json_array_get(value, (size_t)i));
        break;
    }
    default:
        *(const json_t **)field = value;
    }
}
