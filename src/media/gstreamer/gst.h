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

typedef struct fv_codec {
    const char *name;
    const char *media_type;
    const char *parser; /* or NULL */
    const char *payloader;
    const char *rtp_name; /* its encoding-name */
} fv_codec;

/* `name` is one that fv_stream_options_read() lets through. */
const fv_codec *fv_codec_named(const char *name);

/* Adds the best encoder that there is for the options' codec and coder, and a parser. */
void fv_chain_encode(fv_chain *chain, const fv_stream_options *options);

/* Adds what cuts the codec into RTP packets, under the name that an RTSP server looks for. */
void fv_chain_payload(fv_chain *chain, const char *codec);

/* Whether the options' `coder` allows this video decoder. */
bool fv_coder_allows(const char *coder, GstElementFactory *decoder);

/* Says what to install for a stream that nothing decodes. */
void fv_explain_missing(const GstCaps *caps, const char *coder, fv_error *out);

/* Adds a source's first elements. `attempt` counts the failures since the last frame. */
void fv_chain_input(fv_chain *chain, const fv_uri *uri, const fv_stream_options *options,
                    int attempt);

/* Frames on their way into a pipeline. */
typedef struct fv_inlet {
    GstAppSrc *source;
    GstElement *detour, *size_filter;
    GstVideoInfo info;     /* of the last frame */
    int width, height;     /* that the options ask for */
    const fv_codec *codec; /* or NULL */
    bool transposes;
    double rate;
} fv_inlet;

/* Adds an appsrc, and what converts, flips and scales its frames. */
void fv_chain_inlet(fv_chain *chain, fv_inlet *inlet, const fv_stream_options *options,
                    bool is_live);

/* The size that a first frame would leave it with. */
void fv_inlet_size(const fv_inlet *inlet, const fv_frame *frame, int *width, int *height);

/* Whether it holds as many frames as it should. */
bool fv_inlet_is_full(const fv_inlet *inlet);

/* Copies the frame in. `time` is GST_CLOCK_TIME_NONE for a live inlet, which reads the clock. */
void fv_inlet_push(fv_inlet *inlet, const fv_frame *frame, GstClockTime time);

/* A sink that is a pipeline: the first member of each kind's own struct. */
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

fv_reader_open_fn fv_gst_open_reader;
fv_sink_open_fn fv_gst_open_recording, fv_gst_open_sender, fv_gst_open_server, fv_gst_open_window;

#endif
