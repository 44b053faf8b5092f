/* An Input's declared shape may be absent, or in another order than the graph uses. */
#ifndef FV_FORMATS_UFF_INPUT_H
#define FV_FORMATS_UFF_INPUT_H

#include "formats/uff/node.h"

/* What the rest of the graph shows of its images. */
typedef struct fv_uff_usage {
    bool is_nchw;
    int64_t channels; /* of the first convolution: 0 if there is none, FV_FREE_DIM if unknown */
    bool has_fixed_batch;
} fv_uff_usage;

/* Adds a graph input in the caller's `order`, and returns it in the graph's. */
fv_value *fv_uff_import_input(fv_uff_node *node, const fv_uff_usage *usage, fv_input_order order);

#endif
