#ifndef FV_CUDA_KERNELS_POOL_H
#define FV_CUDA_KERNELS_POOL_H

#include "cuda/kernels/walk.h"

typedef struct fv_pool_axis {
    int in, size, stride, dilation, pad;
    int step;                     /* between inputs, in elements */
    int counted_from, counted_to; /* an average divides by its taps in this range of inputs */
} fv_pool_axis;

/* Tracks: out, the input's plane, then the output's x, y and z. */
typedef struct fv_pool_params {
    fv_operand out, in;
    fv_pool_axis x, y, z;
    fv_walk walk;
} fv_pool_params;

/*
 * X(size, stride, rows): the square windows for which a thread can pool a strip of several rows.
 * Tracks: out, the input's plane, then the strip's x and y.
 */
#define FV_POOL_STRIPS(X) X(2, 2, 1) X(3, 1, 4) X(3, 2, 2) X(5, 1, 4)

typedef struct fv_pool_strip_params {
    void *out;
    const void *in;
    int out_rows, out_row_step;
    fv_pool_axis x, y;
    fv_walk walk;
} fv_pool_strip_params;

/* Tracks: out, in, the channel. */
typedef struct fv_lrn_params {
    fv_operand out, in;
    int channels, channel_step;
    int before, after; /* channels in the window, besides its own */
    float bias, gain, exponent;
    fv_walk walk;
} fv_lrn_params;

#endif
