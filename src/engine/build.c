/* From a model and input shapes to a plan, and the plans that an engine keeps. */
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/int8/integers.h"
#include "graph/model.h"
#include "passes/passes.h"

/* INT8 costs accuracy, and its estimates are the more hopeful, so it must promise this gain. */
#define LEAST_INT8_GAIN 1.25

static fv_status optimise_for_int8(fv_builder *builder, fv_graph *graph, fv_error *err)
{
    fv_names misfits = {0};
    FV_TRY(fv_optimise_for_int8(builder, graph, &misfits, err));
    if (misfits.count > 0 && !builder->has_announced_misfits && !builder->is_surveying) {
        fv_log(builder->may_prefer_float ? FV_LOG_INFO : FV_LOG_WARNING,
               "integer kernels need weights that were quantised to int8 with no zero point, so "
               "these layers run in float (%d in all): %s",
               misfits.count, fv_names_text(&misfits));
        builder->has_announced_misfits = true;
    }
    return FV_OK;
}

static fv_status make_plan(const fv_engine *engine, const fv_shape *shapes, bool is_int8,
                           fv_plan_options options, fv_plan **out, fv_error *err)
{
    fv_graph *graph;
    FV_TRY(fv_specialise(engine->builder->model->graph, shapes, &graph, err));
    fv_status status = engine->rewrite ? engine->rewrite(graph, err) : FV_OK;
    if (status == FV_OK)
        status = is_int8 || engine->builder->is_surveying
                     ? optimise_for_int8(engine->builder, graph, err)
                     : fv_optimise(graph, err);
    if (status != FV_OK) {
        fv_graph_release(graph);
        return status;
    }
    return fv_plan_create(graph, &options, out, err);
}

/*
 * Thin layers gain little from integers, and lose their fusions. Estimates decide and not timings,
 * so that a saved engine gives the same bits again.
 */
static fv_status weigh_integers(const fv_engine *engine, const fv_shape *shapes,
                                fv_plan_options options, bool *pay, fv_error *err)
{
    options.only_estimates = true;
    options.tuning = FV_TUNE_OFF;
    options.records = NULL;
    double seconds[2];
    for (int is_int8 = 0; is_int8 < 2; is_int8++) {
        fv_plan *plan;
        FV_TRY(make_plan(engine, shapes, is_int8, options, &plan, err));
        seconds[is_int8] = plan->estimated_seconds;
        fv_plan_release(plan);
    }
    *pay = seconds[false] >= LEAST_INT8_GAIN * seconds[true];
    if (!*pay && engine->builder->plans_made == 0)
        fv_log(FV_LOG_INFO,
               "INT8 would gain this network little on %s, so it runs in float; "
               "--precision int8 insists",
               engine->builder->device->id);
    return FV_OK;
}

static fv_status make_fastest_plan(const fv_engine *engine, const fv_shape *shapes,
                                   fv_plan_options options, fv_plan **out, fv_error *err)
{
    const fv_builder *builder = engine->builder;
    const double start = fv_now();
    bool is_int8 = builder->precision == FV_PRECISION_INT8;
    if (builder->may_prefer_float)
        FV_TRY(weigh_integers(engine, shapes, options, &is_int8, err));
    FV_TRY(make_plan(engine, shapes, is_int8, options, out, err));
    (*out)->is_int8 = is_int8;
    (*out)->build_seconds = fv_now() - start;
    return FV_OK;
}

/* One layer of the model may have become several nodes in a row. */
static void name_once(fv_names *names, const fv_node *node, const char **last)
{
    if (!*last || strcmp(*last, node->name) != 0)
        fv_names_add(names, node->name, node->type);
    *last = node->name;
}

/* Says nothing if the last plan had the same list, as those for other shapes mostly do. */
static void announce_host_layers(fv_builder *builder, const fv_plan *plan)
{
    fv_names names = {0};
    const char *last = NULL;
    for (int i = 0; i < plan->step_count; i++)
        if (!plan->steps[i]->tactic)
            name_once(&names, plan->steps[i]->nodes[0], &last);
    FV_EACH_NODE(node, plan->graph)
        if (fv_is_host_layer(node))
            name_once(&names, node, &last);
    const char *text = fv_names_text(&names);
    if (names.count == 0 || builder->is_surveying || strcmp(text, builder->announced.text) == 0)
        return;
    builder->announced = names;
    if (builder->device->is_host)
        fv_log(FV_LOG_INFO, "without a tuned kernel: %s", text);
    else
        fv_log(FV_LOG_WARNING, "falling back from %s to the CPU: %s", builder->device->id, text);
}

static bool serves(const fv_kept_plan *kept, const fv_engine *engine, const fv_shape *shapes)
{
    return kept->plan && kept->rewrite == engine->rewrite && fv_plan_takes(kept->plan, shapes);
}

/* Where every photo has its own size, timing kernels would take far longer than it could save. */
static fv_tuning tuning_for_next_plan(const fv_builder *builder)
{
    if (builder->tuning == FV_TUNE_FAST && builder->plans_made >= FV_LIMIT_PLANS)
        return FV_TUNE_OFF;
    return builder->tuning;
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
            .arithmetic = builder->arithmetic,
            .fp32_layers = builder->fp32_layers,
            .never_fuses = builder->is_surveying,
            .tuning = tuning_for_next_plan(builder),
            .records = &builder->records,
        };
        kept.rewrite = engine->rewrite;
        const fv_status status = make_fastest_plan(engine, shapes, options, &kept.plan, err);
        fv_records_save(&builder->records);
        FV_TRY(status);
        builder->plans_made++;
        announce_host_layers(builder, kept.plan);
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
    return make_plan(engine, shapes, false, options, out, err);
}
