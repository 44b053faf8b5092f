#include "gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_INITIALIZED = 3,
    CU_POINTER_MEMORY_TYPE = 2,
    CU_POINTER_DEVICE_ADDRESS = 3,
    CU_POINTER_IS_MANAGED = 8,
    CU_MEMORY_DEVICE = 2,
};

gpu_driver gpu;
static atomic_bool is_started, is_the_parents;

#ifdef KERNEL_PATH

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        "picture_fatbin: .incbin \"" KERNEL_PATH "\"\n"
        ".popsection");
extern const char picture_fatbin[] __attribute__((visibility("hidden")));

static bool load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    bool has_all = library;
#define FIND(name, suffix, ...) \
    has_all = has_all && (*(void **)&gpu.name = dlsym(library, #name suffix));
    GPU_CALLS(FIND)
    return has_all;
}

/* The driver does not survive a fork. */
static void forget_gpu(void)
{
    if (is_started)
        is_the_parents = true;
    is_started = false;
}

static bool init_driver(void)
{
    const int result = gpu.cuInit(0);
    is_the_parents = result == CU_NOT_INITIALIZED; /* other code started it before a fork */
    return result == 0;
}

/* A GPU that cannot be used is not reported here: a network that asks for it says why. */
static void start(void)
{
    void *module = NULL;
    is_started = load_driver() && init_driver() &&
                 gpu.cuDevicePrimaryCtxRetain(&gpu.context, 0) == 0 &&
                 GPU_RESULT(cuModuleLoadData(&module, picture_fatbin)) == 0 &&
                 GPU_RESULT(cuModuleGetFunction(&gpu.kernel, module, "run_job")) == 0;
    pthread_atfork(NULL, NULL, forget_gpu);
}

#else

static void start(void)
{
}

#endif

bool fvc_has_gpu(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return is_started;
}

bool gpu_is_started(void)
{
    return is_started;
}

bool gpu_is_lost_to_fork(void)
{
    return !fvc_has_gpu() && is_the_parents;
}

void gpu_enter(void)
{
    gpu.cuCtxPushCurrent(gpu.context);
}

int gpu_leave(int result)
{
    void *popped = NULL;
    gpu.cuCtxPopCurrent(&popped);
    return result;
}

fv_status gpu_check(int result, const char *action, fv_error *err)
{
    if (result == 0)
        return FV_OK;
    const char *reason = NULL;
    gpu.cuGetErrorString(result, &reason);
    return FAIL(err, result == CU_OUT_OF_MEMORY ? FV_ERR_MEMORY : FV_ERR_DEVICE,
                "cannot %s: %s (CUDA error %d)", action, reason ? reason : "unknown", result);
}

reach reach_of(const void *memory)
{
    if (!fvc_has_gpu())
        return REACH_HOST;
    unsigned type = 0, is_managed = 0;
    void *address = NULL;
    const int which[] = {CU_POINTER_MEMORY_TYPE, CU_POINTER_IS_MANAGED, CU_POINTER_DEVICE_ADDRESS};
    void *values[] = {&type, &is_managed, &address};
    /* Plain host memory is no error to this call, and gets zeros. */
    GPU_RESULT(cuPointerGetAttributes(COUNT_OF(which), which, values, memory));
    if (type == CU_MEMORY_DEVICE && !is_managed)
        return REACH_GPU;
    return type && address == memory ? REACH_BOTH : REACH_HOST;
}
