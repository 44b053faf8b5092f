/* Image files. The library has JPEG and PNG. */
#include <stdio.h>

#include "common/paths.h"
#include "fovea/private/image.h"
#include "job.h"
#include "rare_files.h"

static fv_status load_any(const char *path, fvc_picture *out, fv_error *err)
{
    fv_image *image = NULL;
    fv_status status = fv_image_load_with_alpha(path, &image, err);
    FILE *stream = status == FV_ERR_FORMAT ? fopen(path, "rb") : NULL;
    if (stream) {
        status = load_rare(stream, path, out, err);
        fclose(stream);
    } else if (status == FV_OK) {
        const fv_frame *frame = fv_image_frame(image);
        status = fvc_picture_create(frame->width, frame->height, out->format, out, err);
        if (status == FV_OK)
            status = fvc_picture_fill(out, image, err);
        fv_image_destroy(image);
    }
    return status;
}

fv_status fvc_picture_load(const char *path, fvc_format format, fvc_picture *out, fv_error *err)
{
    *out = (fvc_picture){.format = format};
    const fv_status status = load_any(path, out, err);
    if (status != FV_OK) {
        fvc_release(out->data);
        out->data = NULL;
    }
    return status;
}

fv_status fvc_picture_save(const fvc_picture *picture, const char *path, int quality, fv_error *err)
{
    const bool is_jpeg = has_extension(path, "jpg") || has_extension(path, "jpeg");
    const bool is_tga = has_extension(path, "tga"), is_rare = is_tga || has_extension(path, "bmp");
    if (!is_jpeg && !is_rare && !has_extension(path, "png"))
        return FAIL(err, FV_ERR_ARGUMENT, "%s: the name must end in .jpg, .png, .bmp or .tga",
                    path);

    /* As in the original, a JPEG drops the alpha and lays nothing under it. */
    const bool is_grey = picture->format >= FVC_GRAY8;
    const fv_pixel_format format = is_grey                                  ? FV_PIXEL_GREY
                                   : has_alpha(picture->format) && !is_jpeg ? FV_PIXEL_RGBA
                                                                            : FV_PIXEL_RGB;
    fv_image *image = NULL;
    TRY(picture_to_image(picture, format, &image, err));
    const fv_status status = is_rare ? save_rare(fv_image_frame(image), is_tga, path, err)
                                     : fv_image_save_with_quality(image, path, quality, err);
    fv_image_destroy(image);
    return status;
}
