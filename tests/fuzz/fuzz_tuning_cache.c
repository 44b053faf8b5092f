/*
 * The input is a tuning cache. Whatever it says, a network must build and give the right results,
 * on the CPU and on a mock GPU, whose records also have runners-up.
 *
 * Keys are hashes, which no mutation would find. So $A, $B and so on stand for the keys of the
 * network's problems, and #A, #B and so on for the names of the device's tactics.
 */
#include <assert.h>
#include <glob.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory_stream.h"
#include "cpu/cpu.h"
#include "engine/mock.h"
#include "engine/tune/cache.h"
#include "fovea/report.h"
#include "fuzz/small_network.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/pool.h"
#include "ops/reduce.h"

enum {
    MOST_KEYS = 64
};

typedef struct target {
    char keys[MOST_KEYS][17];
    int key_count;
    char file[64];
} target;

static double price_if_pointwise(const fv_step *step)
{
    return step->nodes[0]->inputs[FV_CONV_WEIGHTS]->shape.dims[2] == 1 ? 1e-5 : FV_UNFIT;
}

static double never_fits(const fv_step *step)
{
    (void)step;
    return FV_UNFIT;
}

static const fv_tactic *const *const mock_rows = TACTICS(
    TACTIC("conv", OPS(&fv_op_conv), .cost = 1e-5, .in_company = 1e-5),
    TACTIC("roomy", OPS(&fv_op_conv), .cost = 1.1e-5, .workspace = 4096),
    TACTIC("pointwise", OPS(&fv_op_conv), .price = price_if_pointwise),
    TACTIC("wrong", OPS(&fv_op_conv), .price = never_fits, .skew = NAN),
    TACTIC("broken", OPS(&fv_op_conv), .cost = 1.2e-5, .fails_to_prepare = true),
    TACTIC("pair", OPS(&fv_op_conv, &fv_op_conv), .cost = 2e-5),
    TACTIC("copy", OPS(&fv_op_copy), .cost = 1e-5), TACTIC("map", OPS(&fv_op_map), .cost = 1e-5),
    TACTIC("pool", OPS(&fv_op_pool), .cost = 1e-5),
    TACTIC("softmax", OPS(&fv_op_softmax), .cost = 1e-5));

static fv_device *open_device(bool is_mock)
{
    fv_device *device = NULL;
    if (is_mock)
        device = mock_open(mock_rows);
    else
        fv_cpu_open(1, &device, NULL);
    assert(device);
    return device;
}

/* From an honest run. */
static void learn_keys_and_file(bool is_mock, target *t)
{
    fv_cache_clear(NULL);
    fv_context *context = fuzz_run_small(open_device(is_mock), fuzz_small_network(),
                                         (fv_engine_options){.tuning = FV_TUNE_FAST});
    json_t *records = fv_cache_read(fv_context_stream(context)->device->name), *record;
    const char *key;
    json_object_foreach(records, key, record)
        if (t->key_count < MOST_KEYS)
            snprintf(t->keys[t->key_count++], sizeof t->keys[0], "%s", key);
    json_decref(records);
    fv_context_destroy(context);

    glob_t found;
    if (t->key_count == 0 || glob(fuzz_path("tuning-*"), 0, NULL, &found) != 0)
        abort();
    snprintf(t->file, sizeof t->file, "%s", strrchr(found.gl_pathv[0], '/') + 1);
    globfree(&found);
}

static void write_cache(const target *t, const fv_device *device, const uint8_t *data, size_t size)
{
    fv_bytes text;
    FILE *out = fv_memory_stream_open(&text);
    for (size_t i = 0; i < size; i++) {
        const uint8_t which = i + 1 < size ? (uint8_t)(data[i + 1] - 'A') : 0;
        if (data[i] == '$')
            fputs(t->keys[which % t->key_count], out);
        else if (data[i] == '#')
            fputs(device->tactics[which % device->tactic_count]->name, out);
        else
            fputc(data[i], out);
        i += data[i] == '$' || data[i] == '#';
    }
    fclose(out);
    fuzz_file(t->file, text.data, text.size);
    free(text.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static target targets[2];
    for (int is_mock = 0; is_mock < 2; is_mock++) {
        target *t = &targets[is_mock];
        if (t->key_count == 0)
            learn_keys_and_file(is_mock, t);
        fv_device *device = open_device(is_mock);
        write_cache(t, device, data, size);

        char *report;
        fv_error err;
        if (!fuzz_ok(fv_cache_inspect(&report, &err), &err))
            abort();
        fv_free(report);

        fv_context *context = fuzz_run_small(device, fuzz_small_network(),
                                             (fv_engine_options){.tuning = FV_TUNE_FAST});
        assert(fuzz_small_error(context) < 1e-4);
        /* The records that were used go on into an engine file. */
        void *file;
        size_t file_size;
        if (fv_engine_save_memory(context->engine, NULL, &file, &file_size, NULL) != FV_OK)
            abort();
        fv_free(file);
        fv_context_destroy(context);
    }
    return 0;
}
