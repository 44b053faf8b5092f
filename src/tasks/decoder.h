/*
 * A decoder recognises one family of outputs, and turns them into findings. To add one, write a
 * file in decoders/ and list it in decoder.c.
 */
#ifndef FV_TASKS_DECODER_H
#define FV_TASKS_DECODER_H

#include "tasks/outputs.h"

typedef struct fv_batch fv_batch;

/* Of the decoders that fit, the surest is chosen; a tie is for the user to settle. */
typedef enum fv_certainty {
    FV_NO_FIT,
    FV_IF_NAMED,
    FV_POSSIBLE,
    FV_LIKELY,
} fv_certainty;

#define FV_MAX_ROLES 12
#define FV_MASK_CLASSES 256

typedef struct fv_match {
    const fv_output *roles[FV_MAX_ROLES]; /* the outputs, in the decoder's own order */
    int classes;                          /* the labels that it needs; 0 if it cannot know */
    int keypoints;
    const char *activation; /* what its scores seem to need, if that can vary */
    const char *doubt;      /* for the user, if the fit was guessed and may well be wrong */
} fv_match;

typedef struct fv_decoder {
    const char *name;
    fv_task_kind kind;
    const char *expects;        /* the outputs, for messages */
    const fv_setting *defaults; /* how models of this family are usually fed and read */
    int default_side;           /* of an input whose size is free; 0 follows the photo */
    const char *sole_label;     /* what its models of one class find, if that is known */
    bool labels_keypoints;      /* it has no classes, so labels name the keypoints */

    /* `match` starts zeroed. Runs again for each batch, so `decode` may trust what it checks. */
    fv_certainty (*match)(const fv_outputs *outputs, fv_match *match);

    /* Adds findings to the batch's results in any order, in pixels of the network's input. */
    fv_status (*decode)(fv_batch *batch, fv_error *err);
} fv_decoder;

/* Whether its findings are objects, with places in the image. */
static inline bool fv_finds_objects(const fv_decoder *decoder)
{
    return decoder->kind == FV_TASK_DETECT || decoder->kind == FV_TASK_POSE;
}

/* Whether they are classes of the whole image or clip. */
static inline bool fv_classifies(const fv_decoder *decoder)
{
    return decoder->kind == FV_TASK_CLASSIFY || decoder->kind == FV_TASK_ACTION;
}

#define FV_DEFAULTS(...) ((const fv_setting[]){__VA_ARGS__, {0}})

#define FV_NORMALISE(order, scale, mean, std)                   \
    {"channel_order", order}, {"scale", scale}, {"mean", mean}, \
    {                                                           \
        "std", std                                              \
    }

#define FV_NORMALISE_IMAGENET FV_NORMALISE("rgb", "1/255", "0.485,0.456,0.406", "0.229,0.224,0.225")

extern const fv_decoder fv_decoder_classes, fv_decoder_actions;
extern const fv_decoder fv_decoder_ssd, fv_decoder_ssd_priors, fv_decoder_detr;
extern const fv_decoder fv_decoder_detectnet, fv_decoder_detectnet_v2;
extern const fv_decoder fv_decoder_yolov5, fv_decoder_yolov8, fv_decoder_yolox, fv_decoder_yunet;
extern const fv_decoder fv_decoder_detection_output, fv_decoder_rows;
extern const fv_decoder fv_decoder_lists, fv_decoder_tf_lists, fv_decoder_text;
extern const fv_decoder fv_decoder_scores, fv_decoder_class_ids;
extern const fv_decoder fv_decoder_depth, fv_decoder_matte;
extern const fv_decoder fv_decoder_posenet, fv_decoder_paf, fv_decoder_yolo_pose;

/* NULL if there is none of that name. */
const fv_decoder *fv_decoder_find(const char *name);

/* Fails, and lists the names that there are for `kind`. */
fv_status fv_decoder_refuse_name(const char *name, fv_task_kind kind, fv_error *err);

/*
 * The decoder that the description names, or else the one of `kind` that fits best.
 * A failure lists the outputs and what to pass.
 */
fv_status fv_decoder_choose(const fv_outputs *outputs, fv_task_kind kind, const fv_decoder **out,
                            fv_error *err);

/* Fails unless the outputs fit. */
fv_status fv_decoder_match(const fv_decoder *decoder, const fv_outputs *outputs, fv_match *match,
                           fv_error *err);

#endif
