/*
 * Positions along a side stand for the points 0; 1, -1; 2, -2; 1/2, -1/2, as many pairs as fit; and
 * infinity. With M(x) the product of x - p over the finite points, the position of p takes the
 * inputs by the coefficients of M(x) / (x - p), and the filter as a polynomial at p, over M'(p).
 * Output i is the sum of p^i times each position's product. Opposite points share their work.
 */
#include "cpu/kernels/conv_transforms.h"

/* The powers of each pair's positive point. */
static const float powers[3][FV_MAX_TILE - 1] = {
    {1, 1, 1, 1, 1, 1, 1},
    {1, 2, 4, 8, 16, 32, 64},
    {1, 0x1p-1f, 0x1p-2f, 0x1p-3f, 0x1p-4f, 0x1p-5f, 0x1p-6f},
};

/* 1 / M'(p) at 0 and then at each pair, by the tile's side. */
static const float scales[FV_MAX_TILE + 1][4] = {
    [4] = {-1, 1.0f / 2},
    [6] = {1.0f / 4, -1.0f / 6, 1.0f / 24},
    [8] = {-1, -2.0f / 9, 1.0f / 90, 32.0f / 45},
};

FV_INLINE void set_pair(fv_vec *to, int pair, fv_vec even, fv_vec odd)
{
    to[2 * pair + 1] = even + powers[pair][1] * odd;
    to[2 * pair + 2] = even - powers[pair][1] * odd;
}

FV_INLINE void transform_line(int n, const fv_vec *d, fv_vec *to)
{
    if (n == 4) {
        to[0] = d[2] - d[0];
        set_pair(to, 0, d[2], d[1]);
        to[3] = d[3] - d[1];
    } else if (n == 6) {
        const fv_vec even = d[4] - d[2], odd = d[3] - d[1];
        to[0] = even + 4.0f * (d[0] - d[2]);
        set_pair(to, 0, d[4] - 4.0f * d[2], d[3] - 4.0f * d[1]);
        set_pair(to, 1, even, odd);
        to[5] = (d[5] - d[3]) - 4.0f * odd;
    } else {
        to[0] = (d[6] - d[0]) + 5.25f * (d[2] - d[4]);
        set_pair(to, 0, (d[6] + d[2]) - 4.25f * d[4], (d[5] + d[1]) - 4.25f * d[3]);
        set_pair(to, 1, d[6] - 1.25f * d[4] + 0.25f * d[2], d[5] - 1.25f * d[3] + 0.25f * d[1]);
        set_pair(to, 2, d[6] - 5.0f * d[4] + 4.0f * d[2], d[5] - 5.0f * d[3] + 4.0f * d[1]);
        to[7] = (d[7] - d[1]) + 5.25f * (d[3] - d[5]);
    }
}

FV_INLINE void transform_vector(int n, const float *const *pixels, int channel, int lanes,
                                float *to, int64_t stride)
{
    fv_vec half[FV_MAX_TILE][FV_MAX_TILE], line[FV_MAX_TILE], made[FV_MAX_TILE];
    for (int x = 0; x < n; x++) {
        FV_UNROLL
        for (int y = 0; y < n; y++)
            line[y] = fv_vload_part(pixels[y * FV_TILE_TABLE_STRIDE + x] + channel, lanes);
        transform_line(n, line, made);
        FV_UNROLL
        for (int y = 0; y < n; y++)
            half[y][x] = made[y];
    }
    for (int y = 0; y < n; y++) {
        transform_line(n, half[y], made);
        FV_UNROLL
        for (int x = 0; x < n; x++, to += stride)
            fv_vstore(to, made[x]);
    }
}

FV_INLINE void transform_input(int n, const float *const *pixels, int channel, int count,
                               fv_positions to)
{
    int c = 0;
    for (; c + FV_LANES <= count; c += FV_LANES)
        transform_vector(n, pixels, channel + c, FV_LANES, to.data + c, to.stride);
    if (c < count)
        transform_vector(n, pixels, channel + c, (int)((unsigned)count % FV_LANES), to.data + c,
                         to.stride);
}

/* What tap `k` of a filter's side counts for at `position`. */
FV_INLINE float filter_factor(int n, int size, int position, int k)
{
    if (position == 0)
        return k == 0 ? scales[n][0] : 0;
    if (position == n - 1)
        return k == size - 1 ? 1 : 0;
    const int pair = (position - 1) / 2;
    return scales[n][1 + pair] * (position % 2 == 0 && k % 2 ? -powers[pair][k] : powers[pair][k]);
}

FV_INLINE void transform_filter_line(int n, int size, const fv_vec *g, float *to, int64_t stride)
{
    fv_vstore(to, scales[n][0] * g[0]);
    FV_UNROLL
    for (int at = 1; at < n - 1; at += 2) {
        fv_vec even = filter_factor(n, size, at, 0) * g[0], odd = g[1];
        FV_UNROLL
        for (int k = 2; k < size; k++) {
            if (k % 2)
                odd += powers[at / 2][k - 1] * g[k];
            else
                even += filter_factor(n, size, at, k) * g[k];
        }
        fv_vstore(to + at * stride, even + filter_factor(n, size, at, 1) * odd);
        fv_vstore(to + (at + 1) * stride, even - filter_factor(n, size, at, 1) * odd);
    }
    fv_vstore(to + (n - 1) * stride, g[size - 1]);
}

/* Mixes `rows` rows of the filter into one, and transforms that. */
FV_INLINE void transform_filter_rows(int n, int size, int rows, const float *const *first_taps,
                                     const float *factors, int64_t floats, fv_positions to)
{
    const float *taps[FV_MAX_FILTER * FV_MAX_FILTER];
    fv_vec factor[FV_MAX_FILTER];
    FV_UNROLL
    for (int i = 0; i < rows * size; i++)
        taps[i] = first_taps[i];
    FV_UNROLL
    for (int y = 0; y < rows; y++)
        factor[y] = fv_vset(factors[y]);
    for (int64_t at = 0; at < floats; at += FV_LANES) {
        fv_vec g[FV_MAX_FILTER];
        FV_UNROLL
        for (int x = 0; x < size; x++) {
            g[x] = factor[0] * fv_vload(taps[x] + at);
            FV_UNROLL
            for (int y = 1; y < rows; y++)
                g[x] = fv_vfma(factor[y], fv_vload(taps[y * size + x] + at), g[x]);
        }
        transform_filter_line(n, size, g, to.data + at, to.stride);
    }
}

FV_INLINE void transform_weights(int n, int size, const float *const *taps, int64_t floats, int row,
                                 fv_positions to)
{
    float factors[FV_MAX_FILTER];
    for (int k = 0; k < size; k++)
        factors[k] = filter_factor(n, size, row, k);
    if (row == 0 || row == n - 1) {
        const int only = row == 0 ? 0 : size - 1;
        transform_filter_rows(n, size, 1, taps + (ptrdiff_t)only * size, factors + only, floats,
                              to);
    } else {
        transform_filter_rows(n, size, size, taps, factors, floats, to);
    }
}

FV_INLINE void restore_line(int n, int outputs, const fv_vec *m, fv_vec *to)
{
    FV_UNROLL
    for (int i = 0; i < outputs; i++) {
        to[i] = i % 2 ? m[1] - m[2] : m[1] + m[2];
        FV_UNROLL
        for (int at = 3; at < n - 1; at += 2)
            to[i] += powers[at / 2][i] * (i % 2 ? m[at] - m[at + 1] : m[at] + m[at + 1]);
    }
    to[0] += m[0];
    to[outputs - 1] += m[n - 1];
}

/* Gives a sum to which every position has contributed. */
FV_INLINE fv_vec restore_vector(int n, int outputs, const float *sums, int64_t stride,
                                const fv_epilogue *epilogue, const fv_targets *targets, int first,
                                int channel, int channels)
{
    fv_vec half[FV_MAX_TILE][FV_MAX_TILE], line[FV_MAX_TILE], made[FV_MAX_TILE];
    for (int x = 0; x < n; x++, sums += stride) {
        FV_UNROLL
        for (int y = 0; y < n; y++)
            line[y] = fv_vload(sums + stride * n * y);
        restore_line(n, outputs, line, made);
        FV_UNROLL
        for (int y = 0; y < outputs; y++)
            half[y][x] = made[y];
    }
    fv_vec witness = fv_vzero();
    for (int y = 0; y < outputs; y++) {
        restore_line(n, outputs, half[y], made);
        witness += made[0] + made[outputs - 1];
        fv_store_sums(made, outputs, 1, epilogue, targets, first + y * outputs, channel, channels);
    }
    return witness;
}

FV_INLINE bool transform_output(int n, int outputs, fv_positions sums, int tiles,
                                fv_channels channels, fv_epilogue epilogue, fv_targets targets)
{
    fv_vec witness = fv_vzero();
    for (int tile = 0; tile < tiles; tile++)
        for (int v = 0; v < channels.vectors; v++, sums.data += FV_LANES)
            witness += restore_vector(
                n, outputs, sums.data, sums.stride, &epilogue, &targets, tile * outputs * outputs,
                channels.first + fv_vector_start(channels.count, v), channels.count);
    return !fv_vany(fv_vis_nan(witness * 0.0f));
}

#define DEFINE_INPUT(n)                                                                        \
    static void input_##n(const float *const *pixels, int channel, int count, fv_positions to) \
    {                                                                                          \
        transform_input(n, pixels, channel, count, to);                                        \
    }

DEFINE_INPUT(4)
DEFINE_INPUT(6)
DEFINE_INPUT(8)

#define FORMS(X) X(4, 3) X(6, 2) X(6, 3) X(6, 5) X(8, 2) X(8, 3) X(8, 4) X(8, 5)

#define DEFINE(n, size)                                                                           \
    static void weights_##n##_##size(const float *const *taps, int64_t floats, int row,           \
                                     fv_positions to)                                             \
    {                                                                                             \
        transform_weights(n, size, taps, floats, row, to);                                        \
    }                                                                                             \
    static bool output_##n##_##size(fv_positions sums, int tiles, fv_channels channels,           \
                                    const fv_epilogue *epilogue, const fv_targets *targets)       \
    {                                                                                             \
        return transform_output(n, (n) - (size) + 1, sums, tiles, channels, *epilogue, *targets); \
    }
#define ENTRY(n, size) \
    {n, size, (n) - (size) + 1, input_##n, weights_##n##_##size, output_##n##_##size},

FORMS(DEFINE)

const fv_winograd_form *fv_find_winograd_form(int tile, int size)
{
    static const fv_winograd_form forms[] = {FORMS(ENTRY)};
    for (size_t i = 0; i < FV_COUNT(forms); i++)
        if (forms[i].tile == tile && forms[i].size == size)
            return &forms[i];
    return NULL;
}
