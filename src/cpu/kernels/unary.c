#include "cpu/kernels/unary.h"

#include <assert.h>
#include <float.h>

#include "cpu/simd/maths.h"

/* ln((1 + s) / (1 - s)) by its series, for |s| <= 1/3. */
FV_INLINE fv_vec twice_atanh(fv_vec s)
{
    return s *
           FV_VPOLYNOMIAL(s * s, 2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2);
}

FV_INLINE fv_vec logarithm(fv_vec x)
{
    /* x = 2^n m, with m between the square roots of 1/2 and 2. */
    const fv_ivec n = (fv_ivec)((fv_uvec)x - (fv_uvec)fv_vset((float)M_SQRT1_2)) >> 23;
    const fv_vec m = (fv_vec)((fv_uvec)x - ((fv_uvec)n << 23));
    fv_vec y =
        fv_vfma(fv_vfrom_int(n), fv_vset((float)M_LN2), twice_atanh((m - 1.0f) / (m + 1.0f)));
    y = fv_vselect(fv_vless(x, fv_vset(INFINITY)), y, x);
    y = fv_vselect(fv_vless(x, fv_vset(FLT_MIN)), fv_vset(-INFINITY), y);
    return fv_vselect(fv_vless(x, fv_vzero()), fv_vset(NAN), y);
}

FV_INLINE fv_vec softplus(fv_vec x)
{
    /* max(x, 0) + ln(1 + e), which neither overflows nor loses a small e. */
    const fv_vec e = fv_vexp(-fv_vabs(x));
    return fv_vmax(fv_vzero(), x) + twice_atanh(e / (e + 2.0f));
}

FV_INLINE fv_vec each_lane(float (*function)(float), fv_vec x)
{
    for (int i = 0; i < FV_LANES; i++)
        x[i] = function(x[i]);
    return x;
}

FV_INLINE fv_vec apply(fv_unary_kind kind, fv_vec x, fv_vec alpha, fv_vec beta)
{
    switch (kind) {
    case FV_AFFINE:
        return fv_vfma(x, alpha, beta);
    case FV_ABS:
        return fv_vabs(x);
    case FV_EXP:
        return fv_vexp(x);
    case FV_LOG:
        return logarithm(x);
    case FV_SQRT:
        return fv_vsqrt(x);
    case FV_RECIPROCAL:
        return 1.0f / x;
    case FV_ERF:
        return fv_verf(x);
    case FV_SOFTPLUS:
        return softplus(x);
    case FV_ELU:
        return beta * fv_vselect(fv_vless(x, fv_vzero()), alpha * (fv_vexp(x) - 1.0f), x);
    case FV_FLOOR:
        return fv_vfloor(x);
    case FV_CEIL:
        return fv_vceil(x);
    case FV_ROUND:
        return fv_vround(x);
    case FV_SIN:
        return each_lane(sinf, x);
    case FV_COS:
        return each_lane(cosf, x);
    default:
        return fv_vactivate(kind, x, alpha, beta);
    }
}

void fv_cpu_unary(const fv_unary *unary, float *to, const float *from, int64_t count)
{
    const fv_vec alpha = fv_vset(unary->alpha), beta = fv_vset(unary->beta);
    /* A loop for each kind keeps the choice out of it. */
#define LOOP(kind)                                                                               \
    case kind:                                                                                   \
        for (int64_t i = 0; i < count; i += FV_LANES)                                            \
            fv_vstore_part(to + i, apply(kind, fv_vload_part(from + i, count - i), alpha, beta), \
                           count - i);                                                           \
        return

    switch (unary->kind) {
        LOOP(FV_IDENTITY);
        LOOP(FV_CLIP);
        LOOP(FV_LEAKY_RELU);
        LOOP(FV_HARD_SIGMOID);
        LOOP(FV_HARD_SWISH);
        LOOP(FV_SIGMOID);
        LOOP(FV_SILU);
        LOOP(FV_TANH);
        LOOP(FV_GELU);
        LOOP(FV_GELU_TANH);
        LOOP(FV_AFFINE);
        LOOP(FV_ABS);
        LOOP(FV_EXP);
        LOOP(FV_LOG);
        LOOP(FV_SQRT);
        LOOP(FV_RECIPROCAL);
        LOOP(FV_ERF);
        LOOP(FV_SOFTPLUS);
        LOOP(FV_ELU);
        LOOP(FV_FLOOR);
        LOOP(FV_CEIL);
        LOOP(FV_ROUND);
        LOOP(FV_SIN);
        LOOP(FV_COS);
    default:
        assert(!"not a kind that a Map may hold");
    }
#undef LOOP
}
