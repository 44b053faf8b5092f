/* The operators that end a detector with non-maximum suppression. */
#ifndef FV_OPS_DETECT_H
#define FV_OPS_DETECT_H

#include "graph/graph.h"
#include "ops/nms.h"

typedef struct fv_nms_attrs {
    bool center_point_box;
} fv_nms_attrs;

/*
 * ONNX's. Inputs: boxes [B, N, 4], scores [B, C, N], and optionally the most boxes for a class,
 * the IoU threshold and the score threshold. The output has a row of (image, class, box) for each.
 */
extern const fv_op_def fv_op_non_max_suppression;

/* What its shape function would check, if it had one. */
fv_status fv_nms_check_inputs(const fv_node *node, fv_error *err);

typedef struct fv_nms_limits {
    fv_nms_rule rule; /* for one class; here a `limit` of 0 keeps nothing */
    float score_threshold;
} fv_nms_limits;

/* For a node whose optional inputs have data. */
fv_nms_limits fv_nms_limits_of(const fv_node *node);

/*
 * TensorRT's two plugins, with their attributes' names. Inputs: boxes [B, N, 4], [B, N, 1, 4] or
 * [B, N, C, 4], and scores [B, N, C] or [B, N, C, 1]. Their outputs have a fixed number of rows.
 */
enum {
    FV_DETECTIONS_COUNT,
    FV_DETECTIONS_BOXES,
    FV_DETECTIONS_SCORES,
    FV_DETECTIONS_CLASSES,
    FV_DETECTIONS_OUTPUTS,
};

typedef struct fv_batched_nms_attrs {
    int64_t numClasses, backgroundLabelId, topK, keepTopK;
    float scoreThreshold, iouThreshold;
    bool shareLocation, isNormalized, caffeSemantics, clipBoxes;
    bool column_of_counts; /* the counts are [B, 1], and not [B] */
} fv_batched_nms_attrs;

/* Classes are of the boxes' type, and -1 in unused rows. */
extern const fv_op_def fv_op_batched_nms;

fv_nms_rule fv_batched_nms_rule(const fv_batched_nms_attrs *attrs);

typedef struct fv_efficient_nms_attrs {
    int64_t max_output_boxes, background_class;
    float score_threshold, iou_threshold;
    bool score_activation; /* scores are logits */
    bool box_coding;       /* boxes and anchors are centres and sizes */
    bool class_agnostic;
} fv_efficient_nms_attrs;

/* Anchors, [1, N, 4] or [B, N, 4], may be a third input. Classes are int32. */
extern const fv_op_def fv_op_efficient_nms;

/* It looks at no more of an image's candidates. */
enum {
    FV_EFFICIENT_CANDIDATES = 5000
};

fv_nms_rule fv_efficient_nms_rule(const fv_efficient_nms_attrs *attrs);

#endif
