/* Launching the kernels of kernels/suppress.h. */
#ifndef FV_CUDA_SUPPRESS_H
#define FV_CUDA_SUPPRESS_H

#include "cuda/kernels/suppress.h"
#include "cuda/sort.h"

/* For `lists` that each take the best `candidates` of their runs, and keep up to `limit`. */
fv_contest fv_begin_contest(fv_series *series, fv_runs runs, int64_t lists, int64_t candidates,
                            int64_t limit);

/* The kernels call list_boxes() and settle(). Their sizes are set here. */
void fv_hold_contest(fv_series *series, const fv_contest *contest, fv_cuda_launch list,
                     fv_cuda_launch settle);

#endif
