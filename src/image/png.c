/* libpng's classic calls: its simplified ones would take 16-bit samples for linear light. */
#include <png.h>
#include <string.h>

#include "image/codec.h"

typedef struct source {
    const uint8_t *next;
    size_t left;
} source;

static void fail_to_read(png_structp png, png_const_charp message)
{
    fv_error_set(png_get_error_ptr(png), FV_ERR_FORMAT, "the PNG is cut or corrupt (%s)", message);
    png_longjmp(png, 1);
}

static void fail_to_write(png_structp png, png_const_charp message)
{
    fv_error_set(png_get_error_ptr(png), FV_ERR_IO, "cannot write the PNG (%s)", message);
    png_longjmp(png, 1);
}

/* Warnings concern chunks that leave the pixels alone. */
static void ignore_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    source *from = png_get_io_ptr(png);
    if (size > from->left)
        png_error(png, "it ends too soon");
    memcpy(to, from->next, size);
    from->next += size;
    from->left -= size;
}

static fv_status read_pixels(png_structp png, png_infop info, fv_decoded *out, fv_error *err)
{
    png_read_info(png, info);
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    png_bytep exif = NULL;
    png_uint_32 exif_size = 0;
    if (png_get_eXIf_1(png, info, &exif_size, &exif))
        out->orientation = fv_exif_orientation(exif, exif_size);

    const int height = (int)png_get_image_height(png, info);
    FV_TRY(fv_image_create((int)png_get_image_width(png, info), height,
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
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, err, fail_to_read, ignore_warning);
    png_infop info = png_create_info_struct(png);
    source from = {bytes, size};
    png_set_read_fn(png, &from, read_bytes);
    const fv_status status = info ? decode(png, info, out, err) : fv_out_of_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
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
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, err, fail_to_write, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, stream);
    const fv_status status = info ? encode(png, info, image) : fv_out_of_memory(err);
    png_destroy_write_struct(&png, &info);
    return status;
}
