/* The flags that every command shares, and the model, engine and shapes that they describe. */
#ifndef APPS_NETWORK_H
#define APPS_NETWORK_H

#include "flags.h"
#include "fovea/engine.h"

extern const flag_group model_flags;  /* --prototxt, --output-tensor */
extern const flag_group engine_flags; /* --device, --threads, --precision, --tune */

/* Loads a model as `model_flags` say. */
fv_status load_model(const char *path, fv_model **out, fv_error *err);

/* What `engine_flags` say. */
fv_engine_options engine_options(void);

#endif
