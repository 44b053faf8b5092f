#include "gst.h"

const fv_module_host *fv_host;

static fv_status start(const fv_module_host *host, fv_error *err)
{
    fv_host = host;
    g_autoptr(GError) error = NULL;
    if (!gst_init_check(NULL, NULL, &error))
        return fv_fail(err, FV_ERR_UNSUPPORTED, "GStreamer cannot start: %s", error->message);
    return FV_OK;
}

static fv_status open_sink(const fv_uri *uri, const fv_stream_options *given, fv_sink **out,
                           fv_error *err)
{
    fv_stream_options options = *given;
    if (uri->kind == FV_URI_WINDOW)
        return fv_gst_open_window(uri, &options, out, err);
    if (uri->kind == FV_URI_VIDEO)
        return fv_gst_open_recording(uri, &options, out, err);
    if (!options.codec)
        options.codec = "h264";
    return g_str_has_prefix(uri->scheme, "rtsp") ? fv_gst_open_server(uri, &options, out, err)
                                                 : fv_gst_open_sender(uri, &options, out, err);
}

FV_API const fv_module fv_gstreamer = {start, fv_gst_open_reader, open_sink};
