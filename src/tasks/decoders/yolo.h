/* What the YOLOs share: one table, whose first four columns are a box's centre and size. */
#ifndef FV_TASKS_DECODERS_YOLO_H
#define FV_TASKS_DECODERS_YOLO_H

#include "tasks/batch.h"

#define FV_YOLO_SIDE 640

#define FV_YOLO_DEFAULTS                                                      \
    FV_NORMALISE("rgb", "1/255", "0", "1"), {"resize", "centered-letterbox"}, \
        {"pad_value", "114"},                                                 \
    {                                                                         \
        "threshold", "0.25"                                                   \
    }

/*
 * Puts the first output in role 0 if it is such a table, with more than `least` columns. What
 * follows it may only be maps, such as raw heads or the prototypes of instance masks.
 */
bool fv_yolo_table(const fv_outputs *outputs, bool transposed, int least, fv_match *match);

/* The columns that hold the weights of those prototypes. */
int fv_yolo_mask_columns(const fv_outputs *outputs);

/* A head whose classes come straight after the box, or after the box and the objectness. */
fv_collect_job fv_yolo_head(const fv_batch *batch, bool transposed, bool has_objectness);

#endif
