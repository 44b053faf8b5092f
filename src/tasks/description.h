/*
 * How to feed a model and read its outputs. Files, metadata, settings and guesses all arrive as
 * keys with JSON values, and one table checks them and fills the struct.
 */
#ifndef FV_TASKS_DESCRIPTION_H
#define FV_TASKS_DESCRIPTION_H

#include <jansson.h>

#include "fovea/task.h"
#include "graph/model.h"
#include "image/colormaps.h"

#define FV_DESCRIPTION_VERSION 1

typedef enum fv_axis_order {
    FV_ORDER_AUTO,
    FV_ORDER_NCHW,
    FV_ORDER_NHWC,
} fv_axis_order;

typedef enum fv_fit {
    FV_FIT_STRETCH,
    FV_FIT_LETTERBOX,
    FV_FIT_CENTERED_LETTERBOX,
    FV_FIT_PAD,
    FV_FIT_CROP,
    FV_FIT_SHORT_SIDE,
} fv_fit;

typedef enum fv_channel_order {
    FV_CHANNELS_RGB,
    FV_CHANNELS_BGR,
} fv_channel_order;

typedef enum fv_activation {
    FV_ACTIVATION_AUTO,
    FV_ACTIVATION_NONE,
    FV_ACTIVATION_SIGMOID,
    FV_ACTIVATION_SOFTMAX,
} fv_activation;

typedef enum fv_filtering {
    FV_FILTER_LINEAR,
    FV_FILTER_NEAREST,
} fv_filtering;

typedef enum fv_clip_start {
    FV_CLIP_REPEAT,
    FV_CLIP_ZEROS,
} fv_clip_start;

typedef enum fv_tracking {
    FV_TRACK_NONE,
    FV_TRACK_BYTETRACK,
    FV_TRACK_IOU,
} fv_tracking;

typedef struct fv_numbers {
    int count; /* 0 if the key is not set */
    double at[5];
} fv_numbers;

/* docs/descriptions.md explains each key. One that is not set is zero. */
typedef struct fv_description {
    int version;
    fv_task_kind task;
    const char *decoder;

    fv_numbers shape, size, crop_origin, mean, std;
    fv_axis_order layout, output_layout;
    fv_fit resize;
    fv_filtering sampling;
    fv_channel_order channel_order;
    double scale, pad_value;
    int multiple, short_side, frames;

    const json_t *labels, *colors, *keypoints, *skeleton, *priors;
    fv_activation activation;
    double threshold, peak_threshold, nms_iou;
    bool any_class;
    int top;
    fv_filtering upsample;
    const char *ignore;
    int ignored_class; /* the class that it names, or -1 */
    bool raw;

    fv_tracking track;
    double smoothing;
    int skip_frames;
    fv_clip_start clip_start;

    double opacity;
    fv_colormap colormap;
    bool invert;
    const char *background;
    bool background_is_file; /* or else a colour */

    /* These own all that the fields above point to. */
    json_t *stated, *guessed;
    json_t *earlier_guesses; /* what a saved description had guessed; not yet in force */
    char *labels_file;       /* where the labels came from, if from a file */
    bool labels_were_found;  /* nobody named that file, so it may be another model's */
} fv_description;

/* The names of fv_task_kind, ending with NULL. */
extern const char *const fv_task_names[];

/* Free it even on failure. */
fv_status fv_description_init(fv_description *self, fv_error *err);
void fv_description_free(fv_description *self);

/*
 * States a key, in place of any earlier value. Takes over `value`, even on failure. File names
 * count from `folder`, which is "" or ends in a slash; if it is NULL they are refused.
 */
fv_status fv_description_put(fv_description *self, const char *key, json_t *value,
                             const char *folder, fv_error *err);

/* As fv_description_put(), for one of `earlier_guesses`. */
fv_status fv_description_recall(fv_description *self, const char *key, json_t *value,
                                fv_error *err);

/* As fv_description_put(), for a value as it is typed on the command line. */
fv_status fv_description_set(fv_description *self, const char *key, const char *text,
                             fv_error *err);

/* Changes only the struct's field, and only for a key that may differ from run to run. */
fv_status fv_description_adjust(fv_description *self, const char *name, const char *text,
                                fv_error *err);

bool fv_description_has(const fv_description *self, const char *key);

/* How many labels there are, blank lines aside. */
int fv_label_count(const fv_description *self);

/* Sets those keys that are still unset. `guesses` ends with a zeroed row, or is NULL. */
fv_status fv_description_guess(fv_description *self, const fv_setting *guesses, fv_error *err);

#define FV_GUESS(self, err, ...) \
    fv_description_guess(self, (const fv_setting[]){__VA_ARGS__, {0}}, err)

/* As fv_description_guess(), from `earlier_guesses`. */
fv_status fv_description_repeat_guesses(fv_description *self, fv_error *err);

/* Logs the keys that decide what the network sees, as flags, and says which are guesses. */
void fv_description_log(const fv_description *self);

/* Reads the JSON of a description. Messages name `origin` and the line. */
fv_status fv_description_parse(fv_description *self, const char *text, const char *origin,
                               const char *folder, fv_error *err);

/* The inverse of fv_description_parse(). NULL when out of memory. */
char *fv_description_dump(const fv_description *self);

/* States all that the model, the files beside it and the options say, in rising priority. */
fv_status fv_description_gather(fv_description *self, const fv_model *model,
                                const fv_task_options *options, fv_error *err);

/* Other tools' ways to describe a model. What they hold that we cannot use is left alone. */
fv_status fv_read_ultralytics(fv_description *self, const fv_model *model, fv_error *err);
fv_status fv_read_hugging_face(fv_description *self, const char *folder, fv_error *err);

#endif
