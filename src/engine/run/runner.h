/* A plan bound to memory and a stream. */
#ifndef FV_ENGINE_RUN_RUNNER_H
#define FV_ENGINE_RUN_RUNNER_H

#include "engine/buffer.h"
#include "engine/plan/plan.h"

/* Set `stream` and zero the rest to start. */
typedef struct fv_runner {
    fv_stream *stream;
    fv_plan *plan; /* NULL until bound */
    fv_buffer arena, bounce;

    /* The rest lasts as long as the binding. */
    void **buffers;
    fv_program **programs;        /* by step: the program that starts there, if any */
    fv_value *on_host;            /* by value id: stand-ins for references to work on */
    fv_value **operands;          /* for the reference in hand */
    struct fv_section **sections; /* by node id, once it has run */
    fv_arena memory;
} fv_runner;

/*
 * Takes over a reference to `plan`, even on failure, which leaves the runner unbound. `inputs`
 * has a buffer for each of the graph's inputs.
 */
fv_status fv_runner_bind(fv_runner *runner, fv_plan *plan, const fv_buffer *inputs, fv_error *err);
void fv_runner_unbind(fv_runner *runner);
void fv_runner_free(fv_runner *runner);

/* One whole run. It waits only if the host has work of its own to do. */
fv_status fv_runner_launch(fv_runner *runner, fv_error *err);

/* Is shown a node whose outputs have just become readable, and the step that ends with it. */
typedef fv_status fv_visit_fn(void *user, fv_runner *runner, const fv_node *node,
                              const fv_step *step, fv_error *err);

/* A whole run, a step at a time. For views and concatenations `step` is NULL. */
fv_status fv_runner_walk(fv_runner *runner, fv_visit_fn *visit, void *user, fv_error *err);

/* The device address of the first element of a value that has a view. */
void *fv_runner_address(const fv_runner *runner, const fv_value *value);

/* A value's elements where the host can read them, until the runner's next call. */
typedef struct fv_glimpse {
    void *data;
    fv_view view;
} fv_glimpse;

/* Waits for the stream. */
fv_status fv_runner_peek(fv_runner *runner, const fv_value *value, fv_glimpse *out, fv_error *err);

/* The same into `dense`, in the value's own type. */
fv_status fv_runner_read(fv_runner *runner, const fv_value *value, void *dense, fv_error *err);

/* Runs a node's reference on the host, with its operands brought there and back. */
fv_status fv_run_reference(fv_runner *runner, const fv_node *node, fv_error *err);

/* Runs the nodes whose shapes depend on data. Their results stay in `on_host`. */
fv_status fv_run_tail(fv_runner *runner, fv_error *err);

#endif
