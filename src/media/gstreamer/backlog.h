/*
 * Packets that wait for a decoder. They cannot be dropped singly, as frames depend on earlier ones,
 * so a decoder that cannot keep up with the network skips to a keyframe.
 */
#ifndef FV_MEDIA_GSTREAMER_BACKLOG_H
#define FV_MEDIA_GSTREAMER_BACKLOG_H

#include "gst.h"

typedef struct fv_backlog {
    GstElement *queue;
    double long_since; /* 0 while it is short */
    bool is_skipping;
    unsigned skipped; /* atomic */
} fv_backlog;

/* Adds the queue. `self` is zeroed, and outlives the pipeline. */
void fv_chain_backlog(fv_chain *chain, fv_backlog *self);

/* Makes the video decoders that `decodebin` picks skip when they fall behind. */
void fv_backlog_guard(fv_backlog *self, GstElement *decodebin);

/* The frames that were skipped since the last call. */
unsigned fv_backlog_take_skipped(fv_backlog *self);

#endif
