#ifndef FV_CUDA_SLACK_H
#define FV_CUDA_SLACK_H

#include "backend/tactic.h"

/*
 * The seconds that each step could be held up without delaying the last, by the cost model and
 * with no limit on steps side by side. The caller frees the array. NULL when out of memory.
 */
double *fv_find_slack(const fv_step *const *steps, int count);

#endif
