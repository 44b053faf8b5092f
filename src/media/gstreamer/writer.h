/* What the sinks that are pipelines share. */
#ifndef FV_MEDIA_GSTREAMER_WRITER_H
#define FV_MEDIA_GSTREAMER_WRITER_H

#include "inlet.h"

/* The first member of each kind's own struct. */
typedef struct fv_writer {
    fv_sink sink;
    char *name;
    GstElement *pipeline;
    fv_inlet inlet;
    fv_error failure; /* the pipeline's first, which every later call repeats */
} fv_writer;

/* Makes the pipeline, and starts its chain with the inlet. */
fv_chain fv_writer_begin(fv_writer *writer, const fv_uri *uri, const fv_stream_options *options,
                         bool is_live);

/* Waits for room, unless the pipeline fails. */
fv_status fv_writer_push(fv_writer *writer, const fv_frame *frame, GstClockTime time,
                         fv_error *err);

/* Ends the stream, and waits up to `timeout` for it to pass through. */
fv_status fv_writer_drain(fv_writer *writer, GstClockTime timeout, fv_error *err);
void fv_writer_free(fv_writer *writer);

#endif
