#include "statistics.h"

#include <stdlib.h>

double sum_of(samples self)
{
    double sum = 0;
    for (size_t i = 0; i < self.count; i++)
        sum += self.values[i];
    return sum;
}

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

void sort_samples(samples self)
{
    qsort(self.values, self.count, sizeof *self.values, ascending);
}

double median_of(samples self)
{
    return (self.values[(self.count - 1) / 2] + self.values[self.count / 2]) / 2;
}

double percentile_of(samples self, double percent)
{
    size_t above = (size_t)((100 - percent) * (double)self.count / 100);
    return self.values[above < self.count ? self.count - 1 - above : 0];
}
