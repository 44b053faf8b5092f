#include "engine/int8/survey.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/log.h"
#include "engine/int8/histogram.h"

fv_status fv_survey_open(const fv_model *model, const fv_engine_options *options, fv_context **out,
                         fv_error *err)
{
    fv_engine_options ours = *options;
    ours.precision = FV_PRECISION_FP32;
    ours.tuning = FV_TUNE_OFF;
    fv_engine *engine;
    FV_TRY(fv_engine_create(model, &ours, &engine, err));
    engine->builder->is_surveying = true;
    const fv_status status = fv_context_create(engine, out, err);
    fv_engine_destroy(engine);
    return status;
}

typedef struct tally {
    const char *tensor;
    fv_histogram histogram;
    struct tally *next;
} tally;

typedef struct survey {
    void (*take)(fv_histogram *histogram, const float *values, int64_t count);
    json_t *by_name; /* the addresses of tallies */
    tally *tallies;
    fv_arena memory;
} survey;

static tally *tally_for(survey *s, const char *tensor)
{
    const json_t *known = json_object_get(s->by_name, tensor);
    if (known)
        return (tally *)(intptr_t)json_integer_value(known); // NOLINT(performance-no-int-to-ptr)
    tally *made = FV_ARENA_NEW(&s->memory, tally, 1);
    if (!made || !(made->tensor = fv_arena_strdup(&s->memory, tensor)) ||
        json_object_set_new_nocheck(s->by_name, tensor, json_integer((intptr_t)made)))
        return NULL;
    made->next = s->tallies;
    return s->tallies = made;
}

static fv_status observe(survey *s, fv_runner *runner, const fv_value *value, fv_error *err)
{
    if (!value->name || value->view.dtype != FV_F32 || !fv_value_has_shape(value) ||
        fv_shape_count(&value->shape) == 0)
        return FV_OK;
    tally *t = tally_for(s, value->name);
    if (!t)
        return fv_out_of_memory(err);
    fv_glimpse seen;
    FV_TRY(fv_runner_peek(runner, value, &seen, err));

    fv_shape rows = value->shape;
    fv_views_coalesce(&rows, &seen.view, 1);
    const int64_t length = seen.view.strides[rows.rank - 1] == 1 ? rows.dims[--rows.rank] : 1;
    int64_t index[FV_MAX_RANK] = {0};
    do {
        s->take(&t->histogram,
                (const float *)seen.data + fv_view_locate(&seen.view, rows.rank, index), length);
    } while (fv_shape_next(&rows, index));
    return FV_OK;
}

/* Inside a network, infinities may be masks. In an input they would cost every tensor its range. */
static fv_status observe_input(survey *s, fv_runner *runner, int index, size_t sample,
                               fv_error *err)
{
    const fv_value *input = runner->plan->graph->inputs[index].value;
    FV_TRY(observe(s, runner, input, err));
    const tally *t = input->name ? tally_for(s, input->name) : NULL;
    if (t && t->histogram.has_non_finite)
        return fv_fail(err, FV_ERR_ARGUMENT, "sample %zu has a value that is not finite in %s",
                       sample + 1, input->name);
    return FV_OK;
}

static fv_status observe_outputs(void *user, fv_runner *runner, const fv_node *node,
                                 const fv_step *step, fv_error *err)
{
    (void)step;
    for (int i = 0; i < node->output_count; i++)
        FV_TRY(observe(user, runner, node->outputs[i], err));
    return FV_OK;
}

static fv_status show_samples(survey *s, fv_context *context, const fv_samples *samples,
                              const char *aim, fv_error *err)
{
    for (size_t i = 0; i < samples->count; i++) {
        fv_log(FV_LOG_PROGRESS, "calibrating: %s, sample %zu of %zu", aim, i + 1, samples->count);
        FV_TRY(samples->load(samples->user, i, context, err));
        fv_runner *runner = &context->runner;
        for (int input = 0; input < context->input_count; input++)
            FV_TRY(observe_input(s, runner, input, i, err));
        FV_TRY(fv_runner_walk(runner, observe_outputs, s, err));
    }
    return FV_OK;
}

/* The ranges would be those of the biases, and the same samples would show no drift. */
static fv_status refuse_zeros(survey *s, const fv_graph *graph, fv_error *err)
{
    for (int i = 0; i < graph->input_count; i++) {
        const fv_value *input = graph->inputs[i].value;
        const tally *t = input->name && input->dtype == FV_F32 ? tally_for(s, input->name) : NULL;
        if (!t || t->histogram.low < t->histogram.high)
            return FV_OK;
    }
    return fv_fail(err, FV_ERR_ARGUMENT, "the samples hold nothing but zeros");
}

static fv_status list_ranges(const survey *s, fv_calibration_method method, fv_arena *arena,
                             fv_ranges *out, fv_error *err)
{
    *out = (fv_ranges){FV_ARENA_NEW(arena, fv_range, json_object_size(s->by_name))};
    if (!out->at)
        return fv_out_of_memory(err);
    for (const tally *t = s->tallies; t; t = t->next) {
        if (t->histogram.has_non_finite)
            continue;
        fv_range *range = &out->at[out->count++];
        if (!(range->tensor = fv_arena_strdup(arena, t->tensor)))
            return fv_out_of_memory(err);
        fv_histogram_choose(&t->histogram, method, range);
    }
    fv_ranges_sort(out);
    return FV_OK;
}

fv_status fv_survey_ranges(fv_context *context, const fv_samples *samples,
                           fv_calibration_method method, fv_arena *arena, fv_ranges *out,
                           fv_error *err)
{
    survey s = {fv_histogram_widen, json_object()};
    fv_status status = show_samples(&s, context, samples, "extremes", err);
    if (status == FV_OK)
        status = refuse_zeros(&s, context->runner.plan->graph, err);
    s.take = fv_histogram_fill;
    if (status == FV_OK && method != FV_CALIBRATE_MIN_MAX)
        status = show_samples(&s, context, samples, "histograms", err);
    if (status == FV_OK)
        status = list_ranges(&s, method, arena, out, err);
    json_decref(s.by_name);
    fv_arena_free(&s.memory);
    return status;
}

/* One image shows as much as a batch, where the model takes one. */
static fv_status load_noise(void *user, size_t index, fv_context *context, fv_error *err)
{
    (void)index;
    const fv_graph *specialised = user, *read = fv_engine_model(context->engine)->graph;
    for (int i = 0; i < context->input_count; i++) {
        const fv_binding *input = &read->inputs[i];
        context->shapes[i] = specialised->inputs[i].value->shape;
        if (context->input_count == 1 && input->port.shape.rank == 4 &&
            (input->port.shape.dims[0] <= 1 || input->is_resizable))
            context->shapes[i].dims[0] = 1;
    }
    FV_TRY(fv_context_prepare(context, context->shapes, (size_t)context->input_count, err));
    return fv_context_load_noise(context, err);
}

fv_status fv_ranges_of_noise(const fv_model *model, const fv_graph *specialised, fv_arena *arena,
                             fv_ranges *out, fv_error *err)
{
    fv_context *context;
    FV_TRY(fv_survey_open(model, &(fv_engine_options){sizeof(fv_engine_options), "cpu"}, &context,
                          err));
    const fv_samples noise = {1, load_noise, (void *)specialised};
    const fv_status status =
        fv_survey_ranges(context, &noise, FV_CALIBRATE_MIN_MAX, arena, out, err);
    fv_context_destroy(context);
    return status;
}
