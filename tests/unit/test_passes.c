/* Each test builds a small graph, and checks both what it becomes and that it computes the same. */
#include <math.h>
#include <stdio.h>

#include "ops/conv_transpose.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/quantise.h"
#include "ops/reduce.h"
#include "passes/emit.h"
#include "passes/levels.h"
#include "passes/passes.h"
#include "random_graphs/compare.h"
#include "unit/unit.h"

/* The graph being built. */
static fv_graph *g;
static dice rolls;

static fv_value *input(fv_shape shape)
{
    g = fv_graph_create();
    g->is_specialised = true;
    return fv_graph_add_input(g, &(fv_port){"x", FV_F32, shape});
}

static void output(fv_value *y)
{
    assert_ok(fv_graph_status(g, &err));
    FV_EACH_NODE(node, g)
        node->outputs[0]->name = fv_arena_printf(&g->arena, "t%d", node->id);
    fv_graph_add_output(g, &(fv_port){"y", y->dtype, y->shape}, y);
}

/* `expected` lists the operators that remain, views aside, as in "Conv Map". */
static void assert_becomes(fv_value *y, const char *expected)
{
    output(y);
    fv_graph *optimised = NULL;
    assert_ok(compare_passes(g, &optimised, &err));
    char list[200] = "";
    size_t length = 0;
    FV_EACH_NODE(node, optimised)
        if (!node->op->view)
            length += (size_t)snprintf(list + length, sizeof list - length, " %s", node->op->name);
    assert_string_equal(list + (length > 0), expected);
    fv_graph_release(optimised);
    fv_graph_release(g);
}

#define NUMBERS(...) random_constant(g, &rolls, FV_SHAPE(__VA_ARGS__), 0.2F, 1)
#define WEIGHTS(...) random_constant(g, &rolls, FV_SHAPE(__VA_ARGS__), -0.5F, 0.5F)
#define INTS(...) fv_graph_ints(g, FV_INTS(__VA_ARGS__).at, FV_INTS(__VA_ARGS__).count)
#define UNARY(x, ...) fv_emit_unary(g, (fv_unary){__VA_ARGS__}, x)
#define RESHAPE(x, ...) fv_emit_reshape(g, x, FV_SHAPE(__VA_ARGS__))
#define TRANSPOSE(x, ...) fv_emit_transpose(g, x, FV_INTS(__VA_ARGS__))

static fv_value *number(float value)
{
    return fv_graph_scalar(g, value);
}

static fv_value *add(fv_value *a, fv_value *b)
{
    return fv_emit_binary(g, FV_ADD, a, b);
}

static fv_value *mul(fv_value *a, fv_value *b)
{
    return fv_emit_binary(g, FV_MUL, a, b);
}

static fv_value *quotient(fv_value *a, fv_value *b)
{
    return fv_emit_binary(g, FV_DIV, a, b);
}

static fv_value *relu(fv_value *x)
{
    return UNARY(x, FV_CLIP, 0, INFINITY);
}

static fv_value *matmul(fv_value *a, fv_value *b)
{
    return FV_EMIT(g, &fv_op_matmul, NULL, a, b);
}

static fv_value *softmax(fv_value *x, int axis)
{
    return FV_EMIT(g, &fv_op_softmax, &(fv_softmax_attrs){axis}, x);
}

static fv_value *conv(fv_value *x, int channels)
{
    const fv_conv_attrs attrs = {.window.auto_pad = FV_PAD_SAME_UPPER, .group = 1};
    return FV_EMIT(g, &fv_op_conv, &attrs, x, WEIGHTS(channels, x->shape.dims[1], 3, 3));
}

static fv_value *batch_norm(fv_value *x)
{
    const int64_t c = x->shape.dims[1];
    return FV_EMIT(g, &fv_op_batch_norm, NULL, x, WEIGHTS(c), WEIGHTS(c), WEIGHTS(c), NUMBERS(c));
}

static fv_value *image(void)
{
    return input(FV_SHAPE(1, 4, 5, 6));
}

TEST(shape_arithmetic_folds)
{
    fv_value *x = image();
    g->is_specialised = false;
    fv_value *batch =
        FV_EMIT(g, &fv_op_gather, &(fv_axis_attrs){0}, FV_EMIT(g, &fv_op_shape, NULL, x), INTS(0));
    fv_value *dims = FV_EMIT(g, &fv_op_concat, &(fv_axis_attrs){0}, batch, INTS(-1));
    assert_becomes(FV_EMIT(g, &fv_op_reshape, NULL, x, dims), "");
}

TEST(wrong_shapes_are_named)
{
    fv_value *x = image();
    g->layer = "sum";
    output(add(x, NUMBERS(6)));
    fv_graph *out = NULL;
    assert_fails(fv_specialise(g, &FV_SHAPE(1, 4, 5, 7), &out, &err), FV_ERR_SHAPE,
                 "x takes 1x4x5x6, not 1x4x5x7");
    g->inputs[0].port.shape.dims[3] = FV_FREE_DIM;
    assert_fails(fv_specialise(g, &FV_SHAPE(1, 4, 5, 7), &out, &err), FV_ERR_SHAPE, "sum (Binary)");
    assert_null(out);
    fv_graph_release(g);
}

/* With a class token, and PyTorch's habit of putting the tokens before the batch. */
TEST(transformer_exported_at_batch_1_widens)
{
    fv_value *x = input(FV_SHAPE(1, 4, 6));
    x = FV_EMIT(g, &fv_op_concat, &(fv_axis_attrs){1}, WEIGHTS(1, 1, 6), x);
    x = matmul(RESHAPE(TRANSPOSE(x, 1, 0, 2), 5, 6), WEIGHTS(6, 6));
    fv_value *heads = TRANSPOSE(RESHAPE(x, 5, 2, 3), 1, 0, 2);
    x = matmul(softmax(matmul(heads, TRANSPOSE(heads, 0, 2, 1)), -1), heads);
    x = add(x, WEIGHTS(2, 1, 3));
    output(RESHAPE(fv_emit_range(g, TRANSPOSE(x, 1, 0, 2), 0, 0, 1, 1), 1, 6));
    assert_ok(compare_batch(g, 3, &err));
    fv_graph_release(g);
}

TEST(batch_is_refused_where_rows_would_mix)
{
    fv_value *x = image();
    x = RESHAPE(x, 4, 30);
    g->layer = "across";
    output(RESHAPE(softmax(x, 0), 1, 120));
    assert_fails(compare_batch(g, 2, &err), FV_ERR_UNSUPPORTED, "batch of 2: across");
    fv_graph_release(g);

    x = image();
    output(RESHAPE(x, 4, 30));
    assert_fails(compare_batch(g, 2, &err), FV_ERR_UNSUPPORTED, "y is an output with no batch");
    fv_graph_release(g);
}

TEST(resnet_block_is_three_convs)
{
    fv_value *x = image();
    fv_value *y = batch_norm(conv(relu(batch_norm(conv(x, 3))), 5));
    assert_becomes(relu(add(y, batch_norm(conv(x, 5)))), "Conv Conv Conv");
}

TEST(scales_after_a_batch_norm_merge_with_it)
{
    fv_value *x = batch_norm(image());
    for (int i = 0; i < FV_MAP_MAX_STEPS; i++)
        x = mul(x, random_constant(g, &rolls, FV_SHAPE(4, 1, 1), 0.9F, 1.1F));
    assert_becomes(x, "Map");
}

TEST(value_with_two_readers_is_not_fused)
{
    fv_value *y = conv(image(), 3);
    assert_becomes(fv_emit_binary(g, FV_SUB, relu(y), y), "Conv Map");
}

TEST(epilogues_pass_through_channels_last_views)
{
    fv_value *x = input(FV_SHAPE(2, 5, 6, 4));
    fv_value *padded = FV_EMIT(g, &fv_op_pad, NULL, x, INTS(0, 0, 1, 0, 0, 2, 1, 0));
    fv_value *y = FV_EMIT(g, &fv_op_conv, &(fv_conv_attrs){.group = 1},
                          TRANSPOSE(padded, 0, 3, 1, 2), WEIGHTS(4, 4, 3, 3));
    y = add(mul(TRANSPOSE(y, 0, 2, 3, 1), NUMBERS(4)), NUMBERS(4));
    assert_becomes(add(x, fv_emit_binary(g, FV_PRELU, y, NUMBERS(4))), "Conv");
}

TEST(scale_along_a_spatial_axis_is_not_folded)
{
    fv_value *y = conv(image(), 6);
    assert_becomes(mul(y, NUMBERS(6)), "Conv Map");
}

TEST(spelt_out_activations_become_epilogues)
{
    fv_value *x = conv(image(), 3);
    assert_becomes(mul(x, UNARY(x, FV_SIGMOID)), "Conv");

    x = conv(image(), 3);
    assert_becomes(quotient(mul(x, UNARY(add(x, number(3)), FV_CLIP, 0, 6)), number(6)), "Conv");

    x = conv(image(), 3);
    assert_becomes(mul(mul(UNARY(add(x, number(3)), FV_CLIP, 0, 6), number(1 / 6.0F)), x), "Conv");

    x = conv(image(), 3);
    assert_becomes(fv_emit_binary(g, FV_MIN, relu(x), number(1)), "Conv");

    x = conv(image(), 3);
    fv_value *gate = add(UNARY(quotient(x, number(sqrtf(2))), FV_ERF), number(1));
    assert_becomes(mul(mul(x, gate), number(0.5F)), "Conv");

    x = conv(image(), 3);
    fv_value *cubic = add(x, mul(number(0.044715F), mul(x, mul(x, x))));
    gate = add(number(1), UNARY(mul(number(0.7978846F), cubic), FV_TANH));
    assert_becomes(mul(mul(number(0.5F), x), gate), "Conv");
}

TEST(near_misses_of_activations_are_left_to_a_map)
{
    fv_value *x = conv(image(), 3);
    assert_becomes(mul(x, UNARY(mul(x, number(1.702F)), FV_SIGMOID)), "Conv Map");

    x = conv(image(), 3);
    assert_becomes(mul(x, UNARY(UNARY(x, FV_SOFTPLUS), FV_TANH)), "Conv Map");
}

TEST(spelt_out_layer_norm_is_found_on_any_axis)
{
    const fv_reduce_attrs mean = {FV_REDUCE_MEAN, true};
    for (int axis = 1; axis < 4; axis += 2) {
        fv_value *x = image();
        fv_value *d = fv_emit_binary(g, FV_SUB, x, FV_EMIT(g, &fv_op_reduce, &mean, x, INTS(axis)));
        fv_value *square = fv_emit_binary(g, FV_POW, d, number(2));
        fv_value *variance = FV_EMIT(g, &fv_op_reduce, &mean, square, INTS(axis));
        fv_value *y = quotient(d, UNARY(add(variance, number(1e-5F)), FV_SQRT));
        assert_becomes(add(mul(y, NUMBERS(6)), NUMBERS(6)),
                       axis == 3 ? "LayerNorm" : "LayerNorm Map");
    }
}

TEST(windowed_attention_with_a_mask_is_found)
{
    fv_value *x = input(FV_SHAPE(6, 2, 5, 4));
    fv_value *scores = matmul(mul(x, number(0.5F)), TRANSPOSE(x, 0, 1, 3, 2));
    scores = RESHAPE(add(scores, WEIGHTS(2, 5, 5)), 2, 3, 2, 5, 5);
    scores = RESHAPE(add(scores, WEIGHTS(3, 1, 5, 5)), 6, 2, 5, 5);
    assert_becomes(matmul(softmax(scores, -1), x), "Attention");
}

TEST(attention_as_dynamo_exports_it_is_found)
{
    fv_value *x = input(FV_SHAPE(2, 3, 5, 4));
    fv_value *keys = RESHAPE(TRANSPOSE(RESHAPE(x, 6, 5, 4), 0, 2, 1), 2, 3, 4, 5);
    fv_value *p = softmax(matmul(mul(x, number(0.7F)), mul(keys, number(0.7F))), 3);
    p = FV_EMIT(g, &fv_op_where, NULL, UNARY(p, FV_IS_NAN), number(0), p);
    assert_becomes(matmul(p, x), "Attention");
}

TEST(perceptron_with_a_residual_is_two_convs)
{
    fv_value *x = input(FV_SHAPE(2, 7, 64));
    fv_value *w = FV_EMIT(g, &fv_op_transpose, NULL, WEIGHTS(65, 64));
    fv_value *y = UNARY(add(matmul(x, w), WEIGHTS(65)), FV_GELU);
    assert_becomes(add(x, add(WEIGHTS(64), matmul(y, WEIGHTS(65, 64)))), "Conv Conv");
}

TEST(conv_transpose_takes_an_epilogue)
{
    fv_value *x = image();
    const fv_conv_transpose_attrs attrs = {{.strides = FV_INTS(2, 2), .pads = FV_INTS(1, 1, 1, 1)},
                                           1};
    fv_value *y = FV_EMIT(g, &fv_op_conv_transpose, &attrs, x, WEIGHTS(4, 3, 4, 4), WEIGHTS(3));
    assert_becomes(fv_emit_binary(g, FV_PRELU, batch_norm(y), NUMBERS(3, 1, 1)), "Conv");
}

TEST(conv_3d_is_a_conv_for_each_tap_in_depth)
{
    fv_value *x = input(FV_SHAPE(2, 3, 4, 5, 5));
    const fv_conv_attrs attrs = {.window.auto_pad = FV_PAD_SAME_UPPER, .group = 1};
    fv_value *y = relu(FV_EMIT(g, &fv_op_conv, &attrs, x, WEIGHTS(4, 3, 3, 3, 3)));
    y = batch_norm(FV_EMIT(g, &fv_op_conv, &attrs, y, WEIGHTS(3, 4, 3, 1, 1)));
    assert_becomes(relu(add(y, x)), "Pad Conv Conv Conv Conv");
}

TEST(siblings_merge_only_if_convs_read_them)
{
    fv_value *x = image();
    fv_value *left = conv(relu(conv(x, 8)), 3);
    assert_becomes(mul(left, conv(relu(conv(x, 16)), 3)), "Conv Conv Conv Map");

    x = image();
    assert_becomes(FV_EMIT(g, &fv_op_concat, &(fv_axis_attrs){1}, conv(x, 8), conv(x, 8)),
                   "Conv Conv Concat");
}

TEST(halves_that_are_put_back_need_no_concat)
{
    fv_value *x = image();
    fv_value *halves[] = {fv_emit_range(g, x, 1, 0, 1, 1), fv_emit_range(g, x, 1, 1, 3, 1)};
    assert_becomes(FV_EMIT(g, &fv_op_concat, &(fv_axis_attrs){1}, halves[0], halves[1]), "");
}

TEST(dense_block_nests_its_concats)
{
    fv_value *parts[4] = {image()};
    fv_value *all = parts[0];
    for (int count = 2; count <= 4; count++) {
        parts[count - 1] = conv(all, 2);
        all = fv_node_result(
            fv_graph_add_node(g, &fv_op_concat, &(fv_axis_attrs){1}, parts, count, 1));
    }
    output(all);
    fv_graph *optimised = NULL;
    assert_ok(compare_passes(g, &optimised, &err));
    assert_int_equal(optimised->last->input_count, 2);
    fv_graph_release(optimised);
    fv_graph_release(g);
}

TEST(quantise_pair_is_one_map)
{
    fv_value *x = image();
    const uint8_t zero_points[] = {0, 100, 128, 255};
    fv_value *zero = fv_graph_constant(g, FV_U8, &FV_SHAPE(4), zero_points);
    fv_value *scale = mul(NUMBERS(4), number(0.02F));
    const fv_quantise_attrs attrs = {.axis = 1};
    fv_value *q = FV_EMIT(g, &fv_op_quantize, &attrs, x, scale, zero);
    x = FV_EMIT(g, &fv_op_dequantize, &attrs, q, scale, zero);
    assert_becomes(FV_EMIT(g, &fv_op_quantize, &attrs, x, scale, zero), "Map Cast");
}

static bool admit_all(void *user, const fv_node *node)
{
    (void)user, (void)node;
    return true;
}

TEST(a_range_with_next_to_nothing_above_zero_still_has_levels)
{
    fv_value *x = relu(image());
    output(conv(x, 3));
    fv_range range = {x->name, -1, 1e-44F};
    fv_place_levels(g, &(fv_integers){{&range, 1}, admit_all});
    const fv_levels levels = fv_value_sole_reader(x)->outputs[0]->levels;
    assert_true(levels.scale == 1.0F / UINT8_MAX);
    assert_int_equal(levels.zero, UINT8_MAX);
    fv_graph_release(g);
}

TEST(float16_arithmetic_is_widened)
{
    fv_value *x = image();
    x = fv_emit_cast(g, UNARY(x, FV_ROUND), FV_F16);
    assert_becomes(add(relu(x), x), "Map Cast");
}

TEST(repeated_nodes_are_shared_and_whole_pools_reduce)
{
    fv_value *x = image();
    static const fv_pool_attrs whole = {.window.kernel_shape = {2, {5, 6}}};
    assert_becomes(mul(FV_EMIT(g, &fv_op_pool, &whole, x), FV_EMIT(g, &fv_op_pool, &whole, x)),
                   "Reduce Map");
}

TEST(a_whole_pool_of_integers_still_rounds)
{
    static const fv_pool_attrs whole = {{.kernel_shape = {2, {5, 6}}}, FV_POOL_AVERAGE};
    fv_value *x = image();
    x = fv_emit_cast(g, UNARY(x, FV_AFFINE, 50), FV_I32);
    assert_becomes(FV_EMIT(g, &fv_op_pool, &whole, x), "Map Cast Pool");
}

TEST(long_chain_is_split_between_maps)
{
    fv_value *x = image();
    for (int i = 0; i < 40; i++)
        x = UNARY(x, FV_SIN);
    assert_becomes(x, "Map Map Map");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shape_arithmetic_folds),
        cmocka_unit_test(wrong_shapes_are_named),
        cmocka_unit_test(transformer_exported_at_batch_1_widens),
        cmocka_unit_test(batch_is_refused_where_rows_would_mix),
        cmocka_unit_test(resnet_block_is_three_convs),
        cmocka_unit_test(scales_after_a_batch_norm_merge_with_it),
        cmocka_unit_test(value_with_two_readers_is_not_fused),
        cmocka_unit_test(epilogues_pass_through_channels_last_views),
        cmocka_unit_test(scale_along_a_spatial_axis_is_not_folded),
        cmocka_unit_test(spelt_out_activations_become_epilogues),
        cmocka_unit_test(near_misses_of_activations_are_left_to_a_map),
        cmocka_unit_test(spelt_out_layer_norm_is_found_on_any_axis),
        cmocka_unit_test(windowed_attention_with_a_mask_is_found),
        cmocka_unit_test(attention_as_dynamo_exports_it_is_found),
        cmocka_unit_test(perceptron_with_a_residual_is_two_convs),
        cmocka_unit_test(conv_transpose_takes_an_epilogue),
        cmocka_unit_test(conv_3d_is_a_conv_for_each_tap_in_depth),
        cmocka_unit_test(siblings_merge_only_if_convs_read_them),
        cmocka_unit_test(halves_that_are_put_back_need_no_concat),
        cmocka_unit_test(dense_block_nests_its_concats),
        cmocka_unit_test(quantise_pair_is_one_map),
        cmocka_unit_test(a_range_with_next_to_nothing_above_zero_still_has_levels),
        cmocka_unit_test(float16_arithmetic_is_widened),
        cmocka_unit_test(repeated_nodes_are_shared_and_whole_pools_reduce),
        cmocka_unit_test(a_whole_pool_of_integers_still_rounds),
        cmocka_unit_test(long_chain_is_split_between_maps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
