/* Helpers that all kernels share: division, wide loads and stores, and activations. */
#ifndef FV_CUDA_KERNELS_COMMON_CUH
#define FV_CUDA_KERNELS_COMMON_CUH

#include "cuda/kernels/divisor.h"
#include "cuda/kernels/platform.cuh"
#include "ops/functions.h"

#define UNROLL _Pragma("unroll")

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

/* For n >= 0. */
DEVICE int divide(int n, const fv_divisor &by)
{
    return (int)((__umulhi(n, by.multiplier) + n) >> by.shift);
}

/* Takes the innermost coordinate off a flat index: returns index % by, and leaves index / by. */
DEVICE int peel(int &index, const fv_divisor &by)
{
    const int whole = index;
    index = divide(whole, by);
    return whole - index * by.value;
}

DEVICE uint32_t pack_halves(float low, float high)
{
    const half2 pair = __floats2half2_rn(low, high);
    return *reinterpret_cast<const uint32_t *>(&pair);
}

DEVICE float2 unpack_halves(uint32_t bits)
{
    return __half22float2(*reinterpret_cast<const half2 *>(&bits));
}

DEVICE uint4 pack_halves(const float (&v)[8])
{
    return make_uint4(pack_halves(v[0], v[1]), pack_halves(v[2], v[3]), pack_halves(v[4], v[5]),
                      pack_halves(v[6], v[7]));
}

DEVICE void unpack_halves(uint4 bits, float (&v)[8])
{
    const float2 a = unpack_halves(bits.x), b = unpack_halves(bits.y);
    const float2 c = unpack_halves(bits.z), d = unpack_halves(bits.w);
    v[0] = a.x, v[1] = a.y, v[2] = b.x, v[3] = b.y, v[4] = c.x, v[5] = c.y, v[6] = d.x, v[7] = d.y;
}

/* Byte `which` of `bits`, less `zero`. Placing it in 2^23 is faster than a conversion. */
DEVICE float unpack_byte(uint32_t bits, int which, float zero = 0)
{
    return __uint_as_float(__byte_perm(bits, 0x4b000000, 0x7540 + which)) - (8388608.0f + zero);
}

/*
 * load() and store() move 1, 4 or 8 adjacent elements between memory and float registers. The
 * address is a multiple of their size in bytes, or of 16 if that is less.
 */
DEVICE void load(const half *from, float (&v)[1])
{
    v[0] = __half2float(*from);
}

DEVICE void load(const half *from, float (&v)[4])
{
    const uint2 bits = *reinterpret_cast<const uint2 *>(from);
    const float2 a = unpack_halves(bits.x), b = unpack_halves(bits.y);
    v[0] = a.x, v[1] = a.y, v[2] = b.x, v[3] = b.y;
}

DEVICE void load(const half *from, float (&v)[8])
{
    unpack_halves(*reinterpret_cast<const uint4 *>(from), v);
}

DEVICE void load(const float *from, float (&v)[1])
{
    v[0] = *from;
}

template <int N> DEVICE void load(const float *from, float (&v)[N])
{
    UNROLL
    for (int i = 0; i < N; i += 4) {
        const float4 four = *reinterpret_cast<const float4 *>(from + i);
        v[i] = four.x, v[i + 1] = four.y, v[i + 2] = four.z, v[i + 3] = four.w;
    }
}

DEVICE void store(half *to, const float (&v)[1])
{
    *to = __float2half_rn(v[0]);
}

DEVICE void store(half *to, const float (&v)[4])
{
    *reinterpret_cast<uint2 *>(to) = make_uint2(pack_halves(v[0], v[1]), pack_halves(v[2], v[3]));
}

DEVICE void store(half *to, const float (&v)[8])
{
    *reinterpret_cast<uint4 *>(to) = pack_halves(v);
}

DEVICE void store(float *to, const float (&v)[1])
{
    *to = v[0];
}

template <int N> DEVICE void store(float *to, const float (&v)[N])
{
    UNROLL
    for (int i = 0; i < N; i += 4)
        *reinterpret_cast<float4 *>(to + i) = make_float4(v[i], v[i + 1], v[i + 2], v[i + 3]);
}

/* The same at element `at` of an array whose type, half or float, is known only at run time. */
template <int N> DEVICE void load(const void *base, bool is_half, int64_t at, float (&v)[N])
{
    if (is_half)
        load(static_cast<const half *>(base) + at, v);
    else
        load(static_cast<const float *>(base) + at, v);
}

template <int N> DEVICE void store(void *base, bool is_half, int64_t at, const float (&v)[N])
{
    if (is_half)
        store(static_cast<half *>(base) + at, v);
    else
        store(static_cast<float *>(base) + at, v);
}

DEVICE float clip(float x, float low, float high)
{
    return min_nan(max_nan(x, low), high);
}

DEVICE float sigmoid(float x)
{
    return quick_reciprocal(1.0f + quick_exp2(-1.44269504f * x));
}

/* Runs `statement` on each element `x` of the array `v`. */
#define EACH_OF(v, statement)                                 \
    UNROLL                                                    \
    for (int i_ = 0; i_ < int(sizeof(v) / sizeof *v); i_++) { \
        float &x = v[i_];                                     \
        statement;                                            \
    }

/* Applies an activation to all of `v`. The commonest kinds are tested first. */
template <int N> DEVICE void activate(const fv_unary &f, float (&v)[N])
{
    const float alpha = f.alpha, beta = f.beta;
    if (f.kind == FV_IDENTITY)
        return;
    if (f.kind == FV_CLIP) {
        EACH_OF(v, x = clip(x, alpha, beta))
    } else if (f.kind == FV_LEAKY_RELU) {
        EACH_OF(v, x = x < 0 ? alpha * x : x)
    } else if (f.kind == FV_HARD_SIGMOID || f.kind == FV_HARD_SWISH) {
        EACH_OF(v, x = (f.kind == FV_HARD_SWISH ? x : 1.0f) * clip(alpha * x + beta, 0, 1))
    } else if (f.kind == FV_GELU) {
        EACH_OF(v, x = 0.5f * x * (1.0f + erff(0.70710678f * x)))
    } else if (f.kind == FV_TANH) {
        EACH_OF(v, x = tanhf(x))
    } else {
        /* SiLU, sigmoid, and GELU's approximation, as (1 + tanh u) / 2 = sigmoid(2 u). */
        const float linear = f.kind == FV_GELU_TANH ? 1.59576912f : 1.0f;
        const float cubic = f.kind == FV_GELU_TANH ? 0.07135482f : 0.0f;
        EACH_OF(v, x = (f.kind == FV_SIGMOID ? 1.0f : x) *
                       sigmoid(x * (linear + cubic * fminf(x * x, 1e4f))))
    }
}

DEVICE float activate(const fv_unary &f, float x)
{
    float v[] = {x};
    activate(f, v);
    return v[0];
}

#endif
