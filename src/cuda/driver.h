/*
 * The part of NVIDIA's driver API that we use, reached through dlopen() so that the library also
 * loads where there is no driver. The tests' emulator implements it with the types of NVIDIA's own
 * cuda.h, which checks these declarations.
 */
#ifndef FV_CUDA_DRIVER_H
#define FV_CUDA_DRIVER_H

#include "base/error.h"

typedef int cu_result;
typedef struct cu_context cu_context;
typedef struct cu_module cu_module;
typedef struct cu_function cu_function;
typedef struct cu_stream cu_stream;
typedef struct cu_event cu_event;
typedef struct cu_graph cu_graph;
typedef struct cu_node cu_node;
typedef struct cu_executable cu_executable;

enum {
    CU_OUT_OF_MEMORY = 2,
    CU_NO_BINARY_FOR_GPU = 209,
};

typedef enum cu_device_attribute {
    CU_DEVICE_SHARED_PER_BLOCK = 8,
    CU_DEVICE_KILOHERTZ = 13,
    CU_DEVICE_MULTIPROCESSORS = 16,
    CU_DEVICE_INTEGRATED = 18,
    CU_DEVICE_MEMORY_KILOHERTZ = 36,
    CU_DEVICE_MEMORY_BUS_BITS = 37,
    CU_DEVICE_MAJOR = 75,
    CU_DEVICE_MINOR = 76,
    CU_DEVICE_SHARED_PER_BLOCK_OPT_IN = 97,
} cu_device_attribute;

typedef enum cu_function_attribute {
    CU_FUNCTION_SOURCE_ARCH = 5, /* the __CUDA_ARCH__ that it was compiled with, over 10 */
    CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
} cu_function_attribute;

enum {
    CU_STREAM_NON_BLOCKING = 1,
    CU_HOST_PORTABLE = 1,
    CU_HOST_MAPPED = 2,
    CU_PORT_PROGRAMMATIC = 1,
    CU_EDGE_PROGRAMMATIC = 1,
    CU_GRAPH_USE_PRIORITIES = 8,
};

typedef enum cu_launch_attribute_id {
    CU_LAUNCH_CLUSTER = 4,
    CU_LAUNCH_PROGRAMMATIC = 6,
    CU_LAUNCH_PRIORITY = 8,
} cu_launch_attribute_id;

typedef struct cu_launch_attribute {
    cu_launch_attribute_id id;
    _Alignas(8) unsigned value[16];
} cu_launch_attribute;

typedef struct cu_geometry {
    unsigned grid[3], block[3], shared_bytes;
} cu_geometry;

typedef struct cu_launch_config {
    cu_geometry geometry;
    cu_stream *stream;
    const cu_launch_attribute *attributes;
    unsigned attribute_count;
} cu_launch_config;

typedef struct cu_kernel_node {
    cu_function *function;
    cu_geometry geometry;
    const void **params;
    void **extra;
} cu_kernel_node;

typedef struct cu_edge {
    uint8_t from_port, to_port, type, reserved[5];
} cu_edge;

/* clang-format off */

/* X(name, suffix of its symbol, parameters...). CUDA 10.2, the last for Jetson Nano, has these. */
#define CU_REQUIRED_CALLS(X)                                                                      \
    X(cuDriverGetVersion, "", int *version)                                                       \
    X(cuInit, "", unsigned flags)                                                                 \
    X(cuGetErrorString, "", cu_result result, const char **text)                                  \
    X(cuDeviceGetCount, "", int *count)                                                           \
    X(cuDeviceGet, "", int *device, int index)                                                    \
    X(cuDeviceGetName, "", char *name, int size, int device)                                      \
    X(cuDeviceGetAttribute, "", int *value, cu_device_attribute which, int device)                \
    X(cuDevicePrimaryCtxRetain, "", cu_context **context, int device)                             \
    X(cuDevicePrimaryCtxRelease, "", int device)                                                  \
    X(cuCtxPushCurrent, "_v2", cu_context *context)                                               \
    X(cuCtxPopCurrent, "_v2", cu_context **context)                                               \
    X(cuCtxSynchronize, "", void)                                                                 \
    X(cuModuleLoadData, "", cu_module **module, const void *image)                                \
    X(cuModuleUnload, "", cu_module *module)                                                      \
    X(cuModuleGetFunction, "", cu_function **function, cu_module *module, const char *name)       \
    X(cuFuncGetAttribute, "", int *value, cu_function_attribute which, cu_function *function)     \
    X(cuFuncSetAttribute, "", cu_function *function, cu_function_attribute which, int value)      \
    X(cuMemGetInfo, "_v2", size_t *available, size_t *total)                                      \
    X(cuMemAlloc, "_v2", void **memory, size_t size)                                              \
    X(cuMemFree, "_v2", void *memory)                                                             \
    X(cuMemHostAlloc, "", void **memory, size_t size, unsigned flags)                             \
    X(cuMemFreeHost, "", void *memory)                                                            \
    X(cuMemcpyHtoDAsync, "_v2", void *to, const void *from, size_t size, cu_stream *stream)       \
    X(cuMemcpyDtoHAsync, "_v2", void *to, const void *from, size_t size, cu_stream *stream)       \
    X(cuMemcpyDtoDAsync, "_v2", void *to, const void *from, size_t size, cu_stream *stream)       \
    X(cuStreamCreate, "", cu_stream **stream, unsigned flags)                                     \
    X(cuStreamDestroy, "_v2", cu_stream *stream)                                                  \
    X(cuStreamSynchronize, "", cu_stream *stream)                                                 \
    X(cuEventCreate, "", cu_event **event, unsigned flags)                                        \
    X(cuEventDestroy, "_v2", cu_event *event)                                                     \
    X(cuEventRecord, "", cu_event *event, cu_stream *stream)                                      \
    X(cuEventElapsedTime, "", float *milliseconds, cu_event *start, cu_event *end)                \
    X(cuLaunchKernel, "", cu_function *function, unsigned grid_x, unsigned grid_y,                \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                      \
      unsigned shared_bytes, cu_stream *stream, const void **params, void **extra)                \
    X(cuGraphCreate, "", cu_graph **graph, unsigned flags)                                        \
    X(cuGraphDestroy, "", cu_graph *graph)                                                        \
    X(cuGraphAddKernelNode, "", cu_node **node, cu_graph *graph, cu_node *const *after,           \
      size_t after_count, const cu_kernel_node *kernel)                                           \
    X(cuGraphInstantiate, "", cu_executable **executable, cu_graph *graph, cu_node **failed,      \
      char *log, size_t log_size)                                                                 \
    X(cuGraphExecDestroy, "", cu_executable *executable)                                          \
    X(cuGraphLaunch, "", cu_executable *executable, cu_stream *stream)

/* These are NULL under an older driver. All of them are there from CUDA 12.4 on. */
#define CU_OPTIONAL_CALLS(X)                                                                      \
    X(cuFuncGetParamInfo, "", cu_function *function, size_t index, size_t *offset, size_t *size)  \
    X(cuLaunchKernelEx, "", const cu_launch_config *config, cu_function *function,                \
      const void **params, void **extra)                                                          \
    X(cuGraphKernelNodeSetAttribute, "", cu_node *node, cu_launch_attribute_id which,             \
      const void *value)                                                                          \
    X(cuGraphAddDependencies, "_v2", cu_graph *graph, cu_node *const *from, cu_node *const *to,   \
      const cu_edge *edges, size_t count)                                                         \
    X(cuGraphInstantiateWithFlags, "", cu_executable **executable, cu_graph *graph,               \
      unsigned long long flags)                                                                   \
    X(cuTensorMapEncodeTiled, "", void *map, int type, uint32_t rank, const void *data,           \
      const uint64_t *dims, const uint64_t *strides, const uint32_t *box, const uint32_t *steps,  \
      int interleave, int swizzle, int l2_promotion, int fill)

/* clang-format on */

typedef struct fv_cuda_driver {
    int version; /* 12040 for CUDA 12.4 */
#define CU_POINTER(name, suffix, ...) cu_result (*name)(__VA_ARGS__);
    CU_REQUIRED_CALLS(CU_POINTER)
    CU_OPTIONAL_CALLS(CU_POINTER)
#undef CU_POINTER
} fv_cuda_driver;

/* Loads and starts the driver, which then stays loaded. */
fv_status fv_cuda_driver_load(fv_cuda_driver *driver, fv_error *err);

/* FV_OK if `result` is success; otherwise "cannot ACTION: the driver's reason". */
FV_PRINTF(4, 5)
fv_status fv_cuda_check(const fv_cuda_driver *driver, cu_result result, fv_error *err,
                        const char *action, ...);

#endif
