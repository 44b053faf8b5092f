/* Timing whole inferences, and each step of one. */
#include <stdlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/options.h"
#include "engine/report/report.h"
#include "engine/tune/tuner.h"
#include "fovea/report.h"

enum {
    LARGEST_BATCH = 256,  /* of launches that go to the stream together */
    ENOUGH_RUNS = 100000, /* ends the timing early, unless more were asked for */
    PROFILE_PASSES = 5,
};

typedef struct samples {
    double *seconds;
    int count;
} samples;

static fv_status time_runs(fv_context *context, int count, double *seconds, fv_error *err)
{
    fv_runner *runner = &context->runner;
    fv_stream *stream = runner->stream;
    bool is_one_program = runner->plan->step_count > 0 && !runner->plan->has_tail;
    for (int i = 0; i < runner->plan->step_count; i++)
        is_one_program &= runner->plan->steps[i]->tactic != NULL;
    if (is_one_program)
        return stream->ops->time(stream, runner->programs[0], count, seconds, err);

    for (int i = 0; i < count; i++) {
        const double start = fv_now();
        FV_TRY(fv_runner_launch(runner, err));
        FV_TRY(stream->ops->wait(stream, err));
        seconds[i] = fv_now() - start;
    }
    return FV_OK;
}

/* Times at least `runs`, and for at least `duration`. The caller frees the samples. */
static fv_status collect(fv_context *context, int runs, double duration, samples *out,
                         fv_error *err)
{
    const int most = (int)fv_max(runs, ENOUGH_RUNS);
    if (!(out->seconds = malloc((size_t)most * sizeof *out->seconds)))
        return fv_out_of_memory(err);
    const double start = fv_now();
    for (double spent = 0; out->count < runs || (spent < duration && out->count < most);) {
        const double fitting = out->count > 0 ? (duration - spent) * out->count / spent : 1;
        const int wanted = (int)fmin(fmax(fitting, runs - out->count), LARGEST_BATCH);
        const int batch = (int)fv_clamp(wanted, 1, most - out->count);
        FV_TRY(time_runs(context, batch, out->seconds + out->count, err));
        out->count += batch;
        spent = fv_now() - start;
    }
    return FV_OK;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* By nearest rank, of sorted samples. */
static double percentile_ms(const samples *sorted, int percent)
{
    return 1e3 * sorted->seconds[fv_max(fv_div_up((int64_t)sorted->count * percent, 100) - 1, 0)];
}

static json_t *summarise(samples *times)
{
    json_t *in_order = json_array();
    double total = 0;
    for (int i = 0; i < times->count; i++) {
        fv_json_append(&in_order, json_real(1e3 * times->seconds[i]));
        total += times->seconds[i];
    }
    qsort(times->seconds, (size_t)times->count, sizeof(double), ascending);
    return json_pack("{si sf sf sf sf sf sf sf so}", "runs", times->count, "min_ms",
                     percentile_ms(times, 0), "mean_ms", 1e3 * total / times->count, "median_ms",
                     percentile_ms(times, 50), "p90_ms", percentile_ms(times, 90), "p95_ms",
                     percentile_ms(times, 95), "p99_ms", percentile_ms(times, 99), "max_ms",
                     percentile_ms(times, 100), "times_ms", in_order);
}

static fv_status time_alone(fv_runner *runner, const fv_step *step, double *seconds, fv_error *err)
{
    /* The CPU runs it once, so that it finds the caches as a whole run leaves them. */
    if (step->tactic)
        return fv_time_step(runner->stream, step, runner->buffers,
                            step->device->is_host ? INFINITY : 0, seconds, err);
    const double start = fv_now();
    FV_TRY(fv_run_reference(runner, step->nodes[0], err));
    *seconds = fv_now() - start;
    return FV_OK;
}

/* No kernel can beat the device's arithmetic or its memory. Winograd can seem to. */
static double floor_of(const fv_step *step)
{
    const fv_device *device = step->device;
    const double rate = step->arithmetic == FV_F16 ? device->fp16_flops : device->fp32_flops;
    return fmax(fv_step_flops(step) / rate, fv_step_bytes(step) / device->bytes_per_second);
}

static json_t *describe_timed_step(const fv_step *step, double seconds)
{
    json_t *entry = fv_describe_step(step);
    fv_json_merge(&entry,
                  json_pack("{sf so so so}", "ms", 1e3 * seconds, "tflops",
                            fv_json_number(1e-12 * fv_step_flops(step) / seconds), "gb_per_s",
                            fv_json_number(1e-9 * fv_step_bytes(step) / seconds), "floor_share",
                            fv_json_number(floor_of(step) / seconds)));
    return entry;
}

/* `times` has a row of passes for each step. The trace shows the steps end to end. */
static json_t *describe_profile(const fv_plan *plan, double *times)
{
    json_t *steps = json_array(), *events = json_array();
    double clock = 0;
    for (int i = 0; i < plan->step_count; i++, times += PROFILE_PASSES) {
        const fv_step *step = plan->steps[i];
        qsort(times, PROFILE_PASSES, sizeof *times, ascending);
        const double seconds = times[PROFILE_PASSES / 2];
        fv_json_append(&steps, describe_timed_step(step, seconds));
        fv_json_append(&events,
                       json_pack("{so ss ss sf sf si si so}", "name", fv_describe_layers(step),
                                 "cat", step->nodes[0]->op->name, "ph", "X", "ts", clock, "dur",
                                 floor(1e9 * seconds) / 1e3, "pid", 1, "tid", 1, "args",
                                 describe_timed_step(step, seconds)));
        /* Whole microseconds, as rounding must not make a step start within the last. */
        clock += ceil(1e6 * seconds);
    }
    return json_pack("{so so}", "steps", steps, "traceEvents", events);
}

/* Each pass takes the steps in order, so that each finds its real inputs in the arena. */
static fv_status profile(fv_runner *runner, json_t **report, fv_error *err)
{
    const fv_plan *plan = runner->plan;
    double *times = calloc((size_t)plan->step_count + 1, PROFILE_PASSES * sizeof *times);
    if (!times)
        return fv_out_of_memory(err);
    fv_status status = FV_OK;
    for (int pass = 0; pass < PROFILE_PASSES; pass++)
        for (int i = 0; i < plan->step_count && status == FV_OK; i++)
            status = time_alone(runner, plan->steps[i], &times[i * PROFILE_PASSES + pass], err);
    if (status == FV_OK)
        fv_json_merge(report, describe_profile(plan, times));
    free(times);
    return status;
}

static fv_status read_options(const fv_bench_options *given, fv_bench_options *options,
                              fv_error *err)
{
    FV_TRY(fv_options_read(given, options, sizeof *options, err));
    if (options->runs < 0 || options->runs > FV_LIMIT_BENCH_RUNS)
        return fv_fail(err, FV_ERR_ARGUMENT, "cannot time %d runs; the most is %d", options->runs,
                       FV_LIMIT_BENCH_RUNS);
    if (!isfinite(options->seconds) || !isfinite(options->warmup_seconds))
        return fv_fail(err, FV_ERR_ARGUMENT, "cannot warm up for %g s and time for %g s",
                       options->warmup_seconds, options->seconds);
    options->warmup_seconds = options->warmup_seconds == 0 ? 0.2 : options->warmup_seconds;
    options->seconds = options->seconds == 0 ? 1 : options->seconds;
    options->runs = options->runs == 0 ? 10 : options->runs;
    return FV_OK;
}

/* If FP16 overflows on the noise, what is timed afterwards is the mended plan. */
static fv_status run_first(fv_context *context, double *seconds, fv_error *err)
{
    FV_TRY(fv_context_load_noise(context, err));
    const double start = fv_now();
    FV_TRY(fv_context_launch(context, err));
    FV_TRY(context->runner.stream->ops->wait(context->runner.stream, err));
    *seconds = fv_now() - start;
    bool ran_again;
    return fv_context_check(context, false, &ran_again, err);
}

fv_status fv_context_bench(fv_context *context, const fv_bench_options *options, char **json,
                           fv_error *err)
{
    *json = NULL;
    fv_bench_options ours;
    double first;
    FV_TRY(read_options(options, &ours, err));
    FV_TRY(run_first(context, &first, err));

    samples warmup = {0}, times = {0};
    fv_status status = collect(context, 0, ours.warmup_seconds, &warmup, err);
    if (status == FV_OK)
        status = collect(context, ours.runs, ours.seconds, &times, err);
    json_t *report = fv_describe_plan(context);
    fv_json_merge(&report, json_pack("{sf sf}", "build_s", context->runner.plan->build_seconds,
                                     "first_ms", 1e3 * first));
    if (status == FV_OK)
        fv_json_merge(&report, summarise(&times));
    free(warmup.seconds);
    free(times.seconds);

    if (status == FV_OK && ours.profile)
        status = profile(&context->runner, &report, err);
    if (status == FV_OK)
        return fv_json_finish(report, json, err);
    json_decref(report);
    return status;
}
