/*
 * Functions of a vector, good to about 1e-6 of the result or of 1. All keep NaN. The coefficients
 * are minimax fits on the ranges that the arguments are clamped or reduced to.
 */
#ifndef FV_CPU_SIMD_MATHS_H
#define FV_CPU_SIMD_MATHS_H

#include <math.h>

#include "cpu/simd/vector.h"
#include "ops/functions.h"

/* Coefficients go from the highest power down. */
FV_INLINE fv_vec fv_vhorner(fv_vec x, const float *coefficients, int count)
{
    fv_vec sum = fv_vset(coefficients[0]);
    FV_UNROLL
    for (int i = 1; i < count; i++)
        sum = fv_vfma(sum, x, fv_vset(coefficients[i]));
    return sum;
}

#define FV_VPOLYNOMIAL(x, ...) \
    fv_vhorner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

FV_INLINE fv_vec fv_vwithin(fv_vec x, float low, float high)
{
    return fv_vclamp(x, fv_vset(low), fv_vset(high));
}

/* Zero below -87. */
FV_INLINE fv_vec fv_vexp(fv_vec x)
{
    /* e^x = 2^(n-1) 2e^r. Adding `magic` rounds n, leaving 2^(n-1)'s exponent in the low bits. */
    const fv_vec magic = fv_vset(0x1.8p23f + 126);
    x = fv_vwithin(x, -87.5f, 89);
    const fv_vec biased = fv_vfma(x, fv_vset((float)M_LOG2E), magic), n = biased - magic;
    /* ln 2 in two parts, of which the first multiplies exactly. */
    const fv_vec r = fv_vfma(n, fv_vset(-1.42860677e-6f), fv_vfma(n, fv_vset(-0x1.62e4p-1f), x));
    return (fv_vec)((fv_uvec)biased << 23) * FV_VPOLYNOMIAL(r, 0.0165805758f, 0.0837962034f,
                                                            0.333352752f, 0.999982966f, 1.99999941f,
                                                            2);
}

FV_INLINE fv_vec fv_vsigmoid(fv_vec x)
{
    return 1.0f / (1.0f + fv_vexp(-x));
}

FV_INLINE fv_vec fv_vsilu(fv_vec x)
{
    return x / (1.0f + fv_vexp(-x));
}

FV_INLINE fv_vec fv_vtanh(fv_vec x)
{
    x = fv_vwithin(x, -9, 9);
    const fv_vec s = x * x;
    const fv_vec p =
        FV_VPOLYNOMIAL(s, 1.33546477e-8f, 2.06090749e-5f, 3.49558778e-3f, 0.133810254f, 1);
    const fv_vec q =
        FV_VPOLYNOMIAL(s, 7.77655341e-7f, 3.28563418e-4f, 0.025876981f, 0.46714341f, 1);
    return fv_vwithin(x * p / q, -1, 1);
}

FV_INLINE fv_vec fv_verf(fv_vec x)
{
    x = fv_vwithin(x, -3.92f, 3.92f); /* beyond this it rounds to 1 */
    const fv_vec s = x * x;
    const fv_vec p = FV_VPOLYNOMIAL(s, 2.05007916e-6f, 2.84883349e-4f, 3.7656509e-3f, 0.0527488274f,
                                    0.190407275f, 1.12837915f);
    const fv_vec q = FV_VPOLYNOMIAL(s, 3.80916638e-5f, 1.16254348e-3f, 0.0149692847f, 0.114109443f,
                                    0.502076795f, 1);
    return fv_vwithin(x * p / q, -1, 1);
}

FV_INLINE fv_vec fv_vgelu(fv_vec x)
{
    /* max(x, 0) - t Phi(-t), with a fit of ln Phi. Through 1 + erf, small results would cancel. */
    const fv_vec t = fv_vmin(fv_vset(6), fv_vabs(x));
    const fv_vec log_tail =
        FV_VPOLYNOMIAL(t, -9.61357266e-8f, 2.27403304e-5f, -5.18274836e-4f, 5.52094161e-3f,
                       -0.0368622928f, -0.318131917f, -0.79790637f, -0.693146767f);
    return fv_vmax(fv_vzero(), x) - t * fv_vexp(log_tail);
}

FV_INLINE fv_vec fv_vgelu_tanh(fv_vec x)
{
    /* (1 + tanh u) / 2 = sigmoid 2u, with u = sqrt(2 / pi) (x + 0.044715 x^3). */
    return x / (1.0f + fv_vexp(x * FV_VPOLYNOMIAL(x * x, -0.0713548163f, -1.59576912f)));
}

FV_INLINE fv_vec fv_vleaky(fv_vec x, fv_vec slope)
{
    return fv_vselect(fv_vless(x, fv_vzero()), x * slope, x);
}

/*
 * Any kind up to FV_LAST_ACTIVATION. With a constant `kind` only its own case is compiled.
 * `alpha` is a vector so that each channel may have its own slope.
 */
FV_INLINE fv_vec fv_vactivate(fv_unary_kind kind, fv_vec x, fv_vec alpha, fv_vec beta)
{
    switch (kind) {
    case FV_CLIP:
        return fv_vclamp(x, alpha, beta);
    case FV_LEAKY_RELU:
        return fv_vleaky(x, alpha);
    case FV_HARD_SIGMOID:
        return fv_vwithin(fv_vfma(x, alpha, beta), 0, 1);
    case FV_HARD_SWISH:
        return x * fv_vwithin(fv_vfma(x, alpha, beta), 0, 1);
    case FV_SIGMOID:
        return fv_vsigmoid(x);
    case FV_SILU:
        return fv_vsilu(x);
    case FV_TANH:
        return fv_vtanh(x);
    case FV_GELU:
        return fv_vgelu(x);
    case FV_GELU_TANH:
        return fv_vgelu_tanh(x);
    default:
        return x;
    }
}

#endif
