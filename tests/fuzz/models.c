#include "fuzz/models.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/limits.h"
#include "base/tensor.h"
#include "fovea/fovea.h"

enum {
    TENSOR_BYTES = 32 << 10, /* a product of two such tensors still takes under a second */
    MOST_INPUTS = 16,
};

typedef enum extra {
    REPORTS,
    REFERENCES,
    SAVING,
    BATCH,
    INT8,
    OTHER_SHAPES,
    CUTTING,
    EXTRAS
} extra;

static fv_shape shape_for(const fv_port *port, extra also, uint64_t dice)
{
    fv_shape shape = port->shape.rank < 0 ? FV_SHAPE(1, 3, 4, 4) : port->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == FV_FREE_DIM)
            shape.dims[axis] = axis ? (int64_t)(dice >> 4 * axis & 7) : 1;
    if (also == BATCH && shape.rank > 0 && shape.dims[0] == 1)
        shape.dims[0] = 2 + (int64_t)(dice & 1);
    return shape;
}

/* Integers are small, so that they serve as indices and counts. False if it would be too large. */
static bool make_input(const fv_port *port, extra also, uint64_t dice, fv_tensor *out)
{
    *out = (fv_tensor){port->dtype, FV_MEMORY_HOST, shape_for(port, also, dice)};
    if (fv_shape_check(&out->shape, NULL) != FV_OK ||
        fv_shape_bytes(&out->shape, out->dtype) > 2 * TENSOR_BYTES)
        return false;
    out->data = malloc(fv_shape_bytes(&out->shape, out->dtype));
    for (int64_t i = 0, count = fv_shape_count(&out->shape); i < count; i++) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;
        const double unit = (double)(dice >> 40) / (1 << 24);
        fv_store_real(out->data, out->dtype, i, 3 * unit - fv_dtype_is_float(out->dtype));
    }
    return true;
}

static void discard(fv_status status, char **text, const fv_error *err)
{
    if (fuzz_ok(status, err))
        fv_free(*text);
}

static void read_outputs(const fv_model *model, fv_context *context)
{
    static volatile uint64_t sink;
    for (size_t i = 0; i < fv_model_output_count(model); i++) {
        fv_error err = {0};
        fv_tensor output;
        if (!fuzz_ok(fv_context_output(context, i, FV_MEMORY_HOST, &output, &err), &err))
            abort();
        for (int64_t at = 0, count = fv_shape_count(&output.shape); at < count; at++)
            sink = sink + (uint64_t)fv_load_int(output.data, output.dtype, at);
    }
}

/* What we write, we must read. Only its size may pass a limit that the source did not. */
static void save_and_load(fv_engine *engine)
{
    fv_error err = {0};
    void *bytes;
    size_t size;
    if (!fuzz_ok(fv_engine_save_memory(engine, NULL, &bytes, &size, &err), &err))
        return;
    fv_model *saved;
    if (!fuzz_ok(fv_model_load_memory(bytes, size, NULL, &saved, &err), &err) &&
        err.status != FV_ERR_LIMIT) {
        fprintf(stderr, "a saved engine does not load: %s\n", err.message);
        abort();
    }
    fv_model_destroy(saved);
    fv_free(bytes);
}

static void run(const fv_model *model, fv_context *context, extra also, uint64_t dice)
{
    fv_tensor inputs[MOST_INPUTS];
    size_t count = 0;
    while (count < MOST_INPUTS && fv_model_input(model, count) &&
           make_input(fv_model_input(model, count), also, dice, &inputs[count]))
        count++;

    fv_error err = {0};
    char *text;
    if (count < fv_model_input_count(model)) {
        fuzz_ok(fv_context_prepare(context, NULL, 0, &err), &err);
    } else if (fuzz_ok(fv_context_run(context, inputs, count, &err), &err)) {
        read_outputs(model, context);
        if (also == REFERENCES)
            discard(fv_context_verify(context, inputs, count, &text, &err), &text, &err);
        if (also == REPORTS)
            discard(fv_context_inspect(context, (fv_report_format)(dice & 1), &text, &err), &text,
                    &err);
    }
    while (count > 0)
        free(inputs[--count].data);
}

static void build(const fv_model *model, extra also, uint64_t dice)
{
    const fv_engine_options options = {
        .size = sizeof options,
        .device = "cpu",
        .threads = 1,
        .precision = also == INT8 ? FV_PRECISION_INT8 : FV_PRECISION_AUTO,
        .tuning = FV_TUNE_OFF,
        .timing_only = also == INT8,
    };
    fv_error err = {0};
    fv_engine *engine;
    fv_context *context;
    if (!fuzz_ok(fv_engine_create(model, &options, &engine, &err), &err))
        return;
    if (fuzz_ok(fv_context_create(engine, &context, &err), &err))
        run(model, context, also, dice);
    /* A context must go on after any outcome, and find its first plan again. */
    if (context && also == OTHER_SHAPES) {
        run(model, context, BATCH, ~dice);
        run(model, context, also, dice);
    }
    if (also == SAVING)
        save_and_load(engine);
    fv_context_destroy(context);
    fv_engine_destroy(engine);
}

void fuzz_model(const char *path, const fv_model_options *options, fuzz_bytes input)
{
    /*
     * With the variable set high, larger shapes reach the passes and the planner, but cannot run.
     * Then set ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=32 as well.
     */
    const bool is_large = getenv(fv_limit_tensor_bytes.variable);
    fv_limit_set(&fv_limit_tensor_bytes, is_large ? 0 : TENSOR_BYTES);
    fv_limit_set(&fv_limit_arena_bytes, is_large ? TENSOR_BYTES : 16 << 20);
    fv_limit_set(&fv_limit_loop_turns, 16);
    const uint64_t hash = XXH64(input.data, input.size, 0), dice = hash >> 8;
    const extra also = (extra)(hash % EXTRAS);

    /* These are names that the seeds have. */
    static const char *const cuts[] = {"t0", "t1", "t2", "x", "w0", "c", "data", "t1"};
    fv_model_options chosen = options ? *options : (fv_model_options){sizeof chosen};
    if (also == CUTTING) {
        chosen.outputs = cuts + dice % 7;
        chosen.output_count = 1 + (dice >> 8 & 1);
    }

    fv_error err = {0};
    fv_model *model;
    if (!fuzz_ok(fv_model_load(path, &chosen, &model, &err), &err))
        return;
    char *text;
    if (also == REPORTS) {
        discard(fv_model_inspect(model, &text, &err), &text, &err);
        discard(fv_model_describe(model, NULL, &text, &err), &text, &err);
    }
    build(model, also, dice);
    fv_model_destroy(model);
}

const char *fuzz_part_file(const char *name, fuzz_bytes input, unsigned number)
{
    const fuzz_bytes part = fuzz_wire_field(input.data, input.size, number);
    return fuzz_file(name, part.data, part.size);
}
