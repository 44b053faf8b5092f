#ifndef FV_OPS_POOL_H
#define FV_OPS_POOL_H

#include "ops/window.h"

typedef enum fv_pool_kind {
    FV_POOL_MAX,
    FV_POOL_AVERAGE,
} fv_pool_kind;

typedef struct fv_pool_attrs {
    fv_window_attrs window;
    fv_pool_kind kind;
    bool ceil_mode;
    /* An average then divides by the taps within [-pad, in + pad_end), not those within [0, in). */
    bool count_include_pad;
} fv_pool_attrs;

/* One output. Global pooling is a Reduce. */
extern const fv_op_def fv_op_pool;

/* For a Pool node whose shapes are known. */
fv_window fv_pool_window(const fv_node *pool);

/* As an average Pool that does not divide. `kind` and `count_include_pad` are unused. */
extern const fv_op_def fv_op_sum_pool;

typedef struct fv_pool_indices_attrs {
    fv_pool_attrs pool;
    bool storage_order; /* within a channel, x is the outermost axis and not the innermost */
} fv_pool_indices_attrs;

/* Where each maximum lies in the flattened input, as int64. */
extern const fv_op_def fv_op_pool_indices;

/*
 * The reverse of max pooling. Inputs: values, their indices, and optionally the output's shape.
 * Attributes: fv_window_attrs.
 */
extern const fv_op_def fv_op_unpool;

typedef struct fv_roi_pool_attrs {
    fv_ints pooled_shape; /* rows and columns of bins */
    float spatial_scale;
} fv_roi_pool_attrs;

/*
 * The maximum in each bin of each region, or 0 in a bin outside the image. Inputs: [N, C, H, W],
 * and regions [R, 5] as an image's number, x1, y1, x2, y2; corners are rounded, and name pixels.
 */
extern const fv_op_def fv_op_roi_pool;

#endif
