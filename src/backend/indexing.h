/* Every gather and scatter as one loop over the elements that its indices pick. */
#ifndef FV_BACKEND_INDEXING_H
#define FV_BACKEND_INDEXING_H

#include "ops/gather.h"

enum {
    FV_PICKED,  /* a gather's output, or a scatter's updates */
    FV_INDEXED, /* a gather's data, or a scatter's output; at index 0 on the indexed axes */
    FV_INDICES, /* at the first of an element's indices */
    FV_INDEXING_TRACKS,
};

typedef struct fv_indexing {
    fv_shape shape;
    const fv_value *values[FV_INDEXING_TRACKS];
    fv_view views[FV_INDEXING_TRACKS]; /* under `shape` */

    int depth;                                        /* indices for each element */
    int64_t index_step;                               /* between them */
    int64_t sizes[FV_MAX_RANK], strides[FV_MAX_RANK]; /* of the axes that they index */

    bool scatters;
    fv_scatter_reduction reduction;
} fv_indexing;

/* For a Gather, GatherElements, GatherND, ScatterElements or ScatterND whose values have views. */
fv_indexing fv_indexing_of(const fv_node *node);

#endif
