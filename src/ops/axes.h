/* Axes as operators name them: a negative one counts from the end. */
#ifndef FV_OPS_AXES_H
#define FV_OPS_AXES_H

#include "graph/graph.h"

/* For an axis that a shape function has accepted. */
static inline int fv_axis(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

/* A dense tensor seen as [outer, size, inner]. */
typedef struct fv_axis_split {
    int64_t outer, size, inner;
} fv_axis_split;

/* `size` spans the axes `first` to `end` - 1. */
static inline fv_axis_split fv_split_at(const fv_shape *shape, int first, int end)
{
    return (fv_axis_split){fv_shape_span(shape, 0, first), fv_shape_span(shape, first, end),
                           fv_shape_span(shape, end, shape->rank)};
}

#endif
