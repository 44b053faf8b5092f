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

/* Tracks: out, in, the channel. */
typedef struct fv_lrn_params {
    fv_operand out, in;
    int channels, channel_step;
    int before, after; /* channels in the window, besides its own */
    float bias, gain, exponent;
    fv_walk walk;
} fv_lrn_params;

#endif
