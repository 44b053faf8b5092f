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

#endif
