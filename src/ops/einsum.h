#ifndef FV_OPS_EINSUM_H
#define FV_OPS_EINSUM_H

#include "graph/graph.h"

typedef struct fv_einsum_attrs {
    const char *equation;
} fv_einsum_attrs;

/* NumPy's einsum. */
extern const fv_op_def fv_op_einsum;

enum {
    FV_EINSUM_MAX_INPUTS = 8,
    FV_EINSUM_LABELS = FV_MAX_RANK + 52, /* the axes of an ellipsis, then A to Z and a to z */
};

/* The label of each axis of each operand. */
typedef struct fv_einsum_labels {
    fv_ints inputs[FV_EINSUM_MAX_INPUTS], output;
    int64_t sizes[FV_EINSUM_LABELS]; /* 1 for a label that is not used */
} fv_einsum_labels;

/* For an Einsum node whose shapes are known. */
fv_einsum_labels fv_einsum_labels_of(const fv_node *einsum);

#endif
