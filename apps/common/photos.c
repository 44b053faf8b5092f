#include "common/photos.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool is_photo_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot &&
           (!strcasecmp(dot, ".jpg") || !strcasecmp(dot, ".jpeg") || !strcasecmp(dot, ".png"));
}

/* Takes over `path`, which is NULL if memory ran out. */
static fv_status append(photo_list *list, char *path, fv_error *err)
{
    if (path && list->count == list->capacity) {
        photo *items = reallocarray(list->items, 2 * list->count + 16, sizeof *items);
        if (items) {
            list->items = items;
            list->capacity = 2 * list->count + 16;
        }
    }
    if (!path || list->count == list->capacity) {
        free(path);
        return OUT_OF_MEMORY(err);
    }
    list->items[list->count++] = (photo){path};
    return FV_OK;
}

static fv_status add_folder(photo_list *list, const char *folder, fv_error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return FAIL(err, FV_ERR_IO, "cannot list %s: %s", folder, strerror(errno));
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    fv_status status = FV_OK;
    for (const struct dirent *entry; status == FV_OK && (entry = readdir(listing));) {
        /* Hidden files include the ._NAME.jpg that macOS leaves beside each photo. */
        if (entry->d_name[0] == '.' || entry->d_type == DT_DIR || !is_photo_name(entry->d_name))
            continue;
        char *path = NULL;
        status = append(
            list, asprintf(&path, "%s%s%s", folder, slash, entry->d_name) < 0 ? NULL : path, err);
    }
    closedir(listing);
    return status;
}

static fv_status add_matches(photo_list *list, const char *pattern, fv_error *err)
{
    glob_t matches = {0};
    glob(pattern, GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, NULL, &matches);
    fv_status status = FV_OK;
    for (size_t i = 0; i < matches.gl_pathc && status == FV_OK; i++)
        if (is_photo_name(matches.gl_pathv[i]))
            status = append(list, strdup(matches.gl_pathv[i]), err);
    globfree(&matches);
    return status;
}

static int compare_photos(const void *a, const void *b)
{
    return strverscmp(((const photo *)a)->path, ((const photo *)b)->path);
}

fv_status photos_add(photo_list *list, const char *argument, fv_error *err)
{
    struct stat info;
    const bool exists = stat(argument, &info) == 0, was_in_run = list->is_in_run;
    const size_t first = list->count;
    list->is_in_run = exists ? !S_ISDIR(info.st_mode) : !strpbrk(argument, "*?[{");
    if (list->is_in_run) {
        TRY(append(list, strdup(argument), err));
        list->items[first].frame = was_in_run && first ? list->items[first - 1].frame + 1 : 0;
        return FV_OK;
    }

    TRY(exists ? add_folder(list, argument, err) : add_matches(list, argument, err));
    if (list->count == first)
        return FAIL(err, FV_ERR_IO, "%s %s no JPEG or PNG file", argument,
                    exists ? "holds" : "matches");
    qsort(list->items + first, list->count - first, sizeof *list->items, compare_photos);
    for (size_t i = first; i < list->count; i++)
        list->items[i].frame = (int64_t)(i - first);
    return FV_OK;
}

void photos_free(photo_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
}
