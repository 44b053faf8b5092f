/* Launching the kernels of kernels/suppress.h. */
#ifndef FV_CUDA_SUPPRESS_H
#define FV_CUDA_SUPPRESS_H

#include "cuda/kernels/suppress.h"
#include "cuda/sort.h"

fv_contest fv_plan_contest(fv_series *series, fv_runs ranked, int64_t limit);

/* The kernels call list_boxes(), settle() and each_survivor(). Their sizes are set here. */
void fv_hold_contest(fv_series *series, const fv_contest *contest, fv_cuda_launch list,
                     fv_cuda_launch settle, fv_cuda_launch write);

#endif
