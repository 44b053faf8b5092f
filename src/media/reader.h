/* What each kind of source implements. The source's own thread reads from it into a queue. */
#ifndef FV_MEDIA_READER_H
#define FV_MEDIA_READER_H

#include "media/options.h"
#include "media/uri.h"

typedef struct fv_reader fv_reader;

/* The first member of each kind's own struct. */
struct fv_reader {
    /*
     * As fv_source_capture(), with a short timeout of its own choice. `out` comes with the source's
     * name, and a failure in the place of a frame may set its number too.
     */
    fv_status (*read)(fv_reader *reader, fv_sample *out, fv_error *err);
    void (*close)(fv_reader *reader);
    fv_source_state state; /* but for `name`; `dropped` counts only the reader's own */
};

/* `uri` outlives the reader. `options` is from fv_stream_options_read(), for this call only. */
typedef fv_status fv_reader_open_fn(const fv_uri *uri, const fv_stream_options *options,
                                    fv_reader **out, fv_error *err);

fv_reader_open_fn fv_photos_open;
fv_status fv_photos_add(fv_reader *reader, const char *path, fv_error *err);
const char *fv_photos_path(const fv_reader *reader, size_t index);

#endif
