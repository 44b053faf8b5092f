/*
 * How a Winograd layer is cut up: its images into tiles, and its products' depth into slices.
 *
 * A dilated filter works on interleaved grids of tiles. With stride 2, the four phases of the input
 * (even and odd rows by even and odd columns) count as more channels of a filter half the size.
 */
#ifndef FV_CPU_KERNELS_CONV_TILES_H
#define FV_CPU_KERNELS_CONV_TILES_H

#include "cpu/kernels/conv_gemm.h"
#include "cpu/kernels/conv_transforms.h"

/* The tiles that cover the same rows of some images. */
typedef struct fv_tiling {
    fv_band band; /* of the first image */
    int down, across;
    int64_t count;
} fv_tiling;

#define fv_tiling_of FV_PER_ISA(fv_tiling_of)
fv_tiling fv_tiling_of(const fv_layer *layer, fv_band band, int64_t images);

/* The first row of a tile's outputs, as far as the image reaches. */
#define fv_tile_at FV_PER_ISA(fv_tile_at)
fv_run fv_tile_at(const fv_layer *layer, const fv_tiling *tiles, int64_t index);

/* A first layer's four phases are too shallow to multiply apart, so they make a single slice. */
static inline bool fv_joins_phases(const fv_window *window)
{
    return window->x.stride == 2 && window->in_channels <= 4;
}

/* `depth` channels of one phase. Only its first `rows` by `columns` positions have weights. */
typedef struct fv_slice {
    int phase_y, phase_x, channel, depth;
    int rows, columns;
} fv_slice;

/* Sets the layer's `slices` and `slice_pitch`. */
#define fv_choose_slices FV_PER_ISA(fv_choose_slices)
void fv_choose_slices(fv_layer *layer);

#define fv_slice_at FV_PER_ISA(fv_slice_at)
fv_slice fv_slice_at(const fv_layer *layer, int index);

/* Transforms a tile's inputs to all the positions of one slice after another. */
#define fv_transform_tile FV_PER_ISA(fv_transform_tile)
void fv_transform_tile(const fv_layer *layer, const fv_images *input, const fv_tiling *tiles,
                       int64_t index, fv_positions to);

/* Transforms one slice of a panel's weights to one row of positions, each [depth][lane]. */
#define fv_transform_weights FV_PER_ISA(fv_transform_weights)
void fv_transform_weights(const fv_layer *layer, const fv_panel *panel, fv_slice slice, int row,
                          fv_positions to);

#endif
