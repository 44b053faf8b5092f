/* A divisor prepared on the host, so that a kernel divides with a multiplication and a shift. */
#ifndef FV_CUDA_KERNELS_DIVISOR_H
#define FV_CUDA_KERNELS_DIVISOR_H

#include <stdint.h>

typedef struct fv_divisor {
    int value;
    uint32_t multiplier, shift;
} fv_divisor;

/* Granlund and Montgomery's method. For a `value` from 1 to INT32_MAX. */
static inline fv_divisor fv_divisor_of(int64_t value)
{
    uint32_t shift = 0;
    while ((int64_t)1 << shift < value)
        shift++;
    const uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)value;
    const fv_divisor made = {(int)value, (uint32_t)((excess << 32) / (uint64_t)value + 1), shift};
    return made;
}

#endif
