/* The definitions of the scalar functions. */
#include "ops/elementwise.h"
#include "ops/support.h"

static double clip(double x, double low, double high)
{
    return fv_smaller(fv_larger(x, low), high);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* The functions that the C library has. */
static double (*const library_functions[])(double) = {
    [FV_TANH] = tanh,   [FV_ABS] = fabs,    [FV_EXP] = exp,     [FV_LOG] = log,
    [FV_SQRT] = sqrt,   [FV_ERF] = erf,     [FV_FLOOR] = floor, [FV_CEIL] = ceil,
    [FV_ROUND] = rint,  [FV_SIN] = sin,     [FV_COS] = cos,     [FV_TAN] = tan,
    [FV_ASIN] = asin,   [FV_ACOS] = acos,   [FV_ATAN] = atan,   [FV_SINH] = sinh,
    [FV_COSH] = cosh,   [FV_ASINH] = asinh, [FV_ACOSH] = acosh, [FV_ATANH] = atanh,
    [FV_EXPM1] = expm1, [FV_LOG1P] = log1p,
};

double fv_unary_apply(const fv_unary *unary, double x)
{
    const double alpha = unary->alpha, beta = unary->beta;
    switch (unary->kind) {
    case FV_IDENTITY:
        return x;
    case FV_CLIP:
        return clip(x, alpha, beta);
    case FV_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case FV_HARD_SIGMOID:
        return clip(alpha * x + beta, 0, 1);
    case FV_HARD_SWISH:
        return x * clip(alpha * x + beta, 0, 1);
    case FV_SIGMOID:
        return sigmoid(x);
    case FV_SILU:
        return x * sigmoid(x);
    case FV_GELU:
        return x / 2 * erfc(-x * M_SQRT1_2);
    case FV_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    case FV_AFFINE:
        return alpha * x + beta;
    case FV_RECIPROCAL:
        return 1 / x;
    case FV_SOFTPLUS:
        return fv_larger(x, 0) + log1p(exp(-fabs(x)));
    case FV_ELU:
        return beta * (x < 0 ? alpha * expm1(x) : x);
    case FV_SIGN:
        return x > 0 ? 1 : x < 0 ? -1 : x;
    case FV_THRESHOLD:
        return x > alpha ? x : 0;
    case FV_SHRINK:
        return x > alpha ? x - beta : x < -alpha ? x + beta : 0;
    case FV_BITWISE_NOT:
        return -x - 1;
    case FV_NOT:
        return x == 0;
    case FV_IS_NAN:
        return isnan(x) != 0;
    case FV_IS_INF:
        return isinf(x) && (x > 0 ? alpha : beta) != 0;
    default:
        return library_functions[unary->kind](x);
    }
}

static double floored_mod(double a, double b)
{
    const double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

double fv_binary_apply(fv_binary_kind kind, double a, double b)
{
    switch (kind) {
    case FV_ADD:
        return a + b;
    case FV_SUB:
        return a - b;
    case FV_MUL:
        return a * b;
    case FV_DIV:
        return a / b;
    case FV_MIN:
        return fv_smaller(a, b);
    case FV_MAX:
        return fv_larger(a, b);
    case FV_POW:
        return pow(a, b);
    case FV_PRELU:
        return a < 0 ? a * b : a;
    case FV_MOD:
        return floored_mod(a, b);
    case FV_FMOD:
        return fmod(a, b);
    case FV_EQUAL:
        return a == b;
    case FV_LESS:
        return a < b;
    case FV_LESS_OR_EQUAL:
        return a <= b;
    case FV_GREATER:
        return a > b;
    case FV_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return NAN; /* the rest take only integers */
    }
}

static uint64_t integer_power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2)
            result *= base;
    return result;
}

/* For b != 0. C leaves INT64_MIN / -1 undefined, so -1 is set apart. */
static int64_t divide(fv_binary_kind kind, bool is_unsigned, int64_t a, int64_t b)
{
    if (is_unsigned)
        return (int64_t)(kind == FV_DIV ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b);
    if (kind == FV_DIV)
        return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
    const int64_t rest = b == -1 ? 0 : a % b;
    return kind == FV_MOD && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t fv_binary_apply_int(fv_binary_kind kind, fv_dtype dtype, int64_t a, int64_t b)
{
    /* Every other type keeps its order and its quotients when widened to int64. */
    const bool is_unsigned = dtype == FV_U64;
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    const int order = is_unsigned ? (x > y) - (x < y) : (a > b) - (a < b);
    switch (kind) {
    case FV_ADD:
        return (int64_t)(x + y);
    case FV_SUB:
        return (int64_t)(x - y);
    case FV_MUL:
        return (int64_t)(x * y);
    case FV_DIV:
    case FV_MOD:
    case FV_FMOD:
        return b == 0 ? 0 : divide(kind, is_unsigned, a, b);
    case FV_MIN:
        return order < 0 ? a : b;
    case FV_MAX:
        return order > 0 ? a : b;
    case FV_POW:
        /* A negative power truncates to zero, unless the base is 1 or -1. */
        return b < 0 && a != 1 && a != -1 ? 0 : (int64_t)integer_power(x, y);
    case FV_PRELU:
        return a < 0 && !is_unsigned ? (int64_t)(x * y) : a;
    case FV_AND:
        return a & b;
    case FV_OR:
        return a | b;
    case FV_XOR:
        return a ^ b;
    case FV_SHIFT_LEFT:
        return y < 64 ? (int64_t)(x << y) : 0;
    case FV_SHIFT_RIGHT:
        if (a < 0 && !is_unsigned)
            return y < 64 ? (int64_t) ~(~x >> y) : -1;
        return y < 64 ? (int64_t)(x >> y) : 0;
    default:
        return (int64_t)fv_binary_apply(kind, order, 0);
    }
}
