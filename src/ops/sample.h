/* Operators that read an image at computed places. */
#ifndef FV_OPS_SAMPLE_H
#define FV_OPS_SAMPLE_H

#include "ops/conv.h"
#include "ops/resize.h"
#include "ops/taps.h"

typedef struct fv_grid_sample_attrs {
    fv_resize_mode mode;
    fv_outside padding_mode;
    bool align_corners;
} fv_grid_sample_attrs;

/* Inputs: [N, C, sizes...], and a grid [N, new sizes..., axes] of (x, y, ...) from -1 to 1. */
extern const fv_op_def fv_op_grid_sample;

typedef struct fv_affine_grid_attrs {
    bool align_corners;
} fv_affine_grid_attrs;

/* Such a grid from matrices [N, axes, axes + 1], and the shape of the sampled result. */
extern const fv_op_def fv_op_affine_grid;

typedef struct fv_roi_align_attrs {
    int64_t output_height, output_width;
    int64_t sampling_ratio; /* samples along a bin's side; 0 for about one a pixel */
    float spatial_scale;
    bool take_max;   /* and not the mean */
    bool half_pixel; /* a pixel's centre is at 0.5 */
} fv_roi_align_attrs;

/* Inputs: [N, C, H, W], regions [R, 4] as x1, y1, x2, y2, and each region's image, [R]. */
extern const fv_op_def fv_op_roi_align;

enum {
    FV_DEFORM_OFFSETS = FV_CONV_WEIGHTS + 1, /* [N, offset groups * taps * 2, out y, out x] */
    FV_DEFORM_MASK,                          /* optional, [N, offset groups * taps, out y, out x] */
};

typedef struct fv_deform_attrs {
    fv_conv_attrs conv;
    int64_t offset_group;
} fv_deform_attrs;

/*
 * What a deformable convolution's taps see, [N, C * taps, out y, out x], which leaves a 1x1 Conv
 * to do. Of the weights it needs only the shape.
 */
extern const fv_op_def fv_op_deform_columns;

#endif
