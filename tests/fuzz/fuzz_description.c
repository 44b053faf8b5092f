/*
 * A byte that picks a made-up model, and then texts with NULs between them: the description that
 * the model holds, Ultralytics' names and size, and Hugging Face's two files. None may name a file.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/heads.h"
#include "fuzz/support.h"

static void describe(fv_model *model, const char *text, const char *end)
{
    static const char *const places[] = {"fovea", "names", "imgsz", "config.json",
                                         "preprocessor_config.json"};
    model->path = fuzz_path("model.onnx");
    fv_model_set_metadata(model, "stride", "32");
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const bool is_file = strchr(places[i], '.');
        if (*text && is_file)
            fuzz_file(places[i], text, strlen(text));
        else if (is_file)
            unlink(fuzz_path(places[i]));
        else if (*text)
            fv_model_set_metadata(model, places[i], text);
        text += strlen(text);
        text += text < end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const head *shapes = &heads[data[0] % 128 % head_count];
    const fv_setting settings[] = {{data[0] < 128 ? "decoder" : NULL, shapes->decoder}, {0}};
    fv_model *model = NULL;
    fv_error err;
    assert(head_model(shapes, NULL, 0, &model, &err) == FV_OK);
    char *text = fuzz_text(data + 1, size - 1), *json = NULL;
    describe(model, text, text + size - 1);
    free(text);

    fv_task *task = NULL;
    uint64_t digest;
    if (!fuzz_ok(head_task(model, settings, &task, &err), &err) ||
        !fuzz_ok(head_run(task, 2, &digest, &err), &err))
        assert(err.status != FV_ERR_MEMORY);
    if (!fuzz_ok(fv_model_describe(model, NULL, &json, &err), &err))
        assert(err.status != FV_ERR_MEMORY);
    fv_free(json);
    fv_task_destroy(task);
    fv_model_destroy(model);
    return 0;
}
