/*
 * Failed allocations on the paths that only a GPU takes, and in random graphs. Arguments give the
 * number of those and the first seed. fail_models.c does the same for models in files.
 */
#include <stdlib.h>

#include "engine/networks.h"
#include "faults/model_jobs.h"
#include "random_graphs/generate.h"

static long graph_count = 4, first_seed;

TEST(tuning_and_refining_on_a_gpu)
{
    fv_value *x = conv("a", input(FV_SHAPE(1, 3, 2, 2)), 3, 4, 1);
    output(concat(1, max_pool(x), conv("b", x, 4, 4, 1)));
    const fv_tactic *const *rows =
        TACTICS(TACTIC("pool", OPS(&fv_op_pool), .cost = 1e-5),
                TACTIC("copy", OPS(&fv_op_copy), .cost = 1e-5),
                CONV("alone", .cost = 1e-5, .in_company = 1e-5), CONV("together", .cost = 1.1e-5));
    fail_model_jobs(&(subject){rig.model, .tactics = rows}, "tune");
    /* Without its tactic, the pool falls back to the host. */
    fail_model_jobs(&(subject){rig.model, .tactics = rows + 1}, "run, report");
}

TEST(repairing_fp16)
{
    fv_value *x = unary(input(FV_SHAPE(1, 4, 1, 1)), FV_ABS, 0, 0);
    x = conv_with("up", x, noise(FV_SHAPE(4, 4, 1, 1), 1e5f, 2e5f));
    output(conv_with("down", x, noise(FV_SHAPE(4, 4, 1, 1), 0.001f, 0.002f)));
    const fv_tactic *const *rows = TACTICS(ANY(fv_op_conv), ANY(fv_op_copy), ANY(fv_op_map));
    fail_model_jobs(&(subject){rig.model, .tactics = rows, FV_PRECISION_FP16}, "run");
    assert_non_null(strstr(rig.warnings, "now run in FP32"));
}

TEST(random_graphs)
{
    for (long seed = first_seed; seed < first_seed + graph_count; seed++) {
        fv_model *model = generate_model((uint64_t)seed);
        print_message("graph %ld\n", seed);
        fail_model_jobs(&(subject){model}, "run");
        fv_model_destroy(model);
    }
}

int main(int argc, char **argv)
{
    graph_count = argc > 1 ? strtol(argv[1], NULL, 10) : graph_count;
    first_seed = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {
        RIG_TEST(tuning_and_refining_on_a_gpu),
        RIG_TEST(repairing_fp16),
        RIG_TEST(random_graphs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
