/* Outputs that the caller keeps, on the real CPU and on a mock GPU. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/networks.h"

#define SIDE 32
#define COUNT (3 * SIDE * SIDE)

static const fv_tactic *const *const rows = TACTICS(ANY(fv_op_copy), ANY(fv_op_map));

/* Output 0 is twice the input. The others share their memory with it, if they are asked for. */
static void start_doubling(bool on_mock, bool with_views)
{
    new_model();
    fv_value *x = input(FV_SHAPE(FV_FREE_DIM, 3, SIDE, SIDE)), *y = binary(FV_ADD, x, x);
    output(y);
    if (with_views) {
        output(y);
        output(reshape(y, FV_SHAPE(-1)));
    }
    start(on_mock ? mock_open(rows) : NULL, UNTUNED);
}

static void run_on(float value, int batch)
{
    static float data[4 * COUNT];
    for (size_t i = 0; i < FV_COUNT(data); i++)
        data[i] = value;
    const fv_tensor x = {FV_F32, FV_MEMORY_HOST, FV_SHAPE(batch, 3, SIDE, SIDE), data};
    assert_ok(fv_context_run(rig.context, &x, 1, &err));
}

static fv_taken_output *take(size_t index)
{
    fv_taken_output *taken;
    assert_ok(fv_context_take_output(rig.context, index, &taken, &err));
    return taken;
}

static bool is_all(const fv_tensor *tensor, float value)
{
    for (int64_t i = 0; i < fv_shape_count(&tensor->shape); i++)
        if (((const float *)tensor->data)[i] != value)
            return false;
    return true;
}

static bool was_lent(const fv_taken_output *taken)
{
    fv_tensor seen;
    assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &seen, &err));
    return seen.data == taken->tensor.data;
}

TEST(a_loop_that_holds_the_last_result_copies_and_allocates_nothing)
{
    for (int on_mock = 0; on_mock < 2; on_mock++) {
        start_doubling(on_mock, false);
        fv_taken_output *last = NULL;
        void *places[8];
        for (int run = 0; run < 8; run++) {
            run_on((float)run, 1);
            fv_taken_output *taken = take(0);
            assert_true(is_all(&taken->tensor, 2.0f * (float)run));
            assert_true(!last || is_all(&last->tensor, 2.0f * (float)(run - 1)));
            assert_int_equal(was_lent(taken), run > 0);
            places[run] = taken->tensor.data;
            assert_true(run < 3 || places[run] == places[run - 2]);
            fv_taken_output_destroy(last);
            last = taken;
        }
        fv_taken_output_destroy(last);
    }
}

TEST(all_results_may_be_kept_past_other_work_and_the_engine)
{
    for (int on_mock = 0; on_mock < 2; on_mock++) {
        start_doubling(on_mock, false);
        fv_taken_output *kept[12];
        int lent = 0;
        for (int run = 0; run < 12; run++) {
            run_on((float)run, 1 + run % 4);
            kept[run] = take(0);
            lent += was_lent(kept[run]);
            assert_ok(fv_context_load_noise(rig.context, &err));
            assert_ok(fv_context_launch(rig.context, &err));
            assert_ok(fv_context_prefetch(rig.context, &err));
        }
        /* Pinned memory is scarce. */
        assert_int_equal(lent, on_mock ? FV_POOL_LOANS : 11);
        start_doubling(false, false);
        assert_int_equal(mock.live_allocations, on_mock ? FV_POOL_LOANS : 0);
        for (int run = 0; run < 12; run++) {
            assert_true(is_all(&kept[run]->tensor, 2.0f * (float)run));
            fv_taken_output_destroy(kept[run]);
        }
    }
}

TEST(no_two_taken_outputs_share_memory)
{
    for (int variant = 0; variant < 4; variant++) {
        const bool with_views = variant & 2;
        start_doubling(variant & 1, with_views);
        for (int run = 0; run < 3; run++) {
            run_on((float)run, 1);
            fv_taken_output *taken[3];
            for (size_t i = 0; i < 3; i++)
                taken[i] = take(with_views ? i : 0);
            for (size_t i = 0; i < 3; i++) {
                assert_true(is_all(&taken[i]->tensor, 2.0f * (float)run));
                memset(taken[i]->tensor.data, 0xff, COUNT * sizeof(float));
                fv_taken_output_destroy(taken[i]);
            }
        }
    }
}

TEST(an_output_that_is_not_taken_may_be_the_next_input)
{
    new_model();
    fv_value *x = input(FV_SHAPE(FV_FREE_DIM, 3, SIDE, SIDE)), *y = binary(FV_ADD, x, x);
    output(y);
    output(binary(FV_ADD, x, y));
    start(NULL, UNTUNED);
    run_on(1, 4);
    fv_taken_output_destroy(take(0));

    /* The loan is written in the first case, and in the second it is too large and is freed. */
    for (int batch = 4; batch > 0; batch -= 3) {
        run_on(1, 4);
        fv_tensor seen;
        assert_ok(fv_context_output(rig.context, 0, FV_MEMORY_HOST, &seen, &err));
        seen.shape.dims[0] = batch;
        assert_ok(fv_context_run(rig.context, &seen, 1, &err));
        assert_ok(fv_context_output(rig.context, 1, FV_MEMORY_HOST, &seen, &err));
        assert_true(is_all(&seen, 6));
    }
}

TEST(a_child_has_the_outputs_that_lie_in_memory_which_a_fork_leaves_out)
{
    start_doubling(true, false);
    run_on(1, 1);
    fv_taken_output_destroy(take(0));
    run_on(2, 1);
    fv_taken_output *taken = take(0);
    assert_true(was_lent(taken));
    assert_int_equal(madvise(taken->tensor.data, COUNT * sizeof(float), MADV_DONTFORK), 0);

    const pid_t child = fork();
    if (child == 0)
        _exit(!is_all(&taken->tensor, 4));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(madvise(taken->tensor.data, COUNT * sizeof(float), MADV_DOFORK), 0);
    fv_taken_output_destroy(taken);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_loop_that_holds_the_last_result_copies_and_allocates_nothing),
        RIG_TEST(all_results_may_be_kept_past_other_work_and_the_engine),
        RIG_TEST(no_two_taken_outputs_share_memory),
        RIG_TEST(an_output_that_is_not_taken_may_be_the_next_input),
        RIG_TEST(a_child_has_the_outputs_that_lie_in_memory_which_a_fork_leaves_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
