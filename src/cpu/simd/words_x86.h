/* AVX2 and AVX-512, with VNNI or without. Include words.h, which has the contract. */
#ifndef FV_CPU_SIMD_WORDS_X86_H
#define FV_CPU_SIMD_WORDS_X86_H

#if FV_LANES == 16
typedef __m512i fv_raw;
#define FV_X86(name) _mm512_##name
#else
typedef __m256i fv_raw;
#define FV_X86(name) _mm256_##name
#endif

FV_INLINE fv_uvec fv_wload_bytes(const uint8_t *from)
{
#if FV_LANES == 16
    return (fv_uvec)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from));
#else
    return (fv_uvec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
#endif
}

FV_INLINE fv_shorts fv_sload_bytes(const uint8_t *from)
{
#if FV_LANES == 16
    return (fv_shorts)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from));
#else
    return (fv_shorts)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
#endif
}

FV_INLINE fv_raw fv_pack_shorts(fv_vec a, fv_vec b, int zero)
{
    return FV_X86(adds_epi16)(FV_X86(packs_epi32)(FV_X86(cvtps_epi32)(a), FV_X86(cvtps_epi32)(b)),
                              FV_X86(set1_epi16)((short)zero));
}

FV_INLINE fv_uvec fv_wpack_levels(const fv_vec v[4], int zero)
{
    const fv_raw bytes =
        FV_X86(packus_epi16)(fv_pack_shorts(v[0], v[1], zero), fv_pack_shorts(v[2], v[3], zero));
    /* Packing works within 128 bits, which interleaves the four vectors' words. */
#if FV_LANES == 16
    const fv_ivec order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (fv_uvec)_mm512_permutexvar_epi32((fv_raw)order, bytes);
#else
    return (fv_uvec)_mm256_permutevar8x32_epi32(bytes, (fv_raw)(fv_ivec){0, 4, 1, 5, 2, 6, 3, 7});
#endif
}

FV_INLINE fv_uvec fv_wready_pairs(fv_uvec v)
{
    return v;
}

/* Products are in assembly for the reason that fv_vaccumulate() gives. */

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define FV_HAS_QUADS
#define FV_QUAD_ORIGIN 0

/* Without the prefix, the assembler would pick AVX-512's encoding at any width. */
#if FV_LANES == 16
#define FV_VNNI(name) name " %2, %1, %0"
#else
#define FV_VNNI(name) "%{vex%} " name " %2, %1, %0"
#endif

FV_INLINE fv_uvec fv_wdot_pairs(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    __asm__ volatile(FV_VNNI("vpdpwssd") : "+v"(sum) : "v"(x), "v"(w));
    return sum;
}

FV_INLINE fv_uvec fv_wdot_quads(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    __asm__ volatile(FV_VNNI("vpdpbusd") : "+v"(sum) : "v"(x), "v"(w));
    return sum;
}
#else
#define FV_HAS_LIGHT_QUADS

FV_INLINE fv_uvec fv_wdot_pairs(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    fv_uvec products;
    __asm__ volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                     : "+v"(sum), "=&v"(products)
                     : "v"(x), "vm"(w));
    return sum;
}

FV_INLINE fv_uvec fv_wdot_light(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    const fv_raw shorts = FV_X86(maddubs_epi16)((fv_raw)x, (fv_raw)w);
    return sum + (fv_uvec)FV_X86(madd_epi16)(shorts, FV_X86(set1_epi16)(1));
}

FV_INLINE fv_uvec fv_wdot_light2(fv_uvec sum, fv_uvec x, fv_uvec w, fv_uvec y, fv_uvec v)
{
    /* AVX2's tile is one register short, so a `v` may come from memory. */
    fv_uvec first, second;
    __asm__ volatile("vpmaddubsw %4, %3, %1; vpmaddubsw %6, %5, %2; vpaddw %2, %1, %1;"
                     "vpmaddwd %7, %1, %1; vpaddd %1, %0, %0"
                     : "+v"(sum), "=&v"(first), "=&v"(second)
                     : "v"(x), "v"(w), "v"(y), "vm"(v), "v"(FV_X86(set1_epi16)(1)));
    return sum;
}

FV_INLINE unsigned fv_wheavy_octets(fv_uvec x)
{
    const fv_raw pairs = FV_X86(maddubs_epi16)((fv_raw)x, FV_X86(set1_epi8)(1));
    const fv_raw sums = FV_X86(add_epi16)(pairs, FV_X86(srli_epi64)(pairs, 32));
    const fv_raw excess = FV_X86(subs_epu16)(sums, FV_X86(set1_epi16)(FV_LIGHT_SUM));
#if FV_LANES == 16
    return _mm512_test_epi64_mask(excess, excess);
#else
    const fv_raw is_light = _mm256_cmpeq_epi64(excess, _mm256_setzero_si256());
    return 15 ^ (unsigned)_mm256_movemask_pd((__m256d)is_light);
#endif
}
#endif

FV_INLINE fv_uvec fv_wdot_pair(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    return fv_wdot_pairs(sum, x, w);
}

#endif
