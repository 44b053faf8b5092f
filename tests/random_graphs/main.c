/*
 * test_random_graphs [COUNT [FIRST_SEED [DEVICE [fp32|fp16 [off|fast]]]]]
 *
 * Holds the passes, batch widening and the whole engine to the reference on random graphs. A run
 * of one graph also prints it, before and after the passes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random_graphs/compare.h"
#include "random_graphs/generate.h"

enum {
    SKIPPED = 77
};

typedef struct tally {
    int failed, widened;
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
    fv_engine_options options = {
        .size = sizeof options,
        .device = argument(argc, argv, 3, "cpu"),
        .precision = strcmp(argument(argc, argv, 4, "fp32"), "fp16") == 0 ? FV_PRECISION_FP16
                                                                          : FV_PRECISION_FP32,
        .tuning = strcmp(argument(argc, argv, 5, "off"), "fast") == 0 ? FV_TUNE_FAST : FV_TUNE_OFF,
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (count > 1)
        fv_set_log(drop_message, NULL);

    /* One engine stays open, so that a GPU's context is not made anew for every graph. */
    fv_model *any = generate_model(0);
    fv_engine *anchor = NULL;
    fv_engine_create(any, &options, &anchor, NULL);
    fv_model_destroy(any);

    tally counts = {0};
    for (long seed = first; seed < first + count; seed++) {
        fv_error err = {0};
        fv_model *model = generate_model((uint64_t)seed);
        options.threads = seed % 8 == 0 ? 2 : 1;
        const char *part = "passes";
        fv_status status = check_passes(model->graph, count == 1, &counts, &err);
        if (status == FV_OK) {
            part = "engine";
            status = compare_engine(model, &options, &err);
        }
        fv_model_destroy(model);
        if (status == FV_OK)
            continue;
        printf("seed %ld, %s: %s\n", seed, part, err.message);
        if (status == FV_ERR_DEVICE && seed == first)
            return SKIPPED;
        counts.failed++;
    }
    fv_engine_destroy(anchor);
    printf("%d of %ld graphs differ; %d were also checked as a batch\n", counts.failed, count,
           counts.widened);
    return counts.failed > 0;
}
