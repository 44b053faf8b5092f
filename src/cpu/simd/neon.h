/* NEON on AArch64. Include vector.h, which has the contract. */
#ifndef FV_CPU_SIMD_NEON_H
#define FV_CPU_SIMD_NEON_H

#include <arm_neon.h>

#define FV_LANES 4
#define FV_REGISTERS 32

typedef float fv_vec __attribute__((vector_size(16)));
typedef int32_t fv_ivec __attribute__((vector_size(sizeof(fv_vec))));
typedef uint32x4_t fv_vmask;

FV_INLINE fv_vec fv_vset(float x)
{
    return vdupq_n_f32(x);
}

FV_INLINE fv_vec fv_vload(const float *from)
{
    return vld1q_f32(from);
}

FV_INLINE void fv_vstore(float *to, fv_vec v)
{
    vst1q_f32(to, v);
}

FV_INLINE fv_vec fv_vload_few(const float *from, int count)
{
    return (fv_vec){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

FV_INLINE void fv_vstore_few(float *to, fv_vec v, int count)
{
    if (count & 2) {
        vst1_f32(to, vget_low_f32(v));
        v = vextq_f32(v, v, 2);
        to += 2;
    }
    if (count & 1)
        vst1q_lane_f32(to, v, 0);
}

FV_INLINE void fv_vstream(float *to, fv_vec v)
{
    /* Arm's cores see a run of whole lines being written, and bypass the caches unasked. */
    vst1q_f32(to, v);
}

FV_INLINE void fv_vstream_fence(void)
{
}

FV_INLINE fv_vec fv_vgather(const float *from, fv_ivec indices)
{
    return (fv_vec){from[indices[0]], from[indices[1]], from[indices[2]], from[indices[3]]};
}

FV_INLINE fv_vec fv_vload_u8(const uint8_t *from)
{
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
}

FV_INLINE void fv_vstore_u8(uint8_t *to, fv_vec v)
{
    const uint16x4_t shorts = vmovn_u32(vcvtnq_u32_f32(v));
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(shorts, shorts));
    memcpy(to, &bytes, FV_LANES);
}

FV_INLINE fv_vec fv_vfma(fv_vec a, fv_vec b, fv_vec c)
{
    return vfmaq_f32(c, a, b);
}

FV_INLINE fv_vmask fv_vless(fv_vec a, fv_vec b)
{
    return vcltq_f32(a, b);
}

FV_INLINE fv_vmask fv_vat_most(fv_vec a, fv_vec b)
{
    return vcleq_f32(a, b);
}

FV_INLINE fv_vmask fv_vis_nan(fv_vec v)
{
    return vmvnq_u32(vceqq_f32(v, v));
}

FV_INLINE fv_vec fv_vselect(fv_vmask mask, fv_vec yes, fv_vec no)
{
    return vbslq_f32(mask, yes, no);
}

FV_INLINE bool fv_vany(fv_vmask mask)
{
    return vmaxvq_u32(mask) != 0;
}

FV_INLINE fv_vec fv_vmin(fv_vec a, fv_vec b)
{
    return vminq_f32(a, b);
}

FV_INLINE fv_vec fv_vmax(fv_vec a, fv_vec b)
{
    return vmaxq_f32(a, b);
}

FV_INLINE fv_vec fv_vmax_number(fv_vec a, fv_vec b)
{
    return vmaxnmq_f32(a, b);
}

FV_INLINE fv_vec fv_vsqrt(fv_vec v)
{
    return vsqrtq_f32(v);
}

FV_INLINE fv_vec fv_vfloor(fv_vec v)
{
    return vrndmq_f32(v);
}

FV_INLINE fv_vec fv_vceil(fv_vec v)
{
    return vrndpq_f32(v);
}

FV_INLINE fv_vec fv_vround(fv_vec v)
{
    return vrndnq_f32(v);
}

FV_INLINE fv_ivec fv_vto_int(fv_vec v)
{
    return (fv_ivec)vcvtq_s32_f32(v);
}

FV_INLINE fv_vec fv_vfrom_int(fv_ivec v)
{
    return vcvtq_f32_s32((int32x4_t)v);
}

FV_INLINE float fv_vsum(fv_vec v)
{
    return vaddvq_f32(v);
}

FV_INLINE float fv_vlargest(fv_vec v)
{
    return vmaxvq_f32(v);
}

FV_INLINE void fv_vtranspose(fv_vec rows[FV_LANES])
{
    const float32x4x2_t even = vzipq_f32(rows[0], rows[2]), odd = vzipq_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

#endif
