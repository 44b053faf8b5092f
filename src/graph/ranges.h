/* What calibration finds: for each of a model's tensors, the span that its 8-bit levels cover. */
#ifndef FV_GRAPH_RANGES_H
#define FV_GRAPH_RANGES_H

#include <stdlib.h>
#include <string.h>

typedef struct fv_range {
    const char *tensor;
    float low, high; /* finite, with low <= 0 <= high */
} fv_range;

/* Lists of ranges are sorted by this. */
static inline int fv_compare_ranges(const void *a, const void *b)
{
    return strcmp(((const fv_range *)a)->tensor, ((const fv_range *)b)->tensor);
}

/* NULL if there is none. */
static inline const fv_range *fv_find_range(const fv_range *ranges, size_t count,
                                            const char *tensor)
{
    const fv_range key = {tensor};
    return count ? bsearch(&key, ranges, count, sizeof key, fv_compare_ranges) : NULL;
}

#endif
