/* GridSample, RoiAlign and DeformColumns. */
#include "base/limits.h"
#include "cuda/kernels/blend.h"
#include "cuda/kernels/element.cuh"
#include "cuda/kernels/walk.cuh"

enum {
    OUT,
    IN,
    PLACES,
    EXTRAS,
    ROW,
    COLUMN,
    TRACKS
};

/* Folds each weighted pixel into `v`. Four are fetched at a time. */
template <int TAPS, int N, class Fold>
DEVICE void blend(const fv_operand &in, int at, int count, const fv_axis_taps &y,
                  const fv_axis_taps &x, float (&v)[N], Fold fold)
{
    constexpr int GROUP = TAPS == 1 ? 1 : 4;
    UNROLL
    for (int first = 0; first < TAPS * TAPS; first += GROUP) {
        Fetched<N> got[GROUP];
        UNROLL
        for (int i = first; i < first + GROUP; i++)
            got[i - first] = fetch<N>(in, at + y.offsets[i / TAPS] + x.offsets[i % TAPS], count);
        UNROLL
        for (int i = first; i < first + GROUP; i++) {
            const float weight = y.weights[i / TAPS] * x.weights[i % TAPS];
            float pixel[N];
            unpack(in, got[i - first], pixel);
            UNROLL
            for (int c = 0; c < N; c++)
                v[c] = fold(v[c], weight != 0 ? weight * pixel[c] : 0);
        }
    }
}

struct Add {
    DEVICE float operator()(float a, float b) const
    {
        return a + b;
    }
};

DEVICE float place(const fv_blend_params &p, const Run<TRACKS> &run, int which)
{
    return get_real(p.places, run.at[PLACES] + which * p.rule.place_step);
}

template <int TAPS, int N> DEVICE void sample_grid(const fv_blend_params &p)
{
    const auto run = own_run<TRACKS, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    const float x = place(p, run, 0), y = place(p, run, 1);
    float v[N] = {};
    blend<TAPS>(p.in, run.at[IN], run.count, fv_grid_taps(&p.rule.y, TAPS, y),
                fv_grid_taps(&p.rule.x, TAPS, x), v, Add());
    write(p.out, run.at[OUT], run.count, v);
}

template <int N> DEVICE void grid_sample(const fv_blend_params &p)
{
    if (p.rule.taps == 2)
        sample_grid<2, N>(p);
    else
        sample_grid<1, N>(p);
}

RUN_KERNELS(grid_sample, fv_blend_params, grid_sample)

KERNEL(grid_cubic_x1, fv_blend_params, 256)
{
    sample_grid<4, 1>(p);
}

template <int N> DEVICE void roi_align(const fv_blend_params &p)
{
    const fv_blend_rule &rule = p.rule;
    const auto run = own_run<TRACKS, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    const int64_t image = get_integer(p.extras, run.at[EXTRAS]);
    const fv_bins columns =
        fv_cut_region(&rule.region, rule.columns, place(p, run, 0), place(p, run, 2));
    const fv_bins rows = fv_cut_region(&rule.region, rule.rows, place(p, run, 1), place(p, run, 3));
    const float most = max_nan(rows.samples, columns.samples),
                count = rows.samples * columns.samples;
    if (image < 0 || image >= rule.images)
        return report(p.alarm, FV_FAULT_INDEX, image, rule.images);
    if (!(most <= FV_LIMIT_BIN_SAMPLES))
        return report(p.alarm, FV_FAULT_SAMPLES, fminf(most, 1e18f), FV_LIMIT_BIN_SAMPLES);

    const bool take_max = rule.region.take_max;
    float v[N];
    EACH_OF(v, x = take_max && count > 0 ? -INFINITY : 0)
    for (int i = 0; i < rows.samples; i++) {
        const fv_axis_taps y = fv_bin_taps(&rule.y, &rows, run.at[ROW], i);
        for (int j = 0; j < columns.samples; j++)
            blend<2>(p.in, run.at[IN] + int(image) * rule.image_step, run.count, y,
                     fv_bin_taps(&rule.x, &columns, run.at[COLUMN], j), v,
                     [=](float a, float b) { return take_max ? fmaxf(a, b) : a + b; });
    }
    const float share = take_max ? 1 : 1 / fmaxf(count, 1);
    EACH_OF(v, x *= share)
    write(p.out, run.at[OUT], run.count, v);
}

RUN_KERNELS(roi_align, fv_blend_params, roi_align)

template <int N> DEVICE void deform_columns(const fv_blend_params &p)
{
    const auto run = own_run<TRACKS, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    const float down = place(p, run, 0), across = place(p, run, 1);
    const float gain = p.extras.data ? get_real(p.extras, run.at[EXTRAS]) : 1;
    float v[N] = {};
    blend<2>(p.in, run.at[IN], run.count, fv_taps_at(&p.rule.y, 2, p.rule.top + run.at[ROW] + down),
             fv_taps_at(&p.rule.x, 2, p.rule.left + run.at[COLUMN] + across), v, Add());
    EACH_OF(v, x *= gain)
    write(p.out, run.at[OUT], run.count, v);
}

RUN_KERNELS(deform_columns, fv_blend_params, deform_columns)
