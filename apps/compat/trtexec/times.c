#include "reports.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"
#include "log.h"
#include "options.h"
#include "statistics.h"

typedef enum figure {
    LATENCY,
    ENQUEUE,
    UPLOAD,
    COMPUTE,
    DOWNLOAD,
    FIGURE_COUNT,
} figure;

static const char *const figure_names[FIGURE_COUNT] = {"Latency", "Enqueue Time", "H2D Latency",
                                                       "GPU Compute Time", "D2H Latency"};

static double figure_of(const query *run, figure which)
{
    const fv_run_times *times = &run->times;
    double latency = times->upload_ms + times->compute_ms + times->download_ms;
    return (double[FIGURE_COUNT]){latency, times->enqueue_ms, times->upload_ms, times->compute_ms,
                                  times->download_ms}[which];
}

static double mean_of(const query *runs, size_t count, figure which)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += figure_of(&runs[i], which);
    return sum / (double)count;
}

static double walltime_seconds(const trace *self)
{
    double end = 0;
    for (size_t i = 0; i < self->count; i++)
        end = fmax(end, self->queries[i].start_ms + figure_of(&self->queries[i], LATENCY));
    return (end - self->queries[0].start_ms) / 1e3;
}

static void print_averages(const trace *self)
{
    size_t group = (size_t)given.average_runs;
    log_heading("Trace details");
    log_info("Trace averages of %zu runs:", group);
    for (size_t first = 0; first + group <= self->count; first += group) {
        const query *runs = &self->queries[first];
        log_info("Average on %zu runs - GPU latency: %g ms - Host latency: %g ms (enqueue %g ms)",
                 group, mean_of(runs, group, COMPUTE), mean_of(runs, group, LATENCY),
                 mean_of(runs, group, ENQUEUE));
    }
}

static void print_statistics(const trace *self, figure which, samples scratch)
{
    for (size_t i = 0; i < self->count; i++)
        scratch.values[i] = figure_of(&self->queries[i], which);
    sort_samples(scratch);
    log_begin();
    printf("%s: min = %g ms, max = %g ms, mean = %g ms, median = %g ms", figure_names[which],
           scratch.values[0], scratch.values[scratch.count - 1],
           sum_of(scratch) / (double)scratch.count, median_of(scratch));

    text_list usual = {(const char *[]){"90", "95", "99"}, 3};
    const text_list *percentiles = given.percentiles.count ? &given.percentiles : &usual;
    for (size_t i = 0; i < percentiles->count; i++) {
        double percent = strtod(percentiles->items[i], NULL);
        printf(", percentile(%g%%) = %g ms", percent, percentile_of(scratch, percent));
    }
    putchar('\n');
}

static json_t *query_as_json(const query *run)
{
    const fv_run_times *times = &run->times;
    double uploaded = run->start_ms + times->upload_ms, computed = uploaded + times->compute_ms;
    return json_pack("{sf sf sf sf sf sf sf sf sf sf sf sf}", "startEnqMs", uploaded, "endEnqMs",
                     uploaded + times->enqueue_ms, "startH2dMs", run->start_ms, "endH2dMs",
                     uploaded, "startComputeMs", uploaded, "endComputeMs", computed, "startD2hMs",
                     computed, "endD2hMs", computed + times->download_ms, "h2dMs", times->upload_ms,
                     "computeMs", times->compute_ms, "d2hMs", times->download_ms, "latencyMs",
                     figure_of(run, LATENCY));
}

static fv_status export_times(const trace *self, fv_error *err)
{
    json_t *runs = json_array();
    bool failed = false;
    for (size_t i = 0; !failed && i < self->count; i++)
        failed = json_array_append_new(runs, query_as_json(&self->queries[i]));
    fv_status status = failed ? OUT_OF_MEMORY(err) : report_save(given.export_times, runs, err);
    json_decref(runs);
    return status;
}

fv_status report_times(const trace *self, fv_error *err)
{
    samples scratch = {calloc(self->count, sizeof(double)), self->count};
    if (!scratch.values)
        return OUT_OF_MEMORY(err);

    /* An implicit batch counts as that many queries, and an explicit one as one. */
    size_t batch = given.batch ? (size_t)given.batch : 1;
    double walltime = walltime_seconds(self);
    log_info("Warmup completed %zu queries over %g ms", self->warmup_count * batch,
             given.warmup_ms);
    log_info("Timing trace has %zu queries over %g s", self->count * batch, walltime);
    print_averages(self);
    log_heading("Performance summary");
    log_info("Throughput: %g qps", (double)(self->count * batch) / walltime);
    for (figure which = LATENCY; which < FIGURE_COUNT; which++)
        print_statistics(self, which, scratch);
    log_info("Total Host Walltime: %g s", walltime);
    log_info("Total GPU Compute Time: %g s",
             mean_of(self->queries, self->count, COMPUTE) * (double)self->count / 1e3);
    free(scratch.values);
    return given.export_times ? export_times(self, err) : FV_OK;
}
