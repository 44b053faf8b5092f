/* Eight threads on one engine. Their results are checked here, and their races under TSan. */
#include <pthread.h>
#include <stdlib.h>

#include "cpu/cpu.h"
#include "cpu/device.h"
#include "engine/networks.h"
#include "fovea/fovea.h"
#include "ops/integer_conv.h"
#include "ops/matmul.h"
#include "ops/select.h"

enum {
    THREADS = 8,
    /* More than an engine keeps, so that plans are dropped while other threads run them. */
    SHAPES = FV_LIMIT_PLANS + 3,
    LARGEST_INPUT = 2 * 8 * 12 * (SHAPES + 8),
};

typedef struct worker {
    pthread_t thread;
    int number;
    bool (*work)(int number);
    bool is_right;
} worker;

static pthread_barrier_t all_started;

static void *start_work(void *argument)
{
    worker *self = argument;
    pthread_barrier_wait(&all_started);
    self->is_right = self->work(self->number);
    return NULL;
}

/* cmocka's checks may not be used in other threads, so each says whether all went well. */
static void assert_all_threads(bool (*work)(int number))
{
    worker workers[THREADS];
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.number = i, .work = work};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, start_work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&all_started);
    for (int i = 0; i < THREADS; i++)
        assert_true(workers[i].is_right);
}

/* Each context has helpers, however few cores the machine has. */
static fv_device *cpu_with_helpers(void)
{
    fv_device *device;
    assert_ok(fv_cpu_open(1, &device, &err));
    ((fv_cpu_device *)device)->threads = 2;
    return device;
}

static fv_value *features(void)
{
    fv_value *x = input(FV_SHAPE(FV_FREE_DIM, 8, FV_FREE_DIM, FV_FREE_DIM));
    fv_value *y = unary(conv("a", x, 8, 8, 3), FV_CLIP, 0, INFINITY);
    return conv("c", concat(1, max_pool(y), binary(FV_ADD, conv("b", y, 8, 8, 1), x)), 16, 4, 1);
}

static fv_shape shape_of(int turn)
{
    return FV_SHAPE(1 + turn % SHAPES % 2, 8, 12, 8 + turn % SHAPES);
}

/* What may be asked of an engine and a context while other threads plan and run. */
static bool reports_and_saves(fv_context *context)
{
    char *report = NULL;
    void *file = NULL;
    size_t size;
    fv_snapshot *snapshot = NULL;
    const bool is_ok = fv_context_inspect(context, FV_REPORT_JSON, &report, NULL) == FV_OK &&
                       fv_engine_save_memory(rig.engine, NULL, &file, &size, NULL) == FV_OK &&
                       fv_context_snapshot(context, &snapshot, NULL) == FV_OK;
    fv_free(report);
    fv_free(file);
    fv_snapshot_destroy(snapshot);
    return is_ok;
}

static bool run_shapes(int number)
{
    dice d = {(uint64_t)number};
    bool is_right = true;
    for (int round = 0; round < 2; round++) {
        fv_context *context;
        is_right &= fv_context_create(rig.engine, &context, NULL) == FV_OK;
        for (int i = 0; is_right && i < 3; i++) {
            const fv_shape shape = shape_of(number + 3 * round + i);
            is_right = error_on_noise(context, &shape, &d) < 1e-4 && reports_and_saves(context);
        }
        fv_context_destroy(context);
    }
    return is_right;
}

TEST(new_shapes_are_planned_and_tuned_while_others_run)
{
    output(features());
    start(cpu_with_helpers(), FAST);
    assert_all_threads(run_shapes);
}

TEST(each_context_has_a_tail_and_sections_of_its_own)
{
    output(features());
    fv_value *x = rig.graph->inputs[0].value, *rare = unary(x, FV_CLIP, 0.9f, 1);
    fv_value *places = FV_EMIT(rig.graph, &fv_op_non_zero, NULL,
                               binary(FV_SUB, rare, fv_graph_scalar(rig.graph, 0.9f)));
    fv_value *rows =
        FV_EMIT(rig.graph, &fv_op_cast, &(fv_cast_attrs){FV_F32}, transpose(places, FV_INTS(1, 0)));
    output(FV_EMIT(rig.graph, &fv_op_matmul, NULL, rows, noise(FV_SHAPE(4, 5), -1, 1)));
    start(cpu_with_helpers(), UNTUNED);
    assert_all_threads(run_shapes);
}

static float samples[LARGEST_INPUT], integer_results[SHAPES][LARGEST_INPUT];

/* The size of the output in bytes, or 0 on failure. */
static size_t run_samples(fv_context *context, int turn, fv_tensor *out)
{
    const fv_tensor x = {FV_F32, FV_MEMORY_HOST, shape_of(turn), samples};
    if (fv_context_run(context, &x, 1, NULL) != FV_OK ||
        fv_context_output(context, 0, FV_MEMORY_HOST, out, NULL) != FV_OK)
        return 0;
    return fv_shape_bytes(&out->shape, out->dtype);
}

static bool repeat_integer_results(int number)
{
    fv_context *context;
    bool is_right = fv_context_create(rig.engine, &context, NULL) == FV_OK;
    for (int turn = number; is_right && turn < number + 6; turn++) {
        fv_tensor y;
        const size_t size = run_samples(context, turn, &y);
        is_right = size > 0 && memcmp(y.data, integer_results[turn % SHAPES], size) == 0;
    }
    fv_context_destroy(context);
    return is_right;
}

TEST(int8_gives_every_thread_the_bits_that_one_gets_alone)
{
    output(features());
    for (int i = 0; i < LARGEST_INPUT; i++)
        samples[i] = uniform(&rig.dice, -1, 1);
    calibrate_on(&(fv_tensor){FV_F32, FV_MEMORY_HOST, shape_of(0), samples});
    start(cpu_with_helpers(), UNTUNED_INT8);
    for (int turn = 0; turn < SHAPES; turn++) {
        fv_tensor y;
        const size_t size = run_samples(rig.context, turn, &y);
        assert_true(size > 0 && count_steps(&fv_op_integer_conv) == 3);
        memcpy(integer_results[turn], y.data, size);
    }
    start(cpu_with_helpers(), UNTUNED_INT8);
    assert_all_threads(repeat_integer_results);
}

/* Half the threads overflow, and so take the plans from under the rest. */
static bool run_in_fp16(int number)
{
    fv_context *context;
    bool is_right = fv_context_create(rig.engine, &context, NULL) == FV_OK;
    for (int run = 0; is_right && run < 6; run++) {
        float data[4 * 3];
        for (size_t i = 0; i < FV_COUNT(data); i++)
            data[i] = number % 2 && run > 1 ? 1 : 0.001f;
        const fv_tensor x = {FV_F32, FV_MEMORY_HOST, FV_SHAPE(1, 4, 1, 1 + run % 3), data};
        is_right = error_on(context, &x) < 5e-3;
    }
    fv_context_destroy(context);
    return is_right;
}

/* The CPU has no FP16, so this is the mock device. */
TEST(fp16_is_repaired_while_others_run)
{
    fv_value *x = input(FV_SHAPE(1, 4, 1, FV_FREE_DIM));
    x = conv_with("calm", x, noise(FV_SHAPE(4, 4, 1, 1), 200, 300));
    x = conv_with("up", x, noise(FV_SHAPE(4, 4, 1, 1), 200, 300));
    output(conv_with("down", x, noise(FV_SHAPE(4, 4, 1, 1), 0.001f, 0.002f)));
    const fv_tactic *const *rows = TACTICS(ANY(fv_op_conv), ANY(fv_op_copy));
    start(mock_open(rows), UNTUNED_FP16);
    assert_all_threads(run_in_fp16);
    assert_non_null(strstr(rig.warnings, "now run in FP32: up, down"));
}

static fv_task *shared_task;

/* Each score is the grey of the image. Batches of several sizes need several plans. */
static bool classify_greys(int number)
{
    fv_task *task;
    fv_image *image = NULL;
    bool is_right = fv_task_clone(shared_task, &task, NULL) == FV_OK &&
                    fv_image_create(1, 1, FV_PIXEL_GREY, &image, NULL) == FV_OK;
    for (int run = 0; is_right && run < 8; run++) {
        const uint8_t grey = fv_image_frame(image)->planes[0][0] = (uint8_t)(10 * number + run);
        const size_t count = 1 + (size_t)(number + run) % 4;
        fv_result *results[4];
        is_right = fv_task_run(task, (const fv_image *[]){image, image, image, image}, NULL, count,
                               results, NULL) == FV_OK;
        for (size_t i = 0; i < count && results[i]; i++) {
            is_right &= fv_result_finding(results[i], 0)->score == (float)grey;
            fv_result_destroy(results[i]);
        }
    }
    fv_image_destroy(image);
    fv_task_destroy(task);
    return is_right;
}

TEST(threads_clone_one_task_and_run_their_clones)
{
    output(FV_EMIT(rig.graph, &fv_op_flatten, &(fv_axis_attrs){1},
                   max_pool(input(FV_SHAPE(1, 3, 4, 4)))));
    const fv_setting settings[] = {{"scale", "1"}, {"activation", "none"}};
    const fv_engine_options engine = {sizeof engine, "cpu", .threads = 2};
    const fv_task_options options = {sizeof options, FV_TASK_CLASSIFY, &engine,
                                     .settings = settings, .setting_count = FV_COUNT(settings)};
    assert_ok(fv_task_create(rig.model, &options, &shared_task, &err));
    assert_all_threads(classify_greys);
    fv_task_destroy(shared_task);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(new_shapes_are_planned_and_tuned_while_others_run),
        RIG_TEST(each_context_has_a_tail_and_sections_of_its_own),
        RIG_TEST(int8_gives_every_thread_the_bits_that_one_gets_alone),
        RIG_TEST(fp16_is_repaired_while_others_run),
        RIG_TEST(threads_clone_one_task_and_run_their_clones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
