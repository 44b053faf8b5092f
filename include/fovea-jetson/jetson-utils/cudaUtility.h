/*
 * The little of the CUDA runtime that callers of jetson-utils use. A program that uses the runtime
 * itself includes <cuda_runtime.h> first, and then gets the real things.
 */
#ifndef FOVEA_JETSON_CUDA_UTILITY_H
#define FOVEA_JETSON_CUDA_UTILITY_H

#include <cstdlib>
#include <cstring>

#include "fovea/compat/picture.h"
#include "logging.h"

#ifndef __CUDA_RUNTIME_H__
// clang-format off
struct uchar3 { unsigned char x, y, z; };
struct alignas(4) uchar4 { unsigned char x, y, z, w; };
struct float3 { float x, y, z; };
struct alignas(16) float4 { float x, y, z, w; };
struct int2 { int x, y; };

inline int2 make_int2(int x, int y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue };
// clang-format on

inline cudaError_t cudaDeviceSynchronize()
{
    return fvc::succeeds(fvc_synchronize) ? cudaSuccess : cudaErrorInvalidValue;
}

inline cudaError_t cudaFreeHost(void *memory)
{
    fvc_release(memory);
    return cudaSuccess;
}
#endif

inline cudaError_t cudaCheckError(cudaError_t result, const char *call, const char *file, int line)
{
    if (result != cudaSuccess)
        LogError("[cuda]   %s failed at %s:%d\n", call, file, line);
    return result;
}

#define CUDA(call) cudaCheckError((call), #call, __FILE__, __LINE__)
#define CUDA_SUCCESS(call) (CUDA(call) == cudaSuccess)
#define CUDA_FAILED(call) (CUDA(call) != cudaSuccess)

// These are blocks, as callers may leave out the semicolon.
#define CUDA_FREE_HOST(pointer) \
    {                           \
        fvc_release(pointer);   \
        (pointer) = nullptr;    \
    }
#define SAFE_DELETE(pointer) \
    {                        \
        delete (pointer);    \
        (pointer) = nullptr; \
    }

#endif
