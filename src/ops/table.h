/* Every built-in operator. */
#ifndef FV_OPS_TABLE_H
#define FV_OPS_TABLE_H

#include "graph/op.h"

/* Ends with NULL. */
extern const fv_op_def *const fv_ops[];

/* NULL if there is none of that name. */
const fv_op_def *fv_op_find(const char *name);

#endif
