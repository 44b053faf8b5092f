/* The compiler's own vectors, for any processor. Include vector.h, which has the contract. */
#ifndef FV_CPU_SIMD_PLAIN_H
#define FV_CPU_SIMD_PLAIN_H

#include <math.h>

#ifdef FV_ISA_PLAIN16
#define FV_LANES 16
#define FV_REGISTERS 32
#else
#define FV_LANES 4
#define FV_REGISTERS 16
#endif

typedef float fv_vec __attribute__((vector_size(FV_LANES * sizeof(float))));
typedef int32_t fv_ivec __attribute__((vector_size(sizeof(fv_vec))));
typedef fv_ivec fv_vmask;

/* Returns a vector whose lane `i` is `lane`. */
#define FV_RETURN_LANES(type, lane)    \
    type lanes = {0};                  \
    for (int i = 0; i < FV_LANES; i++) \
        lanes[i] = (lane);             \
    return lanes

FV_INLINE fv_vec fv_vset(float x)
{
    return x - (fv_vec){0};
}

FV_INLINE fv_vec fv_vload(const float *from)
{
    fv_vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

FV_INLINE void fv_vstore(float *to, fv_vec v)
{
    memcpy(to, &v, sizeof v);
}

FV_INLINE fv_vec fv_vload_few(const float *from, int count)
{
    FV_RETURN_LANES(fv_vec, i < count ? from[i] : 0);
}

FV_INLINE void fv_vstore_few(float *to, fv_vec v, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = v[i];
}

FV_INLINE void fv_vstream(float *to, fv_vec v)
{
    fv_vstore(to, v);
}

FV_INLINE void fv_vstream_fence(void)
{
}

FV_INLINE fv_vec fv_vgather(const float *from, fv_ivec indices)
{
    FV_RETURN_LANES(fv_vec, from[indices[i]]);
}

FV_INLINE fv_vec fv_vload_u8(const uint8_t *from)
{
    FV_RETURN_LANES(fv_vec, from[i]);
}

FV_INLINE void fv_vstore_u8(uint8_t *to, fv_vec v)
{
    /* The sum has no fraction, so the addition rounds. */
    const fv_ivec bits = (fv_ivec)(v + 0x1p23f);
    for (int i = 0; i < FV_LANES; i++)
        to[i] = (uint8_t)bits[i];
}

FV_INLINE fv_vec fv_vfma(fv_vec a, fv_vec b, fv_vec c)
{
    return a * b + c;
}

FV_INLINE fv_vmask fv_vless(fv_vec a, fv_vec b)
{
    return a < b;
}

FV_INLINE fv_vmask fv_vat_most(fv_vec a, fv_vec b)
{
    return a <= b;
}

FV_INLINE fv_vmask fv_vis_nan(fv_vec v)
{
    return v != v;
}

FV_INLINE fv_vec fv_vselect(fv_vmask mask, fv_vec yes, fv_vec no)
{
    return (fv_vec)((mask & (fv_ivec)yes) | (~mask & (fv_ivec)no));
}

FV_INLINE bool fv_vany(fv_vmask mask)
{
    int32_t any = 0;
    for (int i = 0; i < FV_LANES; i++)
        any |= mask[i];
    return any != 0;
}

FV_INLINE fv_vec fv_vmin(fv_vec a, fv_vec b)
{
    return fv_vselect(a < b, a, b);
}

FV_INLINE fv_vec fv_vmax(fv_vec a, fv_vec b)
{
    return fv_vselect(a > b, a, b);
}

FV_INLINE fv_vec fv_vmax_number(fv_vec a, fv_vec b)
{
    return fv_vselect(fv_vis_nan(b), a, fv_vmax(a, b));
}

FV_INLINE fv_vec fv_vsqrt(fv_vec v)
{
    FV_RETURN_LANES(fv_vec, sqrtf(v[i]));
}

FV_INLINE fv_vec fv_vfloor(fv_vec v)
{
    FV_RETURN_LANES(fv_vec, floorf(v[i]));
}

FV_INLINE fv_vec fv_vceil(fv_vec v)
{
    FV_RETURN_LANES(fv_vec, ceilf(v[i]));
}

FV_INLINE fv_vec fv_vround(fv_vec v)
{
    FV_RETURN_LANES(fv_vec, rintf(v[i]));
}

FV_INLINE fv_ivec fv_vto_int(fv_vec v)
{
    FV_RETURN_LANES(fv_ivec, (int32_t)v[i]);
}

FV_INLINE fv_vec fv_vfrom_int(fv_ivec v)
{
    FV_RETURN_LANES(fv_vec, (float)v[i]);
}

FV_INLINE float fv_vsum(fv_vec v)
{
    float sum = 0;
    for (int i = 0; i < FV_LANES; i++)
        sum += v[i];
    return sum;
}

FV_INLINE float fv_vlargest(fv_vec v)
{
    float largest = v[0];
    for (int i = 1; i < FV_LANES; i++)
        largest = v[i] > largest ? v[i] : largest;
    return largest;
}

FV_INLINE void fv_vtranspose(fv_vec rows[FV_LANES])
{
    for (int i = 0; i < FV_LANES; i++) {
        for (int j = 0; j < i; j++) {
            const float lower = rows[i][j];
            rows[i][j] = rows[j][i];
            rows[j][i] = lower;
        }
    }
}

#endif
