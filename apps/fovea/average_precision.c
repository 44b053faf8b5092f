#include "average_precision.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_DETECTIONS = 100,
    RECALL_STEPS = 100,
};

typedef struct verdict {
    float score;
    unsigned right, ignored; /* a bit for each step */
    size_t serial;
} verdict;

static double overlap(const float *a, const truth *target)
{
    const double *b = target->box;
    const double shared =
        fmax(fmin(a[2], b[2]) - fmax(a[0], b[0]), 0) * fmax(fmin(a[3], b[3]) - fmax(a[1], b[1]), 0);
    const double own = (double)(a[2] - a[0]) * (a[3] - a[1]);
    return shared / (target->is_crowd ? own : own + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

static truth *best_truth(const fv_finding *finding, int step, bool among_crowds, truth *truths,
                         size_t count)
{
    truth *best = NULL;
    double least = 0.5 + 0.05 * step;
    for (truth *next = truths; next < truths + count; next++) {
        const bool is_free = next->is_crowd || !(next->taken >> step & 1);
        if (next->class_id == finding->class_id && next->is_crowd == among_crowds && is_free &&
            overlap(finding->box, next) >= least) {
            best = next;
            least = overlap(finding->box, next);
        }
    }
    return best;
}

static verdict judge(const fv_finding *finding, truth *truths, size_t count)
{
    verdict outcome = {finding->score};
    for (int step = 0; step < OVERLAP_STEPS; step++) {
        truth *match = best_truth(finding, step, false, truths, count);
        if (match) {
            match->taken |= 1u << step;
            outcome.right |= 1u << step;
        } else if (best_truth(finding, step, true, truths, count)) {
            outcome.ignored |= 1u << step;
        }
    }
    return outcome;
}

bool judge_photo(const fv_result *result, int class_id, truth *truths, size_t truth_count,
                 class_record *record)
{
    const size_t end = record->count + MOST_DETECTIONS;
    if (end > record->capacity) {
        verdict *verdicts = reallocarray(record->verdicts, 2 * end, sizeof *verdicts);
        if (!verdicts)
            return false;
        record->verdicts = verdicts;
        record->capacity = 2 * end;
    }
    for (size_t i = 0; i < truth_count; i++)
        record->truths += truths[i].class_id == class_id && !truths[i].is_crowd;

    for (size_t i = 0; i < fv_result_count(result) && record->count < end; i++) {
        const fv_finding *finding = fv_result_finding(result, i);
        if (finding->class_id == class_id) {
            record->verdicts[record->count] = judge(finding, truths, truth_count);
            record->verdicts[record->count].serial = record->count;
            record->count++;
        }
    }
    return true;
}

static int compare_verdicts(const void *first, const void *second)
{
    const verdict *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* The mean, over 101 recalls, of the best precision at that recall or a higher one. */
static double average_precision(const class_record *record, int step)
{
    double best[RECALL_STEPS + 1] = {0}, right = 0, counted = 0, sum = 0;
    for (size_t i = 0; i < record->count; i++) {
        counted += !(record->verdicts[i].ignored >> step & 1);
        if (!(record->verdicts[i].right >> step & 1))
            continue;
        const double recall = ++right / (double)record->truths;
        for (int r = 0; r <= RECALL_STEPS && r * (1.0 / RECALL_STEPS) <= recall; r++)
            best[r] = fmax(best[r], right / counted);
    }
    for (int r = 0; r <= RECALL_STEPS; r++)
        sum += best[r];
    return sum / (RECALL_STEPS + 1);
}

void average_precisions(class_record *record, double out[OVERLAP_STEPS])
{
    qsort(record->verdicts, record->count, sizeof *record->verdicts, compare_verdicts);
    for (int step = 0; step < OVERLAP_STEPS; step++)
        out[step] = average_precision(record, step);
}
