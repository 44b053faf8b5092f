/* Which copies a plan keeps, which steps wait for which, and how much memory they take. */
#include "engine/networks.h"

#define COPY TACTIC("copy", OPS(&fv_op_copy), .cost = 1)
#define SLOW_CONV(seconds) TACTIC("slow", OPS(&fv_op_conv), .cost = (seconds))

static void two_convolutions(void)
{
    output(conv("b", conv("a", input(FV_SHAPE(1, 3, 4, 5)), 3, 6, 3), 6, 5, 3));
}

TEST(copies_stay_where_tactics_need_them)
{
    two_convolutions();
    start(mock_open(TACTICS(ALIGNED_CONV, COPY)), UNTUNED);
    assert_string_equal(tactics(), "copy aligned aligned copy");
    const fv_value *between = step_named("a")->nodes[0]->outputs[0];
    assert_int_equal(fv_view_pitch(&between->view, &between->shape), 8);
    assert_matches(0);
}

TEST(a_copy_goes_only_if_that_is_cheaper)
{
    two_convolutions();
    start(mock_open(TACTICS(ALIGNED_CONV, SLOW_CONV(1.9), COPY)), UNTUNED);
    assert_string_equal(tactics(), "slow slow");
    assert_matches(0);
    start(mock_open(TACTICS(ALIGNED_CONV, SLOW_CONV(2.1), COPY)), UNTUNED);
    assert_string_equal(tactics(), "copy aligned aligned copy");
}

static fv_value *ssd_head(const char *name, fv_value *features, int anchors)
{
    fv_value *scores = conv(name, features, 4, 3 * anchors, 3);
    return reshape(transpose(scores, FV_INTS(0, 2, 3, 1)), FV_SHAPE(2, -1, 3));
}

TEST(heads_write_straight_into_a_concatenated_output)
{
    fv_value *fine = conv("fine", input(FV_SHAPE(2, 3, 4, 5)), 3, 4, 3);
    fv_value *coarse = conv("coarse", fine, 4, 4, 1);
    output(concat(1, ssd_head("first", fine, 2), ssd_head("second", coarse, 3)));
    start(mock_open(TACTICS(ANY(fv_op_conv), COPY)), UNTUNED_FP16);
    assert_int_equal(count_steps(&fv_op_copy), 0);
    assert_int_equal(step_named("second")->nodes[0]->outputs[0]->view.dtype, FV_F32);
    assert_matches(2e-3);
}

TEST(nested_concatenations_cost_nothing)
{
    fv_value *a = conv("a", input(FV_SHAPE(1, 3, 3, 3)), 3, 4, 1);
    fv_value *ab = concat(1, a, conv("b", a, 4, 8, 1));
    output(conv("d", concat(1, conv("c", ab, 12, 4, 1), ab), 16, 2, 1));
    start(mock_open(TACTICS(ALIGNED_CONV, COPY)), UNTUNED);
    assert_string_equal(tactics(), "copy aligned aligned aligned aligned copy");
    assert_matches(0);
}

TEST(a_misaligned_part_or_slice_is_copied)
{
    fv_value *a = conv("a", input(FV_SHAPE(1, 3, 3, 3)), 3, 3, 1);
    fv_value *both = concat(1, a, conv("b", a, 3, 6, 1));
    output(conv("c", slice(both, 1, 1, 7, 1), 6, 2, 1));
    start(mock_open(TACTICS(ALIGNED_CONV, SLOW_CONV(5), COPY)), UNTUNED);
    assert_string_equal(tactics(), "copy aligned aligned copy copy aligned copy");
    assert_matches(0);
}

TEST(a_value_lies_in_one_concatenation_only)
{
    fv_value *a = conv("a", input(FV_SHAPE(1, 3, 2, 2)), 3, 4, 1);
    output(concat(1, a, a));
    start(mock_open(TACTICS(ANY(fv_op_conv), COPY)), UNTUNED);
    assert_string_equal(tactics(), "any copy");
    assert_matches(0);
}

TEST(copies_of_an_images_phases_become_one)
{
    fv_value *x = input(FV_SHAPE(1, 3, 4, 6)), *phases[4];
    for (int i = 0; i < 4; i++)
        phases[i] = slice(slice(x, 2, i % 2, 4, 2), 3, i / 2, 6, 2);
    fv_node *stacked =
        fv_graph_add_node(rig.graph, &fv_op_concat, &(fv_axis_attrs){1}, phases, 4, 1);
    output(max_pool(stacked->outputs[0]));
    start(mock_open(TACTICS(ANY(fv_op_pool), COPY)), UNTUNED);
    assert_string_equal(tactics(), "copy any");
    assert_matches(0);
}

TEST(a_node_without_a_tactic_runs_on_the_host_and_is_named)
{
    output(conv("b", max_pool(conv("a", input(FV_SHAPE(1, 3, 4, 4)), 3, 5, 1)), 5, 2, 1));
    start(mock_open(TACTICS(ANY(fv_op_conv), COPY)), UNTUNED);
    assert_string_equal(tactics(), "any reference any");
    assert_non_null(strstr(rig.warnings, "to the CPU: Pool (Pool)"));
    assert_matches(0);
}

TEST(steps_wait_only_for_their_nearest_writers)
{
    fv_value *trunk = conv("trunk", input(FV_SHAPE(1, 3, 3, 3)), 3, 4, 1);
    fv_value *left = conv("left", trunk, 4, 4, 3);
    fv_value *branches = concat(1, left, max_pool(trunk));
    output(conv("join", concat(1, branches, trunk), 12, 2, 1));
    start(mock_open(TACTICS(ANY(fv_op_conv), ANY(fv_op_pool), COPY)), UNTUNED);
    assert_int_equal(step_named("Pool")->after_count, 1);
    assert_ptr_equal(step_named("Pool")->after[0], step_named("trunk"));
    const fv_step *join = step_named("join");
    assert_int_equal(join->after_count, 2);
    assert_ptr_equal(join->after[0], step_named("Pool"));
    assert_ptr_equal(join->after[1], step_named("left"));
    assert_matches(0);
}

enum {
    MAP_BYTES = 4 * 8 * 8 * sizeof(float)
};

TEST(a_long_chain_takes_two_tensors_and_a_workspace)
{
    fv_value *x = input(FV_SHAPE(1, 4, 8, 8));
    for (int i = 0; i < 9; i++)
        x = conv("link", x, 4, 4, 1);
    output(x);
    start(mock_open(TACTICS(TACTIC("any", OPS(&fv_op_conv), .cost = 1, .workspace = 500), COPY)),
          UNTUNED);
    assert_int_equal(plan()->arena_bytes, 2 * MAP_BYTES + 512);
    assert_matches(0);
}

TEST(branches_share_memory_only_if_they_cannot_overlap)
{
    fv_value *x = input(FV_SHAPE(1, 4, 8, 8));
    output(max_pool(max_pool(x)));
    output(conv("b", conv("a", x, 4, 4, 1), 4, 4, 1));
    const fv_tactic *const *rows = TACTICS(ANY(fv_op_conv), ANY(fv_op_pool), COPY);
    start(mock_open(rows), UNTUNED);
    assert_int_equal(plan()->arena_bytes, 4 * MAP_BYTES);

    fv_device *serial = mock_open(rows);
    serial->runs_branches = false;
    start(serial, UNTUNED);
    assert_int_equal(plan()->arena_bytes, 3 * MAP_BYTES);
    assert_matches(0);
}

TEST(the_host_lets_go_of_weights_that_the_device_has)
{
    output(conv("a", input(FV_SHAPE(1, 16, 2, 2)), 16, 16, 3));
    start(mock_open(TACTICS(ANY(fv_op_conv), COPY)), UNTUNED);
    assert_null(step_named("a")->nodes[0]->inputs[FV_CONV_WEIGHTS]->blob);
    assert_matches(0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(copies_stay_where_tactics_need_them),
        RIG_TEST(a_copy_goes_only_if_that_is_cheaper),
        RIG_TEST(heads_write_straight_into_a_concatenated_output),
        RIG_TEST(nested_concatenations_cost_nothing),
        RIG_TEST(a_misaligned_part_or_slice_is_copied),
        RIG_TEST(a_value_lies_in_one_concatenation_only),
        RIG_TEST(copies_of_an_images_phases_become_one),
        RIG_TEST(a_node_without_a_tactic_runs_on_the_host_and_is_named),
        RIG_TEST(steps_wait_only_for_their_nearest_writers),
        RIG_TEST(a_long_chain_takes_two_tensors_and_a_workspace),
        RIG_TEST(branches_share_memory_only_if_they_cannot_overlap),
        RIG_TEST(the_host_lets_go_of_weights_that_the_device_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
