/*
 * Tuning of the whole network. A kernel that is fastest alone may keep the next from starting
 * early, or crowd out a longer branch. So runners-up are tried in the real program, one problem at
 * a time: coordinate descent on the time of a run. No plan needs this stage, so trouble on the
 * device only ends it early.
 */
#include <stdlib.h>

#include "backend/slack.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "engine/tune/tuner.h"

#define FAST_SECONDS 1.0
#define FULL_SECONDS 4.0
/* A runner-up is tried if it took at most this multiple of the winner's time, plus any slack. */
#define CLOSE_RATIO 1.25
/* Launches are repeated to fill about this long. */
#define SAMPLE_SECONDS 2.5e-3
/* A lead is noise unless it passes the sum of this time and this share of a run. */
#define NOISE_SECONDS 5e-8
#define NOISE_SHARE 4e-4

enum {
    FEWEST_LAUNCHES = 7,
    MOST_LAUNCHES = 15,
    ROUNDS = 3, /* all of which a challenger must win */
};

typedef struct member {
    fv_step *step;
    fv_step spare;    /* of challenger and incumbent, the one that is not in the plan */
    size_t workspace; /* as planned */
    struct member *next;
} member;

/* The steps of one problem, which change together. */
typedef struct group {
    fv_finalists *finalists;
    member *members;
    int chosen;
    double seconds; /* of all members */
    double slack;   /* how much longer any member could take without lengthening a run */
} group;

typedef struct refiner {
    fv_planner *planner;
    fv_plan *plan;
    fv_stream *stream;
    group *groups;
    int group_count;
    double critical_path;

    fv_buffer memory; /* the arena, and then the inputs */
    void **buffers;
    size_t most_weight_bytes;
    double deadline;
    int launches, trials, swaps;
    fv_program *incumbent;
} refiner;

static fv_finalists *finalists_of(const refiner *r, const fv_step *step)
{
    return &r->planner->finalists[fv_step_last(step)->id];
}

static void join_group(refiner *r, member *joining, const fv_span *span)
{
    fv_finalists *finalists = finalists_of(r, joining->step);
    group *g = r->groups;
    while (g < r->groups + r->group_count && g->finalists->problem != finalists->problem)
        g++;
    if (!g->members)
        r->groups[r->group_count++] = (group){.finalists = finalists, .slack = INFINITY};
    g->seconds += span->seconds;
    g->slack = fmin(g->slack, span->slack);
    joining->next = g->members;
    g->members = joining;
}

static int longest_first(const void *left, const void *right)
{
    const group *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static fv_status form_groups(refiner *r, fv_error *err)
{
    fv_arena *scratch = &r->planner->scratch;
    const size_t count = (size_t)r->plan->step_count;
    fv_span *spans = FV_ARENA_NEW(scratch, fv_span, count);
    member *members = FV_ARENA_NEW(scratch, member, count);
    r->groups = FV_ARENA_NEW(scratch, group, count);
    if (!spans || !members || !r->groups)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < count; i++)
        spans[i].seconds = finalists_of(r, r->plan->steps[i])->at[0].cost;
    r->critical_path = fv_find_slack((const fv_step *const *)r->plan->steps, (int)count, spans);
    for (size_t i = 0; i < count; i++) {
        fv_step *step = r->plan->steps[i];
        members[i] = (member){.step = step, .workspace = step->workspace_size};
        if (finalists_of(r, step)->count > 1)
            join_group(r, &members[i], &spans[i]);
    }
    qsort(r->groups, (size_t)r->group_count, sizeof *r->groups, longest_first);
    return FV_OK;
}

static size_t input_bytes(const fv_graph *graph, int index)
{
    const size_t end = fv_extent_of(graph->inputs[index].value).end;
    return (size_t)fv_round_up((int64_t)end, FV_BUFFER_ALIGNMENT);
}

static bool borrow_memory(refiner *r)
{
    const fv_graph *graph = r->plan->graph;
    size_t size = r->plan->arena_bytes;
    for (int i = 0; i < graph->input_count; i++) {
        if (!fv_noise_suits(graph->inputs[i].value))
            return false;
        size += input_bytes(graph, i);
    }
    if (size > FV_LIMIT_TUNING_BYTES || !fv_scratch_reserve(r->stream, &r->memory, size) ||
        !(r->buffers = fv_plan_buffers(r->plan, r->memory.data, &r->planner->scratch)))
        return false;
    r->most_weight_bytes = r->plan->weights.bytes + FV_LIMIT_TUNING_BYTES - size;

    char *next = (char *)r->memory.data + r->plan->arena_bytes;
    for (int i = 0; i < graph->input_count; next += input_bytes(graph, i++))
        r->buffers[FV_FIRST_INPUT_BUFFER + i] = next;
    return true;
}

static fv_status record(const refiner *r, fv_program **out, fv_error *err)
{
    return r->stream->ops->record(r->stream, (const fv_step *const *)r->plan->steps,
                                  r->plan->step_count, r->buffers, false, out, err);
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median of a few launches, or NaN, which wins and loses against nothing. */
static double time_run(const refiner *r, fv_program *program)
{
    double times[MOST_LAUNCHES];
    if (r->stream->ops->time(r->stream, program, r->launches, times, NULL) != FV_OK)
        return NAN;
    qsort(times, (size_t)r->launches, sizeof *times, ascending);
    return times[r->launches / 2];
}

/* Steps change places by value, as other steps' `after` points at them. */
static void exchange(const group *g)
{
    for (member *m = g->members; m; m = m->next) {
        const fv_step leaving = *m->step;
        *m->step = m->spare;
        m->spare = leaving;
    }
}

/* Steps are prepared where they will stay, as a tactic's state may point at its step. */
static bool bring_in(const refiner *r, const group *g, int finalist)
{
    for (member *m = g->members; m; m = m->next) {
        m->spare = fv_step_unprepared(m->step);
        m->spare.workspace_offset = m->step->workspace_offset;
        m->spare.after = m->step->after;
        m->spare.after_count = m->step->after_count;
        fv_step_take(&m->spare, &g->finalists->at[finalist]);
    }
    exchange(g);

    fv_weights *weights = &r->plan->weights;
    for (const member *m = g->members; m; m = m->next) {
        if (fv_step_prepare(m->step, weights, NULL) != FV_OK ||
            m->step->workspace_size > m->workspace)
            return false;
        /* While there is room, losers' weights stay for the next tactic that packs alike. */
        if (weights->bytes > r->most_weight_bytes)
            fv_weights_trim(weights);
        if (weights->bytes > r->most_weight_bytes)
            return false;
    }
    return true;
}

/* The two take turns, as clocks drift. The challenger's steps are in the plan before and after. */
static bool outruns(const refiner *r, const group *g, fv_program *challenger)
{
    bool leads = true;
    for (int round = 0; round < ROUNDS && leads; round++) {
        const double seconds = time_run(r, challenger);
        exchange(g);
        leads = time_run(r, r->incumbent) - seconds > NOISE_SECONDS + NOISE_SHARE * seconds;
        exchange(g);
    }
    return leads;
}

/* Whether the plan as it stands beats the incumbent, whose place it then takes. */
static bool duel(refiner *r, const group *g)
{
    fv_program *challenger;
    if (record(r, &challenger, NULL) != FV_OK)
        return false;
    r->trials++;
    const bool wins = outruns(r, g, challenger);
    r->stream->ops->free_program(r->stream, wins ? r->incumbent : challenger);
    if (wins)
        r->incumbent = challenger;
    return wins;
}

static void try_finalist(refiner *r, group *g, int finalist)
{
    const fv_tactic_candidate *at = g->finalists->at;
    if (finalist >= g->finalists->count || finalist == g->chosen ||
        at[finalist].cost > at[0].cost * CLOSE_RATIO + g->slack)
        return;
    if (bring_in(r, g, finalist) && duel(r, g)) {
        g->chosen = finalist;
        r->swaps++;
    } else {
        exchange(g);
    }
    for (member *m = g->members; m; m = m->next)
        fv_step_release(&m->spare);
}

/* Every group has its first runner-up tried before any has its second. */
static void descend(refiner *r)
{
    for (int swaps = -1; swaps < r->swaps;) {
        swaps = r->swaps;
        for (int finalist = 0; finalist < FV_MAX_FINALISTS; finalist++)
            for (int i = 0; i < r->group_count && fv_now() < r->deadline; i++)
                try_finalist(r, &r->groups[i], finalist);
    }
}

static bool is_one_program(const fv_plan *plan)
{
    for (int i = 0; i < plan->step_count; i++)
        if (!plan->steps[i]->tactic)
            return false;
    return true;
}

/* False if the network cannot be timed. */
static bool search(refiner *r)
{
    const fv_tuning tuning = r->planner->options->tuning;
    const double patience = tuning == FV_TUNE_FULL ? FULL_SECONDS : FAST_SECONDS;
    r->deadline = fv_now() + patience;
    r->launches =
        (int)fmin(fmax(SAMPLE_SECONDS / r->critical_path, FEWEST_LAUNCHES), MOST_LAUNCHES);
    const double one_duel = 2 * ROUNDS * r->launches * r->critical_path;
    if (tuning == FV_TUNE_OFF || one_duel > patience || !is_one_program(r->plan) ||
        !borrow_memory(r) || record(r, &r->incumbent, NULL) != FV_OK)
        return false;

    fv_log(FV_LOG_PROGRESS, "tuning the whole network");
    const double before = time_run(r, r->incumbent);
    if (!isnan(before)) {
        descend(r);
        fv_log(FV_LOG_DEBUG, "refine before_us=%.2f after_us=%.2f trials=%d swaps=%d", before * 1e6,
               time_run(r, r->incumbent) * 1e6, r->trials, r->swaps);
    }
    r->stream->ops->free_program(r->stream, r->incumbent);
    return !isnan(before);
}

static void settle(const refiner *r, const group *g, bool was_timed)
{
    const fv_plan_options *options = r->planner->options;
    const fv_finalists choice = {fv_key_within(r->planner->network_key, g->finalists->problem),
                                 {g->finalists->at[g->chosen]},
                                 1};
    /* Even an untimed choice goes into engine files, which must give the same bits again. */
    if (was_timed)
        fv_records_add(options->records, &choice, options->tuning);
    else
        fv_records_pin(options->records, &choice);
    for (const member *m = g->members; m; m = m->next)
        fv_free_host_constants(r->planner, m->step);
}

fv_status fv_refine_tactics(fv_planner *planner, fv_error *err)
{
    refiner r = {.planner = planner, .plan = planner->plan, .stream = planner->options->stream};
    FV_TRY(form_groups(&r, err));
    const bool was_timed = r.group_count > 0 && search(&r);
    fv_buffer_free(&r.memory, planner->device);
    fv_weights_trim(&r.plan->weights);
    for (int i = 0; i < r.group_count; i++)
        settle(&r, &r.groups[i], was_timed);
    return FV_OK;
}

void fv_recall_refinement(const fv_planner *planner, fv_finalists *finalists)
{
    const fv_plan_options *options = planner->options;
    fv_finalists choice = {.problem = fv_key_within(planner->network_key, finalists->problem)};
    if (fv_records_find(options->records, options->tuning, finalists->at, finalists->count,
                        &choice)) {
        finalists->at[0] = choice.at[0];
        finalists->count = 1;
    }
}
