/*
 * A GStreamer plugin whose elements have the names, properties and kinds of memory of those that
 * need a camera or a Jetson. They show that Fovea picks and links them, and nothing of the real
 * ones.
 */
#include <gst/gst.h>

#define NVMM "video/x-raw(memory:NVMM),format=NV12"
#define WEBCAM                                                          \
    "video/x-raw,format=YUY2,width=64,height=48,framerate={30/1,15/1};" \
    "video/x-raw,format=YUY2,width=320,height=240,framerate=5/1"

typedef struct kind {
    const char *name, *class, *takes, *gives;
    const char *inside; /* what does the work */
    const char *number; /* an integer property */
} kind;

static const kind kinds[] = {
    {"v4l2src", "Source/Video", NULL, WEBCAM, "videotestsrc is-live=true pattern=green", NULL},
    {"nvarguscamerasrc", "Source/Video", NULL, NVMM, "videotestsrc is-live=true pattern=blue",
     "sensor-id"},
    {"nvvidconv", "Filter/Converter/Video", NVMM ";video/x-raw", NVMM ";video/x-raw",
     "videoconvert", NULL},
    {"nvv4l2decoder", "Codec/Decoder/Video", "video/x-h264", NVMM, "avdec_h264 ! videoconvert",
     NULL},
    {"nvv4l2h264enc", "Codec/Encoder/Video", NVMM, "video/x-h264", "x264enc tune=zerolatency",
     "bitrate"},
};

typedef struct stand_in_class {
    GstBinClass bin;
    const kind *kind;
} stand_in_class;

static GstCaps *as_plain(GstCaps *caps)
{
    GstCaps *plain = gst_caps_copy(caps);
    for (unsigned i = 0; i < gst_caps_get_size(plain); i++)
        gst_caps_set_features(plain, i, NULL);
    return plain;
}

/* The formats of `caps`, in each kind of memory that `allowed` has. */
static GstCaps *as_allowed(GstCaps *caps, GstCaps *allowed)
{
    GstCaps *both = as_plain(caps), *special = gst_caps_copy(caps);
    for (unsigned i = 0; i < gst_caps_get_size(special); i++)
        gst_caps_set_features(special, i, gst_caps_features_new("memory:NVMM", NULL));
    gst_caps_append(both, special);
    GstCaps *result = gst_caps_intersect_full(both, allowed, GST_CAPS_INTERSECT_FIRST);
    gst_caps_unref(both);
    return result;
}

/* Of a pad's two halves, the outer speaks the kind's caps, and the inner plain memory. */
static GstPad *outer_half(GstPad *pad)
{
    return GST_IS_GHOST_PAD(pad) ? pad : GST_PAD(GST_OBJECT_PARENT(pad));
}

static GstCaps *outside_caps(GstPad *outer)
{
    g_autoptr(GstCaps) own = gst_pad_get_pad_template_caps(outer);
    return gst_pad_peer_query_caps(outer, own);
}

static gboolean answer(GstPad *pad, GstObject *parent, GstQuery *query)
{
    if (query->type == GST_QUERY_ALLOCATION)
        return FALSE;
    if (query->type == GST_QUERY_ACCEPT_CAPS) {
        gst_query_set_accept_caps_result(query, TRUE);
        return TRUE;
    }
    if (query->type != GST_QUERY_CAPS)
        return gst_pad_query_default(pad, parent, query);
    GstPad *outer = outer_half(pad);
    g_autoptr(GstCaps) caps =
        pad == outer ? gst_pad_get_pad_template_caps(pad) : outside_caps(outer);
    g_autoptr(GstCaps) spoken = pad == outer ? gst_caps_ref(caps) : as_plain(caps);
    GstCaps *filter = NULL;
    gst_query_parse_caps(query, &filter);
    g_autoptr(GstCaps) result = gst_caps_intersect(filter ? filter : spoken, spoken);
    gst_query_set_caps_result(query, result);
    return TRUE;
}

static gboolean relabel(GstPad *pad, GstObject *parent, GstEvent *event)
{
    if (event->type != GST_EVENT_CAPS)
        return gst_pad_event_default(pad, parent, event);
    GstCaps *caps = NULL;
    gst_event_parse_caps(event, &caps);
    GstPad *outer = outer_half(pad);
    g_autoptr(GstCaps) allowed = outside_caps(outer);
    g_autoptr(GstCaps) passed =
        pad == outer ? as_plain(caps) : gst_caps_fixate(as_allowed(caps, allowed));
    gst_event_unref(event);
    return gst_pad_event_default(pad, parent, gst_event_new_caps(passed));
}

static void add_pad(GstElement *self, GstElement *inside, const char *name)
{
    GstPadTemplate *template = gst_element_get_pad_template(self, name);
    if (!template)
        return;
    g_autoptr(GstPad) target = gst_element_get_static_pad(inside, name);
    GstPad *outer = gst_ghost_pad_new_from_template(name, target, template);
    g_autoptr(GstPad) inner = GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(outer)));
    gst_pad_set_query_function(outer, answer);
    gst_pad_set_query_function(inner, answer);
    gst_pad_set_event_function(outer, relabel);
    gst_pad_set_event_function(inner, relabel);
    gst_element_add_pad(self, outer);
}

static void init(GTypeInstance *instance, gpointer class)
{
    GstElement *self = GST_ELEMENT(instance);
    GstElement *inside =
        gst_parse_bin_from_description(((stand_in_class *)class)->kind->inside, TRUE, NULL);
    gst_bin_add(GST_BIN(self), inside);
    add_pad(self, inside, "sink");
    add_pad(self, inside, "src");
}

/* The tests read these lines. */
static void set_property(GObject *self, guint id, const GValue *value, GParamSpec *property)
{
    (void)id;
    g_autofree char *text = g_strdup_value_contents(value);
    g_printerr("%s %s=%s\n", G_OBJECT_TYPE_NAME(self), property->name, text);
}

static void add_template(gpointer class, const char *name, GstPadDirection way, const char *text)
{
    g_autoptr(GstCaps) caps = text ? gst_caps_from_string(text) : NULL;
    if (caps)
        gst_element_class_add_pad_template(class,
                                           gst_pad_template_new(name, way, GST_PAD_ALWAYS, caps));
}

static void class_init(gpointer class, gpointer data)
{
    const kind *row = ((stand_in_class *)class)->kind = data;
    gst_element_class_set_static_metadata(class, row->name, row->class, "A stand-in", "Fovea");
    add_template(class, "sink", GST_PAD_SINK, row->takes);
    add_template(class, "src", GST_PAD_SRC, row->gives);
    G_OBJECT_CLASS(class)->set_property = set_property;
    g_object_class_install_property(
        class, 1,
        row->number ? g_param_spec_int(row->number, "", "", 0, G_MAXINT, 0, G_PARAM_WRITABLE)
                    : g_param_spec_string("device", "", "", NULL, G_PARAM_WRITABLE));
}

static gboolean register_all(GstPlugin *plugin)
{
    for (const kind *row = kinds; row < kinds + G_N_ELEMENTS(kinds); row++) {
        const GTypeInfo info = {sizeof(stand_in_class), .class_init = class_init, .class_data = row,
                                .instance_size = sizeof(GstBin), .instance_init = init};
        const GType type = g_type_register_static(GST_TYPE_BIN, row->name, &info, 0);
        if (!gst_element_register(plugin, row->name, GST_RANK_PRIMARY + 11, type))
            return FALSE;
    }
    return TRUE;
}

#define PACKAGE "fovea"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
GST_PLUGIN_DEFINE(1, 14, standins, "Stand-ins", register_all, "1", "unknown", PACKAGE, PACKAGE)
