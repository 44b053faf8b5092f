#include "inlet.h"

#include <string.h>

#define DEFAULT_RATE 30
#define WAITING_FRAMES 2

void fv_chain_inlet(fv_chain *chain, fv_inlet *inlet, const fv_stream_options *options,
                    bool is_live)
{
    const char *flip = options->flip ? options->flip : "";
    inlet->width = options->width;
    inlet->height = options->height;
    inlet->transposes = strstr(flip, "clockwise") || strstr(flip, "diagonal");
    inlet->codec = options->codec ? fv_codec_named(options->codec) : NULL;
    inlet->rate = options->rate > 0 ? options->rate : DEFAULT_RATE;
    /* MPEG-2 knows only a few rates. The frames keep their own times all the same. */
    if (g_strcmp0(options->codec, "mpeg2") == 0)
        inlet->rate = inlet->rate > 30 ? 60 : 30;
    gst_video_info_init(&inlet->info);

    inlet->source = (GstAppSrc *)fv_chain_add(chain, "appsrc", "format", GST_FORMAT_TIME, "is-live",
                                              is_live, "do-timestamp", is_live, NULL);
    fv_chain_add(chain, "videoconvert", NULL, NULL);
    inlet->detour = fv_chain_add(chain, "capsfilter", NULL, NULL);
    fv_chain_add(chain, "videoconvert", NULL, NULL);
    fv_chain_flip(chain, options->flip);
    fv_chain_add(chain, "videoscale", "add-borders", !options->width || !options->height, NULL);
    inlet->size_filter = fv_chain_add(chain, "capsfilter", NULL, NULL);
}

void fv_inlet_size(const fv_inlet *inlet, const fv_frame *frame, int *width, int *height)
{
    const double shape = inlet->transposes ? (double)frame->height / frame->width
                                           : (double)frame->width / frame->height;
    const int own_width = inlet->transposes ? frame->height : frame->width;
    const double across = inlet->width    ? inlet->width
                          : inlet->height ? inlet->height * shape
                                          : own_width;
    const double down = inlet->height ? inlet->height : across / shape;
    /* Encoders of 4:2:0 take no odd side, and none below a macroblock. */
    const int multiple = inlet->codec ? 2 : 1, least = inlet->codec ? 16 : 1;
    *width = GST_ROUND_UP_N((int)CLAMP(across + 0.5, least, G_MAXINT16), multiple);
    *height = GST_ROUND_UP_N((int)CLAMP(down + 0.5, least, G_MAXINT16), multiple);
}

/* What players assume of a codec at this height, in case they do not read its tags. */
static const char *usual_colours(const fv_codec *codec, int height)
{
    if (strcmp(codec->name, "mjpeg") == 0)
        return "1:4:0:0"; /* BT.601 with the full range */
    return height > 576 && strcmp(codec->name, "vp8") != 0 ? "bt709" : "bt601";
}

/* From YUV or grey, videoconvert changes the range only along with the matrix, or by way of RGB. */
static void plan_detour(fv_inlet *inlet, const GstVideoInfo *from, const char *colours)
{
    GstVideoColorimetry to = {0};
    gst_video_colorimetry_from_string(&to, colours);
    g_autoptr(GstCaps) rgb = gst_caps_from_string("video/x-raw,format=RGB");
    if (from->colorimetry.range != to.range && !GST_VIDEO_INFO_IS_RGB(from))
        g_object_set(inlet->detour, "caps", rgb, NULL);
}

/* The first frame sets the size for good: neither a file nor most players can follow a change. */
static void settle(fv_inlet *inlet, const fv_frame *frame, const GstVideoInfo *info)
{
    int width = 0, height = 0;
    fv_inlet_size(inlet, frame, &width, &height);
    g_autoptr(GstCaps) caps =
        gst_caps_new_simple("video/x-raw", "pixel-aspect-ratio", GST_TYPE_FRACTION, 1, 1, NULL);
    fv_caps_set_size(caps, width, height);
    if (inlet->codec) {
        const char *colours = usual_colours(inlet->codec, height);
        plan_detour(inlet, info, colours);
        /* What every player takes, where an encoder would pick 4:4:4 for RGB. */
        gst_caps_set_simple(caps, "format", G_TYPE_STRING, "I420", "colorimetry", G_TYPE_STRING,
                            colours, NULL);
    }
    g_object_set(inlet->size_filter, "caps", caps, NULL);
}

bool fv_inlet_is_full(const fv_inlet *inlet)
{
    return gst_app_src_get_current_level_bytes(inlet->source) >
           (WAITING_FRAMES - 1) * inlet->info.size;
}

void fv_inlet_push(fv_inlet *inlet, const fv_frame *frame, GstClockTime time)
{
    GstVideoInfo info = fv_video_info_of(frame, inlet->rate);
    if (!inlet->info.width)
        settle(inlet, frame, &info);
    if (!gst_video_info_is_equal(&info, &inlet->info)) {
        g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
        gst_app_src_set_caps(inlet->source, caps);
        inlet->info = info;
    }
    GstBuffer *buffer = gst_buffer_new_allocate(NULL, info.size, NULL);
    GstVideoFrame mapped;
    if (gst_video_frame_map(&mapped, &info, buffer,
                            GST_MAP_WRITE | GST_VIDEO_FRAME_MAP_FLAG_NO_REF)) {
        const fv_frame target = fv_frame_of(&mapped);
        fv_host->copy_pixels(frame, &target);
        gst_video_frame_unmap(&mapped);
    }
    GST_BUFFER_PTS(buffer) = time;
    gst_app_src_push_buffer(inlet->source, buffer);
}
