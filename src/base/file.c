#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static fv_status fail_io(const char *verb, const char *path, fv_error *err)
{
    return fv_fail(err, FV_ERR_IO, "cannot %s %s: %s", verb, path, strerror(errno));
}

static fv_status fail_too_large(const char *path, size_t limit, fv_error *err)
{
    return fv_fail(err, FV_ERR_LIMIT, "%s is larger than the limit of %zu bytes", path, limit);
}

static fv_status read_stream(FILE *stream, const char *path, size_t limit, fv_bytes *out,
                             fv_error *err)
{
    struct stat info;
    if (fstat(fileno(stream), &info) != 0)
        return fail_io("read", path, err);
    if ((uint64_t)info.st_size > limit)
        return fail_too_large(path, limit, err);

    /* A pipe reports no size, so the buffer may have to grow. */
    for (size_t room = (size_t)info.st_size + 4096;; room *= 2) {
        uint8_t *grown = out->data ? realloc(out->data, room + 1) : fv_alloc_aligned(room + 1);
        if (!grown)
            return fv_out_of_memory(err);
        out->data = grown;
        out->size += fread(out->data + out->size, 1, room - out->size, stream);
        out->data[out->size] = 0;
        if (ferror(stream))
            return fail_io("read", path, err);
        if (out->size > limit)
            return fail_too_large(path, limit, err);
        if (out->size < room)
            return FV_OK;
    }
}

fv_status fv_file_read(const char *path, size_t limit, fv_bytes *out, fv_error *err)
{
    *out = (fv_bytes){0};
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail_io("open", path, err);
    const fv_status status = read_stream(stream, path, limit, out, err);
    fclose(stream);
    if (status != FV_OK) {
        free(out->data);
        *out = (fv_bytes){0};
    }
    return status;
}

static FILE *open_temporary(fv_file_writer *writer)
{
    static atomic_uint serial;
    for (;;) {
        char *name;
        if (asprintf(&name, "%s.%d-%u.tmp", writer->path, getpid(), serial++) < 0)
            return NULL;
        FILE *stream = fopen(name, "wbxe");
        if (stream) {
            writer->temporary = name;
            return stream;
        }
        free(name);
        if (errno != EEXIST)
            return NULL;
    }
}

fv_status fv_file_begin(const char *path, fv_file_writer *writer, fv_error *err)
{
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    const bool in_place = exists && !S_ISREG(info.st_mode);

    /* Resolved, so that a symbolic link is written through and not replaced. */
    *writer = (fv_file_writer){.path = exists && !in_place ? realpath(path, NULL) : strdup(path)};
    if (writer->path)
        writer->stream = in_place ? fopen(path, "wbe") : open_temporary(writer);
    if (writer->stream)
        return FV_OK;

    const fv_status status = fail_io("write", path, err);
    fv_file_abandon(writer);
    return status;
}

fv_status fv_file_commit(fv_file_writer *writer, fv_error *err)
{
    bool written = fflush(writer->stream) == 0 && !ferror(writer->stream);
    written &= fclose(writer->stream) == 0;
    writer->stream = NULL;
    if (written && writer->temporary)
        written = rename(writer->temporary, writer->path) == 0;

    const fv_status status = written ? FV_OK : fail_io("write", writer->path, err);
    fv_file_abandon(writer);
    return status;
}

void fv_file_abandon(fv_file_writer *writer)
{
    if (writer->stream)
        fclose(writer->stream);
    if (writer->temporary)
        unlink(writer->temporary);
    free(writer->temporary);
    free(writer->path);
    *writer = (fv_file_writer){0};
}

fv_status fv_file_write(const char *path, const void *data, size_t size, fv_error *err)
{
    fv_file_writer writer;
    FV_TRY(fv_file_begin(path, &writer, err));
    fwrite(data, 1, size, writer.stream);
    return fv_file_commit(&writer, err);
}

fv_status fv_make_folders(const char *path, fv_error *err)
{
    char *prefix = strdup(path);
    if (!prefix)
        return fv_out_of_memory(err);

    fv_status status = FV_OK;
    for (size_t end = 1; status == FV_OK && end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != 0)
            continue;
        prefix[end] = 0;
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            status = fail_io("make the folder", prefix, err);
        prefix[end] = path[end];
    }
    free(prefix);
    return status;
}

fv_status fv_make_folder_of(const char *path, fv_error *err)
{
    const char *slash = strrchr(path, '/');
    char *folder = strndup(path, slash ? (size_t)(slash - path) : 0);
    const fv_status status = folder ? fv_make_folders(folder, err) : fv_out_of_memory(err);
    free(folder);
    return status;
}
