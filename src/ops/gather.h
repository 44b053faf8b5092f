/* Reading and writing through tensors of indices, which may count from the end. */
#ifndef FV_OPS_GATHER_H
#define FV_OPS_GATHER_H

#include "ops/views.h"

/* Inputs: data, indices. Attributes: fv_axis_attrs. */
extern const fv_op_def fv_op_gather;

#endif
