/* What an FP16 plan stores as float16, and what happens when that is not enough. */
#include "engine/networks.h"
#include "ops/integer_conv.h"
#include "ops/quantise.h"
#include "ops/sample.h"

#define FP16_TOLERANCE 5e-3

static const fv_tactic *const *const rows =
    TACTICS(ANY(fv_op_conv), ANY(fv_op_copy), ANY(fv_op_map), ANY(fv_op_pool), ANY(fv_op_reduce),
            ANY(fv_op_softmax), ANY(fv_op_arg_max), ANY(fv_op_grid_sample));

static fv_dtype stored_type(const char *layer)
{
    return fv_step_last(step_named(layer))->outputs[0]->view.dtype;
}

/* A 1x1 convolution over 4 channels that multiplies by about `gain`. */
static fv_value *amplify(const char *name, fv_value *x, float gain)
{
    return conv_with(name, x, noise(FV_SHAPE(4, 4, 1, 1), gain / 8, 3 * gain / 8));
}

TEST(the_body_is_float16_and_the_tail_float32)
{
    fv_value *x = conv("body", max_pool(input(FV_SHAPE(1, 3, 4, 4))), 3, 4, 3);
    output(FV_EMIT(rig.graph, &fv_op_softmax, &(fv_softmax_attrs){1}, conv("head", x, 4, 5, 1)));
    start(mock_open(rows), UNTUNED_FP16);
    assert_int_equal(stored_type("Pool"), FV_F32);
    assert_int_equal(stored_type("body"), FV_F16);
    assert_int_equal(stored_type("head"), FV_F32);
    assert_int_equal(stored_type("Softmax"), FV_F32);
    assert_matches(FP16_TOLERANCE);
}

TEST(squares_and_their_sums_are_float32_from_the_start)
{
    fv_value *x = amplify("large", input(FV_SHAPE(1, 4, 3, 3)), 2000);
    rig.graph->layer = "square";
    fv_value *squares = binary(FV_MUL, x, x);
    rig.graph->layer = "sum";
    fv_value *sums = FV_EMIT(rig.graph, &fv_op_reduce,
                             (&(fv_reduce_attrs){FV_REDUCE_SUM, true, FV_AXES_SPATIAL}), squares);
    output(conv("head", binary(FV_DIV, x, unary(sums, FV_SQRT, 0, 0)), 4, 2, 1));
    start(mock_open(rows), UNTUNED_FP16);
    assert_int_equal(stored_type("large"), FV_F16);
    assert_int_equal(stored_type("square"), FV_F32);
    assert_int_equal(stored_type("sum"), FV_F32);
    assert_matches(FP16_TOLERANCE);
    assert_string_equal(rig.warnings, "");
}

TEST(coordinates_are_float32_though_a_product_follows)
{
    fv_value *features = conv("body", input(FV_SHAPE(1, 3, 4, 4)), 3, 4, 3);
    fv_value *grid = transpose(conv("flow", features, 4, 2, 1), FV_INTS(0, 2, 3, 1));
    output(conv("head", FV_EMIT(rig.graph, &fv_op_grid_sample, NULL, features, grid), 4, 2, 1));
    start(mock_open(rows), UNTUNED_FP16);
    assert_int_equal(stored_type("body"), FV_F16);
    assert_int_equal(stored_type("flow"), FV_F32);
    assert_matches(FP16_TOLERANCE);
}

/* Its values pass 65504 between "up" and "down" unless the input is under 0.01. */
static fv_value *peaked_network(void)
{
    fv_value *x = amplify("calm", input(FV_SHAPE(1, 4, 3, 3)), 1000);
    x = amplify("high", amplify("up", x, 1000), 1);
    return amplify("head", amplify("after", amplify("down", x, 1e-3f), 1e-3f), 1);
}

static double error_on_constant(float level)
{
    float data[4 * 3 * 3];
    for (size_t i = 0; i < FV_COUNT(data); i++)
        data[i] = level * uniform(&rig.dice, 0.5f, 1);
    return error_on(rig.context, &(fv_tensor){FV_F32, FV_MEMORY_HOST, FV_SHAPE(1, 4, 3, 3), data});
}

TEST(layers_that_overflow_move_to_fp32_and_are_named)
{
    output(peaked_network());
    start(mock_open(rows), UNTUNED_FP16);
    assert_true(error_on_constant(0.001f) < FP16_TOLERANCE);
    assert_string_equal(rig.warnings, "");

    assert_true(error_on_constant(1) < FP16_TOLERANCE);
    assert_string_equal(rig.warnings, "values pass the range of FP16, so these layers now run in "
                                      "FP32: up, high, down\n");
    assert_int_equal(step_named("calm")->arithmetic, FV_F16);
    assert_int_equal(step_named("high")->arithmetic, FV_F32);
    assert_int_equal(stored_type("after"), FV_F16);

    const int recordings = mock.recordings;
    assert_true(error_on_constant(1) < FP16_TOLERANCE);
    assert_int_equal(mock.recordings, recordings);
}

TEST(a_caller_that_stays_on_the_device_is_watched_too)
{
    output(peaked_network());
    start(mock_open(rows), UNTUNED_FP16);
    error_on_constant(0.001f);
    fv_stream *stream = fv_context_stream(rig.context);
    const fv_tensor x = fv_context_input(rig.context, 0);
    const float ones[] = {1, 1, 1, 1};
    assert_ok(stream->ops->copy(stream, FV_TO_DEVICE, x.data, ones, sizeof ones, &err));
    assert_ok(fv_context_launch(rig.context, &err));
    bool ran_again;
    assert_ok(fv_context_check(rig.context, false, &ran_again, &err));
    assert_true(ran_again);
}

TEST(an_integer_output_does_not_hide_an_overflow)
{
    output(FV_EMIT(rig.graph, &fv_op_arg_max, &(fv_arg_max_attrs){1}, peaked_network()));
    start(mock_open(rows), UNTUNED_FP16);
    error_on_constant(0.001f);
    assert_true(error_on_constant(1) == 0);
    assert_non_null(strstr(rig.warnings, "up, high, down"));
}

static fv_value *sunken_network(void)
{
    fv_value *x = amplify("sink", amplify("calm", input(FV_SHAPE(1, 4, 3, 3)), 1000), -1000);
    x = unary(unary(max_pool(x), FV_AFFINE, 1e-6f, 2), FV_CLIP, 0, INFINITY);
    return amplify("head", x, 1);
}

TEST(the_first_run_finds_an_infinity_that_relu_hides)
{
    output(sunken_network());
    start(mock_open(rows), UNTUNED_FP16);
    assert_true(error_on_constant(1) < FP16_TOLERANCE);
    assert_non_null(strstr(rig.warnings, "sink"));
}

TEST(the_first_run_finds_it_in_a_large_network_too)
{
    output(sunken_network());
    output(binary(FV_MUL, slice(rig.graph->inputs[0].value, 1, 0, 1, 1),
                  noise(FV_SHAPE(1, 1 << 19, 1, 1), 0, 1)));
    start(mock_open(rows), UNTUNED_FP16);
    assert_true(error_on_constant(1) < FP16_TOLERANCE);
    assert_non_null(strstr(rig.warnings, "sink"));
}

TEST(a_nan_in_the_input_is_no_overflow)
{
    output(peaked_network());
    start(mock_open(rows), UNTUNED_FP16);
    error_on_constant(0.001f);
    error_on_constant(NAN);
    fv_tensor result;
    assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &result, &err));
    assert_true(isnan(*(float *)result.data));
    assert_string_equal(rig.warnings, "");
}

TEST(the_caller_can_keep_layers_in_fp32)
{
    output(peaked_network());
    fv_engine_options options = UNTUNED_FP16;
    options.fp32_layers = (const char *const[]){"up", "hi*", "down"};
    options.fp32_layer_count = 3;
    start(mock_open(rows), options);
    assert_true(error_on_constant(1) < FP16_TOLERANCE);
    assert_string_equal(rig.warnings, "");
    assert_int_equal(step_named("after")->arithmetic, FV_F16);

    options.size = sizeof options;
    options.fp32_layers = (const char *const[]){"up", "hihg", "down"};
    fv_engine *engine;
    assert_fails(fv_engine_create_on(mock_open(rows), rig.model, &options, &engine, &err),
                 FV_ERR_ARGUMENT, "no layer called \"hihg\"");
}

TEST(a_precision_is_delivered_or_refused)
{
    output(peaked_network());
    fv_engine *engine;
    fv_engine_options options = {sizeof options, "cpu", .precision = FV_PRECISION_FP16};
    assert_fails(fv_engine_create(rig.model, &options, &engine, &err), FV_ERR_UNSUPPORTED, "FP16");
    options.precision = FV_PRECISION_INT8;
    assert_fails(fv_engine_create(rig.model, &options, &engine, &err), FV_ERR_UNSUPPORTED, "INT8");
    assert_null(engine);

    fv_device *device = mock_open(rows);
    device->prefers_fp16 = true;
    start(device, UNTUNED);
    assert_int_equal(fv_engine_precision(rig.engine), FV_PRECISION_FP16);
}

TEST(auto_runs_a_quantised_model_in_fp32)
{
    fv_value *x = conv("body", input(FV_SHAPE(1, 3, 4, 4)), 3, 4, 3);
    fv_value *scale = fv_graph_scalar(rig.graph, 0.1f);
    const fv_quantise_attrs attrs = {.output_dtype = FV_I8};
    x = FV_EMIT(rig.graph, &fv_op_quantize, &attrs, x, scale);
    output(conv("head", FV_EMIT(rig.graph, &fv_op_dequantize, NULL, x, scale), 4, 2, 1));
    fv_device *device = mock_open(rows);
    device->prefers_fp16 = true;
    start(device, UNTUNED);
    assert_int_equal(fv_engine_precision(rig.engine), FV_PRECISION_FP32);

    fv_engine *engine;
    const fv_engine_options options = {sizeof options, .precision = FV_PRECISION_FP16};
    assert_int_equal(fv_engine_create_on(mock_open(rows), rig.model, &options, &engine, NULL),
                     FV_OK);
    assert_int_equal(fv_engine_precision(engine), FV_PRECISION_FP16);
    assert_non_null(strstr(rig.warnings, "quantised"));
    fv_engine_destroy(engine);
}

/* Whether a calibrated model runs in INT8 where its one convolution takes this share of the time.
 */
static bool uses_integers(double share, fv_precision precision)
{
    const fv_tactic *const *priced = TACTICS(
        CONV("float", .cost = 100), TACTIC("int", OPS(&fv_op_integer_conv), .cost = 100 * share),
        ANY(fv_op_copy), ANY(fv_op_map));
    start(mock_open(priced), (fv_engine_options){.precision = precision, .tuning = FV_TUNE_OFF});
    assert_matches(0.05);
    const bool uses = count_steps(&fv_op_integer_conv) == 1;
    start(NULL, UNTUNED);
    return uses;
}

TEST(int8_is_used_where_it_pays_or_is_asked_for)
{
    fv_value *x = input(FV_SHAPE(1, 8, 4, 4));
    x->name = "x";
    output(conv("head", x, 8, 8, 3));
    static fv_range range = {"x", -1, 1};
    rig.model->choices.ranges = (fv_ranges){&range, 1};
    assert_true(uses_integers(0.5, FV_PRECISION_AUTO));
    assert_false(uses_integers(1, FV_PRECISION_AUTO));
    assert_true(uses_integers(2, FV_PRECISION_INT8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_body_is_float16_and_the_tail_float32),
        RIG_TEST(squares_and_their_sums_are_float32_from_the_start),
        RIG_TEST(coordinates_are_float32_though_a_product_follows),
        RIG_TEST(layers_that_overflow_move_to_fp32_and_are_named),
        RIG_TEST(a_caller_that_stays_on_the_device_is_watched_too),
        RIG_TEST(an_integer_output_does_not_hide_an_overflow),
        RIG_TEST(the_first_run_finds_an_infinity_that_relu_hides),
        RIG_TEST(the_first_run_finds_it_in_a_large_network_too),
        RIG_TEST(int8_is_used_where_it_pays_or_is_asked_for),
        RIG_TEST(a_nan_in_the_input_is_no_overflow),
        RIG_TEST(the_caller_can_keep_layers_in_fp32),
        RIG_TEST(a_precision_is_delivered_or_refused),
        RIG_TEST(auto_runs_a_quantised_model_in_fp32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
