#include "destinations.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/files.h"

/* Sets, as JSON objects. */
typedef struct claims {
    json_t *photos; /* by device and inode, since a file has many names */
    json_t *paths;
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

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? S_ISDIR(info.st_mode) : !strchr(name_of(path), '.');
}

/* The "%i" or "%04d" in a file's name, and its length. NULL if there is none. */
static const char *find_counter(const char *path, size_t *length)
{
    for (const char *at = strchr(name_of(path), '%'); at; at = strchr(at + 1, '%')) {
        *length = 2 + strspn(at + 1, "0123456789");
        if (*length <= 4 && (at[*length - 1] == 'i' || at[*length - 1] == 'd'))
            return at;
    }
    return NULL;
}

static char *path_of_file(const char *given, size_t index)
{
    size_t length = 0;
    const char *counter = find_counter(given, &length);
    if (!counter)
        return strdup(given);
    return new_text("%.*s%0*zu%s", (int)(counter - given), given,
                    (int)strtol(counter + 1, NULL, 10), index, counter + length);
}

/* Photos of one name from several folders become NAME.jpg, NAME-2.jpg and so on. */
static char *path_in_folder(const destination *self, const char *source, const claims *taken)
{
    const char *name = name_of(source), *dot = strrchr(name, '.');
    const int stem = (int)(dot ? (size_t)(dot - name) : strlen(name));
    const char *extension = self->extension ? self->extension : is_photo_name(name) ? dot : ".png";
    const char *slash = *name_of(self->given) ? "/" : "";

    char *path = new_text("%s%s%.*s%s", self->given, slash, stem, name, extension);
    for (int number = 2; path && json_object_get(taken->paths, path); number++) {
        free(path);
        path = new_text("%s%s%.*s-%d%s", self->given, slash, stem, name, number, extension);
    }
    return path;
}

static fv_status check_file(const destination *self, size_t photo_count, fv_error *err)
{
    const char *dot = strrchr(self->given, '.');
    size_t length = 0;
    if (self->takes_any_photo ? !is_photo_name(self->given)
                              : !dot || strcasecmp(dot, self->extension) != 0)
        return FAIL(err, FV_ERR_ARGUMENT, "%s needs a %s file or a folder/, got '%s'", self->flag,
                    self->takes_any_photo ? ".jpg or .png" : self->extension, self->given);
    if (photo_count > 1 && !find_counter(self->given, &length))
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
    return json_object_set_nocheck(taken->paths, path, json_true()) ? OUT_OF_MEMORY(err) : FV_OK;
}

static fv_status make_folder_of(const char *path, fv_error *err)
{
    if (name_of(path) == path)
        return FV_OK;
    char *folder = strndup(path, (size_t)(name_of(path) - path));
    const fv_status status = folder ? make_folders(folder, err) : OUT_OF_MEMORY(err);
    free(folder);
    return status;
}

static fv_status plan(destination *self, const photo_list *photos, claims *taken, fv_error *err)
{
    const bool in_folder = is_folder(self->given);
    if (!in_folder)
        TRY(check_file(self, photos->count, err));
    if (!(self->paths = calloc(photos->count + 1, sizeof *self->paths)))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < photos->count; i++) {
        self->paths[i] = in_folder ? path_in_folder(self, photos->items[i].path, taken)
                                   : path_of_file(self->given, i);
        TRY(claim(self, self->paths[i], taken, err));
    }
    return photos->count ? make_folder_of(self->paths[0], err) : FV_OK;
}

static fv_status plan_all(destination *all, size_t count, const photo_list *photos, claims *taken,
                          fv_error *err)
{
    for (size_t i = 0; i < photos->count; i++) {
        const identity file = identify(photos->items[i].path);
        if (*file.text && json_object_set(taken->photos, file.text, json_true()))
            return OUT_OF_MEMORY(err);
    }
    for (size_t i = 0; i < count; i++)
        if (all[i].given)
            TRY(plan(&all[i], photos, taken, err));
    return FV_OK;
}

fv_status destinations_plan(destination *all, size_t count, const photo_list *photos, fv_error *err)
{
    claims taken = {json_object(), json_object()};
    const fv_status status = plan_all(all, count, photos, &taken, err);
    json_decref(taken.photos);
    json_decref(taken.paths);
    return status;
}

void destination_free(destination *self)
{
    for (char **path = self->paths; path && *path; path++)
        free(*path);
    free(self->paths);
}
