/* What each kind of sink implements. */
#ifndef FV_MEDIA_SINK_H
#define FV_MEDIA_SINK_H

#include "base/error.h"
#include "fovea/media.h"
#include "media/options.h"
#include "media/uri.h"

typedef struct fv_sink_ops {
    /* Whether it takes several streams. If so, their threads call `write` at the same time. */
    bool is_shared;

    /* Optional. Refuses a stream by its number, as it is added to a pipeline. */
    fv_status (*check_stream)(int stream, fv_error *err);

    /*
     * Optional; the default is always. A pipeline draws only if a sink wants that stream's picture
     * just now, and otherwise writes the frame as it came.
     */
    bool (*wants_picture)(fv_sink *sink, int stream);

    /* The sample has all its fields, and a `source`. Its image is in host memory, or unwanted. */
    fv_status (*write)(fv_sink *sink, const fv_sample *sample, fv_error *err);

    /* Optional. */
    void (*set_status)(fv_sink *sink, const char *text);

    /*
     * Optional. Hands over the pipeline as it starts, for its stats and settings, and NULL before
     * it dies; once for each stream of the sink. A sink that is written to directly gets no call.
     */
    void (*attach)(fv_sink *sink, fv_pipeline *pipeline, int stream);

    /* Frees the sink, even on failure. */
    fv_status (*close)(fv_sink *sink, fv_error *err);
} fv_sink_ops;

/* The first member of each kind's own struct, which sets `ops` and zeroes the rest. */
struct fv_sink {
    const fv_sink_ops *ops;
    bool is_taken;   /* by a stream of a pipeline */
    bool is_watched; /* by a person, so a pipeline plays files to it at their own speed */
    bool keeps_alpha;
    fv_reshape shape; /* that frames get before `write` */
    fv_sink *copy;    /* the file that also gets them, or NULL */
};

/*
 * `options` is from fv_stream_options_read(). It and `uri` are borrowed for this call only. A sink
 * that a failure leaves in `*out` is closed by the caller.
 */
typedef fv_status fv_sink_open_fn(const fv_uri *uri, const fv_stream_options *options,
                                  fv_sink **out, fv_error *err);

fv_sink_open_fn fv_photo_sink_open, fv_json_sink_open;

/* Opens the video file that `options->save` names. `*out` is NULL if it names none. */
fv_status fv_sink_open_copy(const fv_stream_options *options, fv_sink **out, fv_error *err);

bool fv_sink_wants_picture(fv_sink *sink, int stream);

#endif
