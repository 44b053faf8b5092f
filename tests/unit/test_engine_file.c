/* Engines in memory, and files that pass the checksum but are wrong inside. */
#include <stdlib.h>
#include <xxhash.h>

#include "formats/engine/layout.h"
#include "graph/model.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/views.h"
#include "unit.h"

enum {
    SIDE = 4,
    OUTPUT_COUNT = 3 * 2 * 2
};

static const fv_engine_options plain = {
    .size = sizeof plain, .device = "cpu", .threads = 1, .tuning = FV_TUNE_OFF};

typedef struct file {
    uint8_t *bytes;
    size_t size;
} file;

static fv_model *make_model(void)
{
    fv_model *model = fv_model_create();
    fv_graph *graph = model->graph;
    const fv_conv_attrs conv = {.window = {.pads = FV_INTS(0, 0, 0, 0)}, .group = 1};
    const fv_pool_attrs pool = {
        .window = {.kernel_shape = FV_INTS(2, 2), .strides = FV_INTS(2, 2)}};
    fv_value *x = fv_graph_add_input(graph, &(fv_port){"x", FV_F32, FV_SHAPE(1, 1, SIDE, SIDE)});
    x = FV_EMIT(graph, &fv_op_conv, &conv, x,
                fv_graph_constant(graph, FV_F32, &FV_SHAPE(3, 1, 1, 1), (float[]){1, -2, 3}), NULL);
    x = FV_EMIT(graph, &fv_op_unary, &((fv_unary){FV_LEAKY_RELU, 0.25f}), x);
    x = FV_EMIT(graph, &fv_op_pool, &pool, x);
    x = FV_EMIT(graph, &fv_op_reshape, NULL, x, fv_graph_ints(graph, (int64_t[]){1, -1}, 2));
    x = FV_EMIT(graph, &fv_op_softmax, NULL, x);
    fv_graph_add_output(graph, &(fv_port){"y", FV_F32, {.rank = -1}}, x);
    fv_model_set_metadata(model, "author", "first");
    fv_model_set_metadata(model, "author", "second");
    assert_ok(fv_graph_status(graph, &err));
    return model;
}

static file save(const fv_model *model, const char *description)
{
    fv_engine *engine;
    void *bytes;
    size_t size;
    assert_ok(fv_engine_create(model, &plain, &engine, &err));
    assert_ok(fv_engine_save_memory(engine, description, &bytes, &size, &err));
    fv_engine_destroy(engine);
    return (file){bytes, size};
}

static file make_file(void)
{
    fv_model *model = make_model();
    const file saved = save(model, NULL);
    fv_model_destroy(model);
    return saved;
}

/* Copies the first output to `result`, if it is of the expected size. */
static fv_status run(const fv_model *model, float result[OUTPUT_COUNT], fv_error *err)
{
    float pixels[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        pixels[i] = (float)(i - 8) / 8;
    const fv_tensor input = {FV_F32, FV_MEMORY_HOST, FV_SHAPE(1, 1, SIDE, SIDE), pixels};

    fv_engine *engine = NULL;
    fv_context *context = NULL;
    fv_tensor output;
    fv_status status = fv_engine_create(model, &plain, &engine, err);
    if (status == FV_OK)
        status = fv_context_create(engine, &context, err);
    if (status == FV_OK)
        status = fv_context_run(context, &input, 1, err);
    if (status == FV_OK)
        status = fv_context_output(context, 0, FV_MEMORY_HOST, &output, err);
    if (status == FV_OK &&
        fv_shape_bytes(&output.shape, output.dtype) == OUTPUT_COUNT * sizeof *result)
        memcpy(result, output.data, OUTPUT_COUNT * sizeof *result);
    fv_context_destroy(context);
    fv_engine_destroy(engine);
    return status;
}

static fv_status seal_and_load(file self, fv_model **out, fv_error *err)
{
    const uint64_t checksum = XXH64(self.bytes, self.size - sizeof checksum, 0);
    memcpy(self.bytes + self.size - sizeof checksum, &checksum, sizeof checksum);
    return fv_model_load_memory(self.bytes, self.size, NULL, out, err);
}

TEST(an_engine_in_memory_gives_the_same_bits)
{
    fv_model *model = make_model(), *loaded;
    const file saved = save(model, "{}");
    assert_ok(fv_model_load_memory(saved.bytes, saved.size, NULL, &loaded, &err));
    fv_free(saved.bytes);

    float before[OUTPUT_COUNT] = {0}, after[OUTPUT_COUNT] = {1};
    assert_ok(run(model, before, &err));
    assert_ok(run(loaded, after, &err));
    assert_memory_equal(before, after, sizeof before);
    assert_string_equal(fv_model_metadata(loaded, "author"), "second");
    assert_string_equal(fv_model_metadata(loaded, "fovea"), "{}");
    fv_model_destroy(loaded);
    fv_model_destroy(model);
}

TEST(unknown_names_point_to_a_newer_release)
{
    static const char *const renamed[][2] = {
        {"Softmax", "operator 'Xoftmax'"},
        {"strides", "attribute 'Xtrides'"},
        {"NOTSET", "auto_pad 'XOTSET'"},
    };
    for (size_t i = 0; i < sizeof renamed / sizeof *renamed; i++) {
        const file saved = make_file();
        *(char *)memmem(saved.bytes, saved.size, renamed[i][0], strlen(renamed[i][0])) = 'X';
        fv_model *model;
        assert_fails(seal_and_load(saved, &model, &err), FV_ERR_VERSION, renamed[i][1]);
        fv_free(saved.bytes);
    }
}

/* The sanitizers are the judge of the files that load. */
TEST(any_changed_bit_of_the_manifest_is_refused_or_harmless)
{
    const file saved = make_file();
    fv_file_header header;
    memcpy(&header, saved.bytes, sizeof header);
    int loaded = 0, refused = 0;
    for (size_t bit = 0; bit < 8 * (sizeof header + header.manifest_size); bit++) {
        saved.bytes[bit / 8] ^= 1 << bit % 8;
        fv_model *model;
        fv_error err = {0};
        if (seal_and_load(saved, &model, &err) == FV_OK) {
            run(model, (float[OUTPUT_COUNT]){0}, NULL);
            loaded++;
        } else {
            assert_null(model);
            assert_true(err.message[0]);
            refused++;
        }
        fv_model_destroy(model);
        saved.bytes[bit / 8] ^= 1 << bit % 8;
    }
    assert_true(loaded > 0 && refused > loaded);
    fv_free(saved.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_engine_in_memory_gives_the_same_bits),
        cmocka_unit_test(unknown_names_point_to_a_newer_release),
        cmocka_unit_test(any_changed_bit_of_the_manifest_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
