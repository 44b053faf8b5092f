/*
 * Integer vectors, as wide as those of vector.h. A lane is a *word* of 32 bits: a sum, a *pair* of
 * int16 or a *quad* of bytes. Sums wrap. Each architecture's header supplies:
 *
 * fv_wload_bytes(p)             FV_LANES bytes, one in each word
 * fv_sload_bytes(p)             FV_SHORTS bytes, one in each short
 * fv_wpack_levels(v, zero)      four vectors of floats up to 255, rounded to nearest even, plus
 *                               `zero`, as saturated bytes; NaN gives 0
 * fv_wready_pairs(v)            pairs in the order that the next two take
 * fv_wdot_pairs(sum, x, w)      adds each word's two products; `x` and `w` are ready
 * fv_wdot_pair(sum, x, w)       the same for an `x` from fv_wbroadcast()
 *
 * With FV_HAS_QUADS, an exact product of bytes:
 * fv_wdot_quads(sum, x, w)      adds each word's four products; `w` is signed, and `x` holds levels
 *                               less FV_QUAD_ORIGIN
 *
 * With FV_HAS_LIGHT_QUADS, products of unsigned `x` and signed `w` that pass through int16. They
 * are exact if the bytes of `x` that meet in one short add up to no more than FV_LIGHT_SUM:
 * fv_wdot_light(sum, x, w)      adds each word's four products
 * fv_wdot_light2(sum, x, w, y, v)
 *                               adds those of `y` and `v` too, which join the same shorts
 * fv_wheavy_octets(x)           a bit for each two words that are too much for that as `x` and `y`
 */
#ifndef FV_CPU_SIMD_WORDS_H
#define FV_CPU_SIMD_WORDS_H

#include "cpu/simd/vector.h"

enum {
    FV_VECTOR_BYTES = sizeof(fv_vec),
    FV_SHORTS = 2 * FV_LANES,
    FV_LIGHT_SUM = 256, /* times -128 is the least int16 */
};

typedef uint16_t fv_shorts __attribute__((vector_size(FV_VECTOR_BYTES)));
typedef int16_t fv_signed_shorts __attribute__((vector_size(FV_VECTOR_BYTES)));
typedef uint8_t fv_bytes __attribute__((vector_size(FV_VECTOR_BYTES)));

#if defined(FV_ISA_AVX512) || defined(FV_ISA_AVX2)
#include "cpu/simd/words_x86.h"
#elif defined(FV_ISA_NEON)
#include "cpu/simd/words_neon.h"
#else
#include "cpu/simd/words_plain.h"
#endif

FV_INLINE fv_uvec fv_wload(const void *from)
{
    fv_uvec v;
    memcpy(&v, from, sizeof v);
    return v;
}

FV_INLINE void fv_wstore(void *to, fv_uvec v)
{
    memcpy(to, &v, sizeof v);
}

FV_INLINE fv_uvec fv_wbroadcast(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word + (fv_uvec){0};
}

#endif
