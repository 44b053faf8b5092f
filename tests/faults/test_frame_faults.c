/* Failed allocations along a frame's way: images, descriptions, tasks, pictures and pipelines. */
#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arith.h"
#include "faults/injector.h"
#include "fovea/private/media.h"
#include "fuzz/heads.h"
#include "image/codec.h"
#include "media/page/board.h"

static char folder[] = "/dev/shm/fovea-frames-XXXXXX";

static void save_text(const char *path, const char *text)
{
    assert_ok(fv_file_write(path, text, strlen(text), &err));
}

/* The first call keeps `text`, and the others must bring the same. It frees `text`. */
static void assert_as_before(char **first, char *text)
{
    if (!*first) {
        *first = text;
        return;
    }
    assert_string_equal(text, *first);
    free(text);
}

static void save_photo(const char *path, fv_pixel_format format)
{
    fv_image *image = NULL;
    assert_ok(fv_image_create(24, 16, format, &image, &err));
    assert_ok(fv_image_save(image, path, &err));
    fv_image_destroy(image);
}

/* Puts EXIF data that turns it by a quarter after a JPEG's first marker. */
static void turn_jpeg(const char *path)
{
    static const char start[] = "\xff\xd8\xff\xe1\0\x22"
                                "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0";
    fv_bytes file;
    fv_file_writer writer;
    assert_ok(fv_file_read(path, &fv_limit_image_bytes, &file, &err));
    assert_ok(fv_file_begin(path, &writer, &err));
    fwrite(start, 1, sizeof start - 1, writer.stream);
    fwrite(file.data + 2, 1, file.size - 2, writer.stream);
    assert_ok(fv_file_commit(&writer, &err));
    free(file.data);
}

typedef struct copying {
    const char *from, *to, *type;
    int width;
} copying;

static fv_status save_and_encode(const fv_image *image, const copying *job, fv_error *err)
{
    assert_int_equal(image->frame.width, job->width);
    unlink(job->to);
    const fv_status status = fv_image_save(image, job->to, err);
    assert_int_equal(access(job->to, F_OK) == 0, status == FV_OK);
    FV_TRY(status);

    fv_bytes saved, encoded;
    FV_TRY(fv_file_read(job->to, &fv_limit_image_bytes, &saved, err));
    const fv_status again =
        fv_image_encode(image, job->type, (void **)&encoded.data, &encoded.size, err);
    assert_true(again != FV_OK ||
                (encoded.size == saved.size && !memcmp(encoded.data, saved.data, saved.size)));
    free(encoded.data);
    free(saved.data);
    return again;
}

static fv_status copy_photo(void *user, fv_error *err)
{
    const copying *job = user;
    fv_image *image = NULL;
    FV_TRY(fv_image_load(job->from, &image, err));
    const fv_status status = save_and_encode(image, job, err);
    fv_image_destroy(image);
    return status;
}

TEST(loading_and_saving_images)
{
    save_photo("turned.jpg", FV_PIXEL_RGB);
    turn_jpeg("turned.jpg");
    save_photo("clear.png", FV_PIXEL_RGBA);
    fail_each_allocation(copy_photo, &(copying){"turned.jpg", "out.png", "png", 16});
    fail_each_allocation(copy_photo, &(copying){"clear.png", "out.jpg", "jpeg", 24});
}

static fv_model *model_for(const char *decoder)
{
    const head *shapes = heads;
    while (strcmp(shapes->decoder, decoder) != 0)
        shapes++;
    fv_model *model = NULL;
    assert_ok(head_model(shapes, NULL, 0, &model, &err));
    return model;
}

typedef struct describing {
    fv_model *model;
    char *json;
} describing;

static fv_status describe(void *user, fv_error *err)
{
    describing *job = user;
    char *json = NULL;
    FV_TRY(fv_model_describe(job->model, NULL, &json, err));
    assert_as_before(&job->json, json);
    return FV_OK;
}

static void fail_describing(fv_model *model, const char *path, const char *words)
{
    model->path = path;
    assert_ok(fv_make_folder_of(path, &err));
    describing job = {model};
    fail_each_allocation(describe, &job);
    assert_non_null(strstr(job.json, words));
    free(job.json);
    fv_model_destroy(model);
}

/* No JSON token here has over 15 bytes. Jansson 2.14 goes on if it cannot get room for one. */
TEST(descriptions_and_labels)
{
    assert_ok(fv_make_folders("own", &err));
    save_text("own/m.fovea.json",
              "{\"task\": \"segment\", \"mean\": [1, 2.5, 3], \"scale\": \"1/255\", "
              "\"colors\": \"paint\", \"ignore\": \"b\", \"guesses\": {\"resize\": \"pad\"}}");
    save_text("own/labels.txt", "0: a\r\n1: b\r\n2: c\r\n");
    save_text("own/paint", "1 2 3\n#a0b0c0\n");
    fail_describing(model_for("scores"), "own/m.onnx", "\"c\"");

    assert_ok(fv_make_folders("hub", &err));
    save_text("hub/config.json", "{\"id2label\": {\"0\": \"a\", \"1\": \"b\", \"2\": \"c\"}}");
    save_text("hub/preprocessor_config.json",
              "{\"image_mean\": [0.5, 0.4, 0.3], \"size\": 32, \"crop_pct\": 0.5}");
    fail_describing(model_for("classes"), "hub/m.onnx", "\"short_side\": 64");

    fv_model *yolo = model_for("yolov8");
    fv_model_set_metadata(yolo, "names", "{0: 'a', 1: \"caf\xc3\xa9\", 2: 'c'}");
    fv_model_set_metadata(yolo, "stride", "32");
    fv_model_set_metadata(yolo, "imgsz", "[32, 32]");
    fv_model_set_metadata(yolo, "fovea", "{\"colors\": [\"#010203\", [4, 5, 6]]}");
    fail_describing(yolo, "yolo/m.onnx", "caf\xc3\xa9");
}

typedef struct running {
    fv_model *model;
    fv_setting settings[4];
    fv_task *task; /* or NULL, to make one each time */
    int frames;
    bool has_digest;
    uint64_t digest;
} running;

static fv_status run_frames(void *user, fv_error *err)
{
    running *job = user;
    fv_task *task = NULL;
    FV_TRY(job->task ? fv_task_clone(job->task, &task, err)
                     : head_task(job->model, job->settings, &task, err));
    uint64_t digest;
    const fv_status status = head_run(task, job->frames, &digest, err);
    fv_task_destroy(task);
    FV_TRY(status);
    assert_true(!job->has_digest || digest == job->digest);
    job->has_digest = true;
    job->digest = digest;
    return FV_OK;
}

static void fail_running(running job, bool makes_task)
{
    print_message("%s\n", job.settings[0].value);
    job.model = model_for(job.settings[0].value);
    if (!makes_task)
        assert_ok(head_task(job.model, job.settings, &job.task, &err));
    fail_each_allocation(run_frames, &job);
    fv_task_destroy(job.task);
    fv_model_destroy(job.model);
}

TEST(making_tasks)
{
    save_photo("beach.png", FV_PIXEL_RGB);
    const running jobs[] = {
        {.settings = {{"decoder", "classes"}, {"smoothing", "0.5"}}, .frames = 2},
        {.settings = {{"decoder", "class-ids"}, {"raw", "false"}}, .frames = 0},
        {.settings = {{"decoder", "paf"}, {"raw", "true"}}, .frames = 1},
        {.settings = {{"decoder", "matte"}, {"background", "beach.png"}}, .frames = 1},
        {.settings = {{"decoder", "matte"}, {"background", "#00ff00"}}, .frames = 1},
        {.settings = {{"decoder", "yolov8"}, {"track", "iou"}}, .frames = 5},
        {.settings = {{"decoder", "yolox"}, {"track", "bytetrack"}}, .frames = 3},
    };
    for (size_t i = 0; i < FV_COUNT(jobs); i++)
        fail_running(jobs[i], true);
}

TEST(decoding_and_drawing)
{
    for (size_t i = 0; i < head_count; i++)
        fail_running((running){.settings = {{"decoder", heads[i].decoder}}, .frames = 1}, false);
}

enum {
    PHOTOS = 3
};

typedef struct piping {
    fv_task *task;
    fv_pipeline *pipeline;
    fv_source *photos, *pushed;
    fv_sink *sinks[2];
    _Atomic int delivered;
    _Atomic fv_status problem;
} piping;

static fv_status count_frame(void *user, const fv_sample *sample, fv_error *err)
{
    (void)sample, (void)err;
    ((piping *)user)->delivered++;
    return FV_OK;
}

static void note_problem(void *user, int stream, const fv_error *problem)
{
    (void)stream;
    ((piping *)user)->problem = problem->status;
}

static fv_status drive_pipeline(piping *job, fv_error *err)
{
    const fv_pipeline_options options = {sizeof options, .deliver = count_frame,
                                         .problem = note_problem, .user = job};
    const fv_stream_options turned = {sizeof turned, .flip = "clockwise", .width = 8};
    FV_TRY(fv_source_open("in", &turned, &job->photos, err));
    FV_TRY(fv_source_add_photos(job->photos, "in/*.png", err));
    FV_TRY(fv_source_create("camera", false, NULL, &job->pushed, err));
    FV_TRY(fv_sink_open("out/all.jsonl", NULL, &job->sinks[0], err));
    FV_TRY(fv_sink_open("out/%i.png", &turned, &job->sinks[1], err));
    FV_TRY(fv_pipeline_create(&job->task, 1, &options, &job->pipeline, err));
    FV_TRY(fv_pipeline_add(job->pipeline, job->photos, job->sinks, 2, err));
    FV_TRY(fv_pipeline_add(job->pipeline, job->pushed, job->sinks, 1, err));

    fv_image *image = NULL;
    FV_TRY(fv_image_create(6, 4, FV_PIXEL_NV12, &image, err));
    FV_TRY(fv_source_push(job->pushed, image, 0, NULL, NULL, err));
    FV_TRY(fv_source_push(job->pushed, NULL, 0, NULL, NULL, err));
    FV_TRY(fv_pipeline_start(job->pipeline, err));
    FV_TRY(fv_pipeline_wait(job->pipeline, FV_FOREVER, err));
    if (job->problem)
        return fv_fail(err, job->problem, "a frame was lost");
    assert_int_equal(job->delivered, PHOTOS + 1);
    return FV_OK;
}

/* A task keeps blocks for its results, so each run has its own. */
static fv_status run_pipeline(void *model, fv_error *err)
{
    piping job = {0};
    const fv_setting settings[] = {{"decoder", "depth"}, {"smoothing", "0.5"}, {0}};
    FV_TRY(head_task(model, settings, &job.task, err));
    const fv_status status = drive_pipeline(&job, err);
    fv_pipeline_destroy(job.pipeline);
    for (size_t i = 0; i < FV_COUNT(job.sinks); i++)
        assert_int_equal(fv_sink_close(job.sinks[i], NULL), FV_OK);
    fv_source_destroy(job.photos);
    fv_source_destroy(job.pushed);
    fv_task_destroy(job.task);
    return status;
}

TEST(a_pipeline_of_photos_and_pushed_frames)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* ASan allocates as each thread starts, and aborts if it cannot */
#endif
    assert_ok(fv_make_folders("in", &err));
    save_photo("in/1.jpg", FV_PIXEL_RGB);
    save_photo("in/2.png", FV_PIXEL_RGB);
    fv_model *model = model_for("depth");
    fail_each_allocation(run_pipeline, model);
    fv_model_destroy(model);
}

static fv_status read_board(fv_board *board, fv_error *err)
{
    fv_shot *shots[FV_LIMIT_PAGE_STREAMS];
    fv_board_take_pictures(board, &(fv_viewer){.streams = {true}}, shots);
    const bool has_picture = fv_shot_jpeg(shots[0], 1);
    fv_shot_release(shots[0]);
    json_t *status = fv_board_status(board);
    assert_true(!status || json_array_size(json_object_get(status, "streams")) == 1);
    json_decref(status);
    return has_picture && status ? FV_OK : fv_out_of_memory(err);
}

static fv_status post_frame(void *sample, fv_error *err)
{
    fv_board *board = fv_board_create();
    fv_status status = board ? fv_board_post(board, sample, err) : fv_out_of_memory(err);
    if (status == FV_OK)
        status = read_board(board, err);
    fv_board_destroy(board);
    return status;
}

TEST(the_live_pages_board)
{
    fv_sample sample = {sizeof sample, .source = "rtsp://me:pw@camera"};
    assert_ok(fv_image_create(16, 16, FV_PIXEL_I420, &sample.image, &err));
    fail_each_allocation(post_frame, &sample);
    fv_image_destroy(sample.image);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void ignore(void *user, fv_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

int main(int argc, char **argv)
{
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    fv_set_log(ignore, NULL);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_and_saving_images),
        cmocka_unit_test(descriptions_and_labels),
        cmocka_unit_test(making_tasks),
        cmocka_unit_test(decoding_and_drawing),
        cmocka_unit_test(a_pipeline_of_photos_and_pushed_frames),
        cmocka_unit_test(the_live_pages_board),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
