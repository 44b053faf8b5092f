/* One pipeline from a source to raw frames. A reader makes another to loop or to reconnect. */
#ifndef FV_MEDIA_GSTREAMER_DECODER_H
#define FV_MEDIA_GSTREAMER_DECODER_H

#include "gst.h"

typedef struct fv_decoding {
    GstElement *pipeline; /* NULL if there is none */
    GstElement *converter;
    GstAppSink *outlet;
    const char *coder;

    GMutex lock; /* GStreamer's threads write what follows */
    bool has_video, has_container;
    fv_error missing;    /* why a stream could not be decoded */
    GstClockTime latest; /* the end of the last sample seen, of any track */
} fv_decoding;

/* Leaves it in the NULL state. Call fv_decoding_stop() even after a failure. */
fv_status fv_decoding_build(fv_decoding *self, const fv_uri *uri, const fv_stream_options *options,
                            int attempt, fv_error *err);

/* Allowed on a zeroed or stopped one. */
void fv_decoding_stop(fv_decoding *self);

/* Counts a frame towards `latest`. */
void fv_decoding_note(fv_decoding *self, const GstBuffer *buffer);

#endif
