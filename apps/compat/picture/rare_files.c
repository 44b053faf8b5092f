#include "rare_files.h"

#include <stdlib.h>

#include "common/console.h"
#include "fovea/private/file.h"
#include "fovea/private/image.h"

#if __has_include(<stb/stb_image.h>)

#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_JPEG
#define STBI_NO_PNG
#define STBI_NO_LINEAR
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

/* stb takes the end of a file for zeros, so we note when it asks for more than there is. */
typedef struct reader {
    FILE *stream;
    const char *buffer; /* its own, which it reads first, and tops up with whatever is left */
    bool ran_out;
} reader;

static int read_some(void *user, char *to, int size)
{
    reader *self = user;
    const size_t count = fread(to, 1, (size_t)size, self->stream);
    self->buffer = self->buffer ? self->buffer : to;
    self->ran_out |= to == self->buffer ? count == 0 : count < (size_t)size;
    return (int)count;
}

static void skip_some(void *user, int count)
{
    fseek(((reader *)user)->stream, count, SEEK_CUR);
}

static int is_at_end(void *user)
{
    return feof(((reader *)user)->stream);
}

fv_status load_rare(FILE *stream, const char *path, fvc_picture *out, fv_error *err)
{
    static const stbi_io_callbacks calls = {read_some, skip_some, is_at_end};
    int width = 0, height = 0, channels = 0;
    if (!stbi_info_from_file(stream, &width, &height, &channels))
        return FV_ERR_FORMAT;
    /* A BMP whose rows run from the top has a negative height. */
    TRY(fv_frame_check_size(width, abs(height), err));
    TRY(fvc_picture_create(width, abs(height), out->format, out, err));

    reader from = {stream};
    fvc_picture read = {.format = FVC_RGBA8};
    read.data = stbi_load_from_callbacks(&calls, &from, &read.width, &read.height, &channels, 4);
    const fv_status status =
        read.data && !from.ran_out
            ? fvc_convert(&read, out, NULL, err)
            : FAIL(err, FV_ERR_FORMAT, "%s: the image is cut or corrupt", path);
    stbi_image_free(read.data);
    return status;
}

static void write_some(void *stream, void *bytes, int size)
{
    fwrite(bytes, 1, (size_t)size, stream);
}

fv_status save_rare(const fv_frame *frame, bool as_tga, const char *path, fv_error *err)
{
    if (as_tga && (frame->width > UINT16_MAX || frame->height > UINT16_MAX))
        return FAIL(err, FV_ERR_LIMIT, "%s: a TGA cannot be %dx%d", path, frame->width,
                    frame->height);
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return OUT_OF_MEMORY(err);
    (as_tga ? stbi_write_tga_to_func
            : stbi_write_bmp_to_func)(write_some, stream, frame->width, frame->height,
                                      (int)frame->strides[0] / frame->width, frame->planes[0]);
    const bool is_whole = !ferror(stream);
    const fv_status status = fclose(stream) == 0 && is_whole ? fv_file_write(path, bytes, size, err)
                                                             : OUT_OF_MEMORY(err);
    free(bytes);
    return status;
}

#else

fv_status load_rare(FILE *stream, const char *path, fvc_picture *out, fv_error *err)
{
    (void)stream, (void)path, (void)out, (void)err;
    return FV_ERR_FORMAT;
}

fv_status save_rare(const fv_frame *frame, bool as_tga, const char *path, fv_error *err)
{
    (void)frame, (void)as_tga;
    return FAIL(err, FV_ERR_UNSUPPORTED, "%s: this Fovea was built without libstb-dev", path);
}

#endif
