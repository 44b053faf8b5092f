/* Finding kernels by name. A module is loaded when its first kernel is wanted. */
#include <string.h>

#include "cuda/gpu.h"
#include "cuda/kernels/modules.h"

typedef struct fv_gpu_kernel {
    const char *name; /* unique over all modules */
    cu_function *function;
    unsigned shared_bytes; /* the most that it has been allowed */
    struct fv_gpu_kernel *next;
} kernel;

static fv_status load_module(fv_gpu *gpu, const char *stem, cu_module **out, fv_error *err)
{
    int index = 0;
    while (index < fv_cuda_module_count && strcmp(fv_cuda_modules[index].stem, stem) != 0)
        index++;
    if (index == fv_cuda_module_count)
        return fv_fail(err, FV_ERR_DEVICE, "this build has no CUDA module \"%s\"", stem);

    if (!gpu->modules[index]) {
        const cu_result result = gpu->driver.cuModuleLoadData(out, fv_cuda_modules[index].fatbin);
        if (result == CU_NO_BINARY_FOR_GPU)
            return fv_fail(err, FV_ERR_DEVICE,
                           "the GPU's architecture is %d, but this Fovea was built for %s; "
                           "build it with -DFOVEA_CUDA_ARCHS=%d",
                           gpu->traits.arch, fv_cuda_built_for, gpu->traits.arch);
        FV_TRY(fv_cuda_check(&gpu->driver, result, err, "load the CUDA module \"%s\"", stem));
        gpu->modules[index] = *out;
    }
    *out = gpu->modules[index];
    return FV_OK;
}

/* Two compilers lay out each struct of parameters, so see that they agree. */
static fv_status check_params(const fv_gpu *gpu, cu_function *function,
                              const fv_cuda_launch *launch, fv_error *err)
{
    size_t offset = 0, size = 0;
    if (gpu->driver.cuFuncGetParamInfo &&
        gpu->driver.cuFuncGetParamInfo(function, 0, &offset, &size) == 0 &&
        size != launch->params_size)
        return fv_fail(err, FV_ERR_DEVICE, "kernel %s takes %zu bytes of parameters, not %zu",
                       launch->kernel, size, launch->params_size);
    return FV_OK;
}

static fv_status load_kernel(fv_gpu *gpu, const fv_cuda_launch *launch, kernel **out, fv_error *err)
{
    cu_module *module = NULL;
    cu_function *function = NULL;
    int shared_bytes = 0;
    FV_TRY(load_module(gpu, launch->module, &module, err));
    FV_TRY(FV_GPU_CALL(gpu, cuModuleGetFunction(&function, module, launch->kernel), err,
                       "find kernel %s in \"%s\"", launch->kernel, launch->module));
    FV_TRY(check_params(gpu, function, launch, err));
    FV_TRY(FV_GPU_CALL(gpu,
                       cuFuncGetAttribute(&shared_bytes, CU_FUNCTION_MAX_DYNAMIC_SHARED, function),
                       err, "load kernel %s", launch->kernel));

    kernel *made = FV_ARENA_NEW(&gpu->arena, kernel, 1);
    const char *name = fv_arena_strdup(&gpu->arena, launch->kernel);
    if (!made || !name)
        return fv_out_of_memory(err);
    *made = (kernel){name, function, (unsigned)shared_bytes, gpu->kernels};
    gpu->kernels = *out = made;
    return FV_OK;
}

static fv_status find_kernel(fv_gpu *gpu, const fv_cuda_launch *launch, cu_function **out,
                             fv_error *err)
{
    kernel *found = gpu->kernels;
    while (found && strcmp(found->name, launch->kernel) != 0)
        found = found->next;
    if (!found)
        FV_TRY(load_kernel(gpu, launch, &found, err));

    if (launch->shared_bytes > found->shared_bytes) {
        FV_TRY(FV_GPU_CALL(gpu,
                           cuFuncSetAttribute(found->function, CU_FUNCTION_MAX_DYNAMIC_SHARED,
                                              (int)launch->shared_bytes),
                           err, "give kernel %s %u bytes of shared memory, of the GPU's %d",
                           launch->kernel, launch->shared_bytes, gpu->traits.shared_per_block));
        found->shared_bytes = launch->shared_bytes;
    }
    *out = found->function;
    return FV_OK;
}

fv_status fv_gpu_find_kernel(fv_gpu *gpu, const fv_cuda_launch *launch, cu_function **out,
                             fv_error *err)
{
    pthread_mutex_lock(&gpu->lock);
    const fv_status status = find_kernel(gpu, launch, out, err);
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

void fv_gpu_unload_kernels(fv_gpu *gpu)
{
    for (int i = 0; gpu->modules && i < fv_cuda_module_count; i++)
        if (gpu->modules[i])
            gpu->driver.cuModuleUnload(gpu->modules[i]);
}
