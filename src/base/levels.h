/*
 * Eight-bit activations. Kernels know one kind, uint8 with one scale for the whole tensor; int8
 * is the same with 128 added to every level and to the zero.
 */
#ifndef FV_BASE_LEVELS_H
#define FV_BASE_LEVELS_H

#include <math.h>

/* real = (level - zero) scale. A scale of 0 says that the values are reals, not levels. */
typedef struct fv_levels {
    float scale;
    int zero; /* 0 to 255 */
} fv_levels;

/* The nearest level, with ties to even. NaN gives level 0. */
static inline double fv_level_of(fv_levels levels, double real)
{
    return fmin(fmax(rintf((float)(real / levels.scale)) + (float)levels.zero, 0), 255);
}

static inline double fv_real_of(fv_levels levels, double level)
{
    return (level - levels.zero) * levels.scale;
}

#endif
