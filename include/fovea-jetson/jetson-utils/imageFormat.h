#ifndef FOVEA_JETSON_IMAGE_FORMAT_H
#define FOVEA_JETSON_IMAGE_FORMAT_H

#include "cudaUtility.h"

enum imageFormat {
    IMAGE_RGB8 = FVC_RGB8,
    IMAGE_RGBA8 = FVC_RGBA8,
    IMAGE_RGB32F = FVC_RGB32F,
    IMAGE_RGBA32F = FVC_RGBA32F,
    IMAGE_BGR8 = FVC_BGR8,
    IMAGE_BGRA8 = FVC_BGRA8,
    IMAGE_BGR32F = FVC_BGR32F,
    IMAGE_BGRA32F = FVC_BGRA32F,
    IMAGE_GRAY8 = FVC_GRAY8,
    IMAGE_GRAY32F = FVC_GRAY32F,
};

template <typename Pixel> imageFormat imageFormatFromType() = delete;

// clang-format off
template <> inline imageFormat imageFormatFromType<uchar3>() { return IMAGE_RGB8; }
template <> inline imageFormat imageFormatFromType<uchar4>() { return IMAGE_RGBA8; }
template <> inline imageFormat imageFormatFromType<float3>() { return IMAGE_RGB32F; }
template <> inline imageFormat imageFormatFromType<float4>() { return IMAGE_RGBA32F; }
template <> inline imageFormat imageFormatFromType<uint8_t>() { return IMAGE_GRAY8; }
// A pointer to floats is the original's older form of RGBA.
template <> inline imageFormat imageFormatFromType<float>() { return IMAGE_RGBA32F; }
// clang-format on

namespace fvc
{

template <typename Pixel> fvc_format format_of()
{
    return static_cast<fvc_format>(imageFormatFromType<Pixel>());
}

inline fvc_picture picture(void *data, int64_t width, int64_t height, imageFormat format)
{
    return {data, static_cast<int>(width), static_cast<int>(height),
            static_cast<fvc_format>(format)};
}

template <typename Pixel> fvc_picture picture(Pixel *data, int64_t width, int64_t height)
{
    return picture(data, width, height, imageFormatFromType<Pixel>());
}

} // namespace fvc

#endif
