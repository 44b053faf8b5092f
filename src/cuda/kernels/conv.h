/* What the host tells a convolution kernel. Offsets and strides count elements, and fit an int. */
#ifndef FV_CUDA_KERNELS_CONV_H
#define FV_CUDA_KERNELS_CONV_H

#include "cuda/kernels/divisor.h"
#include "ops/functions.h"

typedef struct fv_conv_operand {
    void *data;
    int n, c, y, x; /* strides */
    int is_half, is_levels;
    int has_octets; /* a group's channels are adjacent, and start on a multiple of 16 bytes */
    int pitch; /* if not 0, pixel i starts at i pitch; for the input, only if the kernel is 1x1 */
} fv_conv_operand;

typedef struct fv_conv_axis {
    int in, size, stride, dilation, pad;
    fv_divisor out;
} fv_conv_axis;

typedef enum fv_residual_use {
    FV_NO_RESIDUAL,
    FV_RESIDUAL_SEEDS,        /* before the activation, and loaded along with the first operands */
    FV_RESIDUAL_FOLLOWS_GATE, /* after the activation of a short ending */
    FV_RESIDUAL_BEFORE_ACTIVATION,
    FV_RESIDUAL_AFTER_ACTIVATION,
} fv_residual_use;

/* The commonest epilogues have short code of their own. Those store whole octets. */
typedef enum fv_conv_ending {
    FV_ENDS_IN_CLIP,
    FV_ENDS_IN_SILU,
    FV_ENDS_IN_GATE, /* x clip(gate_scale x + gate_shift): hard swish, and leaky ReLU */
    FV_ENDS_IN_SLOPES,
    FV_ENDS_IN_SATURATION, /* a clip that the range of the output's levels implies */
    FV_ENDS_IN_GENERAL,
} fv_conv_ending;

/* A box of outputs, and the patch of input that it reads. */
typedef struct fv_conv_tiles {
    int width, height, images, count;
    fv_divisor across, down;
    fv_divisor patch_width, patch_height;
} fv_conv_tiles;

/* Slots in shared memory that one warp fills and others drain. */
typedef struct fv_conv_ring {
    int slots, slot_bytes;
} fv_conv_ring;

enum {
    FV_RING_MAX_SLOTS = 24,
    FV_WGMMA_BARRIER_BYTES = 32 * FV_RING_MAX_SLOTS + 16,
    FV_STEM_THREADS = 128,
    FV_WIDE_STEM_ROWS = 7,
    FV_WIDE_STEM_SUMS = 120, /* across a tile */
    FV_WIDE_STEM_BLOCKS = 3,
    FV_WIDE_STEM_RING = 16,
    FV_SEPARABLE_THREADS = 256,
    FV_DEPTHWISE_THREADS = 128,
    FV_PLAIN_THREADS = 128,
    FV_PLAIN_DEPTH = 16,
    FV_DOT_THREADS = 128,
    FV_DOT_DEPTH = 16,
};

/* The widest tile whose depth a cluster can share. The code for that takes registers. */
#define FV_WGMMA_SPLIT_CHANNELS(is_integer) ((is_integer) ? 64 : 128)

/*
 * Two warps feed the warpgroups that multiply. In large tiles they are part of a whole warpgroup,
 * which hands its registers to the others. Two blocks of 128x128 would start with too few for
 * wgmma.
 */
#define FV_WGMMA_TRADES_REGISTERS(pixels, channels) ((pixels) + (channels) > 256)
#define FV_WGMMA_THREADS(pixels, channels, groups) \
    ((groups)*128 + (FV_WGMMA_TRADES_REGISTERS(pixels, channels) ? 128 : 64))

/* The kernels that exist; each list makes both the entry points and the rows of tactics. */
/* clang-format off */

/* Pixels, channels, warpgroups, blocks that its registers let share a multiprocessor. */
#define FV_WGMMA_TILES(X) \
    X(64, 32, 1, 4) X(64, 64, 1, 3) X(64, 128, 1, 2) X(128, 32, 2, 2) X(128, 64, 2, 2) \
    X(128, 96, 2, 2) X(128, 128, 2, 2) X(128, 192, 2, 1) X(128, 256, 2, 1) X(256, 64, 2, 2) \
    X(256, 128, 2, 1)

/* Whether a warp has the whole depth; its pixels, channels and slices in flight; launch bounds. */
#define FV_DIRECT_TILES(X) \
    X(whole, 16, 32, 1, 4, 7) X(whole, 16, 32, 2, 4, 5) X(whole, 16, 32, 5, 4, 3) \
    X(whole, 32, 32, 1, 4, 4) X(whole, 32, 32, 2, 4, 3) X(whole, 16, 64, 2, 4, 3) \
    X(whole, 32, 64, 1, 4, 2) X(split, 16, 32, 1, 16, 1) X(split, 16, 32, 2, 16, 1) \
    X(split, 16, 32, 3, 16, 1) X(split, 16, 32, 4, 8, 1) X(split, 32, 32, 2, 8, 1) \
    X(split, 32, 64, 2, 8, 1)

/* Whether a warp has the whole depth; pixels that a thread filters at a time. */
#define FV_SEPARABLE_TILES(X) X(whole, 1) X(whole, 2) X(split, 1) X(split, 2)

/* Pixels, channels, warps along each. */
#define FV_STAGED_TILES(X) \
    X(64, 64, 2, 2) X(128, 32, 4, 1) X(128, 64, 4, 1) X(128, 128, 2, 2) X(256, 64, 4, 1) \
    X(256, 128, 4, 2)

/* Name, channels, whether it pools, blocks a multiprocessor. */
#define FV_STEM_TILES(X) \
    X(stem_32, 32, 0, 5) X(stem_64, 64, 0, 4) X(stem_pool_32, 32, 1, 5) X(stem_pool_64, 64, 1, 4)

/* Window size, pixels a thread, stride. */
#define FV_DEPTHWISE_TILES(X) \
    X(3, 1, 1) X(3, 2, 2) X(3, 4, 1) X(5, 1, 1) X(5, 4, 1) X(7, 1, 1) X(7, 4, 1)

/* Arithmetic, pixels, channels, teams of threads that share the depth. */
#define FV_PLAIN_TILES(X) \
    X(float, 128, 64, 1) X(float, 128, 32, 1) X(float, 128, 32, 4) X(float, 32, 32, 1) \
    X(float, 32, 32, 8) X(float, 128, 8, 1) X(half, 128, 64, 1) X(half, 128, 32, 1)

/* The same lists for IntegerConv. That of wgmma also gives the bytes in a slice of the depth. */
#define FV_INTEGER_WGMMA_TILES(X) \
    X(64, 64, 1, 3, 128) X(128, 64, 2, 2, 128) X(128, 128, 2, 2, 128) X(64, 128, 1, 2, 128) \
    X(256, 64, 2, 2, 128) X(256, 128, 2, 1, 128) \
    X(128, 64, 2, 2, 64) X(128, 128, 2, 2, 64) X(256, 64, 2, 2, 64)

#define FV_INTEGER_DIRECT_TILES(X) \
    X(whole, 16, 32, 1, 4, 6) X(whole, 32, 32, 2, 4, 3) X(whole, 32, 64, 1, 4, 2) \
    X(split, 16, 32, 1, 16, 1) X(split, 16, 32, 3, 16, 1) X(split, 32, 32, 2, 8, 1)

#define FV_INTEGER_STAGED_TILES(X) X(64, 64, 4, 1) X(128, 64, 4, 1) X(128, 128, 2, 2)

#define FV_INTEGER_DEPTHWISE_TILES(X) X(3, 1, 1) X(3, 2, 2) X(3, 4, 1) X(5, 1, 1)

/* Without tensor cores: pixels a thread. */
#define FV_DOT_TILES(X) X(1) X(4)

/* clang-format on */

typedef struct fv_wgmma_setup {
    fv_conv_tiles tiles;
    fv_conv_ring pixels, weights;
    int patch_bytes;
    int patches;        /* along the depth of one tile */
    int taps_per_patch; /* all of them if a patch has a halo, else 1 */
    int patch_taps_x, patch_taps_y;
    int step_x, step_y; /* to the next tap, and from past a row of taps to the next; in 16 bytes */
    int group_rows;     /* patch rows from one eight outputs to the next */
    int split_shift;    /* a cluster of 2^split_shift blocks shares the depth */
    int keeps_weights;  /* they all fit the ring, and are loaded once */

    int parks_ahead; /* a residual of levels is loaded a tile early */
    int is_one_line; /* a 1x1 convolution whose pixels all lie along x */
} fv_wgmma_setup;

typedef struct fv_stem_setup {
    fv_conv_tiles tiles; /* of final outputs, after any pooling */
    int out_width, out_height;
    int overlaps, pad_x, pad_y; /* of the pooling's windows */
    int pixel_halves;           /* in the patch: the channels, made even if a stride needs that */
    int row_halves;
} fv_stem_setup;

/* The depthwise half. It also has the input and the axes of the parameters around it. */
typedef struct fv_separable_setup {
    const float *weights, *bias;
    fv_unary activation;
    int rows;                /* channels, padded as in the weights */
    fv_divisor quads;        /* of a pixel */
    fv_divisor blocks;       /* of 32 outputs, in a tile */
    fv_divisor slice_octets; /* of a tile's pointwise weights, in one slice */
    int pixels, rows_apart;  /* of a tile; between those of one thread */
    int pitch;               /* octets between filtered pixels; staggers the banks */
    int parts_shift, jobs;
} fv_separable_setup;

/* An fv_levels, ready to use. */
typedef struct fv_conv_levels {
    float scale, inverse, zero;
} fv_conv_levels;

/*
 * Outputs whose windows lose the same taps to the padding are of one kind. Along an axis, each of
 * the first `leading` is a kind, then `alike` + 1 are one, and then each is a kind again.
 */
typedef struct fv_conv_border {
    int leading, alike;
    int step; /* in the origins, from one kind to the next */
} fv_conv_border;

typedef struct fv_integer_setup {
    /*
     * Kernels multiply plain levels and pad with level 0. So that this comes out right, each sum
     * starts at minus the input's zero times its weights inside the image. NULL if that zero is 0.
     */
    const int *origins;
    fv_conv_border y, x;
    const float *scales;
    fv_conv_levels addend, residual, output;
} fv_integer_setup;

typedef struct fv_conv_params {
    fv_conv_operand in, out, residual;
    fv_conv_axis y, x;
    int batch, pixels;
    int in_channels, out_channels; /* of one group */
    int multiplier;                /* depthwise: outputs for each input channel */
    int goes_backward;             /* for kernels that loop over tiles */

    /* The depth runs over taps and, within each, over `chunks` of channels. */
    fv_divisor chunks, taps_across;
    int taps, slices;
    int rows; /* out_channels, padded as in the weights, the bias and the slopes */
    const void *weights;
    const float *bias, *slopes;

    fv_unary activation;
    fv_residual_use residual_use;
    fv_conv_ending ending;
    float low, high; /* of the clip */
    float gate_scale, gate_shift;
    fv_integer_setup integer;

    union {
        fv_wgmma_setup wgmma;
        fv_stem_setup stem;
        fv_separable_setup separable;
        int stages;      /* staged */
        int parts_shift; /* direct: 2^parts_shift warps share the depth */
        struct {
            fv_divisor octets, runs;
        } depthwise;
    };
} fv_conv_params;

typedef struct fv_wgmma_params {
    __attribute__((aligned(64))) char input_tiling[128];
    fv_conv_params conv;
} fv_wgmma_params;

#endif
