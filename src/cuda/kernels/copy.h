#ifndef FV_CUDA_KERNELS_COPY_H
#define FV_CUDA_KERNELS_COPY_H

#include "cuda/kernels/walk.h"
#include "fovea/core.h"

/* Tracks: out, in. The types matter only to `cast`; the rest take float16 and float32. */
typedef struct fv_copy_params {
    fv_operand out, in;
    fv_dtype out_type, in_type;
    fv_walk walk;
} fv_copy_params;

enum {
    FV_TRANSPOSE_TILE = 64,
    FV_TRANSPOSE_THREADS = 256
};

/*
 * A block a tile. Rows are adjacent in `in`, and columns in `out`; each operand's step is its
 * stride on the other axis. Tracks: out, in, the tile's row, the tile's column.
 */
typedef struct fv_transpose_params {
    fv_operand out, in;
    int rows, columns;
    fv_walk tiles;
} fv_transpose_params;

#endif
