/* The first elements of each kind of source. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "codecs.h"

#define MOST_LATENESS (200 * GST_MSECOND)

typedef struct mode {
    int width, height, rate[2];
} mode;

static mode wanted_mode(const fv_stream_options *options)
{
    const int width = options->width, height = options->height;
    mode wanted = {width    ? width
                   : height ? height * 16 / 9
                            : 1280,
                   height  ? height
                   : width ? MAX(width * 9 / 16, 1)
                           : 720};
    gst_util_double_to_fraction(options->rate > 0 ? options->rate : 30, &wanted.rate[0],
                                &wanted.rate[1]);
    return wanted;
}

static GstCaps *caps_of(const char *kind, mode wanted)
{
    GstCaps *caps = gst_caps_from_string(kind);
    fv_caps_set_size(caps, wanted.width, wanted.height);
    gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, wanted.rate[0], wanted.rate[1], NULL);
    return caps;
}

/* Fixes `offer` as near to `wanted` as it goes, and says how far off that is. */
static double approach(GstStructure *offer, mode wanted)
{
    mode got = {0};
    gst_structure_fixate_field_nearest_int(offer, "width", wanted.width);
    gst_structure_fixate_field_nearest_int(offer, "height", wanted.height);
    gst_structure_fixate_field_nearest_fraction(offer, "framerate", wanted.rate[0], wanted.rate[1]);
    if (!gst_structure_get(offer, "width", G_TYPE_INT, &got.width, "height", G_TYPE_INT,
                           &got.height, "framerate", GST_TYPE_FRACTION, &got.rate[0], &got.rate[1],
                           NULL))
        return INFINITY;
    const double speed = (double)got.rate[0] * wanted.rate[1] / got.rate[1] / wanted.rate[0];
    /* USB cameras offer large raw frames only at a crawl, and JPEG is then the better choice. */
    const double decoding = gst_structure_has_name(offer, "video/x-raw") ? 0 : 0.01;
    return fabs(log((double)got.width / wanted.width)) +
           fabs(log((double)got.height / wanted.height)) + fabs(log(fmax(speed, 0.01))) + decoding;
}

static bool is_usable(const GstStructure *offer, const char *codec)
{
    const char *type = gst_structure_get_name(offer);
    return codec ? strcmp(type, fv_codec_named(codec)->media_type) == 0
                 : strcmp(type, "video/x-bayer") != 0;
}

/* The camera's mode that is nearest to the options, or NULL. */
static GstCaps *choose_mode(GstElement *camera, const fv_stream_options *options)
{
    g_autoptr(GstPad) pad = gst_element_get_static_pad(camera, "src");
    g_autoptr(GstCaps) offers = gst_pad_query_caps(pad, NULL);
    GstCaps *best = NULL;
    double least = INFINITY;
    for (unsigned i = 0; i < gst_caps_get_size(offers); i++) {
        g_autoptr(GstCaps) offer = gst_caps_copy_nth(offers, i);
        GstStructure *fields = gst_caps_get_structure(offer, 0);
        const double distance = approach(fields, wanted_mode(options));
        if (distance < least && is_usable(fields, options->codec)) {
            least = distance;
            gst_caps_replace(&best, offer);
        }
    }
    return best;
}

static bool is_readable(fv_chain *chain, const char *path)
{
    if (access(path, R_OK) != 0)
        fv_error_set(&chain->failure, FV_ERR_IO, "cannot open it: %s", strerror(errno));
    return !chain->failure.status;
}

static void add_v4l2(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options)
{
    GstElement *camera = is_readable(chain, uri->path)
                             ? fv_chain_add(chain, "v4l2src", "device", uri->path, NULL)
                             : NULL;
    /* Only an open camera lists its modes. If it does not open, the pipeline will say why. */
    if (!camera || gst_element_set_state(camera, GST_STATE_READY) == GST_STATE_CHANGE_FAILURE)
        return;
    GstCaps *chosen = choose_mode(camera, options);
    gst_element_set_state(camera, GST_STATE_NULL);
    if (chosen)
        fv_chain_filter(chain, chosen);
    else
        fv_error_set(&chain->failure, FV_ERR_UNSUPPORTED, "the camera offers no %s video",
                     options->codec ? options->codec : "usable");
}

static void add_csi(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options)
{
    guint64 sensor = 0;
    if (!g_ascii_string_to_unsigned(uri->path, 10, 0, 255, &sensor, NULL))
        fv_error_set(&chain->failure, FV_ERR_ARGUMENT, "a CSI camera has a number up to 255");
    fv_chain_add(chain, "nvarguscamerasrc", "sensor-id", (int)sensor, NULL);
    fv_chain_filter(chain, caps_of("video/x-raw(memory:NVMM),format=NV12", wanted_mode(options)));
    fv_chain_add(chain, "nvvidconv", NULL, NULL);
    fv_chain_filter(chain, gst_caps_new_empty_simple("video/x-raw"));
}

/* A pattern that was held up would make up for every frame. A camera goes on from the present. */
static GstPadProbeReturn keep_to_clock(GstPad *pad, GstPadProbeInfo *info, gpointer pattern)
{
    (void)pad;
    g_autoptr(GstClock) clock = gst_element_get_clock(pattern);
    const GstBuffer *frame = info->data;
    if (!clock)
        return GST_PAD_PROBE_OK;
    const GstClockTimeDiff late =
        GST_CLOCK_DIFF(gst_element_get_base_time(pattern) + frame->pts, gst_clock_get_time(clock));
    if (late > (GstClockTimeDiff)MOST_LATENESS) {
        gint64 offset = 0;
        g_object_get(pattern, "timestamp-offset", &offset, NULL);
        g_object_set(pattern, "timestamp-offset", offset + late, NULL);
    }
    return GST_PAD_PROBE_OK;
}

static void add_pattern(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options)
{
    GstElement *pattern =
        fv_chain_add(chain, "videotestsrc", "is-live", TRUE, "horizontal-speed", 4, NULL);
    if (!pattern)
        return;
    gst_pad_add_probe(GST_BASE_SRC_PAD(pattern), GST_PAD_PROBE_TYPE_BUFFER, keep_to_clock, pattern,
                      NULL);
    if (*uri->path) {
        const GParamSpec *choices =
            g_object_class_find_property(G_OBJECT_GET_CLASS(pattern), "pattern");
        const GEnumValue *chosen =
            g_enum_get_value_by_nick(G_PARAM_SPEC_ENUM(choices)->enum_class, uri->path);
        if (chosen)
            g_object_set(pattern, "pattern", chosen->value, NULL);
        else
            fv_error_set(&chain->failure, FV_ERR_ARGUMENT,
                         "unknown pattern; try smpte, ball, snow or black");
    }
    fv_chain_filter(chain, caps_of("video/x-raw,format=I420", wanted_mode(options)));
}

/* An MP4's index comes in one piece, and starts with a header that has the length of the whole. */
static GstPadProbeReturn hide_length(GstPad *pad, GstPadProbeInfo *info, gpointer user)
{
    (void)pad, (void)user;
    if (gst_buffer_get_size(info->data) < 48 || gst_buffer_memcmp(info->data, 4, "moov", 4) != 0 ||
        gst_buffer_memcmp(info->data, 12, "mvhd", 4) != 0)
        return GST_PAD_PROBE_OK;
    const bool is_wide = gst_buffer_memcmp(info->data, 16, "\1", 1) == 0;
    info->data = gst_buffer_make_writable(info->data);
    gst_buffer_memset(info->data, is_wide ? 40 : 32, 0, is_wide ? 8 : 4);
    return GST_PAD_PROBE_OK;
}

/*
 * qtdemux takes a track that lasts under a fifth of its file for a preview, and leaves it out. That
 * may be the only video, if it starts late or its sound goes on. It keeps all in a file of no
 * length.
 */
static void add_file(fv_chain *chain, const fv_uri *uri, bool keeps_short_tracks)
{
    GstElement *file = is_readable(chain, uri->path)
                           ? fv_chain_add(chain, "filesrc", "location", uri->path, NULL)
                           : NULL;
    if (file && keeps_short_tracks)
        gst_pad_add_probe(GST_BASE_SRC_PAD(file), GST_PAD_PROBE_TYPE_BUFFER, hide_length, NULL,
                          NULL);
}

static gboolean select_video(GstElement *source, guint number, GstCaps *caps, gpointer user)
{
    (void)source, (void)number, (void)user;
    const char *media = gst_structure_get_string(gst_caps_get_structure(caps, 0), "media");
    return g_strcmp0(media, "video") == 0;
}

static char *unescape(const char *text)
{
    char *plain = g_uri_unescape_string(text, NULL);
    return plain ? plain : g_strdup(text);
}

static void add_rtsp(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options,
                     int attempt)
{
    if (!*uri->host)
        fv_error_set(&chain->failure, FV_ERR_ARGUMENT, "it names no host");
    /* The login goes apart, so that GStreamer has no URI with a password to print. */
    g_autofree char *location = fv_location_of(uri);
    const guint64 timeout_us = 3 * G_USEC_PER_SEC;
    GstElement *source =
        fv_chain_add(chain, "rtspsrc", "location", location, "latency", options->latency_ms,
                     "timeout", timeout_us, "tcp-timeout", timeout_us, NULL);
    if (!source)
        return;
    /* TCP loses nothing and passes firewalls. Every other try allows UDP, for cameras without. */
    if (attempt % 2 == 0)
        gst_util_set_object_arg(G_OBJECT(source), "protocols", "tcp");
    g_auto(GStrv) login = g_strsplit(uri->login, ":", 2);
    if (login[0]) {
        g_autofree char *user = unescape(login[0]);
        g_autofree char *password = unescape(login[1] ? login[1] : "");
        g_object_set(source, "user-id", user, "user-pw", password, NULL);
    }
    g_signal_connect(source, "select-stream", G_CALLBACK(select_video), NULL);
}

static void add_rtp(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options)
{
    if (!uri->port || !options->codec || strcmp(options->codec, "raw") == 0) {
        fv_error_set(&chain->failure, FV_ERR_ARGUMENT,
                     "RTP needs a port and a codec other than raw, as in rtp://@:5000 "
                     "--input-codec h264");
        return;
    }
    g_autoptr(GstCaps) caps = gst_caps_new_simple(
        "application/x-rtp", "media", G_TYPE_STRING, "video", "clock-rate", G_TYPE_INT, 90000,
        "encoding-name", G_TYPE_STRING, fv_codec_named(options->codec)->rtp_name, NULL);
    fv_chain_add(chain, "udpsrc", "address", *uri->host ? uri->host : "127.0.0.1", "port",
                 uri->port, "caps", caps, NULL);
    fv_chain_add(chain, "rtpjitterbuffer", "latency", options->latency_ms, NULL);
}

void fv_chain_input(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options,
                    int attempt)
{
    if (uri->kind == FV_URI_VIDEO) {
        add_file(chain, uri, attempt > 0);
    } else if (uri->kind == FV_URI_PATTERN) {
        add_pattern(chain, uri, options);
    } else if (strcmp(uri->scheme, "v4l2") == 0) {
        add_v4l2(chain, uri, options);
    } else if (strcmp(uri->scheme, "csi") == 0) {
        add_csi(chain, uri, options);
    } else if (g_str_has_prefix(uri->scheme, "rtsp")) {
        add_rtsp(chain, uri, options, attempt);
    } else if (strcmp(uri->scheme, "rtp") == 0) {
        add_rtp(chain, uri, options);
    } else {
        fv_error_set(&chain->failure, FV_ERR_ARGUMENT, "it can be an output, but not an input");
    }
}
