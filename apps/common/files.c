#include "common/files.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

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

fv_status save_text(const char *path, const char *text, fv_error *err)
{
    return fv_file_write(path, text, strlen(text), err);
}
