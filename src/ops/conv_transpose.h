#ifndef FV_OPS_CONV_TRANSPOSE_H
#define FV_OPS_CONV_TRANSPOSE_H

#include "ops/conv.h"

/* Inputs as for Conv, up to the bias, but the weights are [in, out / groups, size...]. */
typedef struct fv_conv_transpose_attrs {
    fv_window_attrs window;
    int64_t group;
    fv_ints output_padding, output_shape;
} fv_conv_transpose_attrs;

extern const fv_op_def fv_op_conv_transpose;

/*
 * For a ConvTranspose node whose shapes are known. `in` and `out` are the node's own, and the
 * window runs backwards: input i adds to output i stride - pad + tap dilation. Output padding is
 * taken off `pad_end`, and either pad may be negative.
 */
fv_window fv_conv_transpose_window(const fv_node *node);

#endif
