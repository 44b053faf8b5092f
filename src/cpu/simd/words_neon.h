/* NEON, with the dot product or without. Include words.h, which has the contract. */
#ifndef FV_CPU_SIMD_WORDS_NEON_H
#define FV_CPU_SIMD_WORDS_NEON_H

FV_INLINE fv_uvec fv_wload_bytes(const uint8_t *from)
{
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (fv_uvec)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

FV_INLINE fv_shorts fv_sload_bytes(const uint8_t *from)
{
    return (fv_shorts)vmovl_u8(vld1_u8(from));
}

FV_INLINE uint8x8_t fv_pack_half(fv_vec a, fv_vec b, int zero)
{
    /* NaN would convert to 0, and so to the level `zero`. */
    const fv_vec lowest = fv_vset(-255);
    const int16x8_t shorts = vcombine_s16(vmovn_s32(vcvtnq_s32_f32(vmaxnmq_f32(a, lowest))),
                                          vmovn_s32(vcvtnq_s32_f32(vmaxnmq_f32(b, lowest))));
    return vqmovun_s16(vaddq_s16(shorts, vdupq_n_s16((int16_t)zero)));
}

FV_INLINE fv_uvec fv_wpack_levels(const fv_vec v[4], int zero)
{
    return (fv_uvec)vcombine_u8(fv_pack_half(v[0], v[1], zero), fv_pack_half(v[2], v[3], zero));
}

/* Multiplications widen one half of a vector, so pairs are parted: firsts low, seconds high. */
FV_INLINE fv_uvec fv_wready_pairs(fv_uvec v)
{
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (fv_uvec)vqtbl1q_u8((uint8x16_t)v, order);
}

FV_INLINE fv_uvec fv_wdot_pairs(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    const int16x8_t a = (int16x8_t)x, b = (int16x8_t)w;
    const int32x4_t firsts = vmlal_s16((int32x4_t)sum, vget_low_s16(a), vget_low_s16(b));
    return (fv_uvec)vmlal_high_s16(firsts, a, b);
}

FV_INLINE fv_uvec fv_wdot_pair(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    const int16x8_t pair = (int16x8_t)x, b = (int16x8_t)w;
    const int32x4_t firsts = vmlal_laneq_s16((int32x4_t)sum, vget_low_s16(b), pair, 0);
    return (fv_uvec)vmlal_high_laneq_s16(firsts, b, pair, 1);
}

#ifdef __ARM_FEATURE_DOTPROD
#define FV_HAS_QUADS
#define FV_QUAD_ORIGIN 128 /* both factors are signed */

FV_INLINE fv_uvec fv_wdot_quads(fv_uvec sum, fv_uvec x, fv_uvec w)
{
    return (fv_uvec)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
}
#endif

#endif
