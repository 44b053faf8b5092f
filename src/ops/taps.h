/* Where a sample at a computed place reads, for the tuned kernels. GPU kernels include this too. */
#ifndef FV_OPS_TAPS_H
#define FV_OPS_TAPS_H

#include <math.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define FV_ANYWHERE static __device__ __forceinline__
#else
#define FV_ANYWHERE static inline __attribute__((always_inline))
#endif

typedef enum fv_outside {
    FV_OUTSIDE_ZEROS,
    FV_OUTSIDE_BORDER,
    FV_OUTSIDE_REFLECTION,
} fv_outside;

/* One axis of an image. */
typedef struct fv_image_axis {
    int size;
    int step; /* between pixels, in elements */
    fv_outside outside;
    bool align_corners;
} fv_image_axis;

/* Every offset may be read, but one with a weight of 0 must not count, as it may hold a NaN. */
typedef struct fv_axis_taps {
    int offsets[4];
    float weights[4];
} fv_axis_taps;

/* The pixel that stands in for `index`. For zeros it is the nearest. */
FV_ANYWHERE int fv_fold_index(const fv_image_axis *axis, int index)
{
    const int size = axis->size;
    if (axis->outside != FV_OUTSIDE_REFLECTION || size == 1 || (index >= 0 && index < size))
        return index < 0 ? 0 : index < size ? index : size - 1;
    const unsigned period = 2u * (unsigned)(axis->align_corners ? size - 1 : size);
    const unsigned phase = (unsigned)(index < 0 ? -index - !axis->align_corners : index) % period;
    return (int)(phase < (unsigned)size ? phase : period - phase - !axis->align_corners);
}

/* `count` is 1 for the nearest pixel, 2 for a line and 4 for a cubic. `x` counts pixels' centres.
 */
FV_ANYWHERE fv_axis_taps fv_taps_at(const fv_image_axis *axis, int count, float x)
{
    const float far = 1073741824.0f;
    x = x > -far ? x < far ? x : far : -far;
    x = count == 1 ? rintf(x) : x;
    const float whole = floorf(x), part = x - whole;
    fv_axis_taps taps = {{0}, {0}};
    for (int i = 0; i < count; i++) {
        const int shift = count == 4 ? i - 1 : i, index = (int)whole + shift;
        const float d = fabsf((float)shift - part);
        /* Keys' cubic, with a = -0.75. */
        const float weight = count < 4 ? 1 - d
                             : d <= 1  ? (1.25f * d - 2.25f) * d * d + 1
                                       : -0.75f * (d - 1) * (d - 2) * (d - 2);
        const bool is_zero =
            axis->outside == FV_OUTSIDE_ZEROS && (index < 0 || index >= axis->size);
        taps.offsets[i] = fv_fold_index(axis, index) * axis->step;
        taps.weights[i] = is_zero ? 0 : weight;
    }
    return taps;
}

/* For a grid's coordinate, which goes from -1 to 1. */
FV_ANYWHERE fv_axis_taps fv_grid_taps(const fv_image_axis *axis, int count, float coordinate)
{
    const float reach = 0.5f * (float)(axis->size - axis->align_corners);
    return fv_taps_at(axis, count, fmaf(coordinate, reach, 0.5f * (float)(axis->size - 1)));
}

/* RoiAlign's attributes. */
typedef struct fv_region_rule {
    float scale;
    int samples; /* along a bin's side; 0 for about one a pixel */
    bool half_pixel, take_max;
} fv_region_rule;

/* All that a kernel needs to know of a GridSample, RoiAlign or DeformColumns, beside its loop. */
typedef struct fv_blend_rule {
    fv_image_axis y, x;
    int taps;       /* along each axis */
    int place_step; /* between the numbers of a place or a region */

    fv_region_rule region; /* this and the next four are RoiAlign's */
    int rows, columns;
    int images, image_step;

    int top, left; /* DeformColumns' first tap */
} fv_blend_rule;

/* How a region is cut along one axis. */
typedef struct fv_bins {
    float start, length;
    float samples; /* a whole number, which may be absurd */
} fv_bins;

FV_ANYWHERE fv_bins fv_cut_region(const fv_region_rule *rule, int count, float low, float high)
{
    /* A fused difference would round otherwise, and might change the count of samples. */
    const volatile float start = low * rule->scale, end = high * rule->scale;
    const float length = (rule->half_pixel ? end - start : fmaxf(end - start, 1)) / (float)count;
    const fv_bins bins = {rule->half_pixel ? start - 0.5f : start, length,
                          rule->samples > 0 ? (float)rule->samples
                          : length < 0      ? 0
                                            : ceilf(length)};
    return bins;
}

/* `axis` repeats its border. A sample more than a pixel outside is zero. */
FV_ANYWHERE fv_axis_taps fv_bin_taps(const fv_image_axis *axis, const fv_bins *bins, int bin,
                                     int sample)
{
    const float size = (float)axis->size;
    const float x =
        bins->start + bins->length * ((float)bin + ((float)sample + 0.5f) / bins->samples);
    fv_axis_taps taps = fv_taps_at(axis, 2, x < 0 ? 0 : x < size - 1 ? x : size - 1);
    if (!(x >= -1 && x <= size))
        taps.weights[0] = taps.weights[1] = 0;
    return taps;
}

#endif
