/* Tasks take images and give classes, boxes, poses or maps, in the images' own pixels. */
#ifndef FOVEA_TASK_H
#define FOVEA_TASK_H

#include "fovea/engine.h"
#include "fovea/image.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A network with all that comes before and after it. One thread at a time may use it. */
typedef struct fv_task fv_task;

/** What a task remembers of one video: tracks, smoothed scores, or the latest frames. */
typedef struct fv_history fv_history;

/** What a task found in one image. Immutable, and free to outlive the task and the image. */
typedef struct fv_result fv_result;

typedef enum fv_task_kind {
    FV_TASK_AUTO = 0, /**< what the model's description or its outputs imply */
    FV_TASK_CLASSIFY = 1,
    FV_TASK_DETECT = 2,
    FV_TASK_SEGMENT = 3,
    FV_TASK_POSE = 4,
    FV_TASK_DEPTH = 5,
    FV_TASK_MATTE = 6,
    FV_TASK_ACTION = 7
} fv_task_kind;

/** A key of the description, with its value as on the command line: {"mean", "127,127,127"}. */
typedef struct fv_setting {
    const char *key, *value;
} fv_setting;

/** Zero it, then set `size` to its sizeof. Passing NULL means all defaults. */
typedef struct fv_task_options {
    size_t size;
    fv_task_kind kind;
    const fv_engine_options *engine;
    const char *config;         /**< a description file, in place of NAME.fovea.json */
    const fv_setting *settings; /**< these override every other source */
    size_t setting_count;
    bool will_draw; /**< results will be drawn, so masks are painted while on the device */
} fv_task_options;

/**
 * Works out how to feed `model` and how to read its outputs, and opens the device. What had to be
 * guessed goes to the log. `model` and `options` are borrowed for this call only.
 *
 * The caller owns `*out` and frees it with fv_task_destroy(). On failure `*out` is NULL:
 *   FV_ERR_ARGUMENT  a setting has an unknown key or a wrong value
 *   FV_ERR_FORMAT    a description, label or colour file is wrong
 *   FV_ERR_SHAPE     the model's input or outputs do not fit the task, or its labels
 */
FV_API fv_status fv_task_create(const fv_model *model, const fv_task_options *options,
                                fv_task **out, fv_error *err);

/** A task for another thread, which shares the engine and the weights of `task`. */
FV_API fv_status fv_task_clone(const fv_task *task, fv_task **out, fv_error *err);

/** NULL is allowed. */
FV_API void fv_task_destroy(fv_task *task);

/** Never FV_TASK_AUTO. */
FV_API fv_task_kind fv_task_get_kind(const fv_task *task);

/** Lives as long as `task`. */
FV_API const fv_engine *fv_task_engine(const fv_task *task);

/** The name of a class, which lives as long as `task`. NULL past the last class. */
FV_API const char *fv_task_label(const fv_task *task, int class_id);

/** Changes "threshold", "nms_iou", "top" or "ignore" for later runs. */
FV_API fv_status fv_task_set(fv_task *task, const char *key, const char *value, fv_error *err);

/**
 * The description that fv_task_create() would use, labels included, as the JSON of a description
 * file. A model that holds this text in its metadata under "fovea" needs no other file.
 * The caller frees `*json` with fv_free().
 */
FV_API fv_status fv_model_describe(const fv_model *model, const fv_task_options *options,
                                   char **json, fv_error *err);

/** As fv_image_create(), in host memory that the task's device reads at full speed. */
FV_API fv_status fv_task_create_image(const fv_task *task, int width, int height,
                                      fv_pixel_format format, fv_image **out, fv_error *err);

/** Starts a video for `task` or its clones. The caller frees `*out` with fv_history_destroy(). */
FV_API fv_status fv_history_create(const fv_task *task, fv_history **out, fv_error *err);

FV_API void fv_history_destroy(fv_history *history);

/**
 * Runs `count` images of any sizes and formats, in real batches where the model allows, and waits.
 *
 * `histories` is NULL for photos. Otherwise entry i is the video whose next frame is image i, or
 * NULL; one video may appear several times. The caller owns the `count` results and frees each
 * with fv_result_destroy(). On failure they are all NULL.
 */
FV_API fv_status fv_task_run(fv_task *task, const fv_image *const *images,
                             fv_history *const *histories, size_t count, fv_result **results,
                             fv_error *err);

/** As fv_context_verify(), on what the task feeds the network for `image`. */
FV_API fv_status fv_task_verify(fv_task *task, const fv_image *image, char **json, fv_error *err);

/** NULL is allowed. */
FV_API void fv_result_destroy(fv_result *result);

typedef struct fv_keypoint {
    const char *name;
    float x, y;
    float score; /**< 0 for one that was not found */
} fv_keypoint;

/** A class, a detection or a pose. Later releases may add fields at the end. */
typedef struct fv_finding {
    int class_id;
    const char *label;
    float score;     /**< in segmentation, the class's share of the pixels */
    float box[4];    /**< left, top, right, bottom, within the image; zeros for a class */
    int track_id;    /**< from 1; 0 if it is not tracked */
    int frames_lost; /**< since the "iou" tracker last saw it; the box is the last one seen */
    const fv_keypoint *keypoints;
    size_t keypoint_count;
} fv_finding;

FV_API size_t fv_result_count(const fv_result *result);

/** Best first. It lives as long as `result`. NULL if `index` is out of range. */
FV_API const fv_finding *fv_result_finding(const fv_result *result, size_t index);

/**
 * Height x width numbers on the host, at the image's size: uint8 class ids, float32 depth or a
 * uint8 matte. It lives as long as `result`. NULL for other tasks.
 */
FV_API const fv_tensor *fv_result_map(const fv_result *result);

/** One line of JSON, without a newline. The caller frees `*json` with fv_free(). */
FV_API fv_status fv_result_json(const fv_result *result, const char *source, int64_t frame,
                                char **json, fv_error *err);

/**
 * A new picture of `result` on `image`, the host image that it came from. It is RGB, or RGBA for
 * a matte with no background. The caller frees `*out` with fv_image_destroy().
 */
FV_API fv_status fv_result_draw(const fv_result *result, const fv_image *image, fv_image **out,
                                fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
