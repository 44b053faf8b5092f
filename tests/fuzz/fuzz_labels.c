/* A byte that says what the file is for and how many classes there are, and then the file. */
#include <assert.h>

#include "fuzz/heads.h"
#include "fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const int count = 1 + data[0] / 4 % 8;
    const struct {
        const char *key;
        head shapes;
    } uses[] =
        {
            {"labels", {"classes", {{"y", FV_F32, {2, {1, count}}}}}},
            {"labels", {"rows", {{"y", FV_F32, {3, {1, 5, 6}}}}}}, /* which takes any number */
            {"colors", {"scores", {{"y", FV_F32, {4, {1, count, 4, 4}}}}}},
            {"keypoints", {"yolo-pose", {{"y", FV_F32, {3, {1, 5 + 3 * count, 21}}}}}},
        },
      *use = &uses[data[0] % 4];
    const fv_setting settings[] = {
        {"decoder", use->shapes.decoder}, {use->key, fuzz_file("lines", data + 1, size - 1)}, {0}};

    fv_model *model = NULL;
    fv_task *task = NULL;
    fv_error err;
    uint64_t digest;
    assert(head_model(&use->shapes, NULL, 0, &model, &err) == FV_OK);
    if (fuzz_ok(head_task(model, settings, &task, &err), &err))
        assert(head_run(task, 1, &digest, &err) == FV_OK);
    else
        assert(err.status != FV_ERR_MEMORY);
    fv_task_destroy(task);
    fv_model_destroy(model);
    return 0;
}
