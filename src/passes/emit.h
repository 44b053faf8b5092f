/*
 * Adding nodes at the cursor of a specialised graph. What can be worked out at once comes back as
 * a constant. Like the builder, each takes and gives NULL once the graph has failed.
 */
#ifndef FV_PASSES_EMIT_H
#define FV_PASSES_EMIT_H

#include "ops/elementwise.h"
#include "ops/views.h"

/* Whether the node's outputs can be worked out without running the graph. */
bool fv_can_fold(const fv_node *node);

/* Works out such a node, and stores a new constant for each of its outputs in `constants`. */
void fv_fold(fv_graph *graph, const fv_node *node, fv_value **constants);

/* `value`, which nothing reads yet, or a constant in place of it and its producer. */
fv_value *fv_folded(fv_graph *graph, fv_value *value);

/* FV_EMIT(), with folding. */
#define FV_MAKE(graph, ...) fv_folded(graph, FV_EMIT(graph, __VA_ARGS__))

fv_value *fv_emit_unary(fv_graph *graph, fv_unary function, fv_value *x);
fv_value *fv_emit_binary(fv_graph *graph, fv_binary_kind kind, fv_value *a, fv_value *b);

/* These three add nothing if `x` is already as asked. */
fv_value *fv_emit_cast(fv_graph *graph, fv_value *x, fv_dtype dtype);
fv_value *fv_emit_reshape(fv_graph *graph, fv_value *x, fv_shape shape);
fv_value *fv_emit_expand(fv_graph *graph, fv_value *x, fv_shape shape);

fv_value *fv_emit_transpose(fv_graph *graph, fv_value *x, fv_ints perm);
/* Moves axis `from` to position `to`, and keeps the others in order. */
fv_value *fv_emit_move_axis(fv_graph *graph, fv_value *x, int from, int to);
/* Lays the vector `x` along `axis`, to broadcast against a tensor of this rank. */
fv_value *fv_emit_along_axis(fv_graph *graph, fv_value *x, int axis, int rank);

/* The part of `x` that has this shape. */
fv_value *fv_emit_slice(fv_graph *graph, fv_value *x, const fv_slice_geometry *slice,
                        const fv_shape *shape);
/* `count` positions of one axis. */
fv_value *fv_emit_range(fv_graph *graph, fv_value *x, int axis, int64_t start, int64_t count,
                        int64_t step);

#endif
