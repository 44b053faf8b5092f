#ifndef FV_CUDA_KERNELS_SCAN_H
#define FV_CUDA_KERNELS_SCAN_H

#include "cuda/kernels/walk.h"

/* Tracks: in. */
typedef struct fv_scan_params {
    fv_operand in;
    int *flag; /* in mapped host memory */
    fv_walk walk;
} fv_scan_params;

#endif
