/*
 * The three transforms of Winograd's convolution, on vectors of channels. A tile of n by n inputs
 * and a filter are both taken to n by n positions. There the convolution is one product at each
 * position, and a third transform gives n - size + 1 outputs on a side.
 */
#ifndef FV_CPU_KERNELS_CONV_TRANSFORMS_H
#define FV_CPU_KERNELS_CONV_TRANSFORMS_H

#include "cpu/kernels/conv_pixels.h"

enum {
    FV_MAX_TILE = 8,
    FV_MAX_FILTER = 5,
    FV_TILE_TABLE_STRIDE = FV_MAX_TILE + FV_TABLE_SLACK,
};

/* One array for each position, row by row. */
typedef struct fv_positions {
    float *data;
    int64_t stride;
} fv_positions;

typedef struct fv_winograd_form {
    int tile, size, outputs; /* on a side */

    /* Takes `count` channels of a tile, whose rows of pointers are FV_TILE_TABLE_STRIDE apart. */
    void (*transform_input)(const float *const *pixels, int channel, int count, fv_positions to);

    /* Makes one row of positions from `floats` weights at each tap, a whole number of vectors. */
    void (*transform_weights)(const float *const *taps, int64_t floats, int row, fv_positions to);

    /*
     * Takes `tiles` rows of a panel's sums through the epilogue to their targets, which go tile by
     * tile and row by row. False if it met an infinity or a NaN, which spoils its whole tile.
     */
    bool (*transform_output)(fv_positions sums, int tiles, fv_channels channels,
                             const fv_epilogue *epilogue, const fv_targets *targets);
} fv_winograd_form;

/* NULL if there is none. */
#define fv_find_winograd_form FV_PER_ISA(fv_find_winograd_form)
const fv_winograd_form *fv_find_winograd_form(int tile, int size);

#endif
