/* Summaries of timings, by trtexec's definitions. */
#ifndef TRTEXEC_STATISTICS_H
#define TRTEXEC_STATISTICS_H

#include <stddef.h>

typedef struct samples {
    double *values;
    size_t count; /* at least 1 */
} samples;

double sum_of(samples self);

void sort_samples(samples self);

/* These two need sorted samples. */
double median_of(samples self);
double percentile_of(samples self, double percent);

#endif
