/* The flip and the size that a stream asks for, where GStreamer does not see to them. */
#ifndef FV_MEDIA_RESHAPE_H
#define FV_MEDIA_RESHAPE_H

#include "base/error.h"
#include "fovea/image.h"

/* A zeroed one changes nothing. */
typedef struct fv_reshape {
    int orientation;   /* as in EXIF */
    int width, height; /* after the flip; one that is 0 keeps the proportions */
} fv_reshape;

/* `*out` is a new RGB image, or NULL if `image` will do as it is. */
fv_status fv_reshape_apply(const fv_reshape *shape, const fv_image *image, fv_image **out,
                           fv_error *err);

#endif
