/* Labels and colours, by the original's rules. */
#include <stdio.h>

#include "log.h"
#include "net.h"
#include "text.h"

#define BLANKS " \t"

enum {
    SYNSET_LENGTH = 9,
    MOST_CLASSES = 1 << 20,
};

/* Pascal VOC's palette, from its second colour on. */
static fvc_color made_up_colour(int index)
{
    unsigned parts[3] = {0};
    for (unsigned bits = (unsigned)index + 1, place = 128; place; place /= 2)
        for (int i = 0; i < 3; i++, bits /= 2)
            parts[i] += bits % 2 * place;
    return (fvc_color){(float)parts[0], (float)parts[1], (float)parts[2], 255};
}

static void colour_class(const fvc_net *net, int index, fvc_class *self)
{
    const json_t *given = json_array_get(net_described(net, "colors"), (size_t)index);
    float parts[4] = {0, 255, 0, 255};
    for (size_t i = 0; i < json_array_size(given); i++)
        parts[i] = (float)json_number_value(json_array_get(given, i));
    self->color = given || net->kind == FVC_POSENET
                      ? (fvc_color){parts[0], parts[1], parts[2], parts[3]}
                      : made_up_colour(index);
    self->has_own_alpha = self->color.a != 255;
}

static void apply_alpha(const fvc_net *net, fvc_class *self)
{
    if (net->kind == FVC_DETECTNET || (net->kind == FVC_SEGNET && !self->has_own_alpha))
        self->color.a = (float)net->settings.alpha;
}

void classes_apply_alpha(fvc_net *net)
{
    for (size_t i = 0; i < net->classes.count; i++)
        apply_alpha(net, (fvc_class *)net->classes.items + i);
}

static bool starts_with_synset(const char *line)
{
    return line[0] == 'n' && strspn(line + 1, "0123456789") == SYNSET_LENGTH - 1 &&
           strspn(line + SYNSET_LENGTH, BLANKS);
}

/* One block holds the synset and then the label. */
static fv_status add_class(fvc_net *net, const char *line, fv_error *err)
{
    const int index = (int)net->classes.count;
    char *text = NULL;
    const int length = starts_with_synset(line)
                           ? asprintf(&text, "%.*s %s", SYNSET_LENGTH, line,
                                      line + SYNSET_LENGTH + strspn(line + SYNSET_LENGTH, BLANKS))
                           : asprintf(&text, "n%08d %s", index, line);
    if (length < 0)
        return OUT_OF_MEMORY(err);
    text[SYNSET_LENGTH] = 0;

    fvc_class added = {.label = text + SYNSET_LENGTH + 1, .synset = text};
    colour_class(net, index, &added);
    apply_alpha(net, &added);
    const fv_status status = LIST_APPEND(&net->classes, added, err);
    if (status != FV_OK)
        free(text);
    net->info.class_count = (int)net->classes.count;
    return status;
}

fv_status classes_extend(fvc_net *net, int count, fv_error *err)
{
    if (count > MOST_CLASSES)
        return FAIL(err, FV_ERR_LIMIT, "%d classes are more than %d", count, MOST_CLASSES);
    while ((int)net->classes.count < count) {
        char label[32];
        snprintf(label, sizeof label, "Class #%zu", net->classes.count);
        TRY(add_class(net, label, err));
    }
    return FV_OK;
}

/* Blank lines are classes, but not those that end the file. */
static bool split_lines(char *text, json_t *lines)
{
    while (text[strspn(text, BLANKS "\r\n")]) {
        text += strspn(text, BLANKS);
        const size_t whole = strcspn(text, "\r\n");
        size_t length = whole;
        while (length && strchr(BLANKS, text[length - 1]))
            length--;
        if (json_array_append_new(lines, json_stringn_nocheck(text, length)) != 0)
            return false;
        text += whole;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != 0;
    }
    return true;
}

static fv_status read_labels(const char *path, json_t **out, fv_error *err)
{
    char *text;
    TRY(read_text(path, &text, err));
    const bool is_whole = split_lines(text, *out = json_array());
    free(text);
    return is_whole ? FV_OK : OUT_OF_MEMORY(err);
}

/* 0 if the model does not tell. */
static int model_class_count(const fvc_net *net)
{
    int count = 0;
    while (fv_task_label(net->task, count))
        count++;
    return count;
}

static fv_status check_count(const fvc_net *net, int given, int needed, fv_error *err)
{
    if (!needed || given == needed)
        return FV_OK;
    describe_error(err, FV_ERR_SHAPE, "%s has %d labels, but the model has %d classes%s",
                   net->choice.labels.text, given, needed,
                   given == needed - 1 ? "; if class 0 is the background, add a first line for it"
                                       : "");
    if (given > needed && (net->kind == FVC_IMAGENET || net->kind == FVC_ACTIONNET))
        return err->status;
    log_line(FVC_LOG_WARNING, "%s", err->message);
    return FV_OK;
}

static fv_status add_classes(fvc_net *net, const json_t *labels, int count, fv_error *err)
{
    for (size_t i = 0; i < json_array_size(labels) && (!count || (int)i < count); i++)
        TRY(add_class(net, json_string_value(json_array_get(labels, i)), err));
    return classes_extend(net, count, err);
}

fv_status classes_load(fvc_net *net, fv_error *err)
{
    const json_t *described = net_described(net, "labels");
    if (net->kind == FVC_POSENET) {
        const json_t *keypoints = net_described(net, "keypoints");
        return add_classes(net, keypoints ? keypoints : described, 0, err);
    }
    /* The original takes such a detector's classes from its labels. */
    const bool is_open = fvc_list_has("detection-output,rows,lists,tf-lists",
                                      json_string_value(net_described(net, "decoder")));
    const int count = is_open ? 0 : model_class_count(net);
    const char *path = net->choice.labels.text;
    if (!path_exists(path)) {
        if (*path)
            log_line(FVC_LOG_WARNING, "the labels %s are missing", path);
        return add_classes(net, *path ? NULL : described, count, err);
    }

    json_t *lines = NULL;
    fv_status status = read_labels(path, &lines, err);
    if (status == FV_OK)
        status = check_count(net, (int)json_array_size(lines), count, err);
    if (status == FV_OK)
        status = add_classes(net, lines, count, err);
    json_decref(lines);
    return status;
}

void classes_free(fvc_net *net)
{
    for (size_t i = 0; i < net->classes.count; i++)
        free((char *)((fvc_class *)net->classes.items)[i].synset);
    free(net->classes.items);
}

fvc_class *fvc_net_class(fvc_net *net, int index)
{
    return index >= 0 && index < net->info.class_count ? (fvc_class *)net->classes.items + index
                                                       : NULL;
}
