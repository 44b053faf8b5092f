#include "writer.h"

fv_chain fv_writer_begin(fv_writer *writer, const fv_uri *uri, const fv_stream_options *options,
                         bool is_live)
{
    writer->name = g_strdup(uri->name);
    writer->pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
    fv_chain chain = {GST_BIN(writer->pipeline)};
    fv_chain_inlet(&chain, &writer->inlet, options, is_live);
    return chain;
}

/* Waits up to `timeout` for a failure or the end, and says if the end came. It empties the bus. */
static bool watch(fv_writer *writer, GstClockTime timeout)
{
    if (writer->failure.status)
        return false;
    GstMessage *message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(writer->pipeline), timeout,
                                                     GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
    const bool has_ended = message && message->type == GST_MESSAGE_EOS;
    if (has_ended)
        gst_message_unref(message);
    else if (message)
        fv_message_error(message, writer->name, &writer->failure);
    return has_ended;
}

static fv_status status_of(const fv_writer *writer, fv_error *err)
{
    return writer->failure.status ? fv_fail(err, FV_ERR_IO, "%s", writer->failure.message) : FV_OK;
}

/* An appsrc that blocks would never notice that the pipeline has failed. */
fv_status fv_writer_push(fv_writer *writer, const fv_frame *frame, GstClockTime time, fv_error *err)
{
    watch(writer, 0);
    while (!writer->failure.status && fv_inlet_is_full(&writer->inlet))
        watch(writer, GST_MSECOND);
    if (!writer->failure.status)
        fv_inlet_push(&writer->inlet, frame, time);
    return status_of(writer, err);
}

fv_status fv_writer_drain(fv_writer *writer, GstClockTime timeout, fv_error *err)
{
    if (!writer->inlet.info.width)
        return FV_OK;
    gst_app_src_end_of_stream(writer->inlet.source);
    if (!watch(writer, timeout) && !writer->failure.status)
        return fv_fail(err, FV_ERR_IO, "%s: the last frames did not get through", writer->name);
    return status_of(writer, err);
}

void fv_writer_free(fv_writer *writer)
{
    fv_clear_pipeline(&writer->pipeline);
    g_free(writer->name);
}
