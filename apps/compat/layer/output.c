/* videoOutput. It names and writes photos itself, by the original's rules. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/paths.h"
#include "fovea/compat/net.h"
#include "fovea/private/file.h"
#include "log.h"
#include "stream_flags.h"

#define WINDOW "display://0"

enum {
    JPEG_QUALITY = 95
};

enum {
    NAMED,
    SAVED,
    BESIDE, /* a window */
    SINK_COUNT
};

struct fvc_output {
    stream_state state;
    file_path photos; /* a name, a pattern, or "" */
    fv_sink *sinks[SINK_COUNT];
};

/* Puts `number` for the first `*`, %i or %04i. Any other % is part of the name. */
static file_path numbered(const char *pattern, int64_t number)
{
    for (const char *at = pattern; (at = strpbrk(at, "%*")); at++) {
        const size_t digits = *at == '%' ? strspn(at + 1, "0123456789") : 0;
        const char *last = *at == '%' ? at + 1 + digits : at;
        if (*at == '%' && (digits > 3 || !*last || !strchr("idu", *last)))
            continue;
        const int width = digits ? (int)strtol(at + 1, NULL, 10) : 0, length = (int)(at - pattern);
        return path_of(at[1] == '0' ? "%.*s%0*" PRId64 "%s" : "%.*s%*" PRId64 "%s", length, pattern,
                       width, number, last + 1);
    }
    return path_of("%s", pattern);
}

static bool fills_folder(const fvc_output *self)
{
    return !*extension_of(self->photos.text) || is_folder(self->photos.text);
}

static fv_status next_photo_path(const fvc_output *self, file_path *out, fv_error *err)
{
    const int64_t number = self->state.info.frames;
    *out = fills_folder(self) ? path_of("%s/%" PRId64 ".jpg", self->photos.text, number)
                              : numbered(self->photos.text, number);
    return fv_make_folder_of(out->text, err);
}

static fv_status open_photos(fvc_output *self, const char *path, const fv_stream_options *options,
                             fv_error *err)
{
    self->photos = path_of("%s", path);
    if (!fills_folder(self) && !fvc_list_has("jpg,jpeg,png,tga,bmp", extension_of(path)))
        return FAIL(err, FV_ERR_ARGUMENT,
                    "cannot write %s: an image is a .jpg, .png, .tga or .bmp file", path);
    if (options->flip || options->width || options->height)
        log_line(FVC_LOG_WARNING, "images are saved as they are, neither flipped nor scaled");
    file_path first;
    return next_photo_path(self, &first, err);
}

static bool has_display(void)
{
    const char *x11 = getenv("DISPLAY"), *wayland = getenv("WAYLAND_DISPLAY");
    return (x11 && *x11) || (wayland && *wayland);
}

static fv_status open_output(fvc_output *self, const char *uri, const fvc_args *args, fv_error *err)
{
    fv_stream_options options;
    TRY(stream_read_flags(FVC_FLAGS_OUTPUT, *uri ? uri : WINDOW, args, &options, &self->state,
                          err));
    self->state.info.is_streaming = true;
    const char *save = options.save;
    options.save = NULL;

    /* --width and --height are meant for the camera; of the outputs they size only a window. */
    const fv_stream_options window = {sizeof window,
                                      options.width,
                                      options.height,
                                      .flip = options.flip,
                                      .fullscreen = options.fullscreen,
                                      .maximized = options.maximized};
    options.width = fvc_args_has(args, "output-width") ? options.width : 0;
    options.height = fvc_args_has(args, "output-height") ? options.height : 0;

    const bool is_headless = fvc_args_has(args, "headless");
    const bool is_window = *uri && !stream_photo_path(uri) && fv_uri_get_kind(uri) == FV_URI_WINDOW;
    if (*uri && stream_photo_path(uri))
        TRY(open_photos(self, stream_photo_path(uri), &options, err));
    else if (*uri && !(is_window && is_headless))
        TRY(fv_sink_open(uri, is_window ? &window : &options, &self->sinks[NAMED], err));
    if (save)
        TRY(fv_sink_open(save, &options, &self->sinks[SAVED], err));

    if (!is_window && !is_headless && has_display() &&
        fv_sink_open(WINDOW, &window, &self->sinks[BESIDE], err) != FV_OK)
        log_line(FVC_LOG_WARNING, "going on without a window: %s", err->message);
    return FV_OK;
}

/* Patterns come in quotes, which keep the shell from doing this. */
static file_path with_home(const char *uri)
{
    const char *home = getenv("HOME");
    return home && strncmp(uri, "~/", 2) == 0 ? path_of("%s%s", home, uri + 1) : path_of("%s", uri);
}

fv_status fvc_output_open(const char *uri, const fvc_args *args, fvc_output **out, fv_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return OUT_OF_MEMORY(err);
    const fv_status status = open_output(*out, with_home(uri ? uri : "").text, args, err);
    if (status != FV_OK) {
        fv_error ignored;
        fvc_output_close(*out, &ignored);
        *out = NULL;
    }
    return status;
}

static fv_status write_sinks(fvc_output *self, const fvc_picture *picture, fv_sample *sample,
                             fv_error *err)
{
    for (int i = 0; i < SINK_COUNT; i++) {
        if (!self->sinks[i])
            continue;
        if (!sample->image)
            TRY(fvc_picture_view(picture, false, &sample->image, err));
        const fv_status status = fv_sink_write(self->sinks[i], sample, err);
        if (status == FV_ERR_END)
            self->state.info.is_streaming = false;
        else if (status != FV_OK)
            return status;
    }
    return FV_OK;
}

fv_status fvc_output_render(fvc_output *output, const fvc_picture *image, fv_error *err)
{
    fvc_stream_info *info = &output->state.info;
    if (*output->photos.text) {
        file_path path;
        TRY(next_photo_path(output, &path, err));
        TRY(fvc_picture_save(image, path.text, JPEG_QUALITY, err));
        log_line(FVC_LOG_VERBOSE, "saved %s (%dx%d)", path.text, image->width, image->height);
    }
    fv_sample sample = {sizeof sample, .source = info->uri, .frame = info->frames};
    const fv_status status = write_sinks(output, image, &sample, err);
    fv_image_destroy(sample.image);
    info->frames++;
    info->width = image->width;
    info->height = image->height;
    return status;
}

void fvc_output_set_status(fvc_output *output, const char *text)
{
    for (int i = 0; i < SINK_COUNT; i++)
        if (output->sinks[i])
            fv_sink_set_status(output->sinks[i], text);
}

const fvc_stream_info *fvc_output_get_info(const fvc_output *output)
{
    return &output->state.info;
}

fv_status fvc_output_close(fvc_output *output, fv_error *err)
{
    fv_status first = FV_OK;
    for (int i = 0; output && i < SINK_COUNT; i++) {
        const fv_status status = fv_sink_close(output->sinks[i], first == FV_OK ? err : NULL);
        first = first == FV_OK ? status : first;
    }
    free(output);
    return first;
}
