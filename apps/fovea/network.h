/* The flags that every command shares, and the model and engine that they describe. */
#ifndef APPS_NETWORK_H
#define APPS_NETWORK_H

#include "common/flags.h"
#include "fovea/engine.h"

extern const flag_group model_flags;  /* --prototxt, --output-tensor */
extern const flag_group engine_flags; /* --device, --threads, --precision, --tune, and layers */

/* Loads a file, or a model of the zoo, as `model_flags` say. */
fv_status load_model(const char *path, fv_model **out, fv_error *err);

/* What `engine_flags` say. */
fv_engine_options engine_options(void);

/* For a command that shows no results: INT8 then needs no calibration. */
void ignore_results(void);

typedef struct network {
    fv_model *model;
    fv_engine *engine;
    fv_context *context;
    double load_seconds; /* that it took to make these three */
} network;

typedef fv_status network_job(const network *net, const text_list *operands, fv_error *err);

/* Opens the model that is the first operand, as those flags say, for the length of `job`. */
fv_status with_network(network_job *job, const text_list *operands, fv_error *err);

/* May put another model in place of the one that was loaded. */
typedef fv_status model_change(fv_model **model, fv_error *err);

fv_status with_changed_network(model_change *change, network_job *job, const text_list *operands,
                               fv_error *err);

#endif
