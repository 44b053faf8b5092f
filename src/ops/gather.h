/* Reading and writing through tensors of indices, which may count from the end. */
#ifndef FV_OPS_GATHER_H
#define FV_OPS_GATHER_H

#include "ops/functions.h"
#include "ops/views.h"

/* Inputs: data, indices. Attributes: fv_axis_attrs. */
extern const fv_op_def fv_op_gather;

/* As Gather, but each index picks one element, at its own place on the other axes. */
extern const fv_op_def fv_op_gather_elements;

typedef struct fv_gather_nd_attrs {
    int64_t batch_dims;
} fv_gather_nd_attrs;

/* The last axis of the indices holds coordinates in the data's leading axes. */
extern const fv_op_def fv_op_gather_nd;

typedef enum fv_scatter_reduction {
    FV_SCATTER_REPLACE,
    FV_SCATTER_ADD,
    FV_SCATTER_MUL,
    FV_SCATTER_MAX,
    FV_SCATTER_MIN,
} fv_scatter_reduction;

/* For any reduction but replacing. */
static inline fv_binary_kind fv_scatter_fold(fv_scatter_reduction reduction)
{
    static const fv_binary_kind kinds[] = {[FV_SCATTER_ADD] = FV_ADD,
                                           [FV_SCATTER_MUL] = FV_MUL,
                                           [FV_SCATTER_MAX] = FV_MAX,
                                           [FV_SCATTER_MIN] = FV_MIN};
    return kinds[reduction];
}

typedef struct fv_scatter_attrs {
    int64_t axis; /* ScatterElements only */
    fv_scatter_reduction reduction;
} fv_scatter_attrs;

/* The reverses of the two above. Inputs: data, indices, updates. */
extern const fv_op_def fv_op_scatter_elements;
extern const fv_op_def fv_op_scatter_nd;

#endif
