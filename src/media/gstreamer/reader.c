/* Frames from GStreamer: their numbers and times, loops, damaged files and lost cameras. */
#include <malloc.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "decoding.h"

#define POLL_TIME (50 * GST_MSECOND)
#define LEAST_STEP_SECONDS 0.001
#define RETRY_SECONDS 1.0
#define SILENCE_SECONDS 5.0      /* after which a live source counts as lost */
#define FIRST_FRAME_SECONDS 15.0 /* which includes the wait for a keyframe */

typedef struct video {
    fv_reader reader;
    const fv_uri *uri;
    fv_stream_options options; /* its texts are constants, or unused */
    fv_decoding decoding;
    GstSample *first; /* pulled while opening */
    bool is_playing, has_ended;
    bool needs_second_try; /* an MP4 that gives no frame at the first */

    int64_t frames, frames_in_pass;
    int passes_left; /* negative for ever */
    double origin;   /* what is added to the pipeline's times */
    double last_time, began;
    fv_error failure; /* of this pipeline, if its status is set */
    bool is_hopeless; /* trying again would not help */

    int attempts; /* that failed since the last frame */
    double due;   /* when the next is made */
    /* Seconds until this one is given up. Only polls count, not time spent suspended. */
    double patience;
} video;

static bool is_live(const video *self)
{
    return self->reader.state.is_live;
}

static bool is_login_refused(GstMessage *message)
{
    g_autoptr(GError) error = NULL;
    gst_message_parse_error(message, &error, NULL);
    return g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED);
}

static void take_error(video *self, GstMessage *message)
{
    /* Cameras lock out those who keep trying a wrong password. */
    self->is_hopeless = !self->frames && is_login_refused(message);
    fv_message_error(message, self->uri->name, &self->failure);

    fv_decoding *decoding = &self->decoding;
    g_mutex_lock(&decoding->lock);
    if (decoding->refusal.status && !decoding->has_video) {
        fv_error_set(&self->failure, decoding->refusal.status, "%s: %s", self->uri->name,
                     decoding->refusal.message);
        self->is_hopeless = true;
    }
    g_mutex_unlock(&decoding->lock);
}

/* This also keeps the bus from growing for ever. */
static void read_bus(video *self)
{
    GstBus *bus = GST_ELEMENT_BUS(self->decoding.pipeline);
    for (GstMessage *message; (message = gst_bus_pop(bus));) {
        if (message->type == GST_MESSAGE_ERROR && !self->failure.status) {
            take_error(self, message);
            continue;
        }
        if (message->type == GST_MESSAGE_WARNING && self->decoding.audit)
            fv_audit_warning(self->decoding.audit, message);
        gst_message_unref(message);
    }
}

static fv_status build(video *self, fv_error *err)
{
    self->failure.status = FV_OK;
    self->frames_in_pass = 0;
    self->is_playing = false;
    const int attempt = self->attempts + self->needs_second_try;
    return fv_decoding_build(&self->decoding, self->uri, &self->options, attempt, err);
}

static void play(video *self)
{
    self->is_playing = true;
    self->patience = FIRST_FRAME_SECONDS;
    if (gst_element_set_state(self->decoding.pipeline, GST_STATE_PLAYING) !=
        GST_STATE_CHANGE_FAILURE)
        return;
    read_bus(self);
    if (!self->failure.status)
        fv_error_set(&self->failure, FV_ERR_IO, "%s: GStreamer cannot start it", self->uri->name);
}

/* Gives FV_ERR_TIMEOUT while frames may yet come, and then FV_ERR_END, perhaps with `failure`. */
static fv_status pull(video *self, GstSample **out)
{
    if (!self->is_playing)
        play(self);
    /* What was decoded before an error is still wanted. */
    const bool had_failed = self->failure.status;
    *out = gst_app_sink_try_pull_sample(self->decoding.outlet, POLL_TIME);
    const bool is_over = !*out && (had_failed || gst_app_sink_is_eos(self->decoding.outlet));
    read_bus(self);
    if (*out)
        return FV_OK;
    self->patience -= (double)POLL_TIME / GST_SECOND;
    /* Opening a file waits for its first frame, so that must end whatever its demuxer does. */
    const bool is_late = self->patience < 0 && (is_live(self) || !self->frames_in_pass);
    if (!is_over && is_late && !self->failure.status)
        fv_error_set(&self->failure, is_live(self) ? FV_ERR_IO : FV_ERR_FORMAT,
                     "%s: no frames come", self->uri->name);
    return is_over ? FV_ERR_END : FV_ERR_TIMEOUT;
}

static double period_of(const video *self)
{
    return 1 / (self->reader.state.rate > 0 ? self->reader.state.rate : 30);
}

/* From the first frame. A file's later passes follow on, and a live source's span its gaps. */
static double time_of(video *self, GstSample *sample)
{
    const GstClockTime stamp = gst_segment_to_stream_time(
        gst_sample_get_segment(sample), GST_FORMAT_TIME, gst_sample_get_buffer(sample)->pts);
    const double next = self->frames ? self->last_time + period_of(self) : 0;
    if (!self->frames)
        self->began = fv_now();
    if (!GST_CLOCK_TIME_IS_VALID(stamp))
        return next;
    const double time = (double)stamp / GST_SECOND;
    if (!self->frames_in_pass)
        self->origin =
            (is_live(self) && self->frames ? fmax(next, fv_now() - self->began) : next) - time;
    /* GStreamer's guess at a camera's clock can step back, and an AVI's last time can repeat. */
    return self->frames ? fmax(self->origin + time, self->last_time + LEAST_STEP_SECONDS) : 0;
}

static bool follow_caps(video *self, GstSample *sample, GstVideoInfo *info)
{
    if (!gst_video_info_from_caps(info, gst_sample_get_caps(sample)))
        return false;
    fv_source_state *state = &self->reader.state;
    if (state->width && (state->width != info->width || state->height != info->height))
        fv_host->log(FV_LOG_INFO, "%s is now %dx%d", self->uri->name, info->width, info->height);
    state->width = info->width;
    state->height = info->height;
    state->rate = info->fps_n ? (double)info->fps_n / info->fps_d : self->options.rate;
    return true;
}

/* The frame is copied, as a camera or a hardware decoder has only a few buffers to lend. */
static fv_status accept_frame(video *self, GstSample *sample, fv_sample *out, fv_error *err)
{
    GstBuffer *buffer = gst_sample_get_buffer(sample);
    GstVideoInfo info;
    GstVideoFrame mapped;
    if (!follow_caps(self, sample, &info) ||
        !gst_video_frame_map(&mapped, &info, buffer, GST_MAP_READ))
        return fv_fail(err, FV_ERR_FORMAT, "%s: a frame cannot be read", self->uri->name);
    /* A buffer's own layout may be larger than the picture that the caps name. */
    fv_frame frame = fv_frame_of(&mapped);
    frame.width = info.width;
    frame.height = info.height;
    const fv_status status = fv_host->copy_frame(&frame, &out->image, err);
    gst_video_frame_unmap(&mapped);
    if (status != FV_OK)
        fv_error_prefix(err, "%s", self->uri->name);

    if (self->attempts)
        fv_host->log(FV_LOG_INFO, "%s is back", self->uri->name);
    if (self->decoding.audit)
        fv_audit_frame(self->decoding.audit, buffer, GST_VIDEO_INFO_IS_INTERLACED(&info));
    out->has_time = true;
    out->time = self->last_time = time_of(self, sample);
    self->reader.state.dropped += fv_backlog_take_skipped(&self->decoding.backlog);
    out->frame = self->frames++ + self->reader.state.dropped;
    self->frames_in_pass++;
    self->attempts = 0;
    self->reader.state.is_away = false;
    self->patience = fmax(SILENCE_SECONDS, 3 * period_of(self));
    return status;
}

static double duration_of(const video *self)
{
    gint64 duration = 0;
    return gst_element_query_duration(self->decoding.pipeline, GST_FORMAT_TIME, &duration) &&
                   duration > 0
               ? (double)duration / GST_SECOND
               : 0;
}

static void look_for_damage(video *self)
{
    fv_error *failure = &self->failure;
    if (failure->status && self->frames_in_pass)
        fv_error_set(failure, FV_ERR_FORMAT, "%s; it is damaged after %jd frames", failure->message,
                     (intmax_t)self->frames_in_pass);
    else if (!failure->status && !self->frames_in_pass)
        fv_error_set(failure, FV_ERR_FORMAT, "%s: it holds no frame that can be read",
                     self->uri->name);
    else if (!failure->status)
        fv_audit_verdict(self->decoding.audit, self->uri, duration_of(self), failure);
}

static fv_status give_failure(const video *self, fv_error *err)
{
    return fv_fail(err, self->failure.status, "%s", self->failure.message);
}

static fv_status end_pass(video *self, fv_error *err)
{
    look_for_damage(self);
    fv_decoding_stop(&self->decoding);
    self->has_ended = !self->passes_left || !self->frames_in_pass;
    self->passes_left -= self->passes_left > 0;
    return self->failure.status ? give_failure(self, err) : FV_ERR_TIMEOUT;
}

static fv_status lose(video *self, fv_error *err)
{
    fv_decoding_stop(&self->decoding);
    if (!self->failure.status)
        fv_error_set(&self->failure, FV_ERR_IO, "%s: the stream ended", self->uri->name);
    if ((self->has_ended = self->is_hopeless))
        return give_failure(self, err);
    if (!self->attempts++) {
        fv_host->log(FV_LOG_WARNING, "%s; trying again every second", self->failure.message);
        /* The next connection's threads get other heaps, and these would keep what was freed. */
        malloc_trim(0);
    }
    self->reader.state.is_away = true;
    self->due = fv_now() + RETRY_SECONDS;
    return FV_ERR_TIMEOUT;
}

static fv_status read_frame(fv_reader *reader, fv_sample *out, fv_error *err)
{
    video *self = (video *)reader;
    out->frame = self->frames;
    if (self->has_ended)
        return FV_ERR_END;
    if (!self->decoding.pipeline && is_live(self) && fv_now() < self->due) {
        g_usleep(GST_TIME_AS_USECONDS(POLL_TIME));
        return FV_ERR_TIMEOUT;
    }
    g_autoptr(GstSample) sample = g_steal_pointer(&self->first);
    fv_status status = FV_OK;
    if (!self->decoding.pipeline)
        status = build(self, &self->failure);
    if (status == FV_OK && !sample && pull(self, &sample) == FV_ERR_TIMEOUT)
        return FV_ERR_TIMEOUT;
    if (sample)
        return accept_frame(self, sample, out, err);
    return is_live(self) ? lose(self, err) : end_pass(self, err);
}

static void close_video(fv_reader *reader)
{
    video *self = (video *)reader;
    g_clear_pointer(&self->first, gst_sample_unref);
    fv_decoding_stop(&self->decoding);
    g_free(self);
}

/* A pipe cannot be read twice. */
static bool is_mp4_file(video *self)
{
    g_mutex_lock(&self->decoding.lock);
    const bool is_mp4 = self->decoding.is_mp4;
    g_mutex_unlock(&self->decoding.lock);
    return is_mp4 && g_file_test(self->uri->path, G_FILE_TEST_IS_REGULAR);
}

/* A file or a camera shows its faults now. The others start with the first read. */
static fv_status start(video *self, fv_error *err)
{
    FV_TRY(build(self, err));
    if (self->uri->kind != FV_URI_VIDEO && self->uri->kind != FV_URI_CAMERA)
        return fv_set_state(self->decoding.pipeline, GST_STATE_READY, self->uri->name, err);

    while (pull(self, &self->first) == FV_ERR_TIMEOUT)
        continue;
    if (!self->first && !self->needs_second_try && is_mp4_file(self)) {
        self->needs_second_try = true;
        fv_decoding_stop(&self->decoding);
        return start(self, err);
    }
    GstVideoInfo info;
    if (!self->first || !follow_caps(self, self->first, &info)) {
        look_for_damage(self);
        return give_failure(self, err);
    }
    fv_source_state *state = &self->reader.state;
    if (!state->is_live)
        state->length = llround(duration_of(self) * state->rate) * ((int64_t)self->passes_left + 1);
    return FV_OK;
}

fv_status fv_gst_open_reader(const fv_uri *uri, const fv_stream_options *options, fv_reader **out,
                             fv_error *err)
{
    video *self = g_new(video, 1);
    *self = (video){
        .reader = {read_frame, close_video, {.is_live = uri->kind != FV_URI_VIDEO}},
        .uri = uri,
        .options = *options,
        .passes_left = options->loop,
    };
    self->reader.state.is_away = uri->kind == FV_URI_NETWORK;
    const fv_status status = start(self, err);
    if (status == FV_OK)
        *out = &self->reader;
    else
        close_video(&self->reader);
    return status;
}
