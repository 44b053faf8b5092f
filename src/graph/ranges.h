/* What calibration finds: for each of a model's tensors, the span that its 8-bit levels cover. */
#ifndef FV_GRAPH_RANGES_H
#define FV_GRAPH_RANGES_H

#include <stddef.h>

typedef struct fv_range {
    const char *tensor;
    float low, high; /* finite, with low <= 0 <= high */
} fv_range;

typedef struct fv_ranges {
    fv_range *at; /* sorted by name */
    size_t count;
} fv_ranges;

/* Returns a name that is listed twice, or NULL. */
const char *fv_ranges_sort(const fv_ranges *ranges);

/* NULL if there is none. `tensor` may be NULL. */
const fv_range *fv_ranges_find(const fv_ranges *ranges, const char *tensor);

#endif
