/* Operators that make a tensor from a shape or a few numbers. */
#ifndef FV_OPS_GENERATE_H
#define FV_OPS_GENERATE_H

#include "graph/graph.h"

/* The axes to report, as in a Python slice. */
typedef struct fv_shape_attrs {
    int64_t start, end;
} fv_shape_attrs;

/* By default, all axes. */
extern const fv_op_def fv_op_shape;

#endif
