/* Where a step's operands lie. */
#ifndef FV_BACKEND_STORED_H
#define FV_BACKEND_STORED_H

#include <stdlib.h>

#include "graph/graph.h"

/* The view that a kernel sees: a constant is dense. */
static inline fv_view fv_stored_view(const fv_value *value)
{
    return fv_value_is_constant(value) ? fv_view_dense(&value->shape, value->dtype) : value->view;
}

/* Whether it has elements, and 32-bit offsets reach them all. */
static inline bool fv_is_addressable(const fv_value *value)
{
    const fv_view view = fv_stored_view(value);
    int64_t span = 0;
    for (int axis = 0; axis < value->shape.rank; axis++)
        span += llabs(view.strides[axis]) * (value->shape.dims[axis] - 1);
    return span < INT32_MAX && fv_shape_count(&value->shape) > 0;
}

#endif
