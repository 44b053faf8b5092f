/* The nodes that importers add most often. Each takes and gives NULL once the graph has failed. */
#ifndef FV_OPS_SHORTHAND_H
#define FV_OPS_SHORTHAND_H

#include "ops/elementwise.h"
#include "ops/views.h"

/* A constant int64 vector. */
static inline fv_value *fv_add_list(fv_graph *graph, fv_ints list)
{
    return fv_graph_ints(graph, list.at, list.count);
}

static inline fv_value *fv_add_unary(fv_graph *graph, fv_unary function, fv_value *x)
{
    return FV_EMIT(graph, &fv_op_unary, &function, x);
}

static inline fv_value *fv_add_binary(fv_graph *graph, fv_binary_kind kind, fv_value *a,
                                      fv_value *b)
{
    return FV_EMIT(graph, &fv_op_binary, &(fv_binary_attrs){kind}, a, b);
}

static inline fv_value *fv_add_cast(fv_graph *graph, fv_value *x, int64_t dtype)
{
    return FV_EMIT(graph, &fv_op_cast, &(fv_cast_attrs){dtype}, x);
}

static inline fv_value *fv_add_transpose(fv_graph *graph, fv_value *x, fv_ints perm)
{
    return FV_EMIT(graph, &fv_op_transpose, &(fv_transpose_attrs){perm}, x);
}

/* In `dims`, 0 keeps the size at that position, and -1 takes what is left. */
static inline fv_value *fv_add_reshape(fv_graph *graph, fv_value *x, fv_ints dims)
{
    return FV_EMIT(graph, &fv_op_reshape, NULL, x, fv_add_list(graph, dims));
}

#endif
