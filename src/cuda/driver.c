#include "cuda/driver.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#include "cuda/kernels/modules.h"

fv_status fv_cuda_check(const fv_cuda_driver *driver, cu_result result, fv_error *err,
                        const char *action, ...)
{
    if (result == 0)
        return FV_OK;
    char text[512];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(text, sizeof text, action, arguments);
    va_end(arguments);

    const char *reason = NULL;
    driver->cuGetErrorString(result, &reason);
    return fv_fail(err, result == CU_OUT_OF_MEMORY ? FV_ERR_MEMORY : FV_ERR_DEVICE,
                   "cannot %s: %s (CUDA error %d)", text, reason ? reason : "unknown", result);
}

fv_status fv_cuda_driver_load(fv_cuda_driver *driver, fv_error *err)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fv_fail(err, FV_ERR_DEVICE, "no NVIDIA driver: %s", dlerror());

    const char *missing = NULL;
#define FIND(name, suffix, ...) *(void **)&driver->name = dlsym(library, #name suffix);
#define REQUIRE(name, ...) missing = driver->name ? missing : #name;
    CU_REQUIRED_CALLS(FIND)
    CU_OPTIONAL_CALLS(FIND)
    CU_REQUIRED_CALLS(REQUIRE)

    /* Any driver of a major release runs machine code from that release's compilers. */
    if (driver->cuDriverGetVersion && driver->cuDriverGetVersion(&driver->version) == 0 &&
        driver->version / 1000 < fv_cuda_compiler_major)
        return fv_fail(err, FV_ERR_DEVICE,
                       "the NVIDIA driver is for CUDA %d.%d, but this Fovea was built with CUDA "
                       "%d; update the driver, or build with an older nvcc",
                       driver->version / 1000, driver->version % 1000 / 10, fv_cuda_compiler_major);
    if (missing)
        return fv_fail(err, FV_ERR_DEVICE, "the NVIDIA driver lacks %s, which CUDA 10.2 has",
                       missing);
    return fv_cuda_check(driver, driver->cuInit(0), err, "start the NVIDIA driver");
}
