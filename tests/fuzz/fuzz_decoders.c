/* Hostile tensors: a few bytes choose a decoder, its settings and a change of shape or type. */
#include <assert.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "fuzz/heads.h"
#include "fuzz/support.h"

typedef struct choices {
    uint8_t head, settings[2], output, axis, length, dtype;
} choices;

static float value_of(uint8_t byte)
{
    static const float extremes[] = {NAN,  INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 1e19f, -1e19f,
                                     3e9f, -3e9f,    0x1p24f,   65504,   1e-40f,   -0.0f, 100};
    if (byte >= 256 - FV_COUNT(extremes))
        return extremes[255 - byte];
    return byte <= 128 ? (float)byte / 128 : (float)(byte - 160) / 2;
}

/* A zero leaves each as it is. */
static void deform(head *shapes, const choices *chosen)
{
    head_output *output = &shapes->outputs[chosen->output % HEAD_OUTPUTS];
    if (!output->name)
        output = shapes->outputs;
    fv_shape *shape = &output->shape;
    const int axis = chosen->axis % 8;
    if (chosen->length && axis <= shape->rank) {
        shape->rank += axis == shape->rank;
        shape->dims[axis] = chosen->length % 64;
    } else if (chosen->length) {
        shape->rank--;
    }
    if (chosen->dtype && fv_dtype_size(chosen->dtype % 16))
        output->dtype = chosen->dtype % 16;
}

static void choose_settings(const choices *chosen, fv_setting *out)
{
    static const fv_setting offered[16] = {
        {"track", "iou"},
        {"track", "bytetrack"},
        {"raw", "true"},
        {"threshold", "0"},
        {"peak_threshold", "0"},
        {"nms_iou", "1"},
        {"top", "0"},
        {"any_class", "true"},
        {"activation", "sigmoid"},
        {"activation", "softmax"},
        {"activation", "none"},
        {"smoothing", "0.5"},
        {"resize", "short-side"},
        {"output_layout", "nhwc"},
        {"upsample", "nearest"},
        {"background", "0,0,255"},
    };
    for (size_t i = 0; i < FV_COUNT(offered); i++)
        if (chosen->settings[i / 8] >> i % 8 & 1)
            *out++ = offered[i];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    choices chosen;
    float values[1024];
    if (size < sizeof chosen || size - sizeof chosen > FV_COUNT(values))
        return 0;
    memcpy(&chosen, data, sizeof chosen);
    const size_t count = size - sizeof chosen;
    for (size_t i = 0; i < count; i++)
        values[i] = value_of(data[sizeof chosen + i]);
    head shapes = heads[chosen.head % head_count];
    deform(&shapes, &chosen);
    fv_setting settings[18] = {{"decoder", shapes.decoder}};
    choose_settings(&chosen, settings + 1);

    fv_model *model = NULL;
    fv_task *task = NULL;
    fv_error err;
    uint64_t digest;
    /* The "iou" tracker confirms on the fourth frame. */
    if (!fuzz_ok(head_model(&shapes, values, count, &model, &err), &err) ||
        !fuzz_ok(head_task(model, settings, &task, &err), &err) ||
        !fuzz_ok(head_run(task, chosen.settings[0] % 2 ? 5 : 2, &digest, &err), &err))
        assert(err.status != FV_ERR_MEMORY);
    fv_task_destroy(task);
    fv_model_destroy(model);
    return 0;
}
