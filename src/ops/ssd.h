/* The head of an SSD as Caffe and TensorRT have it: anchor boxes, then decoding and suppression. */
#ifndef FV_OPS_SSD_H
#define FV_OPS_SSD_H

#include "graph/graph.h"
#include "ops/nms.h"

enum {
    FV_PRIOR_MAP,       /* [n, c, h, w]; only its shape counts */
    FV_PRIOR_IMAGE,     /* likewise */
    FV_PRIOR_SIZES,     /* [boxes, 2]: the width and height of each box of a cell, in pixels */
    FV_PRIOR_VARIANCES, /* [4] */
};

/* Sizes and steps of 0 follow from the two shapes. */
typedef struct fv_prior_box_attrs {
    int64_t image_height, image_width;
    float step_y, step_x;
    float offset; /* of a cell's centre, in steps */
    bool clip;
} fv_prior_box_attrs;

/* [1, 2, 4 priors]: x1, y1, x2, y2 as fractions of the image, and then each prior's variances. */
extern const fv_op_def fv_op_prior_box;

enum {
    FV_SSD_OFFSETS, /* 4 for each prior of each image, or for each class of each prior */
    FV_SSD_SCORES,  /* one for each class of each prior of each image */
    FV_SSD_PRIORS,  /* as PriorBox gives them */
};

#define FV_SSD_ROW_SIZE 7

typedef enum fv_box_code {
    FV_BOX_CORNER,
    FV_BOX_CENTER_SIZE,
    FV_BOX_CORNER_SIZE,
    FV_BOX_TF_CENTER, /* as FV_BOX_CENTER_SIZE, but y comes before x */
} fv_box_code;

typedef struct fv_detection_output_attrs {
    int64_t num_classes;
    int64_t background;        /* a class to skip, or -1 */
    int64_t top_k, keep_top_k; /* for a class before suppression, and an image after; 0 is all */
    float score_threshold, iou_threshold, eta;
    fv_box_code code;
    bool share_location; /* all classes have the same offsets */
    bool ignore_variances;
    bool in_pixels; /* a box's sides are one longer than its corners are apart */
} fv_detection_output_attrs;

/*
 * Caffe's form: [1, 1, rows, 7], each row an image, a class, a score and x1, y1, x2, y2, by image,
 * class and falling score. If nothing is found at all, each image has one row, ending in six -1s.
 */
extern const fv_op_def fv_op_detection_output;

/*
 * TensorRT's form: [images, 1, keep_top_k, 7] by falling score, with boxes clipped to 0..1 and
 * class -1 in unused rows; and then each image's count of rows, as int32 [images, 1, 1, 1].
 */
extern const fv_op_def fv_op_padded_detection_output;

/* Whether the inputs of either fit together. */
fv_status fv_detection_output_check(const fv_node *node, fv_error *err);

fv_nms_rule fv_detection_output_rule(const fv_detection_output_attrs *attrs);

/* Caffe's form, from float32 rows in TensorRT's. */
extern const fv_op_def fv_op_trim_detections;

#endif
