/* The core of every operator that does non-maximum suppression. Passes lower them all to it. */
#ifndef FV_OPS_SELECT_BOXES_H
#define FV_OPS_SELECT_BOXES_H

#include "ops/detect.h"
#include "ops/nms.h"

enum {
    FV_SELECT_BOXES,  /* float32 [images, boxes, classes or 1, 4], as corners */
    FV_SELECT_SCORES, /* float32 [images, boxes, classes] */
};

/* After the four of detect.h. */
enum {
    FV_SELECTED_INDICES = FV_DETECTIONS_OUTPUTS,
    FV_SELECTED_OUTPUTS,
};

typedef struct fv_select_boxes_attrs {
    fv_nms_rule rule;      /* with a `limit`, but no `eta` or `class_limit` */
    float score_threshold; /* a score must pass it, or reach it if the rule is inclusive */
    int64_t background;    /* a class to skip, or -1 */
    int64_t candidates;    /* how many of a list's best are looked at; 0 is all */
    int64_t unused_class;
    bool by_class; /* each class of an image has a list, and not each image */
} fv_select_boxes_attrs;

/*
 * Outputs: counts [lists], boxes [lists, limit, 4], and scores, classes and the boxes' indices as
 * [lists, limit], best first. Integers are int32. Unused rows have zeros and an index of -1.
 */
extern const fv_op_def fv_op_select_boxes;

/* A node's sizes, with its bounds worked out. */
typedef struct fv_selection {
    int64_t images, boxes, classes, lists;
    int64_t class_candidates, candidates, limit;
} fv_selection;

fv_selection fv_selection_of(const fv_node *node);

static inline bool fv_selection_passes(const fv_select_boxes_attrs *attrs, float score)
{
    return attrs->rule.inclusive ? score >= attrs->score_threshold : score > attrs->score_threshold;
}

/* ONNX's rows of (image, class, box), from a SelectBoxes' indices as [images, classes, limit]. */
extern const fv_op_def fv_op_trim_selection;

#endif
