/* Finding the best few of many numbers, by keys that sort as the numbers do. */
#ifndef FV_CPU_BEST_H
#define FV_CPU_BEST_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Larger for a larger number. The two zeros are equal, and NaN is above all. */
static inline uint32_t fv_ordered_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    if (isnan(x))
        return UINT32_MAX;
    return bits > 1u << 31 ? ~bits : bits | 1u << 31;
}

/* Among equals, the lower item comes first. */
static inline uint64_t fv_key_of(uint32_t merit, int64_t item)
{
    return (uint64_t)merit << 32 | ~(uint32_t)item;
}

static inline int64_t fv_item_of(uint64_t key)
{
    return ~(uint32_t)key;
}

/* Makes a heap with the largest key on top. Those that are never taken are never sorted. */
void fv_heap_make(uint64_t *keys, int64_t count);
uint64_t fv_heap_take(uint64_t *keys, int64_t *count);

/* Collects the largest `wanted` of the keys that it is offered, in a heap of their complements. */
typedef struct fv_best {
    uint64_t *heap;
    int64_t wanted, count;
    uint64_t bar; /* what a key must pass; 0 until there are enough */
} fv_best;

/* For a key above the bar. */
void fv_best_add(fv_best *best, uint64_t key);

/* Leaves the keys themselves in `heap`, largest first. */
void fv_best_finish(fv_best *best);

#endif
