#ifndef FV_OPS_COLUMNS_H
#define FV_OPS_COLUMNS_H

#include "ops/window.h"

/*
 * Adds blocks [N, C * taps, blocks] up into images. Other inputs: the images' sizes, and a block's.
 * Attributes: fv_window_attrs, without `kernel_shape`.
 */
extern const fv_op_def fv_op_col2im;

#endif
