/* The commands that run a task, and the one that shows how a model would be run. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "network.h"
#include "stream_flags.h"
#include "task_flags.h"
#include "task_run.h"

static task_request request;

/* clang-format off */
#define RESULT_FLAGS                                                                             \
    {"--output", "PATH", flag_texts, &request.outputs,                                           \
     "draw to a photo, a folder, a video or a stream, or write a .jsonl; may be repeated", "-o"}, \
    {"--output-save", "FILE", flag_texts, &request.outputs, "the same as another --output"},     \
    {"--json", NULL, flag_switch, &request.as_json, "print a line of JSON for each frame"},      \
    {"--batch", "N", flag_count, &request.batch,                                                 \
     "frames in one run of the network (default: one of each stream)"}
/* clang-format on */

static const flag_group results = {"Results", (const flag[]){RESULT_FLAGS, {0}}};

static const flag_group results_with_mask = {
    "Results",
    (const flag[]){
        RESULT_FLAGS,
        {"--mask", "PATH", flag_text, &request.map_path, "save the mask as an 8-bit grey .png"},
        {0},
    },
};

static const flag_group results_with_map = {
    "Results",
    (const flag[]){
        RESULT_FLAGS,
        {"--map", "PATH", flag_text, &request.map_path, "save the depths as a float32 .npy"},
        {0},
    },
};

static fv_status run_kind(fv_task_kind kind, const text_list *operands, fv_error *err)
{
    if (!request.batch)
        request.batch = shaped_batch();
    const fv_status status = run_task(kind, &request, operands, err);
    free(request.outputs.items);
    return status;
}

#define TASK_COMMAND(word, kind, what, sample, result_flags, own_flags)                       \
    static fv_status word(const text_list *operands, fv_error *err)                           \
    {                                                                                         \
        return run_kind(kind, operands, err);                                                 \
    }                                                                                         \
    const command word##_command = {                                                          \
        .name = #word,                                                                        \
        .summary = (what),                                                                    \
        .usage = "MODEL INPUT... [-o OUTPUT] [--json]",                                       \
        .example = "fovea " #word " " sample,                                                 \
        .min_operands = 2,                                                                    \
        .max_operands = SIZE_MAX,                                                             \
        .groups = {&(result_flags), &(own_flags), &decoder_flags, &input_flags, &model_flags, \
                   &engine_flags, &source_flags, &sink_flags},                                \
        .run = (word),                                                                        \
    }

TASK_COMMAND(detect, FV_TASK_DETECT, "Find objects in photos or video",
             "model.onnx street.jpg -o boxes.jpg", results, object_flags);

TASK_COMMAND(classify, FV_TASK_CLASSIFY, "Say what photos show",
             "model.onnx photos/ --labels labels.txt --top 3", results, class_flags);

TASK_COMMAND(segment, FV_TASK_SEGMENT, "Give every pixel a class",
             "model.onnx street.jpg -o overlay.jpg --mask classes.png", results_with_mask,
             mask_flags);

TASK_COMMAND(pose, FV_TASK_POSE, "Find people's joints", "model.onnx people.jpg -o skeletons.jpg",
             results, object_flags);

TASK_COMMAND(depth, FV_TASK_DEPTH, "Estimate how far each pixel is",
             "model.onnx room.jpg -o depth.jpg --map depth.npy", results_with_map, depth_flags);

TASK_COMMAND(matte, FV_TASK_MATTE, "Remove or replace the background",
             "model.onnx portrait.jpg -o cutout.png", results_with_mask, matte_flags);

TASK_COMMAND(action, FV_TASK_ACTION, "Say what happens in a sequence of frames",
             "model.onnx frames/ --labels labels.txt", results, clip_flags);

static int described_kind;

static const flag_group describe_flags = {
    "Task",
    (const flag[]){
        {"--task", "auto|classify|detect|segment|pose|depth|matte|action", flag_choice,
         &described_kind, "where the outputs do not tell"},
        {0},
    },
};

static fv_status describe(const text_list *operands, fv_error *err)
{
    const fv_task_options options = task_options((fv_task_kind)described_kind);
    fv_model *model = NULL;
    char *json = NULL;
    TRY(load_model(operands->items[0], &model, err));
    const fv_status status = fv_model_describe(model, &options, &json, err);
    if (json)
        puts(json);
    fv_free(json);
    fv_model_destroy(model);
    return status;
}

const command describe_command = {
    .name = "describe",
    .summary = "Print how a task would feed and read a model, as a description file",
    .usage = "MODEL [--task TASK]",
    .example = "fovea describe model.onnx --labels labels.txt --mean 127 --std 128",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&describe_flags, &decoder_flags, &input_flags, &model_flags},
    .run = describe,
};
