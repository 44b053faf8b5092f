/* What the importers of single UFF operations work with. Values keep TensorFlow's layouts. */
#ifndef FV_FORMATS_UFF_NODE_H
#define FV_FORMATS_UFF_NODE_H

#include "ops/shorthand.h"
#include "schemas/uff.pb-c.h"

typedef struct fv_uff_node {
    fv_graph *graph;
    const Uff__File *file; /* with its references sorted by key */
    const Uff__Node *proto;
    fv_value **inputs;
    int input_count;
    uint64_t fields_read; /* a bit for each of the first 64 */
} fv_uff_node;

typedef struct fv_uff_operation {
    const char *name;
    fv_value *(*import)(fv_uff_node *node);
    int least_inputs, most_inputs; /* with a most of 0, any inputs are dummies */
} fv_uff_operation;

/* Each ends with a zeroed row. */
extern const fv_uff_operation fv_uff_layers[];
extern const fv_uff_operation fv_uff_tensor_operations[];
extern const fv_uff_operation fv_uff_plugins[];

/* Records an error that names the node. Returns NULL. */
#define FV_UFF_FAIL(node, format, ...) \
    fv_graph_fail((node)->graph, FV_ERR_FORMAT, "%s: " format, (node)->proto->id, __VA_ARGS__)

/* Stands in for the node, which is "OPERATION with `what`" and not supported. */
fv_value *fv_uff_refuse(fv_uff_node *node, const char *what);

/* Orders entries by key, for qsort() and bsearch(). */
int fv_uff_by_key(const void *a, const void *b);

/* The field, or what it refers to; NULL if it is absent. A plugin's type suffix is left off. */
const Uff__Data *fv_uff_field(fv_uff_node *node, const char *key);

/* Each gives `otherwise` for an absent field, and records an error for one of another kind. */
int64_t fv_uff_int(fv_uff_node *node, const char *key, int64_t otherwise);
float fv_uff_real(fv_uff_node *node, const char *key, float otherwise);
const char *fv_uff_text(fv_uff_node *node, const char *key, const char *otherwise);
/* These are empty for an absent field. */
fv_ints fv_uff_ints(fv_uff_node *node, const char *key);
const Uff__Reals *fv_uff_reals(fv_uff_node *node, const char *key);

/* The field "shape". Its sizes are not checked. */
fv_shape fv_uff_shape(fv_uff_node *node);
/* The field "dtype"; float32 if it is absent. */
fv_dtype fv_uff_dtype(fv_uff_node *node);

/*
 * The Transpose that brings input `index` into its canonical order: images or filters, then
 * channels, then any spatial axes. `otherwise` is for a node that declares none, and sets the rank.
 */
fv_ints fv_uff_to_canonical(fv_uff_node *node, int index, fv_ints otherwise);

#define FV_UFF_FROM_NHWC FV_INTS(0, 3, 1, 2)
#define FV_UFF_TO_NHWC FV_INTS(0, 2, 3, 1)

#endif
