/* Batched MatMul and Attention. A block makes one tile of one matrix's rows. */
#ifndef FV_CUDA_KERNELS_PRODUCT_H
#define FV_CUDA_KERNELS_PRODUCT_H

#include "cuda/kernels/walk.h"

enum {
    FV_PRODUCT_TILE = 64,
    FV_PRODUCT_PLAIN_THREADS = 256,
    FV_PRODUCT_MMA_THREADS = 128,
    FV_ATTENTION_MOST_DEPTH = 128,
};

/* Runs lie along its rows. */
typedef struct fv_matrix {
    fv_operand runs;
    int row_step;
    int rows, columns;
} fv_matrix;

/*
 * A factor may be given as its transpose, so that its runs are contiguous.
 * Tracks of the blocks: out, a, b, the tile's row, the tile's column.
 */
typedef struct fv_matmul_params {
    fv_matrix out, a, b;
    bool a_is_transposed, b_is_transposed;
    fv_walk blocks;
} fv_matmul_params;

/* Tracks of the blocks: out, query, key, value, bias, the tile's row. */
typedef struct fv_attention_params {
    fv_matrix out, query, key, value, bias; /* the bias's data may be NULL */
    float scale;
    fv_walk blocks;
} fv_attention_params;

/* The tensor-core kernels keep rows of halves, padded so that ldmatrix meets no bank twice. */
#define FV_STAGED_BYTES(rows, columns) ((rows) * ((columns) + 8) * 2)
#define FV_MATMUL_MMA_SHARED (4 * FV_STAGED_BYTES(FV_PRODUCT_TILE, FV_PRODUCT_TILE))

/* Attention holds its queries, and a few stages of keys and values; all fit Turing's 64 KiB. */
#define FV_ATTENTION_KEYS(depth) ((depth) > 64 ? 32 : 64)
#define FV_ATTENTION_STAGES(depth) ((depth) > 64 ? 2 : 3)
#define FV_ATTENTION_MMA_SHARED(depth)                                                           \
    FV_STAGED_BYTES(FV_PRODUCT_TILE + 2 * FV_ATTENTION_STAGES(depth) * FV_ATTENTION_KEYS(depth), \
                    depth)

#endif
