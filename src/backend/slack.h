/* The critical path through a plan's steps, with no limit on steps side by side. */
#ifndef FV_BACKEND_SLACK_H
#define FV_BACKEND_SLACK_H

#include "backend/tactic.h"

typedef struct fv_span {
    double seconds; /* set by the caller */
    double start;   /* at the earliest */
    double slack;   /* how long the step could be held up without delaying the last */
} fv_span;

/* Fills in a span for each step, and returns the length of the critical path. */
double fv_find_slack(const fv_step *const *steps, int count, fv_span *spans);

#endif
