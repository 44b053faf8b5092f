/* Running: changing shapes, threads, odd graphs and wrong calls. */
#include <pthread.h>

#include "engine/networks.h"

#define FP32_TOLERANCE 1e-4

static const fv_tactic *const *const rows =
    TACTICS(ALIGNED_CONV, ANY(fv_op_copy), ANY(fv_op_map), ANY(fv_op_pool));

static void free_sized_network(void)
{
    fv_value *x = input(FV_SHAPE(FV_FREE_DIM, 3, FV_FREE_DIM, FV_FREE_DIM));
    x = unary(conv("a", x, 3, 8, 3), FV_CLIP, 0, INFINITY);
    output(conv("c", concat(1, max_pool(x), conv("b", x, 8, 5, 3)), 13, 2, 1));
}

static const fv_shape shapes[] = {
    {4, {8, 3, 6, 7}}, {4, {1, 3, 6, 7}}, {4, {3, 3, 6, 7}},
    {4, {8, 3, 9, 4}}, {4, {1, 3, 9, 4}}, {4, {3, 3, 9, 4}},
};

static void *run_shapes_in_turn(void *user)
{
    double *worst = user;
    dice d = {(uint64_t)(uintptr_t)user};
    fv_context *context;
    *worst = fv_context_create(rig.engine, &context, NULL) == FV_OK ? 0 : INFINITY;
    for (size_t i = 0; context && i < 2 * FV_COUNT(shapes); i++)
        *worst = fmax(*worst, error_on_noise(context, &shapes[i % FV_COUNT(shapes)], &d));
    fv_context_destroy(context);
    return NULL;
}

TEST(one_context_runs_batches_and_sizes_in_turn)
{
    free_sized_network();
    double worst;
    start(NULL, (fv_engine_options){0});
    run_shapes_in_turn(&worst);
    assert_true(worst < FP32_TOLERANCE);
    start(mock_open(rows), UNTUNED);
    run_shapes_in_turn(&worst);
    assert_true(worst < FP32_TOLERANCE);
}

TEST(threads_share_an_engine)
{
    free_sized_network();
    start(NULL, (fv_engine_options){0});
    pthread_t threads[4];
    double worst[4];
    for (size_t i = 0; i < FV_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_shapes_in_turn, &worst[i]), 0);
    for (size_t i = 0; i < FV_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < FV_COUNT(threads); i++)
        assert_true(worst[i] < FP32_TOLERANCE);
}

static bool builds_a_plan(int64_t width)
{
    const int before = mock.prepares;
    assert_ok(fv_context_prepare(rig.context, &FV_SHAPE(1, 3, 2, width), 1, &err));
    return mock.prepares > before;
}

TEST(an_engine_keeps_its_latest_plans)
{
    free_sized_network();
    start(mock_open(rows), UNTUNED);
    for (int width = 1; width <= FV_LIMIT_PLANS; width++)
        assert_true(builds_a_plan(width));
    assert_false(builds_a_plan(1));
    assert_true(builds_a_plan(FV_LIMIT_PLANS + 1));
    assert_false(builds_a_plan(1));
    assert_true(builds_a_plan(2));
}

TEST(a_steady_state_allocates_and_records_nothing)
{
    free_sized_network();
    start(mock_open(rows), UNTUNED_FP16);
    error_on_noise(rig.context, &shapes[1], &rig.dice);
    const int allocations = mock.allocations, recordings = mock.recordings;
    assert_true(error_on_noise(rig.context, &shapes[1], &rig.dice) < 5e-3);
    assert_int_equal(mock.allocations, allocations);
    assert_int_equal(mock.recordings, recordings);
}

TEST(outputs_may_be_inputs_constants_repeats_or_empty)
{
    fv_value *x = input(FV_SHAPE(1, 3, 2, 2));
    fv_value *y = conv("a", x, 3, 3, 1), *nothing = slice(y, 1, 0, 0, 1);
    output(x);
    output(noise(FV_SHAPE(40, 40), -1, 1));
    output(y);
    output(y);
    output(nothing);
    output(FV_EMIT(rig.graph, &fv_op_reduce, &(fv_reduce_attrs){FV_REDUCE_SUM}, nothing));
    start(NULL, UNTUNED);
    assert_matches(FP32_TOLERANCE);
    start(mock_open(rows), UNTUNED);
    assert_matches(0);
}

TEST(an_empty_batch_gives_empty_outputs)
{
    free_sized_network();
    start(NULL, UNTUNED);
    assert_true(error_on_noise(rig.context, &FV_SHAPE(0, 3, 4, 4), &rig.dice) == 0);
}

TEST(the_cpu_reads_the_input_in_place_and_keeps_no_hold_on_it)
{
    fv_value *x = input(FV_SHAPE(4));
    output(x);
    start(NULL, UNTUNED);
    plan();
    float *own = fv_context_input(rig.context, 0).data;
    own[0] = 7;
    _Alignas(FV_BUFFER_ALIGNMENT) float data[4] = {1, 2, 3, 4};
    assert_ok(fv_context_run(rig.context, &(fv_tensor){FV_F32, 0, FV_SHAPE(4), data}, 1, &err));
    data[0] = -1;
    fv_tensor result;
    assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &result, &err));
    assert_true(*(float *)result.data == 1 && own[0] == 7);
}

TEST(an_output_can_be_fed_back)
{
    output(transpose(unary(input(FV_SHAPE(9, 9)), FV_AFFINE, 2, 0), FV_INTS(1, 0)));
    start(NULL, UNTUNED);
    assert_matches(0);
    fv_tensor result;
    assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &result, &err));
    float before[81];
    memcpy(before, result.data, sizeof before);
    assert_ok(fv_context_run(rig.context, &result, 1, &err));
    for (int i = 0; i < 81; i++)
        assert_true(((float *)result.data)[i] == 2 * before[i % 9 * 9 + i / 9]);
}

static fv_status cut_last_node(fv_graph *graph, fv_error *err)
{
    fv_graph_replace_uses(graph, graph->last->outputs[0], graph->last->inputs[0]);
    fv_graph_prune(graph);
    return fv_graph_status(graph, err);
}

TEST(a_derived_engine_has_plans_of_its_own)
{
    output(conv("b", conv("a", input(FV_SHAPE(1, 3, 2, 2)), 3, 5, 1), 5, 2, 1));
    start(mock_open(rows), UNTUNED);
    plan();
    fv_engine *derived;
    fv_context *context;
    assert_ok(fv_engine_derive(rig.engine, cut_last_node, &derived, &err));
    assert_ok(fv_context_create(derived, &context, &err));
    fv_engine_destroy(derived);
    fv_tensor result;
    assert_ok(fv_context_prepare(context, NULL, 0, &err));
    assert_ok(fv_context_output(context, 0, FV_MEMORY_DEVICE, &result, &err));
    assert_int_equal(result.shape.dims[1], 5);
    fv_context_destroy(context);
    assert_matches(0);
}

TEST(wrong_calls_are_explained_and_leave_the_context_usable)
{
    free_sized_network();
    start(NULL, UNTUNED);
    fv_context *context = rig.context;
    float data[64] = {0};
    fv_tensor x = {FV_I32, FV_MEMORY_HOST, FV_SHAPE(1, 3, 2, 2), data}, result;
    assert_fails(fv_context_prepare(context, NULL, 0, &err), FV_ERR_SHAPE, "(?x3x?x?)");
    assert_fails(fv_context_output(context, 0, 0, &result, &err), FV_ERR_ARGUMENT, "before a run");
    assert_fails(fv_context_run(context, &x, 2, &err), FV_ERR_SHAPE, "1 input, but got 2");
    assert_fails(fv_context_run(context, &x, 1, &err), FV_ERR_SHAPE, "float32, but is int32");
    x = (fv_tensor){FV_F32, FV_MEMORY_HOST, FV_SHAPE(1, 4, 2, 2), data};
    assert_fails(fv_context_run(context, &x, 1, &err), FV_ERR_SHAPE, "1x4x2x2");
    x.shape.rank = 9;
    assert_fails(fv_context_run(context, &x, 1, &err), FV_ERR_SHAPE, "rank 9");
    x = (fv_tensor){FV_F32, FV_MEMORY_HOST, FV_SHAPE(1, 3, 2, 2), NULL};
    assert_fails(fv_context_run(context, &x, 1, &err), FV_ERR_ARGUMENT, "no data");
    assert_true(error_on_noise(context, &shapes[1], &rig.dice) < FP32_TOLERANCE);
    assert_fails(fv_context_output(context, 1, 0, &result, &err), FV_ERR_ARGUMENT, "no output 1");
}

TEST(running_out_of_device_memory_leaves_the_context_usable)
{
    free_sized_network();
    start(mock_open(rows), UNTUNED);
    mock.allocation_limit = 20000;
    assert_fails(fv_context_prepare(rig.context, &FV_SHAPE(1, 3, 30, 30), 1, &err), FV_ERR_MEMORY,
                 "no room for");
    assert_true(error_on_noise(rig.context, &shapes[1], &rig.dice) < FP32_TOLERANCE);
}

TEST(a_device_is_delivered_or_refused)
{
    free_sized_network();
    static const char *const misnomers[] = {"gpu", "cuda:", "cuda:-1", "cuda:0x", ""};
    fv_engine *engine;
    fv_engine_options options = {sizeof options};
    for (size_t i = 0; i < FV_COUNT(misnomers); i++) {
        options.device = misnomers[i];
        assert_fails(fv_engine_create(rig.model, &options, &engine, &err), FV_ERR_ARGUMENT,
                     "the choices are");
    }
    options.device = "cuda:999";
    assert_int_equal(fv_engine_create(rig.model, &options, &engine, NULL), FV_ERR_DEVICE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(one_context_runs_batches_and_sizes_in_turn),
        RIG_TEST(threads_share_an_engine),
        RIG_TEST(an_engine_keeps_its_latest_plans),
        RIG_TEST(a_steady_state_allocates_and_records_nothing),
        RIG_TEST(outputs_may_be_inputs_constants_repeats_or_empty),
        RIG_TEST(an_empty_batch_gives_empty_outputs),
        RIG_TEST(the_cpu_reads_the_input_in_place_and_keeps_no_hold_on_it),
        RIG_TEST(an_output_can_be_fed_back),
        RIG_TEST(a_derived_engine_has_plans_of_its_own),
        RIG_TEST(wrong_calls_are_explained_and_leave_the_context_usable),
        RIG_TEST(running_out_of_device_memory_leaves_the_context_usable),
        RIG_TEST(a_device_is_delivered_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
