/*
 * One vector of floats on any instruction set. Use C's operators on it, with vectors or scalars;
 * a cast between fv_vec and fv_ivec keeps the bits. Each instruction set's header supplies:
 *
 * FV_LANES, FV_REGISTERS       floats in a vector; vector registers
 * fv_vset(x)                   x in every lane
 * fv_vload(p), fv_vstore(p, v) at any alignment
 * fv_vload_few(p, n)           the first n lanes, 0 <= n < FV_LANES; the rest are 0 and not read
 * fv_vstore_few(p, v, n)       the same; nothing past them is touched
 * fv_vstream(p, v)             an aligned store past the caches; end with fv_vstream_fence()
 * fv_vgather(p, indices)       p[indices[i]] in lane i
 * fv_vload_u8(p)               FV_LANES bytes as floats
 * fv_vstore_u8(p, v)           rounded to nearest even, from within [0, 255]
 * fv_vfma(a, b, c)             a b + c
 * fv_vmin(a, b), fv_vmax(a, b) NaN if b is; if only a is, either
 * fv_vmax_number(a, b)         the other if one is NaN
 * fv_vsqrt, fv_vfloor, fv_vceil, fv_vround (ties to even)
 * fv_vto_int(v)                truncated; fv_vfrom_int(i) goes back
 * fv_vless(a, b), fv_vat_most(a, b), fv_vis_nan(v)
 *                              give an fv_vmask for fv_vselect(mask, yes, no) and fv_vany(mask)
 * fv_vsum(v), fv_vlargest(v)   across the lanes; the latter is unspecified with a NaN
 * fv_vtranspose(rows)          of FV_LANES vectors, in place
 */
#ifndef FV_CPU_SIMD_VECTOR_H
#define FV_CPU_SIMD_VECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define FV_INLINE static inline __attribute__((always_inline))

/* Goes before a loop with a constant count, so that the arrays it indexes become registers. */
#ifdef FV_SANITIZED /* the checks would be unrolled too, which takes compilers minutes */
#define FV_UNROLL
#elif defined(__clang__)
#define FV_UNROLL _Pragma("unroll")
#elif __GNUC__ >= 8
#define FV_UNROLL _Pragma("GCC unroll 32")
#else
#define FV_UNROLL
#endif

#if defined(FV_ISA_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(FV_ISA_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(FV_ISA_NEON)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/plain.h"
#endif

typedef uint32_t fv_uvec __attribute__((vector_size(sizeof(fv_vec))));

FV_INLINE fv_vec fv_vzero(void)
{
    return fv_vset(0);
}

/*
 * a b + sum, in `sum`'s own register and in program order. Left to itself, GCC reorders a tile's
 * multiply-adds and moves their sums about until it has to spill some.
 */
FV_INLINE fv_vec fv_vaccumulate(fv_vec a, fv_vec b, fv_vec sum)
{
#if defined(FV_ISA_AVX2) || defined(FV_ISA_AVX512)
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return fv_vfma(a, b, sum);
#endif
}

/* A loop's body and its tail in one: `left` >= 0 elements remain, and may be many vectors. */
FV_INLINE fv_vec fv_vload_part(const float *from, int64_t left)
{
    return __builtin_expect(left >= FV_LANES, 1) ? fv_vload(from) : fv_vload_few(from, (int)left);
}

FV_INLINE void fv_vstore_part(float *to, fv_vec v, int64_t left)
{
    if (__builtin_expect(left >= FV_LANES, 1))
        fv_vstore(to, v);
    else
        fv_vstore_few(to, v, (int)left);
}

/* 0, 1, 2... */
FV_INLINE fv_vec fv_vlanes(void)
{
    static const float numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return fv_vload(numbers);
}

/* NaN stays NaN. */
FV_INLINE fv_vec fv_vclamp(fv_vec x, fv_vec low, fv_vec high)
{
    return fv_vmin(high, fv_vmax(low, x));
}

/* NaN if either is. */
FV_INLINE fv_vec fv_vsmaller(fv_vec a, fv_vec b)
{
    return fv_vselect(fv_vis_nan(a), a, fv_vmin(a, b));
}

FV_INLINE fv_vec fv_vlarger(fv_vec a, fv_vec b)
{
    return fv_vselect(fv_vis_nan(a), a, fv_vmax(a, b));
}

FV_INLINE fv_vec fv_vabs(fv_vec x)
{
    return (fv_vec)((fv_ivec)x & INT32_MAX);
}

#endif
