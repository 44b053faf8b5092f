/*
 * Ranges come first. If the network then drifts too far, each layer is tried alone in INT8, and the
 * fewest of the worst that bring the drift within its bound are kept in float.
 */
#include "engine/int8/calibrate.h"

#include <stdlib.h>

#include "base/log.h"
#include "engine/int8/drift.h"
#include "engine/int8/integers.h"
#include "engine/json.h"
#include "ops/integer_conv.h"

#define DEFAULT_METHOD FV_CALIBRATE_PERCENTILE
#define DEFAULT_MAX_DRIFT 0.05

/* Ranking layers takes a plan for each, and less evidence than the drift that is reported. */
enum {
    RANKING_SAMPLES = 1
};

typedef struct candidate {
    fv_layer_list entry;
    int place; /* in the network */
    double drift;
} candidate;

typedef struct calibrator {
    fv_model *model;
    fv_gauge gauge;
    const fv_layer_list *callers; /* the layers that stay in float in any case */
    candidate *candidates; /* those that can be integer ones; after ranking, the worst first */
    int count, kept;       /* the first `kept` stay in float */
    double max_drift, first_drift, drift;
} calibrator;

/* The candidates before `end` other than `except`, and the caller's layers. */
static const fv_layer_list *link_candidates(const calibrator *c, int end, int except)
{
    const fv_layer_list *list = c->callers;
    for (int i = 0; i < end; i++) {
        if (i != except) {
            c->candidates[i].entry.next = list;
            list = &c->candidates[i].entry;
        }
    }
    return list;
}

static fv_status measure(calibrator *c, int kept, fv_error *err)
{
    c->kept = kept;
    return fv_gauge_measure(&c->gauge, &c->model->choices.ranges, link_candidates(c, kept, -1),
                            FV_DRIFT_SAMPLES, &c->drift, err);
}

static fv_status list_candidates(calibrator *c, fv_error *err)
{
    const fv_graph *graph = c->gauge.context->runner.plan->graph;
    fv_arena *arena = &c->model->calibration;
    if (!(c->candidates = FV_ARENA_NEW(arena, candidate, (size_t)graph->node_count)))
        return fv_out_of_memory(err);
    FV_EACH_NODE(node, graph) {
        if (node->op != &fv_op_integer_conv)
            continue;
        const char *name = fv_arena_strdup(arena, node->name);
        if (!name)
            return fv_out_of_memory(err);
        c->candidates[c->count] = (candidate){{name}, c->count};
        c->count++;
    }
    if (c->count == 0)
        return fv_fail(err, FV_ERR_UNSUPPORTED, "no layer of this model can run in INT8");
    return FV_OK;
}

static int worst_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->drift == b->drift ? a->place - b->place : a->drift > b->drift ? -1 : 1;
}

static fv_status rank_candidates(calibrator *c, fv_error *err)
{
    for (int i = 0; i < c->count; i++) {
        fv_log(FV_LOG_PROGRESS, "calibrating: the drift of layer %d of %d", i + 1, c->count);
        FV_TRY(fv_gauge_measure(&c->gauge, &c->model->choices.ranges,
                                link_candidates(c, c->count, i), RANKING_SAMPLES,
                                &c->candidates[i].drift, err));
    }
    qsort(c->candidates, (size_t)c->count, sizeof(candidate), worst_first);
    return FV_OK;
}

static fv_status keep_the_worst(calibrator *c, fv_error *err)
{
    int too_few = 0, enough = c->count;
    while (enough - too_few > 1) {
        const int middle = (too_few + enough) / 2;
        fv_log(FV_LOG_PROGRESS, "calibrating: the drift with %d layers in float", middle);
        FV_TRY(measure(c, middle, err));
        *(c->drift <= c->max_drift ? &enough : &too_few) = middle;
    }
    if (enough == c->count)
        fv_log(FV_LOG_WARNING, "no layer can run in INT8 within a drift of %g", c->max_drift);
    return c->kept == enough ? FV_OK : measure(c, enough, err);
}

static fv_status bound_drift(calibrator *c, fv_error *err)
{
    fv_log(FV_LOG_PROGRESS, "calibrating: the drift of the whole network");
    FV_TRY(measure(c, 0, err));
    FV_TRY(list_candidates(c, err));
    c->first_drift = c->drift;
    if (c->drift <= c->max_drift)
        return FV_OK;
    FV_TRY(rank_candidates(c, err));
    return keep_the_worst(c, err);
}

static fv_status copy_layers(const fv_layer_list *list, fv_arena *arena, const char ***out,
                             size_t *count, fv_error *err)
{
    const char **names = *out = fv_layer_list_flatten(list, arena, count);
    bool is_whole = names;
    for (size_t i = 0; is_whole && i < *count; i++)
        is_whole = (names[i] = fv_arena_strdup(arena, names[i]));
    return is_whole ? FV_OK : fv_out_of_memory(err);
}

static fv_status record_choices(const calibrator *c, fv_error *err)
{
    fv_choices *choices = &c->model->choices;
    fv_arena *arena = &c->model->calibration;
    FV_TRY(copy_layers(c->gauge.context->engine->builder->fp32_layers, arena, &choices->fp32_layers,
                       &choices->fp32_layer_count, err));
    return copy_layers(link_candidates(c, c->kept, -1), arena, &choices->float_layers,
                       &choices->float_layer_count, err);
}

static void append_drift(json_t **list, const char *layer, double drift)
{
    fv_json_append(
        list, json_pack("{so so}", "layers", fv_json_text(layer), "drift", fv_json_number(drift)));
}

static json_t *describe_drift(const calibrator *c)
{
    json_t *heads = json_array(), *kept = json_array();
    for (const fv_head *head = c->gauge.heads; head; head = head->next)
        append_drift(&heads, head->layer, fv_head_drift(head));
    for (int i = 0; i < c->kept; i++)
        append_drift(&kept, c->candidates[i].entry.pattern, c->candidates[i].drift);
    return json_pack("{so so so si so so}", "drift", fv_json_number(c->drift), "max_drift",
                     fv_json_number(c->max_drift), "drift_with_none_kept",
                     fv_json_number(c->first_drift), "integer_layer_count", c->count - c->kept,
                     "kept", kept, "heads", heads);
}

static fv_status calibrate(calibrator *c, fv_calibration_method method, const fv_samples *samples,
                           char **json, fv_error *err)
{
    static const char *const methods[] = {"cache", "entropy", "percentile", "min-max"};
    fv_ranges *ranges = &c->model->choices.ranges;
    const fv_builder *builder = c->gauge.context->engine->builder;
    c->callers = builder->float_layers;
    if (samples->count > 0 && !fv_has_integer_kernels(builder->device))
        return fv_fail(err, FV_ERR_UNSUPPORTED, "%s (%s) has no INT8 kernels to measure drift with",
                       builder->device->id, builder->device->name);

    const char *source = methods[ranges->count ? 0 : method];
    if (ranges->count == 0)
        FV_TRY(fv_survey_ranges(c->gauge.context, samples, method, &c->model->calibration, ranges,
                                err));
    FV_TRY(fv_gauge_start(&c->gauge, samples, err));
    if (samples->count > 0)
        FV_TRY(bound_drift(c, err));
    FV_TRY(record_choices(c, err));
    if (!json)
        return FV_OK;
    json_t *report = json_pack("{ss sI sI}", "method", source, "samples",
                               (json_int_t)samples->count, "tensors", (json_int_t)ranges->count);
    if (samples->count > 0)
        fv_json_merge(&report, describe_drift(c));
    return fv_json_finish(report, json, err);
}

fv_status fv_calibrate(fv_model *model, const fv_engine_options *options,
                       const fv_calibration *calibration, const fv_samples *samples, char **json,
                       fv_error *err)
{
    calibrator c = {model, .max_drift = calibration->max_drift > 0 ? calibration->max_drift
                                                                   : DEFAULT_MAX_DRIFT};
    model->choices.precision =
        options->precision == FV_PRECISION_INT8 ? FV_PRECISION_INT8 : FV_PRECISION_AUTO;
    FV_TRY(fv_survey_open(model, options, &c.gauge.context, err));
    const fv_status status = calibrate(
        &c, calibration->method ? calibration->method : DEFAULT_METHOD, samples, json, err);
    fv_context_destroy(c.gauge.context);
    fv_arena_free(&c.gauge.memory);
    return status;
}
