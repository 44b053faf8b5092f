#include "task_flags.h"

#include <string.h>

#include "common/parse.h"
#include "network.h"

enum {
    MAX_SETTINGS = 64 /* more than there are keys */
};

static fv_setting settings[MAX_SETTINGS];
static size_t setting_count;
static const char *config;
static int batch;

static fv_setting *find_or_add(const char *key, const char *value)
{
    for (size_t i = 0; i < setting_count; i++)
        if (strcmp(settings[i].key, key) == 0)
            return &settings[i];
    settings[setting_count] = (fv_setting){key, value};
    return &settings[setting_count++];
}

void set_task_setting(const char *key, const char *value)
{
    find_or_add(key, value)->value = value;
}

void set_task_default(const char *key, const char *value)
{
    find_or_add(key, value);
}

static fv_status flag_setting(const flag *self, const char *text, fv_error *err)
{
    if (text && !*text)
        return flag_refuse(self, "a value", text, err);
    set_task_setting(self->name + strlen("--"), text ? text : "true");
    return FV_OK;
}

static fv_status flag_track(const flag *self, const char *text, fv_error *err)
{
    static bool has_tracker;
    (void)self, (void)err;
    if (text || !has_tracker)
        set_task_setting("track", text ? text : "bytetrack");
    has_tracker = true;
    return FV_OK;
}

/* A task has one input, so a name before the shape adds nothing. */
static fv_status flag_shape(const flag *self, const char *text, fv_error *err)
{
    const char *equals = strrchr(text, '='), *dimensions = equals ? equals + 1 : text;
    fv_shape shape;
    if (!parse_shape(dimensions, &shape))
        return flag_refuse(self, "dimensions such as 1x3x480x640", text, err);
    batch = (int)shape.dims[0];
    return flag_setting(self, dimensions, err);
}

static fv_status flag_idle(const flag *self, const char *text, fv_error *err)
{
    (void)text, (void)err;
    console_log(FV_LOG_WARNING, "%s has no effect on this task", self->name);
    return FV_OK;
}

/* Hides one of decoder_flags from a task that never reads it. Scripts may pass it all the same. */
#define IDLE(name, value)                                          \
    {                                                              \
        name, value, flag_idle, NULL, "has no effect on this task" \
    }
#define NO_BOXES IDLE("--nms-iou", "T")
#define NO_MAPS IDLE("--output-layout", "nchw|nhwc")
#define NO_RANKING NO_BOXES, IDLE("--top", "K")
#define NO_CLASSES \
    NO_RANKING, IDLE("--threshold", "T"), IDLE("--labels", "FILE"), IDLE("--colors", "FILE")

#define SETTING(name, value, help)            \
    {                                         \
        name, value, flag_setting, NULL, help \
    }

const flag_group input_flags = {
    "Input (what is not given is read from the model's description, or guessed)",
    (const flag[]){
        {"--config", "FILE", flag_text, &config, "a description, in place of MODEL.fovea.json"},
        SETTING("--scale", "S", "the network gets (pixel * S - mean) / std"),
        SETTING("--mean", "A,B,C", "in the network's channel order"),
        SETTING("--std", "A,B,C", "likewise"),
        SETTING("--channel-order", "rgb|bgr", "of the network"),
        SETTING("--resize", "MODE",
                "stretch, letterbox, centered-letterbox, pad, crop, short-side"),
        SETTING("--sampling", "linear|nearest", "how the photo is scaled"),
        SETTING("--pad-value", "V", "the pixel value around a letterboxed or padded photo"),
        SETTING("--size", "WxH", "for a model that leaves its size free"),
        {"--shape", "[NAME=]1x3x480x640", flag_shape, NULL, "likewise, as the input's whole shape"},
        SETTING("--multiple", "N", "a size that follows the photo is a multiple of this"),
        SETTING("--short-side", "N", "scale the photo's shorter side to this"),
        SETTING("--crop-origin", "X,Y", "for --resize crop (default: centred)"),
        SETTING("--layout", "nchw|nhwc", "of the input, where its shape does not tell"),
        {0},
    },
};

const flag_group decoder_flags = {
    "Outputs",
    (const flag[]){
        SETTING("--labels", "FILE", "a line for each class (default: labels.txt beside MODEL)"),
        SETTING("--colors", "FILE", "'R G B' for each class (default: colors.txt beside MODEL)"),
        SETTING("--decoder", "NAME", "how to read the outputs, where their shapes do not tell"),
        SETTING("--activation", "none|sigmoid|softmax", "what scores still need"),
        SETTING("--output-layout", "nchw|nhwc", "of maps, where their shapes do not tell"),
        SETTING("--threshold", "T", "the least score"),
        SETTING("--nms-iou", "T", "drop a box that overlaps a better one by more than this"),
        SETTING("--top", "K", "keep the best K; 0 keeps all"),
        {0},
    },
};

const flag_group class_flags = {
    "Sequences",
    (const flag[]){
        SETTING("--smoothing", "S", "the share of each score that comes from earlier frames"),
        NO_BOXES,
        NO_MAPS,
        {0},
    },
};

const flag_group clip_flags = {
    "Clips",
    (const flag[]){
        SETTING("--frames", "N", "in a clip, for a model that leaves that free (default: 16)"),
        SETTING("--skip-frames", "N", "leave out N frames between those of a clip"),
        SETTING("--smoothing", "S", "the share of each score that comes from earlier frames"),
        NO_BOXES,
        NO_MAPS,
        {0},
    },
};

const flag_group object_flags = {
    "Objects",
    (const flag[]){
        {"--track", NULL, flag_track, NULL, "follow objects through a sequence, with ByteTrack"},
        {"--tracker", "bytetrack|iou", flag_track, NULL, "likewise, with this tracker"},
        SETTING("--any-class", NULL, "let boxes of different classes suppress each other"),
        SETTING("--peak-threshold", "T", "the least value in a heat map that starts an object"),
        SETTING("--keypoints", "FILE", "a line for each keypoint's name"),
        SETTING("--skeleton", "[[A,B],...]", "links between keypoints, numbered from 1"),
        SETTING("--priors", "[[STRIDE,SIZE,...],...]", "for the decoder ssd-priors"),
        {0},
    },
};

#define UPSAMPLE SETTING("--upsample", "linear|nearest", "how the network's map is enlarged")

const flag_group mask_flags = {
    "Masks",
    (const flag[]){
        UPSAMPLE,
        SETTING("--ignore", "LABEL", "give this class's pixels to the next best"),
        SETTING("--opacity", "A", "of the overlay, from 0 to 1"),
        NO_RANKING,
        {0},
    },
};

const flag_group depth_flags = {
    "Depth",
    (const flag[]){
        UPSAMPLE,
        SETTING("--colormap", "NAME", "inferno, magma, plasma, viridis, turbo or grey"),
        SETTING("--invert", NULL, "make small values bright"),
        IDLE("--activation", "none|sigmoid|softmax"),
        NO_CLASSES,
        {0},
    },
};

const flag_group matte_flags = {
    "Matte",
    (const flag[]){
        UPSAMPLE,
        SETTING("--background", "R,G,B|FILE", "a colour or a photo (default: transparent)"),
        NO_CLASSES,
        {0},
    },
};

fv_task_options task_options(fv_task_kind kind)
{
    return (fv_task_options){
        .size = sizeof(fv_task_options),
        .kind = kind,
        .config = config,
        .settings = settings,
        .setting_count = setting_count,
    };
}

static fv_status add_task(const fv_model *model, fv_task_kind kind, bool will_draw,
                          const char *device, task_list *tasks, fv_error *err)
{
    if (tasks->count == COUNT_OF(tasks->items))
        return FAIL(err, FV_ERR_ARGUMENT, "--device lists more than %zu devices", tasks->count);
    fv_engine_options engine = engine_options();
    engine.device = device;
    fv_task_options options = task_options(kind);
    options.engine = &engine;
    options.will_draw = will_draw;
    TRY(fv_task_create(model, &options, &tasks->items[tasks->count], err));
    tasks->count++;
    return FV_OK;
}

fv_status load_tasks(const char *path, fv_task_kind kind, bool will_draw, task_list *out,
                     fv_error *err)
{
    const char *devices = engine_options().device;
    char *rest = strdupa(devices ? devices : "auto");
    fv_model *model = NULL;
    fv_status status = load_model(path, &model, err);
    while (rest && status == FV_OK)
        status = add_task(model, kind, will_draw, strsep(&rest, ","), out, err);
    fv_model_destroy(model);
    return status;
}

void free_tasks(task_list *tasks)
{
    while (tasks->count)
        fv_task_destroy(tasks->items[--tasks->count]);
}

fv_status load_task(const char *path, fv_task_kind kind, fv_task **out, fv_error *err)
{
    task_list tasks = {0};
    fv_model *model = NULL;
    TRY(load_model(path, &model, err));
    const fv_status status = add_task(model, kind, false, engine_options().device, &tasks, err);
    fv_model_destroy(model);
    *out = tasks.items[0];
    return status;
}

int shaped_batch(void)
{
    return batch;
}
