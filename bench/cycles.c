/*
 * Loads a model, runs it and frees it all, over and over, and checks that the process is left as it
 * was: its memory, its threads, its open files and, on a GPU, the device's memory. That last is of
 * the whole GPU, so nothing else may be using it.
 *
 *     cycles MODEL [DEVICE [CYCLES]]
 */
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cuda.h"
#include "cuda/gpu.h"
#include "engine/run/state.h"

enum {
    PARTS = 10,
    RUNS = 2, /* in each cycle */
};

typedef enum gauge {
    RESIDENT_KB,
    HEAP_KB,
    THREADS,
    FILES,
    DEVICE_KB,
    GAUGES,
} gauge;

/* Caches in the C library and the driver vary a little. Over 900 cycles, 64 kB is 73 bytes each. */
static const struct {
    const char *title;
    long most_growth;
} gauges[GAUGES] = {
    {"resident, kB", 2048}, {"heap, kB", 64}, {"threads", 0}, {"files", 0}, {"device, kB", 2048},
};

static long status_field(const char *name)
{
    long value = -1;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtol(line + strlen(name), NULL, 10);
    if (status)
        fclose(status);
    return value;
}

static long count_files(void)
{
    long count = 0;
    DIR *listing = opendir("/proc/self/fd");
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count - 3; /* ., .. and the listing itself */
}

static long heap_kb(void)
{
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return (long)((heap.uordblks + heap.hblkhd) / 1024);
}

static long device_kb(fv_gpu *gpu)
{
    size_t available = 0, total = 0;
    FV_GPU_SCOPE(gpu);
    return gpu->driver.cuMemGetInfo(&available, &total) == 0 ? (long)((total - available) / 1024)
                                                             : -1;
}

/* False if any cannot be read. */
static bool read_gauges(fv_gpu *gpu, long *readings)
{
    /* Freed pages that the C library keeps for later are not ours, and come and go by megabytes. */
    malloc_trim(0);
    readings[RESIDENT_KB] = status_field("RssAnon:");
    readings[HEAP_KB] = heap_kb();
    readings[THREADS] = status_field("Threads:");
    readings[FILES] = count_files();
    readings[DEVICE_KB] = gpu ? device_kb(gpu) : 0;
    for (int i = 0; i < GAUGES; i++)
        if (readings[i] < 0)
            return false;
    return true;
}

static fv_status run(fv_context *context, fv_arena *arena, fv_error *err)
{
    fv_tensor *inputs, output;
    FV_TRY(fv_context_load_noise(context, err));
    FV_TRY(fv_context_fetch_inputs(context, arena, &inputs, err));
    for (int turn = 0; turn < RUNS; turn++) {
        FV_TRY(fv_context_run(context, inputs, (size_t)context->input_count, err));
        for (int i = 0; i < context->output_count; i++)
            FV_TRY(fv_context_output(context, (size_t)i, FV_MEMORY_HOST, &output, err));
    }
    return FV_OK;
}

static fv_status cycle(const char *path, const char *device, fv_error *err)
{
    fv_model *model;
    FV_TRY(fv_model_load(path, NULL, &model, err));
    fv_engine *engine;
    fv_context *context = NULL;
    fv_arena arena = {0};
    fv_status status = fv_engine_create(
        model, &(fv_engine_options){sizeof(fv_engine_options), device}, &engine, err);
    if (status == FV_OK)
        status = fv_context_create(engine, &context, err);
    if (status == FV_OK)
        status = run(context, &arena, err);
    fv_arena_free(&arena);
    fv_context_destroy(context);
    fv_engine_destroy(engine);
    fv_model_destroy(model);
    return status;
}

/* The first part holds the start: tuning, and whatever libraries set up once. */
static fv_status measure(const char *path, const char *device, long cycles, fv_gpu *gpu,
                         bool *is_flat, fv_error *err)
{
    printf("cycle");
    const int shown = gpu ? GAUGES : DEVICE_KB;
    for (int i = 0; i < shown; i++)
        printf("%14s", gauges[i].title);
    long readings[PARTS][GAUGES];
    for (long part = 0, done = 0; part < PARTS; part++) {
        for (; done < cycles * (part + 1) / PARTS; done++)
            FV_TRY(cycle(path, device, err));
        if (!read_gauges(gpu, readings[part]))
            return fv_fail(err, FV_ERR_IO, "cannot read what the process holds");
        printf("\n%5ld", done);
        for (int i = 0; i < shown; i++)
            printf("%14ld", readings[part][i]);
        fflush(stdout);
    }
    printf("\ngrown");
    for (int i = 0; i < shown; i++) {
        const long growth = readings[PARTS - 1][i] - readings[0][i];
        *is_flat &= growth <= gauges[i].most_growth;
        printf("%+14ld", growth);
    }
    printf("\n%s\n", *is_flat ? "flat" : "NOT FLAT");
    return FV_OK;
}

int main(int argc, char **argv)
{
    const char *device = argc > 2 ? argv[2] : "cpu";
    const long cycles = argc > 3 ? strtol(argv[3], NULL, 10) : 1000;
    const bool is_gpu = strncmp(device, "cuda", 4) == 0;
    if (argc < 2 || argc > 4 || cycles < PARTS || (!is_gpu && strcmp(device, "cpu") != 0)) {
        fprintf(stderr, "usage: cycles MODEL [cpu|cuda[:N] [CYCLES]], with %d or more\n", PARTS);
        return 2;
    }

    /* It keeps the driver's context alive, whose end would sweep up whatever had leaked. */
    fv_device *gpu = NULL;
    fv_error err;
    const int index = is_gpu && device[4] ? (int)strtol(device + 5, NULL, 10) : 0;
    fv_status status = is_gpu ? fv_cuda_open(index, &gpu, &err) : FV_OK;
    bool is_flat = true;
    if (status == FV_OK)
        status = measure(argv[1], device, cycles, (fv_gpu *)gpu, &is_flat, &err);
    if (status != FV_OK)
        fprintf(stderr, "\ncycles: %s\n", err.message);
    if (gpu)
        gpu->ops->close(gpu);
    return status != FV_OK || !is_flat;
}
