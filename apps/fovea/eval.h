/* Measures a model on labelled photos. The data set's layout says which task and which measure. */
#ifndef APPS_EVAL_H
#define APPS_EVAL_H

#include <jansson.h>

#include "common/console.h"
#include "fovea/private/media.h"

/* Each adds its figures to `report`, as fractions. A photo that cannot be read is a failure. */

/* A folder of photos for each class: top1 and top5. */
fv_status eval_classes(fv_task *task, const char *folder, json_t *report, fv_error *err);

/* COCO's annotations, with file names that count from `photo_folder`: map, map50 and map75. */
fv_status eval_boxes(fv_task *task, const char *path, const char *photo_folder, json_t *report,
                     fv_error *err);

/* images/NAME.jpg beside masks/NAME.png: miou and pixel_accuracy. */
fv_status eval_masks(fv_task *task, const char *folder, json_t *report, fv_error *err);

/* Runs one photo, the `number`th of the data set, and shows progress. */
fv_status eval_photo(fv_task *task, const char *path, size_t number, fv_result **out,
                     fv_error *err);

int count_labels(const fv_task *task);

/* The class whose label, or its first synonym, is `name` in any case and with '_' for ' '; or -1.
 */
int find_label(const fv_task *task, const char *name);

#endif
