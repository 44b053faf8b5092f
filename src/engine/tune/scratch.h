/* Stand-in memory on which the tuner times steps, before the arena is planned. */
#ifndef FV_ENGINE_TUNE_SCRATCH_H
#define FV_ENGINE_TUNE_SCRATCH_H

#include "engine/buffer.h"
#include "engine/plan/planner.h"

typedef struct fv_scratch {
    fv_stream *stream;
    /* Apart, so that what steps read stays the finite noise that it was filled with. */
    fv_buffer sources, targets;
    void **buffers; /* by storage; buffer 0 is the workspace */
    size_t *sizes;  /* by storage */
} fv_scratch;

fv_status fv_scratch_start(fv_scratch *scratch, fv_planner *planner, fv_error *err);
void fv_scratch_free(fv_scratch *scratch);

/* Points `buffers` at room for the step. False if that is past the budget or not to be had. */
bool fv_scratch_fit(fv_scratch *scratch, const fv_step *step, size_t workspace_size);

/* Grows `buffer` if need be, and then fills it with finite noise. False if there is no room. */
bool fv_scratch_reserve(fv_stream *stream, fv_buffer *buffer, size_t size);

/* Whether noise can stand in for the value. It makes no indices. */
bool fv_noise_suits(const fv_value *value);

#endif
