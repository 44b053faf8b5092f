#include "codecs.h"

#include <string.h>

static const fv_codec codecs[] = {
    {"h264", "video/x-h264", "h264parse", "rtph264pay", "H264"},
    {"h265", "video/x-h265", "h265parse", "rtph265pay", "H265"},
    {"vp8", "video/x-vp8", NULL, "rtpvp8pay", "VP8"},
    {"vp9", "video/x-vp9", NULL, "rtpvp9pay", "VP9"},
    {"mpeg2", "video/mpeg", "mpegvideoparse", "rtpmpvpay", "MPV"},
    {"mpeg4", "video/mpeg", "mpeg4videoparse", "rtpmp4vpay", "MP4V-ES"},
    {"mjpeg", "image/jpeg", NULL, "rtpjpegpay", "JPEG"},
    {"raw", "video/x-raw", NULL, "rtpvrawpay", "RAW"},
};

const fv_codec *fv_codec_named(const char *name)
{
    const fv_codec *codec = codecs;
    while (strcmp(codec->name, name) != 0)
        codec++;
    return codec;
}

typedef struct encoder {
    const char *codec, *coder, *factory;
    const char *bitrate; /* the property, or NULL */
    int bitrate_unit;
    const char *keyframes; /* the property for the frames between them, or NULL */
    const char *settings;  /* for speed, and to hold back no frames */
} encoder;

#define X26X "speed-preset=veryfast tune=zerolatency"
#define VPX "deadline=1 cpu-used=8 lag-in-frames=0"
#define JETSON "insert-sps-pps=true maxperf-enable=true"

/* The best first. */
static const encoder encoders[] = {
    {"h264", "v4l2", "nvv4l2h264enc", "bitrate", 1, "idrinterval", JETSON},
    {"h264", "omx", "omxh264enc", "bitrate", 1, "iframeinterval", JETSON},
    {"h264", "nvenc", "nvh264enc", "bitrate", 1000, "gop-size", "zerolatency=true"},
    {"h264", "cpu", "x264enc", "bitrate", 1000, "key-int-max", X26X},
    {"h264", "cpu", "openh264enc", "bitrate", 1, "gop-size", ""},
    {"h265", "v4l2", "nvv4l2h265enc", "bitrate", 1, "idrinterval", JETSON},
    {"h265", "omx", "omxh265enc", "bitrate", 1, "iframeinterval", JETSON},
    {"h265", "nvenc", "nvh265enc", "bitrate", 1000, "gop-size", "zerolatency=true"},
    {"h265", "cpu", "x265enc", "bitrate", 1000, "key-int-max",
     X26X " option-string=log-level=none"},
    {"vp8", "v4l2", "nvv4l2vp8enc", "bitrate", 1, "iframeinterval", ""},
    {"vp8", "omx", "omxvp8enc", "bitrate", 1, "iframeinterval", ""},
    {"vp8", "cpu", "vp8enc", "target-bitrate", 1, "keyframe-max-dist", VPX},
    {"vp9", "v4l2", "nvv4l2vp9enc", "bitrate", 1, "iframeinterval", ""},
    {"vp9", "omx", "omxvp9enc", "bitrate", 1, "iframeinterval", ""},
    {"vp9", "cpu", "vp9enc", "target-bitrate", 1, "keyframe-max-dist", VPX},
    {"mpeg2", "cpu", "avenc_mpeg2video", "bitrate", 1, "gop-size", ""},
    {"mpeg4", "cpu", "avenc_mpeg4", "bitrate", 1, "gop-size", ""},
    {"mjpeg", "cpu", "jpegenc", NULL, 1, NULL, ""},
    {"raw", "cpu", "identity", NULL, 1, NULL, ""},
};

/* Releases of GStreamer differ in the properties of an encoder and in their types. */
static GParamSpec *find_property(GstElement *element, const char *name)
{
    return name ? g_object_class_find_property(G_OBJECT_GET_CLASS(element), name) : NULL;
}

static void set_if_there(GstElement *element, const char *property, const char *value)
{
    if (find_property(element, property))
        gst_util_set_object_arg(G_OBJECT(element), property, value);
}

/* To the nearest that the encoder takes. GLib would print a warning, and keep the default. */
static void set_number(GstElement *element, const char *property, int number)
{
    GParamSpec *spec = find_property(element, property);
    if (!spec)
        return;
    g_auto(GValue) given = G_VALUE_INIT, value = G_VALUE_INIT;
    g_value_set_int(g_value_init(&given, G_TYPE_INT), MAX(number, 1));
    g_param_value_convert(spec, &given, g_value_init(&value, spec->value_type), FALSE);
    g_object_set_property(G_OBJECT(element), property, &value);
}

static const encoder *find_encoder(const fv_stream_options *options, fv_error *err)
{
    const char *wanted = NULL;
    for (const encoder *row = encoders; row < encoders + G_N_ELEMENTS(encoders); row++) {
        if (strcmp(row->codec, options->codec) != 0 ||
            (options->coder && strcmp(row->coder, options->coder) != 0))
            continue;
        /* Some boards have the plugin but not the hardware. */
        if (fv_element_works(row->factory))
            return row;
        if (!wanted && (options->coder || strcmp(row->coder, "cpu") == 0))
            wanted = row->factory;
    }
    if (wanted)
        fv_error_set(err, FV_ERR_UNSUPPORTED, "GStreamer cannot encode %s: %s needs %s",
                     options->codec, wanted, fv_package_of(wanted));
    else
        fv_error_set(err, FV_ERR_UNSUPPORTED, "there is no %s encoder for %s", options->coder,
                     options->codec);
    return NULL;
}

/* In this one release FFmpeg's MPEG-2 encoder does not start, and its MPEG-4 has all times 0. */
static bool is_broken(const encoder *row)
{
    g_autoptr(GstPlugin) plugin = gst_registry_find_plugin(gst_registry_get(), "libav");
    return g_str_has_prefix(row->factory, "avenc") &&
           strcmp(gst_plugin_get_version(plugin), "1.22.0") == 0;
}

void fv_chain_encode(fv_chain *chain, const fv_stream_options *options)
{
    const encoder *row = chain->failure.status ? NULL : find_encoder(options, &chain->failure);
    if (!row)
        return;
    if (is_broken(row))
        fv_error_set(&chain->failure, FV_ERR_UNSUPPORTED,
                     "gstreamer1.0-libav 1.22.0 cannot encode %s; use h264, or another release",
                     row->codec);
    /* Jetson's encoders read only their own kind of memory. */
    if (strcmp(row->coder, "v4l2") == 0)
        fv_chain_add(chain, "nvvidconv", NULL, NULL);
    else if (strcmp(row->coder, "nvenc") == 0)
        fv_chain_add(chain, "videoconvert", NULL, NULL);
    GstElement *element = fv_chain_add(chain, row->factory, NULL, NULL);
    if (!element)
        return;
    fv_host->log(FV_LOG_DEBUG, "encoding %s with %s", row->codec, row->factory);

    set_number(element, row->bitrate, options->bitrate / row->bitrate_unit);
    /* One a second, so that a viewer who joins, or a file that is cut, loses little. */
    set_number(element, row->keyframes, options->rate > 0 ? (int)options->rate : 30);
    g_auto(GStrv) settings = g_strsplit(row->settings, " ", 0);
    for (char **setting = settings; *setting; setting++) {
        g_auto(GStrv) pair = g_strsplit(*setting, "=", 2);
        set_if_there(element, pair[0], pair[1]);
    }
    const char *parser = fv_codec_named(row->codec)->parser;
    if (parser)
        fv_chain_add(chain, parser, NULL, NULL);
}

void fv_chain_payload(fv_chain *chain, const char *codec)
{
    GstElement *payloader =
        fv_chain_add(chain, fv_codec_named(codec)->payloader, "name", "pay0", NULL);
    /* With every keyframe, for those who join late. */
    if (payloader)
        set_if_there(payloader, "config-interval", g_str_has_prefix(codec, "h26") ? "-1" : "1");
}

static const char *coder_of(GstElementFactory *decoder)
{
    const char *name = GST_OBJECT_NAME(decoder);
    if (strstr(name, "v4l2"))
        return "v4l2";
    if (g_str_has_prefix(name, "omx"))
        return "omx";
    if (g_str_has_prefix(name, "nv"))
        return "nvdec";
    const char *kind = gst_element_factory_get_metadata(decoder, GST_ELEMENT_METADATA_KLASS);
    return strstr(kind, "Hardware") || g_str_has_prefix(name, "vaapi") ? "other" : "cpu";
}

bool fv_coder_allows(const char *coder, GstElementFactory *decoder)
{
    return !coder || strcmp(coder, coder_of(decoder)) == 0;
}

void fv_explain_missing(const GstCaps *caps, const char *coder, fv_error *out)
{
    /* An element that would take each kind of stream. The first pattern that matches counts. */
    static const char *const takers[][2] = {
        {"video/quicktime", "qtdemux"},
        {"video/*matroska", "matroskademux"},
        {"video/webm", "matroskademux"},
        {"video/x-msvideo", "avidemux"},
        {"video/x-flv", "flvdemux"},
        {"video/mpegts", "mpegtsdemux"},
        {"video/x-vp?", "vp8dec"},
        {"image/jpeg", "jpegdec"},
        {"application/x-rtp", "rtpdepay"},
        {"video/x-av1", "av1parse"},
        {"*", "avdec_h264"},
    };
    const char *type = gst_structure_get_name(gst_caps_get_structure(caps, 0));
    size_t row = 0;
    while (!g_pattern_match_simple(takers[row][0], type))
        row++;
    /* If FFmpeg's decoders are there, what lacks is a parser or a rarer decoder. */
    const char *taker = takers[row][1];
    if (g_str_has_prefix(taker, "avdec") && fv_has_element(taker))
        taker = "h264parse";
    if (coder && strcmp(coder, "cpu") != 0)
        fv_error_set(out, FV_ERR_UNSUPPORTED, "GStreamer has no %s decoder for %s", coder, type);
    else
        fv_error_set(out, FV_ERR_UNSUPPORTED, "GStreamer cannot decode %s; it needs %s", type,
                     fv_package_of(taker));
}
