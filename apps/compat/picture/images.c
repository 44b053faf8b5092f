/* To and from the library's images. */
#include "gpu.h"
#include "job.h"

/* Our name for each of the library's packed formats. */
static const fvc_format twins[] = {
    [FV_PIXEL_RGB] = FVC_RGB8,   [FV_PIXEL_BGR] = FVC_BGR8,   [FV_PIXEL_RGBA] = FVC_RGBA8,
    [FV_PIXEL_BGRA] = FVC_BGRA8, [FV_PIXEL_GREY] = FVC_GRAY8,
};

/* The library's format that loses the least of `format`. */
static fv_pixel_format nearest_format(fvc_format format)
{
    for (size_t i = 0; i < COUNT_OF(twins); i++)
        if (twins[i] == format)
            return (fv_pixel_format)i;
    return format == FVC_GRAY32F ? FV_PIXEL_GREY : has_alpha(format) ? FV_PIXEL_RGBA : FV_PIXEL_RGB;
}

static fvc_picture picture_of(const fv_image *image)
{
    const fv_frame *frame = fv_image_frame(image);
    return (fvc_picture){frame->planes[0], frame->width, frame->height, twins[frame->format]};
}

fv_status picture_to_image(const fvc_picture *picture, fv_pixel_format format, fv_image **out,
                           fv_error *err)
{
    TRY(fv_image_create(picture->width, picture->height, format, out, err));
    const fvc_picture copy = picture_of(*out);
    const fv_status status = fvc_convert(picture, &copy, NULL, err);
    if (status != FV_OK) {
        fv_image_destroy(*out);
        *out = NULL;
    }
    return status;
}

fv_status fvc_picture_view(const fvc_picture *picture, bool allow_device, fv_image **out,
                           fv_error *err)
{
    *out = NULL;
    size_t bytes = 0;
    TRY(check_picture(picture, &bytes, err));
    const reach place = reach_of(picture->data);
    const fv_pixel_format format = nearest_format(picture->format);
    if (twins[format] != picture->format || (place == REACH_GPU && !allow_device))
        return picture_to_image(picture, format, out, err);

    /* The library's streams do not wait for the default one, where the caller's work may be. */
    TRY(fvc_stream_synchronize(NULL, err));
    const fv_frame frame = {
        .size = sizeof frame,
        .format = format,
        .memory = allow_device && place != REACH_HOST ? FV_MEMORY_DEVICE : FV_MEMORY_HOST,
        .width = picture->width,
        .height = picture->height,
        .planes = {picture->data},
    };
    return fv_image_wrap(&frame, out, err);
}

static bool is_packed(const fv_frame *frame)
{
    return frame->format < COUNT_OF(twins) &&
           frame->strides[0] == frame->width * bits_per_pixel(twins[frame->format]) / 8;
}

fv_status fvc_picture_fill(const fvc_picture *out, const fv_image *image, fv_error *err)
{
    fv_image *packed = NULL;
    if (!is_packed(fv_image_frame(image)))
        TRY(fv_image_convert(image, nearest_format(out->format), &packed, err));
    const fvc_picture in = picture_of(packed ? packed : image);
    const fv_status status = fvc_convert(&in, out, NULL, err);
    fv_image_destroy(packed);
    return status;
}
