/* Frames on their way into a pipeline. */
#ifndef FV_MEDIA_GSTREAMER_INLET_H
#define FV_MEDIA_GSTREAMER_INLET_H

#include "codecs.h"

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

#endif
