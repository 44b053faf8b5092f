/* The insides of a context, for the files that run it and report on it. */
#ifndef FV_ENGINE_RUN_STATE_H
#define FV_ENGINE_RUN_STATE_H

#include "engine/engine.h"
#include "engine/run/loan.h"
#include "engine/run/runner.h"

/* An output's copy on the side where it was not made. */
typedef struct fv_mirror {
    fv_buffer on_host, on_device;
    bool is_current;

    bool gets_taken; /* the caller has taken this output, and is expected to again */
    fv_loan_pool pool;
    fv_loan *loan; /* where the last run's lies on the host, if that is in the pool */
} fv_mirror;

struct fv_context {
    fv_engine *engine;
    fv_runner runner;
    int input_count, output_count;
    fv_shape *shapes; /* of the inputs, while a plan is being found */
    fv_buffer *inputs;
    fv_mirror *mirrors;
    fv_buffer overflow_flag;
    bool is_watched; /* the device has been told to set that flag for the last run */

    /* Since the plan was bound. */
    bool has_results;

    fv_arena memory;
};

/* Prepares for the declared shapes, unless the context is prepared already. */
fv_status fv_context_ensure_plan(fv_context *context, fv_error *err);

/* Binds the engine's present plan for the same shapes. The inputs keep their contents. */
fv_status fv_context_replan(fv_context *context, fv_error *err);

/* Prepares for `inputs`, and copies them to the context's own buffers. */
fv_status fv_context_load(fv_context *context, const fv_tensor *inputs, size_t count,
                          fv_error *err);

/* Loads seeded noise: normal for floats, any byte for 8-bit types, and zeros for the rest. */
fv_status fv_context_load_noise(fv_context *context, fv_error *err);

/* Around a launch on the host, these have it write outputs that get taken straight to loans. */
void fv_context_aim_outputs(fv_context *context);
void fv_context_collect_outputs(fv_context *context);

/* Queues the copies of small outputs to the host, so that one wait serves them all. */
fv_status fv_context_prefetch(fv_context *context, fv_error *err);

/* Call after any way of running the whole plan. */
void fv_context_note_run(fv_context *context);

#endif
