/* The reports, on a device whose times are known. */
#include <jansson.h>

#include "engine/networks.h"
#include "fovea/report.h"
#include "ops/normalise.h"
#include "ops/quantise.h"

#define ODD_NAME "a \"b\\\" <c>&\xff"

static const fv_tactic *const *const rows =
    TACTICS(TACTIC("conv", OPS(&fv_op_conv), .cost = 2e-3), ANY(fv_op_copy),
            TACTIC("pool", OPS(&fv_op_pool), .cost = 1e-3));

static void network(const char *first_name)
{
    fv_value *x = conv(first_name, input(FV_SHAPE(1, 4, 5, 5)), 4, 8, 1);
    x = unary(conv("middle", max_pool(x), 8, 8, 3), FV_CLIP, 0, INFINITY);
    fv_graph_name_value(rig.graph, x, "rectified");
    output(conv("last", x, 8, 2, 1));
}

static json_t *parse(char *text)
{
    json_t *root = json_loads(text, 0, NULL);
    assert_non_null(root);
    fv_free(text);
    return root;
}

static json_t *item(const json_t *root, const char *list, size_t index)
{
    return json_array_get(json_object_get(root, list), index);
}

#define assert_number(object, key, expected) \
    assert_true(fabs(json_number_value(json_object_get(object, key)) / (expected)-1) < 1e-6)
#define assert_text(object, key, expected) \
    assert_string_equal(json_string_value(json_object_get(object, key)), expected)

TEST(bench_reports_the_devices_times)
{
    network("first");
    start(mock_open(rows), UNTUNED);
    const fv_bench_options options = {sizeof options, -1, -1, .runs = 7, .profile = true};
    char *text;
    assert_ok(fv_context_bench(rig.context, &options, &text, &err));
    json_t *report = parse(text);
    assert_text(report, "precision", "fp32");
    assert_number(report, "runs", 7);
    assert_number(report, "median_ms", 7);
    assert_number(report, "p99_ms", 7);

    const double flops = 2 * 25 * 8 * 8 * 9;
    const json_t *middle = item(report, "steps", 2);
    assert_text(middle, "layers", "middle + Unary");
    assert_number(middle, "ms", 2);
    assert_number(middle, "tflops", flops / 2e-3 * 1e-12);
    assert_number(middle, "floor_share", flops / 1e9 / 2e-3);
    assert_number(item(report, "traceEvents", 2), "ts", 3000);
    assert_number(item(report, "traceEvents", 2), "dur", 2000);
    json_decref(report);
}

TEST(bench_times_host_steps_too)
{
    network("first");
    start(mock_open(TACTICS(ANY(fv_op_conv), ANY(fv_op_copy))), UNTUNED);
    const fv_bench_options options = {sizeof options, -1, -1, .runs = 2, .profile = true};
    char *text;
    assert_ok(fv_context_bench(rig.context, &options, &text, &err));
    json_t *report = parse(text);
    assert_string_equal(json_string_value(item(report, "host_layers", 0)), "Pool");
    assert_text(item(report, "steps", 1), "tactic", "reference");
    assert_true(json_number_value(json_object_get(report, "min_ms")) > 0);
    json_decref(report);
}

TEST(inspect_describes_the_model_and_the_plan)
{
    network(ODD_NAME);
    char *text;
    assert_ok(fv_model_inspect(rig.model, &text, &err));
    json_t *report = parse(text);
    assert_number(report, "parameters", 4 * 8 + 8 * 8 * 9 + 8 * 2);
    assert_number(json_object_get(report, "operators"), "Conv", 3);
    json_decref(report);

    start(mock_open(rows), UNTUNED);
    assert_ok(fv_context_inspect(rig.context, FV_REPORT_JSON, &text, &err));
    report = parse(text);
    assert_number(report, "step_count", 4);
    assert_text(item(report, "steps", 0), "layers", "a \"b\\\" <c>&?");
    assert_int_equal(json_integer_value(item(item(report, "steps", 3), "after", 0)), 2);
    assert_int_equal(json_integer_value(item(item(report, "outputs", 0), "shape", 1)), 2);
    json_decref(report);
}

TEST(a_drawing_keeps_names_as_text)
{
    network(ODD_NAME);
    start(mock_open(rows), UNTUNED);
    char *text;
    assert_ok(fv_context_inspect(rig.context, FV_REPORT_GRAPHVIZ, &text, &err));
    assert_non_null(strstr(text, "label=\"a \\\"b\\\\\\\" <c>&amp;"));
    assert_non_null(strstr(text, "in0 -> s0;"));
    assert_non_null(strstr(text, "s1 -> s2;"));
    assert_non_null(strstr(text, "s3 -> out0;"));
    assert_null(strstr(text, "s1 -> out0;"));
    fv_free(text);
}

static json_t *verify(const fv_tactic *const *tactics, fv_engine_options options)
{
    start(mock_open(tactics), options);
    char *text;
    assert_ok(fv_context_verify(rig.context, NULL, 0, &text, &err));
    return parse(text);
}

TEST(verify_passes_a_sound_plan_with_its_fusions)
{
    network("first");
    json_t *report = verify(rows, UNTUNED_FP16);
    assert_true(json_is_true(json_object_get(report, "ok")));
    assert_text(item(report, "layers", 1), "name", "rectified");
    assert_text(item(report, "layers", 1), "layers", "middle + Unary");
    assert_true(json_number_value(json_object_get(item(report, "layers", 1), "error")) > 1e-5);
    json_decref(report);
}

TEST(verify_names_the_first_tensor_that_drifts)
{
    network("first");
    json_t *report = verify(
        TACTICS(rows[0], rows[1], rows[2],
                TACTIC("faulty", OPS(&fv_op_pool, &fv_op_conv), .cost = 1e-3, .skew = 0.01f)),
        UNTUNED);
    assert_true(json_is_false(json_object_get(report, "ok")));
    assert_text(report, "first_drift", "rectified");
    assert_true(json_is_true(json_object_get(item(report, "layers", 0), "ok")));
    assert_text(item(report, "layers", 1), "tactic", "faulty");
    json_decref(report);
}

/* The means of lines that have been centred, which are `skew` off. */
static bool verifies_zero_means(float skew)
{
    new_model();
    fv_value *x = input(FV_SHAPE(1, 4, 3, 5));
    x = FV_EMIT(rig.graph, &fv_op_layer_norm, (&(fv_layer_norm_attrs){2, 1e-5f}), x);
    output(FV_EMIT(rig.graph, &fv_op_reduce,
                   (&(fv_reduce_attrs){FV_REDUCE_MEAN, true, FV_AXES_SPATIAL}), x));
    json_t *report =
        verify(TACTICS(TACTIC("mean", OPS(&fv_op_reduce), .cost = 1, .skew = skew)), UNTUNED);
    const bool is_ok = json_is_true(json_object_get(report, "ok"));
    json_decref(report);
    return is_ok;
}

TEST(verify_judges_a_sum_that_cancels_by_its_terms)
{
    assert_true(verifies_zero_means(1e-6f));
    assert_false(verifies_zero_means(1e-3f));
}

/* Sums of about 30 that are `skew` off, rounded to whole numbers. */
static json_t *verify_quantised(float skew)
{
    new_model();
    const fv_quantise_attrs attrs = {.output_dtype = FV_I8};
    fv_value *step = noise((fv_shape){0}, 1, 1);
    fv_value *x =
        conv_with("sum", input(FV_SHAPE(1, 4, 64, 64)), noise(FV_SHAPE(16, 4, 1, 1), -25, 25));
    x->name = NULL;
    x = FV_EMIT(rig.graph, &fv_op_quantize, &attrs, x, step);
    x = FV_EMIT(rig.graph, &fv_op_dequantize, &(fv_quantise_attrs){0}, x, step);
    fv_graph_name_value(rig.graph, x, "levels");
    output(x);
    return verify(TACTICS(CONV("conv", .cost = 1, .skew = skew), ANY(fv_op_copy)), UNTUNED);
}

TEST(verify_lets_a_tie_round_either_way_but_nothing_else)
{
    json_t *report = verify_quantised(1e-3f);
    assert_true(json_is_true(json_object_get(report, "ok")));
    assert_in_range(json_integer_value(json_object_get(report, "ties")), 20, 200);
    json_decref(report);

    report = verify_quantised(2e-2f);
    assert_text(report, "first_drift", "levels");
    json_decref(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(bench_reports_the_devices_times),
        RIG_TEST(bench_times_host_steps_too),
        RIG_TEST(inspect_describes_the_model_and_the_plan),
        RIG_TEST(a_drawing_keeps_names_as_text),
        RIG_TEST(verify_passes_a_sound_plan_with_its_fusions),
        RIG_TEST(verify_names_the_first_tensor_that_drifts),
        RIG_TEST(verify_judges_a_sum_that_cancels_by_its_terms),
        RIG_TEST(verify_lets_a_tie_round_either_way_but_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
