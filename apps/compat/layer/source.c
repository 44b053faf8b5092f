/* videoSource. It reads photos itself, as it knows more kinds of them than the library. */
#include <dirent.h>
#include <glob.h>

#include "fovea/compat/net.h"
#include "list.h"
#include "log.h"
#include "stream_flags.h"

#define PHOTO_TYPES "jpg,jpeg,png,tga,targa,bmp,gif,psd,hdr,pic,pnm,pbm,ppm,pgm"

struct fvc_source {
    stream_state state;

    list photos; /* of char * */
    size_t next_photo;
    int64_t passes; /* that are done */

    fv_source *media;
    bool reads_ahead; /* of a file, so that its last frame is known as such */
    fv_sample ahead;
};

static fv_status add_photo(fvc_source *self, const char *path, fv_error *err)
{
    char *copy = strdup(path);
    const fv_status status = copy ? LIST_APPEND(&self->photos, copy, err) : OUT_OF_MEMORY(err);
    if (status != FV_OK)
        free(copy);
    return status;
}

static bool is_photo(const char *path)
{
    return fvc_list_has(PHOTO_TYPES, extension_of(path)) && !is_folder(path);
}

static fv_status add_folder(fvc_source *self, const char *folder, fv_error *err)
{
    DIR *listing = opendir(folder);
    fv_status status = FV_OK;
    for (const struct dirent *entry; listing && status == FV_OK && (entry = readdir(listing));) {
        const file_path path = path_of("%s/%s", folder, entry->d_name);
        if (*entry->d_name != '.' && is_photo(path.text))
            status = add_photo(self, path.text, err);
    }
    if (listing)
        closedir(listing);
    return status;
}

static fv_status add_photos(fvc_source *self, const char *path, fv_error *err)
{
    if (path_exists(path))
        return is_folder(path) ? add_folder(self, path, err) : add_photo(self, path, err);
    glob_t found = {0};
    fv_status status = FV_OK;
    glob(path, GLOB_BRACE | GLOB_TILDE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && status == FV_OK; i++)
        if (is_photo(found.gl_pathv[i]))
            status = add_photo(self, found.gl_pathv[i], err);
    globfree(&found);
    return status;
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static fv_status open_photos(fvc_source *self, const char *path, fv_error *err)
{
    TRY(add_photos(self, path, err));
    if (!self->photos.count && *path != '/')
        TRY(add_photos(self, path_of("%s/%s", program_folder().text, path).text, err));
    if (!self->photos.count)
        return FAIL(err, FV_ERR_IO, "no image is found at %s", path);
    qsort(self->photos.items, self->photos.count, sizeof(char *), compare_paths);
    return FV_OK;
}

static void note_media(fvc_source *self)
{
    fv_source_state media = {.size = sizeof media};
    fv_source_get_state(self->media, &media);
    fvc_stream_info *info = &self->state.info;
    info->width = media.width ? media.width : info->width;
    info->height = media.height ? media.height : info->height;
    info->rate = media.rate > 0 ? media.rate : info->rate;
    self->reads_ahead = !media.is_live;
}

static fv_status open_source(fvc_source *self, const char *uri, const fvc_args *args, fv_error *err)
{
    fv_stream_options options;
    TRY(stream_read_flags(FVC_FLAGS_SOURCE, uri, args, &options, &self->state, err));
    const bool is_transformed = options.width || options.height || options.flip || options.save;
    if (stream_photo_path(uri) && !is_transformed)
        return open_photos(self, stream_photo_path(uri), err);
    TRY(fv_source_open(uri, &options, &self->media, err));
    note_media(self);
    return FV_OK;
}

fv_status fvc_source_open(const char *uri, const fvc_args *args, fvc_source **out, fv_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return OUT_OF_MEMORY(err);
    const fv_status status =
        open_source(*out, uri && *uri ? uri : fvc_args_text(args, "camera", "csi://0"), args, err);
    if (status != FV_OK) {
        fvc_source_destroy(*out);
        *out = NULL;
    }
    return status;
}

static bool has_more_photos(const fvc_source *self)
{
    return self->state.info.loop < 0 || self->passes <= self->state.info.loop;
}

static fv_status capture_photo(fvc_source *self, fvc_format format, fvc_picture *out, fv_error *err)
{
    for (size_t tries = 0; tries < self->photos.count && has_more_photos(self); tries++) {
        const char *path = ((char **)self->photos.items)[self->next_photo];
        self->next_photo = (self->next_photo + 1) % self->photos.count;
        self->passes += !self->next_photo;
        const fv_status status = fvc_picture_load(path, format, out, err);
        if (status == FV_OK || status == FV_ERR_ARGUMENT || status == FV_ERR_MEMORY)
            return status;
        log_line(FVC_LOG_ERROR, "%s; it is skipped", err->message);
    }
    return FAIL(err, FV_ERR_END, "%s has no image left", self->state.info.uri);
}

/* Goes past what is damaged, but not for ever: a source that loops may have nothing else. */
static fv_status next_sample(fvc_source *self, double timeout, fv_sample *out, fv_error *err)
{
    const int most_failures = 1000;
    for (int failures = 1;; failures++) {
        *out = (fv_sample){.size = sizeof *out};
        const fv_status status = fv_source_capture(self->media, timeout, out, err);
        if (status == FV_OK || status == FV_ERR_TIMEOUT || status == FV_ERR_END ||
            failures == most_failures)
            return status;
        log_line(FVC_LOG_ERROR, "%s", err->message);
    }
}

static fv_status convert(const fv_image *image, fvc_format format, fvc_picture *out, fv_error *err)
{
    const fv_frame *frame = fv_image_frame(image);
    TRY(fvc_picture_create(frame->width, frame->height, format, out, err));
    const fv_status status = fvc_picture_fill(out, image, err);
    if (status != FV_OK) {
        fvc_release(out->data);
        out->data = NULL;
    }
    return status;
}

static fv_status capture_frame(fvc_source *self, fvc_format format, int timeout_ms,
                               fvc_picture *out, fv_error *err)
{
    fv_sample sample = self->ahead;
    if (!sample.image)
        TRY(next_sample(self, self->reads_ahead ? FV_FOREVER : timeout_ms / 1e3, &sample, err));
    self->ahead.image = NULL;
    self->state.info.time = sample.has_time ? sample.time : 0;
    const fv_status status = convert(sample.image, format, out, err);
    fv_image_destroy(sample.image);
    note_media(self);

    fv_error ending;
    if (self->reads_ahead)
        next_sample(self, FV_FOREVER, &self->ahead, &ending);
    return status;
}

fv_status fvc_source_capture(fvc_source *source, fvc_format format, int timeout_ms,
                             fvc_picture *out, fv_error *err)
{
    fvc_stream_info *info = &source->state.info;
    *out = (fvc_picture){0};
    const fv_status status = source->media ? capture_frame(source, format, timeout_ms, out, err)
                                           : capture_photo(source, format, out, err);
    info->is_streaming =
        status != FV_ERR_END &&
        (source->media ? !source->reads_ahead || source->ahead.image : has_more_photos(source));
    if (status == FV_OK) {
        info->frames++;
        info->width = out->width;
        info->height = out->height;
    }
    return status;
}

const fvc_stream_info *fvc_source_get_info(const fvc_source *source)
{
    return &source->state.info;
}

void fvc_source_destroy(fvc_source *source)
{
    if (!source)
        return;
    for (size_t i = 0; i < source->photos.count; i++)
        free(((char **)source->photos.items)[i]);
    free(source->photos.items);
    fv_image_destroy(source->ahead.image);
    fv_source_destroy(source->media);
    free(source);
}
