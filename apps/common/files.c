#include "common/files.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool is_photo_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot &&
           (!strcasecmp(dot, ".jpg") || !strcasecmp(dot, ".jpeg") || !strcasecmp(dot, ".png"));
}

fv_status make_folders(const char *path, fv_error *err)
{
    if (access(path, F_OK) == 0)
        return FV_OK;
    if (errno == ENOENT && strchr(path, '/'))
        TRY(make_folders(dirname(strdupa(path)), err));
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return FAIL(err, FV_ERR_IO, "cannot make the folder %s: %s", path, strerror(errno));
    return FV_OK;
}

static bool write_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *stream = fopen(path, "w");
    if (!stream)
        return false;
    bool written = fwrite(bytes, 1, size, stream) == size;
    return fclose(stream) == 0 && written;
}

static bool replace_file(const char *path, const void *bytes, size_t size)
{
    char *temporary;
    if (asprintf(&temporary, "%s.%d.tmp", path, getpid()) < 0)
        return false;
    bool replaced = write_bytes(temporary, bytes, size) && rename(temporary, path) == 0;
    int cause = errno;
    unlink(temporary);
    free(temporary);
    errno = cause;
    return replaced;
}

fv_status save_bytes(const char *path, const void *bytes, size_t size, fv_error *err)
{
    struct stat info;
    bool in_place = lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
    if (!(in_place ? write_bytes(path, bytes, size) : replace_file(path, bytes, size)))
        return FAIL(err, FV_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    return FV_OK;
}

fv_status save_text(const char *path, const char *text, fv_error *err)
{
    return save_bytes(path, text, strlen(text), err);
}
