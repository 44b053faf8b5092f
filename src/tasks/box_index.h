/* Finds the boxes of a result that touch a given one, without a look at them all. */
#ifndef FV_TASKS_BOX_INDEX_H
#define FV_TASKS_BOX_INDEX_H

#include "tasks/result.h"

/* The area that two boxes share, over that of either. */
float fv_box_iou(const float a[4], const float b[4]);

typedef struct fv_box_index {
    struct fv_box_node *nodes;
    int count;
    int *found; /* the entries of the latest search, in no order */
} fv_box_index;

/* The index lives in `arena`. */
fv_status fv_box_index_build(const fv_result *result, fv_arena *arena, fv_box_index *out,
                             fv_error *err);

/* Returns how many it has put in `found`: all that overlap `box`, and perhaps a few more. */
int fv_box_index_search(const fv_box_index *index, const float box[4]);

#endif
