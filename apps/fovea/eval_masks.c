#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/paths.h"
#include "eval.h"

enum {
    UNLABELLED = 255
};

/* Pixels of each class. */
typedef struct tally {
    int64_t wanted[256], found[256], agreed[256];
} tally;

static fv_status count_pixels(const fv_tensor *mask, const fv_frame *truth, const char *path,
                              tally *total, fv_error *err)
{
    if (truth->height != mask->shape.dims[0] || truth->width != mask->shape.dims[1])
        return FAIL(err, FV_ERR_FORMAT, "%s is %dx%d, but its photo is %dx%d", path, truth->width,
                    truth->height, (int)mask->shape.dims[1], (int)mask->shape.dims[0]);
    const uint8_t *found = mask->data;
    for (int y = 0; y < truth->height; y++) {
        const uint8_t *wanted = truth->planes[0] + (size_t)y * truth->strides[0];
        for (int x = 0; x < truth->width; x++, wanted += 3, found++) {
            if (wanted[0] != wanted[1] || wanted[0] != wanted[2])
                return FAIL(err, FV_ERR_FORMAT, "%s has colours; a mask is 8-bit grey class ids",
                            path);
            total->wanted[*wanted]++;
            total->found[*found] += *wanted != UNLABELLED;
            total->agreed[*found] += *wanted == *found;
        }
    }
    return FV_OK;
}

static fv_status count_photo(fv_task *task, const char *folder, const char *photo, size_t index,
                             tally *total, fv_error *err)
{
    const char *name = file_name(photo);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/masks/%.*s.png", folder, (int)(strrchr(name, '.') - name),
             name);
    fv_image *truth = NULL;
    fv_result *result = NULL;
    TRY(fv_image_load(path, &truth, err));
    fv_status status = eval_photo(task, photo, index, &result, err);
    if (status == FV_OK)
        status = count_pixels(fv_result_map(result), fv_image_frame(truth), path, total, err);
    fv_result_destroy(result);
    fv_image_destroy(truth);
    return status;
}

/* The mean is over the classes that the masks or the answers have. */
static fv_status summarise(const tally *total, json_t *report, fv_error *err)
{
    double overlaps = 0, classes = 0, agreed = 0, labelled = 0;
    for (int id = 0; id < UNLABELLED; id++) {
        const int64_t either = total->wanted[id] + total->found[id] - total->agreed[id];
        overlaps += either ? (double)total->agreed[id] / (double)either : 0;
        classes += either > 0;
        agreed += (double)total->agreed[id];
        labelled += (double)total->wanted[id];
    }
    if (labelled == 0)
        return FAIL(err, FV_ERR_FORMAT, "every pixel of the masks is %d, which means unlabelled",
                    UNLABELLED);
    json_object_set_new(report, "miou", json_real(overlaps / classes));
    json_object_set_new(report, "pixel_accuracy", json_real(agreed / labelled));
    return FV_OK;
}

static fv_status check_ids(const fv_task *task, const tally *total, fv_error *err)
{
    const int classes = count_labels(task);
    for (int id = classes; classes && id < UNLABELLED; id++)
        if (total->wanted[id])
            return FAIL(err, FV_ERR_FORMAT,
                        "the masks have class %d, but the model has %d classes; mark pixels that "
                        "do not count as %d",
                        id, classes, UNLABELLED);
    return FV_OK;
}

static fv_status count_photos(fv_task *task, const char *folder, fv_source **photos, json_t *report,
                              fv_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/images", folder);
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISDIR(info.st_mode))
        return FAIL(err, FV_ERR_IO, "%s has masks/ but no images/", folder);
    TRY(fv_source_open(path, NULL, photos, err));

    tally total = {{0}};
    size_t count = 0;
    for (const char *photo; (photo = fv_source_photo(*photos, count)); count++) {
        TRY(count_photo(task, folder, photo, count, &total, err));
        TRY(check_ids(task, &total, err));
    }
    json_object_set_new(report, "photos", json_integer((json_int_t)count));
    return summarise(&total, report, err);
}

fv_status eval_masks(fv_task *task, const char *folder, json_t *report, fv_error *err)
{
    fv_source *photos = NULL;
    const fv_status status = count_photos(task, folder, &photos, report, err);
    fv_source_destroy(photos);
    return status;
}
