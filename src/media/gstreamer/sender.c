/* Sinks that send to a host: RTP, MPEG-TS over RTP, and RTMP. */
#include <string.h>

#include "image/image.h"
#include "writer.h"

static fv_status send_frame(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    return fv_writer_push((fv_writer *)sink, &sample->image->frame, GST_CLOCK_TIME_NONE, err);
}

static fv_status close_sender(fv_sink *sink, fv_error *err)
{
    fv_writer *self = (fv_writer *)sink;
    const fv_status status = fv_writer_drain(self, 10 * GST_SECOND, err);
    fv_writer_free(self);
    g_free(self);
    return status;
}

static void add_transport(fv_chain *chain, const fv_uri *uri, const char *codec)
{
    if (strcmp(uri->scheme, "rtmp") == 0) {
        g_autofree char *location = fv_location_of(uri);
        fv_chain_add(chain, "flvmux", "streamable", TRUE, NULL);
        fv_chain_add(chain, "rtmpsink", "location", location, "sync", FALSE, NULL);
        return;
    }
    if (strcmp(uri->scheme, "rtpmp2ts") == 0) {
        fv_chain_add(chain, "mpegtsmux", NULL, NULL);
        fv_chain_add(chain, "rtpmp2tpay", NULL, NULL);
    } else {
        fv_chain_payload(chain, codec);
    }
    fv_chain_add(chain, "udpsink", "host", uri->host, "port", uri->port, "sync", FALSE, NULL);
}

fv_status fv_gst_open_sender(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                             fv_error *err)
{
    static const fv_sink_ops ops = {.write = send_frame, .close = close_sender};
    if (!*uri->host || *uri->login || (!uri->port && strcmp(uri->scheme, "rtmp") != 0))
        return fv_fail(err, FV_ERR_ARGUMENT, "%s: it needs a host and a port, and takes no login",
                       uri->name);
    fv_writer *self = g_new0(fv_writer, 1);
    self->sink.ops = &ops;
    *out = &self->sink;
    fv_chain chain = fv_writer_begin(self, uri, options, true);
    fv_chain_encode(&chain, options);
    add_transport(&chain, uri, options->codec);
    FV_TRY(fv_chain_status(&chain, uri->name, err));
    return fv_set_state(self->pipeline, GST_STATE_PLAYING, uri->name, err);
}
