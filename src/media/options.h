/* Stream options: their checks and their defaults. */
#ifndef FV_MEDIA_OPTIONS_H
#define FV_MEDIA_OPTIONS_H

#include "fovea/media.h"
#include "media/reshape.h"

/*
 * Checks `given`, and fills in defaults but for `buffers`, `rate` and the size. `codec`, `coder`
 * and `flip` become NULL, or a constant in the spelling of fovea/media.h.
 */
fv_status fv_stream_options_read(const fv_stream_options *given, fv_stream_options *out,
                                 fv_error *err);

fv_reshape fv_reshape_of(const fv_stream_options *options);

#endif
