/* Video files. They are written so that one that is cut off at any time still plays. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "image/image.h"
#include "writer.h"

#define FRAGMENT_MS 500
#define SYNC_SECONDS 2.0

typedef struct recording {
    fv_writer writer;
    char *path;
    int file;
    bool is_new; /* no file had the name before */
    int64_t frames;
    double origin, last_time; /* of the samples, and in the file */
    double last_sync;
} recording;

typedef struct container {
    const char *extensions; /* each between spaces */
    const char *muxer;      /* NULL for a bare stream */
    const char *codec;      /* by default; a bare stream has no other */
} container;

static const container containers[] = {
    {" mp4 m4v ", "mp4mux", "h264"},   {" mov qt ", "qtmux", "h264"},
    {" mkv ", "matroskamux", "h264"},  {" webm ", "webmmux", "vp8"},
    {" avi ", "avimux", "h264"},       {" flv ", "flvmux", "h264"},
    {" ts mts ", "mpegtsmux", "h264"}, {" h264 264 ", NULL, "h264"},
    {" h265 265 hevc ", NULL, "h265"}, {" mjpg mjpeg ", NULL, "mjpeg"},
};

static const container *container_of(const char *path)
{
    g_autofree char *extension = g_ascii_strdown(strrchr(path, '.') + 1, -1);
    g_autofree char *word = g_strconcat(" ", extension, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(containers); i++)
        if (strstr(containers[i].extensions, word))
            return &containers[i];
    return NULL;
}

static void sync_and_close(GstElement *pipeline, gpointer file)
{
    (void)pipeline;
    fdatasync(GPOINTER_TO_INT(file));
    close(GPOINTER_TO_INT(file));
}

/* So that a loss of power costs seconds. An SD card can be slow, so another thread waits. */
static void sync_now_and_then(recording *self)
{
    if (fv_now() < self->last_sync + SYNC_SECONDS)
        return;
    self->last_sync = fv_now();
    const int copy = fcntl(self->file, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        gst_element_call_async(self->writer.pipeline, sync_and_close, GINT_TO_POINTER(copy), NULL);
}

/* The file starts at 0 and keeps the gaps between frames. A time that runs back follows on. */
static GstClockTime next_time(recording *self, const fv_sample *sample)
{
    const double year = 3e7, gap = sample->time - self->origin - self->last_time;
    if (self->frames && sample->has_time && gap > 1e-4 && gap < year) {
        self->last_time += gap;
    } else {
        self->last_time += self->frames ? 1 / self->writer.inlet.rate : 0;
        self->origin = sample->time - self->last_time;
    }
    self->frames++;
    return (GstClockTime)llround(self->last_time * GST_SECOND);
}

static fv_status refuse(const recording *self, fv_error *err)
{
    return fv_fail(err, FV_ERR_IO, "cannot write %s: %s", self->path, strerror(errno));
}

static fv_status record(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    recording *self = (recording *)sink;
    /* An older file lasts until there is something to put in its place. A pipe cannot be cut. */
    if (!self->frames) {
        if (ftruncate(self->file, 0) != 0 && errno != EINVAL)
            return refuse(self, err);
        FV_TRY(fv_set_state(self->writer.pipeline, GST_STATE_PLAYING, self->path, err));
    }
    sync_now_and_then(self);
    return fv_writer_push(&self->writer, &sample->image->frame, next_time(self, sample), err);
}

static fv_status finish(fv_sink *sink, fv_error *err)
{
    recording *self = (recording *)sink;
    fv_status status = fv_writer_drain(&self->writer, 60 * GST_SECOND, err);
    fv_writer_free(&self->writer);
    if (self->file >= 0 && close(self->file) != 0 && status == FV_OK)
        status = refuse(self, err);
    if (self->is_new && !self->frames)
        unlink(self->path);
    g_free(self->path);
    g_free(self);
    return status;
}

static fv_status open_file(recording *self, fv_error *err)
{
    g_autofree char *folder = g_path_get_dirname(self->path);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return refuse(self, err);
    self->file = open(self->path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    self->is_new = self->file >= 0;
    if (!self->is_new && errno == EEXIST)
        self->file = open(self->path, O_WRONLY | O_CLOEXEC | O_CREAT, 0666); /* a link may dangle */
    return self->file < 0 ? refuse(self, err) : FV_OK;
}

/* These would fail only at the first frame, when an older file is already gone. */
static bool fails_once_linked(const char *muxer, const char *codec)
{
    guint major, minor, micro, nano;
    gst_version(&major, &minor, &micro, &nano);
    const bool is_mov = strcmp(muxer, "qtmux") == 0;
    if (strcmp(codec, "vp9") == 0)
        return (is_mov || strcmp(muxer, "mp4mux") == 0) && major == 1 && minor == 22;
    return is_mov && strcmp(codec, "raw") == 0;
}

static void add_container(fv_chain *chain, const container *kind, const char *codec)
{
    if (!kind->muxer && g_str_has_prefix(codec, "h26"))
        fv_chain_filter(chain,
                        gst_caps_new_simple(fv_codec_named(codec)->media_type, "stream-format",
                                            G_TYPE_STRING, "byte-stream", NULL));
    if (!kind->muxer || chain->failure.status)
        return;
    GstElement *muxer = fv_chain_add(chain, kind->muxer, NULL, NULL);
    if (muxer ? fails_once_linked(kind->muxer, codec) : fv_has_element(kind->muxer))
        fv_error_set(&chain->failure, FV_ERR_UNSUPPORTED,
                     "this kind of file cannot hold %s; it takes %s, and .mkv takes any codec",
                     codec, kind->codec);
    /* A plain MP4 gets its index last, and is worthless without. Fragments each carry their own. */
    if (muxer && g_object_class_find_property(G_OBJECT_GET_CLASS(muxer), "fragment-duration"))
        g_object_set(muxer, "fragment-duration", FRAGMENT_MS, "trak-timescale", 90000, NULL);
}

fv_status fv_gst_open_recording(const fv_uri *uri, const fv_stream_options *given, fv_sink **out,
                                fv_error *err)
{
    static const fv_sink_ops ops = {.write = record, .close = finish};
    const container *kind = container_of(uri->path);
    if (!kind)
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "%s: video is written as mp4, mov, mkv, webm, avi, flv, ts, h264, h265 or "
                       "mjpeg",
                       uri->name);
    fv_stream_options options = *given;
    if (!options.codec)
        options.codec = kind->codec;
    if (!kind->muxer && strcmp(options.codec, kind->codec) != 0)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s cannot hold %s", uri->name, options.codec);

    recording *self = g_new(recording, 1);
    *self = (recording){.writer.sink.ops = &ops, .path = g_strdup(uri->path), .file = -1};
    *out = &self->writer.sink;
    FV_TRY(open_file(self, err));
    fv_chain chain = fv_writer_begin(&self->writer, uri, &options, false);
    fv_chain_encode(&chain, &options);
    add_container(&chain, kind, options.codec);
    fv_chain_add(&chain, "fdsink", "fd", self->file, "sync", FALSE, NULL);
    return fv_chain_status(&chain, uri->name, err);
}
