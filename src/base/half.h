/* IEEE binary16 on the host. Branch-free, so that loops over weights vectorise. */
#ifndef FV_BASE_HALF_H
#define FV_BASE_HALF_H

#include <stdint.h>

#define FV_HALF_MAX 65504.0f

typedef uint16_t fv_half;

typedef union fv_float_bits {
    float value;
    uint32_t bits;
} fv_float_bits;

static inline float fv_half_to_float(fv_half half)
{
    /* A subnormal gains a leading one and then loses it, so no operand is a denormal float. */
    const uint32_t is_subnormal = (half & 0x7c00u) == 0;
    fv_float_bits x = {.bits = ((half & 0x7fffu) << 13) + ((112 + is_subnormal) << 23)};
    x.value -= (fv_float_bits){.bits = -is_subnormal & 113u << 23}.value;
    x.bits |= (half & 0x7c00u) == 0x7c00u ? 0x7f800000u : 0;
    x.bits |= (half & 0x8000u) << 16;
    return x.value;
}

/* Rounds to nearest, ties to even. */
static inline fv_half fv_half_from_float(float value)
{
    const uint32_t bits = (fv_float_bits){.value = value}.bits;
    const fv_float_bits magnitude = {.bits = bits & 0x7fffffffu};

    /* At 0.5 a float's last place is 2^-24, a subnormal half's, so the addition does the rounding.
     */
    const uint32_t subnormal = (fv_float_bits){.value = magnitude.value + 0.5f}.bits - 0x3f000000u;
    const uint32_t normal = (magnitude.bits - 0x38000000u + 0xfffu + (bits >> 13 & 1)) >> 13;
    const uint32_t special = magnitude.bits > 0x7f800000u ? 0x7e00u : 0x7c00u;

    const uint32_t finite = magnitude.bits < 0x38800000u ? subnormal : normal;
    return (fv_half)((bits >> 16 & 0x8000u) | (magnitude.bits < 0x47800000u ? finite : special));
}

#endif
