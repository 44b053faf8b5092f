/* Resampling. Every mode is separable: a weighted sum of a few taps along each axis. */
#ifndef FV_OPS_RESIZE_H
#define FV_OPS_RESIZE_H

#include "graph/graph.h"

/* All but the input are optional, and an empty one counts as absent. */
enum {
    FV_RESIZE_INPUT,
    FV_RESIZE_ROI,
    FV_RESIZE_SCALES,
    FV_RESIZE_SIZES,
};

typedef enum fv_resize_mode {
    FV_RESIZE_NEAREST,
    FV_RESIZE_LINEAR,
    FV_RESIZE_CUBIC,
} fv_resize_mode;

extern const char *const fv_resize_mode_names[];

typedef enum fv_resize_coordinates {
    FV_HALF_PIXEL,
    FV_HALF_PIXEL_SYMMETRIC,
    FV_PYTORCH_HALF_PIXEL,
    FV_ALIGN_CORNERS,
    FV_ASYMMETRIC,
    FV_TF_HALF_PIXEL_FOR_NN,
    FV_TF_CROP_AND_RESIZE,
} fv_resize_coordinates;

typedef enum fv_nearest_mode {
    FV_NEAREST_ROUND_PREFER_FLOOR,
    FV_NEAREST_ROUND_PREFER_CEIL,
    FV_NEAREST_FLOOR,
    FV_NEAREST_CEIL,
    FV_NEAREST_LEGACY, /* floor when enlarging, and ceil when shrinking */
} fv_nearest_mode;

typedef enum fv_aspect_policy {
    FV_ASPECT_STRETCH,
    FV_ASPECT_NOT_LARGER,
    FV_ASPECT_NOT_SMALLER,
} fv_aspect_policy;

/* As in ONNX. Kernels need only `extrapolation_value`; the functions below settle the rest. */
typedef struct fv_resize_attrs {
    fv_resize_mode mode;
    fv_resize_coordinates coordinate_transformation_mode;
    fv_nearest_mode nearest_mode;
    fv_aspect_policy keep_aspect_ratio_policy;
    fv_ints axes;
    float cubic_coeff_a, extrapolation_value;
    bool exclude_outside, antialias;
} fv_resize_attrs;

extern const fv_op_def fv_op_resize;

typedef struct fv_resize_axis {
    const fv_resize_attrs *attrs;
    int in, out;
    int taps;         /* 1 for nearest, 2 for linear, 4 for cubic; more with antialiasing */
    bool is_identity; /* output i is input i, and there is one tap */
    double scale, roi_start, roi_end;
} fv_resize_axis;

/* For a Resize node whose shapes are known. */
fv_resize_axis fv_resize_axis_of(const fv_node *resize, int axis);

/*
 * Fills `axis->taps` sources, all within the input, and their weights, for output `index`.
 * False if the output is `extrapolation_value` instead, which takes FV_TF_CROP_AND_RESIZE.
 */
bool fv_resize_taps(const fv_resize_axis *axis, int index, int32_t *sources, float *weights);

/* Keys' cubic filter, whose slope at distance 1 is `a`. */
double fv_cubic_weight(double distance, double a);

#endif
