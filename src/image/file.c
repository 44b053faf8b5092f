/* Image files: told apart by their contents when read, and by their names when written. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/limits.h"
#include "base/memory_stream.h"
#include "fovea/private/image.h"
#include "image/codec.h"

enum {
    USUAL_QUALITY = 92
};

typedef fv_status encoder(const fv_image *image, int quality, FILE *stream, fv_error *err);

static bool has_mark(const uint8_t *bytes, size_t size, size_t offset, const char *mark)
{
    return size >= offset + strlen(mark) && memcmp(bytes + offset, mark, strlen(mark)) == 0;
}

static fv_status refuse(const uint8_t *bytes, size_t size, fv_error *err)
{
    static const struct {
        size_t offset;
        const char *mark, *name;
    } others[] = {
        {0, "GIF8", "a GIF"},
        {8, "WEBP", "a WebP image"},
        {0, "BM", "a BMP image"},
        {0, "II*", "a TIFF image"},
        {4, "ftyphei", "an HEIC photo"},
        {4, "ftypavif", "an AVIF image"},
        {4, "ftyp", "an MP4 or QuickTime video"},
        {0, "<", "a web page or XML"},
        {0, "version https://git-lfs", "a Git LFS pointer (run 'git lfs pull')"},
    };
    if (size == 0)
        return fv_fail(err, FV_ERR_FORMAT, "the file is empty");
    for (size_t i = 0; i < FV_COUNT(others); i++)
        if (has_mark(bytes, size, others[i].offset, others[i].mark))
            return fv_fail(err, FV_ERR_FORMAT, "this is %s, not a JPEG or PNG", others[i].name);
    return fv_fail(err, FV_ERR_FORMAT, "this is not a JPEG or PNG");
}

static fv_status decode(const uint8_t *bytes, size_t size, bool keeps_alpha, fv_decoded *decoded,
                        fv_error *err)
{
    if (has_mark(bytes, size, 0, "\xff\xd8"))
        FV_TRY(fv_jpeg_decode(bytes, size, decoded, err));
    else if (has_mark(bytes, size, 0, "\x89PNG"))
        FV_TRY(fv_png_decode(bytes, size, decoded, err));
    else
        return refuse(bytes, size, err);

    fv_image *better = NULL;
    if (decoded->image->frame.format == FV_PIXEL_RGBA && !keeps_alpha) {
        FV_TRY(fv_image_flatten(decoded->image, &better, err));
        fv_image_destroy(decoded->image);
        decoded->image = better;
    }
    if (decoded->orientation > 1) {
        FV_TRY(fv_image_orient(decoded->image, decoded->orientation, &better, err));
        fv_image_destroy(decoded->image);
        decoded->image = better;
    }
    return FV_OK;
}

static fv_status load_bytes(const void *bytes, size_t size, bool keeps_alpha, fv_image **out,
                            fv_error *err)
{
    fv_decoded decoded = {0};
    const fv_status status = decode(bytes, size, keeps_alpha, &decoded, err);
    if (status != FV_OK)
        fv_image_destroy(decoded.image);
    *out = status == FV_OK ? decoded.image : NULL;
    return status;
}

static fv_status load_file(const char *path, bool keeps_alpha, fv_image **out, fv_error *err)
{
    *out = NULL;
    fv_bytes file;
    FV_TRY(fv_file_read(path, &fv_limit_image_bytes, &file, err));
    const fv_status status = load_bytes(file.data, file.size, keeps_alpha, out, err);
    free(file.data);
    if (status != FV_OK)
        fv_error_prefix(err, "%s", path);
    return status;
}

fv_status fv_image_load_memory(const void *bytes, size_t size, fv_image **out, fv_error *err)
{
    return load_bytes(bytes, size, false, out, err);
}

fv_status fv_image_load(const char *path, fv_image **out, fv_error *err)
{
    return load_file(path, false, out, err);
}

fv_status fv_image_load_with_alpha(const char *path, fv_image **out, fv_error *err)
{
    return load_file(path, true, out, err);
}

static encoder *find_encoder(const char *type)
{
    if (strcasecmp(type, "jpg") == 0 || strcasecmp(type, "jpeg") == 0)
        return fv_jpeg_encode;
    return strcasecmp(type, "png") == 0 ? fv_png_encode : NULL;
}

/* Converts the image to a format that the encoder takes, if it is not in one. */
static fv_status write_image(const fv_image *image, encoder *encode, int quality, FILE *stream,
                             fv_error *err)
{
    const fv_pixel_format format = image->frame.format;
    const bool has_alpha = format == FV_PIXEL_RGBA || format == FV_PIXEL_BGRA;
    FV_TRY(fv_image_require_host(image, err));

    fv_image *copy = NULL;
    if (has_alpha && encode == fv_jpeg_encode)
        FV_TRY(fv_image_flatten(image, &copy, err));
    else if (format != FV_PIXEL_RGB && format != FV_PIXEL_RGBA && format != FV_PIXEL_GREY)
        FV_TRY(fv_image_convert(image, has_alpha ? FV_PIXEL_RGBA : FV_PIXEL_RGB, &copy, err));
    const fv_status status = encode(copy ? copy : image, quality, stream, err);
    fv_image_destroy(copy);
    return status;
}

fv_status fv_image_save(const fv_image *image, const char *path, fv_error *err)
{
    return fv_image_save_with_quality(image, path, USUAL_QUALITY, err);
}

fv_status fv_image_save_with_quality(const fv_image *image, const char *path, int quality,
                                     fv_error *err)
{
    if (quality < 1 || quality > 100)
        return fv_fail(err, FV_ERR_ARGUMENT, "the quality must be 1 to 100, got %d", quality);
    const char *dot = strrchr(path, '.');
    encoder *encode = find_encoder(dot ? dot + 1 : "");
    if (!encode)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s: the name must end in .png, .jpg or .jpeg", path);

    fv_file_writer writer;
    FV_TRY(fv_file_begin(path, &writer, err));
    const fv_status status = write_image(image, encode, quality, writer.stream, err);
    /* If the stream failed, committing gives the system's own reason. */
    if (status == FV_OK || ferror(writer.stream))
        return fv_file_commit(&writer, err);
    fv_file_abandon(&writer);
    fv_error_prefix(err, "%s", path);
    return status;
}

fv_status fv_image_encode_with_quality(const fv_image *image, const char *type, int quality,
                                       fv_bytes *out, fv_error *err)
{
    *out = (fv_bytes){0};
    encoder *encode = find_encoder(type);
    if (!encode)
        return fv_fail(err, FV_ERR_ARGUMENT, "the type must be png or jpeg, got '%s'", type);

    FILE *stream = fv_memory_stream_open(out);
    if (!stream)
        return fv_out_of_memory(err);
    fv_status status = write_image(image, encode, quality, stream, err);
    if (fclose(stream) != 0)
        status = fv_out_of_memory(err);
    if (status != FV_OK) {
        free(out->data);
        *out = (fv_bytes){0};
    }
    return status;
}

fv_status fv_image_encode(const fv_image *image, const char *type, void **bytes, size_t *size,
                          fv_error *err)
{
    fv_bytes file;
    const fv_status status = fv_image_encode_with_quality(image, type, USUAL_QUALITY, &file, err);
    *bytes = file.data;
    *size = file.size;
    return status;
}
