#include "eval.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "common/paths.h"
#include "common/report.h"
#include "network.h"
#include "task_flags.h"

static const char *photo_folder;
static bool as_json;

static const flag_group eval_flags = {
    "Data set: a folder for each class; a folder with images/ and masks/; or COCO's JSON",
    (const flag[]){
        {"--images", "FOLDER", flag_text, &photo_folder,
         "COCO's photos (default: beside the JSON)"},
        {"--json", NULL, flag_switch, &as_json, "print the figures as JSON"},
        {0},
    },
};

fv_status eval_photo(fv_task *task, const char *path, size_t number, fv_result **out, fv_error *err)
{
    fv_image *image = NULL;
    console_log(FV_LOG_PROGRESS, "photo %zu", number + 1);
    TRY(fv_image_load(path, &image, err));
    const fv_status status = fv_task_run(task, (const fv_image *[]){image}, NULL, 1, out, err);
    fv_image_destroy(image);
    return status;
}

int count_labels(const fv_task *task)
{
    int count = 0;
    while (fv_task_label(task, count))
        count++;
    return count;
}

static int fold(char c)
{
    return c == '_' ? ' ' : tolower((unsigned char)c);
}

int find_label(const fv_task *task, const char *name)
{
    const char *label = NULL;
    for (int id = 0; (label = fv_task_label(task, id)); id++) {
        size_t i = 0;
        while (name[i] && fold(name[i]) == fold(label[i]))
            i++;
        if (!name[i] && (!label[i] || label[i] == ','))
            return id;
    }
    return -1;
}

static fv_status open_task(const char *path, fv_task_kind kind, fv_task **out, fv_error *err)
{
    /* Average precision is taken over the whole range of scores. */
    if (kind == FV_TASK_DETECT)
        set_task_default("threshold", "0.001");
    if (kind == FV_TASK_CLASSIFY) {
        set_task_setting("threshold", "0");
        set_task_setting("top", "5");
    }
    return load_task(path, kind, out, err);
}

static fv_status measure(fv_task *task, const char *data, json_t *report, fv_error *err)
{
    if (fv_task_get_kind(task) == FV_TASK_CLASSIFY)
        return eval_classes(task, data, report, err);
    if (fv_task_get_kind(task) == FV_TASK_SEGMENT)
        return eval_masks(task, data, report, err);
    file_path copy = path_of("%s", data);
    return eval_boxes(task, data, photo_folder ? photo_folder : dirname(copy.text), report, err);
}

static void print_figures(json_t *report)
{
    const char *name = NULL;
    json_t *value = NULL;
    console_clear();
    if (as_json) {
        report_print(report);
        return;
    }
    json_object_foreach(report, name, value)
        printf("%-16s%.*f\n", name, json_is_real(value) ? 4 : 0, json_number_value(value));
}

static fv_status eval(const text_list *operands, fv_error *err)
{
    const char *data = operands->items[1];
    const bool has_masks = is_folder(path_of("%s/masks", data).text);
    const fv_task_kind kind = !is_folder(data) ? FV_TASK_DETECT
                              : has_masks      ? FV_TASK_SEGMENT
                                               : FV_TASK_CLASSIFY;
    if (access(data, R_OK) != 0)
        return FAIL(err, FV_ERR_IO, "cannot read %s: %s", data, strerror(errno));

    fv_task *task = NULL;
    TRY(open_task(operands->items[0], kind, &task, err));
    json_t *report = json_object();
    const fv_status status = report ? measure(task, data, report, err) : OUT_OF_MEMORY(err);
    if (status == FV_OK)
        print_figures(report);
    json_decref(report);
    fv_task_destroy(task);
    return status;
}

const command eval_command = {
    .name = "eval",
    .summary = "Measure accuracy on labelled photos: top-1 and top-5, mIoU, or COCO mAP",
    .usage = "MODEL DATASET [--json]",
    .example = "fovea eval model.onnx instances_val2017.json --images val2017 --precision fp16",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {&eval_flags, &decoder_flags, &input_flags, &model_flags, &engine_flags},
    .run = eval,
};
