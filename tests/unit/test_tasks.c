/* The parts of the task API that the program does not reach. */
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>

#include "ops/views.h"
#include "tasks/assign.h"
#include "tasks/task.h"
#include "unit/unit.h"

enum {
    WIDTH = 5,
    HEIGHT = 3,
    PIXELS = WIDTH * HEIGHT,
};

/* A classifier whose scores are its input: planes of red, green and blue. */
static fv_task *create_mirror(void)
{
    fv_model *model = fv_model_create();
    fv_graph *graph = model->graph;
    fv_value *x = fv_graph_add_input(graph, &(fv_port){"x", FV_F32, FV_SHAPE(1, 3, HEIGHT, WIDTH)});
    fv_graph_add_output(graph, &(fv_port){"y", FV_F32, {.rank = -1}},
                        FV_EMIT(graph, &fv_op_flatten, &(fv_axis_attrs){1}, x));

    const fv_setting settings[] = {{"scale", "1"}, {"activation", "none"}, {"top", "0"}};
    const fv_engine_options engine = {sizeof engine, .threads = 1, .tuning = FV_TUNE_OFF,
                                      .precision = FV_PRECISION_FP32};
    const fv_task_options options = {sizeof options, .engine = &engine, .settings = settings,
                                     .setting_count = 3};
    fv_task *task = NULL;
    assert_ok(fv_task_create(model, &options, &task, &err));
    fv_model_destroy(model);
    return task;
}

static fv_result *run(fv_task *task, const fv_image *image)
{
    fv_result *result = NULL;
    assert_ok(fv_task_run(task, &image, NULL, 1, &result, &err));
    return result;
}

static void assert_sees(fv_task *task, const fv_frame *frame, const float rgb[3], float tolerance)
{
    fv_image *image = NULL, *converted = NULL;
    assert_ok(fv_image_wrap(frame, &image, &err));
    assert_ok(fv_image_convert(image, FV_PIXEL_RGB, &converted, &err));
    fv_result *result = run(task, image);
    assert_int_equal(fv_result_count(result), 3 * PIXELS);
    for (int i = 0; i < 3 * PIXELS; i++) {
        const fv_finding *finding = fv_result_finding(result, (size_t)i);
        assert_float_equal(finding->score, rgb[finding->class_id / PIXELS], tolerance);
        assert_float_equal(fv_image_frame(converted)->planes[0][i], rgb[i % 3], tolerance);
    }
    fv_result_destroy(result);
    fv_image_destroy(converted);
    fv_image_destroy(image);
}

/* Rows of `count` copies of `pixel`, 32 bytes apart, with other values in the gaps. */
static uint8_t *fill_plane(uint8_t plane[HEIGHT * 32], const char *pixel, size_t count)
{
    memset(plane, 7, HEIGHT * 32);
    for (size_t y = 0; y < HEIGHT; y++)
        for (size_t i = 0; i < count * strlen(pixel); i++)
            plane[32 * y + i] = (uint8_t)pixel[i % strlen(pixel)];
    return plane;
}

TEST(packed_formats_give_the_same_colours)
{
    static const char *const pixels[] = {
        [FV_PIXEL_RGB] = "\x10\x20\x30",
        [FV_PIXEL_BGR] = "\x30\x20\x10",
        [FV_PIXEL_RGBA] = "\x10\x20\x30\x01",
        [FV_PIXEL_BGRA] = "\x30\x20\x10\x01",
    };
    fv_task *task = create_mirror();
    uint8_t plane[HEIGHT * 32];
    for (fv_pixel_format format = FV_PIXEL_RGB; format <= FV_PIXEL_BGRA; format++) {
        const fv_frame frame = {sizeof frame,
                                format,
                                .width = WIDTH,
                                .height = HEIGHT,
                                .planes = {fill_plane(plane, pixels[format], WIDTH)},
                                .strides = {32}};
        assert_sees(task, &frame, (float[]){0x10, 0x20, 0x30}, 1e-4f);
    }
    fv_task_destroy(task);
}

TEST(the_callers_floating_point_state_is_neither_used_nor_changed)
{
    fv_image *image = NULL;
    assert_ok(fv_image_create(7, 11, FV_PIXEL_RGB, &image, &err));
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_ALL_EXCEPT);
    fv_task *task = create_mirror();
    fv_result *result = run(task, image);
    const int raised = fetestexcept(FE_ALL_EXCEPT), rounding = fegetround();
    fesetenv(FE_DFL_ENV);

    assert_int_equal(raised, 0);
    assert_int_equal(rounding, FE_UPWARD);
    fv_result_destroy(result);
    fv_task_destroy(task);
    fv_image_destroy(image);
}

TEST(yuv_follows_its_standard_at_odd_sizes)
{
    /* RGB (200, 100, 50) under each standard's forward formula, rounded. */
    static const uint8_t codes[][3] = {
        [FV_YUV_BT601] = {123, 91, 175},
        [FV_YUV_BT709] = {117, 96, 174},
        [FV_YUV_BT601_FULL] = {124, 86, 182},
        [FV_YUV_BT709_FULL] = {118, 92, 180},
    };
    const float rgb[3] = {200, 100, 50};
    fv_task *task = create_mirror();
    uint8_t planes[3][HEIGHT * 32];
    for (fv_yuv yuv = FV_YUV_BT601; yuv <= FV_YUV_BT709_FULL; yuv++) {
        const char y = (char)codes[yuv][0], u = (char)codes[yuv][1], v = (char)codes[yuv][2];
        fv_frame frame = {sizeof frame,   FV_PIXEL_I420,    yuv,
                          .width = WIDTH, .height = HEIGHT, .strides = {32, 32, 32}};
        frame.planes[0] = fill_plane(planes[0], (char[]){y, 0}, WIDTH);
        frame.planes[1] = fill_plane(planes[1], (char[]){u, 0}, 3);
        frame.planes[2] = fill_plane(planes[2], (char[]){v, 0}, 3);
        assert_sees(task, &frame, rgb, 1.5f);

        frame.format = FV_PIXEL_NV12;
        fill_plane(planes[1], (char[]){u, v, 0}, 3);
        assert_sees(task, &frame, rgb, 1.5f);
    }
    fv_task_destroy(task);
}

TEST(wrong_frames_are_refused)
{
    uint8_t plane[64];
    fv_image *image = NULL;
    fv_frame frame = {sizeof frame, .width = 4, .height = 2, .planes = {plane}, .strides = {11}};
    assert_fails(fv_image_wrap(&frame, &image, &err), FV_ERR_ARGUMENT, "stride of 11");
    frame.format = FV_PIXEL_NV12;
    assert_fails(fv_image_wrap(&frame, &image, &err), FV_ERR_ARGUMENT, "plane 1");
    assert_fails(fv_image_create(0, 2, FV_PIXEL_RGB, &image, &err), FV_ERR_ARGUMENT, "0x2");
    assert_null(image);
}

TEST(results_images_and_histories_outlive_their_task)
{
    fv_task *task = create_mirror(), *other = create_mirror();
    fv_image *image = NULL, *picture = NULL, *decoded = NULL;
    fv_history *history = NULL;
    fv_result *result = NULL;
    assert_ok(fv_task_create_image(task, 64, 48, FV_PIXEL_NV12, &image, &err));
    assert_ok(fv_history_create(task, &history, &err));
    assert_fails(fv_task_run(other, (const fv_image **)&image, &history, 1, &result, &err),
                 FV_ERR_ARGUMENT, "another task");
    assert_ok(fv_task_set(task, "top", "2", &err));
    assert_fails(fv_task_set(task, "mean", "2", &err), FV_ERR_ARGUMENT, "mean is fixed");
    result = run(task, image);
    fv_task_destroy(task);
    fv_task_destroy(other);

    assert_int_equal(fv_result_count(result), 2);
    assert_string_equal(fv_result_finding(result, 0)->label, "class 15");
    assert_ok(fv_result_draw(result, image, &picture, &err));
    void *bytes = NULL;
    size_t size = 0;
    assert_ok(fv_image_encode(picture, "png", &bytes, &size, &err));
    assert_ok(fv_image_load_memory(bytes, size, &decoded, &err));
    assert_memory_equal(decoded->frame.planes[0], picture->frame.planes[0], 64 * 48 * 3);

    fv_free(bytes);
    fv_image_destroy(decoded);
    fv_image_destroy(picture);
    fv_image_destroy(image);
    fv_history_destroy(history);
    fv_result_destroy(result);
}

typedef struct worker {
    pthread_t thread;
    fv_task *task;
    uint8_t grey;
    int right_answers;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    for (int i = 0; i < 100; i++) {
        fv_image *image = NULL;
        fv_result *result = NULL;
        if (fv_task_create_image(self->task, 1, 1, FV_PIXEL_GREY, &image, NULL) != FV_OK)
            break;
        image->frame.planes[0][0] = self->grey;
        if (fv_task_run(self->task, (const fv_image **)&image, NULL, 1, &result, NULL) == FV_OK)
            self->right_answers += fv_result_finding(result, 0)->score == (float)self->grey;
        fv_result_destroy(result);
        fv_image_destroy(image);
    }
    return NULL;
}

TEST(clones_run_side_by_side)
{
    fv_task *task = create_mirror();
    worker workers[3] = {{.grey = 10}, {.grey = 20}, {.grey = 30}};
    for (int i = 0; i < 3; i++) {
        assert_ok(fv_task_clone(task, &workers[i].task, &err));
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    fv_task_destroy(task);
    for (int i = 0; i < 3; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].right_answers, 100);
        fv_task_destroy(workers[i].task);
    }
}

/* Tries every way to make `pairs` pairs from the rows after `row` and the columns not `used`. */
static float best_sum(const float *gains, int rows, int columns, int row, unsigned used, int pairs)
{
    if (pairs == 0 || row == rows)
        return pairs ? -INFINITY : 0;
    float best = best_sum(gains, rows, columns, row + 1, used, pairs);
    for (int c = 0; c < columns; c++)
        if (!(used >> c & 1))
            best = fmaxf(best, gains[row * columns + c] + best_sum(gains, rows, columns, row + 1,
                                                                   used | 1u << c, pairs - 1));
    return best;
}

TEST(assignment_finds_the_best_sum)
{
    unsigned seed = 1;
    for (int round = 0; round < 720; round++) {
        const int rows = round % 6, columns = round / 6 % 6;
        float gains[25], sum = 0;
        for (int i = 0; i < 25; i++)
            gains[i] = (float)(rand_r(&seed) % 9 - 3);
        int column_of[5];
        assert_ok(fv_assign(gains, rows, columns, column_of, &err));

        unsigned used = 0;
        for (int row = 0; row < rows; row++) {
            if (column_of[row] >= 0) {
                used |= 1u << column_of[row];
                sum += gains[row * columns + column_of[row]];
            }
        }
        const int pairs = rows < columns ? rows : columns;
        assert_int_equal(__builtin_popcount(used), pairs);
        assert_float_equal(sum, best_sum(gains, rows, columns, 0, 0, pairs), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packed_formats_give_the_same_colours),
        cmocka_unit_test(the_callers_floating_point_state_is_neither_used_nor_changed),
        cmocka_unit_test(yuv_follows_its_standard_at_odd_sizes),
        cmocka_unit_test(wrong_frames_are_refused),
        cmocka_unit_test(results_images_and_histories_outlive_their_task),
        cmocka_unit_test(clones_run_side_by_side),
        cmocka_unit_test(assignment_finds_the_best_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
