/* Greedy non-maximum suppression, for the operators that do it and for the tasks. */
#ifndef FV_OPS_NMS_H
#define FV_OPS_NMS_H

#include "base/error.h"

typedef struct fv_candidate {
    float box[4]; /* two opposite corners, as (x, y, x, y) or (y, x, y, x) */
    float score;
    int32_t class_id;
    int32_t index; /* the caller's own; it also orders equal scores */
} fv_candidate;

/* Zero means "no" or "no limit" in all but the threshold. */
typedef struct fv_nms_rule {
    float iou_threshold;  /* a box goes if it overlaps a kept one by more than this */
    bool inclusive;       /* or by exactly this */
    bool across_classes;  /* a box suppresses those of other classes too */
    float size_offset;    /* added to each box's sides: 1 if corners name pixels */
    float overlap_offset; /* added to the sides of an intersection */
    float eta; /* below 1, each kept box multiplies a threshold that is above 0.5 by this */
    size_t class_candidates; /* how many of each class's best are looked at */
    size_t class_limit;      /* how many are kept of each class */
    size_t limit;            /* and of all */
} fv_nms_rule;

/* Best first; NaN scores go last. */
void fv_candidates_sort(fv_candidate *candidates, size_t count);

/* Moves those that it keeps to the front, best first, and returns their count. */
size_t fv_suppress(fv_candidate *candidates, size_t count, const fv_nms_rule *rule);

#endif
