/* AVX2 with FMA. Include vector.h, which has the contract. */
#ifndef FV_CPU_SIMD_AVX2_H
#define FV_CPU_SIMD_AVX2_H

#include <immintrin.h>

#define FV_LANES 8
#define FV_REGISTERS 16

typedef float fv_vec __attribute__((vector_size(32)));
typedef int32_t fv_ivec __attribute__((vector_size(sizeof(fv_vec))));
typedef __m256 fv_vmask;

FV_INLINE fv_vec fv_vset(float x)
{
    return _mm256_set1_ps(x);
}

FV_INLINE fv_vec fv_vload(const float *from)
{
    return _mm256_loadu_ps(from);
}

FV_INLINE void fv_vstore(float *to, fv_vec v)
{
    _mm256_storeu_ps(to, v);
}

FV_INLINE fv_vec fv_vload_few(const float *from, int count)
{
    return _mm256_maskload_ps(from, (__m256i)((fv_ivec){0, 1, 2, 3, 4, 5, 6, 7} < count));
}

FV_INLINE void fv_vstore_few(float *to, fv_vec v, int count)
{
    /* A masked store takes tens of cycles on AMD's processors. */
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (count & 2) {
        memcpy(to, &rest, 2 * sizeof(float));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1)
        _mm_store_ss(to, rest);
}

FV_INLINE void fv_vstream(float *to, fv_vec v)
{
    _mm256_stream_ps(to, v);
}

FV_INLINE void fv_vstream_fence(void)
{
    _mm_sfence();
}

FV_INLINE fv_vec fv_vgather(const float *from, fv_ivec indices)
{
    return _mm256_i32gather_ps(from, (__m256i)indices, sizeof(float));
}

FV_INLINE fv_vec fv_vload_u8(const uint8_t *from)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

FV_INLINE void fv_vstore_u8(uint8_t *to, fv_vec v)
{
    const __m256i ints = _mm256_cvtps_epi32(v);
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128(ints), _mm256_extracti128_si256(ints, 1));
    const __m128i bytes = _mm_packus_epi16(shorts, shorts);
    memcpy(to, &bytes, FV_LANES);
}

FV_INLINE fv_vec fv_vfma(fv_vec a, fv_vec b, fv_vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

FV_INLINE fv_vmask fv_vless(fv_vec a, fv_vec b)
{
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

FV_INLINE fv_vmask fv_vat_most(fv_vec a, fv_vec b)
{
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

FV_INLINE fv_vmask fv_vis_nan(fv_vec v)
{
    return _mm256_cmp_ps(v, v, _CMP_UNORD_Q);
}

FV_INLINE fv_vec fv_vselect(fv_vmask mask, fv_vec yes, fv_vec no)
{
    return _mm256_blendv_ps(no, yes, mask);
}

FV_INLINE bool fv_vany(fv_vmask mask)
{
    return _mm256_movemask_ps(mask) != 0;
}

FV_INLINE fv_vec fv_vmin(fv_vec a, fv_vec b)
{
    return _mm256_min_ps(a, b);
}

FV_INLINE fv_vec fv_vmax(fv_vec a, fv_vec b)
{
    return _mm256_max_ps(a, b);
}

FV_INLINE fv_vec fv_vmax_number(fv_vec a, fv_vec b)
{
    return fv_vselect(fv_vis_nan(b), a, fv_vmax(a, b));
}

FV_INLINE fv_vec fv_vsqrt(fv_vec v)
{
    return _mm256_sqrt_ps(v);
}

FV_INLINE fv_vec fv_vfloor(fv_vec v)
{
    return _mm256_floor_ps(v);
}

FV_INLINE fv_vec fv_vceil(fv_vec v)
{
    return _mm256_ceil_ps(v);
}

FV_INLINE fv_vec fv_vround(fv_vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT);
}

FV_INLINE fv_ivec fv_vto_int(fv_vec v)
{
    return (fv_ivec)_mm256_cvttps_epi32(v);
}

FV_INLINE fv_vec fv_vfrom_int(fv_ivec v)
{
    return _mm256_cvtepi32_ps((__m256i)v);
}

FV_INLINE float fv_vsum(fv_vec v)
{
    __m128 x = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_add_ss(x, _mm_movehdup_ps(x)));
}

FV_INLINE float fv_vlargest(fv_vec v)
{
    __m128 x = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    x = _mm_max_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_max_ss(x, _mm_movehdup_ps(x)));
}

FV_INLINE void fv_vtranspose(fv_vec rows[FV_LANES])
{
    fv_vec pairs[FV_LANES], quads[FV_LANES];
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i += 2) {
        const int from = i / 4 * 4 + i % 4 / 2;
        quads[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        quads[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
    }
    FV_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

#endif
