#ifndef FV_IMAGE_IMAGE_H
#define FV_IMAGE_IMAGE_H

#include "backend/frame.h"
#include "fovea/private/image.h"

struct fv_image {
    fv_frame frame;
    void (*release)(void *owner); /* NULL for borrowed pixels */
    void *owner;
    const fv_device *staged_for; /* if the pixels lie in a device's staging memory */
};

/* Red, green and blue, or Y, U and V: the plane of each, and its byte within a pixel there. */
typedef struct fv_pixel_layout {
    int plane_count;
    int pixel_bytes[3]; /* of each plane; planes after the first are halved */
    int plane[3], offset[3];
} fv_pixel_layout;

/* For each fv_pixel_format. */
extern const fv_pixel_layout fv_pixel_layouts[];

/*
 * Checks a size and a format, and describes such an image with no gaps and no planes yet.
 * `*bytes` is the room that fv_frame_place() then needs.
 */
fv_status fv_frame_describe(int width, int height, fv_pixel_format format, fv_frame *frame,
                            size_t *bytes, fv_error *err);
void fv_frame_place(fv_frame *frame, uint8_t *pixels);

int fv_frame_plane_count(const fv_frame *frame);

/* The bytes from a plane's first pixel to just past its last. */
size_t fv_frame_plane_span(const fv_frame *frame, int plane);

/* Between host frames of one size and format. */
void fv_frame_copy(const fv_frame *from, const fv_frame *to);

/* fv_image_create(), which may leave the pixels uninitialised. */
fv_status fv_image_allocate(int width, int height, fv_pixel_format format, bool is_zeroed,
                            fv_image **out, fv_error *err);

/* An image that owns a dense copy of a host frame's pixels. */
fv_status fv_image_copy_frame(const fv_frame *frame, fv_image **out, fv_error *err);

/* The frame as kernels read it, with red, green and blue as its colours. */
fv_pixels fv_frame_pixels(const fv_frame *frame);

/* The weights of red, green and blue in grey. */
extern const float fv_luma[3];

static inline uint8_t *fv_image_row(const fv_image *image, int y)
{
    return image->frame.planes[0] + (size_t)y * image->frame.strides[0];
}

/* Refuses an image in device memory. */
fv_status fv_image_require_host(const fv_image *image, fv_error *err);

/* Blends `colour` over `under`; `alpha` runs to 255. */
static inline uint8_t fv_blend(int under, int colour, int alpha)
{
    return (uint8_t)((under * (255 - alpha) + colour * alpha + 127) / 255);
}

/* An RGB copy of an RGBA or BGRA image, laid over white. */
fv_status fv_image_flatten(const fv_image *image, fv_image **out, fv_error *err);

/* An upright copy of an RGB or RGBA image. `orientation` is EXIF's, from 1 to 8. */
fv_status fv_image_orient(const fv_image *image, int orientation, fv_image **out, fv_error *err);

#endif
