#include "cpu/kernels/conv_tiles.h"

enum {
    MAX_SLICE = FV_PANEL_VECTORS * FV_LANES > 16 ? 128 : 256,
    JOINED_PITCH = 16,
};

static int tiles_along(const fv_layer *layer, const fv_window_axis *axis, int outputs)
{
    const int period = layer->form->outputs * axis->dilation;
    return outputs / period * axis->dilation + (int)fv_min(axis->dilation, outputs % period);
}

fv_tiling fv_tiling_of(const fv_layer *layer, fv_band band, int64_t images)
{
    const int down = tiles_along(layer, &layer->window.y, band.bottom - band.top);
    const int across = tiles_along(layer, &layer->window.x, layer->window.x.out);
    return (fv_tiling){band, down, across, images * down * across};
}

static int tile_start(const fv_layer *layer, const fv_window_axis *axis, int index)
{
    const int dilation = axis->dilation, outputs = layer->form->outputs;
    return dilation == 1 ? index * outputs
                         : index / dilation * outputs * dilation + index % dilation;
}

fv_run fv_tile_at(const fv_layer *layer, const fv_tiling *tiles, int64_t index)
{
    const fv_window_axis *across = &layer->window.x;
    const int row = (int)index / tiles->across;
    const int x = tile_start(layer, across, (int)index % tiles->across);
    const int y = tiles->band.top + tile_start(layer, &layer->window.y, row % tiles->down);
    const int left = (across->out - x + across->dilation - 1) / across->dilation;
    return (fv_run){tiles->band.image + row / tiles->down, y, x, across->dilation,
                    (int)fv_min(layer->form->outputs, left)};
}

void fv_choose_slices(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    if (fv_joins_phases(window)) {
        layer->slices = 1;
        layer->slice_pitch = JOINED_PITCH;
        return;
    }
    const int64_t even = fv_div_up(window->in_channels, fv_div_up(window->in_channels, MAX_SLICE));
    layer->slice_pitch = (int)fv_round_up(even, FV_LANES);
    layer->slices = window->y.stride * window->x.stride *
                    (int)fv_div_up(window->in_channels, layer->slice_pitch);
}

/* A phase that lacks the filter's last tap has only zeros at the last position. */
static int positions_of_phase(const fv_layer *layer, const fv_window_axis *axis, int phase)
{
    return layer->form->tile - ((layer->form->size - 1) * axis->stride + phase >= axis->size);
}

fv_slice fv_slice_at(const fv_layer *layer, int index)
{
    const fv_window *window = &layer->window;
    const int n = layer->form->tile, channels = window->in_channels;
    if (layer->slices == 1)
        return (fv_slice){0, 0, 0, channels * window->y.stride * window->x.stride, n, n};
    const int in_phase = layer->slices / (window->y.stride * window->x.stride);
    const int phase = index / in_phase, channel = index % in_phase * layer->slice_pitch;
    return (fv_slice){
        .phase_y = phase / 2,
        .phase_x = phase % 2,
        .channel = channel,
        .depth = (int)fv_min(layer->slice_pitch, channels - channel),
        .rows = positions_of_phase(layer, &window->y, phase / 2),
        .columns = positions_of_phase(layer, &window->x, phase % 2),
    };
}

/* One phase of a tile's row `i`. Rows that the band does not need count as padding. */
FV_INLINE fv_run tile_row(const fv_layer *layer, const fv_tiling *tiles, fv_run corner, int i,
                          int phase_y, int phase_x)
{
    const fv_window_axis *y = &layer->window.y, *x = &layer->window.x;
    const int row = (corner.y + i * y->dilation) * y->stride + phase_y;
    const bool is_read = row < fv_min(fv_reach(y, tiles->band.bottom), y->in + y->pad);
    return (fv_run){corner.image, is_read ? row - y->pad : -1,
                    corner.x * x->stride - x->pad + phase_x, x->dilation * x->stride,
                    layer->form->tile};
}

/* Copies a row of each channel, two adjacent columns to each pixel of `to`. */
FV_INLINE void copy_pairs(float *to, const fv_layer *layer, const fv_images *input, fv_run run)
{
    const int width = run.y >= 0 ? layer->window.x.in : 0, channels = layer->window.in_channels;
    const int64_t plane = input->channel, pixel = input->pixel;
    const float *row = fv_images_row(input, run.image, (int)fv_max(run.y, 0));
    if (pixel == 1 && run.x >= 0 && run.x + 2 * FV_MAX_TILE <= width) {
        for (ptrdiff_t c = 0; c < channels; c++) {
            FV_UNROLL
            for (ptrdiff_t j = 0; j < FV_MAX_TILE; j++)
                memcpy(to + j * JOINED_PITCH + 2 * c, row + c * plane + run.x + 2 * j,
                       2 * sizeof(float));
        }
        return;
    }
    for (int j = 0; j < 2 * run.count; j++) {
        const int x = run.x + j;
        for (int c = 0; c < channels; c++)
            to[j / 2 * JOINED_PITCH + 2 * c + j % 2] =
                x >= 0 && x < width ? row[c * plane + x * pixel] : 0;
    }
}

/* The depth goes by row phase, then channel, then column phase. */
static void transform_joined(const fv_layer *layer, const fv_images *input, const fv_tiling *tiles,
                             fv_run corner, fv_positions to)
{
    const int n = layer->form->tile, channels = layer->window.in_channels;
    float joined[FV_MAX_TILE][FV_MAX_TILE * JOINED_PITCH];
    const float *pixels[FV_MAX_TILE][FV_TILE_TABLE_STRIDE];
    for (int i = 0; i < n; i++) {
        for (int phase = 0; phase < 2; phase++)
            copy_pairs(joined[i] + (ptrdiff_t)phase * channels * 2, layer, input,
                       tile_row(layer, tiles, corner, i, phase, 0));
        fv_point_evenly(pixels[i], FV_MAX_TILE, joined[i], JOINED_PITCH);
    }
    layer->form->transform_input((const float **)pixels, 0, 4 * channels, to);
}

void fv_transform_tile(const fv_layer *layer, const fv_images *input, const fv_tiling *tiles,
                       int64_t index, fv_positions to)
{
    const fv_run corner = fv_tile_at(layer, tiles, index);
    if (fv_joins_phases(&layer->window)) {
        transform_joined(layer, input, tiles, corner, to);
        return;
    }
    const int n = layer->form->tile;
    const float *pixels[FV_MAX_TILE][FV_TILE_TABLE_STRIDE];
    for (int s = 0; s < layer->slices; s++, to.data += to.stride * n * n) {
        const fv_slice slice = fv_slice_at(layer, s);
        for (int i = 0; i < n && slice.channel == 0; i++)
            fv_point_inputs(pixels[i], layer, input,
                            tile_row(layer, tiles, corner, i, slice.phase_y, slice.phase_x));
        layer->form->transform_input((const float **)pixels, slice.channel, slice.depth, to);
    }
}

static void transform_phase(const fv_layer *layer, const fv_panel *panel, fv_slice slice, int row,
                            fv_positions to)
{
    static const float zeros[MAX_SLICE * FV_PANEL_FLOATS];
    const fv_window *window = &layer->window;
    const int64_t width = fv_panel_width(panel);
    const float *weights = fv_panel_weights(layer, panel) + (1 + slice.channel) * width;
    const int size = layer->form->size;
    const float *taps[FV_MAX_FILTER * FV_MAX_FILTER];
    for (int i = 0; i < size * size; i++) {
        const int ky = i / size * window->y.stride + slice.phase_y;
        const int kx = i % size * window->x.stride + slice.phase_x;
        const bool exists = ky < window->y.size && kx < window->x.size;
        taps[i] =
            exists ? weights + (ky * window->x.size + kx) * width * window->in_channels : zeros;
    }
    layer->form->transform_weights(taps, slice.depth * width, row, to);
}

void fv_transform_weights(const fv_layer *layer, const fv_panel *panel, fv_slice slice, int row,
                          fv_positions to)
{
    if (!fv_joins_phases(&layer->window)) {
        transform_phase(layer, panel, slice, row, to);
        return;
    }
    const int channels = layer->window.in_channels;
    for (int k = 0; k < slice.depth; k++, to.data += fv_panel_width(panel))
        transform_phase(layer, panel, (fv_slice){k / 2 / channels, k % 2, k / 2 % channels, 1}, row,
                        to);
}
