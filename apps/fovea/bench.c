#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "fovea/report.h"
#include "inputs.h"
#include "network.h"
#include "plan_text.h"

static bool as_json, profile;
static const char *trace_path;
static double duration = 1, warmup = 0.2;
static int runs = 10;

static const flag_group bench_flags = {
    "Timing",
    (const flag[]){
        {"--duration", "SECONDS", flag_duration, &duration, "time for at least this long (1)"},
        {"--runs", "N", flag_count, &runs, "and at least this many runs (10)"},
        {"--warmup", "SECONDS", flag_duration, &warmup, "run untimed first (0.2)"},
        {"--profile", NULL, flag_switch, &profile, "also time each step alone"},
        {"--trace", "FILE.json", flag_text, &trace_path, "write the steps as a trace for Perfetto"},
        {"--json", NULL, flag_switch, &as_json, "print one JSON object"},
        {0},
    },
};

/* getrusage() would count the memory of the process that started this one. */
static json_int_t peak_host_bytes(void)
{
    static const char field[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    json_int_t kibibytes = 0;
    char line[256];
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtoll(line + strlen(field), NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}

static void print_profile(const json_t *steps)
{
    size_t index;
    const json_t *step;
    double total = 0;
    json_array_foreach(steps, index, step)
        total += report_number(step, "ms");

    printf("\n%9s %6s %8s %7s %6s  ", "ms", "share", "TFLOP/s", "GB/s", "floor");
    print_step(NULL);
    json_array_foreach(steps, index, step) {
        double ms = report_number(step, "ms");
        printf("%9.4f %5.1f%% %8.3f %7.1f %5.0f%%  ", ms, total > 0 ? 100 * ms / total : 0,
               report_number(step, "tflops"), report_number(step, "gb_per_s"),
               100 * report_number(step, "floor_share"));
        print_step(step);
    }
    printf("%9.4f in all\n", total);
}

static void print_timings(const json_t *report)
{
    print_plan_summary(report);
    printf("start-up    %.2f s to load, %.2f s to build, %.4g ms for the first run\n",
           report_number(report, "load_s"), report_number(report, "build_s"),
           report_number(report, "first_ms"));
    printf("latency     median %.4g ms (min %.4g, p99 %.4g, max %.4g) over %.0f runs\n",
           report_number(report, "median_ms"), report_number(report, "min_ms"),
           report_number(report, "p99_ms"), report_number(report, "max_ms"),
           report_number(report, "runs"));
    if (profile)
        print_profile(json_object_get(report, "steps"));
}

static fv_status time_network(const network *net, const text_list *operands, fv_error *err)
{
    (void)operands;
    TRY(prepare_shapes(net->model, net->context, err));
    fv_bench_options options = {
        .size = sizeof options,
        .warmup_seconds = warmup > 0 ? warmup : -1,
        .seconds = duration > 0 ? duration : -1,
        .runs = runs,
        .profile = profile || trace_path,
    };
    char *text;
    TRY(fv_context_bench(net->context, &options, &text, err));
    json_int_t peak = peak_host_bytes();
    json_t *report;
    TRY(report_parse(text, &report, err));
    json_object_set_new(report, "load_s", json_real(net->load_seconds));
    json_object_set_new(report, "peak_host_bytes", json_integer(peak));
    json_object_del(report, "times_ms");

    fv_status status = trace_path ? report_save(trace_path, report, err) : FV_OK;
    json_object_del(report, "traceEvents");
    console_clear();
    if (as_json)
        report_print(report);
    else
        print_timings(report);
    json_decref(report);
    return status;
}

static fv_status bench(const text_list *operands, fv_error *err)
{
    ignore_results();
    return with_network(time_network, operands, err);
}

const command bench_command = {
    .name = "bench",
    .summary = "Time a model on random input",
    .usage = "MODEL [--json] [--profile]",
    .example = "fovea bench model.onnx --shape 1x3x480x640 --profile",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&bench_flags, &shape_flags, &model_flags, &engine_flags},
    .run = bench,
};
