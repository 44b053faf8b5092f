/* Cameras store pixels as the sensor saw them, and say in EXIF which way is up. */
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "image/codec.h"

/* libexif skips what it has no memory for, and its allocator takes no argument of ours. */
static _Thread_local bool ran_out;

static void *resize(void *block, ExifLong size)
{
    void *resized = block ? realloc(block, size) : calloc(size, 1);
    ran_out |= !resized && size;
    return resized;
}

static void *allocate(ExifLong size)
{
    return resize(NULL, size);
}

static int find_orientation(ExifData *exif, const uint8_t *tiff, size_t size)
{
    /* libexif wants the JPEG form, and finds tags in no more than a segment's bytes. */
    const ExifLong whole = (ExifLong)fv_min((int64_t)(sizeof FV_EXIF_HEADER + size), UINT16_MAX);
    uint8_t *segment = allocate(whole);
    if (!segment)
        return 0;
    memcpy(segment, FV_EXIF_HEADER, sizeof FV_EXIF_HEADER);
    memcpy(segment + sizeof FV_EXIF_HEADER, tiff, whole - sizeof FV_EXIF_HEADER);
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION); /* it would add tags */
    exif_data_load_data(exif, segment, whole);
    free(segment);

    ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const ExifByteOrder order = exif_data_get_byte_order(exif);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        return exif_get_short(entry->data, order);
    /* The standard asks for a short, but viewers take a long too. */
    if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= sizeof(ExifLong))
        return (int)fv_min(exif_get_long(entry->data, order), UINT16_MAX);
    return 0;
}

fv_status fv_exif_orientation(const uint8_t *tiff, size_t size, int *out, fv_error *err)
{
    ran_out = false;
    ExifMem *memory = exif_mem_new(allocate, resize, free);
    ExifData *exif = exif_data_new_mem(memory);
    const int orientation = exif ? find_orientation(exif, tiff, size) : 0;
    exif_data_unref(exif);
    exif_mem_unref(memory);
    *out = orientation <= 8 ? orientation : 0;
    return ran_out ? fv_out_of_memory(err) : FV_OK;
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
