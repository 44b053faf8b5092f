#include "common/paths.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

file_path path_of(const char *format, ...)
{
    file_path path;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    /* The start of a path may name another file, but no part of one is longer than NAME_MAX. */
    if (length >= (int)sizeof path.text)
        memset(path.text + NAME_MAX, '.', sizeof path.text - NAME_MAX - 1);
    return path;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *extension_of(const char *path)
{
    const char *dot = strrchr(file_name(path), '.');
    return dot ? dot + 1 : "";
}

bool has_extension(const char *path, const char *extension)
{
    return strcasecmp(extension_of(path), extension) == 0;
}

bool is_photo_name(const char *path)
{
    return has_extension(path, "jpg") || has_extension(path, "jpeg") || has_extension(path, "png");
}
