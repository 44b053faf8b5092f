/* Planning the stages of kernels/sort.h. */
#ifndef FV_CUDA_SORT_H
#define FV_CUDA_SORT_H

#include "cuda/kernels/sort.h"
#include "cuda/series.h"

/* For `lists` of `length` keys, of which only the best `wanted` matter. */
fv_sorting fv_plan_sorting(fv_series *series, int64_t lists, int64_t length, int64_t wanted);

/* Launches a kernel that calls sort_runs(). */
void fv_sort_runs(fv_series *series, const fv_sorting *sorting, fv_cuda_launch launch);

/*
 * Deals the runs out evenly among `lists`, to become one run of each list's best `wanted`. Launches
 * every pass but the last, whose kernel may do more with each entry than store it.
 */
fv_merge_params fv_begin_merging(fv_series *series, fv_runs runs, int64_t lists, int64_t wanted);

/* Launches a kernel that calls merge_runs(). */
void fv_merge_with(fv_series *series, const fv_merge_params *pass, fv_cuda_launch launch);

/* The same with the kernel that only stores. Returns the runs that it makes. */
fv_runs fv_merge(fv_series *series, const fv_merge_params *pass);

#endif
