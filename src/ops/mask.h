/* The masks of ONNX's Attention, as one bias for ours. */
#ifndef FV_OPS_MASK_H
#define FV_OPS_MASK_H

#include "graph/graph.h"

enum {
    FV_MASK_SIZES,   /* queries, keys, and how many of the keys come before the first query */
    FV_MASK_GIVEN,   /* optional, a bias or bools; keys past its end are masked */
    FV_MASK_LENGTHS, /* optional, [batch]: the keys that count; the queries are the last of them */
};

/* How many keys before and after its own place a query sees; negative for all. */
typedef struct fv_mask_attrs {
    int64_t before, after;
} fv_mask_attrs;

/* The output is float32, -inf where masked, and broadcasts to [batch, heads, queries, keys]. */
extern const fv_op_def fv_op_attention_mask;

#endif
