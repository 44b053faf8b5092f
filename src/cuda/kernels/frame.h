/* The frame kernels take the jobs of backend/frame.h as they are. These are their blocks. */
#ifndef FV_CUDA_KERNELS_FRAME_H
#define FV_CUDA_KERNELS_FRAME_H

#include "backend/frame_jobs.h"
#include "cuda/kernels/suppress.h"

enum {
    /* A block of the pixel kernels is this many threads across and down. */
    FV_PIXEL_COLUMNS = 64,
    FV_PIXEL_ROWS = 4,
    FV_RESAMPLE_STRIP = 8, /* rows for each thread of `resample` */

    FV_COLLECT_THREADS = 256,
};

typedef struct fv_collect_params {
    fv_collect_job job;
    int team_bits; /* 2^this adjacent threads share a row */
} fv_collect_params;

/* An item is a candidate's place in its list. */
typedef struct fv_candidates_params {
    fv_suppress_job job;
    fv_sorting sorting;
    fv_contest contest;
} fv_candidates_params;

#endif
