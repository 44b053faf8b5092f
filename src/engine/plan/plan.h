/* A plan: a graph at fixed shapes, with a tactic for each step and a place for each value. */
#ifndef FV_ENGINE_PLAN_PLAN_H
#define FV_ENGINE_PLAN_PLAN_H

#include "backend/weights.h"
#include "engine/layers.h"
#include "engine/tune/records.h"
#include "fovea/engine.h"

typedef struct fv_plan_options {
    fv_stream *stream; /* of the device to plan for; the tuner borrows it */
    fv_dtype arithmetic;
    const fv_layer_list *fp32_layers;
    bool only_estimates; /* the plan cannot run: it has nothing but `estimated_seconds` */
    bool never_fuses;    /* each node is a step of its own */
    fv_tuning tuning;
    fv_records *records; /* may be NULL with FV_TUNE_OFF */
} fv_plan_options;

/*
 * Buffer 0 of a run is the arena. Each graph input has its own after that. On the host so has each
 * output that fills its storage alone: it has a place in the arena, but a run may put it elsewhere.
 */
#define FV_FIRST_INPUT_BUFFER 1

static inline bool fv_is_input_storage(const fv_graph *graph, int storage)
{
    return storage >= FV_FIRST_INPUT_BUFFER && storage < FV_FIRST_INPUT_BUFFER + graph->input_count;
}

/* Immutable once made, but for its atomics: threads may share one. */
typedef struct fv_plan {
    fv_graph *graph;
    fv_step **steps; /* in the graph's order; one without a tactic runs its reference */
    int step_count;
    bool is_int8;
    bool has_tail; /* nodes whose shapes depend on data, which run on the host after all steps */

    /* For the plans of its Sections. */
    fv_dtype arithmetic;
    const fv_layer_list *fp32_layers;

    /* Where float16's results enter float32 for good. They outlast the run, to be checked. */
    const fv_value **watched;
    int watched_count;
    _Atomic bool has_been_audited;

    fv_weights weights;
    size_t arena_bytes;
    int buffer_count;
    size_t *buffer_offsets; /* in the arena; not for inputs */
    double build_seconds, estimated_seconds;
    fv_arena memory;
    _Atomic int references;
} fv_plan;

/* Takes over `graph`, which is specialised and optimised, even on failure. */
fv_status fv_plan_create(fv_graph *graph, const fv_plan_options *options, fv_plan **out,
                         fv_error *err);
fv_plan *fv_plan_retain(fv_plan *plan);
/* NULL is allowed. */
void fv_plan_release(fv_plan *plan);

/* A table of buffers for a run in `arena`, with the inputs' left to fill in. NULL without memory.
 */
void **fv_plan_buffers(const fv_plan *plan, void *arena, fv_arena *memory);

/* Whether it was made for inputs of these shapes. */
bool fv_plan_takes(const fv_plan *plan, const fv_shape *shapes);

/* What becomes of a node in a plan. */
typedef enum fv_role {
    FV_ROLE_STEP,   /* it is a step, or part of one */
    FV_ROLE_VIEW,   /* its output is a view of input 0 */
    FV_ROLE_CONCAT, /* its inputs are views of its output */
    FV_ROLE_EMPTY,  /* its outputs have no elements */
    FV_ROLE_TAIL,
} fv_role;

fv_role fv_role_of(const fv_node *node);

/* Whether the node is in the tail, and the host does its work. */
bool fv_is_host_layer(const fv_node *node);

/* A value that a step reads or writes in a run's buffers. */
typedef struct fv_operand {
    const fv_value *value;
    bool is_written;
    int node, next_slot;
} fv_operand;

bool fv_step_next_operand(const fv_step *step, fv_operand *operand);

#define FV_EACH_OPERAND(operand, step) \
    for (fv_operand operand = {0}; fv_step_next_operand(step, &(operand));)

/* Whether the step rounds a float32 value or product to float16, or reads one so rounded. */
bool fv_step_is_rounded(const fv_step *step);

/* The bytes of its buffer from a value's lowest element to the end of its highest. */
typedef struct fv_extent {
    size_t start, end;
} fv_extent;

fv_extent fv_extent_of(const fv_value *value);

/* Whether the value lies as references and callers want it: dense, and in its own type. */
bool fv_value_is_plain(const fv_value *value);

#endif
