/* Zeroed memory that the host and the GPU both address. CUDA_FREE_HOST() frees it. */
#ifndef FOVEA_JETSON_CUDA_MAPPED_MEMORY_H
#define FOVEA_JETSON_CUDA_MAPPED_MEMORY_H

#include "imageFormat.h"

template <typename T> bool cudaAllocMapped(T **out, size_t bytes)
{
    void *memory = nullptr;
    const bool ok = fvc::succeeds(fvc_allocate, bytes, true, &memory);
    *out = static_cast<T *>(memory);
    return ok;
}

template <typename Pixel> bool cudaAllocMapped(Pixel **out, size_t width, size_t height)
{
    return cudaAllocMapped(out, width * height * sizeof(Pixel));
}

template <typename Pixel> bool cudaAllocMapped(Pixel **out, const int2 &size)
{
    return size.x > 0 && size.y > 0 &&
           cudaAllocMapped(out, static_cast<size_t>(size.x), static_cast<size_t>(size.y));
}

#endif
