#ifndef COMPAT_NET_H
#define COMPAT_NET_H

#include "choice.h"
#include "list.h"
#include "reshape.h"
#include "tracker.h"

/* fvc_net_set() has their names. */
typedef struct net_settings {
    double threshold, smoothing, skip_frames, clustering, alpha, line_width;
    double tracking, min_frames, drop_frames, overlap;
    double keypoint_scale, link_scale, profile;
} net_settings;

/* How a detector's boxes become objects. */
typedef enum box_merging {
    MERGE_NONE, /* the task has done it, with NMS */
    MERGE_OVERLAPPING,
    MERGE_TOUCHING,
} box_merging;

typedef enum net_stage {
    STAGE_PRE,
    STAGE_NETWORK,
    STAGE_POST,
    STAGE_DRAW,
    STAGE_COUNT
} net_stage;

struct fvc_net {
    fvc_net_kind kind;
    fvc_net_info info;
    net_choice choice;
    net_settings settings;

    fv_model *model;
    fv_task *task;
    json_t
        *description; /* what was said of the model, with the guesses in an object of their own */
    json_t *topology;
    box_merging merging;
    list classes; /* of fvc_class */

    list results;           /* of the last run, as fv_result * */
    double ms[STAGE_COUNT]; /* 0 for a stage that has not run */
    double stage_start;
    fv_context *profiler;

    list answers;          /* what the last run handed out: predictions, detections or poses */
    list keypoints, links; /* of those poses */
    list scores;           /* of the classes, smoothed */
    fv_history *clip;
    int frames_to_skip;
    tracker tracker;
    fvc_picture field, grid; /* the second is scratch, for drawing */
    fvc_font *font;
    float font_size;
};

/* Gives `net` its model, description and task. */
fv_status net_load(fvc_net *net, const fvc_args *args, fv_error *err);

/* A key of the description, whether it was stated or guessed. NULL if it is neither. */
json_t *net_described(const fvc_net *net, const char *key);

fv_status settings_read(fvc_net *net, const fvc_args *args, fv_error *err);

/* Reads the labels and colours. */
fv_status classes_load(fvc_net *net, fv_error *err);
/* Makes up classes until there are `count`. */
fv_status classes_extend(fvc_net *net, int count, fv_error *err);
void classes_apply_alpha(fvc_net *net);
void classes_free(fvc_net *net);

/* Fails unless `net` is of one of the kinds, which are fvc_flags. */
fv_status net_require(const fvc_net *net, unsigned kinds, fv_error *err);

/* Fills `results`. What follows, until net_end_stage(), counts as post-processing. */
fv_status net_run(fvc_net *net, const fvc_picture *pictures, size_t count, fv_error *err);

/* NULL before the first run. */
const fv_result *net_result(const fvc_net *net, size_t index);

/* Adds the time since the last stage ended, or since net_begin_drawing(). Returns `status`. */
fv_status net_end_stage(fvc_net *net, net_stage stage, fv_status status);

/* Checks the kind, and makes `output` a copy of `input` unless that is NULL. */
fv_status net_begin_drawing(fvc_net *net, unsigned kinds, const fvc_picture *input,
                            const fvc_picture *output, fv_error *err);

/* Makes `font` the one that suits a picture of this width. */
fv_status net_choose_font(fvc_net *net, int width, fv_error *err);

/* Where a coordinate is drawn: truncated, and not so far out that it overflows. */
int pixel_at(float coordinate);

#endif
