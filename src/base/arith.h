/* Integer helpers, and checked arithmetic for sizes that come from files. */
#ifndef FV_BASE_ARITH_H
#define FV_BASE_ARITH_H

#include <stdbool.h>
#include <stdint.h>

#define FV_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t fv_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t fv_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t fv_clamp(int64_t x, int64_t low, int64_t high)
{
    return fv_min(fv_max(x, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t fv_div_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t fv_round_up(int64_t a, int64_t multiple)
{
    return fv_div_up(a, multiple) * multiple;
}

/* False if the result does not fit. */
static inline bool fv_checked_add(int64_t a, int64_t b, int64_t *sum)
{
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool fv_checked_mul(int64_t a, int64_t b, int64_t *product)
{
    return !__builtin_mul_overflow(a, b, product);
}

#endif
