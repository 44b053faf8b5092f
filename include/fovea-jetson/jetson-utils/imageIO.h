#ifndef FOVEA_JETSON_IMAGE_IO_H
#define FOVEA_JETSON_IMAGE_IO_H

#include "imageFormat.h"

/** The size is the file's, whatever `*width` and `*height` held. Free with CUDA_FREE_HOST(). */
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

/** The form of 2019. The host and the GPU get the same address. */
inline bool loadImageRGBA(const char *path, float4 **host, float4 **gpu, int *width, int *height)
{
    if (!loadImage(path, host, width, height))
        return false;
    *gpu = *host;
    return true;
}

template <typename Pixel>
bool saveImage(const char *path, Pixel *image, int width, int height, int quality = 95)
{
    const fvc_picture picture = fvc::picture(image, width, height);
    return fvc::succeeds(fvc_picture_save, &picture, path, quality);
}

#endif
