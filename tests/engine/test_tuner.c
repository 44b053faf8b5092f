/* Choosing tactics and fusions, and the cache of those choices. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/networks.h"
#include "engine/tune/cache.h"
#include "fovea/report.h"

#define PAIR(...) TACTIC("pair", OPS(&fv_op_conv, &fv_op_conv), __VA_ARGS__)

static const fv_tactic *const *const rivals =
    TACTICS(CONV("boaster", .cost = 1, .seconds = 3), CONV("modest", .cost = 2, .seconds = 2),
            CONV("outsider", .cost = 50, .seconds = 1), ANY(fv_op_copy));

TEST(each_level_of_tuning_looks_further)
{
    chain_of(1);
    assert_string_equal(choice(rivals, UNTUNED), "boaster");
    assert_int_equal(mock.timings, 0);
    assert_string_equal(choice(rivals, FAST), "modest");
    assert_int_equal(mock.timings, 2);
    assert_string_equal(choice(rivals, FULL), "outsider");
    assert_matches(0);
}

TEST(equal_problems_are_timed_once)
{
    chain_of(7);
    choice(rivals, FAST);
    /* The first and the last differ from the rest, in their dense operand. */
    assert_int_equal(mock.timings, 3 * 2);
}

TEST(ever_changing_shapes_are_not_tuned_for_ever)
{
    output(conv("a", input(FV_SHAPE(1, 4, 2, FV_FREE_DIM)), 4, 4, 1));
    start(mock_open(rivals), FAST);
    for (int width = 1; width <= FV_LIMIT_PLANS + 3; width++)
        assert_ok(fv_context_prepare(rig.context, &FV_SHAPE(1, 4, 2, width), 1, &err));
    assert_int_equal(mock.timings, 2 * FV_LIMIT_PLANS);
    /* Its plan is gone, but not what was learnt for it. */
    assert_ok(fv_context_prepare(rig.context, &FV_SHAPE(1, 4, 2, 1), 1, &err));
    assert_string_equal(tactics(), "modest");
}

TEST(one_row_does_not_crowd_out_the_others)
{
    chain_of(1);
    fv_tactic many = *CONV("many", .cost = 1e-6, .seconds = 3e-6);
    many.variants = 50;
    assert_string_equal(choice(TACTICS(&many, CONV("lone", .cost = 2e-6), ANY(fv_op_copy)), FAST),
                        "lone");
    /* The network is timed before and after its refinement too. */
    assert_int_equal(mock.timings, 32 + 2);
}

TEST(a_failing_tactic_is_dropped_with_a_warning)
{
    chain_of(1);
    const fv_tactic *unpackable = CONV("unpackable", .cost = 0.5, .fails_to_prepare = true);
    const fv_tactic *const *rows =
        TACTICS(unpackable, CONV("crasher", .cost = 1, .fails_to_run = true),
                CONV("sound", .cost = 30), ANY(fv_op_copy));
    assert_string_equal(choice(rows, FAST), "sound");
    assert_non_null(strstr(rig.warnings, "dropped the tactic unpackable: no room to pack"));
    assert_non_null(strstr(rig.warnings, "dropped the tactic crasher: the launch failed"));
    assert_string_equal(choice(TACTICS(unpackable, ANY(fv_op_conv), ANY(fv_op_copy)), UNTUNED),
                        "any");

    start(mock_open(TACTICS(unpackable, ANY(fv_op_copy))), UNTUNED);
    assert_fails(fv_context_prepare(rig.context, NULL, 0, &err), FV_ERR_MEMORY,
                 "link: every tactic failed");
}

/* Taking the first pair that saves anything would miss the better one that overlaps it. */
static double pair_price(const fv_step *step)
{
    return strcmp(step->nodes[0]->name, "a") == 0 ? 1.9 : 1.2;
}

TEST(chains_are_cut_where_the_sum_is_least)
{
    fv_value *x = conv("a", input(FV_SHAPE(1, 4, 2, 2)), 4, 4, 1);
    output(conv("c", conv("b", x, 4, 4, 1), 4, 4, 1));
    assert_string_equal(
        choice(TACTICS(ANY(fv_op_conv), PAIR(.price = pair_price), ANY(fv_op_copy)), UNTUNED),
        "any pair");
    assert_matches(0);
}

TEST(a_fusion_must_win_on_the_clock)
{
    chain_of(2);
    const fv_tactic *const *rows =
        TACTICS(ANY(fv_op_conv), PAIR(.cost = 1.5, .seconds = 2.5), ANY(fv_op_copy));
    assert_string_equal(choice(rows, UNTUNED), "pair");
    assert_string_equal(choice(rows, FAST), "any any");
}

TEST(a_value_with_two_readers_is_not_fused_away)
{
    fv_value *x = conv("a", input(FV_SHAPE(1, 4, 2, 2)), 4, 4, 1);
    output(conv("b", x, 4, 4, 1));
    output(x);
    assert_string_equal(choice(TACTICS(ANY(fv_op_conv), PAIR(.cost = 1), ANY(fv_op_copy)), UNTUNED),
                        "any any");
}

TEST(without_room_to_time_the_estimates_decide)
{
    chain_of(1);
    mock.allocation_limit = 600;
    assert_string_equal(choice(rivals, FAST), "boaster");
    assert_matches(0);
}

TEST(the_cache_serves_the_next_engine_but_never_an_untuned_one)
{
    chain_of(1);
    choice(rivals, FAST);
    assert_string_equal(choice(rivals, FAST), "modest");
    assert_int_equal(mock.timings, 0);
    assert_string_equal(choice(rivals, UNTUNED), "boaster");

    fv_device *other = mock_open(rivals);
    strcpy(other->name, "Another mock");
    start(other, FAST);
    tactics();
    assert_int_equal(mock.timings, 2);
}

static glob_t cache_files(void)
{
    glob_t found = {0};
    glob(fv_arena_printf(&rig.graph->arena, "%s/*", rig.cache), 0, NULL, &found);
    return found;
}

static void overwrite_cache(const char *text)
{
    glob_t found = cache_files();
    assert_int_equal(found.gl_pathc, 1);
    assert_ok(fv_file_write(found.gl_pathv[0], text, strlen(text), &err));
    globfree(&found);
}

TEST(a_damaged_cache_costs_a_warning_and_is_mended)
{
    chain_of(1);
    choice(rivals, FAST);
    static const char *const wrecks[] = {"", "{\"records\": {\"12", "[]", "{\"records\": 7}"};
    for (size_t i = 0; i < FV_COUNT(wrecks); i++) {
        overwrite_cache(wrecks[i]);
        rig.warnings[0] = 0;
        assert_string_equal(choice(rivals, FAST), "modest");
        assert_non_null(strstr(rig.warnings, "is damaged"));
        choice(rivals, FAST);
        assert_int_equal(mock.timings, 0);
    }
}

TEST(an_unwritable_cache_costs_a_warning)
{
    chain_of(1);
    setenv("FOVEA_CACHE", "/dev/null/cache", 1);
    assert_string_equal(choice(rivals, FAST), "modest");
    assert_non_null(strstr(rig.warnings, "the next start will tune again"));
    assert_matches(0);
}

static void assert_cache_holds(size_t files, size_t records)
{
    glob_t found = cache_files();
    assert_int_equal(found.gl_pathc, files);
    globfree(&found);
    json_t *stored = fv_cache_read("Mock");
    assert_int_equal(json_object_size(stored), records);
    json_decref(stored);
}

static void merge_records(const char *device, int first, int count)
{
    json_t *records = json_object();
    for (int i = first; i < first + count; i++)
        json_object_set_new(records, fv_arena_printf(&rig.graph->arena, "%d", i), json_array());
    fv_cache_merge(device, records);
    json_decref(records);
}

/* Runs `harm` in a child that then adds records, and gives the child's outcome. */
static int merge_after(void (*harm)(void))
{
    if (fork() == 0) {
        harm();
        merge_records("Mock", 3, 100);
        _exit(strstr(rig.warnings, "the next start will tune again") ? 0 : 1);
    }
    int outcome;
    wait(&outcome);
    return outcome;
}

static void make_read_only(void)
{
    /* Root may write anywhere. */
    if (chmod(rig.cache, 0555) != 0 || (geteuid() == 0 && setuid(65534) != 0))
        _exit(1);
}

static void fill_the_disk(void)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
}

static void kill_self(int cause)
{
    (void)cause;
    raise(SIGKILL);
}

static void die_in_mid_write(void)
{
    fill_the_disk();
    signal(SIGXFSZ, kill_self);
}

TEST(a_write_that_fails_or_is_killed_leaves_the_cache_as_it_was)
{
    merge_records("Mock", 0, 3);
    assert_int_equal(merge_after(make_read_only), 0);
    assert_int_equal(chmod(rig.cache, 0700), 0);
    assert_int_equal(merge_after(fill_the_disk), 0);
    assert_cache_holds(1, 3);

    assert_int_equal(WTERMSIG(merge_after(die_in_mid_write)), SIGKILL);
    /* The lock has died with it, and the next writer clears up any litter. */
    merge_records("Mock", 3, 1);
    assert_cache_holds(1, 4);
}

TEST(writers_at_once_lose_no_records)
{
    enum {
        WRITERS = 4,
        EACH = 20
    };
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork() == 0) {
            for (int i = 0; i < EACH; i++)
                merge_records("Mock", writer * EACH + i, 1);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    assert_cache_holds(1, (size_t)WRITERS * EACH);
}

TEST(the_cache_is_bounded)
{
    merge_records("Mock", 0, FV_LIMIT_CACHE_RECORDS);
    merge_records("Mock", 0, 1);
    merge_records("Mock", FV_LIMIT_CACHE_RECORDS, 1);
    json_t *records = fv_cache_read("Mock");
    assert_int_equal(json_object_size(records), FV_LIMIT_CACHE_RECORDS);
    assert_non_null(json_object_get(records, "0"));
    assert_null(json_object_get(records, "1"));
    json_decref(records);

    const char *litter =
        fv_arena_printf(&rig.graph->arena, "%s/tuning-0123456789abcdef.json.1-0.tmp", rig.cache);
    assert_ok(fv_file_write(litter, "{", 1, &err));
    for (int i = 0; i < FV_LIMIT_CACHE_FILES + 3; i++)
        merge_records(fv_arena_printf(&rig.graph->arena, "Mock %d", i), 0, 1);
    glob_t found = cache_files();
    assert_int_equal(found.gl_pathc, FV_LIMIT_CACHE_FILES);
    globfree(&found);
}

TEST(clearing_the_cache_spares_other_files)
{
    merge_records("Mock", 0, 3);
    const char *other = fv_arena_printf(&rig.graph->arena, "%s/notes.json", rig.cache);
    assert_ok(fv_file_write(other, "{}", 2, &err));
    char *json;
    assert_ok(fv_cache_inspect(&json, &err));
    assert_non_null(strstr(json, "\"records\": 3"));
    fv_free(json);

    assert_ok(fv_cache_clear(&err));
    assert_ok(fv_cache_inspect(&json, &err));
    assert_non_null(strstr(json, "\"devices\": []"));
    fv_free(json);
    assert_int_equal(unlink(other), 0);
}

TEST(saved_choices_hold_under_other_tuning)
{
    chain_of(1);
    choice(rivals, FAST);
    save_choices_in_model();
    assert_string_equal(choice(rivals, UNTUNED), "modest");

    rig.model->choices = (fv_choices){0};
    choice(rivals, UNTUNED);
    save_choices_in_model();
    assert_string_equal(choice(rivals, FAST), "boaster");
    assert_string_equal(choice(rivals, FULL), "outsider");
}

TEST(records_that_cannot_be_followed_are_skipped)
{
    chain_of(1);
    choice(rivals, FAST);
    save_choices_in_model();
    static const char *const strangers[] = {"[\"gone\",0,1.0,false]", "[\"modest\",9,1.0,false]",
                                            "[\"modest\",0,-1.0,false]", "modest"};
    for (size_t i = 0; i < FV_COUNT(strangers); i++) {
        for (size_t k = 0; k < rig.model->choices.record_count; k++)
            rig.model->choices.records[k].choice = strangers[i];
        assert_string_equal(choice(rivals, UNTUNED), "boaster");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_level_of_tuning_looks_further),
        RIG_TEST(equal_problems_are_timed_once),
        RIG_TEST(ever_changing_shapes_are_not_tuned_for_ever),
        RIG_TEST(one_row_does_not_crowd_out_the_others),
        RIG_TEST(a_failing_tactic_is_dropped_with_a_warning),
        RIG_TEST(chains_are_cut_where_the_sum_is_least),
        RIG_TEST(a_fusion_must_win_on_the_clock),
        RIG_TEST(a_value_with_two_readers_is_not_fused_away),
        RIG_TEST(without_room_to_time_the_estimates_decide),
        RIG_TEST(the_cache_serves_the_next_engine_but_never_an_untuned_one),
        RIG_TEST(a_damaged_cache_costs_a_warning_and_is_mended),
        RIG_TEST(an_unwritable_cache_costs_a_warning),
        RIG_TEST(a_write_that_fails_or_is_killed_leaves_the_cache_as_it_was),
        RIG_TEST(writers_at_once_lose_no_records),
        RIG_TEST(the_cache_is_bounded),
        RIG_TEST(clearing_the_cache_spares_other_files),
        RIG_TEST(saved_choices_hold_under_other_tuning),
        RIG_TEST(records_that_cannot_be_followed_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
