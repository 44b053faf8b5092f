/* Stream options: their checks, and the flip and size that they ask for. */
#ifndef FV_MEDIA_OPTIONS_H
#define FV_MEDIA_OPTIONS_H

#include "base/error.h"
#include "fovea/media.h"

/*
 * Checks `given`, and fills in defaults but for `buffers`, `rate` and the size. `codec`, `coder`
 * and `flip` become NULL, or a constant in the spelling of fovea/media.h.
 */
fv_status fv_stream_options_read(const fv_stream_options *given, fv_stream_options *out,
                                 fv_error *err);

/* Opens the video file that `options->save` names. `*out` is NULL if it names none. */
fv_status fv_open_copy(const fv_stream_options *options, fv_sink **out, fv_error *err);

/* A zeroed one changes nothing. */
typedef struct fv_reshape {
    int orientation;   /* as in EXIF */
    int width, height; /* after the flip; one that is 0 keeps the proportions */
} fv_reshape;

fv_reshape fv_reshape_of(const fv_stream_options *options);

/* `*out` is a new RGB image, or NULL if `image` will do as it is. */
fv_status fv_reshape_apply(const fv_reshape *shape, const fv_image *image, fv_image **out,
                           fv_error *err);

#endif
