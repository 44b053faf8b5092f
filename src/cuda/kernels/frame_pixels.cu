/* From a picture to a network's input, and from its output to a mask and a painted picture. */
#include "cuda/kernels/common.cuh"
#include "cuda/kernels/frame.h"

constexpr int THREADS = FV_PIXEL_COLUMNS * FV_PIXEL_ROWS;

/* The two elements that an output index reads, and the second's weight. */
struct Taps {
    int first, second;
    float weight;
};

DEVICE Taps find_taps(fv_sampling axis, int index, int size, bool nearest)
{
    /* Not fused, so that the same element is nearest as on the host. */
    const float u = fminf(fmaxf(__fmul_rn(index, axis.step) + axis.origin, 0), size - 1);
    const int first = int(nearest ? u + 0.5f : u);
    return {first, nearest ? first : min(first + 1, size - 1), nearest ? 0 : u - first};
}

DEVICE float blend(float a, float b, float weight)
{
    return a + (b - a) * weight;
}

DEVICE float saturate_byte(float x)
{
    return fminf(fmaxf(x, 0), 255);
}

DEVICE void put(void *data, fv_dtype dtype, int64_t at, float value)
{
    const float one[] = {value};
    if (dtype == FV_U8)
        static_cast<uint8_t *>(data)[at] = uint8_t(saturate_byte(value) + 0.5f);
    else
        store(data, dtype == FV_F16, at, one);
}

/* Blocks go across in y and down in x, since only x may pass 65535. */
DEVICE int2 own_pixel()
{
    release_dependents();
    return make_int2(blockIdx.y * FV_PIXEL_COLUMNS + threadIdx.x % FV_PIXEL_COLUMNS,
                     blockIdx.x * FV_PIXEL_ROWS + threadIdx.x / FV_PIXEL_COLUMNS);
}

DEVICE float component_at(const fv_component &c, int x, int y)
{
    return c.data[(y >> c.shift) * c.row_stride + (x >> c.shift) * c.step];
}

DEVICE float sample_component(const fv_component &c, Taps x, Taps y)
{
    if (x.weight == 0 && y.weight == 0) /* a picture of the network's own size */
        return component_at(c, x.first, y.first);
    return blend(
        blend(component_at(c, x.first, y.first), component_at(c, x.second, y.first), x.weight),
        blend(component_at(c, x.first, y.second), component_at(c, x.second, y.second), x.weight),
        y.weight);
}

DEVICE float mix_colour(const float (&mix)[4], const float (&parts)[3])
{
    return saturate_byte(mix[0] * parts[0] + mix[1] * parts[1] + mix[2] * parts[2] + mix[3]);
}

KERNEL(preprocess, fv_preprocess_job, THREADS)
{
    const int2 at = own_pixel();
    if (at.x >= p.out.width || at.y >= p.out.height)
        return;
    const int column = at.x - p.left, row = at.y - p.top;
    const bool inside = column >= 0 && column < p.width && row >= 0 && row < p.height;
    const Taps x = find_taps(p.x, column, p.source.width, p.nearest);
    const Taps y = find_taps(p.y, row, p.source.height, p.nearest);
    await_inputs();

    float parts[3] = {};
    UNROLL
    for (int i = 0; i < 3; i++)
        if (inside)
            parts[i] = sample_component(p.source.components[i], x, y);
    const int64_t pixel = at.y * p.out.row_stride + at.x * p.out.column_stride;
    UNROLL
    for (int c = 0; c < 3; c++) {
        const float colour = inside ? mix_colour(p.source.mix[c], parts) : p.pad;
        if (c < p.out.channels)
            put(p.out.data, p.out.dtype, pixel + c * p.out.channel_stride,
                colour * p.gain[c] + p.bias[c]);
    }
}

DEVICE float sample_row(const fv_grid &grid, int channel, Taps x, int y)
{
    const int64_t row = channel * grid.channel_stride + y * grid.row_stride;
    float left[1], right[1];
    load(grid.data, grid.dtype == FV_F16, row + x.first * grid.column_stride, left);
    load(grid.data, grid.dtype == FV_F16, row + x.second * grid.column_stride, right);
    return blend(left[0], right[0], x.weight);
}

/* When enlarging, a strip's rows mostly lie between the same two of the source. */
template <int ROWS>
DEVICE void sample_strip(const fv_grid &grid, int channel, Taps x, const Taps (&y)[ROWS],
                         float (&samples)[ROWS])
{
    float upper = 0, lower = 0;
    UNROLL
    for (int i = 0; i < ROWS; i++) {
        if (i == 0 || y[i].first != y[max(i - 1, 0)].first) {
            upper = sample_row(grid, channel, x, y[i].first);
            lower = sample_row(grid, channel, x, y[i].second);
        }
        samples[i] = blend(upper, lower, y[i].weight);
    }
}

template <int ROWS>
DEVICE void find_classes(const fv_resample_job &p, Taps columns, const Taps (&rows)[ROWS],
                         float (&classes)[ROWS])
{
    float highest[ROWS];
    EACH_OF(highest, x = -INFINITY)
    EACH_OF(classes, x = p.ignore == 0)
    for (int channel = 0; channel < p.source.channels; channel++) {
        if (channel == p.ignore)
            continue;
        float samples[ROWS];
        sample_strip(p.source, channel, columns, rows, samples);
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            classes[i] = samples[i] > highest[i] ? float(channel) : classes[i];
            highest[i] = fmaxf(highest[i], samples[i]);
        }
    }
}

KERNEL(resample, fv_resample_job, THREADS)
{
    constexpr int ROWS = FV_RESAMPLE_STRIP;
    const int2 at = own_pixel();
    const int top = at.y * ROWS;
    if (at.x >= p.width || top >= p.height)
        return;
    const Taps columns = find_taps(p.x, at.x, p.source.width, p.nearest);
    Taps rows[ROWS];
    UNROLL
    for (int i = 0; i < ROWS; i++)
        rows[i] = find_taps(p.y, top + i, p.source.height, p.nearest);
    await_inputs();

    float results[ROWS];
    if (p.mode == FV_RESAMPLE_ARGMAX) {
        find_classes(p, columns, rows, results);
    } else {
        sample_strip(p.source, 0, columns, rows, results);
        EACH_OF(results, x = (p.sigmoid ? sigmoid(x) : x) * p.gain + p.bias)
    }
    UNROLL
    for (int i = 0; i < ROWS; i++)
        if (top + i < p.height)
            put(p.out, p.dtype, int64_t(top + i) * p.width + at.x, results[i]);
}

KERNEL(overlay, fv_overlay_job, THREADS)
{
    const int2 at = own_pixel();
    if (at.x >= p.source.width || at.y >= p.source.height)
        return;
    const int64_t pixel = int64_t(at.y) * p.source.width + at.x;
    await_inputs();

    const int entry = p.mask[pixel];
    float parts[3];
    UNROLL
    for (int i = 0; i < 3; i++)
        parts[i] = component_at(p.source.components[i], at.x, at.y);
    const float opacity = p.palette[entry][3] * (1.0f / 255);
    UNROLL
    for (int c = 0; c < 3; c++)
        put(p.out, FV_U8, 3 * pixel + c,
            blend(mix_colour(p.source.mix[c], parts), p.palette[entry][c], opacity));
}
