/* Photos as a source: files, folders and patterns, with 2.jpg before 10.jpg. */
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "image/image.h"
#include "media/reader.h"

typedef struct photo {
    char *path;
    int64_t frame; /* in its sequence */
} photo;

typedef struct album {
    fv_reader reader;
    fv_reshape shape;
    int passes; /* 0 for ever */
    photo *items;
    size_t count, capacity;
    bool is_in_run; /* the last to be added was a file, so another carries its sequence on */
    int64_t next;
} album;

/* Takes over `path`, which is NULL if memory ran out. */
static fv_status append(album *self, char *path, fv_error *err)
{
    if (path && self->count == self->capacity) {
        photo *items = reallocarray(self->items, 2 * self->count + 16, sizeof *items);
        if (items) {
            self->items = items;
            self->capacity = 2 * self->count + 16;
        }
    }
    if (!path || self->count == self->capacity) {
        free(path);
        return fv_out_of_memory(err);
    }
    self->items[self->count++] = (photo){path};
    self->reader.state.length += self->passes;
    return FV_OK;
}

static fv_status add_folder(album *self, const char *folder, fv_error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return fv_file_fail("list", folder, err);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    fv_status status = FV_OK;
    for (const struct dirent *entry; status == FV_OK && (entry = readdir(listing));) {
        /* Hidden files include the ._NAME.jpg that macOS leaves beside each photo. */
        if (entry->d_name[0] == '.' || entry->d_type == DT_DIR || !fv_is_photo_name(entry->d_name))
            continue;
        char *path = NULL;
        status = append(
            self, asprintf(&path, "%s%s%s", folder, slash, entry->d_name) < 0 ? NULL : path, err);
    }
    closedir(listing);
    return status;
}

/* As in a shell, a folder that cannot be listed matches nothing. */
static int pass_over(const char *folder, int cause)
{
    (void)folder;
    return cause == ENOMEM;
}

static fv_status add_matches(album *self, const char *pattern, fv_error *err)
{
    glob_t matches = {0};
    const int outcome = glob(pattern, GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, pass_over, &matches);
    fv_status status = outcome && outcome != GLOB_NOMATCH ? fv_out_of_memory(err) : FV_OK;
    for (size_t i = 0; i < matches.gl_pathc && status == FV_OK; i++)
        if (fv_is_photo_name(matches.gl_pathv[i]))
            status = append(self, strdup(matches.gl_pathv[i]), err);
    globfree(&matches);
    return status;
}

static int compare_photos(const void *a, const void *b)
{
    return strverscmp(((const photo *)a)->path, ((const photo *)b)->path);
}

/* Whether a single file can be read shows only in its turn. */
fv_status fv_photos_add(fv_reader *reader, const char *path, fv_error *err)
{
    album *self = (album *)reader;
    struct stat info;
    const bool exists = stat(path, &info) == 0, was_in_run = self->is_in_run;
    const size_t first = self->count;
    self->is_in_run = exists ? !S_ISDIR(info.st_mode) : !strpbrk(path, "*?[{");
    if (self->is_in_run) {
        FV_TRY(append(self, strdup(path), err));
        self->items[first].frame = was_in_run && first ? self->items[first - 1].frame + 1 : 0;
        return FV_OK;
    }

    FV_TRY(exists ? add_folder(self, path, err) : add_matches(self, path, err));
    if (self->count == first)
        return fv_fail(err, FV_ERR_IO, "%s %s no JPEG or PNG file", path,
                       exists ? "holds" : "matches");
    qsort(self->items + first, self->count - first, sizeof *self->items, compare_photos);
    for (size_t i = first; i < self->count; i++)
        self->items[i].frame = (int64_t)(i - first);
    return FV_OK;
}

const char *fv_photos_path(const fv_reader *reader, size_t index)
{
    const album *self = (const album *)reader;
    return index < self->count ? self->items[index].path : NULL;
}

static fv_status read_photo(fv_reader *reader, fv_sample *out, fv_error *err)
{
    album *self = (album *)reader;
    /* A pass without one good photo is not worth another. */
    const bool is_hopeless = self->next == (int64_t)self->count && !reader->state.width;
    if (is_hopeless || (self->passes && self->next == reader->state.length))
        return FV_ERR_END;

    const photo *item = &self->items[(size_t)self->next % self->count];
    out->source = item->path;
    out->frame = item->frame;
    out->has_time = reader->state.rate > 0;
    out->time = out->has_time ? (double)self->next / reader->state.rate : 0;
    self->next++;

    fv_image *loaded = NULL;
    FV_TRY(fv_image_load(item->path, &loaded, err));
    const fv_status status = fv_reshape_apply(&self->shape, loaded, &out->image, err);
    if (status == FV_OK && !out->image)
        out->image = loaded;
    else
        fv_image_destroy(loaded);
    FV_TRY(status);
    reader->state.width = out->image->frame.width;
    reader->state.height = out->image->frame.height;
    return FV_OK;
}

static void close_album(fv_reader *reader)
{
    album *self = (album *)reader;
    for (size_t i = 0; i < self->count; i++)
        free(self->items[i].path);
    free(self->items);
    free(self);
}

fv_status fv_photos_open(const fv_uri *uri, const fv_stream_options *options, fv_reader **out,
                         fv_error *err)
{
    album *self = malloc(sizeof *self);
    if (!self)
        return fv_out_of_memory(err);
    *self = (album){
        .reader = {read_photo, close_album, {.rate = options->rate}},
        .shape = fv_reshape_of(options),
        .passes = options->loop == INT32_MAX ? 0 : options->loop + 1,
    };
    const fv_status status = fv_photos_add(&self->reader, uri->path, err);
    if (status == FV_OK)
        *out = &self->reader;
    else
        close_album(&self->reader);
    return status;
}
