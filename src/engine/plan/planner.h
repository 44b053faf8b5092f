/*
 * The phases of making a plan, a file each, in the order that they run.
 *
 * Until memory is placed, each view's `buffer` names a storage: the elements that one value owns
 * and its views share. Those of graph inputs have their final numbers from the start.
 */
#ifndef FV_ENGINE_PLAN_PLANNER_H
#define FV_ENGINE_PLAN_PLANNER_H

#include "engine/plan/plan.h"

typedef struct fv_planner {
    fv_plan *plan;
    fv_graph *graph;
    fv_device *device;
    const fv_plan_options *options;
    int storage_count;
    fv_arena scratch;

    /* By node id, for the nodes that the graph came with. */
    bool *stays_fp32;
    int original_node_count;

    uint64_t network_key;
    /* By the id of a step's last node. A step with runners-up is still open to refinement. */
    fv_finalists *finalists;
    int *packed_uses; /* by value id: uses by steps that no longer need the host's copy */

    /* A row of bits for each step: the steps of its own stretch that come before it. */
    int stretch_length;
    uint64_t *ancestors;
    size_t row_words;
} fv_planner;

/* Sets each value's stored type. */
fv_status fv_choose_types(fv_planner *planner, fv_error *err);
/* Gives each value a view, with a Copy wherever a node would like another. */
fv_status fv_lay_out(fv_planner *planner, fv_error *err);
/* Removes the copies that do not pay. */
fv_status fv_elide_copies(fv_planner *planner, fv_error *err);
/* Makes one of the copies that fill a Concat in a regular pattern. */
fv_status fv_stack_copies(fv_planner *planner, fv_error *err);
/* Groups nodes into steps, and chooses and prepares their tactics. */
fv_status fv_make_steps(fv_planner *planner, fv_error *err);
/* Sets each step's `after`. */
fv_status fv_order_steps(fv_planner *planner, fv_error *err);
/* Sets the plan's `watched`. */
fv_status fv_choose_watched(fv_planner *planner, fv_error *err);
/* Moves every storage and workspace into the arena. */
fv_status fv_place_memory(fv_planner *planner, fv_error *err);
/* Swaps tactics for their runners-up where the whole network gains by it. */
fv_status fv_refine_tactics(fv_planner *planner, fv_error *err);

/* Leaves only the tactic that this network was once refined to, if a record has it. */
void fv_recall_refinement(const fv_planner *planner, fv_finalists *finalists);

/* Call once for each step, when its tactic is final. */
void fv_free_host_constants(fv_planner *planner, const fv_step *step);

/* Whether tensor cores would run it: a convolution, MatMul or Attention. */
bool fv_is_product(const fv_node *node);

/* By value id: whether the value flows into a product. NULL when out of memory. */
bool *fv_find_feeders(const fv_graph *graph, fv_arena *arena);

/* Pixels, padded as the device likes them. */
fv_view fv_channels_last(const fv_device *device, const fv_shape *shape, fv_dtype dtype);

/* A step of `node` alone, with no tactic yet. */
fv_step fv_step_of(const fv_planner *planner, const fv_node *node);

/* Every step of one stretch has ended before any of the next starts. Most plans have only one. */
static inline int fv_stretch_of(const fv_planner *planner, int step)
{
    return step / planner->stretch_length;
}

/* Whether step `first` is sure to have ended when step `second` starts. */
bool fv_step_precedes(const fv_planner *planner, int first, int second);

/* Whether the host reads the value after the last step, for the caller or for the tail. */
bool fv_is_exit(const fv_value *value);
/* Whether an exit may lie at `view`. */
bool fv_suits_exit(const fv_graph *graph, const fv_value *value, const fv_view *view);

/* Where the next input of a Concat lies; `*start` counts along its axis, from zero. */
fv_view fv_concat_part(const fv_node *concat, const fv_value *input, int64_t *start);

#endif
