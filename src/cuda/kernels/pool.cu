/* Sliding windows without weights: pooling over pixels, and LRN over channels. */
#include "cuda/kernels/pool.h"
#include "cuda/kernels/walk.cuh"

/* The taps of one output's window, on one axis, that lie inside the input. */
struct Taps {
    int offset, step; /* of the first, and between them, in elements */
    int count, counted;
};

/* How many of the window's taps lie below input `end`. */
DEVICE int taps_below(const fv_pool_axis &axis, int start, int end)
{
    const int reach = max(end - start, 0);
    return min(axis.dilation == 1 ? reach : (reach + axis.dilation - 1) / axis.dilation, axis.size);
}

DEVICE Taps taps_of(const fv_pool_axis &axis, int output)
{
    const int start = output * axis.stride - axis.pad, skipped = taps_below(axis, start, 0);
    return {(start + skipped * axis.dilation) * axis.step, axis.dilation * axis.step,
            taps_below(axis, start, axis.in) - skipped,
            taps_below(axis, start, axis.counted_to) - taps_below(axis, start, axis.counted_from)};
}

/* Takes in up to ROWS by 3 taps, all fetched before the first is used. */
template <bool IS_MAX, int ROWS, int N>
DEVICE void pool_patch(const fv_operand &in, int at, int count, Taps x, Taps y, float (&result)[N])
{
    Fetched<N> got[ROWS * 3];
    UNROLL
    for (int i = 0; i < ROWS * 3; i++)
        if (i / 3 < y.count && i % 3 < x.count)
            got[i] = fetch_any<N>(in, at + i / 3 * y.step + i % 3 * x.step, count);
    UNROLL
    for (int i = 0; i < ROWS * 3; i++) {
        if (i / 3 < y.count && i % 3 < x.count) {
            float v[N];
            unpack_any(in, got[i], v);
            UNROLL
            for (int j = 0; j < N; j++)
                result[j] = IS_MAX ? fmaxf(result[j], v[j]) : result[j] + v[j];
        }
    }
}

template <bool IS_MAX, int ROWS, int N>
DEVICE void pool_plane(const fv_operand &in, int at, int count, Taps x, Taps y, float (&result)[N])
{
    for (; y.count > 0; y.count -= ROWS, y.offset += ROWS * y.step)
        for (Taps rest = x; rest.count > 0; rest.count -= 3, rest.offset += 3 * x.step)
            pool_patch<IS_MAX, ROWS>(in, at + y.offset + rest.offset, count, rest, y, result);
}

template <bool IS_MAX, int N> DEVICE void pool(const fv_pool_params &p)
{
    const auto run = own_run<5, N>(p.walk);
    if (run.count == 0)
        return;
    const Taps x = taps_of(p.x, run.at[2]), y = taps_of(p.y, run.at[3]),
               z = taps_of(p.z, run.at[4]);
    float result[N];
    EACH_OF(result, x = IS_MAX ? -INFINITY : 0)
    await_inputs();

    for (int i = 0, at = run.at[1] + z.offset; i < z.count; i++, at += z.step) {
        /* Other types take twice the registers, so they go a row at a time. */
        if (is_wide_half<N>(p.in))
            pool_plane<IS_MAX, 3>(as_wide_half(p.in), at, run.count, x, y, result);
        else
            pool_plane<IS_MAX, N == 1 ? 3 : 1>(p.in, at, run.count, x, y, result);
    }
    if (!IS_MAX) {
        const float share = __fdividef(1, max(x.counted * y.counted * z.counted, 1));
        EACH_OF(result, x *= share)
    }
    write_any(p.out, run.at[0], run.count, result);
}

template <int N> DEVICE void max_pool(const fv_pool_params &p)
{
    pool<true, N>(p);
}

template <int N> DEVICE void average_pool(const fv_pool_params &p)
{
    pool<false, N>(p);
}

RUN_KERNELS(max_pool, fv_pool_params, max_pool)
RUN_KERNELS(average_pool, fv_pool_params, average_pool)

struct alignas(16) Halves {
    half2 pairs[FV_RUN / 2];
};

DEVICE Halves larger(Halves a, Halves b)
{
    UNROLL
    for (int i = 0; i < FV_RUN / 2; i++)
        a.pairs[i] = max_halves(a.pairs[i], b.pairs[i]);
    return a;
}

/*
 * Max pooling of whole runs of wide halves, which stay packed. Taps outside the input move to its
 * edge, which is in the window anyway, and each input row's maximum serves all rows of the strip.
 */
template <int SIZE, int STRIDE, int ROWS> DEVICE void max_pool_strip(const fv_pool_strip_params &p)
{
    constexpr int SPAN = (ROWS - 1) * STRIDE + SIZE;
    const auto run = own_run<4, 1>(p.walk);
    if (run.count == 0)
        return;
    const auto offset = [](const fv_pool_axis &axis, int at) {
        return min(max(at - axis.pad, 0), axis.in - 1) * axis.step;
    };
    const int top = run.at[3] * ROWS;
    await_inputs();

    Halves rows[SPAN];
    UNROLL
    for (int i = 0; i < SPAN * SIZE; i++) {
        const int at = run.at[1] + offset(p.y, top * STRIDE + i / SIZE) +
                       offset(p.x, run.at[2] * STRIDE + i % SIZE);
        const Halves tap = *reinterpret_cast<const Halves *>(static_cast<const half *>(p.in) + at);
        rows[i / SIZE] = i % SIZE ? larger(rows[i / SIZE], tap) : tap;
    }
    UNROLL
    for (int row = 0; row < ROWS; row++) {
        Halves result = rows[row * STRIDE];
        UNROLL
        for (int i = 1; i < SIZE; i++)
            result = larger(result, rows[row * STRIDE + i]);
        half *to = static_cast<half *>(p.out) + run.at[0] + row * p.out_row_step;
        if (top + row < p.out_rows)
            *reinterpret_cast<Halves *>(to) = result;
    }
}

#define STRIP_KERNEL(size, stride, rows)                                  \
    KERNEL(max_pool_##size##_by_##stride##_x8, fv_pool_strip_params, 256) \
    {                                                                     \
        max_pool_strip<size, stride, rows>(p);                            \
    }
FV_POOL_STRIPS(STRIP_KERNEL)

KERNEL(lrn_x1, fv_lrn_params, 256)
{
    const auto run = own_run<3, 1>(p.walk);
    if (run.count == 0)
        return;
    const int channel = run.at[2], last = min(p.after, p.channels - 1 - channel);
    await_inputs();
    float own[1], sum = 0;
    read(p.in, run.at[1], 1, own);
    for (int i = -min(p.before, channel); i <= last; i++) {
        float v[1];
        read(p.in, run.at[1] + i * p.channel_step, 1, v);
        sum += v[0] * v[0];
    }
    own[0] *= __powf(p.bias + p.gain * sum, p.exponent);
    write(p.out, run.at[0], 1, own);
}
