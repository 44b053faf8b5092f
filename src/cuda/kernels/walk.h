/*
 * A walk shares out a loop over strided tensors among threads. Each thread gets a run: up to
 * FV_RUN elements along one axis, or just one element. For each track of the walk it gets a number,
 * which is either an operand's offset or its coordinate on some axis. cuda/loop.h plans walks.
 */
#ifndef FV_CUDA_KERNELS_WALK_H
#define FV_CUDA_KERNELS_WALK_H

#include <stdbool.h>

#include "cuda/kernels/divisor.h"

enum {
    FV_RUN = 8,
    FV_WALK_AXES = 8,
    FV_WALK_TRACKS = 9,
};

typedef struct fv_walk_axis {
    fv_divisor size;
    int advance; /* the elements of a run, on the axis that runs lie along; otherwise 0 */
    int steps[FV_WALK_TRACKS];
} fv_walk_axis;

typedef struct fv_walk {
    int count;  /* of runs */
    int length; /* of the axis that they lie along */
    int rank;
    fv_walk_axis axes[FV_WALK_AXES]; /* the one along which adjacent threads go comes first */
} fv_walk;

typedef struct fv_operand {
    void *data;
    int step; /* between the elements of a run */
    bool is_half;
    bool is_wide; /* every run is contiguous, and starts on a multiple of 16 bytes or of its size */
    bool is_byte; /* uint8, for the kernels that take it */
} fv_operand;

#endif
