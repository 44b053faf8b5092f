/* Frames as photos: numbered, in a folder or by a pattern, or one file that each frame replaces. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "media/sink.h"

typedef struct photo_sink {
    fv_sink sink;
    int64_t count;
    char pattern[PATH_MAX];
} photo_sink;

static fv_status write_photo(fv_sink *sink, const fv_sample *sample, fv_error *err)
{
    photo_sink *self = (photo_sink *)sink;
    char path[2 * PATH_MAX];
    fv_uri_number(self->pattern, self->count++, path, sizeof path);
    return fv_image_save(sample->image, path, err);
}

static fv_status close_photos(fv_sink *sink, fv_error *err)
{
    (void)err;
    free(sink);
    return FV_OK;
}

static bool is_folder(const char *path)
{
    struct stat info;
    const char *slash = strrchr(path, '/');
    return stat(path, &info) == 0 ? S_ISDIR(info.st_mode) : !strchr(slash ? slash : path, '.');
}

fv_status fv_photo_sink_open(const fv_uri *uri, const fv_stream_options *options, fv_sink **out,
                             fv_error *err)
{
    static const fv_sink_ops ops = {.write = write_photo, .close = close_photos};
    (void)options;
    photo_sink made = {{&ops, .keeps_alpha = true}};
    if (snprintf(made.pattern, sizeof made.pattern, "%s%s", uri->path,
                 is_folder(uri->path) ? "/%i.jpg" : "") >= PATH_MAX)
        return fv_fail(err, FV_ERR_LIMIT, "the path is too long: %s", uri->name);
    if (!fv_is_photo_name(made.pattern))
        return fv_fail(err, FV_ERR_ARGUMENT,
                       "%s: frames are written to a video, a .jpg or .png, or a folder/",
                       uri->name);
    FV_TRY(fv_make_folder_of(made.pattern, err));

    photo_sink *self = malloc(sizeof *self);
    if (!self)
        return fv_out_of_memory(err);
    *self = made;
    *out = &self->sink;
    return FV_OK;
}
