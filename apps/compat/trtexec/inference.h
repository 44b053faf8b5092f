/* Timed runs. */
#ifndef TRTEXEC_INFERENCE_H
#define TRTEXEC_INFERENCE_H

#include "fovea/report.h"
#include "setup.h"

typedef struct query {
    double start_ms; /* since the first run of any stream */
    fv_run_times times;
} query;

typedef struct trace {
    query *queries; /* those that count, in order of their starts; the caller frees them */
    size_t count;
    size_t warmup_count;
} trace;

/* Runs every stream until both --duration and --iterations are met. */
fv_status run_inference(const session *self, const fv_tensor *inputs, trace *out, fv_error *err);

#endif
