#include "fuzz/heads.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/tensor.h"

/* clang-format off */
#define SHAPE(...) {(int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), {__VA_ARGS__}}
#define REAL(name, ...) {name, FV_F32, SHAPE(__VA_ARGS__)}
#define WHOLE(name, ...) {name, FV_I64, SHAPE(__VA_ARGS__)}
#define LEVEL(stride, cells) \
    REAL("cls" stride, 1, cells, 1), REAL("obj" stride, 1, cells, 1), \
    REAL("box" stride, 1, cells, 4), REAL("kps" stride, 1, cells, 10)

/* Strides of 8, 16 and 32 make 21 cells. */
const head heads[] = {
    {"classes", {REAL("y", 1, 3)}},
    {"actions", {REAL("y", 1, 3)}, SHAPE(1, 3, 2, 8, 8)},
    {"ssd", {REAL("scores", 1, 6, 3), REAL("boxes", 1, 6, 4)}},
    {"ssd-priors", {REAL("scores", 1, 61, 3), REAL("boxes", 1, 61, 4)}},
    {"detr", {REAL("logits", 1, 6, 4), REAL("pred_boxes", 1, 6, 4)}, SHAPE(1, 3, -1, -1)},
    {"detectnet", {REAL("coverage", 1, 3, 2, 2), REAL("bboxes", 1, 4, 2, 2)}},
    {"detectnet-v2", {REAL("coverage", 1, 3, 2, 2), REAL("output_bbox", 1, 12, 2, 2)}},
    {"yolov5", {REAL("y", 2, 63, 8)}, SHAPE(2, 3, 32, 32)},
    {"yolov8", {REAL("y", 1, 7, 21)}},
    {"yolox", {REAL("y", 1, 21, 8)}},
    {"yunet", {LEVEL("8", 16), LEVEL("16", 4), LEVEL("32", 1)}},
    {"detection-output", {REAL("y", 1, 1, 6, 7), WHOLE("count", 1)}},
    {"rows", {REAL("y", 1, 5, 6)}},
    {"lists", {REAL("boxes", 1, 6, 4), REAL("scores", 1, 6), WHOLE("labels", 1, 6)}},
    {"tf-lists", {REAL("boxes", 1, 6, 4), REAL("scores", 1, 6), REAL("classes", 1, 6), REAL("num", 1)}},
    {"text", {REAL("y", 1, 1, 8, 8)}, SHAPE(1, 3, -1, -1)},
    {"scores", {REAL("y", 1, 4, 4, 3)}, SHAPE(1, 32, 32, 3)},
    {"class-ids", {WHOLE("y", 1, 4, 4)}, SHAPE(3, 32, 32)},
    {"depth", {REAL("y", 1, 1, 4, 4)}, SHAPE(1, 1, 32, 32)},
    {"matte", {REAL("y", 1, 1, 4, 4)}},
    {"posenet", {REAL("heat", 1, 17, 2, 2), REAL("offsets", 1, 34, 2, 2), REAL("fwd", 1, 32, 2, 2), REAL("bwd", 1, 32, 2, 2)}},
    {"paf", {REAL("heat", 1, 18, 4, 4), REAL("fields", 1, 42, 4, 4)}},
    {"yolo-pose", {REAL("y", 1, 11, 21)}},
};
/* clang-format on */
const size_t head_count = FV_COUNT(heads);

static void add_output(fv_graph *graph, const head_output *output, const float *values,
                       size_t count, size_t *next)
{
    fv_value *value = fv_graph_constant(graph, output->dtype, &output->shape, NULL);
    for (int64_t i = 0; value && i < fv_shape_count(&output->shape); i++)
        fv_store_real(value->data, output->dtype, i, values[(*next)++ % count]);
    fv_graph_add_output(graph, &(fv_port){output->name, output->dtype, output->shape}, value);
}

fv_status head_model(const head *shapes, const float *values, size_t count, fv_model **out,
                     fv_error *err)
{
    static const float pattern[] = {0.1f, 0.2f, 0.7f, 0.9f, 0.8f, 1.5f, 0.4f, 0.6f, 2, 1, 0.95f};
    if (!(*out = fv_model_create()))
        return fv_out_of_memory(err);
    fv_graph *graph = (*out)->graph;
    const fv_shape input =
        shapes->input.rank ? shapes->input : FV_SHAPE(1, 3, HEAD_SIDE, HEAD_SIDE);
    fv_graph_add_input(graph, &(fv_port){"x", FV_F32, input});
    size_t next = 0;
    for (int i = 0; i < HEAD_OUTPUTS && shapes->outputs[i].name; i++)
        add_output(graph, &shapes->outputs[i], count ? values : pattern,
                   count ? count : FV_COUNT(pattern), &next);

    const fv_status status = fv_graph_status(graph, err);
    if (status != FV_OK) {
        fv_model_destroy(*out);
        *out = NULL;
    }
    return status;
}

fv_status head_task(const fv_model *model, const fv_setting *settings, fv_task **out, fv_error *err)
{
    const fv_engine_options engine = {sizeof engine, "cpu", .threads = 1, .tuning = FV_TUNE_OFF};
    fv_task_options options = {sizeof options, .engine = &engine, .settings = settings};
    while (settings[options.setting_count].key)
        options.setting_count++;
    options.will_draw = options.setting_count % 2; /* either way, so that both are tried */
    return fv_task_create(model, &options, out, err);
}

static void digest_bytes(uint64_t *digest, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *digest = *digest * 31 + ((const uint8_t *)bytes)[i];
}

static void check_findings(const fv_result *result)
{
    for (size_t i = 0; i < fv_result_count(result); i++) {
        const fv_finding *found = fv_result_finding(result, i);
        assert(found->class_id >= 0 && found->label && isfinite(found->score));
        for (int side = 0; side < 4; side++)
            assert(isfinite(found->box[side]));
        for (size_t k = 0; k < found->keypoint_count; k++)
            assert(isfinite(found->keypoints[k].x) && isfinite(found->keypoints[k].y));
    }
}

static fv_status present(const fv_result *result, const fv_image *image, uint64_t *digest,
                         fv_error *err)
{
    check_findings(result);
    char *json = NULL;
    FV_TRY(fv_result_json(result, "made up", 0, &json, err));
    digest_bytes(digest, json, strlen(json));
    fv_free(json);

    fv_image *picture = NULL;
    FV_TRY(fv_result_draw(result, image, &picture, err));
    const fv_frame *frame = fv_image_frame(picture);
    digest_bytes(digest, frame->planes[0], frame->strides[0] * (size_t)frame->height);
    fv_image_destroy(picture);
    return FV_OK;
}

fv_status head_run(fv_task *task, int frames, uint64_t *digest, fv_error *err)
{
    *digest = 0;
    fv_history *history = NULL;
    fv_status status = fv_history_create(task, &history, err);
    /* Each frame is wider, so that the boxes move. */
    for (int i = 0; i < frames && status == FV_OK; i++) {
        fv_image *image = NULL;
        fv_result *result = NULL;
        status = fv_image_create(37 + i, 33, i % 2 ? FV_PIXEL_NV12 : FV_PIXEL_RGB, &image, err);
        if (status == FV_OK)
            status = fv_task_run(task, (const fv_image **)&image, &history, 1, &result, err);
        if (status == FV_OK && (i == frames - 1 || fv_result_map(result)))
            status = present(result, image, digest, err);
        fv_result_destroy(result);
        fv_image_destroy(image);
    }
    fv_history_destroy(history);
    return status;
}
