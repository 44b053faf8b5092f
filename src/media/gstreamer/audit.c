#include "audit.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SLACK_SECONDS 0.5
/* A packet this near to a frame is part of it, as VP8's hidden frames are. */
#define SAME_TIME (2 * GST_MSECOND)
#define MOST_PENDING 4096

struct fv_audit {
    GMutex lock;
    bool has_video, has_tracks;
    GstClockTime end;      /* of the latest packet or frame, in any track */
    GstClockTime previous; /* the last frame's time, or none */
    GstClockTime longest;  /* gap between frames; the last may well stay that long */
    GArray *pending;       /* the times of video packets whose frames are still to come */
    int64_t lost;
};

fv_audit *fv_audit_create(void)
{
    fv_audit *self = g_new(fv_audit, 1);
    *self = (fv_audit){.previous = GST_CLOCK_TIME_NONE,
                       .pending = g_array_new(FALSE, FALSE, sizeof(GstClockTime))};
    g_mutex_init(&self->lock);
    return self;
}

void fv_audit_destroy(fv_audit *self)
{
    g_array_unref(self->pending);
    g_mutex_clear(&self->lock);
    g_free(self);
}

/* When `time` comes in the file as a whole, where an MP4's edit list may have put a track later. */
static GstClockTime time_in_file(GstPad *track, GstClockTime time)
{
    g_autoptr(GstEvent) event =
        track ? gst_pad_get_sticky_event(track, GST_EVENT_SEGMENT, 0) : NULL;
    const GstSegment *segment = NULL;
    if (event)
        gst_event_parse_segment(event, &segment);
    if (!segment || segment->format != GST_FORMAT_TIME || segment->time <= segment->start)
        return time;
    return time + segment->time - segment->start;
}

/* `track` is NULL for a decoded frame. */
static void note(fv_audit *self, GstPad *track, const GstBuffer *buffer, bool awaits_frame)
{
    const GstClockTime time = GST_BUFFER_PTS_IS_VALID(buffer) ? buffer->pts : buffer->dts;
    const GstClockTime length = GST_BUFFER_DURATION_IS_VALID(buffer) ? buffer->duration : 0;
    const GstClockTime end = GST_CLOCK_TIME_IS_VALID(time) ? time_in_file(track, time) + length : 0;
    g_mutex_lock(&self->lock);
    self->end = MAX(self->end, end);
    if (awaits_frame && GST_BUFFER_PTS_IS_VALID(buffer) && self->pending->len < MOST_PENDING)
        g_array_append_val(self->pending, time);
    g_mutex_unlock(&self->lock);
}

static GstPadProbeReturn note_video(GstPad *pad, GstPadProbeInfo *info, gpointer self)
{
    note(self, pad, GST_PAD_PROBE_INFO_BUFFER(info), true);
    return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn note_other(GstPad *pad, GstPadProbeInfo *info, gpointer self)
{
    note(self, pad, GST_PAD_PROBE_INFO_BUFFER(info), false);
    return GST_PAD_PROBE_OK;
}

void fv_audit_watch(fv_audit *self, GstPad *track, bool is_video)
{
    g_mutex_lock(&self->lock);
    const bool is_first = is_video && !self->has_video;
    self->has_video |= is_video;
    self->has_tracks = true;
    g_mutex_unlock(&self->lock);
    gst_pad_add_probe(track, GST_PAD_PROBE_TYPE_BUFFER, is_first ? note_video : note_other, self,
                      NULL);
}

/* A packet is lost if its time lies between two frames. Each field of a frame may have one. */
void fv_audit_frame(fv_audit *self, const GstBuffer *frame, bool is_interlaced)
{
    note(self, NULL, frame, false);
    if (!GST_BUFFER_PTS_IS_VALID(frame))
        return;
    g_mutex_lock(&self->lock);
    const bool follows = GST_CLOCK_TIME_IS_VALID(self->previous) && frame->pts > self->previous;
    for (unsigned i = self->pending->len; i-- > 0;) {
        const GstClockTime time = g_array_index(self->pending, GstClockTime, i);
        self->lost += follows && !is_interlaced && time > self->previous + SAME_TIME &&
                      time + SAME_TIME < frame->pts;
        if (time <= frame->pts)
            g_array_remove_index_fast(self->pending, i);
    }
    self->lost += GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_CORRUPTED);
    if (follows)
        self->longest = MAX(self->longest, frame->pts - self->previous);
    self->previous = frame->pts;
    g_mutex_unlock(&self->lock);
}

void fv_audit_warning(fv_audit *self, GstMessage *warning)
{
    g_autoptr(GError) error = NULL;
    gst_message_parse_warning(warning, &error, NULL);
    g_mutex_lock(&self->lock);
    self->lost += g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_DECODE);
    g_mutex_unlock(&self->lock);
}

/* The AVI demuxer shortens the duration to what it finds, but the file begins with its size. */
static bool is_cut_avi(const char *path)
{
    struct stat info;
    uint8_t head[8];
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    const bool is_avi = fread(head, sizeof head, 1, file) == 1 && memcmp(head, "RIFF", 4) == 0;
    fclose(file);
    /* One that was written to a pipe has all ones there. */
    const uint32_t size = is_avi ? GST_READ_UINT32_LE(head + 4) : 0;
    return size != UINT32_MAX && size > info.st_size;
}

fv_status fv_audit_verdict(fv_audit *self, const fv_uri *uri, double duration, fv_error *err)
{
    g_mutex_lock(&self->lock);
    const double end = (double)self->end / GST_SECOND;
    /* A bare stream's duration is a guess from its size. */
    const bool is_short =
        self->has_tracks && end + SLACK_SECONDS + (double)self->longest / GST_SECOND < duration;
    const intmax_t lost = self->lost;
    g_mutex_unlock(&self->lock);

    if (is_short || is_cut_avi(uri->path))
        return fv_fail(err, FV_ERR_FORMAT, "%s is damaged: it breaks off at %.1f s", uri->name,
                       end);
    if (lost)
        return fv_fail(err, FV_ERR_FORMAT, "%s is damaged: %jd of its frames did not decode whole",
                       uri->name, lost);
    return FV_OK;
}
