#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/arith.h"
#include "base/limits.h"
#include "image/codec.h"

/* Markers that jpeglib.h does not name. */
enum {
    FIRST_SEGMENT = 0xc0, /* those below it have no length */
    START_OF_SCAN = 0xda,
};

/* libjpeg reports a failure by a call that must not return. */
typedef struct guard {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    fv_error failure;
} guard;

static void escape(j_common_ptr codec)
{
    guard *self = (guard *)codec->err;
    char cause[JMSG_LENGTH_MAX];
    self->manager.format_message(codec, cause);
    if (self->manager.msg_code == JERR_OUT_OF_MEMORY)
        (void)fv_out_of_memory(&self->failure);
    else if (self->manager.msg_code == JERR_IMAGE_TOO_BIG)
        fv_error_set(&self->failure, FV_ERR_LIMIT,
                     "the JPEG is past the limit of %ld pixels a side, which cannot be raised",
                     JPEG_MAX_DIMENSION);
    else if (codec->is_decompressor)
        fv_error_set(&self->failure, FV_ERR_FORMAT, "the JPEG is cut or corrupt (%s)", cause);
    else
        fv_error_set(&self->failure, FV_ERR_IO, "cannot write the JPEG (%s)", cause);
    longjmp(self->escape, 1);
}

/* A lone Huffman scan warns if it lacks data, so there the file may end without its last marker. */
static bool may_end_unmarked(const struct jpeg_decompress_struct *codec)
{
    return codec->input_scan_number == 1 && !codec->progressive_mode && !codec->arith_code &&
           codec->comps_in_scan == codec->num_components;
}

/* libjpeg would paint what is lost grey and go on, and a network would answer for that. */
static void escape_if_pixels_are_lost(j_common_ptr codec, int level)
{
    const int code = level < 0 ? codec->err->msg_code : JMSG_NOMESSAGE;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_ARITH_BAD_CODE ||
        code == JWRN_MUST_RESYNC ||
        (code == JWRN_JPEG_EOF && !may_end_unmarked((j_decompress_ptr)codec)))
        escape(codec);
}

static struct jpeg_error_mgr *arm(guard *self)
{
    jpeg_std_error(&self->manager);
    self->manager.error_exit = escape;
    self->manager.emit_message = escape_if_pixels_are_lost;
    return &self->manager;
}

/* Notes where the first EXIF data lies. jpeg_save_markers() is quadratic in the markers' count. */
static boolean read_app1(j_decompress_ptr codec)
{
    const size_t start = sizeof(uint16_t) + sizeof FV_EXIF_HEADER;
    const uint8_t *segment = codec->src->next_input_byte;
    const size_t left = codec->src->bytes_in_buffer;
    const size_t length = left < 2 ? SIZE_MAX : (size_t)fv_max(segment[0] << 8 | segment[1], 2);
    if (length > left)
        ERREXIT(codec, JERR_INPUT_EOF);

    fv_bytes *exif = codec->client_data;
    if (!exif->data && length > start &&
        memcmp(segment + sizeof(uint16_t), FV_EXIF_HEADER, sizeof FV_EXIF_HEADER) == 0)
        *exif = (fv_bytes){(uint8_t *)segment + start, length - start};
    codec->src->skip_input_data(codec, (long)length);
    return TRUE;
}

/*
 * Each scan costs a pass over the image, however few bytes it has, so they are counted before any
 * is decoded. `source` stands in the first one's data.
 */
static fv_status check_scans(const struct jpeg_source_mgr *source, fv_error *err)
{
    const uint8_t *bytes = source->next_input_byte;
    int scans = 1;
    for (size_t at = 0; at + 3 < source->bytes_in_buffer; at++) {
        const int marker = bytes[at] == 0xff ? bytes[at + 1] : 0;
        if (marker == JPEG_EOI)
            break;
        const bool is_restart = marker >= JPEG_RST0 && marker < JPEG_RST0 + 8;
        if (marker < FIRST_SEGMENT || marker == 0xff || is_restart)
            continue;
        if ((scans += marker == START_OF_SCAN) > FV_LIMIT_JPEG_SCANS)
            return fv_fail(err, FV_ERR_LIMIT,
                           "the JPEG is past the limit of %d scans, which cannot be raised",
                           FV_LIMIT_JPEG_SCANS);
        at += 1 + (size_t)(bytes[at + 2] << 8 | bytes[at + 3]);
    }
    return FV_OK;
}

/* Adobe's programs store how much ink is absent. libjpeg leaves it to us to assume that. */
static void cmyk_to_rgb(const uint8_t *cmyk, uint8_t *rgb, int width)
{
    for (int x = 0; x < width; x++)
        for (int c = 0; c < 3; c++)
            rgb[3 * x + c] = fv_blend(0, cmyk[4 * x + c], cmyk[4 * x + 3]);
}

static fv_status read_pixels(struct jpeg_decompress_struct *codec, fv_decoded *out, fv_error *err)
{
    fv_bytes exif = {0};
    codec->client_data = &exif;
    jpeg_set_marker_processor(codec, JPEG_APP0 + 1, read_app1);
    jpeg_read_header(codec, TRUE);
    if (jpeg_has_multiple_scans(codec))
        FV_TRY(check_scans(codec->src, err));
    if (exif.data)
        FV_TRY(fv_exif_orientation(exif.data, exif.size, &out->orientation, err));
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
        return fv_fail(err, self->failure.status, "%s", self->failure.message);

    jpeg_create_decompress(codec);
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
        return fv_fail(err, self->failure.status, "%s", self->failure.message);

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
