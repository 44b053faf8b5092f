/* Building pipelines, and turning their failures into ours. */
#include <string.h>

#include "gst.h"

#define PLUGINS(set) "the package gstreamer1.0-plugins-" set

const char *fv_package_of(const char *factory)
{
    /* The first pattern that matches counts. */
    static const char *const packages[][2] = {
        {"nvh26*", PLUGINS("bad") ", and a GPU with a video encoder"},
        {"nv*", "the package nvidia-l4t-gstreamer, on a Jetson"},
        {"omx*", "the package nvidia-l4t-gstreamer, on a Jetson"},
        {"av??c_*", "the package gstreamer1.0-libav"},
        {"x264enc", PLUGINS("ugly")},
        {"x*imagesink", "the package gstreamer1.0-x"},
        {"x265enc", PLUGINS("bad")},
        {"*parse", PLUGINS("bad")},
        {"mpegts*", PLUGINS("bad")},
        {"rtmp*", PLUGINS("bad")},
        {"videoflip", PLUGINS("good")},
        {"video*", PLUGINS("base")},
        {"app*", PLUGINS("base")},
        {"decodebin", PLUGINS("base")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(packages); i++)
        if (g_pattern_match_simple(packages[i][0], factory))
            return packages[i][1];
    return PLUGINS("good");
}

bool fv_has_element(const char *factory)
{
    g_autoptr(GstElementFactory) found = gst_element_factory_find(factory);
    return found;
}

bool fv_element_works(const char *factory)
{
    g_autoptr(GstElement) element = gst_element_factory_make(factory, NULL);
    if (!element)
        return false;
    gst_object_ref_sink(element);
    const bool works = gst_element_set_state(element, GST_STATE_READY) != GST_STATE_CHANGE_FAILURE;
    gst_element_set_state(element, GST_STATE_NULL);
    return works;
}

GstElement *fv_chain_add(fv_chain *chain, const char *factory, const char *property, ...)
{
    if (chain->failure.status)
        return NULL;
    GstElement *element = gst_element_factory_make(factory, NULL);
    if (!element) {
        fv_error_set(&chain->failure, FV_ERR_UNSUPPORTED, "GStreamer lacks %s; it needs %s",
                     factory, fv_package_of(factory));
        return NULL;
    }
    va_list values;
    va_start(values, property);
    if (property)
        g_object_set_valist(G_OBJECT(element), property, values);
    va_end(values);

    gst_bin_add(chain->bin, element);
    if (chain->last && !gst_element_link(chain->last, element))
        fv_error_set(&chain->failure, FV_ERR_UNSUPPORTED, "%s does not take what %s gives", factory,
                     GST_OBJECT_NAME(gst_element_get_factory(chain->last)));
    chain->last = element;
    return chain->failure.status ? NULL : element;
}

GstElement *fv_chain_filter(fv_chain *chain, GstCaps *caps)
{
    GstElement *filter = fv_chain_add(chain, "capsfilter", "caps", caps, NULL);
    gst_caps_unref(caps);
    return filter;
}

void fv_chain_flip(fv_chain *chain, const char *flip)
{
    GstElement *element = flip ? fv_chain_add(chain, "videoflip", NULL, NULL) : NULL;
    if (!element)
        return;
    const bool is_mirror = strcmp(flip, "horizontal") == 0 || strcmp(flip, "vertical") == 0;
    g_autofree char *method = g_strconcat(flip, is_mirror ? "-flip" : "", NULL);
    gst_util_set_object_arg(G_OBJECT(element), "method", method);
}

fv_status fv_chain_status(const fv_chain *chain, const char *name, fv_error *err)
{
    const fv_status status = chain->failure.status;
    return status ? fv_fail(err, status, "%s: %s", name, chain->failure.message) : FV_OK;
}

fv_status fv_message_error(GstMessage *message, const char *name, fv_error *err)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *debug = NULL;
    gst_message_parse_error(message, &error, &debug);
    gst_message_unref(message);
    /* The first line of the details is a place in GStreamer's source, and the second a cause. */
    char *cause = debug ? strchr(debug, '\n') : NULL;
    if (cause)
        cause[1 + strcspn(cause + 1, "\n")] = 0;
    const int length = (int)strlen(error->message) - g_str_has_suffix(error->message, ".");
    const fv_status status = error->domain == GST_STREAM_ERROR ? FV_ERR_FORMAT : FV_ERR_IO;
    fv_error_set(err, status, "%s: %.*s%s%s%s", name, length, error->message, cause ? " (" : "",
                 cause ? cause + 1 : "", cause ? ")" : "");
    if (err)
        fv_host->hide_passwords(err->message);
    return status;
}

fv_status fv_set_state(GstElement *pipeline, GstState state, const char *name, fv_error *err)
{
    if (gst_element_set_state(pipeline, state) != GST_STATE_CHANGE_FAILURE)
        return FV_OK;
    GstMessage *message = gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
    return message ? fv_message_error(message, name, err)
                   : fv_fail(err, FV_ERR_IO, "%s: GStreamer cannot start it", name);
}

void fv_clear_pipeline(GstElement **pipeline)
{
    if (*pipeline)
        gst_element_set_state(*pipeline, GST_STATE_NULL);
    g_clear_pointer(pipeline, gst_object_unref);
}

void fv_caps_set_size(GstCaps *caps, int width, int height)
{
    if (width)
        gst_caps_set_simple(caps, "width", G_TYPE_INT, width, NULL);
    if (height)
        gst_caps_set_simple(caps, "height", G_TYPE_INT, height, NULL);
    /* Or the scaler would keep the other side, and stretch the pixels. */
    if (!width != !height)
        gst_caps_set_simple(caps, "pixel-aspect-ratio", GST_TYPE_FRACTION, 1, 1, NULL);
}

char *fv_location_of(const fv_uri *uri)
{
    const bool is_ipv6 = strchr(uri->host, ':');
    g_autofree char *port = uri->port ? g_strdup_printf(":%d", uri->port) : g_strdup("");
    return g_strconcat(uri->scheme, "://", is_ipv6 ? "[" : "", uri->host, is_ipv6 ? "]" : "", port,
                       uri->path, NULL);
}
