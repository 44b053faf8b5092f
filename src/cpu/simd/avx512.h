/* AVX-512 F, VL, BW and DQ. Include vector.h, which has the contract. */
#ifndef FV_CPU_SIMD_AVX512_H
#define FV_CPU_SIMD_AVX512_H

#include <immintrin.h>

#define FV_LANES 16
#define FV_REGISTERS 32

typedef float fv_vec __attribute__((vector_size(64)));
typedef int32_t fv_ivec __attribute__((vector_size(sizeof(fv_vec))));
typedef __mmask16 fv_vmask;

FV_INLINE fv_vec fv_vset(float x)
{
    return _mm512_set1_ps(x);
}

FV_INLINE fv_vec fv_vload(const float *from)
{
    return _mm512_loadu_ps(from);
}

FV_INLINE void fv_vstore(float *to, fv_vec v)
{
    _mm512_storeu_ps(to, v);
}

FV_INLINE fv_vec fv_vload_few(const float *from, int count)
{
    return _mm512_maskz_loadu_ps((fv_vmask)((1u << count) - 1), from);
}

FV_INLINE void fv_vstore_few(float *to, fv_vec v, int count)
{
    _mm512_mask_storeu_ps(to, (fv_vmask)((1u << count) - 1), v);
}

FV_INLINE void fv_vstream(float *to, fv_vec v)
{
    _mm512_stream_ps(to, v);
}

FV_INLINE void fv_vstream_fence(void)
{
    _mm_sfence();
}

FV_INLINE fv_vec fv_vgather(const float *from, fv_ivec indices)
{
    return _mm512_i32gather_ps((__m512i)indices, from, sizeof(float));
}

FV_INLINE fv_vec fv_vload_u8(const uint8_t *from)
{
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from)));
}

FV_INLINE void fv_vstore_u8(uint8_t *to, fv_vec v)
{
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(v)));
}

FV_INLINE fv_vec fv_vfma(fv_vec a, fv_vec b, fv_vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

FV_INLINE fv_vmask fv_vless(fv_vec a, fv_vec b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

FV_INLINE fv_vmask fv_vat_most(fv_vec a, fv_vec b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

FV_INLINE fv_vmask fv_vis_nan(fv_vec v)
{
    return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
}

FV_INLINE fv_vec fv_vselect(fv_vmask mask, fv_vec yes, fv_vec no)
{
    return _mm512_mask_blend_ps(mask, no, yes);
}

FV_INLINE bool fv_vany(fv_vmask mask)
{
    return mask != 0;
}

FV_INLINE fv_vec fv_vmin(fv_vec a, fv_vec b)
{
    return _mm512_min_ps(a, b);
}

FV_INLINE fv_vec fv_vmax(fv_vec a, fv_vec b)
{
    return _mm512_max_ps(a, b);
}

FV_INLINE fv_vec fv_vmax_number(fv_vec a, fv_vec b)
{
    return fv_vselect(fv_vis_nan(b), a, fv_vmax(a, b));
}

FV_INLINE fv_vec fv_vsqrt(fv_vec v)
{
    return _mm512_sqrt_ps(v);
}

FV_INLINE fv_vec fv_vfloor(fv_vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF);
}

FV_INLINE fv_vec fv_vceil(fv_vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_POS_INF);
}

FV_INLINE fv_vec fv_vround(fv_vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT);
}

FV_INLINE fv_ivec fv_vto_int(fv_vec v)
{
    return (fv_ivec)_mm512_cvttps_epi32(v);
}

FV_INLINE fv_vec fv_vfrom_int(fv_ivec v)
{
    return _mm512_cvtepi32_ps((__m512i)v);
}

FV_INLINE float fv_vsum(fv_vec v)
{
    return _mm512_reduce_add_ps(v);
}

FV_INLINE float fv_vlargest(fv_vec v)
{
    return _mm512_reduce_max_ps(v);
}

FV_INLINE void fv_vtranspose(fv_vec rows[FV_LANES])
{
    fv_vec pairs[FV_LANES], quads[FV_LANES];
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i += 2) {
        pairs[i] = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
    }
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i += 2) {
        const int from = i / 4 * 4 + i % 4 / 2;
        quads[i] = _mm512_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        quads[i + 1] = _mm512_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
    }
    FV_UNROLL
    for (int i = 0; i < 4; i++) {
        const fv_vec even_top = _mm512_shuffle_f32x4(quads[i], quads[i + 4], 0x88);
        const fv_vec odd_top = _mm512_shuffle_f32x4(quads[i], quads[i + 4], 0xdd);
        const fv_vec even_bottom = _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0x88);
        const fv_vec odd_bottom = _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(even_top, even_bottom, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even_top, even_bottom, 0xdd);
        rows[i + 12] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0xdd);
    }
}

#endif
