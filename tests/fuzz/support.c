#include "fuzz/support.h"

#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"

static char folder[] = "/dev/shm/fovea-fuzz-XXXXXX";

static void ignore(void *user, fv_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (!mkdtemp(folder))
        abort();
    atexit(remove_folder);
    setenv("FOVEA_CACHE", folder, 1);
    fv_set_log(ignore, NULL);

    fv_limit_set(&fv_limit_model_bytes, 1 << 20);
    fv_limit_set(&fv_limit_nodes, 2000);
    fv_limit_set(&fv_limit_loop_turns, 64);
    fv_limit_set(&fv_limit_tensor_bytes, 256 << 10);
    fv_limit_set(&fv_limit_arena_bytes, 16 << 20);
    fv_limit_set(&fv_limit_image_bytes, 1 << 20);
    fv_limit_set(&fv_limit_image_pixels, 1 << 16);
    fv_limit_set(&fv_limit_text_bytes, 1 << 20);
    return 0;
}

const char *fuzz_path(const char *name)
{
    static char paths[16][128];
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        if (!paths[i][0])
            snprintf(paths[i], sizeof paths[i], "%s/%s", folder, name);
        if (strcmp(paths[i] + sizeof folder, name) == 0)
            return paths[i];
    }
    abort();
}

const char *fuzz_file(const char *name, const void *data, size_t size)
{
    const char *path = fuzz_path(name);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    return path;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    assert(text);
    return memcpy(text, data, size);
}

bool fuzz_ok(fv_status status, const fv_error *err)
{
    assert(status == FV_OK || (err->status == status && err->message[0]));
    return status == FV_OK;
}
