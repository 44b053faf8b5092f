#include "decoding.h"

#include <string.h>

#include "codecs.h"

/* decodebin's own, which it does not export. */
enum {
    AUTOPLUG_TRY,
    AUTOPLUG_EXPOSE,
    AUTOPLUG_SKIP,
};

static const char *type_of(const GstCaps *caps)
{
    return caps && gst_caps_get_size(caps) ? gst_structure_get_name(gst_caps_get_structure(caps, 0))
                                           : "";
}

static bool is_video(const char *type)
{
    return g_str_has_prefix(type, "video/") || g_str_has_prefix(type, "image/");
}

static void watch_track(GstElement *demuxer, GstPad *pad, fv_audit *audit)
{
    (void)demuxer;
    g_autoptr(GstCaps) caps = gst_pad_query_caps(pad, NULL);
    fv_audit_watch(audit, pad, is_video(type_of(caps)));
}

static void watch_demuxer(GstBin *decoder, GstElement *element, fv_audit *audit)
{
    (void)decoder;
    GstElementFactory *factory = gst_element_get_factory(element);
    if (factory && gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DEMUXER))
        g_signal_connect(element, "pad-added", G_CALLBACK(watch_track), audit);
}

static void refuse(fv_decoding *self, const fv_error *reason)
{
    g_mutex_lock(&self->lock);
    self->refusal = *reason;
    g_mutex_unlock(&self->lock);
}

/* A header of a few bytes could have a decoder ask for gigabytes. */
static bool admits_size(fv_decoding *self, const GstCaps *caps)
{
    int width = 0, height = 0;
    fv_error reason;
    if (!is_video(type_of(caps)) ||
        !gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width, "height",
                           G_TYPE_INT, &height, NULL) ||
        fv_host->check_size(width, height, &reason) == FV_OK)
        return true;
    refuse(self, &reason);
    return false;
}

/* Sound and subtitles are left as they are, so their codecs need not be there. */
static gboolean is_worth_decoding(GstElement *decoder, GstPad *pad, GstCaps *caps,
                                  fv_decoding *self)
{
    (void)decoder, (void)pad;
    const char *type = type_of(caps);
    return !g_str_has_prefix(type, "audio/") && !g_str_has_prefix(type, "text/") &&
           !g_str_has_prefix(type, "sub") && admits_size(self, caps);
}

static int select_element(GstElement *decoder, GstPad *pad, GstCaps *caps,
                          GstElementFactory *factory, fv_decoding *self)
{
    (void)decoder, (void)pad, (void)caps;
    g_mutex_lock(&self->lock);
    self->is_mp4 |= strcmp(GST_OBJECT_NAME(factory), "qtdemux") == 0;
    g_mutex_unlock(&self->lock);
    if (!gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER))
        return AUTOPLUG_TRY;
    if (!fv_coder_allows(self->coder, factory))
        return AUTOPLUG_SKIP;
    fv_host->log(FV_LOG_DEBUG, "decoding with %s", GST_OBJECT_NAME(factory));
    return AUTOPLUG_TRY;
}

static void note_missing(GstElement *decoder, GstPad *pad, GstCaps *caps, fv_decoding *self)
{
    (void)decoder, (void)pad;
    const char *type = type_of(caps);
    if (!is_video(type) && strcmp(type, "application/x-rtp") != 0)
        return;
    fv_error reason;
    fv_explain_missing(caps, self->coder, &reason);
    refuse(self, &reason);
}

/*
 * A stream that names no matrix is BT.601, as in FFmpeg and OpenCV. GStreamer would guess from its
 * size, and forget that it has the full range, as the video of many cameras does.
 */
static GstPadProbeReturn complete_colours(GstPad *pad, GstPadProbeInfo *info, gpointer user)
{
    (void)pad, (void)user;
    GstEvent *event = info->data;
    if (event->type != GST_EVENT_CAPS)
        return GST_PAD_PROBE_OK;
    GstCaps *given = NULL;
    gst_event_parse_caps(event, &given);
    GstVideoInfo video;
    if (!gst_video_info_from_caps(&video, given) || GST_VIDEO_INFO_IS_RGB(&video))
        return GST_PAD_PROBE_OK;

    GstVideoColorimetry colours = {0};
    const char *stated = gst_structure_get_string(gst_caps_get_structure(given, 0), "colorimetry");
    if (stated)
        gst_video_colorimetry_from_string(&colours, stated);
    /* Any matrix fits grey, and videoconvert changes the range only along with the matrix. */
    if (GST_VIDEO_INFO_IS_GRAY(&video))
        colours.matrix = GST_VIDEO_COLOR_MATRIX_FCC;
    else if (!colours.matrix)
        colours.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
    if (!colours.range)
        colours.range = video.colorimetry.range;
    g_autofree char *complete = gst_video_colorimetry_to_string(&colours);
    g_autoptr(GstCaps) caps = gst_caps_copy(given);
    gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, complete, NULL);
    info->data = gst_event_new_caps(caps);
    gst_event_unref(event);
    return GST_PAD_PROBE_OK;
}

static void link_video(fv_decoding *self, GstPad *pad, const GstCaps *caps)
{
    fv_chain chain = {GST_BIN(self->pipeline)};
    /* Jetson's decoders write to their own kind of memory, which only this element reads. */
    const bool is_nvmm = gst_caps_features_contains(gst_caps_get_features(caps, 0), "memory:NVMM");
    GstElement *bridge = is_nvmm ? fv_chain_add(&chain, "nvvidconv", NULL, NULL) : NULL;
    if (bridge) {
        g_autoptr(GstCaps) plain = gst_caps_new_empty_simple("video/x-raw");
        gst_element_link_filtered(bridge, self->converter, plain);
        gst_element_sync_state_with_parent(bridge);
    }
    g_autoptr(GstPad) inlet = gst_element_get_static_pad(bridge ? bridge : self->converter, "sink");
    if (!bridge)
        gst_pad_add_probe(inlet, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, complete_colours, NULL, NULL);
    gst_pad_link(pad, inlet);
}

static void take_track(GstElement *decoder, GstPad *pad, fv_decoding *self)
{
    (void)decoder;
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    if (!caps)
        caps = gst_pad_query_caps(pad, NULL);
    if (strcmp(type_of(caps), "video/x-raw") != 0 || !admits_size(self, caps))
        return;
    g_mutex_lock(&self->lock);
    const bool is_first_video = !self->has_video;
    self->has_video = true;
    g_mutex_unlock(&self->lock);
    if (is_first_video)
        link_video(self, pad, caps);
}

/* Without this, a file of sound alone would wait for ever for its first frame. */
static void check_tracks(GstElement *decoder, fv_decoding *self)
{
    g_mutex_lock(&self->lock);
    const bool has_video = self->has_video;
    g_mutex_unlock(&self->lock);
    if (!has_video)
        GST_ELEMENT_ERROR(decoder, STREAM, WRONG_TYPE, ("it holds no video"), (NULL));
}

static void link_late_pad(GstElement *source, GstPad *pad, GstElement *next)
{
    (void)source;
    g_autoptr(GstPad) inlet = gst_element_get_static_pad(next, "sink");
    gst_pad_link(pad, inlet);
}

static void add_backlog(fv_decoding *self, fv_chain *chain)
{
    /* An RTSP source gets its pads only once it has connected. */
    GstElement *source = chain->last;
    const bool has_late_pads = source && source->numsrcpads == 0;
    if (has_late_pads)
        chain->last = NULL;
    fv_chain_backlog(chain, &self->backlog);
    if (has_late_pads && self->backlog.queue)
        g_signal_connect(source, "pad-added", G_CALLBACK(link_late_pad), self->backlog.queue);
}

static void add_decoder(fv_decoding *self, fv_chain *chain)
{
    GstElement *decoder = fv_chain_add(chain, "decodebin", NULL, NULL);
    chain->last = NULL;
    if (!decoder)
        return;
    if (self->backlog.queue)
        fv_backlog_guard(&self->backlog, decoder);
    if (self->audit)
        g_signal_connect(decoder, "element-added", G_CALLBACK(watch_demuxer), self->audit);
    g_signal_connect(decoder, "autoplug-continue", G_CALLBACK(is_worth_decoding), self);
    g_signal_connect(decoder, "autoplug-select", G_CALLBACK(select_element), self);
    g_signal_connect(decoder, "unknown-type", G_CALLBACK(note_missing), self);
    g_signal_connect(decoder, "pad-added", G_CALLBACK(take_track), self);
    g_signal_connect(decoder, "no-more-pads", G_CALLBACK(check_tracks), self);
}

/*
 * decodebin starts a demuxer's thread, and until it has unlocked that element's state it discards
 * its errors. One that came so soon, as from a cut MP4, would leave a pipeline that neither plays
 * nor fails. So each new thread waits here; not for ever, as decodebin may give the element up.
 */
static GstBusSyncReply hold_new_thread(GstBus *bus, GstMessage *message, gpointer user)
{
    (void)bus, (void)user;
    if (message->type != GST_MESSAGE_STREAM_STATUS)
        return GST_BUS_PASS;
    GstStreamStatusType type;
    GstElement *owner = NULL;
    gst_message_parse_stream_status(message, &type, &owner);
    const gint64 deadline = g_get_monotonic_time() + 2 * G_TIME_SPAN_SECOND;
    while (type == GST_STREAM_STATUS_TYPE_ENTER && gst_element_is_locked_state(owner) &&
           g_get_monotonic_time() < deadline)
        g_usleep(200);
    return GST_BUS_PASS;
}

fv_status fv_decoding_build(fv_decoding *self, const fv_uri *uri, const fv_stream_options *options,
                            int attempt, fv_error *err)
{
    *self = (fv_decoding){.pipeline = gst_object_ref_sink(gst_pipeline_new(NULL)),
                          .coder = options->coder,
                          .audit = uri->kind == FV_URI_VIDEO ? fv_audit_create() : NULL};
    g_mutex_init(&self->lock);
    if (uri->kind == FV_URI_VIDEO)
        gst_bus_set_sync_handler(GST_ELEMENT_BUS(self->pipeline), hold_new_thread, NULL, NULL);
    fv_chain chain = {GST_BIN(self->pipeline)};
    fv_chain_input(&chain, uri, options, attempt);
    if (uri->kind == FV_URI_NETWORK)
        add_backlog(self, &chain);
    add_decoder(self, &chain);

    /* Each of these passes frames through untouched unless it has work to do. */
    self->converter = fv_chain_add(&chain, "videoconvert", NULL, NULL);
    /* Phones store frames as the sensor saw them, and say in a tag which way is up. */
    fv_chain_flip(&chain, uri->kind == FV_URI_VIDEO ? "automatic" : NULL);
    fv_chain_flip(&chain, options->flip);
    fv_chain_add(&chain, "videoscale", "add-borders", FALSE, NULL);
    GstCaps *caps = gst_caps_from_string("video/x-raw,format={I420,NV12}");
    fv_caps_set_size(caps, options->width, options->height);
    fv_chain_filter(&chain, caps);
    self->outlet = (GstAppSink *)fv_chain_add(&chain, "appsink", "sync", FALSE, "max-buffers", 1,
                                              "enable-last-sample", FALSE, NULL);
    return fv_chain_status(&chain, uri->name, err);
}

void fv_decoding_stop(fv_decoding *self)
{
    if (!self->pipeline)
        return;
    fv_clear_pipeline(&self->pipeline);
    g_clear_pointer(&self->audit, fv_audit_destroy);
    g_mutex_clear(&self->lock);
}
