/* Writing engine files, which docs/engine-format.md specifies. */
#ifndef FV_FORMATS_ENGINE_FILE_H
#define FV_FORMATS_ENGINE_FILE_H

#include <stdio.h>

#include "graph/model.h"

/* A `description` replaces the model's own. The caller checks `stream` for errors. */
fv_status fv_engine_file_write(const fv_model *model, const char *description,
                               const fv_choices *choices, FILE *stream, fv_error *err);

#endif
