/*
 * What the module's files share. It keeps to GStreamer 1.14, which JetPack 4 has. Pipelines are
 * built from elements and properties, so no text of a user's is ever parsed as one.
 */
#ifndef FV_MEDIA_GSTREAMER_GST_H
#define FV_MEDIA_GSTREAMER_GST_H

#include <gst/app/app.h>
#include <gst/gst.h>
#include <gst/video/video.h>

#include "media/module.h"

extern const fv_module_host *fv_host;

/* Elements in a row. After a failure every call does nothing, so only the end needs a check. */
typedef struct fv_chain {
    GstBin *bin;
    GstElement *last; /* what the next is linked to; NULL starts a new row */
    fv_error failure;
} fv_chain;

/* Adds an element with properties as for g_object_set(). NULL on failure. */
GstElement *fv_chain_add(fv_chain *chain, const char *factory, const char *property,
                         ...) G_GNUC_NULL_TERMINATED;

/* Adds a filter, which takes over `caps`. */
GstElement *fv_chain_filter(fv_chain *chain, GstCaps *caps);

/* Adds the flip that an option names, if any. */
void fv_chain_flip(fv_chain *chain, const char *flip);

fv_status fv_chain_status(const fv_chain *chain, const char *name, fv_error *err);

bool fv_has_element(const char *factory);

/* Whether it is there and can open its device, if it has one. */
bool fv_element_works(const char *factory);

/* The Debian package that has an element. */
const char *fv_package_of(const char *factory);

/* Takes over an error message of the bus. */
fv_status fv_message_error(GstMessage *message, const char *name, fv_error *err);

/* Fails with what the pipeline's bus gives as the reason. */
fv_status fv_set_state(GstElement *pipeline, GstState state, const char *name, fv_error *err);

/* Stops and frees `*pipeline`, unless it is NULL. */
void fv_clear_pipeline(GstElement **pipeline);

/* The URI of a host, without its login. The caller frees it with g_free(). */
char *fv_location_of(const fv_uri *uri);

/* Sets width and height, where they are not 0. */
void fv_caps_set_size(GstCaps *caps, int width, int height);

fv_frame fv_frame_of(GstVideoFrame *mapped);
GstVideoInfo fv_video_info_of(const fv_frame *frame, double rate);

/* Adds a source's first elements. `attempt` counts the tries that gave no frame. */
void fv_chain_input(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options,
                    int attempt);

fv_reader_open_fn fv_gst_open_reader;
fv_sink_open_fn fv_gst_open_recording, fv_gst_open_sender, fv_gst_open_server, fv_gst_open_window;

#endif
