/* Cameras store pixels as the sensor saw them, and say in EXIF which way is up. */
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#include "image/codec.h"

int fv_exif_orientation(const uint8_t *tiff, size_t size)
{
    /* libexif wants the JPEG form. */
    uint8_t *segment = malloc(sizeof FV_EXIF_HEADER + size);
    if (!segment)
        return 0;
    memcpy(segment, FV_EXIF_HEADER, sizeof FV_EXIF_HEADER);
    memcpy(segment + sizeof FV_EXIF_HEADER, tiff, size);
    ExifData *exif = exif_data_new_from_data(segment, (unsigned)(sizeof FV_EXIF_HEADER + size));
    free(segment);
    if (!exif)
        return 0;

    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int orientation = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif));
    exif_data_unref(exif);
    return orientation <= 8 ? orientation : 0;
}

fv_status fv_image_orient(const fv_image *image, int orientation, fv_image **out, fv_error *err)
{
    /* Whether the stored columns and rows run backwards. From 5 on, they also change places. */
    static const bool backwards[9][2] = {
        [2] = {true, false}, [3] = {true, true}, [4] = {false, true},
        [6] = {false, true}, [7] = {true, true}, [8] = {true, false},
    };
    const int width = image->frame.width, height = image->frame.height;
    const size_t step = image->frame.format == FV_PIXEL_RGBA ? 4 : 3;
    const bool transposed = orientation >= 5;
    FV_TRY(fv_image_create(transposed ? height : width, transposed ? width : height,
                           image->frame.format, out, err));

    for (int y = 0; y < height; y++) {
        const int v = backwards[orientation][1] ? height - 1 - y : y;
        for (int x = 0; x < width; x++) {
            const int u = backwards[orientation][0] ? width - 1 - x : x;
            uint8_t *to = fv_image_row(*out, transposed ? u : v) + step * (transposed ? v : u);
            memcpy(to, fv_image_row(image, y) + step * x, step);
        }
    }
    return FV_OK;
}
