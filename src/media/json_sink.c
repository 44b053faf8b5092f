/* A line of JSON for each result. Lines go out one by one, so that `tail -f` follows them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "media/sink.h"

typedef struct json_sink {
    fv_sink sink;
    FILE *stream;
    char path[];
} json_sink;

static fv_status refuse(const json_sink *self, fv_error *err)
{
    return fv_fail(err, FV_ERR_IO, "cannot write %s: %s", self->path, strerror(errno));
}

static bool never(fv_sink *sink, int stream)
{
    (void)sink, (void)stream;
    return false;
}

static fv_status write_line(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    json_sink *self = (json_sink *)sink;
    char *json = NULL;
    FV_TRY(fv_sample_json(sample, &json, err));
    const bool is_written = fprintf(self->stream, "%s\n", json) >= 0 && fflush(self->stream) == 0;
    const fv_status status = is_written ? FV_OK : refuse(self, err);
    free(json);
    return status;
}

static fv_status close_lines(fv_sink *sink, fv_error *err)
{
    json_sink *self = (json_sink *)sink;
    const fv_status status = self->stream && fclose(self->stream) == 0 ? FV_OK : refuse(self, err);
    free(self);
    return status;
}

fv_status fv_json_sink_open(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                            fv_error *err)
{
    static const fv_sink_ops ops = {
        .is_shared = true, .wants_picture = never, .write = write_line, .close = close_lines};
    (void)options;
    FV_TRY(fv_make_folder_of(uri->path, err));
    const size_t size = strlen(uri->path) + 1;
    json_sink *self = calloc(1, sizeof *self + size);
    if (!self)
        return fv_out_of_memory(err);
    self->sink.ops = &ops;
    memcpy(self->path, uri->path, size);
    if (!(self->stream = fopen(self->path, "we")))
        return close_lines(&self->sink, err);
    *out = &self->sink;
    return FV_OK;
}
