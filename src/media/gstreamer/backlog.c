#include "backlog.h"

#include "base/clock.h"

#define LONG_BACKLOG (500 * GST_MSECOND)
/* To work off a burst, as comes on connecting or after a stall of the network. */
#define GRACE_SECONDS 1.0
/* Beyond this, as when the decoder hangs, the oldest packets go. */
#define MOST_BYTES (64 << 20)

void fv_chain_backlog(fv_chain *chain, fv_backlog *self)
{
    self->queue = fv_chain_add(chain, "queue", "max-size-buffers", 0, "max-size-time", (guint64)0,
                               "max-size-bytes", MOST_BYTES, NULL);
    if (self->queue)
        gst_util_set_object_arg(G_OBJECT(self->queue), "leaky", "downstream");
}

static GstPadProbeReturn pass_or_skip(GstPad *pad, GstPadProbeInfo *info, gpointer user)
{
    (void)pad;
    fv_backlog *self = user;
    guint64 waiting = 0;
    g_object_get(self->queue, "current-level-time", &waiting, NULL);
    if (waiting < LONG_BACKLOG) {
        self->long_since = 0;
        self->is_skipping &= GST_BUFFER_FLAG_IS_SET(info->data, GST_BUFFER_FLAG_DELTA_UNIT);
    } else if (!self->long_since) {
        self->long_since = fv_now();
    } else {
        self->is_skipping |= fv_now() > self->long_since + GRACE_SECONDS;
    }
    if (!self->is_skipping)
        return GST_PAD_PROBE_OK;
    g_atomic_int_inc(&self->skipped);
    return GST_PAD_PROBE_DROP;
}

static void guard_decoder(GstBin *decodebin, GstElement *element, fv_backlog *self)
{
    (void)decodebin;
    GstElementFactory *factory = gst_element_get_factory(element);
    if (!factory || !gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER))
        return;
    g_autoptr(GstPad) inlet = gst_element_get_static_pad(element, "sink");
    gst_pad_add_probe(inlet, GST_PAD_PROBE_TYPE_BUFFER, pass_or_skip, self, NULL);
}

void fv_backlog_guard(fv_backlog *self, GstElement *decodebin)
{
    g_signal_connect(decodebin, "element-added", G_CALLBACK(guard_decoder), self);
}

unsigned fv_backlog_take_skipped(fv_backlog *self)
{
    return g_atomic_int_and(&self->skipped, 0);
}
