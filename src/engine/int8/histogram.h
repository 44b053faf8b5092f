/* How a tensor's values are spread, and the range of levels that suits them. */
#ifndef FV_ENGINE_INT8_HISTOGRAM_H
#define FV_ENGINE_INT8_HISTOGRAM_H

#include "fovea/calibrate.h"
#include "graph/ranges.h"

#define FV_HISTOGRAM_BINS 2048

/* A zeroed one is empty. Show it all values to widen it, and then all of them again to fill it. */
typedef struct fv_histogram {
    float low, high; /* the extremes, and 0 */
    bool has_non_finite;
    uint64_t counts[FV_HISTOGRAM_BINS]; /* evenly from low to high; zeros are left out */
} fv_histogram;

void fv_histogram_widen(fv_histogram *histogram, const float *values, int64_t count);
void fv_histogram_fill(fv_histogram *histogram, const float *values, int64_t count);

/* Sets the range's ends. Min-max needs no filling. */
void fv_histogram_choose(const fv_histogram *histogram, fv_calibration_method method,
                         fv_range *range);

#endif
