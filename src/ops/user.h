/* A node that runs one of the caller's own operators. */
#ifndef FV_OPS_USER_H
#define FV_OPS_USER_H

#include "fovea/operators.h"
#include "graph/graph.h"

/* What it points at lives in the imported graph's arena. */
typedef struct fv_user_attrs {
    fv_operator definition;
    const fv_attribute *attributes;
    size_t attribute_count;
} fv_user_attrs;

/* It is code, so it is not in the table, and no file can hold it. */
extern const fv_op_def fv_op_user;

#endif
