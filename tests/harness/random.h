/* Seeded random numbers that are the same on every machine. */
#ifndef HARNESS_RANDOM_H
#define HARNESS_RANDOM_H

#include "base/arith.h"

typedef struct dice {
    uint64_t state;
} dice;

/* SplitMix64. */
static inline uint64_t roll(dice *d)
{
    uint64_t z = d->state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

/* Both ends included. */
static inline int between(dice *d, int64_t low, int64_t high)
{
    return (int)(low + (int64_t)(roll(d) % (uint64_t)(high - low + 1)));
}

static inline bool one_in(dice *d, int times)
{
    return between(d, 1, times) == 1;
}

static inline float uniform(dice *d, float low, float high)
{
    return low + (high - low) * (float)(roll(d) >> 40) * 0x1p-24f;
}

#define ONE_OF(d, ...) \
    ((const int[]){__VA_ARGS__}[between(d, 1, sizeof((int[]){__VA_ARGS__}) / sizeof(int)) - 1])

#endif
