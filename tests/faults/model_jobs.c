#include "faults/model_jobs.h"

#include <stdlib.h>

#include "base/arith.h"
#include "cpu/cpu.h"
#include "engine/mock.h"
#include "fovea/fovea.h"

/* A tactic that finds no memory gives way to one that rounds otherwise. */
#define FLOAT_TOLERANCE 5e-3
#define INT8_TOLERANCE 0.25 /* against the float model, as in fv_context_verify() */

static fv_status open_context(const subject *s, const fv_model *model, fv_precision precision,
                              fv_tuning tuning, fv_context **out, fv_error *err)
{
    *out = NULL;
    fv_device *device = NULL;
    if (!s->tactics)
        FV_TRY(fv_cpu_open(1, &device, err));
    else if (!(device = mock_open(s->tactics)))
        return fv_out_of_memory(err);
    const fv_engine_options options = {sizeof options, .precision = precision, .tuning = tuning};
    fv_engine *engine;
    FV_TRY(fv_engine_create_on(device, model, &options, &engine, err));
    const fv_status status = fv_context_create(engine, out, err);
    fv_engine_destroy(engine);
    return status;
}

static void assert_close(const fv_tensor *got, const fv_tensor *expected, double tolerance)
{
    assert_true(got->dtype == expected->dtype && fv_shape_equal(&got->shape, &expected->shape));
    double error = 0, size = 0;
    for (int64_t i = 0; i < fv_shape_count(&got->shape); i++) {
        const double a = fv_load_real(got->data, got->dtype, i);
        const double b = fv_load_real(expected->data, expected->dtype, i);
        error += a == b || (isnan(a) && isnan(b)) ? 0 : (a - b) * (a - b);
        size += isfinite(b) ? b * b : 0;
    }
    assert_true(error <= tolerance * tolerance * size);
}

static fv_status run_and_check(const subject *s, fv_context *context, fv_error *err)
{
    FV_TRY(fv_context_run(context, s->inputs, (size_t)context->input_count, err));
    const bool is_calibrated = context->runner.plan->is_int8 && !s->context->runner.plan->is_int8;
    for (int i = 0; i < context->output_count; i++) {
        fv_tensor output;
        FV_TRY(fv_context_output(context, (size_t)i, FV_MEMORY_HOST, &output, err));
        assert_close(&output, &s->expected[i], is_calibrated ? INT8_TOLERANCE : FLOAT_TOLERANCE);
    }
    return FV_OK;
}

/* Only one allocation fails, so after a failure all must go well. */
static fv_status recover(const subject *s, fv_context *context, fv_status status)
{
    if (status != FV_OK)
        assert_ok(run_and_check(s, context, &err));
    return status;
}

static fv_status build_and_run(const subject *s, const fv_model *model, fv_precision precision,
                               fv_tuning tuning, fv_error *err)
{
    fv_context *context;
    FV_TRY(open_context(s, model, precision, tuning, &context, err));
    const fv_status status = recover(s, context, run_and_check(s, context, err));
    fv_context_destroy(context);
    return status;
}

/* A report that is there must be whole. */
static fv_status take_report(fv_status status, char **text)
{
    assert_true(status == FV_OK ? *text && (*text)[strlen(*text) - 1] == '}' : !*text);
    fv_free(*text);
    return status;
}

static fv_status load(void *user, fv_error *err)
{
    const subject *s = user;
    fv_model *model;
    FV_TRY(fv_model_load(s->path, NULL, &model, err));
    char *json;
    fv_status status = take_report(fv_model_inspect(model, &json, err), &json);
    assert_int_equal(model->graph->node_count, s->model->graph->node_count);
    assert_int_equal(model->graph->value_count, s->model->graph->value_count);
    fv_model_destroy(model);
    return status;
}

static fv_status run(void *user, fv_error *err)
{
    const subject *s = user;
    return build_and_run(s, s->model, s->precision, FV_TUNE_OFF, err);
}

static fv_status tune(void *user, fv_error *err)
{
    const subject *s = user;
    FV_TRY(fv_cache_clear(err));
    FV_TRY(build_and_run(s, s->model, s->precision, FV_TUNE_FAST, err));
    FV_TRY(build_and_run(s, s->model, s->precision, FV_TUNE_FAST, err));
    char *json;
    return take_report(fv_cache_inspect(&json, err), &json);
}

static fv_status save(void *user, fv_error *err)
{
    const subject *s = user;
    void *bytes;
    size_t size;
    FV_TRY(fv_engine_save_memory(s->context->engine, NULL, &bytes, &size, err));
    fv_model *model;
    fv_status status = fv_model_load_memory(bytes, size, NULL, &model, err);
    fv_free(bytes);
    if (status == FV_OK)
        status = build_and_run(s, model, s->precision, FV_TUNE_OFF, err);
    fv_model_destroy(model);
    return status;
}

static fv_status calibrate(void *user, fv_error *err)
{
    const subject *s = user;
    const fv_engine_options engine = {sizeof engine, "cpu", 1, FV_PRECISION_INT8};
    const fv_task_options options = {sizeof options, .engine = &engine};
    /* So tight a bound has the layers ranked. */
    const fv_calibration calibration = {sizeof calibration, .samples = s->inputs, .sample_count = 1,
                                        .max_drift = 0.008};
    fv_model *model;
    char *json;
    FV_TRY(take_report(fv_model_calibrate(s->model, &options, &calibration, &model, &json, err),
                       &json));
    const fv_status status = build_and_run(s, model, FV_PRECISION_INT8, FV_TUNE_OFF, err);
    fv_model_destroy(model);
    return status;
}

static fv_status make_reports(const subject *s, fv_context *context, fv_error *err)
{
    char *text;
    FV_TRY(take_report(fv_context_inspect(context, FV_REPORT_JSON, &text, err), &text));
    FV_TRY(take_report(fv_context_inspect(context, FV_REPORT_GRAPHVIZ, &text, err), &text));
    const fv_bench_options once = {sizeof once, -1, -1, 1, true};
    FV_TRY(take_report(fv_context_bench(context, &once, &text, err), &text));
    const fv_status status =
        fv_context_verify(context, s->inputs, (size_t)context->input_count, &text, err);
    assert_true(status != FV_OK || strstr(text, "\"first_drift\": null"));
    FV_TRY(take_report(status, &text));

    fv_snapshot *snapshot;
    FV_TRY(fv_context_snapshot(context, &snapshot, err));
    fv_snapshot_destroy(snapshot);
    return FV_OK;
}

static fv_status report(void *user, fv_error *err)
{
    const subject *s = user;
    fv_context *context;
    FV_TRY(fv_context_create(s->context->engine, &context, err));
    const fv_status status = recover(s, context, make_reports(s, context, err));
    fv_context_destroy(context);
    return status;
}

static fv_status run_unharmed(subject *s, fv_error *err)
{
    FV_TRY(open_context(s, s->model, s->precision, FV_TUNE_OFF, &s->context, err));
    FV_TRY(fv_context_load_noise(s->context, err));
    FV_TRY(fv_context_fetch_inputs(s->context, &s->memory, &s->inputs, err));
    FV_TRY(fv_context_run(s->context, s->inputs, (size_t)s->context->input_count, err));
    s->expected = FV_ARENA_NEW(&s->memory, fv_tensor, (size_t)s->context->output_count);
    for (int i = 0; i < s->context->output_count; i++)
        FV_TRY(fv_context_output(s->context, (size_t)i, FV_MEMORY_HOST, &s->expected[i], err));
    return FV_OK;
}

long fail_model_jobs(subject *s, const char *names)
{
    static const struct {
        const char *name;
        fault_job *job;
    } jobs[] = {{"load", load}, {"run", run},       {"tune", tune},
                {"save", save}, {"report", report}, {"calibrate", calibrate}};
    assert_ok(run_unharmed(s, &err));
    long count = 0;
    for (size_t i = 0; i < FV_COUNT(jobs); i++)
        if (strstr(names, jobs[i].name))
            count += fail_each_allocation(jobs[i].job, s);
    fv_context_destroy(s->context);
    fv_arena_free(&s->memory);
    assert_true(count > 0);
    return count;
}
