/* Running: changing shapes, odd graphs and wrong calls. */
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

TEST(one_context_runs_batches_and_sizes_in_turn)
{
    free_sized_network();
    for (int on_cpu = 1; on_cpu >= 0; on_cpu--) {
        start(on_cpu ? NULL : mock_open(rows), on_cpu ? FAST : UNTUNED);
        for (size_t i = 0; i < 2 * FV_COUNT(shapes); i++)
            assert_true(error_on_noise(rig.context, &shapes[i % FV_COUNT(shapes)], &rig.dice) <
                        FP32_TOLERANCE);
    }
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

/* The linker sends the library's calls here. */
static _Atomic int host_allocations;

#define COUNTED(result, name, parameters, arguments) \
    result __real_##name parameters;                 \
    result __wrap_##name parameters;                 \
    result __wrap_##name parameters                  \
    {                                                \
        host_allocations++;                          \
        return __real_##name arguments;              \
    }

COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(int, posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size))

TEST(a_steady_state_allocates_nothing_on_the_cpu)
{
    free_sized_network();
    start(NULL, UNTUNED);
    static float data[3 * 6 * 7];
    fv_tensor x = {FV_F32, FV_MEMORY_HOST, shapes[1], data}, result;
    for (int run = 0; run < 2; run++) {
        host_allocations = 0;
        assert_ok(fv_context_run(rig.context, &x, 1, &err));
        assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &result, &err));
        assert_int_equal(host_allocations > 0, run == 0);
    }
}

TEST(a_steady_state_allocates_and_records_nothing_on_a_gpu)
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

static fv_status keep_positives(const fv_node *node, fv_error *err)
{
    const float *in = node->inputs[0]->data;
    fv_value *out = node->outputs[0];
    *out = (fv_value){.dtype = FV_F32, .shape = FV_SHAPE(fv_shape_count(&node->inputs[0]->shape))};
    FV_TRY(fv_value_allocate(out, err));
    const int64_t count = out->shape.dims[0];
    out->shape.dims[0] = 0;
    for (int64_t i = 0; i < count; i++)
        if (in[i] > 0)
            ((float *)out->data)[out->shape.dims[0]++] = in[i];
    return FV_OK;
}

TEST(shapes_after_a_data_dependent_node_follow_each_run)
{
    static const fv_op_def positives = {"Positives", 1, 1, .data_dependent = true,
                                        .reference = keep_positives};
    fv_value *x = input(FV_SHAPE(1, 3, 4, 4)), *y = conv("a", x, 3, 5, 1);
    fv_value *kept = unary(FV_EMIT(rig.graph, &positives, NULL, y), FV_AFFINE, 2, 1);
    output(concat(0, kept, reshape(x, FV_SHAPE(48))));
    output(max_pool(y));
    for (int on_cpu = 1; on_cpu >= 0; on_cpu--) {
        start(on_cpu ? NULL : mock_open(rows), UNTUNED);
        for (int run = 0; run < 3; run++)
            assert_matches(FP32_TOLERANCE);
    }
    assert_non_null(strstr(rig.warnings, "Positives (Positives)"));

    fv_tensor here, there;
    float fetched[128];
    assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &here, &err));
    assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_DEVICE, &there, &err));
    const size_t size = fv_shape_bytes(&there.shape, FV_F32);
    fv_stream *stream = fv_context_stream(rig.context);
    assert_ok(stream->ops->copy(stream, FV_TO_HOST, fetched, there.data, size, &err));
    assert_memory_equal(fetched, here.data, size);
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

static fv_snapshot *snapshot_of_level(float level)
{
    fv_snapshot *snapshot;
    const fv_tensor x = {FV_F32, FV_MEMORY_HOST, FV_SHAPE(1), &level};
    assert_ok(fv_context_run(rig.context, &x, 1, &err));
    assert_ok(fv_context_snapshot(rig.context, &snapshot, &err));
    return snapshot;
}

TEST(a_snapshot_outlasts_later_runs_and_its_engine)
{
    fv_value *x = input(FV_SHAPE(1));
    output(binary(FV_ADD, x, x));
    output(binary(FV_MUL, x, x));
    start(NULL, UNTUNED);
    fv_snapshot *first;
    assert_fails(fv_context_snapshot(rig.context, &first, &err), FV_ERR_ARGUMENT, "before a run");
    first = snapshot_of_level(3);
    fv_snapshot_destroy(snapshot_of_level(4));
    start(NULL, UNTUNED);
    assert_true(*(float *)fv_snapshot_output(first, 0)->data == 6);
    assert_true(*(float *)fv_snapshot_output(first, 1)->data == 9);
    assert_null(fv_snapshot_output(first, 2));
    fv_snapshot_destroy(first);
}

TEST(snapshots_in_a_steady_state_allocate_nothing)
{
    output(unary(input(FV_SHAPE(1)), FV_CLIP, 0, INFINITY));
    start(mock_open(rows), UNTUNED);
    fv_snapshot_destroy(snapshot_of_level(1));
    const int allocations = mock.allocations;
    fv_snapshot_destroy(snapshot_of_level(2));
    assert_int_equal(mock.allocations, allocations);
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
        RIG_TEST(an_engine_keeps_its_latest_plans),
        RIG_TEST(a_steady_state_allocates_nothing_on_the_cpu),
        RIG_TEST(a_steady_state_allocates_and_records_nothing_on_a_gpu),
        RIG_TEST(shapes_after_a_data_dependent_node_follow_each_run),
        RIG_TEST(outputs_may_be_inputs_constants_repeats_or_empty),
        RIG_TEST(an_empty_batch_gives_empty_outputs),
        RIG_TEST(the_cpu_reads_the_input_in_place_and_keeps_no_hold_on_it),
        RIG_TEST(an_output_can_be_fed_back),
        RIG_TEST(a_derived_engine_has_plans_of_its_own),
        RIG_TEST(wrong_calls_are_explained_and_leave_the_context_usable),
        RIG_TEST(running_out_of_device_memory_leaves_the_context_usable),
        RIG_TEST(a_snapshot_outlasts_later_runs_and_its_engine),
        RIG_TEST(snapshots_in_a_steady_state_allocate_nothing),
        RIG_TEST(a_device_is_delivered_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
