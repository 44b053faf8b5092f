/* Unary, Binary, Where and Cumulate on any type, an element a thread. */
#include "cuda/kernels/element.cuh"
#include "cuda/kernels/scalar.h"
#include "cuda/kernels/walk.cuh"

DEVICE bool holds(const fv_unary &f, float x)
{
    if (f.kind == FV_IS_INF)
        return fabsf(x) == INFINITY && (x > 0 ? f.alpha : f.beta) != 0;
    return f.kind == FV_NOT ? x == 0 : x != x;
}

DEVICE float apply(const fv_unary &f, float x)
{
    /* clang-format off */
    switch (f.kind) {
    case FV_TAN: return tanf(x);
    case FV_ASIN: return asinf(x);
    case FV_ACOS: return acosf(x);
    case FV_ATAN: return atanf(x);
    case FV_SINH: return sinhf(x);
    case FV_COSH: return coshf(x);
    case FV_ASINH: return asinhf(x);
    case FV_ACOSH: return acoshf(x);
    case FV_ATANH: return atanhf(x);
    case FV_EXPM1: return expm1f(x);
    case FV_LOG1P: return log1pf(x);
    case FV_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case FV_THRESHOLD: return x > f.alpha ? x : 0;
    default: return x > f.alpha ? x - f.beta : x < -f.alpha ? x + f.beta : 0;
    }
    /* clang-format on */
}

DEVICE int64_t apply(const fv_unary &f, int64_t x)
{
    /* clang-format off */
    switch (f.kind) {
    case FV_ABS: return x < 0 ? 0 - uint64_t(x) : x;
    case FV_AFFINE: return uint64_t(int64_t(f.alpha)) * x + int64_t(f.beta);
    case FV_CLIP: return x > double(f.beta) || f.alpha > f.beta ? int64_t(f.beta)
                         : x < double(f.alpha) ? int64_t(f.alpha) : x;
    case FV_SIGN: return (x > 0) - (x < 0);
    case FV_BITWISE_NOT: return ~x;
    default: return f.kind == FV_NOT && x == 0;
    }
    /* clang-format on */
}

KERNEL(unary_x1, fv_scalar_params, 256)
{
    const auto run = own_run<2, 1>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    if (!is_real(p.in[0]))
        put(p.out, run.at[0], apply(p.unary, get_integer(p.in[0], run.at[1])));
    else if (p.unary.kind >= FV_NOT)
        put(p.out, run.at[0], int64_t(holds(p.unary, get_real(p.in[0], run.at[1]))));
    else
        put(p.out, run.at[0], apply(p.unary, get_real(p.in[0], run.at[1])));
}

template <class T> DEVICE bool compare(fv_binary_kind kind, T a, T b)
{
    const bool takes_less = kind == FV_LESS || kind == FV_LESS_OR_EQUAL;
    const bool takes_equal = kind != FV_LESS && kind != FV_GREATER;
    return a < b ? takes_less : a > b ? kind >= FV_GREATER : a == b && takes_equal;
}

/* From a remainder with the dividend's sign to the one that `kind` asks for. */
template <class T> DEVICE T remainder_for(fv_binary_kind kind, T rest, T divisor)
{
    return kind == FV_MOD && rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

DEVICE float apply(fv_binary_kind kind, float a, float b)
{
    const float rest = remainder_for(kind, fmodf(a, b), b);
    return kind == FV_MOD && rest == 0 ? copysignf(0, b) : rest;
}

DEVICE int64_t integer_power(int64_t base, int64_t exponent)
{
    uint64_t result = exponent >= 0 || base == 1 || base == -1, factor = base;
    for (uint64_t left = exponent; left; left /= 2, factor *= factor)
        result *= left % 2 ? factor : 1;
    return result;
}

DEVICE int64_t apply(fv_binary_kind kind, int64_t a, int64_t b)
{
    const uint64_t x = a, y = b;
    /* clang-format off */
    switch (kind) {
    case FV_ADD: return x + y;
    case FV_SUB: return x - y;
    case FV_MUL: return x * y;
    case FV_DIV: return b == 0 ? 0 : b == -1 ? int64_t(0 - x) : a / b;
    case FV_MIN: return a < b ? a : b;
    case FV_MAX: return a > b ? a : b;
    case FV_POW: return integer_power(a, b);
    case FV_PRELU: return a < 0 ? x * y : x;
    case FV_AND: return a & b;
    case FV_OR: return a | b;
    case FV_XOR: return a ^ b;
    case FV_SHIFT_LEFT: return y < 64 ? x << y : 0;
    case FV_SHIFT_RIGHT: return a >> (y < 64 ? y : 63);
    default: return b == 0 || b == -1 ? 0 : remainder_for(kind, a % b, b);
    }
    /* clang-format on */
}

template <class T> DEVICE void combine(const fv_scalar_params &p, int at, T a, T b)
{
    if (p.binary >= FV_EQUAL)
        put(p.out, at, int64_t(compare(p.binary, a, b)));
    else
        put(p.out, at, apply(p.binary, a, b));
}

KERNEL(binary_x1, fv_scalar_params, 256)
{
    const auto run = own_run<3, 1>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    if (is_real(p.in[0]))
        combine(p, run.at[0], get_real(p.in[0], run.at[1]), get_real(p.in[1], run.at[2]));
    else
        combine(p, run.at[0], get_integer(p.in[0], run.at[1]), get_integer(p.in[1], run.at[2]));
}

template <class Get> DEVICE void choose(const fv_scalar_params &p, const Run<4> &run, Get get)
{
    const auto yes = get(p.in[1], run.at[2]), no = get(p.in[2], run.at[3]);
    put(p.out, run.at[0], get_integer(p.in[0], run.at[1]) ? yes : no);
}

KERNEL(where_x1, fv_scalar_params, 256)
{
    const auto run = own_run<4, 1>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    if (is_real(p.out))
        choose(p, run, [](const fv_typed &from, int at) { return get_real(from, at); });
    else
        choose(p, run, [](const fv_typed &from, int at) { return get_integer(from, at); });
}

DEVICE float from_lane(float x, int lane)
{
    return __shfl_sync(ALL_LANES, x, lane);
}

DEVICE uint64_t from_lane(uint64_t x, int lane)
{
    const uint64_t high = __shfl_sync(ALL_LANES, unsigned(x >> 32), lane);
    return high << 32 | __shfl_sync(ALL_LANES, unsigned(x), lane);
}

/* Integers add up as unsigned ones, which wrap. */
template <class Sum, class Stored, class Get>
DEVICE void cumulate_line(const fv_cumulate_params &p, const Run<2> &line, Get get)
{
    const int member = threadIdx.x % p.team;
    const Sum neutral = p.product;
    const auto fold = [&](Sum a, Sum b) { return p.product ? a * b : a + b; };
    Sum before = neutral;
    for (int start = 0; start < p.length; start += p.team) {
        const int i = start + member, source = i - p.exclusive;
        const bool is_inside = source >= 0 && i < p.length;
        Sum sum = is_inside ? Sum(get(line.at[1] + p.first[1] + source * p.steps[1])) : neutral;
        for (int reach = 1; reach < p.team; reach *= 2) {
            const Sum below = from_lane(sum, (member - reach) & (WARP - 1));
            sum = member >= reach ? fold(below, sum) : sum;
        }
        sum = fold(before, sum);
        if (i < p.length)
            put(p.out, line.at[0] + p.first[0] + i * p.steps[0], Stored(sum));
        before = p.team > 1 ? from_lane(sum, WARP - 1) : sum;
    }
}

KERNEL(cumulate, fv_cumulate_params, 256)
{
    const auto line = locate<2, 1>(p.lines, (blockIdx.x * blockDim.x + threadIdx.x) / p.team);
    release_dependents();
    if (line.count == 0)
        return;
    await_inputs();
    if (is_real(p.in))
        cumulate_line<float, float>(p, line, [&](int at) { return get_real(p.in, at); });
    else
        cumulate_line<uint64_t, int64_t>(p, line, [&](int at) { return get_integer(p.in, at); });
}
