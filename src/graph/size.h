/* The limits on a graph and its tensors. A small file may ask for much, by reusing parts. */
#ifndef FV_GRAPH_SIZE_H
#define FV_GRAPH_SIZE_H

#include "graph/graph.h"

/* What an import has made so far, in all of its graphs. */
struct fv_tally {
    int64_t nodes, bytes;
};

/* Adds to the graph's tally, if it has one. False once the graph has failed. */
bool fv_graph_tally(fv_graph *graph, int64_t nodes, int64_t bytes);

/* Counts a constant that a pass computes. False once the graph has failed. */
bool fv_graph_tally_computed(fv_graph *graph, const fv_shape *shape, fv_dtype dtype);

/* As fv_shape_check(), and then the limit on a tensor's bytes. */
fv_status fv_tensor_size_check(const fv_shape *shape, fv_dtype dtype, fv_error *err);

/* That `what` has no more axes than a shape can hold. */
fv_status fv_rank_check(int64_t rank, const char *what, fv_error *err);

#endif
