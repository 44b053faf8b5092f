#ifndef COMPAT_RESHAPE_H
#define COMPAT_RESHAPE_H

#include "fovea/compat/picture.h"

/* For a picture that is used frame after frame: it keeps its memory while its size and format stay.
 */
static inline fv_status picture_reshape(fvc_picture *picture, int width, int height,
                                        fvc_format format, fv_error *err)
{
    if (picture->data && picture->width == width && picture->height == height &&
        picture->format == format)
        return FV_OK;
    fvc_release(picture->data);
    *picture = (fvc_picture){0};
    return fvc_picture_create(width, height, format, picture, err);
}

#endif
