/* libpng's classic calls: its simplified ones would take 16-bit samples for linear light. */
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "image/codec.h"

/* What libpng's callbacks share. */
typedef struct session {
    fv_status status; /* that a failure gets */
    const char *lead;
    fv_error *err;
    bool ran_out; /* which libpng takes for a flaw of the file, or passes over */
    const uint8_t *next;
    size_t left;
} session;

static void escape(png_structp png, png_const_charp cause)
{
    const session *self = png_get_error_ptr(png);
    fv_error_set(self->err, self->status, "%s (%s)", self->lead, cause);
    png_longjmp(png, 1);
}

/* A flaw in the pixels is an error. Warnings concern other chunks, which viewers skip too. */
static void ignore_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

static png_voidp allocate(png_structp png, png_alloc_size_t size)
{
    void *block = malloc(size);
    ((session *)png_get_mem_ptr(png))->ran_out |= !block;
    return block;
}

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    session *from = png_get_io_ptr(png);
    if (size > from->left)
        png_error(png, "it ends too soon");
    memcpy(to, from->next, size);
    from->next += size;
    from->left -= size;
}

/* libpng's own check would call the file corrupt. */
static fv_status check_size(int width, int height, fv_error *err)
{
    FV_TRY(fv_frame_check_size(width, height, err));
    if (width > FV_LIMIT_PNG_SIDE || height > FV_LIMIT_PNG_SIDE)
        return fv_fail(err, FV_ERR_LIMIT,
                       "a PNG of %dx%d is past the limit of %d pixels a side, which cannot be "
                       "raised",
                       width, height, FV_LIMIT_PNG_SIDE);
    return FV_OK;
}

static fv_status read_pixels(png_structp png, png_infop info, fv_decoded *out, fv_error *err)
{
    /* Skips all but the pixels, tRNS and EXIF. Text and profiles could inflate to gigabytes. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    const int width = (int)png_get_image_width(png, info);
    const int height = (int)png_get_image_height(png, info);
    FV_TRY(check_size(width, height, err));

    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    png_bytep exif = NULL;
    png_uint_32 exif_size = 0;
    if (png_get_eXIf_1(png, info, &exif_size, &exif))
        FV_TRY(fv_exif_orientation(exif, exif_size, &out->orientation, err));

    FV_TRY(fv_image_create(width, height,
                           png_get_channels(png, info) == 4 ? FV_PIXEL_RGBA : FV_PIXEL_RGB,
                           &out->image, err));
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < height; y++)
            png_read_row(png, fv_image_row(out->image, y), NULL);
    return FV_OK;
}

static fv_status decode(png_structp png, png_infop info, fv_decoded *out, fv_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return FV_ERR_FORMAT;
    return read_pixels(png, info, out, err);
}

fv_status fv_png_decode(const uint8_t *bytes, size_t size, fv_decoded *out, fv_error *err)
{
    session self = {FV_ERR_FORMAT, "the PNG is cut or corrupt", err, .next = bytes, .left = size};
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &self, escape, ignore_warning,
                                               &self, allocate, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &self, read_bytes);
    const fv_status status = info ? decode(png, info, out, err) : fv_out_of_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return self.ran_out ? fv_out_of_memory(err) : status;
}

static void write_pixels(png_structp png, png_infop info, const fv_image *image)
{
    const fv_frame *frame = &image->frame;
    const int type = frame->format == FV_PIXEL_GREY   ? PNG_COLOR_TYPE_GRAY
                     : frame->format == FV_PIXEL_RGBA ? PNG_COLOR_TYPE_RGBA
                                                      : PNG_COLOR_TYPE_RGB;
    png_set_IHDR(png, info, (png_uint_32)frame->width, (png_uint_32)frame->height, 8, type,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    /* With the defaults, writing a photo takes far longer than any network. */
    png_set_compression_level(png, 1);
    png_set_filter(png, 0, PNG_FILTER_UP);
    png_write_info(png, info);
    for (int y = 0; y < frame->height; y++)
        png_write_row(png, fv_image_row(image, y));
    png_write_end(png, info);
}

static fv_status encode(png_structp png, png_infop info, const fv_image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return FV_ERR_IO;
    write_pixels(png, info, image);
    return FV_OK;
}

fv_status fv_png_encode(const fv_image *image, int quality, FILE *stream, fv_error *err)
{
    (void)quality;
    FV_TRY(check_size(image->frame.width, image->frame.height, err));
    session self = {FV_ERR_IO, "cannot write the PNG", err};
    png_structp png = png_create_write_struct_2(PNG_LIBPNG_VER_STRING, &self, escape,
                                                ignore_warning, &self, allocate, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, stream);
    const fv_status status = info ? encode(png, info, image) : fv_out_of_memory(err);
    png_destroy_write_struct(&png, &info);
    return self.ran_out ? fv_out_of_memory(err) : status;
}
