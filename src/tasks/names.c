/* The names of classes and keypoints, and the links between keypoints. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/limits.h"
#include "base/log.h"
#include "engine/json.h"
#include "tasks/labels.h"
#include "tasks/recipe.h"

/* COCO's 17, and the neck that models of part affinity fields add. */
static const char *const body_parts[] = {
    "nose",           "left_eye",   "right_eye",   "left_ear",   "right_ear",   "left_shoulder",
    "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hip",
    "right_hip",      "left_knee",  "right_knee",  "left_ankle", "right_ankle", "neck",
};

/* Numbered from 1. The order of the second is that of trt_pose's fields. */
static const int links_of_17[][2] = {
    {16, 14}, {14, 12}, {17, 15}, {15, 13}, {12, 13}, {6, 12}, {7, 13}, {6, 7},
    {6, 8},   {7, 9},   {8, 10},  {9, 11},  {1, 2},   {1, 3},  {2, 4},  {3, 5},
};
static const int links_of_18[][2] = {
    {16, 14}, {14, 12}, {17, 15}, {15, 13}, {12, 13}, {6, 8},   {7, 9},
    {8, 10},  {9, 11},  {2, 3},   {1, 2},   {1, 3},   {2, 4},   {3, 5},
    {4, 6},   {5, 7},   {18, 1},  {18, 6},  {18, 7},  {18, 12}, {18, 13},
};

int fv_link_count(const fv_description *description, int keypoints)
{
    if (description->skeleton)
        return (int)json_array_size(description->skeleton);
    return (int)(keypoints == 17   ? FV_COUNT(links_of_17)
                 : keypoints == 18 ? FV_COUNT(links_of_18)
                                   : 0);
}

static const char *likely_cause(int given, int needed)
{
    if (given == needed - 1)
        return "if class 0 is the background, add a first line for it";
    if (given == needed + 1)
        return "if the first line is a heading or a background that the model lacks, remove it";
    return "they may belong to another model";
}

/* The tidied names for `count` things, or for any number if that is 0. NULL if there are none. */
static fv_status fit_names(fv_description *description, const char *key, const char *things,
                           int count, const json_t **out, fv_error *err)
{
    const bool is_labels = strcmp(key, "labels") == 0;
    const json_t *lines = is_labels ? description->labels : description->keypoints;
    *out = NULL;
    const char *file = is_labels ? description->labels_file : NULL;
    if (!lines || (!file && !json_array_size(lines)))
        return FV_OK;
    json_t *names = NULL;
    fv_error problem;
    const char *origin = file ? file : "the description";
    const bool is_tidy = fv_labels_tidy(lines, count, &names, &problem) == FV_OK;
    const int given = (int)json_array_size(names);
    json_object_del(description->guessed, key);
    if (is_tidy && (given == count || (count == 0 && given > 0))) {
        FV_TRY(fv_description_put(description, key, names, NULL, err));
        *out = json_object_get(description->stated, key);
        return FV_OK;
    }

    json_decref(names);
    if (is_tidy)
        fv_error_set(&problem, FV_ERR_SHAPE, "%s has %d %s, but the model has %d %s; %s", origin,
                     given, given == 1 ? "label" : "labels", count, things,
                     likely_cause(given, count));
    else
        fv_error_prefix(&problem, "%s", origin);
    if (!is_labels || !description->labels_were_found || problem.status == FV_ERR_MEMORY)
        return fv_fail(err, problem.status, "%s", problem.message);
    fv_log(FV_LOG_WARNING, "%s. Going on without it", problem.message);
    description->labels = NULL;
    json_object_del(description->stated, key);
    return FV_OK;
}

/* `names` belongs to the description, which outlives the list. */
static const char **list_names(fv_arena *arena, const json_t *names, int count, const char *stem)
{
    const char **list = FV_ARENA_NEW(arena, const char *, (size_t)count + 1);
    for (int i = 0; list && i < count; i++) {
        const json_t *name = json_array_get(names, (size_t)i);
        list[i] = json_string_length(name) ? json_string_value(name)
                                           : fv_arena_printf(arena, "%s %d", stem, i);
        if (!list[i])
            return NULL;
    }
    return list;
}

static fv_status name_classes(fv_recipe *recipe, int count, fv_error *err)
{
    fv_description *description = &recipe->description;
    const json_t *names = NULL;
    FV_TRY(fv_limit_check(&fv_limit_classes, count, err, "a model of %d classes", count));
    if (!recipe->decoder->labels_keypoints)
        FV_TRY(fit_names(description, "labels", "classes", count, &names, err));
    recipe->class_count = count ? count : (int)json_array_size(names);
    /* A mask's classes are counted where nothing may fail, so each of its values has a name. */
    const int least = recipe->decoder->kind == FV_TASK_SEGMENT ? FV_MASK_CLASSES : 0;
    recipe->label_count = (int)fv_max(recipe->class_count, least);
    if (!(recipe->labels = list_names(&recipe->arena, names, recipe->label_count, "class")))
        return fv_out_of_memory(err);
    if (!names && count == 1 && recipe->decoder->sole_label)
        recipe->labels[0] = recipe->decoder->sole_label;
    return FV_OK;
}

static fv_status name_keypoints(fv_recipe *recipe, int count, fv_error *err)
{
    fv_description *description = &recipe->description;
    const bool from_labels = recipe->decoder->labels_keypoints && !description->keypoints;
    if (count > FV_LIMIT_KEYPOINTS)
        return fv_fail(err, FV_ERR_LIMIT,
                       "a pose of %d keypoints is past the limit of %d, which cannot be raised",
                       count, FV_LIMIT_KEYPOINTS);
    const json_t *names = NULL;
    FV_TRY(fit_names(description, from_labels ? "labels" : "keypoints", "keypoints", count, &names,
                     err));
    recipe->keypoint_count = count;
    if (!(recipe->keypoint_names = list_names(&recipe->arena, names, count, "point")))
        return fv_out_of_memory(err);
    if (!names && (count == 17 || count == 18))
        memcpy(recipe->keypoint_names, body_parts, (size_t)count * sizeof *body_parts);
    return FV_OK;
}

static fv_status link_keypoints(fv_recipe *recipe, fv_error *err)
{
    const json_t *skeleton = recipe->description.skeleton;
    const int count = recipe->keypoint_count;
    recipe->link_count = fv_link_count(&recipe->description, count);
    recipe->links = fv_arena_alloc(&recipe->arena, (size_t)recipe->link_count + 1, sizeof(int[2]));
    if (!recipe->links)
        return fv_out_of_memory(err);

    for (int i = 0; i < recipe->link_count; i++) {
        for (int end = 0; end < 2; end++) {
            const json_t *given = json_array_get(json_array_get(skeleton, (size_t)i), (size_t)end);
            const int number = given         ? (int)json_number_value(given)
                               : count == 17 ? links_of_17[i][end]
                                             : links_of_18[i][end];
            if (number > count)
                return fv_fail(err, FV_ERR_SHAPE,
                               "the skeleton links keypoint %d, but the model has %d", number,
                               count);
            recipe->links[i][end] = number - 1;
        }
    }
    return FV_OK;
}

/* Whoever takes raw poses needs the usual names and links too, so the description shows them. */
static fv_status state_usual_body(fv_recipe *recipe, fv_error *err)
{
    fv_description *description = &recipe->description;
    json_t *names = json_array(), *links = json_array();
    for (int i = 0; i < recipe->keypoint_count; i++)
        fv_json_append(&names, json_string(recipe->keypoint_names[i]));
    for (int i = 0; i < recipe->link_count; i++)
        fv_json_append(&links, json_pack("[ii]", recipe->links[i][0] + 1, recipe->links[i][1] + 1));
    int failed = 0;
    if (!description->keypoints && !(recipe->decoder->labels_keypoints && description->labels))
        failed |= json_object_set(description->guessed, "keypoints", names);
    if (!description->skeleton)
        failed |= json_object_set(description->guessed, "skeleton", links);
    json_decref(names);
    json_decref(links);
    return failed ? fv_out_of_memory(err) : FV_OK;
}

fv_status fv_recipe_find_ignored(const fv_recipe *recipe, const char *text, int *out, fv_error *err)
{
    for (int i = 0; text && i < recipe->class_count; i++) {
        if (strcasecmp(recipe->labels[i], text) == 0) {
            *out = i;
            return FV_OK;
        }
    }
    char *end = NULL;
    const long number = text ? strtol(text, &end, 10) : -1;
    if (text && (end == text || *end || number < -1 || number >= recipe->class_count))
        return fv_fail(err, FV_ERR_ARGUMENT, "ignore needs a label, and none is '%s'", text);
    *out = (int)number;
    return FV_OK;
}

fv_status fv_recipe_name(fv_recipe *recipe, const fv_match *match, fv_error *err)
{
    fv_description *description = &recipe->description;
    const fv_task_kind kind = recipe->decoder->kind;
    if (kind != FV_TASK_DEPTH && kind != FV_TASK_MATTE)
        FV_TRY(name_classes(recipe, match->classes, err));
    if (match->keypoints) {
        FV_TRY(name_keypoints(recipe, match->keypoints, err));
        FV_TRY(link_keypoints(recipe, err));
    }
    if (kind == FV_TASK_POSE && description->raw)
        FV_TRY(state_usual_body(recipe, err));
    return fv_recipe_find_ignored(recipe, description->ignore, &description->ignored_class, err);
}
