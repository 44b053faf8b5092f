/* From the options to an engine and the shapes to run it on. */
#ifndef TRTEXEC_SETUP_H
#define TRTEXEC_SETUP_H

#include "fovea/engine.h"

typedef struct session {
    fv_model *model;
    fv_engine *engine;
    fv_context *context; /* prepared for `shapes` */
    fv_shape *shapes;    /* one for each input */
} session;

/* Loads, builds and, if asked, saves. Call close_session() even after a failure. */
fv_status open_session(session *out, fv_error *err);
void close_session(session *self);

#endif
