#include "engine/tune/candidates.h"

#include <stdlib.h>

#include "base/arith.h"
#include "engine/plan/plan.h"

static int variants_of(const fv_tactic *tactic)
{
    return (int)fv_max(tactic->variants, 1);
}

size_t fv_candidate_limit(const fv_device *device)
{
    size_t count = 0;
    for (int row = 0; row < device->tactic_count; row++)
        count += (size_t)variants_of(device->tactics[row]);
    return count;
}

/* Moves `at`, which starts with a variant of -1, on to the next candidate that fits. */
static bool find_next(const fv_step *step, fv_tactic_candidate *at)
{
    fv_step trial = *step;
    for (; at->row < step->device->tactic_count; at->row++, at->variant = -1) {
        trial.tactic = at->tactic = step->device->tactics[at->row];
        if (at->tactic->ops[0] != step->nodes[0]->op)
            continue;
        while ((trial.variant = ++at->variant) < variants_of(at->tactic))
            if ((at->cost = fv_step_cost(&trial)) < FV_UNFIT)
                return true;
    }
    return false;
}

/* Kernels are spared the corner cases of empty operands; references get those. */
static bool has_empty_operand(const fv_step *step)
{
    FV_EACH_OPERAND(operand, step)
        if (fv_shape_count(&operand.value->shape) == 0)
            return true;
    return false;
}

static int by_cost(const void *left, const void *right)
{
    const fv_tactic_candidate *a = left, *b = right;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return a->row != b->row ? a->row - b->row : a->variant - b->variant;
}

int fv_rank_candidates(const fv_step *step, fv_tactic_candidate *out)
{
    if (has_empty_operand(step))
        return 0;
    int count = 0;
    for (fv_tactic_candidate at = {.variant = -1}; find_next(step, &at);)
        out[count++] = at;
    qsort(out, (size_t)count, sizeof *out, by_cost);
    return count;
}

double fv_least_cost(const fv_step *step)
{
    double least = FV_UNFIT;
    if (!has_empty_operand(step))
        for (fv_tactic_candidate at = {.variant = -1}; find_next(step, &at);)
            least = fmin(least, at.cost);
    return least;
}
