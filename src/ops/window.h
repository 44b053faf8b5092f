/* The sliding window that convolution and pooling share, over 1 to 3 spatial axes. */
#ifndef FV_OPS_WINDOW_H
#define FV_OPS_WINDOW_H

#include "graph/graph.h"

#define FV_MAX_SPATIAL 3

typedef enum fv_auto_pad {
    FV_PAD_EXPLICIT,
    FV_PAD_SAME_UPPER,
    FV_PAD_SAME_LOWER,
    FV_PAD_VALID,
} fv_auto_pad;

/* As in ONNX. An empty list means ones, or zeros for `pads`, which holds all starts, then ends. */
typedef struct fv_window_attrs {
    fv_ints kernel_shape, strides, dilations, pads;
    fv_auto_pad auto_pad;
} fv_window_attrs;

/* One spatial axis with everything worked out. Output o reads o stride - pad + tap dilation. */
typedef struct fv_window_axis {
    int in, out;
    int size, stride, dilation;
    int pad, pad_end;
} fv_window_axis;

/* Axes that the node lacks come first and are trivial: a 2-D node has only `y` and `x`. */
typedef struct fv_window {
    int batch, in_channels, out_channels, groups;
    fv_window_axis z, y, x;
} fv_window;

/* From the first tap to the last. */
static inline int64_t fv_window_extent(const fv_window_axis *axis)
{
    return (int64_t)(axis->size - 1) * axis->dilation + 1;
}

/* The rest is for operators' shape functions. */

extern const char *const fv_auto_pad_names[];

/* The `fields` of a struct whose first member is an fv_window_attrs. */
#define FV_WINDOW_FIELDS                                                         \
    FV_FIELD(fv_window_attrs, kernel_shape), FV_FIELD(fv_window_attrs, strides), \
        FV_FIELD(fv_window_attrs, dilations), FV_FIELD(fv_window_attrs, pads),   \
        FV_ENUM_FIELD(fv_window_attrs, auto_pad, fv_auto_pad_names)

/* Axis `index` of a node that has `spatial` of them. */
static inline fv_window_axis *fv_window_axis_at(fv_window *window, int spatial, int index)
{
    return spatial - index == 1 ? &window->x : spatial - index == 2 ? &window->y : &window->z;
}

/* Checks that a list is empty or has `count` entries, each from `min` to INT32_MAX. */
fv_status fv_window_list(const fv_ints *list, int count, int min, const char *what, fv_error *err);

/* Fills in all but the output's sizes and automatic padding, with one group. */
fv_status fv_window_read(const fv_window_attrs *attrs, const fv_shape *in, fv_window *window,
                         fv_error *err);
/* Fills in those too. */
fv_status fv_window_slide(const fv_window_attrs *attrs, const fv_shape *in, bool ceil_mode,
                          fv_window *window, fv_error *err);

fv_shape fv_window_output(const fv_window *window, int rank);

/*
 * Holds what the window covers in one image, padding included, to the limits on a tensor. A longer
 * stride or dilation is never taken, and is cut short, so that kernels may multiply it.
 */
fv_status fv_window_bound(fv_window *window, fv_shape covered, fv_error *err);

#endif
