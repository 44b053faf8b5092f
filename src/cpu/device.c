#include "cpu/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "cpu/cpu.h"
#include "cpu/isa.h"
#include "cpu/machine.h"
#include "cpu/stream.h"

enum {
    HUGE_PAGE = 2 << 20
};

/* A typical core, for cost models: two multiply-adds a lane in each cycle. */
#define LANE_FLOPS 12e9
#define CORE_BYTES_PER_SECOND 20e9
#define STEP_SECONDS 0.5e-6

double fv_cpu_memory_cost(const fv_step *step, double share)
{
    return STEP_SECONDS + fv_step_bytes(step) / (share * step->device->bytes_per_second);
}

bool fv_cpu_is_float(const fv_node *node)
{
    return node->inputs[0]->view.dtype == FV_F32 && node->outputs[0]->view.dtype == FV_F32;
}

void fv_cpu_reserve_scratch(fv_step *step, int64_t floats)
{
    const int64_t bytes = fv_round_up(floats * (int64_t)sizeof(float), FV_ALIGNMENT);
    step->workspace_size = (size_t)(bytes * fv_cpu_of(step->device)->threads);
}

fv_cpu_scratch fv_cpu_scratch_of(const fv_step *step, void *const *buffers)
{
    const int64_t floats = (int64_t)(step->workspace_size / sizeof(float));
    return (fv_cpu_scratch){fv_step_workspace(step, buffers),
                            floats / fv_cpu_of(step->device)->threads};
}

static void close_device(fv_device *device)
{
    free((void *)device->tactics);
    free(device);
}

static fv_status allocate(fv_device *device, size_t size, void **out, fv_error *err)
{
    (void)device;
    const bool is_large = size >= HUGE_PAGE;
    if (posix_memalign(out, is_large ? HUGE_PAGE : FV_BUFFER_ALIGNMENT, size ? size : 1) != 0)
        return fv_fail(err, FV_ERR_MEMORY, "out of memory: %zu bytes were needed", size);
    /* Fewer TLB misses and page faults. It is only advice, so a refusal does not matter. */
    if (is_large)
        madvise(*out, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return FV_OK;
}

static void release(fv_device *device, void *memory)
{
    (void)device;
    free(memory);
}

static fv_status upload(fv_device *device, void *to, const void *from, size_t size, fv_error *err)
{
    (void)device, (void)err;
    if (size > 0)
        memcpy(to, from, size);
    return FV_OK;
}

static const fv_device_ops device_ops = {
    .close = close_device,
    .allocate = allocate,
    .free = release,
    .allocate_staging = allocate,
    .free_staging = release,
    .upload = upload,
    .create_stream = fv_cpu_create_stream,
};

/* Threads beyond the cores could only take turns. */
static int choose_threads(int wanted)
{
    const int most = fv_cpu_usable_cores();
    if (wanted > most)
        fv_log(FV_LOG_INFO,
               "using %d of the %d threads asked for: that is how many cores this process may use",
               most, wanted);
    return wanted > 0 && wanted < most ? wanted : most;
}

/* Arm's C library does not know, so there it is `typical`. */
static int64_t cache_bytes(int name, int64_t typical)
{
    const long bytes = sysconf(name);
    return bytes > 0 ? bytes : typical;
}

static bool list_tactics(fv_device *device, const fv_cpu_isa *isa)
{
    size_t count = 0;
    for (const fv_cpu_family *const *family = isa->families; *family; family++)
        count += (size_t)(*family)->count;
    const fv_tactic **tactics = calloc(count + 1, sizeof(const fv_tactic *));
    if (!tactics)
        return false;
    for (const fv_cpu_family *const *family = isa->families; *family; family++)
        for (int i = 0; i < (*family)->count; i++)
            tactics[device->tactic_count++] = &(*family)->rows[i];
    device->tactics = tactics;
    return true;
}

fv_status fv_cpu_open(int threads, fv_device **out, fv_error *err)
{
    if (threads < 0)
        return fv_fail(err, FV_ERR_ARGUMENT, "the number of threads cannot be %d", threads);
    const fv_cpu_isa *isa;
    FV_TRY(fv_cpu_choose_isa(&isa, err));
    fv_cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return fv_out_of_memory(err);

    threads = choose_threads(threads);
    *cpu = (fv_cpu_device){
        .base.ops = &device_ops,
        .base.id = "cpu",
        .base.is_host = true,
        .base.pitch_alignment = 1,
        .base.fp32_flops = LANE_FLOPS * isa->lanes * threads,
        .base.bytes_per_second = CORE_BYTES_PER_SECOND * threads,
        .base.frame = isa->frame,
        .isa = isa,
        .threads = threads,
        .l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
        .l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
    };
    char model[160];
    fv_cpu_model(model, sizeof model);
    snprintf(cpu->base.name, sizeof cpu->base.name, "%s (%s, %d thread%s)", model, isa->name,
             threads, threads == 1 ? "" : "s");
    if (!list_tactics(&cpu->base, isa)) {
        free(cpu);
        return fv_out_of_memory(err);
    }
    *out = &cpu->base;
    return FV_OK;
}
