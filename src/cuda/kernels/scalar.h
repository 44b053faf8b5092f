/* Elementwise work that no Map takes: on integers, with bool results, or by rare functions. */
#ifndef FV_CUDA_KERNELS_SCALAR_H
#define FV_CUDA_KERNELS_SCALAR_H

#include "cuda/kernels/element.h"
#include "cuda/kernels/walk.h"
#include "ops/functions.h"

/* Tracks: out, then the inputs. */
typedef struct fv_scalar_params {
    fv_typed out, in[3];
    fv_unary unary;
    fv_binary_kind binary;
    fv_walk walk;
} fv_scalar_params;

/* A team of 1 or 32 threads goes along each line. Tracks: out, in, at a line's first element. */
typedef struct fv_cumulate_params {
    fv_typed out, in;
    int first[2], steps[2]; /* along a line, by track */
    int length, team;
    bool product, exclusive;
    fv_walk lines;
} fv_cumulate_params;

#endif
