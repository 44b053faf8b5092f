/* Operators that pick elements by their values. */
#ifndef FV_OPS_SELECT_H
#define FV_OPS_SELECT_H

#include "graph/graph.h"

typedef struct fv_top_k_attrs {
    int64_t axis;
    bool largest;
} fv_top_k_attrs;

/* Inputs: data, k. Outputs: values and int64 indices, best first, and the earlier among equals. */
extern const fv_op_def fv_op_top_k;

/* The coordinates of the elements that are not zero, as int64 [rank, count]. */
extern const fv_op_def fv_op_non_zero;

typedef struct fv_unique_attrs {
    int64_t axis;
    bool sorted; /* or else in the order in which they first appear */
} fv_unique_attrs;

/*
 * Outputs: the distinct slices along the axis, where each first appears, which of them each slice
 * of the input is, and how often each appears.
 */
extern const fv_op_def fv_op_unique;

#endif
