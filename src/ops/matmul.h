/* Batched matrix products. A Gemm is a MatMul between Transpose, Unary and Binary nodes. */
#ifndef FV_OPS_MATMUL_H
#define FV_OPS_MATMUL_H

#include "graph/graph.h"

/* NumPy's matmul: leading axes broadcast, and a vector stands for a row or a column. */
extern const fv_op_def fv_op_matmul;

/* [batch..., m, k] times [batch..., k, n]. */
typedef struct fv_matmul_geometry {
    fv_shape batch;
    int64_t m, n, k;
} fv_matmul_geometry;

/* For a MatMul node whose shapes are known. */
fv_matmul_geometry fv_matmul_geometry_of(const fv_node *matmul);

enum {
    FV_ATTENTION_QUERY, /* [batch..., queries, depth] */
    FV_ATTENTION_KEY,   /* [batch..., keys, depth] */
    FV_ATTENTION_VALUE, /* [batch..., keys, value_depth] */
    FV_ATTENTION_BIAS,  /* optional; broadcasts to [batch..., queries, keys] */
};

typedef struct fv_attention_attrs {
    float scale;
} fv_attention_attrs;

/*
 * softmax(scale Q K^T + bias) V. Heads are among the leading axes, which broadcast. A query whose
 * scores are all -inf gives zeros.
 */
extern const fv_op_def fv_op_attention;

typedef struct fv_attention_geometry {
    fv_shape batch;
    int64_t queries, keys, depth, value_depth;
} fv_attention_geometry;

/* For an Attention node whose shapes are known. */
fv_attention_geometry fv_attention_geometry_of(const fv_node *attention);

#endif
