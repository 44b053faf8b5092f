/* Reads COCO's annotations, and runs its photos in the order of their ids. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "average_precision.h"
#include "eval.h"

typedef struct named {
    json_int_t id;
    const char *name;
    int class_id;        /* of a category */
    class_record record; /* likewise */
} named;

typedef struct data_set {
    const char *path;
    json_t *root;
    named *photos, *categories;
    truth *truths;
    size_t photo_count, category_count, truth_count;
} data_set;

static int compare_ids(const void *first, const void *second)
{
    const named *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static int compare_truths(const void *first, const void *second)
{
    const truth *a = first, *b = second;
    if (a->photo_id != b->photo_id)
        return a->photo_id > b->photo_id ? 1 : -1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static named *find_id(named *list, size_t count, json_int_t id)
{
    return bsearch(&(named){id}, list, count, sizeof *list, compare_ids);
}

static fv_status read_named(const data_set *self, const char *list_key, const char *name_key,
                            named **out, size_t *count, fv_error *err)
{
    const json_t *list = json_object_get(self->root, list_key);
    if (!json_array_size(list))
        return FAIL(err, FV_ERR_FORMAT, "%s has no \"%s\", so it is not COCO's annotations",
                    self->path, list_key);
    if (!(*out = calloc(json_array_size(list), sizeof **out)))
        return OUT_OF_MEMORY(err);
    *count = json_array_size(list);
    for (size_t i = 0; i < *count; i++) {
        json_error_t problem;
        if (json_unpack_ex(json_array_get(list, i), &problem, 0, "{sIss}", "id", &(*out)[i].id,
                           name_key, &(*out)[i].name))
            return FAIL(err, FV_ERR_FORMAT, "%s: %s[%zu]: %s", self->path, list_key, i,
                        problem.text);
    }
    qsort(*out, *count, sizeof **out, compare_ids);
    return FV_OK;
}

/* By name, or else in order if the model has a class for each, perhaps after a background. */
static fv_status find_classes(data_set *self, const fv_task *task, fv_error *err)
{
    const char *stranger = NULL;
    for (size_t i = 0; i < self->category_count; i++)
        if ((self->categories[i].class_id = find_label(task, self->categories[i].name)) < 0)
            stranger = self->categories[i].name;
    if (!stranger)
        return FV_OK;

    const int first = count_labels(task) - (int)self->category_count;
    if (first != 0 && first != 1)
        return FAIL(err, FV_ERR_FORMAT,
                    "the category '%s' is not among the model's %d labels; give them with --labels",
                    stranger, count_labels(task));
    console_log(FV_LOG_INFO, "'%s' is not a label, so categories are classes in order, from %d",
                stranger, first);
    for (size_t i = 0; i < self->category_count; i++)
        self->categories[i].class_id = first + (int)i;
    return FV_OK;
}

static fv_status read_truth(const data_set *self, json_t *entry, truth *out, fv_error *err)
{
    json_error_t problem;
    json_int_t photo_id = 0, category_id = 0;
    double *box = out->box;
    if (json_unpack_ex(entry, &problem, 0, "{sIsIs[FFFF]}", "image_id", &photo_id, "category_id",
                       &category_id, "bbox", &box[0], &box[1], &box[2], &box[3]))
        return FAIL(err, FV_ERR_FORMAT, "%s: annotations[%zu]: %s", self->path, out->serial,
                    problem.text);
    const named *category = find_id(self->categories, self->category_count, category_id);
    if (!category)
        return FAIL(err, FV_ERR_FORMAT, "%s: annotations[%zu]: there is no category %lld",
                    self->path, out->serial, (long long)category_id);

    const json_t *crowd = json_object_get(entry, "iscrowd");
    box[2] += box[0];
    box[3] += box[1];
    out->photo_id = photo_id;
    out->class_id = category->class_id;
    out->is_crowd = json_is_true(crowd) || json_number_value(crowd) != 0;
    return FV_OK;
}

static fv_status read_data_set(data_set *self, const fv_task *task, fv_error *err)
{
    json_error_t problem;
    if (!(self->root = json_load_file(self->path, 0, &problem)))
        return FAIL(err, FV_ERR_FORMAT, "%s:%d: %s; a data set is a folder or COCO's JSON",
                    self->path, problem.line, problem.text);
    TRY(read_named(self, "images", "file_name", &self->photos, &self->photo_count, err));
    TRY(read_named(self, "categories", "name", &self->categories, &self->category_count, err));
    TRY(find_classes(self, task, err));

    const json_t *list = json_object_get(self->root, "annotations");
    self->truth_count = json_array_size(list);
    if (!(self->truths = calloc(self->truth_count + 1, sizeof *self->truths)))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < self->truth_count; i++) {
        self->truths[i].serial = i;
        TRY(read_truth(self, json_array_get(list, i), &self->truths[i], err));
    }
    qsort(self->truths, self->truth_count, sizeof *self->truths, compare_truths);
    return FV_OK;
}

static fv_status run_photos(data_set *self, fv_task *task, const char *folder, fv_error *err)
{
    truth *first = self->truths, *const last = self->truths + self->truth_count;
    for (size_t i = 0; i < self->photo_count; i++) {
        const named *source = &self->photos[i];
        while (first < last && first->photo_id < source->id)
            first++;
        size_t count = 0;
        while (first + count < last && first[count].photo_id == source->id)
            count++;

        char path[PATH_MAX];
        fv_result *result = NULL;
        snprintf(path, sizeof path, "%s/%s", folder, source->name);
        TRY(eval_photo(task, path, i, &result, err));
        bool judged = true;
        for (named *c = self->categories; c < self->categories + self->category_count; c++)
            judged &= judge_photo(result, c->class_id, first, count, &c->record);
        fv_result_destroy(result);
        if (!judged)
            return OUT_OF_MEMORY(err);
    }
    return FV_OK;
}

static fv_status summarise(data_set *self, json_t *report, fv_error *err)
{
    double all = 0, at_50 = 0, at_75 = 0, classes = 0;
    for (size_t i = 0; i < self->category_count; i++) {
        double precisions[OVERLAP_STEPS];
        if (!self->categories[i].record.truths)
            continue;
        average_precisions(&self->categories[i].record, precisions);
        for (int step = 0; step < OVERLAP_STEPS; step++)
            all += precisions[step] / OVERLAP_STEPS;
        at_50 += precisions[0];
        at_75 += precisions[5];
        classes++;
    }
    if (classes == 0)
        return FAIL(err, FV_ERR_FORMAT, "%s has no boxes in its photos", self->path);
    json_object_set_new(report, "photos", json_integer((json_int_t)self->photo_count));
    json_object_set_new(report, "map", json_real(all / classes));
    json_object_set_new(report, "map50", json_real(at_50 / classes));
    json_object_set_new(report, "map75", json_real(at_75 / classes));
    return FV_OK;
}

fv_status eval_boxes(fv_task *task, const char *path, const char *photo_folder, json_t *report,
                     fv_error *err)
{
    data_set self = {path};
    fv_status status = read_data_set(&self, task, err);
    if (status == FV_OK)
        status = run_photos(&self, task, photo_folder, err);
    if (status == FV_OK)
        status = summarise(&self, report, err);

    for (size_t i = 0; i < self.category_count; i++)
        free(self.categories[i].record.verdicts);
    free(self.photos);
    free(self.categories);
    free(self.truths);
    json_decref(self.root);
    return status;
}
