#include "backend/slack.h"

/* A predecessor is nearly always close by. -1 if it is not part of this program. */
static int index_before(const fv_step *const *steps, int index, const fv_step *earlier)
{
    while (--index >= 0 && steps[index] != earlier)
        continue;
    return index;
}

static double end_of(const fv_span *span)
{
    return span->start + span->seconds;
}

double fv_find_slack(const fv_step *const *steps, int count, fv_span *spans)
{
    double longest = 0;
    for (int i = 0; i < count; i++) {
        spans[i].start = 0;
        for (int a = 0; a < steps[i]->after_count; a++) {
            const int earlier = index_before(steps, i, steps[i]->after[a]);
            if (earlier >= 0)
                spans[i].start = fmax(spans[i].start, end_of(&spans[earlier]));
        }
        longest = fmax(longest, end_of(&spans[i]));
    }

    for (int i = 0; i < count; i++)
        spans[i].slack = longest - end_of(&spans[i]);
    for (int i = count - 1; i >= 0; i--) {
        const double latest_start = spans[i].start + spans[i].slack;
        for (int a = 0; a < steps[i]->after_count; a++) {
            const int earlier = index_before(steps, i, steps[i]->after[a]);
            if (earlier >= 0)
                spans[earlier].slack =
                    fmin(spans[earlier].slack, latest_start - end_of(&spans[earlier]));
        }
    }
    return longest;
}
