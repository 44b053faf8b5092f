/* What sources and outputs share: their flags, and telling photos from the rest. */
#ifndef COMPAT_STREAM_FLAGS_H
#define COMPAT_STREAM_FLAGS_H

#include "fovea/compat/stream.h"
#include "fovea/private/media.h"
#include "search.h"

/* It holds the text that `info` points to. */
typedef struct stream_state {
    fvc_stream_info info;
    file_path uri, save;
    char codec[32], coder[32], flip[32];
} stream_state;

/* `side` is FVC_FLAGS_SOURCE or FVC_FLAGS_OUTPUT. The text of `options` points into `args`. */
fv_status stream_read_flags(unsigned side, const char *uri, const fvc_args *args,
                            fv_stream_options *options, stream_state *state, fv_error *err);

/* The path that `uri` is, if it is one of photos. Otherwise NULL. */
const char *stream_photo_path(const char *uri);

#endif
