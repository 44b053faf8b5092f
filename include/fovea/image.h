/* Photos and video frames: 8-bit pixels, and JPEG and PNG files. */
#ifndef FOVEA_IMAGE_H
#define FOVEA_IMAGE_H

#include "fovea/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Pixels, owned or borrowed. Threads may share an image that none of them changes. */
typedef struct fv_image fv_image;

typedef enum fv_pixel_format {
    FV_PIXEL_RGB = 0,
    FV_PIXEL_BGR = 1,
    FV_PIXEL_RGBA = 2, /**< tasks ignore the alpha */
    FV_PIXEL_BGRA = 3,
    FV_PIXEL_GREY = 4,
    FV_PIXEL_NV12 = 5, /**< a plane of Y, and one of U and V in turn at half size, rounded up */
    FV_PIXEL_I420 = 6  /**< a plane of Y, and one each of U and V at half size, rounded up */
} fv_pixel_format;

/** What Y, U and V mean. */
typedef enum fv_yuv {
    FV_YUV_BT601 = 0, /**< Y runs from 16 to 235 */
    FV_YUV_BT709 = 1,
    FV_YUV_BT601_FULL = 2, /**< Y runs from 0 to 255, as in JPEG */
    FV_YUV_BT709_FULL = 3
} fv_yuv;

/** Where an image's pixels lie. To fill one in, zero it, then set `size` to its sizeof. */
typedef struct fv_frame {
    size_t size;
    fv_pixel_format format;
    fv_yuv yuv;
    fv_memory memory; /**< only tasks can read an image in device memory */
    int width, height;
    uint8_t *planes[3];
    size_t strides[3]; /**< bytes from one row to the next; 0 means no gap */
} fv_frame;

/**
 * Reads a JPEG or PNG as a viewer shows it: upright, and as RGB. Transparent parts become white.
 * Colour profiles are ignored.
 *
 * The caller owns `*out` and frees it with fv_image_destroy(). On failure `*out` is NULL:
 *   FV_ERR_IO      the file cannot be read
 *   FV_ERR_FORMAT  it is cut, corrupt or of another kind
 *   FV_ERR_LIMIT   it has too many pixels
 */
FV_API fv_status fv_image_load(const char *path, fv_image **out, fv_error *err);

/** As fv_image_load(), from `bytes`, which are borrowed for this call only. */
FV_API fv_status fv_image_load_memory(const void *bytes, size_t size, fv_image **out,
                                      fv_error *err);

/** An image in host memory whose bytes are all zero. */
FV_API fv_status fv_image_create(int width, int height, fv_pixel_format format, fv_image **out,
                                 fv_error *err);

/** An image of the caller's own pixels, which are not copied and must outlive it. */
FV_API fv_status fv_image_wrap(const fv_frame *frame, fv_image **out, fv_error *err);

/** A copy of `image` in `format`, which is not NV12 or I420. */
FV_API fv_status fv_image_convert(const fv_image *image, fv_pixel_format format, fv_image **out,
                                  fv_error *err);

/** NULL is allowed. */
FV_API void fv_image_destroy(fv_image *image);

/** Lives as long as `image`. No stride of a plane in use is 0. */
FV_API const fv_frame *fv_image_frame(const fv_image *image);

/** Writes a .png, .jpg or .jpeg file, whole or not at all. A JPEG has no alpha and gets white. */
FV_API fv_status fv_image_save(const fv_image *image, const char *path, fv_error *err);

/** The bytes of a "png" or "jpeg" file. The caller frees `*bytes` with fv_free(). */
FV_API fv_status fv_image_encode(const fv_image *image, const char *type, void **bytes,
                                 size_t *size, fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
