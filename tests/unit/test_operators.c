/* The table of operators, the public NMS, and operators of the caller's own. */

#include "formats/engine/engine_file.h"
#include "graph/evaluate.h"
#include "ops/nms.h"
#include "ops/table.h"
#include "unit.h"

TEST(every_operator_is_whole_and_found_by_name)
{
    for (const fv_op_def *const *op = fv_ops; *op; op++) {
        assert_ptr_equal(fv_op_find((*op)->name), *op);
        assert_non_null((*op)->reference);
        assert_true((*op)->shape || (*op)->data_dependent);
        for (const fv_attr_def *field = (*op)->fields; field && field->name; field++) {
            assert_ptr_equal(fv_op_field(*op, field->name), field);
            assert_true(field->offset < (*op)->attrs_size);
        }
    }
    assert_null(fv_op_find("Mystery"));
}

/* The second overlaps the first by 0.6. The third lies apart. */
static const float boxes[] = {0, 0, 10, 10, 0, 0, 10, 6, 20, 20, 30, 30};
static const float scores[] = {0.8f, 0.9f, 0.1f};

TEST(nms_keeps_the_best_of_each_class)
{
    size_t kept[3], count;
    assert_ok(fv_nms(boxes, scores, NULL, 3, 0.5f, kept, &count, &err));
    assert_int_equal(count, 2);
    assert_memory_equal(kept, ((size_t[]){1, 2}), 2 * sizeof *kept);

    assert_ok(fv_nms(boxes, scores, (int32_t[]){0, 1, 0}, 3, 0.5f, kept, &count, &err));
    assert_int_equal(count, 3);
    assert_memory_equal(kept, ((size_t[]){1, 0, 2}), sizeof kept);

    assert_ok(fv_nms(NULL, NULL, NULL, 0, 0.5f, NULL, &count, &err));
    assert_int_equal(count, 0);
    assert_fails(fv_nms(boxes, scores, NULL, 3, 45, kept, &count, &err), FV_ERR_ARGUMENT, "45");
}

TEST(eta_tightens_the_threshold)
{
    fv_candidate pair[] = {{{0, 0, 10, 10}, 0.9f}, {{0, 0, 10, 6}, 0.8f}};
    assert_int_equal(fv_suppress(pair, 2, &(fv_nms_rule){0.7f}), 2);
    assert_int_equal(fv_suppress(pair, 2, &(fv_nms_rule){0.7f, .eta = 0.8f}), 1);
}

/* clang-format off */
/* y = Relu(x) for a float x of shape [2], in ONNX's wire format. */
static const uint8_t relu_model[] = {
    0x08, 8, 0x3a, 36,
    0x0a, 12, 0x0a, 1, 'x', 0x12, 1, 'y', 0x22, 4, 'R', 'e', 'l', 'u',
    0x5a, 15, 0x0a, 1, 'x', 0x12, 10, 0x0a, 8, 0x08, 1, 0x12, 4, 0x0a, 2, 0x08, 2,
    0x62, 3, 0x0a, 1, 'y',
    0x42, 2, 0x10, 13,
};
/* clang-format on */

static fv_status one_integer(const fv_operator_call *call, fv_error *err)
{
    (void)err;
    call->outputs[0] = (fv_tensor){FV_I32};
    return FV_OK;
}

static fv_status give_user_data(const fv_operator_call *call, fv_error *err)
{
    (void)err;
    memcpy(call->outputs[0].data, call->user, sizeof(int32_t));
    return FV_OK;
}

static fv_status object(const fv_operator_call *call, fv_error *err)
{
    snprintf(err->message, sizeof err->message, "rank %d will not do", call->inputs[0].shape.rank);
    return FV_ERR_SHAPE;
}

static fv_status load_with(fv_operator own, fv_model **model, fv_error *err)
{
    own.size = sizeof own;
    const fv_model_options options = {sizeof options, .operators = (const fv_operator *[]){&own},
                                      .operator_count = 1};
    return fv_model_load_memory(relu_model, sizeof relu_model, &options, model, err);
}

TEST(a_user_operator_replaces_ours_and_is_not_saved)
{
    int32_t answer = 42;
    fv_model *model;
    const fv_operator own = {0, "Relu", NULL, one_integer, give_user_data, &answer};
    assert_ok(load_with(own, &model, &err));

    const fv_value x = {.dtype = FV_F32, .shape = FV_SHAPE(2), .data = (float[2]){0}};
    fv_value y;
    assert_ok(fv_graph_evaluate(model->graph, &x, &y, NULL, &err));
    assert_int_equal(*(int32_t *)y.data, answer);
    fv_blob_release(y.blob);

    assert_fails(fv_engine_file_write(model, NULL, &model->choices, NULL, &err), FV_ERR_UNSUPPORTED,
                 "y runs an operator of your own");
    fv_model_destroy(model);
}

TEST(a_user_operator_can_fail_or_be_wrong)
{
    fv_model *model;
    assert_fails(load_with((fv_operator){0, "Relu", NULL, object, object}, &model, &err),
                 FV_ERR_SHAPE, "y (Relu): rank 1 will not do");
    assert_fails(load_with((fv_operator){0, "Relu", NULL, object}, &model, &err), FV_ERR_ARGUMENT,
                 "lacks");
    assert_ok(load_with((fv_operator){0, "Relu", "elsewhere", object, object}, &model, &err));
    fv_model_destroy(model);
}

TEST(no_prefix_of_a_model_loads)
{
    fv_model *model;
    for (size_t size = 1; size < sizeof relu_model; size++)
        assert_fails(fv_model_load_memory(relu_model, size, NULL, &model, &err), FV_ERR_FORMAT,
                     "cut short");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_is_whole_and_found_by_name),
        cmocka_unit_test(nms_keeps_the_best_of_each_class),
        cmocka_unit_test(eta_tightens_the_threshold),
        cmocka_unit_test(a_user_operator_replaces_ours_and_is_not_saved),
        cmocka_unit_test(a_user_operator_can_fail_or_be_wrong),
        cmocka_unit_test(no_prefix_of_a_model_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
