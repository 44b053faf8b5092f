/* From a model and input shapes to a plan, and the plans that an engine keeps. */
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/engine.h"
#include "engine/names.h"
#include "graph/model.h"
#include "passes/passes.h"

static fv_status make_plan(const fv_engine *engine, const fv_shape *shapes,
                           const fv_plan_options *options, fv_plan **out, fv_error *err)
{
    const double start = fv_now();
    fv_graph *graph;
    FV_TRY(fv_specialise(engine->builder->model->graph, shapes, &graph, err));
    fv_status status = engine->rewrite ? engine->rewrite(graph, err) : FV_OK;
    if (status == FV_OK)
        status = fv_optimise(graph, err);
    if (status != FV_OK) {
        fv_graph_release(graph);
        return status;
    }
    FV_TRY(fv_plan_create(graph, options, out, err));
    (*out)->build_seconds = fv_now() - start;
    return FV_OK;
}

static void announce_host_layers(const fv_plan *plan, const fv_device *device)
{
    fv_names names = {0};
    for (int i = 0; i < plan->step_count; i++)
        if (!plan->steps[i]->tactic)
            fv_names_add(&names, plan->steps[i]->nodes[0]->name,
                         plan->steps[i]->nodes[0]->op->name);
    FV_EACH_NODE(node, plan->graph)
        if (fv_role_of(node) == FV_ROLE_TAIL)
            fv_names_add(&names, node->name, node->op->name);
    if (names.count > 0 && device->is_host)
        fv_log(FV_LOG_INFO, "without a tuned kernel: %s", fv_names_text(&names));
    else if (names.count > 0)
        fv_log(FV_LOG_WARNING, "falling back from %s to the CPU: %s", device->id,
               fv_names_text(&names));
}

static bool serves(const fv_kept_plan *kept, const fv_engine *engine, const fv_shape *shapes)
{
    return kept->plan && kept->rewrite == engine->rewrite && fv_plan_takes(kept->plan, shapes);
}

static fv_status find_or_make(fv_engine *engine, fv_stream *stream, const fv_shape *shapes,
                              fv_plan **out, fv_error *err)
{
    fv_builder *builder = engine->builder;
    int at = 0;
    while (at < FV_LIMIT_PLANS - 1 && !serves(&builder->plans[at], engine, shapes))
        at++;

    fv_kept_plan kept = builder->plans[at];
    if (!serves(&kept, engine, shapes)) {
        /* The oldest goes first, so that its weights make room for the new ones. */
        fv_plan_release(kept.plan);
        builder->plans[at].plan = NULL;
        const fv_plan_options options = {
            .stream = stream,
            .arithmetic = builder->precision == FV_PRECISION_FP16 ? FV_F16 : FV_F32,
            .fp32_layers = builder->fp32_layers,
            .tuning = builder->tuning,
            .records = &builder->records,
        };
        kept.rewrite = engine->rewrite;
        const fv_status status = make_plan(engine, shapes, &options, &kept.plan, err);
        fv_records_save(&builder->records);
        FV_TRY(status);
        announce_host_layers(kept.plan, builder->device);
    }
    memmove(&builder->plans[1], &builder->plans[0], (size_t)at * sizeof kept);
    builder->plans[0] = kept;
    *out = fv_plan_retain(kept.plan);
    return FV_OK;
}

fv_status fv_engine_plan(fv_engine *engine, fv_stream *stream, const fv_shape *shapes,
                         fv_plan **out, fv_error *err)
{
    pthread_mutex_lock(&engine->builder->lock);
    const fv_status status = find_or_make(engine, stream, shapes, out, err);
    pthread_mutex_unlock(&engine->builder->lock);
    return status;
}

fv_status fv_engine_plan_in_fp32(fv_engine *engine, fv_stream *stream, const fv_shape *shapes,
                                 fv_plan **out, fv_error *err)
{
    const fv_plan_options options = {.stream = stream, .arithmetic = FV_F32, .tuning = FV_TUNE_OFF};
    return make_plan(engine, shapes, &options, out, err);
}
