#include "engine/tune/tuner.h"

#include <limits.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"

/* What a reference is taken to cost, so that any fused tactic is preferred to it. */
#define REFERENCE_SECONDS 100.0
/* Steps are repeated to fill about this long. */
#define SAMPLE_SECONDS 4e-4
/* After the first round, only trials this close to the best are timed again. */
#define CLOSE_RATIO 1.5
/*
 * The CPU is offered only fusions that should gain. It times them and their parts at different
 * moments, and the parts with warmer caches than a run gives, so a fusion must lose clearly.
 */
#define HOST_FUSION_CREDIT 0.9
/* Runners-up are kept for refine.c. Those unlike the winner are likelier to do better there. */
#define FINALIST_RATIO 2.0
#define SAME_ROW_HANDICAP 1.08
#define SAME_VARIANT_HANDICAP 1.03

enum {
    MOST_REPEATS = 8,
    GPU_LAUNCHES = 4,
};

typedef struct fv_trial {
    fv_step step;
    double estimate, seconds;
    bool has_failed;
} fv_trial;

/* A GPU times most candidates in a millisecond, and steadily. The CPU is slower and noisier. */
static fv_effort effort_for(fv_tuning tuning, const fv_device *device)
{
    static const fv_effort full = {INT_MAX, INT_MAX, INFINITY, 3, INFINITY};
    static const fv_effort on_host = {4, 2, 1.6, 4, 0.05};
    static const fv_effort on_gpu = {32, 4, 4, 1, 0.005};
    return tuning == FV_TUNE_FULL ? full : device->is_host ? on_host : on_gpu;
}

fv_status fv_tuner_start(fv_tuner *tuner, fv_planner *planner, int node_count, fv_error *err)
{
    const size_t limit = fv_candidate_limit(planner->device);
    *tuner = (fv_tuner){
        .options = planner->options,
        .effort = effort_for(planner->options->tuning, planner->device),
        .weights = &planner->plan->weights,
        .ranked = FV_ARENA_NEW(&planner->scratch, fv_tactic_candidate, limit),
        .trials = FV_ARENA_NEW(&planner->scratch, fv_trial, limit),
        .node_count = node_count,
    };
    if (!tuner->ranked || !tuner->trials)
        return fv_out_of_memory(err);
    return fv_scratch_start(&tuner->scratch, planner, err);
}

void fv_tuner_finish(fv_tuner *tuner)
{
    fv_scratch_free(&tuner->scratch);
}

fv_step fv_step_unprepared(const fv_step *step)
{
    fv_step bare = {.node_count = step->node_count,
                    .device = step->device,
                    .arithmetic = step->arithmetic,
                    .tactic = step->tactic,
                    .variant = step->variant};
    memcpy(bare.nodes, step->nodes, sizeof bare.nodes);
    return bare;
}

fv_status fv_time_step(fv_stream *stream, const fv_step *step, void *const *buffers,
                       double estimate, double *seconds, fv_error *err)
{
    const int fill = (int)fmin(1 + SAMPLE_SECONDS / estimate, MOST_REPEATS);
    const int repeats = stream->device->is_host ? 1 : fill;
    const int launches = stream->device->is_host ? fill : GPU_LAUNCHES;
    const fv_step *steps[MOST_REPEATS];
    for (int i = 0; i < repeats; i++)
        steps[i] = step;

    fv_program *program;
    FV_TRY(stream->ops->record(stream, steps, repeats, buffers, true, &program, err));
    double times[MOST_REPEATS];
    const fv_status status = stream->ops->time(stream, program, launches, times, err);
    stream->ops->free_program(stream, program);
    *seconds = INFINITY;
    for (int i = 0; status == FV_OK && i < launches; i++)
        *seconds = fmin(*seconds, times[i] / repeats);
    return status;
}

static void warn_dropped(const fv_step *step, const fv_error *why)
{
    fv_log(FV_LOG_WARNING, "%s: dropped the tactic %s: %s", step->nodes[0]->name,
           step->tactic->name, why->message);
}

static fv_status give_up(const fv_step *step, const fv_error *last, fv_error *err)
{
    return fv_fail(err, last->status, "%s: every tactic failed, the last with: %s",
                   step->nodes[0]->name, last->message);
}

fv_status fv_tuner_prepare(fv_tuner *tuner, fv_step *step, fv_error *err)
{
    fv_error why;
    if (!step->tactic || fv_step_prepare(step, tuner->weights, &why) == FV_OK)
        return FV_OK;
    warn_dropped(step, &why);

    const fv_tactic *first = step->tactic;
    const int count = fv_rank_candidates(step, tuner->ranked);
    for (int i = 0; i < count; i++) {
        if (tuner->ranked[i].tactic == first || tuner->ranked[i].tactic == step->tactic)
            continue;
        fv_step_take(step, &tuner->ranked[i]);
        if (fv_step_prepare(step, tuner->weights, &why) == FV_OK)
            return FV_OK;
        warn_dropped(step, &why);
    }
    return give_up(step, &why, err);
}

/* Moves the candidates worth timing to the front, and returns their number. */
static int shortlist(const fv_effort *effort, fv_tactic_candidate *ranked, int count)
{
    while (ranked[count - 1].cost > ranked[0].cost * effort->cost_ratio)
        count--;
    /* Estimates err alike within a row, so variety comes first; the rest keep their order. */
    int kept = 0;
    for (int i = 0; i < count; i++) {
        const fv_tactic_candidate next = ranked[i];
        int siblings = 0;
        for (int j = 0; j < kept; j++)
            siblings += ranked[j].row == next.row;
        if (siblings < effort->variants) {
            memmove(&ranked[kept + 1], &ranked[kept], (size_t)(i - kept) * sizeof *ranked);
            ranked[kept++] = next;
        }
    }
    const double affordable = fmax(effort->patience / ranked[0].cost, 2);
    return (int)fmin(fmin(count, effort->candidates), affordable);
}

static void fail_trial(fv_trial *trial, const fv_error *why)
{
    warn_dropped(&trial->step, why);
    trial->has_failed = true;
    trial->seconds = INFINITY;
}

static void time_trial(fv_tuner *tuner, fv_trial *trial, fv_error *why)
{
    double seconds;
    if (!fv_scratch_fit(&tuner->scratch, &trial->step, trial->step.workspace_size))
        return;
    if (fv_time_step(tuner->options->stream, &trial->step, tuner->scratch.buffers,
                     fmin(trial->estimate, trial->seconds), &seconds, why) != FV_OK) {
        fail_trial(trial, why);
        return;
    }
    trial->seconds = fmin(trial->seconds, seconds);
    tuner->spent += seconds;
}

/* The fastest, or if none could be timed, the first that has not failed. NULL if all have. */
static const fv_trial *leader(const fv_trial *trials, int count)
{
    const fv_trial *best = NULL;
    for (int i = 0; i < count; i++)
        if (!trials[i].has_failed && (!best || trials[i].seconds < best->seconds))
            best = &trials[i];
    return best;
}

static void start_trial(fv_tuner *tuner, const fv_step *step, int index, fv_error *why)
{
    fv_trial *trial = &tuner->trials[index];
    *trial = (fv_trial){fv_step_unprepared(step), tuner->ranked[index].cost, INFINITY, false};
    fv_step_take(&trial->step, &tuner->ranked[index]);
    if (fv_step_prepare(&trial->step, tuner->weights, why) == FV_OK)
        time_trial(tuner, trial, why);
    else
        fail_trial(trial, why);
}

/* Times the first `listed` candidates, or more if they all fail. Returns the number tried. */
static int race(fv_tuner *tuner, const fv_step *step, int listed, int available, fv_error *why)
{
    fv_trial *trials = tuner->trials;
    int count = 0;
    tuner->spent = 0;
    while (count < listed || (count < available && !leader(trials, count)))
        start_trial(tuner, step, count++, why);

    for (int round = 1; round < tuner->effort.rounds; round++) {
        const fv_trial *best = leader(trials, count);
        if (!best || tuner->spent > tuner->effort.patience)
            break;
        const double bar = best->seconds * CLOSE_RATIO;
        for (int i = 0; i < count; i++)
            if (trials[i].seconds < bar)
                time_trial(tuner, &trials[i], why);
    }
    return count;
}

static void log_candidate(const fv_step *step, double estimate, double seconds)
{
    const fv_node *first = step->nodes[0];
    const fv_shape none = {0};
    const fv_value *weights = fv_node_input(first, 1);
    fv_log(FV_LOG_DEBUG, "tune %s/%d in=%s with=%s out=%s estimate_us=%.2f measured_us=%.2f %s",
           step->tactic->name, step->variant,
           fv_shape_text(fv_node_input(first, 0) ? &first->inputs[0]->shape : &none),
           fv_shape_text(weights ? &weights->shape : &none),
           fv_shape_text(&fv_step_last(step)->outputs[0]->shape), estimate * 1e6, seconds * 1e6,
           first->name);
}

/* A candidate's time, with a handicap for each finalist that it resembles. */
static double handicapped(const fv_finalists *finalists, const fv_tactic_candidate *candidate)
{
    double seconds = candidate->cost;
    for (int i = 0; i < finalists->count; i++) {
        const bool same_row = finalists->at[i].row == candidate->row;
        const bool same_variant = finalists->at[i].variant == candidate->variant;
        if ((same_row && same_variant) || candidate->cost > finalists->at[0].cost * FINALIST_RATIO)
            return INFINITY;
        seconds *= same_row ? SAME_ROW_HANDICAP : same_variant ? SAME_VARIANT_HANDICAP : 1;
    }
    return seconds;
}

/* Appends the most promising of the trials that are left, if any is. */
static bool add_finalist(const fv_tuner *tuner, int trial_count, fv_finalists *finalists)
{
    double least = INFINITY;
    for (int i = 0; i < trial_count; i++) {
        fv_tactic_candidate timed = tuner->ranked[i];
        timed.cost = tuner->trials[i].seconds;
        const double seconds = handicapped(finalists, &timed);
        if (seconds < least) {
            least = seconds;
            finalists->at[finalists->count] = timed;
        }
    }
    finalists->count += least < INFINITY;
    return least < INFINITY;
}

static void record_race(const fv_tuner *tuner, const fv_step *step, int trial_count,
                        fv_finalists *finalists)
{
    const int wanted = step->device->runs_branches ? FV_MAX_FINALISTS : 1;
    finalists->count = 0;
    while (finalists->count < wanted && add_finalist(tuner, trial_count, finalists))
        continue;
    if (step->device->is_host && step->node_count > 1)
        finalists->at[0].cost *= HOST_FUSION_CREDIT;
    fv_records_add(tuner->options->records, finalists, tuner->options->tuning);
}

static fv_status measure(fv_tuner *tuner, fv_step *step, int listed, int available,
                         fv_finalists *finalists, fv_error *err)
{
    fv_log(FV_LOG_PROGRESS, "tuning layer %d of %d", tuner->nodes_seen, tuner->node_count);
    fv_error why;
    const int count = race(tuner, step, listed, available, &why);
    const fv_trial *best = leader(tuner->trials, count);
    fv_status status = best ? FV_OK : give_up(step, &why, err);
    if (best) {
        *step = fv_step_unprepared(&best->step);
        status = fv_step_prepare(step, tuner->weights, err);
    }
    if (best && status == FV_OK && best->seconds < INFINITY)
        record_race(tuner, step, count, finalists);
    for (int i = 0; i < count; i++) {
        log_candidate(&tuner->trials[i].step, tuner->trials[i].estimate, tuner->trials[i].seconds);
        fv_step_release(&tuner->trials[i].step);
    }
    fv_weights_trim(tuner->weights);
    return status;
}

fv_status fv_tuner_choose(fv_tuner *tuner, fv_step *step, bool needs_time, fv_finalists *finalists,
                          fv_error *err)
{
    const fv_plan_options *options = tuner->options;
    fv_tactic_candidate *ranked = tuner->ranked;
    tuner->nodes_seen += step->node_count == 1;
    const int count = fv_rank_candidates(step, ranked);
    *finalists = (fv_finalists){.at[0].cost = REFERENCE_SECONDS};
    if (count == 0)
        return FV_OK;

    finalists->problem = fv_problem_key(step, ranked, count);
    const bool is_known = options->records && fv_records_find(options->records, options->tuning,
                                                              ranked, count, finalists);
    if (!is_known)
        finalists->at[finalists->count++] = ranked[0];
    fv_step_take(step, &finalists->at[0]);
    if (is_known)
        return FV_OK;

    const int listed = shortlist(&tuner->effort, ranked, count);
    if (options->tuning != FV_TUNE_OFF && (listed > 1 || needs_time) &&
        fv_scratch_fit(&tuner->scratch, step, 0))
        return measure(tuner, step, listed, count, finalists, err);
    log_candidate(step, ranked[0].cost, NAN);
    /* So that an engine saved untuned gives the same bits to one who loads it with tuning. */
    if (options->tuning == FV_TUNE_OFF && options->records)
        fv_records_pin(options->records, finalists);
    return FV_OK;
}
