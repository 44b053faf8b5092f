/* A line of JSON for each result. Lines go out one by one, so that `tail -f` follows them. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "media/sink.h"

typedef struct json_sink {
    fv_sink sink;
    pthread_mutex_t lock;
    int file;
    off_t size; /* of the whole lines */
    char path[];
} json_sink;

static bool never(fv_sink *sink, int stream)
{
    (void)sink, (void)stream;
    return false;
}

/* Part of a line, as a full disk leaves it, is taken back: it would stop every reader. */
static fv_status append(json_sink *self, const char *line, size_t size, fv_error *err)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(self->file, line + done, size - done));
        if (count < 0) {
            const fv_status status = fv_file_fail("write", self->path, err);
            if (ftruncate(self->file, self->size) == 0)
                lseek(self->file, self->size, SEEK_SET);
            return status;
        }
        done += (size_t)count;
    }
    self->size += (off_t)size;
    return FV_OK;
}

static fv_status write_line(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    json_sink *self = (json_sink *)sink;
    char *line = NULL;
    FV_TRY(fv_sample_json(sample, &line, err));
    const size_t length = strlen(line);
    line[length] = '\n';
    pthread_mutex_lock(&self->lock);
    const fv_status status = append(self, line, length + 1, err);
    pthread_mutex_unlock(&self->lock);
    free(line);
    return status;
}

static fv_status close_lines(fv_sink *sink, fv_error *err)
{
    json_sink *self = (json_sink *)sink;
    const fv_status status =
        self->file >= 0 && close(self->file) ? fv_file_fail("write", self->path, err) : FV_OK;
    pthread_mutex_destroy(&self->lock);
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
    pthread_mutex_init(&self->lock, NULL);
    memcpy(self->path, uri->path, size);
    *out = &self->sink;
    self->file = open(self->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return self->file < 0 ? fv_file_fail("write", self->path, err) : FV_OK;
}
