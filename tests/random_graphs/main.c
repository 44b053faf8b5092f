/*
 * test_random_graphs [COUNT [FIRST_SEED [DEVICE [fp32|fp16|int8 [off|fast]]]]]
 *
 * Holds the passes, batch widening and the whole engine to the reference on random graphs. A run
 * of one graph also prints it, before and after the passes. With int8, each graph is calibrated,
 * and then quantised as by an exporter.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random_graphs/compare.h"
#include "random_graphs/generate.h"
#include "random_graphs/integers.h"

enum {
    SKIPPED = 77
};

typedef struct tally {
    int failed, widened, integer_convs;
} tally;

static fv_status check_passes(const fv_graph *graph, bool verbose, tally *counts, fv_error *err)
{
    FV_TRY(fv_graph_verify(graph, err));
    fv_graph *optimised = NULL;
    fv_status status = compare_passes(graph, &optimised, err);
    if (verbose && optimised) {
        print_graph(graph);
        puts("becomes");
        print_graph(optimised);
    }
    fv_graph_release(optimised);
    if (status != FV_OK || graph->inputs[0].port.shape.dims[0] > 1)
        return status;

    /* Some graphs have outputs with no batch axis, and are rightly refused. */
    status = compare_batch(graph, 2, err);
    counts->widened += status == FV_OK;
    return status == FV_ERR_UNSUPPORTED ? FV_OK : status;
}

static fv_status check_floats(const fv_model *model, const fv_engine_options *options, bool verbose,
                              tally *counts, const char **part, fv_error *err)
{
    *part = "passes";
    FV_TRY(check_passes(model->graph, verbose, counts, err));
    *part = "engine";
    return compare_engine(model, options, err);
}

static fv_status check_integers(fv_model *model, uint64_t seed, const fv_engine_options *options,
                                tally *counts, const char **part, fv_error *err)
{
    *part = "calibrated";
    FV_TRY(compare_calibrated(model, options, &counts->integer_convs, err));
    *part = "quantised";
    return compare_quantised(model, seed, options, &counts->integer_convs, err);
}

static const char *argument(int argc, char **argv, int index, const char *otherwise)
{
    return index < argc ? argv[index] : otherwise;
}

static void drop_message(void *user, fv_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

int main(int argc, char **argv)
{
    const long count = strtol(argument(argc, argv, 1, "300"), NULL, 10);
    const long first = strtol(argument(argc, argv, 2, "0"), NULL, 10);
    const char *precision = argument(argc, argv, 4, "fp32");
    const bool is_int8 = strcmp(precision, "int8") == 0;
    fv_engine_options options = {
        .size = sizeof options,
        .device = argument(argc, argv, 3, "cpu"),
        .precision = is_int8                          ? FV_PRECISION_INT8
                     : strcmp(precision, "fp16") == 0 ? FV_PRECISION_FP16
                                                      : FV_PRECISION_FP32,
        .tuning = strcmp(argument(argc, argv, 5, "off"), "fast") == 0 ? FV_TUNE_FAST : FV_TUNE_OFF,
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (count > 1)
        fv_set_log(drop_message, NULL);

    /* One engine stays open, so that a GPU's context is not made anew for every graph. */
    fv_model *any = generate_model(0);
    fv_engine *anchor = NULL;
    fv_engine_create(any, &(fv_engine_options){sizeof options, options.device}, &anchor, NULL);
    fv_model_destroy(any);

    tally counts = {0};
    for (long seed = first; seed < first + count; seed++) {
        fv_error err = {0};
        fv_model *model = generate_model((uint64_t)seed);
        options.threads = seed % 8 == 0 ? 2 : 1;
        const char *part;
        const fv_status status =
            is_int8 ? check_integers(model, (uint64_t)seed, &options, &counts, &part, &err)
                    : check_floats(model, &options, count == 1, &counts, &part, &err);
        if (is_int8 && count == 1)
            print_graph(model->graph);
        fv_model_destroy(model);
        if (status == FV_OK)
            continue;
        printf("seed %ld, %s: %s\n", seed, part, err.message);
        if (status == FV_ERR_DEVICE && seed == first)
            return SKIPPED;
        counts.failed++;
    }
    fv_engine_destroy(anchor);
    printf("%d of %ld graphs differ; %d %s\n", counts.failed, count,
           is_int8 ? counts.integer_convs : counts.widened,
           is_int8 ? "integer convolutions ran" : "were also checked as a batch");
    return counts.failed > 0 || (is_int8 && count > 1 && counts.integer_convs == 0);
}
