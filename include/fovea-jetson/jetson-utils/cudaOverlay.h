#ifndef FOVEA_JETSON_CUDA_OVERLAY_H
#define FOVEA_JETSON_CUDA_OVERLAY_H

#include "imageFormat.h"

template <typename Pixel>
cudaError_t cudaOverlay(Pixel *input, const int2 &inputSize, Pixel *output, const int2 &outputSize,
                        int x, int y)
{
    const fvc_picture from = fvc::picture(input, inputSize.x, inputSize.y);
    const fvc_picture to = fvc::picture(output, outputSize.x, outputSize.y);
    return fvc::succeeds(fvc_overlay, &from, &to, x, y, nullptr) ? cudaSuccess
                                                                 : cudaErrorInvalidValue;
}

#endif
