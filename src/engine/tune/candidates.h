/* The ways in which a device can run a step, by the tactics' own estimates. */
#ifndef FV_ENGINE_TUNE_CANDIDATES_H
#define FV_ENGINE_TUNE_CANDIDATES_H

#include "backend/device.h"

typedef struct fv_tactic_candidate {
    const fv_tactic *tactic;
    int row; /* in the device's table */
    int variant;
    double cost;
} fv_tactic_candidate;

#define FV_MAX_FINALISTS 7

/* The winner for a problem, and then its runners-up. Where they were timed, `cost` is that time. */
typedef struct fv_finalists {
    uint64_t problem;
    fv_tactic_candidate at[FV_MAX_FINALISTS];
    int count;
} fv_finalists;

static inline void fv_step_take(fv_step *step, const fv_tactic_candidate *candidate)
{
    step->tactic = candidate->tactic;
    step->variant = candidate->variant;
}

/* The most that any step can have. */
size_t fv_candidate_limit(const fv_device *device);

/* Those that fit, cheapest first, and in the table's order among equals. Returns their number. */
int fv_rank_candidates(const fv_step *step, fv_tactic_candidate *out);

/* The cost of the cheapest, or FV_UNFIT. */
double fv_least_cost(const fv_step *step);

#endif
