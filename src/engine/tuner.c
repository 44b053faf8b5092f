#include "engine/tuner.h"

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

static void take(fv_step *step, const fv_tactic_candidate *candidate)
{
    step->tactic = candidate->tactic;
    step->variant = candidate->variant;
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
        take(step, &tuner->ranked[i]);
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
    take(&trial->step, &tuner->ranked[index]);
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

static fv_status measure(fv_tuner *tuner, fv_step *step, int listed, int available, double *seconds,
                         fv_error *err)
{
    fv_log(FV_LOG_PROGRESS, "tuning layer %d of %d", tuner->nodes_seen, tuner->node_count);
    fv_error why;
    const int count = race(tuner, step, listed, available, &why);
    const fv_trial *best = leader(tuner->trials, count);
    fv_status status = best ? FV_OK : give_up(step, &why, err);
    if (best) {
        *step = fv_step_unprepared(&best->step);
        *seconds = best->seconds;
        status = fv_step_prepare(step, tuner->weights, err);
    }
    for (int i = 0; i < count; i++) {
        log_candidate(&tuner->trials[i].step, tuner->trials[i].estimate, tuner->trials[i].seconds);
        fv_step_release(&tuner->trials[i].step);
    }
    fv_weights_trim(tuner->weights);
    return status;
}

static bool recall(const fv_tuner *tuner, uint64_t key, int count, fv_step *step, double *seconds)
{
    fv_record record;
    if (!fv_records_find(tuner->options->records, key, tuner->options->tuning, &record))
        return false;
    /* A record only ever picks among what fits, so a wrong one can cost nothing but time. */
    for (int i = 0; i < count; i++) {
        const fv_tactic_candidate *candidate = &tuner->ranked[i];
        if (candidate->variant == record.variant &&
            strcmp(candidate->tactic->name, record.tactic) == 0) {
            take(step, candidate);
            *seconds = record.seconds;
            return true;
        }
    }
    return false;
}

fv_status fv_tuner_choose(fv_tuner *tuner, fv_step *step, bool needs_time, double *seconds,
                          fv_error *err)
{
    const fv_plan_options *options = tuner->options;
    tuner->nodes_seen += step->node_count == 1;
    const int count = fv_rank_candidates(step, tuner->ranked);
    *seconds = count > 0 ? tuner->ranked[0].cost : REFERENCE_SECONDS;
    if (count == 0)
        return FV_OK;
    take(step, &tuner->ranked[0]);

    const uint64_t key = fv_problem_key(step, tuner->ranked, count);
    if (options->records && recall(tuner, key, count, step, seconds))
        return FV_OK;
    const int listed = shortlist(&tuner->effort, tuner->ranked, count);
    if (options->tuning == FV_TUNE_OFF || (listed == 1 && !needs_time) ||
        !fv_scratch_fit(&tuner->scratch, step, 0)) {
        log_candidate(step, *seconds, NAN);
        /* So that an engine saved untuned gives the same bits to one who loads it with tuning. */
        if (options->tuning == FV_TUNE_OFF && options->records)
            fv_records_pin(options->records, key,
                           &(fv_record){step->tactic->name, step->variant, *seconds, false});
        return FV_OK;
    }

    double measured = INFINITY;
    FV_TRY(measure(tuner, step, listed, count, &measured, err));
    if (measured < INFINITY) {
        const bool has_credit = step->device->is_host && step->node_count > 1;
        *seconds = has_credit ? measured * HOST_FUSION_CREDIT : measured;
        const fv_record record = {step->tactic->name, step->variant, *seconds,
                                  options->tuning == FV_TUNE_FULL};
        fv_records_add(options->records, key, &record);
    }
    return FV_OK;
}
