#include "media/reshape.h"

#include "base/arith.h"
#include "image/image.h"
#include "tasks/input.h"

static fv_status scale(const fv_image *image, int width, int height, fv_image **out, fv_error *err)
{
    FV_TRY(fv_image_create(width, height, FV_PIXEL_RGB, out, err));
    return fv_scale_into(image, FV_FIT_STRETCH, *out, err);
}

static int follow(int given, int side, int other_side)
{
    return (int)fv_clamp(((int64_t)side * given + other_side / 2) / other_side, 1, INT32_MAX);
}

/* Scales before it flips, which also gives the flip the RGB that it needs. */
fv_status fv_reshape_apply(const fv_reshape *shape, const fv_image *image, fv_image **out,
                           fv_error *err)
{
    *out = NULL;
    const fv_frame *frame = &image->frame;
    const bool transposes = shape->orientation >= 5;
    int width = transposes ? shape->height : shape->width;
    int height = transposes ? shape->width : shape->height;
    if (!width)
        width = height ? follow(height, frame->width, frame->height) : frame->width;
    if (!height)
        height = follow(width, frame->height, frame->width);
    const bool keeps_size = width == frame->width && height == frame->height;
    if (keeps_size && !shape->orientation)
        return FV_OK;

    fv_image *scaled = NULL;
    fv_status status = keeps_size ? fv_image_convert(image, FV_PIXEL_RGB, &scaled, err)
                                  : scale(image, width, height, &scaled, err);
    if (status == FV_OK && !shape->orientation) {
        *out = scaled;
        return FV_OK;
    }
    if (status == FV_OK)
        status = fv_image_orient(scaled, shape->orientation, out, err);
    fv_image_destroy(scaled);
    return status;
}
