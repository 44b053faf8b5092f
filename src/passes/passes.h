/* From an imported graph to one that back ends can run well. */
#ifndef FV_PASSES_PASSES_H
#define FV_PASSES_PASSES_H

#include "graph/graph.h"

/*
 * Copies `graph` for inputs of these shapes, inferring shapes and folding constants on the way.
 * Values after a data-dependent shape are left without one. The caller releases `*out`.
 *
 * The shapes must fit the graph's ports, except that an input declared with a batch of 1 may have
 * any batch. Each row of the outputs is then what the graph gives for that row alone; a graph for
 * which that cannot be arranged is refused.
 */
fv_status fv_specialise(const fv_graph *graph, const fv_shape *input_shapes, fv_graph **out,
                        fv_error *err);

/*
 * Lowers and fuses a specialised graph in place. Its outputs change only by rounding, but one may
 * become a constant, an input, or the same value as another.
 */
fv_status fv_optimise(fv_graph *graph, fv_error *err);

#endif
