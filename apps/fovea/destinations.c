#include "destinations.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/paths.h"
#include "fovea/private/file.h"

/* Sets, as JSON objects. */
typedef struct claims {
    json_t *photos; /* by device and inode, since a file has many names */
    json_t *paths;  /* each with the last number that a namesake was given */
} claims;

typedef struct identity {
    char text[48]; /* empty for a file that does not exist */
} identity;

static identity identify(const char *path)
{
    identity file = {""};
    struct stat info;
    if (stat(path, &info) == 0)
        snprintf(file.text, sizeof file.text, "%jx:%jx", (uintmax_t)info.st_dev,
                 (uintmax_t)info.st_ino);
    return file;
}

PRINTF_LIKE(1) static char *new_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

bool names_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? S_ISDIR(info.st_mode) : !strchr(file_name(path), '.');
}

static char *path_of_file(const char *given, size_t index)
{
    char path[2 * PATH_MAX];
    fv_uri_number(given, (int64_t)index, path, sizeof path);
    return strdup(path);
}

/* Photos of one name from several folders become NAME.jpg, NAME-2.jpg and so on. */
static char *path_in_folder(const destination *self, const char *source, const claims *taken)
{
    const char *name = file_name(source), *dot = strrchr(name, '.');
    const int stem = (int)(dot ? (size_t)(dot - name) : strlen(name));
    const char *extension = self->extension ? self->extension : is_photo_name(name) ? dot : ".png";
    const char *slash = *file_name(self->given) ? "/" : "";

    char *path = new_text("%s%s%.*s%s", self->given, slash, stem, name, extension);
    json_t *last = path ? json_object_get(taken->paths, path) : NULL;
    while (path && json_object_get(taken->paths, path)) {
        const int number = (int)json_integer_value(last) + 1;
        json_integer_set(last, number);
        free(path);
        path = new_text("%s%s%.*s-%d%s", self->given, slash, stem, name, number, extension);
    }
    return path;
}

static fv_status check_file(const destination *self, size_t photo_count, fv_error *err)
{
    const char *dot = strrchr(self->given, '.');
    if (self->takes_any_photo ? !is_photo_name(self->given)
                              : !dot || strcasecmp(dot, self->extension) != 0)
        return FAIL(err, FV_ERR_ARGUMENT, "%s needs a %s file or a folder/, got '%s'", self->flag,
                    self->takes_any_photo ? ".jpg or .png" : self->extension, self->given);
    if (photo_count > 1 && !fv_uri_number(self->given, 0, NULL, 0))
        return FAIL(err, FV_ERR_ARGUMENT,
                    "for %zu photos, %s needs a folder, or a name with %%i in it; got '%s'",
                    photo_count, self->flag, self->given);
    return FV_OK;
}

static fv_status claim(const destination *self, const char *path, claims *taken, fv_error *err)
{
    if (!path)
        return OUT_OF_MEMORY(err);
    if (json_object_get(taken->photos, identify(path).text) || json_object_get(taken->paths, path))
        return FAIL(err, FV_ERR_ARGUMENT, "%s would write over %s, which this run %s", self->flag,
                    path, json_object_get(taken->paths, path) ? "also writes" : "reads");
    return json_object_set_new_nocheck(taken->paths, path, json_integer(1)) ? OUT_OF_MEMORY(err)
                                                                            : FV_OK;
}

static fv_status plan(destination *self, const fv_source *photos, size_t photo_count, claims *taken,
                      fv_error *err)
{
    const bool in_folder = names_folder(self->given);
    if (!in_folder)
        TRY(check_file(self, photo_count, err));
    if (!(self->paths = calloc(photo_count + 1, sizeof *self->paths)))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < photo_count; i++) {
        self->paths[i] = in_folder ? path_in_folder(self, fv_source_photo(photos, i), taken)
                                   : path_of_file(self->given, i);
        TRY(claim(self, self->paths[i], taken, err));
    }
    return photo_count ? fv_make_folder_of(self->paths[0], err) : FV_OK;
}

static fv_status plan_all(destination *all, size_t count, const fv_source *photos,
                          size_t photo_count, claims *taken, fv_error *err)
{
    for (size_t i = 0; i < photo_count; i++) {
        const identity file = identify(fv_source_photo(photos, i));
        if (*file.text && json_object_set(taken->photos, file.text, json_true()))
            return OUT_OF_MEMORY(err);
    }
    for (size_t i = 0; i < count; i++)
        if (all[i].given)
            TRY(plan(&all[i], photos, photo_count, taken, err));
    return FV_OK;
}

fv_status destinations_plan(destination *all, size_t count, const fv_source *photos,
                            size_t photo_count, fv_error *err)
{
    claims taken = {json_object(), json_object()};
    const fv_status status = plan_all(all, count, photos, photo_count, &taken, err);
    json_decref(taken.photos);
    json_decref(taken.paths);
    return status;
}

fv_status destination_plan_frames(destination *self, fv_error *err)
{
    if (!self->given)
        return FV_OK;
    if (names_folder(self->given)) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/%%i%s", self->given, self->extension);
        TRY(destination_set(self, pattern, err));
    }
    TRY(check_file(self, 1, err));
    if (!fv_uri_number(self->given, 0, NULL, 0))
        return FAIL(err, FV_ERR_ARGUMENT,
                    "for a video, %s needs a folder, or a name with %%i in it; got '%s'",
                    self->flag, self->given);
    return fv_make_folder_of(self->given, err);
}

fv_status destination_set(destination *self, const char *path, fv_error *err)
{
    free(self->given);
    return (self->given = strdup(path)) ? FV_OK : OUT_OF_MEMORY(err);
}

bool destination_path(const destination *self, size_t index, char path[PATH_MAX])
{
    if (self->paths)
        snprintf(path, PATH_MAX, "%s", self->paths[index]);
    else if (self->given)
        fv_uri_number(self->given, (int64_t)index, path, PATH_MAX);
    return self->given;
}

void destination_free(destination *self)
{
    for (char **path = self->paths; path && *path; path++)
        free(*path);
    free(self->paths);
    free(self->given);
}
