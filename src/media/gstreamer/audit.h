/*
 * Finds damage in a video file. Demuxers take a file that is cut for one that is short, and
 * decoders skip what they cannot read, both without a word.
 */
#ifndef FV_MEDIA_GSTREAMER_AUDIT_H
#define FV_MEDIA_GSTREAMER_AUDIT_H

#include "gst.h"

/* Of one pass over a file. Any thread may use it. */
typedef struct fv_audit fv_audit;

fv_audit *fv_audit_create(void);
/* The pads that it watches must have stopped. */
void fv_audit_destroy(fv_audit *self);

/* Watches a demuxer's pad. The first that has video is taken to be the one that is decoded. */
void fv_audit_watch(fv_audit *self, GstPad *track, bool is_video);

void fv_audit_frame(fv_audit *self, const GstBuffer *frame, bool is_interlaced);
void fv_audit_warning(fv_audit *self, GstMessage *warning);

/* At the end of the file, whose header promised `duration` seconds, or 0. */
fv_status fv_audit_verdict(fv_audit *self, const fv_uri *uri, double duration, fv_error *err);

#endif
