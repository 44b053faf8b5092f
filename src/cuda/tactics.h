/* The families of CUDA tactics. To add one, define it with FV_CUDA_FAMILY and name it below. */
#ifndef FV_CUDA_TACTICS_H
#define FV_CUDA_TACTICS_H

#include "base/arith.h"
#include "cuda/launch.h"

typedef struct fv_cuda_family {
    fv_cuda_path path; /* the least that its kernels need */
    const fv_tactic *rows;
    size_t count;
} fv_cuda_family;

#define FV_CUDA_FAMILY(name, path, rows) \
    const fv_cuda_family fv_cuda_##name##_tactics = {path, rows, FV_COUNT(rows)}

/* clang-format off */
#define FV_CUDA_EACH_FAMILY(X) \
    X(conv_wgmma) X(conv_mma) X(conv_stem) X(conv_wide_stem) X(conv_separable) X(conv_plain) \
    X(copy) X(map) X(pool) X(sample) X(reduce) X(normalise) \
    X(sort) X(suppress) X(scalar) X(indexed) X(blend) X(recurrent) \
    X(product_plain) X(product_mma)
/* clang-format on */

#define FV_CUDA_DECLARE_FAMILY(name) extern const fv_cuda_family fv_cuda_##name##_tactics;
FV_CUDA_EACH_FAMILY(FV_CUDA_DECLARE_FAMILY)

#endif
