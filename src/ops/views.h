/* Operators that move no data: each has one output, which is a view of input 0. */
#ifndef FV_OPS_VIEWS_H
#define FV_OPS_VIEWS_H

#include "ops/axes.h"

typedef struct fv_reshape_attrs {
    bool allowzero; /* a 0 in the new shape is a size, and not "as the input's" */
} fv_reshape_attrs;

/* For Flatten, Concat, Gather and others whose only attribute is an axis. */
typedef struct fv_axis_attrs {
    int64_t axis;
} fv_axis_attrs;

#define FV_AXIS_ATTRS FV_ATTRS(fv_axis_attrs, FV_FIELD(fv_axis_attrs, axis))

extern const fv_op_def fv_op_identity;
extern const fv_op_def fv_op_reshape;   /* data, shape */
extern const fv_op_def fv_op_flatten;   /* data */
extern const fv_op_def fv_op_squeeze;   /* data, optional axes */
extern const fv_op_def fv_op_unsqueeze; /* data, axes */

/* True of the five above, which keep the elements in row-major order. */
bool fv_op_is_reshape(const fv_op_def *op);

typedef struct fv_transpose_attrs {
    fv_ints perm; /* empty reverses the axes */
} fv_transpose_attrs;

extern const fv_op_def fv_op_transpose;

/* For a Transpose node whose shapes are known: output axis i is input axis `at[i]`. */
fv_ints fv_transpose_perm(const fv_node *transpose);

/* The permutation that undoes `perm`. */
fv_ints fv_inverse_perm(fv_ints perm);

enum {
    FV_SLICE_INPUT,
    FV_SLICE_STARTS,
    FV_SLICE_ENDS,
    FV_SLICE_AXES,  /* optional */
    FV_SLICE_STEPS, /* optional */
};

extern const fv_op_def fv_op_slice;

typedef struct fv_split_attrs {
    int64_t axis;
    int64_t part, parts;
} fv_split_attrs;

/* One part of a split. Inputs: the data, and optionally the sizes of all parts. */
extern const fv_op_def fv_op_split;

/* On every axis, output i is input start + i step. A step may be negative. */
typedef struct fv_slice_geometry {
    int64_t start[FV_MAX_RANK], step[FV_MAX_RANK];
} fv_slice_geometry;

/* For a Slice or Split node whose shapes are known. */
fv_slice_geometry fv_slice_geometry_of(const fv_node *node);

extern const fv_op_def fv_op_expand; /* data, shape */

#endif
