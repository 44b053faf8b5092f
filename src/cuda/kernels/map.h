#ifndef FV_CUDA_KERNELS_MAP_H
#define FV_CUDA_KERNELS_MAP_H

#include "cuda/kernels/walk.h"
#include "ops/functions.h"

/* Programs with no more inputs than this get kernels that need fewer registers. */
enum {
    FV_MAP_FEW_INPUTS = 3
};

/* Tracks: out, then each input. */
typedef struct fv_map_params {
    int input_count;
    fv_operand out, inputs[FV_MAP_MAX_INPUTS];
    fv_map_program program;
    fv_walk walk;
} fv_map_params;

#endif
