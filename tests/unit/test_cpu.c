/* The CPU device itself. Its kernels are the harness's business. */
#include <fenv.h>
#include <float.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "cpu/machine.h"
#include "cpu_stream.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "unit.h"

enum {
    TASKS = 1000
};

typedef struct tally {
    atomic_int runs[TASKS], inside[WORKERS], clashes;
} tally;

static void count_task(const void *job, int64_t task, int worker)
{
    tally *t = (tally *)job;
    t->clashes += t->inside[worker]++ != 0;
    t->runs[task]++;
    if (task % 97 == 0)
        usleep(20);
    t->inside[worker]--;
}

TEST(each_task_runs_once_and_no_two_share_a_worker)
{
    for (int count = 0; count <= TASKS; count += 1 + count / 4) {
        tally t = {0};
        fv_cpu_parallel(*state, count_task, &t, count);
        assert_int_equal(t.clashes, 0);
        for (int i = 0; i < TASKS; i++)
            assert_int_equal(t.runs[i], i < count);
    }
}

TEST(a_stream_that_is_refused_its_threads_does_the_work_alone)
{
    pthread_attr_t usual, impossible;
    assert_int_equal(pthread_getattr_default_np(&usual), 0);
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, SIZE_MAX / 4);
    assert_int_equal(pthread_setattr_default_np(&impossible), 0);
    void *stream;
    open_stream(&stream);
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&impossible);
    pthread_attr_destroy(&usual);

    tally t = {0};
    fv_cpu_parallel(stream, count_task, &t, TASKS);
    for (int i = 0; i < TASKS; i++)
        assert_int_equal(t.runs[i], 1);
    close_stream(&stream);
}

static void probe_arithmetic(const void *job, int64_t task, int worker)
{
    (void)worker;
    volatile float denormal = FLT_MIN / 4, zero = 0, one = 1;
    const bool flushes = denormal * 8 == 0, rounds_to_nearest = one + FLT_EPSILON / 4 == 1;
    ((bool *)job)[task] = flushes && rounds_to_nearest && isinf(one / zero);
    usleep(200);
}

TEST(tasks_flush_denormals_and_the_caller_keeps_its_own_state)
{
    bool is_right[4 * WORKERS] = {0};
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    fv_cpu_parallel(*state, probe_arithmetic, is_right, FV_COUNT(is_right));
    const int flags = fetestexcept(FE_ALL_EXCEPT), rounding = fegetround();
    fesetround(FE_TONEAREST);

    assert_int_equal(flags, 0);
    assert_int_equal(rounding, FE_UPWARD);
    volatile float denormal = FLT_MIN / 4;
    assert_true(denormal * 8 == 2 * FLT_MIN);
    for (size_t i = 0; i < FV_COUNT(is_right); i++)
        assert_true(is_right[i]);
}

TEST(threads_never_outnumber_cores)
{
    fv_device *device;
    assert_ok(fv_cpu_open(100000, &device, &err));
    assert_in_range(fv_cpu_of(device)->threads, 1, fv_cpu_usable_cores());
    device->ops->close(device);
    assert_fails(fv_cpu_open(-2, &device, &err), FV_ERR_ARGUMENT, "-2");
}

TEST(an_unknown_instruction_set_is_refused)
{
    fv_device *device;
    setenv("FOVEA_CPU_ISA", "mmx", true);
    assert_fails(fv_cpu_open(1, &device, &err), FV_ERR_ARGUMENT, "\"mmx\"; this build has");
    unsetenv("FOVEA_CPU_ISA");
}

static void put(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    assert_ok(fv_make_folders(folder, &err));
    assert_ok(fv_file_write(path, text, strlen(text), &err));
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

TEST(the_tightest_control_group_sets_the_quota)
{
    char root[] = "/tmp/fovea-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    assert_int_equal(fv_cpu_quota("groups", "mount"), INT_MAX);

    put(".", "groups", "0::/pod/box\n");
    put("mount/pod/box", "cpu.max", "max 100000\n");
    assert_int_equal(fv_cpu_quota("groups", "mount"), INT_MAX);
    put("mount", "cpu.max", "800000 100000\n");
    assert_int_equal(fv_cpu_quota("groups", "mount"), 8);
    put("mount/pod", "cpu.max", "250000 100000\n");
    assert_int_equal(fv_cpu_quota("groups", "mount"), 3);

    /* Version 1 in a container, which sees its own group at the top. */
    put(".", "groups", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
    put("mount/cpu,cpuacct", "cpu.cfs_period_us", "100000\n");
    put("mount/cpu,cpuacct", "cpu.cfs_quota_us", "-1\n");
    assert_int_equal(fv_cpu_quota("groups", "mount"), INT_MAX);
    put("mount/cpu,cpuacct", "cpu.cfs_quota_us", "50000\n");
    assert_int_equal(fv_cpu_quota("groups", "mount"), 1);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH), 0);
}

/* Runs the node that makes `result`, which needs no preparing, with the first tactic that fits. */
static fv_status run_node(fv_stream *stream, const fv_value *result, void *const *buffers,
                          fv_error *err)
{
    fv_step step = {{result->producer}, 1, stream->device, FV_F32};
    for (int i = 0; !step.tactic || fv_step_cost(&step) == FV_UNFIT; i++) {
        assert_in_range(i, 0, stream->device->tactic_count - 1);
        step.tactic = stream->device->tactics[i];
    }
    return step.tactic->run(&step, stream, buffers, err);
}

static fv_value *add_input(fv_graph *graph, fv_shape shape)
{
    graph->is_specialised = true;
    fv_value *x =
        fv_graph_add_input(graph, &(fv_port){.name = "x", .dtype = FV_F32, .shape = shape});
    x->view = fv_view_channels_last(&shape, FV_F32, shape.dims[1]);
    return x;
}

static fv_value *in_buffer(fv_value *value, int buffer)
{
    value->view = fv_view_dense(&value->shape, value->dtype);
    value->view.buffer = buffer;
    return value;
}

TEST(an_index_outside_its_axis_is_an_error)
{
    fv_graph *graph = fv_graph_create();
    fv_value *x = add_input(graph, FV_SHAPE(2, 3));
    fv_value *indices =
        fv_graph_add_input(graph, &(fv_port){.name = "i", .dtype = FV_I64, .shape = FV_SHAPE(1)});
    fv_value *y = FV_EMIT(graph, &fv_op_gather, &(fv_axis_attrs){1}, x, in_buffer(indices, 1));
    void *buffers[] = {(float[6]){0}, (int64_t[]){-4}, (float[2]){0}};
    assert_fails(run_node(*state, in_buffer(y, 2), buffers, &err), FV_ERR_SHAPE, "index -4");
    fv_graph_release(graph);
}

/* Larger than the harness's problems: it is written past the caches. */
TEST(a_huge_pixel_shuffle_is_exact)
{
    const fv_shape shape = FV_SHAPE(1, 21, 201, 2, 503, 2);
    const size_t size = fv_shape_bytes(&shape, FV_F32);
    fv_graph *graph = fv_graph_create();
    fv_value *x = add_input(graph, shape), *y = in_buffer(FV_EMIT(graph, &fv_op_copy, NULL, x), 1);
    uint32_t *in = malloc(size), *out = malloc(size), *wanted = malloc(size);
    for (uint32_t i = 0; i < size / sizeof *in; i++)
        in[i] = i * 2654435761u;
    assert_ok(run_node(*state, y, (void *[]){in, out}, &err));
    fv_view_copy(&shape, wanted, &y->view, in, &x->view);
    assert_int_equal(memcmp(out, wanted, size), 0);
    free(in);
    free(out);
    free(wanted);
    fv_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_and_no_two_share_a_worker),
        cmocka_unit_test(a_stream_that_is_refused_its_threads_does_the_work_alone),
        cmocka_unit_test(tasks_flush_denormals_and_the_caller_keeps_its_own_state),
        cmocka_unit_test(threads_never_outnumber_cores),
        cmocka_unit_test(an_unknown_instruction_set_is_refused),
        cmocka_unit_test(the_tightest_control_group_sets_the_quota),
        cmocka_unit_test(an_index_outside_its_axis_is_an_error),
        cmocka_unit_test(a_huge_pixel_shuffle_is_exact),
    };
    return cmocka_run_group_tests(tests, open_stream, close_stream);
}
