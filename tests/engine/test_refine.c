/* Tuning of the whole network. */
#include "engine/networks.h"

#define US 1e-6
#define COPY TACTIC("copy", OPS(&fv_op_copy), .cost = US)
#define HOG CONV("hog", .cost = 10 * US, .in_company = 8 * US)
#define POLITE(...) CONV("polite", .cost = 11 * US, __VA_ARGS__)

static const fv_tactic *const *const rivals = TACTICS(HOG, POLITE(.workspace = 0), COPY);

TEST(a_runner_up_wins_if_the_network_gains)
{
    chain_of(4);
    assert_string_equal(choice(rivals, UNTUNED), "hog hog hog hog");
    assert_int_equal(mock.timings, 0);
    assert_string_equal(choice(rivals, FAST), "polite polite polite polite");
    assert_matches(0);
}

TEST(a_lead_within_the_noise_changes_nothing)
{
    chain_of(1);
    assert_string_equal(choice(TACTICS(HOG, POLITE(.in_company = 6.98 * US), COPY), FAST), "hog");
}

TEST(one_lucky_timing_changes_nothing)
{
    chain_of(1);
    /* Two steps alone and the network as it is come before the challenger. */
    mock.lucky_timing = 4;
    assert_string_equal(choice(TACTICS(HOG, POLITE(.in_company = 9 * US), COPY), FAST), "hog");
    assert_int_equal(mock.timings, 3 + 2 * 2 + 1);
}

TEST(a_runner_up_must_fit_the_planned_workspace)
{
    chain_of(1);
    assert_string_equal(choice(TACTICS(HOG, POLITE(.workspace = 64), COPY), FAST), "hog");
    const fv_tactic *roomy = CONV("roomy", .cost = 10 * US, .in_company = 8 * US, .workspace = 64);
    assert_string_equal(choice(TACTICS(roomy, POLITE(.workspace = 64), COPY), FAST), "polite");
    assert_matches(0);
}

TEST(only_a_step_with_slack_may_be_much_slower)
{
    fv_value *x = input(FV_SHAPE(1, 4, 2, 2));
    output(conv("long", conv("first", x, 4, 4, 1), 4, 4, 1));
    output(conv("short", x, 4, 8, 1));
    choice(TACTICS(HOG, CONV("slow", .cost = 16 * US), COPY), FAST);
    assert_string_equal(step_named("long")->tactic->name, "hog");
    assert_string_equal(step_named("short")->tactic->name, "slow");
    assert_matches(0);
}

TEST(the_cache_serves_the_same_network_only)
{
    chain_of(3);
    choice(rivals, FAST);
    assert_string_equal(choice(rivals, FAST), "polite polite polite");
    assert_int_equal(mock.timings, 0);

    /* Its layers are all known, and so are their runners-up. */
    new_model();
    chain_of(4);
    assert_string_equal(choice(rivals, FAST), "polite polite polite polite");
    assert_true(mock.timings > 0);
}

TEST(saved_choices_hold_refined_or_not)
{
    chain_of(2);
    choice(rivals, FAST);
    save_choices_in_model();
    assert_string_equal(choice(rivals, UNTUNED), "polite polite");
    assert_string_equal(choice(rivals, FAST), "polite polite");
    assert_int_equal(mock.timings, 0);

    rig.model->choices = (fv_choices){0};
    choice(rivals, UNTUNED);
    save_choices_in_model();
    const fv_choices untuned = rig.model->choices;
    rig.model->choices = (fv_choices){0};
    assert_string_equal(choice(rivals, FAST), "polite polite");
    rig.model->choices = untuned;
    assert_string_equal(choice(rivals, FAST), "hog hog");
}

static void pack_weights(const fv_node *node, const void *how, void *packed)
{
    (void)how;
    const fv_value *weights = node->inputs[1];
    assert_non_null(weights->blob);
    memcpy(packed, weights->data, sizeof(float));
}

static fv_status prepare_own_format(fv_step *step, fv_error *error)
{
    const void *packed;
    return fv_step_pack(step, step->nodes[0], step->tactic->name, 1000, pack_weights, NULL, &packed,
                        error);
}

TEST(runners_up_find_weights_to_pack_and_losers_leave_none)
{
    output(conv("a", input(FV_SHAPE(1, 64, 2, 2)), 64, 64, 1));
    fv_tactic hog = *HOG, polite = *POLITE(.workspace = 0);
    hog.prepare = polite.prepare = prepare_own_format;
    assert_string_equal(choice(TACTICS(&hog, &polite, COPY), FAST), "polite");
    assert_int_equal(plan()->weights.bytes, 64 * 64 * sizeof(float) + 1000);
    assert_null(step_named("a")->nodes[0]->inputs[1]->blob);
    assert_matches(0);
}

TEST(a_network_with_a_layer_on_the_host_is_left_alone)
{
    output(max_pool(conv("a", input(FV_SHAPE(1, 4, 2, 2)), 4, 4, 1)));
    choice(rivals, FAST);
    assert_string_equal(step_named("a")->tactic->name, "hog");
    assert_matches(0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_runner_up_wins_if_the_network_gains),
        RIG_TEST(a_lead_within_the_noise_changes_nothing),
        RIG_TEST(one_lucky_timing_changes_nothing),
        RIG_TEST(a_runner_up_must_fit_the_planned_workspace),
        RIG_TEST(only_a_step_with_slack_may_be_much_slower),
        RIG_TEST(the_cache_serves_the_same_network_only),
        RIG_TEST(saved_choices_hold_refined_or_not),
        RIG_TEST(runners_up_find_weights_to_pack_and_losers_leave_none),
        RIG_TEST(a_network_with_a_layer_on_the_host_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
