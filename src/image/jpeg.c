#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/limits.h"
#include "image/codec.h"

/* libjpeg reports a failure by a call that must not return. */
typedef struct guard {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    char message[JMSG_LENGTH_MAX];
} guard;

static void escape(j_common_ptr codec)
{
    guard *self = (guard *)codec->err;
    self->manager.format_message(codec, self->message);
    longjmp(self->escape, 1);
}

/* libjpeg would paint what is lost grey and go on, and a network would answer for that. */
static void escape_if_pixels_are_lost(j_common_ptr codec, int level)
{
    const int code = codec->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        escape(codec);
}

/* Each scan of a progressive file costs a pass over the image, however few bytes it has. */
static void limit_scans(j_common_ptr codec)
{
    guard *self = (guard *)codec->err;
    if (((j_decompress_ptr)codec)->input_scan_number > FV_LIMIT_JPEG_SCANS) {
        snprintf(self->message, sizeof self->message, "more than %d scans", FV_LIMIT_JPEG_SCANS);
        longjmp(self->escape, 1);
    }
}

static struct jpeg_error_mgr *arm(guard *self)
{
    jpeg_std_error(&self->manager);
    self->manager.error_exit = escape;
    self->manager.emit_message = escape_if_pixels_are_lost;
    return &self->manager;
}

static int find_orientation(const struct jpeg_decompress_struct *codec)
{
    const size_t header = sizeof FV_EXIF_HEADER;
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker; marker = marker->next)
        if (marker->data_length > header && memcmp(marker->data, FV_EXIF_HEADER, header) == 0)
            return fv_exif_orientation(marker->data + header, marker->data_length - header);
    return 0;
}

/* Adobe's programs store how much ink is absent, and all others have followed them. */
static void cmyk_to_rgb(const uint8_t *cmyk, uint8_t *rgb, int width)
{
    for (int x = 0; x < width; x++)
        for (int c = 0; c < 3; c++)
            rgb[3 * x + c] = fv_blend(0, cmyk[4 * x + c], cmyk[4 * x + 3]);
}

static fv_status read_pixels(struct jpeg_decompress_struct *codec, fv_decoded *out, fv_error *err)
{
    jpeg_save_markers(codec, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(codec, TRUE);
    out->orientation = find_orientation(codec);
    const int width = (int)codec->image_width, height = (int)codec->image_height;
    FV_TRY(fv_image_create(width, height, FV_PIXEL_RGB, &out->image, err));

    const bool is_cmyk = codec->num_components == 4;
    codec->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(codec);
    JSAMPARRAY ink =
        codec->mem->alloc_sarray((j_common_ptr)codec, JPOOL_IMAGE, 4 * codec->image_width, 1);
    for (int y = 0; y < height; y++) {
        JSAMPROW row = fv_image_row(out->image, y);
        jpeg_read_scanlines(codec, is_cmyk ? ink : &row, 1);
        if (is_cmyk)
            cmyk_to_rgb(ink[0], row, width);
    }
    return FV_OK;
}

static fv_status decode(struct jpeg_decompress_struct *codec, const uint8_t *bytes, size_t size,
                        fv_decoded *out, fv_error *err)
{
    guard *self = (guard *)codec->err;
    if (setjmp(self->escape))
        return fv_fail(err, FV_ERR_FORMAT, "the JPEG is cut or corrupt (%s)", self->message);

    struct jpeg_progress_mgr progress = {.progress_monitor = limit_scans};
    jpeg_create_decompress(codec);
    codec->progress = &progress;
    jpeg_mem_src(codec, bytes, size);
    return read_pixels(codec, out, err);
}

fv_status fv_jpeg_decode(const uint8_t *bytes, size_t size, fv_decoded *out, fv_error *err)
{
    guard errors;
    struct jpeg_decompress_struct codec = {.err = arm(&errors)};
    const fv_status status = decode(&codec, bytes, size, out, err);
    jpeg_destroy_decompress(&codec);
    return status;
}

static fv_status encode(struct jpeg_compress_struct *codec, const fv_image *image, int quality,
                        FILE *stream, fv_error *err)
{
    guard *self = (guard *)codec->err;
    if (setjmp(self->escape))
        return fv_fail(err, FV_ERR_IO, "cannot write the JPEG (%s)", self->message);

    const bool is_grey = image->frame.format == FV_PIXEL_GREY;
    jpeg_create_compress(codec);
    jpeg_stdio_dest(codec, stream);
    codec->image_width = (JDIMENSION)image->frame.width;
    codec->image_height = (JDIMENSION)image->frame.height;
    codec->input_components = is_grey ? 1 : 3;
    codec->in_color_space = is_grey ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, quality, TRUE);
    /* Halved chroma would smear thin coloured lines. */
    codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;

    jpeg_start_compress(codec, TRUE);
    while (codec->next_scanline < codec->image_height) {
        JSAMPROW row = fv_image_row(image, (int)codec->next_scanline);
        jpeg_write_scanlines(codec, &row, 1);
    }
    jpeg_finish_compress(codec);
    return FV_OK;
}

fv_status fv_jpeg_encode(const fv_image *image, int quality, FILE *stream, fv_error *err)
{
    guard errors;
    struct jpeg_compress_struct codec = {.err = arm(&errors)};
    const fv_status status = encode(&codec, image, quality, stream, err);
    jpeg_destroy_compress(&codec);
    return status;
}
