#include "graph/ranges.h"

#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    return strcmp(((const fv_range *)a)->tensor, ((const fv_range *)b)->tensor);
}

const char *fv_ranges_sort(const fv_ranges *ranges)
{
    if (ranges->count > 0)
        qsort(ranges->at, ranges->count, sizeof(fv_range), compare);
    for (size_t i = 1; i < ranges->count; i++)
        if (compare(&ranges->at[i - 1], &ranges->at[i]) == 0)
            return ranges->at[i].tensor;
    return NULL;
}

const fv_range *fv_ranges_find(const fv_ranges *ranges, const char *tensor)
{
    if (!tensor || ranges->count == 0)
        return NULL;
    return bsearch(&(fv_range){tensor}, ranges->at, ranges->count, sizeof(fv_range), compare);
}
