/*
 * The networks of jetson-inference, with its maths; docs/jetson-inference.md has their flags.
 *
 * The headers of this folder, and libfovea-compat, are private to the drop-in programs, C++ headers
 * and Python modules; other code uses fovea/fovea.h. What the C++ headers use is compiled into
 * users' programs, so it stays; the rest may change in any release. `err` is never NULL.
 */
#ifndef FOVEA_COMPAT_NET_H
#define FOVEA_COMPAT_NET_H

#include "fovea/compat/args.h"
#include "fovea/compat/picture.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * One thread at a time may use it. Text and arrays that it hands out are its own: names last as
 * long as it does, and results until it next runs. A call meant for another kind fails.
 *
 * It sees pictures in 8 bits. What it draws on may be the input itself.
 */
typedef struct fvc_net fvc_net;

typedef enum fvc_net_kind {
    FVC_IMAGENET = 0,
    FVC_DETECTNET = 1,
    FVC_SEGNET = 2,
    FVC_POSENET = 3,
    FVC_DEPTHNET = 4,
    FVC_BACKGROUNDNET = 5,
    FVC_ACTIONNET = 6
} fvc_net_kind;

/**
 * Loads the network that the flags name, or with NULL the kind's default, and logs where it runs.
 * From here on Fovea's own messages go to fvc_log(). `args` is borrowed for this call only.
 * The caller frees `*out` with fvc_net_destroy().
 */
FV_API fv_status fvc_net_create(fvc_net_kind kind, const fvc_args *args, fvc_net **out,
                                fv_error *err);

/** NULL is allowed. */
FV_API void fvc_net_destroy(fvc_net *net);

typedef struct fvc_net_info {
    const char *name;                       /**< the model's file name */
    const char *model_path, *prototxt_path; /**< the second is "" if there is none */
    const char *model_type;                 /**< "caffe", "ONNX", "UFF" or "engine" */
    const char *device;                     /**< "cpu" or "cuda:N" */
    const char *precision;                  /**< "FP32", "FP16" or "INT8" */
    const char *category;                   /**< what a poseNet finds, such as "person" */
    int class_count;                        /**< a poseNet's classes are its keypoints */
    int grid_width, grid_height; /**< of a map; 0 before a run, if the size follows the image */
    float network_ms;            /**< of the last run */
} fvc_net_info;

/** Lives as long as `net`, and stays current. */
FV_API const fvc_net_info *fvc_net_get_info(const fvc_net *net);

typedef struct fvc_class {
    const char *label, *synset;
    fvc_color color;
    bool has_own_alpha; /**< the colour file gave one other than 255 */
} fvc_class;

/** NULL if `index` is out of range. The caller may change the colour. */
FV_API fvc_class *fvc_net_class(fvc_net *net, int index);

/**
 * Settings have the names of their flags: threshold, smoothing, skip-frames, clustering, alpha,
 * line-width, tracking, tracker-min-frames, tracker-drop-frames, tracker-overlap, keypoint-scale,
 * link-scale and profile. A switch is 0 or 1. Setting alpha changes each class's colour, but not
 * that of a segNet's class with its own. It fails for a value out of range.
 */
FV_API fv_status fvc_net_set(fvc_net *net, const char *name, double value, fv_error *err);

/** NaN if there is no such setting. */
FV_API double fvc_net_get(const fvc_net *net, const char *name);

/** Logs the timing report of the last frame. */
FV_API void fvc_net_print_times(const fvc_net *net);

typedef struct fvc_prediction {
    int class_id;
    float confidence;
} fvc_prediction;

/** imageNet, actionNet: the classes that reach the threshold, best first; `top`, or all if 0. */
FV_API fv_status fvc_classify(fvc_net *net, const fvc_picture *image, int top,
                              const fvc_prediction **out, size_t *count, fv_error *err);

typedef struct fvc_detection {
    int class_id;
    float confidence;
    int track_id;     /**< -1 if it has none */
    int track_status; /**< -1 dropped, 0 starting, 1 active; -1 too without tracking */
    int track_frames, track_lost;
    float left, top, right, bottom;
} fvc_detection;

/**
 * detectNet: runs `image_count` images as one batch; to the tracker they are frames in turn.
 * `*out` has the detections of one image after another, and `counts` gets how many each has.
 */
FV_API fv_status fvc_detect(fvc_net *net, const fvc_picture *images, size_t image_count,
                            const fvc_detection **out, size_t *counts, fv_error *err);

/** What to draw, joined with |. */
typedef enum fvc_overlay_flags {
    FVC_OVERLAY_BOX = 1 << 0,
    FVC_OVERLAY_LABEL = 1 << 1,
    FVC_OVERLAY_CONFIDENCE = 1 << 2,
    FVC_OVERLAY_TRACKING = 1 << 3,
    FVC_OVERLAY_LINES = 1 << 4,
    FVC_OVERLAY_LINKS = 1 << 5,
    FVC_OVERLAY_KEYPOINTS = 1 << 6,
    FVC_OVERLAY_POSE_BOX = 1 << 7
} fvc_overlay_flags;

/** Reads a list such as "box,labels,conf". NULL is "default", and unknown words are dropped. */
FV_API unsigned fvc_overlay_named(const char *words);

/** Whether a list that is split by , or | has `word`, in either case. */
FV_API bool fvc_list_has(const char *words, const char *word);

/** `output` becomes a copy of `input`, which has its size and format, with the detections drawn. */
FV_API fv_status fvc_draw_detections(fvc_net *net, const fvc_picture *input,
                                     const fvc_picture *output, const fvc_detection *detections,
                                     size_t count, unsigned overlay, fv_error *err);

/** segNet: picks a class for each cell of the grid. `ignore` is a label to leave out, or NULL. */
FV_API fv_status fvc_segment(fvc_net *net, const fvc_picture *image, const char *ignore,
                             fv_error *err);

/** Fills `output`, at its own size, with the last run's colours; or class ids if it is gray8. */
FV_API fv_status fvc_draw_mask(fvc_net *net, const fvc_picture *output, fvc_filter filter,
                               fv_error *err);

/** Likewise with those colours over `input`, which has the format of `output` and any size. */
FV_API fv_status fvc_draw_overlay(fvc_net *net, const fvc_picture *input, const fvc_picture *output,
                                  fvc_filter filter, fv_error *err);

/** Saves a picture of each class's colour and label. */
FV_API fv_status fvc_save_legend(fvc_net *net, const char *path, fv_error *err);

typedef struct fvc_keypoint {
    int id;
    float x, y;
} fvc_keypoint;

typedef struct fvc_pose {
    int id;
    float left, top, right, bottom;
    int keypoint_count, link_count;
    const fvc_keypoint *keypoints;
    const int (*links)[2]; /**< places in `keypoints`, the smaller first */
} fvc_pose;

FV_API fv_status fvc_find_poses(fvc_net *net, const fvc_picture *image, const fvc_pose **out,
                                size_t *count, fv_error *err);

/** As fvc_draw_detections(). */
FV_API fv_status fvc_draw_poses(fvc_net *net, const fvc_picture *input, const fvc_picture *output,
                                const fvc_pose *poses, size_t count, unsigned overlay,
                                fv_error *err);

/** depthNet, backgroundNet: computes the field of depths or of foreground weights. */
FV_API fv_status fvc_find_field(fvc_net *net, const fvc_picture *image, fv_error *err);

/**
 * That field as gray32f, zeros before a run. It stays at one address while its size does, which
 * is for good unless the model leaves its size free.
 */
FV_API const fvc_picture *fvc_net_field(const fvc_net *net);

/** Fills `output`, at its own size, with the last depths. An unknown `colormap` is "viridis". */
FV_API fv_status fvc_draw_depth(fvc_net *net, const fvc_picture *output, const char *colormap,
                                fvc_filter filter, fv_error *err);

/** `output` becomes `input`, which has its size and format, times the last foreground weights. */
FV_API fv_status fvc_draw_foreground(fvc_net *net, const fvc_picture *input,
                                     const fvc_picture *output, fvc_filter filter, bool mask_alpha,
                                     fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
