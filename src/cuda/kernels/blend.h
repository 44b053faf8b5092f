/* The loop of backend/blending.h, with its tracks. Runs lie along the channels. */
#ifndef FV_CUDA_KERNELS_BLEND_H
#define FV_CUDA_KERNELS_BLEND_H

#include "cuda/kernels/element.h"
#include "cuda/kernels/walk.h"
#include "ops/taps.h"

typedef struct fv_blend_params {
    fv_operand out, in;
    fv_typed places, extras;
    fv_blend_rule rule;
    fv_alarm alarm;
    fv_walk walk;
} fv_blend_params;

#endif
