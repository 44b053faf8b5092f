#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define OWN_FILES "/proc/self/fd"

fv_status fv_file_fail(const char *verb, const char *path, fv_error *err)
{
    const fv_status status = errno == ENOMEM ? FV_ERR_MEMORY : FV_ERR_IO;
    return fv_fail(err, status, "cannot %s %s: %s", verb, path, strerror(errno));
}

static fv_status read_stream(FILE *stream, const char *path, fv_limit *limit, fv_bytes *out,
                             fv_error *err)
{
    struct stat info;
    if (fstat(fileno(stream), &info) != 0)
        return fv_file_fail("read", path, err);
    if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode))
        return fv_fail(err, FV_ERR_IO, "cannot read %s: it is a device, not a file", path);
    FV_TRY(fv_limit_check(limit, info.st_size, err, "%s", path));

    /* A pipe reports no size, so the buffer may have to grow. */
    for (size_t room = (size_t)info.st_size + 4096;; room *= 2) {
        uint8_t *grown = out->data ? realloc(out->data, room + 1) : fv_alloc_aligned(room + 1);
        if (!grown)
            return fv_out_of_memory(err);
        out->data = grown;
        out->size += fread(out->data + out->size, 1, room - out->size, stream);
        out->data[out->size] = 0;
        if (ferror(stream))
            return fv_file_fail("read", path, err);
        FV_TRY(fv_limit_check(limit, (int64_t)out->size, err, "%s", path));
        if (out->size < room)
            return FV_OK;
    }
}

fv_status fv_file_read(const char *path, fv_limit *limit, fv_bytes *out, fv_error *err)
{
    *out = (fv_bytes){0};
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fv_file_fail("open", path, err);
    const fv_status status = read_stream(stream, path, limit, out, err);
    fclose(stream);
    if (status != FV_OK) {
        free(out->data);
        *out = (fv_bytes){0};
    }
    return status;
}

/* Calls `create` on names beside the file's own until one is free. Returns what it does. */
static int take_temporary_name(fv_file_writer *writer, int (*create)(FILE *, const char *name))
{
    static atomic_uint serial;
    /* A long name is cut, so that the suffix still fits. */
    const char *slash = strrchr(writer->path, '/');
    const int kept = (slash ? (int)(slash - writer->path) : 0) + NAME_MAX - 32;
    for (;;) {
        char *name;
        if (asprintf(&name, "%.*s.%d-%u.tmp", kept, writer->path, getpid(), serial++) < 0)
            return -1;
        const int result = create(writer->stream, name);
        if (result >= 0) {
            writer->temporary = name;
            return result;
        }
        free(name);
        if (errno != EEXIST)
            return -1;
    }
}

static int create_empty(FILE *unused, const char *name)
{
    (void)unused;
    return open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static int give_name(FILE *stream, const char *name)
{
    char link[32];
    snprintf(link, sizeof link, OWN_FILES "/%d", fileno(stream));
    return linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static int open_aside(fv_file_writer *writer)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", writer->path);
    const bool can_be_named = access(OWN_FILES, X_OK) == 0;
    const int nameless =
        can_be_named ? open(dirname(folder), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
    return nameless >= 0 ? nameless : take_temporary_name(writer, create_empty);
}

/* The descriptor of stdout or stderr if it was sent to this regular file, or else -1. */
static int redirected_to(const struct stat *file)
{
    struct stat info;
    for (int output = STDOUT_FILENO; S_ISREG(file->st_mode) && output <= STDERR_FILENO; output++)
        if (fstat(output, &info) == 0 && info.st_dev == file->st_dev && info.st_ino == file->st_ino)
            return output;
    return -1;
}

static int open_in_place(const char *path, const struct stat *old)
{
    const int output = redirected_to(old);
    return output >= 0 ? fcntl(output, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
}

static bool open_stream(fv_file_writer *writer, const struct stat *old)
{
    const int file = writer->in_place ? open_in_place(writer->path, old) : open_aside(writer);
    if (file < 0)
        return false;
    /* A private file stays private. Where permissions cannot be set, there are none to keep. */
    if (writer->replaces)
        fchmod(file, old->st_mode & ACCESSPERMS);
    writer->stream = fdopen(file, "wb");
    if (!writer->stream)
        close(file);
    return writer->stream != NULL;
}

/* The name to give a new file: `path`, or where it leads if it is a link to nothing yet. */
static char *follow_links(const char *path)
{
    char *name = strdup(path), target[PATH_MAX];
    for (ssize_t length; name && (length = readlink(name, target, sizeof target)) > 0;) {
        char *link = name;
        const char *slash = target[0] == '/' ? NULL : strrchr(link, '/');
        const int folder = slash ? (int)(slash + 1 - link) : 0;
        if (asprintf(&name, "%.*s%.*s", folder, link, (int)length, target) < 0)
            name = NULL;
        free(link);
    }
    return name;
}

fv_status fv_file_begin(const char *path, fv_file_writer *writer, fv_error *err)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    /* Such as a ring of links, or a link that the kernel forbids us to follow. */
    if (!exists && errno != ENOENT) {
        *writer = (fv_file_writer){0};
        return fv_file_fail("write", path, err);
    }
    /* Replacing the file behind /dev/stdout would lose all else that is printed there. */
    const bool replaces = exists && S_ISREG(old.st_mode) && redirected_to(&old) < 0;
    *writer = (fv_file_writer){
        /* Resolved, so that a symbolic link is written through and not replaced. */
        .path = replaces ? realpath(path, NULL)
                : exists ? strdup(path)
                         : follow_links(path),
        .in_place = exists && !replaces,
        .replaces = replaces,
    };
    if (writer->path && open_stream(writer, &old))
        return FV_OK;

    const fv_status status = fv_file_fail("write", path, err);
    fv_file_abandon(writer);
    return status;
}

static bool finish(fv_file_writer *writer)
{
    FILE *stream = writer->stream;
    if (fflush(stream) != 0 || ferror(stream))
        return false;
    if (writer->in_place)
        return true;
    /* Or a power cut could take both the old contents and the new. New files are not worth it. */
    if (writer->replaces && fdatasync(fileno(stream)) != 0)
        return false;
    if (!writer->temporary) {
        if (give_name(stream, writer->path) == 0)
            return true;
        if (errno != EEXIST || take_temporary_name(writer, give_name) != 0)
            return false;
    }
    /* NFS reports a full disk only when the file is closed. */
    writer->stream = NULL;
    return fclose(stream) == 0 && rename(writer->temporary, writer->path) == 0;
}

fv_status fv_file_commit(fv_file_writer *writer, fv_error *err)
{
    const fv_status status = finish(writer) ? FV_OK : fv_file_fail("write", writer->path, err);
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
            status = fv_file_fail("make the folder", prefix, err);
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
