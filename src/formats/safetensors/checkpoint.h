/* What an architecture builds its graph from. Errors are sticky, in the graph. */
#ifndef FV_FORMATS_CHECKPOINT_H
#define FV_FORMATS_CHECKPOINT_H

#include <jansson.h>

#include "graph/graph.h"

typedef struct fv_checkpoint {
    fv_graph *graph;
    const json_t *config;
    const json_t *index; /* by name: each tensor's type, shape and place in `data` */
    const uint8_t *data;
    size_t size;
} fv_checkpoint;

/* The tensor "LAYER.NAME" as a float32 constant. */
fv_value *fv_checkpoint_tensor(const fv_checkpoint *self, const char *layer, const char *name);

/* Transformers' ResNetForImageClassification. */
void fv_build_resnet(const fv_checkpoint *self);

#endif
