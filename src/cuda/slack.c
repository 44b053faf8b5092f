#include "cuda/slack.h"

#include <stdlib.h>

/* A predecessor is nearly always close by. -1 if it is not part of this program. */
static int index_before(const fv_step *const *steps, int index, const fv_step *earlier)
{
    while (--index >= 0 && steps[index] != earlier)
        continue;
    return index;
}

double *fv_find_slack(const fv_step *const *steps, int count)
{
    double *slack = calloc(3 * (size_t)count + 1, sizeof *slack);
    if (!slack)
        return NULL;
    /* The earliest that each step can start and end. */
    double *start = slack + count, *end = start + count, longest = 0;
    for (int i = 0; i < count; i++) {
        for (int a = 0; a < steps[i]->after_count; a++) {
            const int earlier = index_before(steps, i, steps[i]->after[a]);
            if (earlier >= 0)
                start[i] = fmax(start[i], end[earlier]);
        }
        end[i] = start[i] + fv_step_cost(steps[i]);
        longest = fmax(longest, end[i]);
    }

    for (int i = 0; i < count; i++)
        slack[i] = longest - end[i];
    for (int i = count - 1; i >= 0; i--) {
        for (int a = 0; a < steps[i]->after_count; a++) {
            const int earlier = index_before(steps, i, steps[i]->after[a]);
            if (earlier >= 0)
                slack[earlier] = fmin(slack[earlier], start[i] + slack[i] - end[earlier]);
        }
    }
    return slack;
}
