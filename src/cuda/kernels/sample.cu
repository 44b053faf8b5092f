/* The tables are weights, so a thread reads its taps before it waits for the input. */
#include "cuda/kernels/sample.h"
#include "cuda/kernels/walk.cuh"

/* One tap an axis. */
template <int N> DEVICE void pick(const fv_sample_params &p)
{
    const auto run = own_run<2 + FV_SAMPLED_AXES, N>(p.walk);
    if (run.count == 0)
        return;
    int at = run.at[1];
    bool is_filled = false;
    UNROLL
    for (int i = 0; i < FV_SAMPLED_AXES; i++) {
        const int source = i < p.axis_count ? p.axes[i].table[run.at[2 + i]].source : 0;
        at += source * p.axes[i].step;
        is_filled |= source < 0;
    }
    await_inputs();
    float v[N];
    EACH_OF(v, x = p.fill)
    if (!is_filled)
        read(p.in, at, run.count, v);
    write(p.out, run.at[0], run.count, v);
}

RUN_KERNELS(pick, fv_sample_params, pick)

template <int N>
DEVICE void add_tap(const fv_operand &in, const Fetched<N> &got, float weight, float (&sums)[N])
{
    float v[N];
    unpack(in, got, v);
    UNROLL
    for (int i = 0; i < N; i++)
        sums[i] += weight * v[i];
}

template <int N>
DEVICE void add_corners(const fv_operand &in, const fv_tap (&corners)[4], int count,
                        float (&sums)[N])
{
    Fetched<N> got[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        got[i] = fetch<N>(in, corners[i].source, count);
    UNROLL
    for (int i = 0; i < 4; i++)
        add_tap(in, got[i], corners[i].weight, sums);
}

struct alignas(16) Pair {
    fv_tap taps[2];
};

DEVICE Pair pair_at(const fv_sampled_axis &axis, int output)
{
    return reinterpret_cast<const Pair *>(axis.table)[output];
}

/* Two taps on each of two axes, and nothing filled. */
template <int N> DEVICE void bilinear(const fv_sample_params &p)
{
    const auto run = own_run<4, N>(p.walk);
    if (run.count == 0)
        return;
    const Pair rows = pair_at(p.axes[0], run.at[2]), columns = pair_at(p.axes[1], run.at[3]);
    fv_tap corners[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        const fv_tap y = rows.taps[i / 2], x = columns.taps[i % 2];
        corners[i] = {run.at[1] + y.source * p.axes[0].step + x.source * p.axes[1].step,
                      y.weight * x.weight};
    }
    await_inputs();
    float sums[N] = {};
    if (is_wide_half<N>(p.in))
        add_corners(as_wide_half(p.in), corners, run.count, sums);
    else
        add_corners(p.in, corners, run.count, sums);
    write(p.out, run.at[0], run.count, sums);
}

RUN_KERNELS(bilinear, fv_sample_params, bilinear)

/* Interpolates both source rows of `rows` at each of the columns. */
template <int N>
DEVICE void read_rows(const fv_sample_params &p, int plane, const Pair &rows,
                      const Pair (&columns)[N], float (&lines)[2][N])
{
    Fetched<1> got[4 * N];
    UNROLL
    for (int i = 0; i < 4 * N; i++)
        got[i] = fetch<1>(p.in,
                          plane + rows.taps[i / 2 / N].source * p.axes[0].step +
                              columns[i / 2 % N].taps[i % 2].source * p.axes[1].step,
                          1);
    UNROLL
    for (int i = 0; i < 2 * N; i++) {
        float sum[1] = {};
        add_tap(p.in, got[2 * i], columns[i % N].taps[0].weight, sum);
        add_tap(p.in, got[2 * i + 1], columns[i % N].taps[1].weight, sum);
        lines[i / N][i % N] = sum[0];
    }
}

/*
 * Bilinear, into aligned planes. The rows of a patch mostly lie between the same two source rows,
 * so an output costs two multiplications, and the kernel runs at the speed of its stores.
 */
KERNEL(enlarge_x1, fv_sample_params, 256)
{
    constexpr int N = FV_PATCH_COLUMNS;
    const auto run = own_run<4, 1>(p.walk);
    if (run.count == 0)
        return;
    const int top = run.at[2] * FV_PATCH_ROWS, end = min(top + FV_PATCH_ROWS, p.out_rows);
    Pair columns[N], next = pair_at(p.axes[0], top);
    UNROLL
    for (int i = 0; i < N; i++)
        columns[i] = pair_at(p.axes[1], run.at[3] * N + i);
    await_inputs();

    float lines[2][N] = {};
    int2 sources = make_int2(-1, -1);
#pragma unroll 1
    for (int row = top, at = run.at[0]; row < end; row++, at += p.out_row_step) {
        const Pair rows = next;
        next = pair_at(p.axes[0], min(row + 1, end - 1));
        if (rows.taps[0].source != sources.x || rows.taps[1].source != sources.y)
            read_rows(p, run.at[1], rows, columns, lines);
        sources = make_int2(rows.taps[0].source, rows.taps[1].source);
        float v[N];
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = rows.taps[0].weight * lines[0][i] + rows.taps[1].weight * lines[1][i];
        store(p.out.data, p.out.is_half, at, v);
    }
}

/* Any number of taps. */
template <int N> DEVICE void filter(const fv_sample_params &p)
{
    const auto run = own_run<2 + FV_SAMPLED_AXES, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    float sums[N] = {};
    int choices[FV_SAMPLED_AXES] = {};
    for (bool carry = false; !carry;) {
        fv_tap product = {run.at[1], 1};
        bool is_filled = false;
        carry = true; /* counts through the choices like an odometer */
        UNROLL
        for (int i = 0; i < FV_SAMPLED_AXES; i++) {
            if (i >= p.axis_count)
                continue;
            const fv_sampled_axis &axis = p.axes[i];
            const fv_tap tap = axis.table[run.at[2 + i] * axis.taps + choices[i]];
            product = {product.source + tap.source * axis.step, product.weight * tap.weight};
            is_filled |= tap.source < 0;
            carry = carry && ++choices[i] == axis.taps;
            choices[i] = carry ? 0 : choices[i];
        }
        if (is_filled) {
            EACH_OF(sums, x = p.fill)
            break;
        }
        add_tap(p.in, fetch<N>(p.in, product.source, run.count), product.weight, sums);
    }
    write(p.out, run.at[0], run.count, sums);
}

RUN_KERNELS(filter, fv_sample_params, filter)
