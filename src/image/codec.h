/* JPEG and PNG. A decoder that fails may leave an image in `out`, for the caller to destroy. */
#ifndef FV_IMAGE_CODEC_H
#define FV_IMAGE_CODEC_H

#include "base/file.h"
#include "image/image.h"

typedef struct fv_decoded {
    fv_image *image; /* RGB or RGBA, as stored */
    int orientation; /* EXIF's, from 1 to 8; 0 if the file has none */
} fv_decoded;

fv_status fv_jpeg_decode(const uint8_t *bytes, size_t size, fv_decoded *out, fv_error *err);
fv_status fv_png_decode(const uint8_t *bytes, size_t size, fv_decoded *out, fv_error *err);

/* Both take RGB and grey; PNG takes RGBA too, and has no use for a quality. */
fv_status fv_jpeg_encode(const fv_image *image, int quality, FILE *stream, fv_error *err);
fv_status fv_png_encode(const fv_image *image, int quality, FILE *stream, fv_error *err);

/* As fv_image_encode(). The caller frees `out->data`, which is NULL on failure. */
fv_status fv_image_encode_with_quality(const fv_image *image, const char *type, int quality,
                                       fv_bytes *out, fv_error *err);

/* What comes before the TIFF structure in a JPEG's APP1 segment. */
#define FV_EXIF_HEADER "Exif\0"

/* Reads EXIF data that starts at its TIFF header. `*out` is 0 if that has no orientation. */
fv_status fv_exif_orientation(const uint8_t *tiff, size_t size, int *out, fv_error *err);

#endif
