#ifndef FOVEA_JETSON_IMAGE_IO_H
#define FOVEA_JETSON_IMAGE_IO_H

#include "imageFormat.h"

/** The image comes at its own size, whatever `*width` and `*height` held. CUDA_FREE_HOST() frees
 * it. */
template <typename Pixel> bool loadImage(const char *path, Pixel **out, int *width, int *height)
{
    fvc_picture picture;
    if (!fvc::succeeds(fvc_picture_load, path, fvc::format_of<Pixel>(), &picture))
        return false;
    *out = static_cast<Pixel *>(picture.data);
    *width = picture.width;
    *height = picture.height;
    return true;
}

template <typename Pixel>
bool saveImage(const char *path, Pixel *image, int width, int height, int quality = 95)
{
    const fvc_picture picture = fvc::picture(image, width, height);
    return fvc::succeeds(fvc_picture_save, &picture, path, quality);
}

#endif
