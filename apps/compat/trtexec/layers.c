/* A layer in these reports is one step of the plan, named after the layers fused into it. */
#include "reports.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"
#include "log.h"
#include "options.h"
#include "statistics.h"

enum {
    PROFILE_PASSES = 10
};

static json_t *tensor_of(const json_t *step)
{
    return json_pack("{ss sO ss}", "Name", report_text(step, "layers"), "Dimensions",
                     json_object_get(step, "shape"), "Format/Datatype",
                     report_text(step, "stored_as"));
}

/* A layer's inputs are the results of the steps that it waits for. */
static json_t *layer_of(const json_t *steps, const json_t *step)
{
    json_t *inputs = json_array();
    size_t index;
    const json_t *earlier;
    json_array_foreach(json_object_get(step, "after"), index, earlier)
        json_array_append_new(
            inputs, tensor_of(json_array_get(steps, (size_t)json_integer_value(earlier))));
    return json_pack("{ss ss so s[o] ss}", "Name", report_text(step, "layers"), "LayerType",
                     report_text(step, "op"), "Inputs", inputs, "Outputs", tensor_of(step),
                     "TacticName", report_text(step, "tactic"));
}

static void append_names(json_t *names, const json_t *ports)
{
    size_t index;
    const json_t *port;
    json_array_foreach(ports, index, port)
        json_array_append(names, json_object_get(port, "name"));
}

static void dump_names(const char *heading, const json_t *list)
{
    log_info("%s:", heading);
    size_t index;
    const json_t *item;
    json_array_foreach(list, index, item)
        puts(json_is_string(item) ? json_string_value(item) : report_text(item, "Name"));
}

fv_status report_layers(const session *self, fv_error *err)
{
    if (!given.dump_layers && !given.export_layers)
        return FV_OK;
    char *text;
    json_t *plan;
    TRY(fv_context_inspect(self->context, FV_REPORT_JSON, &text, err));
    TRY(report_parse(text, &plan, err));

    json_t *layers = json_array(), *bindings = json_array();
    size_t index;
    const json_t *steps = json_object_get(plan, "steps"), *step;
    json_array_foreach(steps, index, step)
        json_array_append_new(layers, layer_of(steps, step));
    append_names(bindings, json_object_get(plan, "inputs"));
    append_names(bindings, json_object_get(plan, "outputs"));
    if (given.dump_layers) {
        log_info("Layer Information:");
        dump_names("Layers", layers);
        dump_names("Bindings", bindings);
    }

    json_t *info = json_pack("{so so}", "Layers", layers, "Bindings", bindings);
    fv_status status = given.export_layers ? report_save(given.export_layers, info, err) : FV_OK;
    json_decref(info);
    json_decref(plan);
    return status;
}

/* Times every step once more, and appends the report's steps to `passes`. */
static fv_status profile_pass(const session *self, json_t *passes, fv_error *err)
{
    fv_bench_options options = {
        .size = sizeof options, .warmup_seconds = -1, .seconds = -1, .runs = 1, .profile = true};
    char *text;
    json_t *report;
    TRY(fv_context_bench(self->context, &options, &text, err));
    TRY(report_parse(text, &report, err));
    bool failed = json_array_append(passes, json_object_get(report, "steps"));
    json_decref(report);
    return failed ? OUT_OF_MEMORY(err) : FV_OK;
}

static samples step_samples(const json_t *passes, size_t step, double values[PROFILE_PASSES])
{
    for (size_t pass = 0; pass < PROFILE_PASSES; pass++)
        values[pass] = report_number(json_array_get(json_array_get(passes, pass), step), "ms");
    samples result = {values, PROFILE_PASSES};
    sort_samples(result);
    return result;
}

/* The form of --exportProfile: the count, then a row for each layer. */
static json_t *summarise(const json_t *passes)
{
    const json_t *steps = json_array_get(passes, 0), *step;
    double values[PROFILE_PASSES], total = 0;
    size_t index;
    json_array_foreach(steps, index, step)
        total += sum_of(step_samples(passes, index, values));

    json_t *rows = json_pack("[{si}]", "count", PROFILE_PASSES);
    json_array_foreach(steps, index, step) {
        samples times = step_samples(passes, index, values);
        double sum = sum_of(times);
        json_array_append_new(
            rows, json_pack("{ss sf sf sf sf}", "name", report_text(step, "layers"), "timeMs", sum,
                            "averageMs", sum / PROFILE_PASSES, "medianMs", median_of(times),
                            "percentage", total > 0 ? 100 * sum / total : 0));
    }
    return rows;
}

static void dump_profile(const json_t *rows)
{
    const char *format = "%11.2f %12.4f %12.4f %9.1f   %s";
    log_info("%s", "");
    log_info("=== Profile (%d iterations ) ===", PROFILE_PASSES);
    log_info("%11s %12s %12s %9s   %s", "Time(ms)", "Avg.(ms)", "Median(ms)", "Time(%)", "Layer");
    double total = 0, medians = 0;
    for (size_t i = 1; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        total += report_number(row, "timeMs");
        medians += report_number(row, "medianMs");
        log_info(format, report_number(row, "timeMs"), report_number(row, "averageMs"),
                 report_number(row, "medianMs"), report_number(row, "percentage"),
                 report_text(row, "name"));
    }
    log_info(format, total, total / PROFILE_PASSES, medians, 100.0, "Total");
}

fv_status report_profile(const session *self, fv_error *err)
{
    if (!given.dump_profile && !given.export_profile)
        return FV_OK;
    json_t *passes = json_array();
    fv_status status = FV_OK;
    for (int pass = 0; status == FV_OK && pass < PROFILE_PASSES; pass++)
        status = profile_pass(self, passes, err);

    json_t *rows = summarise(passes);
    if (status == FV_OK && given.dump_profile)
        dump_profile(rows);
    if (status == FV_OK && given.export_profile)
        status = report_save(given.export_profile, rows, err);
    json_decref(rows);
    json_decref(passes);
    return status;
}
