/* Opening a GPU: what it is, which kernels it runs, and how fast it can be. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "backend/frame.h"
#include "base/arith.h"
#include "cuda/cuda.h"
#include "cuda/gpu.h"
#include "cuda/kernels/modules.h"

static const char *const path_names[] = {"plain", "mma", "wgmma"};

const fv_cuda_traits *fv_cuda_traits_of(const fv_device *device)
{
    return &((const fv_gpu *)device)->traits;
}

static void close_gpu(fv_device *device)
{
    fv_gpu *gpu = (fv_gpu *)device;
    if (gpu->context) {
        FV_GPU_SCOPE(gpu);
        fv_gpu_free_slabs(gpu);
        fv_gpu_unload_kernels(gpu);
    }
    if (gpu->context)
        gpu->driver.cuDevicePrimaryCtxRelease(gpu->handle);
    pthread_mutex_destroy(&gpu->lock);
    fv_arena_free(&gpu->arena);
    free(gpu);
}

static fv_status wait_for_stream(fv_device *device, void *native_stream, fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    return FV_GPU_CALL(gpu, cuStreamSynchronize(native_stream), err, "wait for the stream %p",
                       native_stream);
}

static fv_status wait_for_all(fv_device *device, fv_error *err)
{
    fv_gpu *gpu = (fv_gpu *)device;
    FV_GPU_SCOPE(gpu);
    return FV_GPU_CALL(gpu, cuCtxSynchronize(), err, "finish the work on %s", device->id);
}

static const fv_device_ops device_ops = {
    .close = close_gpu,
    .allocate = fv_gpu_allocate,
    .free = fv_gpu_free,
    .allocate_staging = fv_gpu_allocate_staging,
    .free_staging = fv_gpu_free_staging,
    .upload = fv_gpu_upload,
    .create_stream = fv_gpu_create_stream,
    .wait_for_stream = wait_for_stream,
    .wait_for_all = wait_for_all,
};

/* 0 if the driver does not know it. */
static int attribute(const fv_gpu *gpu, cu_device_attribute which)
{
    int value = 0;
    return gpu->driver.cuDeviceGetAttribute(&value, which, gpu->handle) == 0 ? value : 0;
}

static fv_status attach(fv_gpu *gpu, int index, fv_error *err)
{
    int count = 0;
    FV_TRY(fv_cuda_driver_load(&gpu->driver, err));
    FV_TRY(FV_GPU_CALL(gpu, cuDeviceGetCount(&count), err, "count the GPUs"));
    if (index < 0 || index >= count)
        return fv_fail(err, FV_ERR_DEVICE, "there is no such GPU: the driver sees %d", count);
    FV_TRY(FV_GPU_CALL(gpu, cuDeviceGet(&gpu->handle, index), err, "find the GPU"));

    gpu->traits = (fv_cuda_traits){
        .arch = 10 * attribute(gpu, CU_DEVICE_MAJOR) + attribute(gpu, CU_DEVICE_MINOR),
        .multiprocessors = attribute(gpu, CU_DEVICE_MULTIPROCESSORS),
        .shared_per_block = (int)fv_max(attribute(gpu, CU_DEVICE_SHARED_PER_BLOCK),
                                        attribute(gpu, CU_DEVICE_SHARED_PER_BLOCK_OPT_IN)),
    };
    gpu->modules = FV_ARENA_NEW(&gpu->arena, cu_module *, fv_cuda_module_count);
    if (!gpu->modules)
        return fv_out_of_memory(err);
    return FV_GPU_CALL(gpu, cuDevicePrimaryCtxRetain(&gpu->context, gpu->handle), err,
                       "create a CUDA context");
}

/* The architecture that the kernels this GPU gets were compiled for, which may be an older one. */
static fv_status find_code_arch(fv_gpu *gpu, int *arch, fv_error *err)
{
    FV_GPU_SCOPE(gpu);
    const fv_cuda_launch probe = {"probe", "probe", .params_size = sizeof(int)};
    cu_function *function = NULL;
    FV_TRY(fv_gpu_find_kernel(gpu, &probe, &function, err));
    return FV_GPU_CALL(gpu, cuFuncGetAttribute(arch, CU_FUNCTION_SOURCE_ARCH, function), err,
                       "load a kernel");
}

static fv_status choose_path(fv_gpu *gpu, fv_error *err)
{
    int code_arch = 0;
    FV_TRY(find_code_arch(gpu, &code_arch, err));
    fv_cuda_traits *traits = &gpu->traits;
    const bool has_tma =
        traits->arch == 90 && code_arch == 90 && gpu->driver.cuTensorMapEncodeTiled;
    traits->path = has_tma ? FV_CUDA_WGMMA : code_arch >= 75 ? FV_CUDA_MMA : FV_CUDA_PLAIN;
    traits->overlaps_launches = code_arch >= 90 && gpu->driver.cuGraphAddDependencies;
    traits->launch_seconds = traits->overlaps_launches ? 1e-6 : traits->arch >= 80 ? 2e-6 : 5e-6;

    const char *cap = getenv("FOVEA_CUDA_PATH");
    if (!cap || !*cap)
        return FV_OK;
    for (size_t path = 0; path < FV_COUNT(path_names); path++) {
        if (strcasecmp(cap, path_names[path]) == 0) {
            traits->path = (fv_cuda_path)fv_min(traits->path, (int64_t)path);
            return FV_OK;
        }
    }
    return fv_fail(err, FV_ERR_ARGUMENT, "FOVEA_CUDA_PATH is \"%s\", not plain, mma or wgmma", cap);
}

/* Float16 operations that a multiprocessor sustains in a cycle, where float32 gets `plain`. */
static int half_rate(const fv_cuda_traits *traits, int plain)
{
    const int arch = traits->arch;
    const bool is_graphics_chip = arch == 75 || arch == 86 || arch == 89 || arch >= 120;
    if (traits->path == FV_CUDA_WGMMA)
        return 3072; /* 4096 on paper; under that load the clock drops */
    if (traits->path == FV_CUDA_MMA)
        return is_graphics_chip ? 1024 : 2048;
    return arch == 61 ? plain : 2 * plain;
}

static void describe(fv_gpu *gpu)
{
    const fv_cuda_traits *traits = &gpu->traits;
    fv_device *device = &gpu->device;
    char model[128] = "GPU";
    gpu->driver.cuDeviceGetName(model, sizeof model, gpu->handle);
    snprintf(device->name, sizeof device->name, "%s (sm_%d, %d multiprocessors, %s kernels)", model,
             traits->arch, traits->multiprocessors, path_names[traits->path]);

    const char *mapped = getenv("FOVEA_CUDA_MAPPED");
    device->is_integrated =
        mapped && *mapped ? strcmp(mapped, "0") != 0 : attribute(gpu, CU_DEVICE_INTEGRATED);
    device->frame = &fv_gpu_frame_kernels;
    device->runs_branches = true;
    device->has_fp16 = true;
    device->prefers_fp16 = traits->arch != 61; /* its half arithmetic runs at 1/64 the rate */
    device->pitch_alignment = 16;

    const double cycles = 1e3 * attribute(gpu, CU_DEVICE_KILOHERTZ) * traits->multiprocessors;
    const int plain = traits->arch == 60 || (traits->arch >= 70 && traits->arch <= 80) ? 128 : 256;
    device->fp32_flops = cycles * plain;
    device->fp16_flops = cycles * half_rate(traits, plain);
    /* Two transfers a clock, of which a copy reaches nine tenths; at least a Jetson Nano's. */
    const double bits_per_second = 2e3 * attribute(gpu, CU_DEVICE_MEMORY_KILOHERTZ) *
                                   attribute(gpu, CU_DEVICE_MEMORY_BUS_BITS);
    device->bytes_per_second = fmax(0.9 * bits_per_second / 8, 20e9);
}

static fv_status start(fv_gpu *gpu, int index, fv_error *err)
{
    snprintf(gpu->device.id, sizeof gpu->device.id, "cuda:%d", index);
    FV_TRY(attach(gpu, index, err));
    FV_TRY(choose_path(gpu, err));
    describe(gpu);
    return fv_gpu_list_tactics(gpu, err);
}

fv_status fv_cuda_open(int index, fv_device **out, fv_error *err)
{
    *out = NULL;
    fv_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return fv_out_of_memory(err);
    gpu->device.ops = &device_ops;
    pthread_mutex_init(&gpu->lock, NULL);

    const fv_status status = start(gpu, index, err);
    if (status == FV_OK) {
        *out = &gpu->device;
    } else {
        fv_error_prefix(err, "cuda:%d", index);
        close_gpu(&gpu->device);
    }
    return status;
}
