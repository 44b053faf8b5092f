/* One pipeline from a source to raw frames. A reader makes another to loop or to reconnect. */
#ifndef FV_MEDIA_GSTREAMER_DECODING_H
#define FV_MEDIA_GSTREAMER_DECODING_H

#include "audit.h"
#include "backlog.h"

typedef struct fv_decoding {
    GstElement *pipeline; /* NULL if there is none */
    GstElement *converter;
    GstAppSink *outlet;
    const char *coder;
    fv_audit *audit;    /* NULL for a live source */
    fv_backlog backlog; /* of a network source */

    GMutex lock; /* GStreamer's threads write what follows */
    bool has_video, is_mp4;
    fv_error refusal; /* why a stream is not decoded */
} fv_decoding;

/* Leaves it in the NULL state. Call fv_decoding_stop() even after a failure. */
fv_status fv_decoding_build(fv_decoding *self, const fv_uri *uri, const fv_stream_options *options,
                            int attempt, fv_error *err);

/* Allowed on a zeroed or stopped one. */
void fv_decoding_stop(fv_decoding *self);

#endif
