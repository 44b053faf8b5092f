/* Operators that copy elements of any type to other places. */
#ifndef FV_OPS_MOVEMENT_H
#define FV_OPS_MOVEMENT_H

#include "ops/views.h"

/* Attributes: fv_axis_attrs. */
extern const fv_op_def fv_op_concat;

/* Inputs: the data, and a count of repeats for each axis. */
extern const fv_op_def fv_op_tile;

enum {
    FV_PAD_INPUT,
    FV_PAD_AMOUNTS, /* all starts, then all ends */
    FV_PAD_VALUE,   /* optional */
    FV_PAD_AXES,    /* optional */
};

typedef enum fv_pad_mode {
    FV_PAD_CONSTANT,
    FV_PAD_REFLECT,
    FV_PAD_EDGE,
    FV_PAD_WRAP,
} fv_pad_mode;

typedef struct fv_pad_attrs {
    fv_pad_mode mode;
} fv_pad_attrs;

extern const fv_op_def fv_op_pad;

typedef struct fv_pad_geometry {
    fv_pad_mode mode;
    int64_t before[FV_MAX_RANK], after[FV_MAX_RANK]; /* negative ones crop */
    double value;
} fv_pad_geometry;

/* For a Pad node whose shapes are known. */
fv_pad_geometry fv_pad_geometry_of(const fv_node *pad);

/* The input index that output `index` copies on an axis of `size` inputs, or -1 for the value. */
int64_t fv_pad_source(const fv_pad_geometry *pad, int axis, int64_t size, int64_t index);

typedef enum fv_block_order {
    FV_BLOCKS_DCR, /* a channel's index is (row, column, depth) */
    FV_BLOCKS_CRD, /* (depth, row, column), as in PyTorch's PixelShuffle */
} fv_block_order;

typedef struct fv_block_attrs {
    int64_t blocksize;
    fv_block_order mode;
} fv_block_attrs;

extern const fv_op_def fv_op_depth_to_space;
extern const fv_op_def fv_op_space_to_depth;

/* Either of them is: reshape the input to `split`, transpose by `perm`, reshape to the output. */
typedef struct fv_block_shuffle {
    fv_shape split;
    fv_ints perm;
} fv_block_shuffle;

/* For a DepthToSpace or SpaceToDepth node whose shapes are known. */
fv_block_shuffle fv_block_shuffle_of(const fv_node *node);

typedef struct fv_triangle_attrs {
    bool upper;
} fv_triangle_attrs;

/* Zeros all but a triangle of each matrix. Inputs: data, and optionally the bounding diagonal. */
extern const fv_op_def fv_op_triangle;

typedef struct fv_reverse_sequence_attrs {
    int64_t batch_axis, time_axis;
} fv_reverse_sequence_attrs;

/* Reverses the first steps of each sequence. Inputs: data, lengths. */
extern const fv_op_def fv_op_reverse_sequence;

#endif
