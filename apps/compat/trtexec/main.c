/* A replacement for TensorRT's trtexec, which docs/trtexec.md describes. */
#include <stdio.h>
#include <stdlib.h>

#include "log.h"
#include "options.h"
#include "reports.h"
#include "tensors.h"

static fv_status measure(const session *self, fv_error *err)
{
    fv_tensor *inputs = NULL;
    trace timings = {0};
    fv_status status = make_inputs(self, &inputs, err);
    if (status == FV_OK) {
        log_info("Starting inference");
        status = run_inference(self, inputs, &timings, err);
    }
    if (status == FV_OK)
        status = report_times(&timings, err);
    free(timings.queries);
    free_inputs(self, inputs);
    TRY(status);

    /* Profiling runs the network on other inputs, so the outputs come first. */
    TRY(report_outputs(self, err));
    return report_profile(self, err);
}

static void echo_options(void)
{
    log_info("=== Model Options ===");
    log_info("Model: %s", given.load_engine ? given.load_engine : model_path());
    log_info("=== Inference Options ===");
    log_info("Iterations: %d", given.iterations);
    log_info("Duration: %gs (+ %gms warm up)", given.duration, given.warmup_ms);
    log_info("Inference Streams: %d", given.streams);
    log_info("Data transfers: %s", given.no_transfers ? "Disabled" : "Enabled");
    log_info("=== Build Options ===");
}

static bool execute(void)
{
    echo_options();
    session self;
    fv_error err;
    fv_status status = open_session(&self, &err);
    bool has_engine = status == FV_OK;
    if (status == FV_OK)
        status = report_layers(&self, &err);
    if (status == FV_OK && !given.build_only)
        status = measure(&self, &err);
    if (status != FV_OK)
        log_error("%s", err.message);
    if (!has_engine)
        log_error("Engine set up failed");
    close_session(&self);
    return status == FV_OK;
}

/* Parsing cuts up the arguments, and the last line repeats them. NULL when out of memory. */
static char *join(char **arguments)
{
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    if (!stream)
        return NULL;
    for (; *arguments; arguments++)
        fprintf(stream, " %s", *arguments);
    fclose(stream);
    return line;
}

/* Scripts look for exactly this line, so it keeps TensorRT's name. */
static void print_banner(const char *state, const char *command_line)
{
    printf("&&&& %s TensorRT.trtexec [TensorRT v8601] #%s\n", state,
           command_line ? command_line : "");
}

int main(int argc, char **argv)
{
    console_open("trtexec", FV_LOG_WARNING);
    setvbuf(stdout, NULL, _IOLBF, 0);
    char *command_line = join(argv);
    print_banner("RUNNING", command_line);
    log_info("This is Fovea %s, which takes trtexec's flags. It is not TensorRT.", fv_version());

    fv_error err;
    bool passed = argc < 2 || parse_options(argv + 1, &err) == FV_OK;
    log_open(given.verbose);
    if (!passed)
        log_error("%s", err.message);
    if (!passed || argc < 2 || given.help)
        print_help();
    else
        passed = execute();
    if (!passed || !given.help)
        print_banner(passed ? "PASSED" : "FAILED", command_line);
    free(command_line);

    if (console_flush(&err) != FV_OK) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
