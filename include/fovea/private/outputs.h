/* Outputs that outlast their run, as Python's arrays must. Private; see file.h. */
#ifndef FOVEA_PRIVATE_OUTPUTS_H
#define FOVEA_PRIVATE_OUTPUTS_H

#include "fovea/engine.h"

/** An output in host memory that is the caller's own. */
typedef struct fv_taken_output {
    fv_tensor tensor;
} fv_taken_output;

/**
 * As fv_context_output() for the host, but the data outlasts later runs, the engine and a fork, and
 * may be changed. Once an output has been taken, later runs put it in memory that can be handed
 * over, so it is seldom copied; until the next run, the context then sees the caller's changes.
 * Any thread may free `*out`, with fv_taken_output_destroy().
 */
FV_API fv_status fv_context_take_output(fv_context *context, size_t index, fv_taken_output **out,
                                        fv_error *err);

/** NULL is allowed. */
FV_API void fv_taken_output_destroy(fv_taken_output *output);

/** The outputs of one run, in device memory that outlasts later runs and the engine. */
typedef struct fv_snapshot fv_snapshot;

/**
 * Copies the outputs of the last run within the device, and waits, so any stream may use them.
 * The caller owns `*out` and frees it with fv_snapshot_destroy().
 */
FV_API fv_status fv_context_snapshot(fv_context *context, fv_snapshot **out, fv_error *err);

/** Lives as long as `snapshot`. NULL if `index` is out of range. */
FV_API const fv_tensor *fv_snapshot_output(const fv_snapshot *snapshot, size_t index);

/** As with cudaFree(), work already queued on any stream may still use it. NULL is allowed. */
FV_API void fv_snapshot_destroy(fv_snapshot *snapshot);

#endif
