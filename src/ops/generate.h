/* Operators that make a tensor from a shape or a few numbers. */
#ifndef FV_OPS_GENERATE_H
#define FV_OPS_GENERATE_H

#include "ops/views.h"

/* The axes to report, as in a Python slice. */
typedef struct fv_shape_attrs {
    int64_t start, end;
} fv_shape_attrs;

/* By default, all axes. */
extern const fv_op_def fv_op_shape;

/* A scalar zero of the input's type. It lets a CastLike fold when only its target is computed. */
extern const fv_op_def fv_op_zero_like;

/* Inputs: start, limit, step. */
extern const fv_op_def fv_op_range;

typedef struct fv_eye_attrs {
    int64_t k;     /* the diagonal, counted upwards from the main one */
    int64_t dtype; /* 0 for the input's */
} fv_eye_attrs;

/* Ones on a diagonal of a matrix shaped like the input. */
extern const fv_op_def fv_op_eye_like;

/* Inputs: indices, depth, [off, on]. Attributes: fv_axis_attrs. */
extern const fv_op_def fv_op_one_hot;

#endif
