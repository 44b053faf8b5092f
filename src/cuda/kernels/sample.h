/* Resize, Pad and Gather are all sampling: on a few axes, a table says what each output reads. */
#ifndef FV_CUDA_KERNELS_SAMPLE_H
#define FV_CUDA_KERNELS_SAMPLE_H

#include "cuda/kernels/walk.h"

enum {
    FV_SAMPLED_AXES = 4
};

typedef struct fv_tap {
    int source; /* negative if the output is `fill` */
    float weight;
} fv_tap;

typedef struct fv_sampled_axis {
    const fv_tap *table; /* [output][taps] */
    int taps;
    int step; /* between inputs, in elements */
} fv_sampled_axis;

/* `enlarge` gives a thread a patch of this size, and its coordinates count patches. */
enum {
    FV_PATCH_COLUMNS = 4,
    FV_PATCH_ROWS = 8
};

/* Tracks: out, the input at 0 on the sampled axes, then the output's coordinate on each. */
typedef struct fv_sample_params {
    fv_operand out, in;
    float fill;
    int axis_count;
    int out_rows, out_row_step; /* only for `enlarge` */
    fv_sampled_axis axes[FV_SAMPLED_AXES];
    fv_walk walk;
} fv_sample_params;

#endif
