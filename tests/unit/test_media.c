/* URIs, queues and the pipeline, on frames that are pushed. None of it needs GStreamer. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arith.h"
#include "graph/model.h"
#include "media/pipeline.h"
#include "ops/views.h"
#include "unit/unit.h"

enum {
    STREAMS = 5,
    FRAMES = 50,
};

TEST(passwords_are_hidden_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"rtsp://me:pw@cam:554/a", "rtsp://me@cam:554/a"},
        {"rtsp://me:p@w/ x@cam/a", "rtsp://me@cam/a"},
        {"rtsp://me:1234@[::1]:554", "rtsp://me@[::1]:554"},
        {"rtsp://me@x.org:pw@cam/a", "rtsp://me@x.org@cam/a"},
        {"rtsp://a:1@b and rtsp://c:2@d: lost", "rtsp://a@b and rtsp://c@d: lost"},
        {"rtsp://cam/a?user=me&Password=pw&x=1", "rtsp://cam/a?user=me&Password=&x=1"},
        {"rtsp://cam:554/a@b", "rtsp://cam:554/a@b"},
        {"rtsp://@:8554/a", "rtsp://@:8554/a"},
        {"csi://0: mail me@x.org", "csi://0: mail me@x.org"},
        {"pwd=a:b@c.mp4", "pwd=a:b@c.mp4"},
    };
    for (size_t i = 0; i < FV_COUNT(cases); i++) {
        char *text = strdup(cases[i][0]);
        fv_uri_hide_passwords(text);
        assert_string_equal(text, cases[i][1]);
        free(text);
    }
}

TEST(uris_are_taken_apart)
{
    static const struct {
        const char *text;
        fv_uri_kind kind;
        const char *login, *host;
        int port;
        const char *path;
    } cases[] = {
        {"RTSP://me:p@w@cam:554/a?b", FV_URI_NETWORK, "me:p@w", "cam", 554, "/a?b"},
        {"rtp://@:5000", FV_URI_NETWORK, "", "0.0.0.0", 5000, ""},
        {"http://:8080", FV_URI_PAGE, "", "", 8080, ""},
        {"webrtc://[::1]:80/x", FV_URI_PAGE, "", "::1", 80, "/x"},
        {"file://a/b.MP4", FV_URI_VIDEO, "", "", 0, "a/b.MP4"},
        {"v4l2:///dev/video1", FV_URI_CAMERA, "", "", 0, "/dev/video1"},
        {"/dev/video1", FV_URI_CAMERA, "", "", 0, "/dev/video1"},
        {"7", FV_URI_CAMERA, "", "", 0, "7"},
        {"display", FV_URI_WINDOW, "", "", 0, "display"},
        {"a.mp4/b", FV_URI_PHOTOS, "", "", 0, "a.mp4/b"},
    };
    for (size_t i = 0; i < FV_COUNT(cases); i++) {
        fv_uri uri;
        assert_ok(fv_uri_parse(cases[i].text, &uri, &err));
        assert_int_equal(uri.kind, cases[i].kind);
        assert_string_equal(uri.login, cases[i].login);
        assert_string_equal(uri.host, cases[i].host);
        assert_int_equal(uri.port, cases[i].port);
        assert_string_equal(uri.path, cases[i].path);
        fv_uri_free(&uri);
    }
}

static _Atomic int released;

static void release(void *user, fv_image *image)
{
    (void)user;
    released++;
    fv_image_destroy(image);
}

/* A pixel whose red is the stream and whose green is the frame. */
static fv_status push(fv_source *source, int stream, int frame)
{
    fv_image *image = NULL;
    FV_TRY(fv_image_create(1, 1, FV_PIXEL_RGB, &image, NULL));
    memcpy(fv_image_frame(image)->planes[0], (uint8_t[]){stream, frame, 255}, 3);
    return fv_source_push(source, image, frame * 0.5, release, NULL, NULL);
}

static fv_source *create_source(bool is_live, int buffers)
{
    const fv_stream_options options = {sizeof options, .buffers = buffers};
    fv_source *source = NULL;
    assert_ok(fv_source_create("rtsp://me:pw@cam", is_live, &options, &source, &err));
    return source;
}

static void assert_captures(fv_source *source, int frame, int64_t dropped)
{
    fv_sample sample = {sizeof sample};
    assert_ok(fv_source_capture(source, 0, &sample, &err));
    assert_int_equal(sample.frame, frame);
    assert_true(sample.time == frame * 0.5);
    assert_int_equal(fv_image_frame(sample.image)->planes[0][1], frame);
    assert_string_equal(sample.source, "rtsp://me@cam");
    fv_image_destroy(sample.image);

    fv_source_state now = {sizeof now};
    fv_source_get_state(source, &now);
    assert_int_equal(now.dropped, dropped);
}

TEST(a_live_source_drops_its_oldest)
{
    fv_source *source = create_source(true, 2);
    fv_sample sample = {sizeof sample};
    assert_fails(fv_source_capture(source, 0.001, &sample, &err), FV_ERR_TIMEOUT, "no frame");
    released = 0;
    for (int frame = 0; frame < 5; frame++)
        assert_int_equal(push(source, 0, frame), FV_OK);
    assert_ok(fv_source_push(source, NULL, 0, NULL, NULL, &err));
    assert_int_equal(push(source, 0, 5), FV_ERR_END);
    assert_captures(source, 3, 3);
    assert_captures(source, 4, 3);
    assert_fails(fv_source_capture(source, FV_FOREVER, &sample, &err), FV_ERR_END, "has ended");
    assert_int_equal(released, 6);
    fv_source_destroy(source);
}

TEST(a_slow_reader_gets_the_newest_frame)
{
    fv_source *source = create_source(true, 0);
    push(source, 0, 0);
    push(source, 0, 1);
    usleep(30000);
    push(source, 0, 2);
    assert_captures(source, 2, 2);
    fv_source_destroy(source);
}

/* A classifier whose three scores are its pixel. */
static fv_task *create_mirror(const char *smoothing)
{
    fv_model *model = fv_model_create();
    fv_graph *graph = model->graph;
    fv_value *x =
        fv_graph_add_input(graph, &(fv_port){"x", FV_F32, FV_SHAPE(FV_FREE_DIM, 3, 1, 1)});
    fv_graph_add_output(graph, &(fv_port){"y", FV_F32, {.rank = -1}},
                        FV_EMIT(graph, &fv_op_flatten, &(fv_axis_attrs){1}, x));
    const fv_setting settings[] = {{"scale", "1"},
                                   {"mean", "0"},
                                   {"std", "1"},
                                   {"top", "0"},
                                   {"activation", "none"},
                                   {"layout", "nchw"},
                                   {"smoothing", smoothing}};
    const fv_engine_options engine = {sizeof engine, .threads = 1, .tuning = FV_TUNE_OFF,
                                      .precision = FV_PRECISION_FP32};
    const fv_task_options options = {sizeof options, .engine = &engine, .settings = settings,
                                     .setting_count = FV_COUNT(settings)};
    fv_task *task = NULL;
    assert_ok(fv_task_create(model, &options, &task, &err));
    fv_model_destroy(model);
    return task;
}

typedef struct rig {
    fv_pipeline *pipeline;
    fv_source *sources[STREAMS];
    int count;
    float inertia;
    int delivered[STREAMS];
    float green[STREAMS]; /* smoothed, as the task should have it */
    int blocked, failing; /* streams, or -1 */
    sem_t unblock, progress;
    _Atomic size_t findings; /* of the last frame */
} rig;

static float score_of(const fv_result *result, int class_id)
{
    for (size_t i = 0; i < fv_result_count(result); i++)
        if (fv_result_finding(result, i)->class_id == class_id)
            return fv_result_finding(result, i)->score;
    return 0;
}

/* cmocka's asserts are for its own thread, so this one fails the pipeline instead. */
static fv_status check(void *user, const fv_sample *sample, fv_error *err)
{
    rig *self = user;
    const int stream = sample->stream;
    if (stream == self->blocked && sample->frame == 0)
        sem_wait(&self->unblock);
    if (stream == self->failing)
        return fv_fail(err, FV_ERR_IO, "the disk is full");
    float *green = &self->green[stream];
    *green = (float)sample->frame + self->inertia * (*green - (float)sample->frame);
    if (sample->frame != self->delivered[stream]++ ||
        fabsf(score_of(sample->result, 0) - (float)stream) > 1e-3f ||
        fabsf(score_of(sample->result, 1) - *green) > 1e-3f)
        return fv_fail(err, FV_ERR_SHAPE, "frame %d of stream %d", (int)sample->frame, stream);
    self->findings = fv_result_count(sample->result);
    sem_post(&self->progress);
    return FV_OK;
}

static void build(rig *self, int count, const char *smoothing, fv_pipeline_options options)
{
    *self = (rig){.count = count, .inertia = strtof(smoothing, NULL), .blocked = -1, .failing = -1};
    sem_init(&self->unblock, 0, 0);
    sem_init(&self->progress, 0, 0);
    options.size = sizeof options;
    options.deliver = check;
    options.user = self;
    fv_task *task = create_mirror(smoothing);
    assert_ok(fv_pipeline_create(&task, 1, &options, &self->pipeline, &err));
    fv_task_destroy(task);
    for (int i = 0; i < count; i++) {
        self->sources[i] = create_source(false, FRAMES);
        assert_ok(fv_pipeline_add(self->pipeline, self->sources[i], NULL, 0, &err));
    }
}

static void fill(rig *self, int stream)
{
    for (int frame = 0; frame < FRAMES; frame++)
        assert_int_equal(push(self->sources[stream], stream, frame), FV_OK);
    assert_ok(fv_source_push(self->sources[stream], NULL, 0, NULL, NULL, &err));
}

static void dismantle(rig *self)
{
    fv_pipeline_destroy(self->pipeline);
    for (int i = 0; i < self->count; i++)
        fv_source_destroy(self->sources[i]);
}

TEST(workers_keep_each_streams_order_and_history)
{
    for (int trial = 0; trial < 8; trial++) {
        rig self;
        const fv_pipeline_options options = {.batch = 1 + 3 * (trial / 2), .workers = 3};
        build(&self, STREAMS, trial % 2 ? "0.5" : "0", options);
        released = 0;
        assert_ok(fv_pipeline_start(self.pipeline, &err));
        for (int stream = 0; stream < STREAMS; stream++)
            fill(&self, stream);
        assert_ok(fv_pipeline_wait(self.pipeline, FV_FOREVER, &err));
        for (int stream = 0; stream < STREAMS; stream++)
            assert_int_equal(self.delivered[stream], FRAMES);
        assert_int_equal(released, STREAMS * FRAMES);
        dismantle(&self);
    }
}

TEST(a_frame_of_each_stream_makes_one_batch)
{
    rig self;
    build(&self, STREAMS, "0", (fv_pipeline_options){.wait_ms = 1e9});
    assert_ok(fv_pipeline_start(self.pipeline, &err));
    for (int stream = 0; stream < STREAMS; stream++)
        push(self.sources[stream], stream, 0);
    fv_pipeline_stop(self.pipeline);
    assert_ok(fv_pipeline_wait(self.pipeline, FV_FOREVER, &err));
    fv_stream_stats stats = {sizeof stats};
    for (int stream = 0; stream < STREAMS; stream++) {
        assert_true(fv_pipeline_get_stats(self.pipeline, stream, &stats));
        assert_true(stats.batch == STREAMS && stats.frames == 1 && stats.has_ended);
    }
    assert_false(fv_pipeline_get_stats(self.pipeline, STREAMS, &stats));
    dismantle(&self);
}

TEST(streams_with_a_history_are_shared_out_among_the_workers)
{
    rig self;
    build(&self, 4, "0.5", (fv_pipeline_options){.wait_ms = 1e9, .workers = 2});
    for (int stream = 0; stream < 4; stream++)
        push(self.sources[stream], stream, 0);
    assert_ok(fv_pipeline_start(self.pipeline, &err));
    fv_pipeline_stop(self.pipeline);
    assert_ok(fv_pipeline_wait(self.pipeline, FV_FOREVER, &err));
    fv_stream_stats stats = {sizeof stats};
    for (int stream = 0; stream < 4; stream++) {
        assert_true(fv_pipeline_get_stats(self.pipeline, stream, &stats));
        assert_true(stats.batch == 2 && stats.frames == 1);
    }
    dismantle(&self);
}

TEST(a_silent_source_and_a_stuck_sink_hold_up_no_other)
{
    rig self;
    build(&self, 3, "0", (fv_pipeline_options){.wait_ms = 1});
    self.blocked = 1;
    fill(&self, 1);
    fill(&self, 2);
    assert_ok(fv_pipeline_start(self.pipeline, &err));
    for (int frame = 0; frame < FRAMES; frame++)
        sem_wait(&self.progress);
    assert_int_equal(self.delivered[2], FRAMES);
    assert_fails(fv_pipeline_wait(self.pipeline, 0, &err), FV_ERR_TIMEOUT, "still run");

    sem_post(&self.unblock);
    fv_pipeline_stop(self.pipeline);
    assert_ok(fv_pipeline_wait(self.pipeline, FV_FOREVER, &err));
    assert_int_equal(self.delivered[1], FRAMES);
    dismantle(&self);
}

TEST(a_failure_stops_every_stream_and_frees_every_frame)
{
    rig self;
    build(&self, 3, "0", (fv_pipeline_options){.workers = 2});
    self.failing = 1;
    released = 0;
    fill(&self, 0);
    fill(&self, 1);
    assert_ok(fv_pipeline_start(self.pipeline, &err));
    assert_fails(fv_pipeline_wait(self.pipeline, FV_FOREVER, &err), FV_ERR_IO, "disk is full");
    assert_int_equal(push(self.sources[2], 2, 0), FV_ERR_END);
    dismantle(&self);
    assert_int_equal(released, 2 * FRAMES + 1);
}

TEST(a_threshold_holds_from_the_next_batch)
{
    rig self;
    build(&self, 1, "0", (fv_pipeline_options){0});
    assert_fails(fv_pipeline_add(self.pipeline, self.sources[0], NULL, 0, &err), FV_ERR_ARGUMENT,
                 "in a pipeline already");
    assert_ok(fv_pipeline_start(self.pipeline, &err));
    assert_fails(fv_pipeline_set(self.pipeline, "mean", "1", &err), FV_ERR_ARGUMENT, "fixed");
    assert_ok(fv_pipeline_set(self.pipeline, "threshold", "0.5", &err));
    assert_true(fv_pipeline_threshold(self.pipeline) == 0.5);
    for (int frame = 0; frame < 2; frame++) {
        push(self.sources[0], 0, frame);
        sem_wait(&self.progress);
        assert_int_equal(self.findings, 1 + frame);
    }
    dismantle(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passwords_are_hidden_and_nothing_else),
        cmocka_unit_test(uris_are_taken_apart),
        cmocka_unit_test(a_live_source_drops_its_oldest),
        cmocka_unit_test(a_slow_reader_gets_the_newest_frame),
        cmocka_unit_test(workers_keep_each_streams_order_and_history),
        cmocka_unit_test(a_frame_of_each_stream_makes_one_batch),
        cmocka_unit_test(streams_with_a_history_are_shared_out_among_the_workers),
        cmocka_unit_test(a_silent_source_and_a_stuck_sink_hold_up_no_other),
        cmocka_unit_test(a_failure_stops_every_stream_and_frees_every_frame),
        cmocka_unit_test(a_threshold_holds_from_the_next_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
