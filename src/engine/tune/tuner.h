/* Chooses a step's tactic: from a record, from the estimates, or by timing the best of them. */
#ifndef FV_ENGINE_TUNE_TUNER_H
#define FV_ENGINE_TUNE_TUNER_H

#include "engine/tune/candidates.h"
#include "engine/tune/scratch.h"

typedef struct fv_effort {
    int candidates;    /* the most to time for a step */
    int variants;      /* of one row, before other rows have had their turn */
    double cost_ratio; /* none is timed whose estimate is further above the best */
    int rounds;        /* over which the close ones are timed in turn */
    double patience;   /* the seconds that one step's candidates should run for in all */
} fv_effort;

typedef struct fv_tuner {
    const fv_plan_options *options;
    fv_effort effort;
    fv_weights *weights;
    fv_scratch scratch;
    fv_tactic_candidate *ranked;
    struct fv_trial *trials;
    double spent;               /* on the step in hand */
    int nodes_seen, node_count; /* for progress */
} fv_tuner;

/* On success, end with fv_tuner_finish(). */
fv_status fv_tuner_start(fv_tuner *tuner, fv_planner *planner, int node_count, fv_error *err);
void fv_tuner_finish(fv_tuner *tuner);

/*
 * Sets the step's tactic to the first of `finalists`, whose cost is set even if none fits and the
 * tactic stays NULL. With `needs_time` even an only candidate is timed. The step may come back
 * prepared, to hold on to weights that were packed for it; release it either way.
 */
fv_status fv_tuner_choose(fv_tuner *tuner, fv_step *step, bool needs_time, fv_finalists *finalists,
                          fv_error *err);

/* Prepares the chosen tactic, or if that fails, the next best. */
fv_status fv_tuner_prepare(fv_tuner *tuner, fv_step *step, fv_error *err);

/* The same nodes and tactic, without what preparing added. */
fv_step fv_step_unprepared(const fv_step *step);

/*
 * The least time of a prepared step over a few launches. `estimate` says roughly what to expect.
 * On a GPU a launch repeats the step, as one alone would mostly time the launch.
 */
fv_status fv_time_step(fv_stream *stream, const fv_step *step, void *const *buffers,
                       double estimate, double *seconds, fv_error *err);

#endif
