/* Copying the nodes of one graph into another, which is specialised. */
#ifndef FV_PASSES_COPY_H
#define FV_PASSES_COPY_H

#include "graph/graph.h"

typedef struct fv_copier {
    const fv_graph *from;
    fv_graph *to;      /* keeps the first error */
    fv_value **copies; /* by the id of a value in `from` */
    fv_arena scratch;
} fv_copier;

/* False when out of memory. Either way, the caller frees `scratch`. */
bool fv_copier_begin(fv_copier *copier, const fv_graph *from, fv_graph *to);

/* Gives `to` the inputs of `from` with these shapes; and, after the nodes, its outputs. */
void fv_copy_inputs(fv_copier *copier, const fv_shape *shapes);
void fv_copy_outputs(fv_copier *copier);

/* NULL for NULL. Constants are brought over when first asked for, and share their data. */
fv_value *fv_copy_of(fv_copier *copier, const fv_value *value);

/* Makes `copy` stand for `value`, and gives it the name if it has none. */
void fv_set_copy(fv_copier *copier, const fv_value *value, fv_value *copy);

/* The copies of the node's inputs, in an array that the caller may change. NULL on failure. */
fv_value **fv_copy_operands(fv_copier *copier, const fv_node *node);

/* A node like `node` that reads `inputs`. */
fv_node *fv_copy_node(fv_copier *copier, const fv_node *node, fv_value *const *inputs);

/*
 * Fills the empty `to` with a graph that runs `from` on each of `batch` rows, for inputs of
 * `shapes`. An input whose shape is the same as in `from` is shared by all rows.
 */
void fv_copy_for_batch(fv_copier *copier, const fv_shape *shapes, int64_t batch);

#endif
