/* The loop of backend/indexing.h, with its tracks. */
#ifndef FV_CUDA_KERNELS_INDEXED_H
#define FV_CUDA_KERNELS_INDEXED_H

#include "cuda/kernels/element.h"
#include "cuda/kernels/walk.h"
#include "ops/functions.h"

typedef struct fv_indexed_params {
    fv_typed picked, indexed, indices;
    int depth, index_step;
    int sizes[FV_WALK_AXES], strides[FV_WALK_AXES];
    fv_binary_kind fold; /* only for `scatter_fold`, which takes float32, int32 and int64 */
    fv_alarm alarm;
    fv_walk walk;
} fv_indexed_params;

#endif
