#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/parse.h"
#include "eval.h"

/* How folders stand for classes. */
enum {
    BY_LABEL,
    BY_NUMBER,
    BY_ORDER,
};

typedef struct tally {
    size_t photos, first, among_five;
} tally;

static fv_status count_photos(fv_task *task, const fv_source *photos, int class_id, tally *total,
                              fv_error *err)
{
    for (size_t i = 0; fv_source_photo(photos, i); i++) {
        fv_result *result = NULL;
        TRY(eval_photo(task, fv_source_photo(photos, i), total->photos++, &result, err));
        for (size_t rank = 0; rank < fv_result_count(result); rank++) {
            const bool is_right = fv_result_finding(result, rank)->class_id == class_id;
            total->first += is_right && rank == 0;
            total->among_five += is_right;
        }
        fv_result_destroy(result);
    }
    return FV_OK;
}

static int class_of(const fv_task *task, const char *name, int position, int scheme)
{
    long number = -1;
    if (scheme == BY_LABEL)
        return find_label(task, name);
    if (scheme == BY_NUMBER)
        return parse_integer(name, 0, count_labels(task) - 1, &number) ? (int)number : -1;
    return position;
}

static fv_status find_scheme(const fv_task *task, struct dirent *const *entries, int count,
                             int *scheme, fv_error *err)
{
    const char *stranger = NULL;
    for (*scheme = BY_LABEL; *scheme < BY_ORDER; ++*scheme) {
        int i = 0;
        while (i < count && class_of(task, entries[i]->d_name, i, *scheme) >= 0)
            i++;
        if (i == count)
            return FV_OK;
        stranger = stranger ? stranger : entries[i]->d_name;
    }
    if (count != count_labels(task))
        return FAIL(err, FV_ERR_FORMAT,
                    "the folder '%s' is not a label, and %d folders are not one for each of the "
                    "model's %d classes",
                    stranger, count, count_labels(task));
    console_log(FV_LOG_INFO, "'%s' is not a label, so folders are taken as classes in sorted order",
                stranger);
    return FV_OK;
}

static fv_status count_folders(fv_task *task, const char *folder, struct dirent *const *entries,
                               int count, tally *total, fv_error *err)
{
    int scheme = BY_LABEL;
    if (count == 0)
        return FAIL(err, FV_ERR_FORMAT, "%s has no folder for each class, and no masks/", folder);
    TRY(find_scheme(task, entries, count, &scheme, err));

    fv_status status = FV_OK;
    for (int i = 0; i < count && status == FV_OK; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        fv_source *photos = NULL;
        status = fv_source_open(path, NULL, &photos, err);
        if (status == FV_OK)
            status = count_photos(task, photos, class_of(task, entries[i]->d_name, i, scheme),
                                  total, err);
        fv_source_destroy(photos);
    }
    return status;
}

/* Frees the entries that are not visible folders, and returns how many are left. */
static int keep_folders(const char *folder, struct dirent **entries, int count)
{
    int kept = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct stat info;
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (entries[i]->d_name[0] != '.' && stat(path, &info) == 0 && S_ISDIR(info.st_mode))
            entries[kept++] = entries[i];
        else
            free(entries[i]);
    }
    return kept;
}

fv_status eval_classes(fv_task *task, const char *folder, json_t *report, fv_error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return FAIL(err, FV_ERR_IO, "cannot list %s: %s", folder, strerror(errno));
    count = keep_folders(folder, entries, count);

    tally total = {0};
    const fv_status status = count_folders(task, folder, entries, count, &total, err);
    json_object_set_new(report, "photos", json_integer((json_int_t)total.photos));
    json_object_set_new(report, "top1", json_real((double)total.first / (double)total.photos));
    json_object_set_new(report, "top5", json_real((double)total.among_five / (double)total.photos));
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return status;
}
