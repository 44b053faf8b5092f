#include "engine/int8/histogram.h"

#include <math.h>

enum {
    BINS = FV_HISTOGRAM_BINS,
    LEVELS = 256,
    SEARCH_STEP = 8, /* bins between the ends that are tried */
};

/* The share of the values that "percentile" leaves off at each end. */
#define TAIL 1e-5

void fv_histogram_widen(fv_histogram *histogram, const float *values, int64_t count)
{
    float low = histogram->low, high = histogram->high;
    bool has_nan = false;
    for (int64_t i = 0; i < count; i++) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
        has_nan |= isnan(values[i]);
    }
    histogram->low = low;
    histogram->high = high;
    histogram->has_non_finite |= has_nan || !isfinite(high - low);
}

/* Zero is always a level, so a ReLU's many zeros say nothing about the best range. */
void fv_histogram_fill(fv_histogram *histogram, const float *values, int64_t count)
{
    const float low = histogram->low, density = BINS / (histogram->high - low);
    for (int64_t i = 0; i < count; i++) {
        const float place = (values[i] - low) * density;
        histogram->counts[place >= BINS ? BINS - 1 : place > 0 ? (int)place : 0] += values[i] != 0;
    }
}

/* Bins `first` to `end` - 1. */
typedef struct span {
    int first, end;
} span;

static double count_in(const fv_histogram *histogram, span bins)
{
    uint64_t count = 0;
    for (int i = bins.first; i < bins.end; i++)
        count += histogram->counts[i];
    return (double)count;
}

static span without_tails(const fv_histogram *histogram)
{
    span kept = {0, BINS};
    const double tail = TAIL * count_in(histogram, kept);
    for (double cut = 0; (cut += (double)histogram->counts[kept.first]) < tail;)
        kept.first++;
    for (double cut = 0; (cut += (double)histogram->counts[kept.end - 1]) < tail;)
        kept.end--;
    return kept;
}

/*
 * The Kullback-Leibler divergence between the values, saturated to `kept`, and those within it
 * when each level's share is spread evenly over its bins that are in use.
 */
static double divergence(const fv_histogram *histogram, span kept)
{
    const double below = count_in(histogram, (span){0, kept.first});
    const double above = count_in(histogram, (span){kept.end, BINS});
    const double inside = count_in(histogram, kept), all = below + inside + above;
    const int width = kept.end - kept.first;
    double sum = 0;
    for (int level = 0; level < LEVELS; level++) {
        const span bins = {kept.first + level * width / LEVELS,
                           kept.first + (level + 1) * width / LEVELS};
        int used = 0;
        for (int i = bins.first; i < bins.end; i++)
            used += histogram->counts[i] > 0;
        /* Half a value stands in for none, where only saturated ones fall. */
        const double q = (used ? count_in(histogram, bins) / used : 0.5) / inside;
        for (int i = bins.first; i < bins.end; i++) {
            const double p = ((double)histogram->counts[i] + (i == kept.first ? below : 0) +
                              (i == kept.end - 1 ? above : 0)) /
                             all;
            sum += p > 0 ? p * log(p / q) : 0;
        }
    }
    return inside > 0 ? sum : INFINITY;
}

/* Moves in the upper end, and then the lower. Neither passes the bin of zero. */
static span with_least_divergence(const fv_histogram *histogram, int zero)
{
    span best = {0, BINS};
    double least = divergence(histogram, best);
    for (int side = 0; side < 2; side++) {
        for (span kept = best;;) {
            *(side ? &kept.first : &kept.end) += side ? SEARCH_STEP : -SEARCH_STEP;
            if (kept.first > zero || kept.end < zero || kept.end - kept.first < LEVELS)
                break;
            const double loss = divergence(histogram, kept);
            best = loss < least ? kept : best;
            least = fmin(loss, least);
        }
    }
    return best;
}

void fv_histogram_choose(const fv_histogram *histogram, fv_calibration_method method,
                         fv_range *range)
{
    const double low = histogram->low, width = (histogram->high - low) / BINS;
    span kept = {0, BINS};
    if (width > 0 && method == FV_CALIBRATE_PERCENTILE)
        kept = without_tails(histogram);
    else if (width > 0 && method == FV_CALIBRATE_ENTROPY)
        kept = with_least_divergence(histogram, (int)(-low / width));
    range->low = (float)fmin(low + kept.first * width, 0);
    range->high = (float)fmax(low + kept.end * width, 0);
}
