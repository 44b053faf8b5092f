#ifndef FV_TASKS_ANNOTATE_H
#define FV_TASKS_ANNOTATE_H

#include "tasks/result.h"

/* Draws boxes, skeletons and trails, or a list of classes, on an RGB picture. */
fv_status fv_annotate(const fv_result *result, fv_image *picture, fv_error *err);

#endif
