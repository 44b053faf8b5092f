/* What an importer makes: a graph, and what the file says about it. */
#ifndef FV_GRAPH_MODEL_H
#define FV_GRAPH_MODEL_H

#include "fovea/engine.h"
#include "graph/graph.h"
#include "graph/ranges.h"

typedef struct fv_metadata {
    const char *key, *value;
    struct fv_metadata *next;
} fv_metadata;

/* One decision of the tuner. Only the engine knows how to read the strings. */
typedef struct fv_tuning_record {
    const char *device, *problem, *choice;
} fv_tuning_record;

/* What was settled when an engine file was built. All zeros for other formats. */
typedef struct fv_choices {
    fv_precision precision;
    const char **fp32_layers;
    size_t fp32_layer_count;
    fv_tuning_record *records;
    size_t record_count;

    /* From calibration. */
    fv_ranges ranges;
    const char **float_layers;
    size_t float_layer_count;
} fv_choices;

/* All text lives in the graph's arena, but for what a calibration adds. */
struct fv_model {
    fv_graph *graph;
    const char *path;   /* NULL if it came from memory */
    const char *format; /* for people, such as "ONNX opset 13, from pytorch 2.1" */
    fv_metadata *metadata;
    fv_choices choices;
    fv_arena calibration;
    _Atomic int references;
};

/* With an empty graph. NULL when out of memory. fv_model_destroy() drops a reference. */
fv_model *fv_model_create(void);
fv_model *fv_model_retain(const fv_model *model);
/* Another model with the same graph and choices, but no calibration. NULL when out of memory. */
fv_model *fv_model_share(const fv_model *model);

/* Copies both. A failure is recorded in the graph. */
void fv_model_set_metadata(fv_model *model, const char *key, const char *value);
/* The newest value under `key`, or NULL. */
const char *fv_model_metadata(const fv_model *model, const char *key);

#endif
