/* Runs tactics on one placement of a problem, and holds them to the reference. */
#ifndef HARNESS_TRIAL_H
#define HARNESS_TRIAL_H

#include "backend/weights.h"
#include "harness/guarded.h"
#include "harness/placement.h"

typedef struct trial {
    const problem *problem; /* solved */
    const placement *placement;
    fv_stream *stream;
    fv_weights *weights;
    guarded buffers[MAX_OPERANDS + MAX_RESULTS]; /* made at the first run */
} trial;

/*
 * Prepares, runs and releases `step`. `*error` is the largest error, as a share of what is
 * allowed. After FV_ERR_DEVICE the device is of no more use.
 */
fv_status trial_run(trial *t, fv_step *step, double *error, fv_error *err);
void trial_release(trial *t);

#endif
