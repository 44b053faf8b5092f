/* What a CUDA tactic knows of its device, and how it launches kernels. */
#ifndef FV_CUDA_LAUNCH_H
#define FV_CUDA_LAUNCH_H

#include "backend/device.h"
#include "cuda/kernels/element.h"

/* The newest family of kernels in use. $FOVEA_CUDA_PATH (plain, mma, wgmma) caps it. */
typedef enum fv_cuda_path {
    FV_CUDA_PLAIN, /* only what sm_53 has */
    FV_CUDA_MMA,   /* mma.sync and ldmatrix: sm_75 and later */
    FV_CUDA_WGMMA, /* wgmma, TMA and clusters: sm_90 alone */
} fv_cuda_path;

typedef struct fv_cuda_traits {
    fv_cuda_path path;
    int arch; /* 90 for sm_90 */
    int multiprocessors;
    int shared_per_block; /* bytes, with opt-in */
    /* A kernel may start before those it depends on end, so every kernel calls await_inputs(). */
    bool overlaps_launches;
    double launch_seconds; /* the cost of one more dependent step */
} fv_cuda_traits;

const fv_cuda_traits *fv_cuda_traits_of(const fv_device *device);

/* Every kernel is extern "C", and takes one struct by value. */
typedef struct fv_cuda_launch {
    const char *module; /* the stem of its file in kernels/ */
    const char *kernel;
    unsigned grid[3]; /* 0 stands for 1 */
    unsigned threads;
    unsigned shared_bytes;
    unsigned cluster[3]; /* 0 stands for 1 */
    const void *params;  /* copied during the call */
    size_t params_size;
} fv_cuda_launch;

/* The start of an fv_cuda_launch. */
#define FV_KERNEL(module_, kernel_, params_) \
    .module = (module_), .kernel = (kernel_), .params = &(params_), .params_size = sizeof(params_)

/* Queues the kernel, or adds it to the program that the stream is recording. */
fv_status fv_cuda_run(fv_stream *stream, const fv_cuda_launch *launch, fv_error *err);

/* For a kernel that checks its data. What it reports fails the stream's next wait. */
fv_alarm fv_cuda_alarm(fv_stream *stream, const fv_node *node);

/* A tiled TMA view. Axes go from the inside out, and what lies outside `dims` reads as zero. */
typedef struct fv_cuda_tiling {
    fv_dtype dtype;
    int rank;
    const void *data;
    uint64_t dims[5];
    uint64_t strides[5]; /* in bytes; the first is ignored */
    uint32_t box[5];
    uint32_t steps[5]; /* 0 stands for 1 */
    int swizzle_bytes; /* 0, 32, 64 or 128 */
} fv_cuda_tiling;

/* Writes the 128 bytes of a CUtensorMap to `map`, which is 64-byte aligned. */
fv_status fv_cuda_encode_tiling(const fv_device *device, const fv_cuda_tiling *tiling, void *map,
                                fv_error *err);

#endif
