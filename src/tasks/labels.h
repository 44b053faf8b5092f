/* Files with a line for each class: labels and colours. The caller owns each `*out`. */
#ifndef FV_TASKS_LABELS_H
#define FV_TASKS_LABELS_H

#include <jansson.h>

#include "base/error.h"

/* A string for each line. Blank ones stay, for fv_labels_tidy() to judge. */
fv_status fv_labels_read(const char *path, json_t **out, fv_error *err);

/*
 * The labels that the lines of a file stand for, given the model's `class_count`, which is 0 if
 * it is unknown.
 */
fv_status fv_labels_tidy(const json_t *lines, int class_count, json_t **out, fv_error *err);

fv_status fv_colours_read(const char *path, json_t **out, fv_error *err);

#endif
