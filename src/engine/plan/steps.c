/*
 * Nodes become steps. Each node has at most one successor that it could be fused with, so the
 * graph falls into separate chains, and dynamic programming finds the fastest way to cut each.
 */
#include <stdlib.h>

#include "base/arith.h"
#include "base/limits.h"
#include "engine/tune/tuner.h"

/* Smaller constants may be parameters, which a tactic is free to read at any time. */
#define LEAST_BYTES_TO_FREE 4096
/* A fused step is not offered if its estimate is this far above that of its nodes apart. */
#define HOPELESS_RATIO 2.5
/* On the CPU it must promise a gain: timing is slow there, and noisier than a small difference. */
#define HOST_HOPELESS_RATIO 0.98

/* One node of a chain, and the steps that could end with it. */
typedef struct link {
    const fv_node *node;
    fv_step options[FV_MAX_FUSED]; /* of 1, 2, ... nodes; `node_count` is 0 if none is offered */
    fv_finalists finalists[FV_MAX_FUSED];
    bool is_contested; /* some fused step would cover it */
    double total;      /* the least time for the chain up to here */
    int best;          /* the option that achieves it */
} link;

typedef struct maker {
    fv_planner *planner;
    fv_tuner tuner;
    fv_step **ending_at; /* by node id */
    bool *is_taken;      /* by node id */
} maker;

static const fv_node *successor(const fv_planner *planner, const fv_node *node)
{
    const fv_value *output = node->outputs[0];
    const fv_node *next = fv_value_sole_reader(output);
    const bool joins = !planner->options->never_fuses && node->output_count == 1 && next &&
                       next->inputs[0] == output && fv_role_of(next) == FV_ROLE_STEP &&
                       fv_step_of(planner, next).arithmetic == fv_step_of(planner, node).arithmetic;
    return joins ? next : NULL;
}

static void list_options(const maker *m, link *chain, int end)
{
    chain[end].options[0] = fv_step_of(m->planner, chain[end].node);
    for (int length = 2; length <= fv_min(FV_MAX_FUSED, end + 1); length++) {
        link *first = &chain[end + 1 - length];
        fv_step fused = first->options[0];
        for (; fused.node_count < length; fused.node_count++)
            fused.nodes[fused.node_count] = first[fused.node_count].node;
        const double cost = fv_least_cost(&fused);
        if (cost == FV_UNFIT)
            continue;
        double apart = 0;
        for (int i = 0; i < length; i++)
            apart += fv_least_cost(&first[i].options[0]);
        if (cost > apart * (fused.device->is_host ? HOST_HOPELESS_RATIO : HOPELESS_RATIO))
            continue;
        chain[end].options[length - 1] = fused;
        for (int i = 0; i < length; i++)
            first[i].is_contested = true;
    }
}

static fv_status weigh_options(maker *m, link *chain, int end, fv_error *err)
{
    link *last = &chain[end];
    last->total = INFINITY;
    for (int i = 0; i < FV_MAX_FUSED; i++) {
        if (last->options[i].node_count == 0)
            continue;
        /* A fusion that fails only leaves its nodes apart. */
        const fv_status status = fv_tuner_choose(&m->tuner, &last->options[i], last->is_contested,
                                                 &last->finalists[i], i == 0 ? err : NULL);
        if (status != FV_OK && i == 0)
            return status;
        const double total =
            last->finalists[i].at[0].cost + (end > i ? chain[end - i - 1].total : 0);
        if (status == FV_OK && total < last->total) {
            last->total = total;
            last->best = i;
        }
    }
    return FV_OK;
}

/* Lets go of weights as soon as the device has them, which keeps the peak of memory low. */
void fv_free_host_constants(fv_planner *planner, const fv_step *step)
{
    if (!step->tactic || (step->device->is_host && !step->tactic->packs_constants))
        return;
    for (int n = 0; n < step->node_count; n++) {
        for (int i = 0; i < step->nodes[n]->input_count; i++) {
            fv_value *input = step->nodes[n]->inputs[i];
            if (!input || !input->blob || ++planner->packed_uses[input->id] < input->use_count ||
                fv_shape_bytes(&input->shape, input->dtype) < LEAST_BYTES_TO_FREE)
                continue;
            fv_blob_release(input->blob);
            input->blob = NULL;
            input->data = input; /* anything but NULL: it is still a constant */
        }
    }
}

static fv_status adopt(maker *m, const link *last, fv_error *err)
{
    fv_plan *plan = m->planner->plan;
    plan->estimated_seconds += last->finalists[last->best].at[0].cost;
    if (m->planner->options->only_estimates)
        return FV_OK;
    fv_step *step = FV_ARENA_NEW(&plan->memory, fv_step, 1);
    if (!step)
        return fv_out_of_memory(err);
    *step = fv_step_unprepared(&last->options[last->best]);
    fv_finalists *finalists = &m->planner->finalists[last->node->id];
    *finalists = last->finalists[last->best];
    if (finalists->count > 1) {
        fv_recall_refinement(m->planner, finalists);
        fv_step_take(step, &finalists->at[0]);
    }
    FV_TRY(fv_tuner_prepare(&m->tuner, step, err));
    plan->steps[plan->step_count++] = m->ending_at[fv_step_last(step)->id] = step;
    /* A stand-in for a winner that failed stays. Other runners-up will have weights to pack. */
    if (step->tactic != finalists->at[0].tactic)
        finalists->count = 0;
    if (finalists->count <= 1)
        fv_free_host_constants(m->planner, step);
    /* Layers may share their weights in the file, but each packs its own. */
    return fv_limit_check(&fv_limit_arena_bytes, (int64_t)plan->weights.bytes, err,
                          "the memory of the packed weights, up to %s,", last->node->name);
}

static fv_status cut_chain(maker *m, link *chain, int length, fv_error *err)
{
    for (int i = 0; i < length; i++)
        list_options(m, chain, i);
    for (int i = 0; i < length; i++)
        FV_TRY(weigh_options(m, chain, i, err));
    for (int i = length - 1; i >= 0; i -= chain[i].best + 1)
        FV_TRY(adopt(m, &chain[i], err));
    return FV_OK;
}

static fv_status take_chain(maker *m, const fv_node *first, fv_error *err)
{
    int length = 0;
    for (const fv_node *node = first; node; node = successor(m->planner, node))
        length++;
    link *chain = calloc((size_t)length, sizeof *chain);
    if (!chain)
        return fv_out_of_memory(err);
    for (int i = 0; i < length; i++) {
        chain[i].node = i == 0 ? first : successor(m->planner, chain[i - 1].node);
        m->is_taken[chain[i].node->id] = true;
    }
    const fv_status status = cut_chain(m, chain, length, err);

    for (int i = 0; i < length; i++)
        for (int option = 0; option < FV_MAX_FUSED; option++)
            fv_step_release(&chain[i].options[option]);
    fv_weights_trim(&m->planner->plan->weights);
    free(chain);
    return status;
}

static fv_status take_all(maker *m, fv_error *err)
{
    FV_EACH_NODE(node, m->planner->graph)
        if (fv_role_of(node) == FV_ROLE_STEP && !m->is_taken[node->id])
            FV_TRY(take_chain(m, node, err));

    /* A step runs in the place of its last node, by when all its inputs are made. */
    fv_step **next = m->planner->plan->steps;
    FV_EACH_NODE(node, m->planner->graph)
        if (m->ending_at[node->id])
            *next++ = m->ending_at[node->id];
    return FV_OK;
}

fv_status fv_make_steps(fv_planner *planner, fv_error *err)
{
    const fv_graph *graph = planner->graph;
    int count = 0;
    FV_EACH_NODE(node, graph)
        count += fv_role_of(node) == FV_ROLE_STEP;

    maker m = {
        .planner = planner,
        .ending_at = FV_ARENA_NEW(&planner->scratch, fv_step *, (size_t)graph->node_count),
        .is_taken = FV_ARENA_NEW(&planner->scratch, bool, (size_t)graph->node_count),
    };
    planner->network_key = fv_network_key(graph);
    planner->finalists = FV_ARENA_NEW(&planner->scratch, fv_finalists, (size_t)graph->node_count);
    planner->packed_uses = FV_ARENA_NEW(&planner->scratch, int, (size_t)graph->value_count);
    planner->plan->steps = FV_ARENA_NEW(&planner->plan->memory, fv_step *, (size_t)count);
    if (!m.ending_at || !m.is_taken || !planner->finalists || !planner->packed_uses ||
        !planner->plan->steps)
        return fv_out_of_memory(err);

    FV_TRY(fv_tuner_start(&m.tuner, planner, count, err));
    const fv_status status = take_all(&m, err);
    fv_tuner_finish(&m.tuner);
    return status;
}
