/*
 * The calls of src/cuda/driver.h, with the types and numbers of NVIDIA's own header. Like a GPU,
 * it is asynchronous and its memory is out of the host's reach: work is done only when a stream is
 * waited for, and device memory is mapped only then. docs/cuda.md lists its settings.
 */
#define __CUDA_API_VERSION_INTERNAL /* declares each symbol under its real name */
#include <cuda.h>

#include <dlfcn.h>
#include <glob.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "machine.h"

using emulator::Launch;

struct CUfunc_st {
    const emulator::Kernel *kernel;
    unsigned most_shared;
};

struct CUmod_st {
    void *library;
    std::map<std::string, CUfunc_st> functions;
};

struct CUstream_st {
    std::vector<std::function<bool()>> queue;
};

struct CUevent_st {
    double seconds;
};

struct CUgraphNode_st {
    Launch launch;
    size_t index;
    std::vector<size_t> after;
};

struct CUgraph_st {
    std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
};

struct CUgraphExec_st : CUgraph_st {
};

namespace
{

using Ranges = std::map<uintptr_t, size_t>;

/* Also the size of a huge page, which makes protecting memory cheap. */
constexpr size_t GUARD_BYTES = 2 << 20;

std::mutex lock;
Ranges device_memory, pinned_memory;
size_t allocated;
CUstream_st default_stream;
thread_local int context_depth;

int setting(const char *name, int usual)
{
    const char *text = getenv(name);
    return text ? atoi(text) : usual;
}

const int arch = setting("FOVEA_EMULATOR_ARCH", 90);
const size_t memory_bytes = size_t(setting("FOVEA_EMULATOR_MEGABYTES", 4000)) * 1000000;
const int most_shared = (arch >= 90 ? 227 : arch == 87 ? 163 : arch == 75 ? 64 : 48) << 10;

#define REQUIRE(condition, error) \
    if (!(condition))             \
    return fprintf(stderr, "emulator: %s needs %s\n", __func__, #condition), CUDA_ERROR_##error

#define IN_CONTEXT                               \
    REQUIRE(context_depth > 0, INVALID_CONTEXT); \
    const std::lock_guard<std::mutex> held(lock)

/* Counts the calls that need a resource, fails one of them if asked, and then reports at exit. */
struct Ledger {
    const int failing_call = setting("FOVEA_EMULATOR_FAIL_CALL", 0);
    int calls = 0, objects = 0;

    ~Ledger()
    {
        if (failing_call)
            fprintf(stderr, "emulator: %d calls, %zu objects left\n", calls,
                    objects + device_memory.size() + pinned_memory.size());
    }
} ledger;

#define MAY_FAIL                               \
    if (++ledger.calls == ledger.failing_call) \
    return CUDA_ERROR_OUT_OF_MEMORY

bool contains(const Ranges &ranges, uintptr_t start, size_t size)
{
    auto range = ranges.upper_bound(start);
    return range != ranges.begin() && (--range, start + size <= range->first + range->second);
}

CUstream_st &stream_of(CUstream stream)
{
    return stream && stream != CU_STREAM_LEGACY ? *stream : default_stream;
}

void protect_device_memory(int access)
{
    for (const auto &[start, size] : device_memory)
        mprotect(reinterpret_cast<void *>(start), size, access);
}

CUresult drain(CUstream stream)
{
    auto &queue = stream_of(stream).queue;
    if (queue.empty())
        return CUDA_SUCCESS;
    protect_device_memory(PROT_READ | PROT_WRITE);
    const bool worked = std::all_of(queue.begin(), queue.end(), [](auto &work) { return work(); });
    protect_device_memory(PROT_NONE);
    queue.clear();
    return worked ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

/* Drivers are often done with pageable memory when the call returns, but do not promise it. */
CUresult queue_copy(CUstream stream, uintptr_t to, uintptr_t from, size_t size)
{
    MAY_FAIL;
    stream_of(stream).queue.push_back(
        [=] { return memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from), size); });
    return CUDA_SUCCESS;
}

CUresult set_cluster(Launch &launch, const CUlaunchAttributeValue &value)
{
    const dim3 size = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    const dim3 grid = launch.grid;
    REQUIRE(arch >= 90 && size.x * size.y * size.z <= 8, INVALID_CLUSTER_SIZE);
    REQUIRE(grid.x % size.x + grid.y % size.y + grid.z % size.z == 0, INVALID_CLUSTER_SIZE);
    launch.cluster = size;
    return CUDA_SUCCESS;
}

/* `Size` is any of the driver's structs that give a launch's dimensions. */
template <class Size>
CUresult describe(Launch &launch, CUfunction function, const Size &size, void **params)
{
    const emulator::Kernel *kernel = function->kernel;
    REQUIRE(size.gridDimX - 1 < INT32_MAX, INVALID_VALUE);
    REQUIRE(size.gridDimY - 1 < 65535 && size.gridDimZ - 1 < 65535, INVALID_VALUE);
    REQUIRE(size.blockDimX - 1 < std::min(kernel->most_threads, 1024u), INVALID_VALUE);
    REQUIRE(size.blockDimY == 1 && size.blockDimZ == 1, NOT_SUPPORTED);
    REQUIRE(size.sharedMemBytes <= function->most_shared, INVALID_VALUE);
    launch = {kernel,
              {size.gridDimX, size.gridDimY, size.gridDimZ},
              {1, 1, 1},
              size.blockDimX,
              size.sharedMemBytes,
              {}};
    memcpy(launch.params, params[0], kernel->params_size);
    return CUDA_SUCCESS;
}

/* In a random one of the orders that the edges allow. */
bool run_graph(const CUgraph_st &graph)
{
    if (setting("FOVEA_EMULATOR_FAULTS", 0))
        return false;
    std::vector<bool> is_done(graph.nodes.size());
    for (size_t left = is_done.size(); left > 0; left--) {
        std::vector<const CUgraphNode_st *> ready;
        for (const auto &node : graph.nodes)
            if (!is_done[node->index] && std::all_of(node->after.begin(), node->after.end(),
                                                     [&](size_t i) { return is_done[i]; }))
                ready.push_back(node.get());
        const CUgraphNode_st *next = ready.at(emulator::random_below(ready.size()));
        if (!emulator::run(next->launch))
            return false;
        is_done[next->index] = true;
    }
    return true;
}

CUresult add_edge(CUgraphNode from, CUgraphNode to)
{
    REQUIRE(!std::count(to->after.begin(), to->after.end(), from->index), INVALID_VALUE);
    to->after.push_back(from->index);
    return CUDA_SUCCESS;
}

bool file_starts(const char *path, const void *image)
{
    FILE *file = fopen(path, "rb");
    int byte = 0;
    for (auto at = static_cast<const unsigned char *>(image); (byte = getc(file)) == *at;)
        at++;
    fclose(file);
    return byte == EOF;
}

/* The host build of the kernel file that gave this fatbin. */
std::string module_path(const void *image)
{
    glob_t found = {};
    glob(FATBINS "/*.fatbin", 0, nullptr, &found);
    std::string name;
    for (size_t i = 0; i < found.gl_pathc && name.empty(); i++)
        if (file_starts(found.gl_pathv[i], image))
            name = strrchr(found.gl_pathv[i], '/');
    globfree(&found);
    return MODULES + name.substr(0, name.rfind('.')) + ".so";
}

template <class T, class Value> CUresult give(T *out, Value value)
{
    *out = value;
    return CUDA_SUCCESS;
}

template <class T> CUresult create(T **out, const T &value = {})
{
    IN_CONTEXT;
    MAY_FAIL;
    ledger.objects++;
    return give(out, new T(value));
}

template <class T> CUresult destroy(T *object)
{
    IN_CONTEXT;
    ledger.objects--;
    delete object;
    return CUDA_SUCCESS;
}

} // namespace

extern "C" {

/* clang-format off */
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *out) { return give(out, setting("FOVEA_EMULATOR_DRIVER", CUDA_VERSION)); }
CUresult cuDeviceGetCount(int *out) { return give(out, 1); }
CUresult cuDeviceGet(CUdevice *out, int index) { return give(out, index); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice) { return give(out, CUcontext(&lock)); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent_v2(CUcontext) { return give(&context_depth, context_depth + 1); }
CUresult cuCtxPopCurrent_v2(CUcontext *) { return give(&context_depth, context_depth - 1); }
CUresult cuModuleUnload(CUmodule module) { return destroy(module); }
CUresult cuStreamCreate(CUstream *out, unsigned) { return create(out); }
CUresult cuStreamDestroy_v2(CUstream stream) { return destroy(stream); }
CUresult cuEventCreate(CUevent *out, unsigned) { return create(out); }
CUresult cuEventDestroy_v2(CUevent event) { return destroy(event); }
CUresult cuGraphCreate(CUgraph *out, unsigned) { return create(out); }
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }
/* clang-format on */

CUresult cuGetErrorString(CUresult result, const char **out)
{
    return give(out, result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the emulator refused");
}

CUresult cuDeviceGetName(char *name, int size, CUdevice)
{
    snprintf(name, size, "Emulator, not a GPU");
    return CUDA_SUCCESS;
}

/* Rates are an H100's whatever the architecture. */
CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute which, CUdevice)
{
    const std::map<CUdevice_attribute, int> known = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, arch / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, arch % 10},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, arch == 53 || arch == 62 || arch == 72 || arch == 87},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, setting("FOVEA_EMULATOR_MULTIPROCESSORS", 132)},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, most_shared},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
    };
    return give(out, known.at(which));
}

CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
    if (arch < 53)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    void *library = dlopen(module_path(image).c_str(), RTLD_NOW);
    if (!library)
        fprintf(stderr, "emulator: %s; build the target \"emulator\"\n", dlerror());
    return library ? create(out, CUmod_st{library, {}}) : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    IN_CONTEXT;
    const void *kernel = dlsym(module->library, ("kernel_" + std::string(name)).c_str());
    REQUIRE(kernel, NOT_FOUND);
    const CUfunc_st function = {static_cast<const emulator::Kernel *>(kernel), 48 << 10};
    return give(out, &module->functions.emplace(name, function).first->second);
}

CUresult cuFuncGetAttribute(int *out, CUfunction_attribute which, CUfunction function)
{
    if (which == CU_FUNC_ATTRIBUTE_PTX_VERSION)
        return give(out, arch);
    REQUIRE(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, NOT_SUPPORTED);
    return give(out, function->most_shared);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value)
{
    REQUIRE(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, NOT_SUPPORTED);
    REQUIRE(value <= most_shared, INVALID_VALUE);
    return give(&function->most_shared, value);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t, size_t *offset, size_t *size)
{
    *offset = 0;
    return give(size, function->kernel->params_size);
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    IN_CONTEXT;
    *available = memory_bytes - allocated;
    return give(total, memory_bytes);
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size)
{
    IN_CONTEXT;
    MAY_FAIL;
    REQUIRE(size > 0, INVALID_VALUE);
    if (size > memory_bytes - allocated)
        return CUDA_ERROR_OUT_OF_MEMORY;
    auto pages = static_cast<char *>(
        mmap(nullptr, size + 3 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
    REQUIRE(pages != MAP_FAILED, OUT_OF_MEMORY);
    const size_t skipped = -uintptr_t(pages) % GUARD_BYTES;
    char *start = pages + skipped + GUARD_BYTES;
    munmap(pages, skipped);
    madvise(start, size, MADV_HUGEPAGE);
    mprotect(start, size, PROT_WRITE);
    memset(start, emulator::POISON, size);
    mprotect(start, size, PROT_NONE);
    allocated += device_memory[uintptr_t(start)] = size;
    return give(out, uintptr_t(start));
}

CUresult cuMemFree_v2(CUdeviceptr start)
{
    IN_CONTEXT;
    REQUIRE(device_memory.count(start), INVALID_VALUE);
    const size_t size = device_memory.extract(start).mapped();
    munmap(reinterpret_cast<void *>(start - GUARD_BYTES), size + 2 * GUARD_BYTES);
    return give(&allocated, allocated - size);
}

CUresult cuMemHostAlloc(void **out, size_t size, unsigned)
{
    IN_CONTEXT;
    MAY_FAIL;
    REQUIRE(posix_memalign(out, 256, size) == 0, OUT_OF_MEMORY);
    pinned_memory[uintptr_t(memset(*out, emulator::POISON, size))] = size;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *start)
{
    IN_CONTEXT;
    REQUIRE(pinned_memory.erase(uintptr_t(start)), INVALID_VALUE);
    free(start);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    IN_CONTEXT;
    REQUIRE(contains(device_memory, to, size), INVALID_VALUE);
    return queue_copy(stream, to, uintptr_t(from), size);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    IN_CONTEXT;
    REQUIRE(contains(device_memory, from, size), INVALID_VALUE);
    return queue_copy(stream, uintptr_t(to), from, size);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    IN_CONTEXT;
    for (const CUdeviceptr end : {to, from})
        REQUIRE(contains(device_memory, end, size) || contains(pinned_memory, end, size),
                INVALID_VALUE);
    return queue_copy(stream, to, from, size);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    IN_CONTEXT;
    return drain(stream);
}

/* Only the default stream can hold work of the caller's. */
CUresult cuCtxSynchronize()
{
    return cuStreamSynchronize(nullptr);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    IN_CONTEXT;
    stream_of(stream).queue.push_back([=] {
        event->seconds = double(clock()) / CLOCKS_PER_SEC;
        return true;
    });
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return give(milliseconds, 1e3 * (end->seconds - start->seconds));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params, void **)
{
    IN_CONTEXT;
    MAY_FAIL;
    const auto launch = std::make_shared<Launch>();
    CUresult result = describe(*launch, function, *config, params);
    for (unsigned i = 0; i < config->numAttrs && result == CUDA_SUCCESS; i++) {
        const CUlaunchAttribute &attribute = config->attrs[i];
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            result = set_cluster(*launch, attribute.value);
        else
            REQUIRE(attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                        attribute.value.programmaticStreamSerializationAllowed == 1,
                    NOT_SUPPORTED);
    }
    if (result == CUDA_SUCCESS)
        stream_of(config->hStream).queue.push_back([=] { return emulator::run(*launch); });
    return result;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **params, void **extra)
{
    const CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                                   block_z, shared_bytes, stream, nullptr, 0};
    return cuLaunchKernelEx(&config, function, params, extra);
}

CUresult cuGraphAddKernelNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *after,
                              size_t after_count, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    IN_CONTEXT;
    MAY_FAIL;
    *out = graph->nodes.emplace_back(std::make_shared<CUgraphNode_st>()).get();
    (*out)->index = graph->nodes.size() - 1;
    CUresult result = describe((*out)->launch, kernel->func, *kernel, kernel->kernelParams);
    for (size_t i = 0; i < after_count && result == CUDA_SUCCESS; i++)
        result = add_edge(after[i], *out);
    return result;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID which,
                                       const CUkernelNodeAttrValue *value)
{
    if (which == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        return CUDA_SUCCESS;
    REQUIRE(which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, NOT_SUPPORTED);
    return set_cluster(node->launch, *value);
}

CUresult cuGraphAddDependencies_v2(CUgraph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edge, size_t count)
{
    REQUIRE(count == 1 && edge->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
                edge->from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC && edge->to_port == 0,
            NOT_SUPPORTED);
    return add_edge(*from, *to);
}

CUresult cuGraphInstantiate(CUgraphExec *out, CUgraph graph, CUgraphNode *, char *, size_t)
{
    return create(out, CUgraphExec_st{*graph});
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    REQUIRE(flags == CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, NOT_SUPPORTED);
    return cuGraphInstantiate(out, graph, nullptr, nullptr, 0);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    IN_CONTEXT;
    MAY_FAIL;
    stream_of(stream).queue.push_back([graph = *executable] { return run_graph(graph); });
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *data, const cuuint64_t *dims, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill)
{
    const std::map<CUtensorMapDataType, uint64_t> sizes = {{CU_TENSOR_MAP_DATA_TYPE_UINT8, 1},
                                                           {CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2},
                                                           {CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4}};
    const std::map<CUtensorMapSwizzle, uint16_t> spans = {{CU_TENSOR_MAP_SWIZZLE_NONE, 0},
                                                          {CU_TENSOR_MAP_SWIZZLE_32B, 32},
                                                          {CU_TENSOR_MAP_SWIZZLE_64B, 64},
                                                          {CU_TENSOR_MAP_SWIZZLE_128B, 128}};
    emulator::Tiling tiling = {static_cast<const char *>(data),
                               {sizes.at(type)},
                               {},
                               {},
                               {},
                               uint16_t(rank),
                               spans.at(swizzle)};
    const uint64_t row_bytes = box[0] * sizes.at(type);
    REQUIRE(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE && !fill && steps[0] == 1, NOT_SUPPORTED);
    REQUIRE(uintptr_t(map) % 64 == 0 && uintptr_t(data) % 16 == 0 && rank - 1 < 5, INVALID_VALUE);
    REQUIRE(row_bytes % 16 == 0 && (!swizzle || row_bytes <= tiling.swizzle_bytes), INVALID_VALUE);
    for (unsigned axis = 0; axis < rank; axis++) {
        REQUIRE(dims[axis] - 1 < UINT32_MAX, INVALID_VALUE);
        REQUIRE(box[axis] - 1 < 256 && steps[axis] - 1 < 8, INVALID_VALUE);
        tiling.dims[axis] = dims[axis];
        tiling.box[axis] = box[axis];
        tiling.steps[axis] = steps[axis];
    }
    for (unsigned axis = 1; axis < rank; axis++) {
        REQUIRE(strides[axis - 1] % 16 == 0 && strides[axis - 1] >> 40 == 0, INVALID_VALUE);
        tiling.strides[axis] = strides[axis - 1];
    }
    static_assert(sizeof tiling <= sizeof *map);
    memcpy(map, &tiling, sizeof tiling);
    return CUDA_SUCCESS;
}

} // extern "C"
