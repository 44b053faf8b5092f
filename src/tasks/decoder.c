#include "tasks/decoder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"

static const fv_decoder *const decoders[] = {
    &fv_decoder_classes,      &fv_decoder_actions,   &fv_decoder_ssd,
    &fv_decoder_ssd_priors,   &fv_decoder_detr,      &fv_decoder_detectnet,
    &fv_decoder_detectnet_v2, &fv_decoder_yolov5,    &fv_decoder_yolov8,
    &fv_decoder_yolox,        &fv_decoder_yunet,     &fv_decoder_detection_output,
    &fv_decoder_rows,         &fv_decoder_lists,     &fv_decoder_tf_lists,
    &fv_decoder_text,         &fv_decoder_scores,    &fv_decoder_class_ids,
    &fv_decoder_depth,        &fv_decoder_matte,     &fv_decoder_posenet,
    &fv_decoder_paf,          &fv_decoder_yolo_pose,
};

const fv_decoder *fv_decoder_find(const char *name)
{
    for (size_t i = 0; i < FV_COUNT(decoders); i++)
        if (strcasecmp(decoders[i]->name, name) == 0)
            return decoders[i];
    return NULL;
}

FV_PRINTF(2, 3) static void add(fv_error *err, const char *format, ...)
{
    if (!err)
        return;
    const size_t used = strlen(err->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message + used, sizeof err->message - used, format, arguments);
    va_end(arguments);
}

static void add_outputs(fv_error *err, const fv_outputs *outputs)
{
    add(err, "\nFor a %dx%d input the outputs are:", outputs->width, outputs->height);
    for (int i = 0; i < fv_min(outputs->count, FV_MAX_ROLES); i++) {
        const fv_tensor *tensor = &outputs->at[i].tensor;
        add(err, "\n  %.40s  %s  %s", outputs->at[i].name, fv_dtype_name(tensor->dtype),
            fv_shape_text(&tensor->shape));
    }
}

static bool serves(const fv_decoder *decoder, fv_task_kind kind)
{
    /* The input tells an action model from a classifier, so the caller has settled that. */
    return kind == FV_TASK_AUTO ? decoder->kind != FV_TASK_ACTION : decoder->kind == kind;
}

static fv_certainty certainty(const fv_decoder *decoder, const fv_outputs *outputs,
                              fv_task_kind kind)
{
    fv_match match = {0};
    return serves(decoder, kind) ? decoder->match(outputs, &match) : FV_NO_FIT;
}

static void add_decoder(fv_error *err, const fv_decoder *decoder)
{
    add(err, "\n  fovea %s --decoder %-17s%s", fv_task_names[decoder->kind], decoder->name,
        decoder->expects);
}

/* Lists the decoders of `kind` that fit at least this well, and says whether there are any. */
static bool add_fitting(fv_error *err, const char *lead, const fv_outputs *outputs,
                        fv_task_kind kind, fv_certainty least)
{
    bool any = false;
    for (size_t i = 0; i < FV_COUNT(decoders); i++) {
        if (serves(decoders[i], kind) && certainty(decoders[i], outputs, kind) >= least) {
            add(err, "%s", any ? "" : lead);
            add_decoder(err, decoders[i]);
            any = true;
        }
    }
    return any;
}

static fv_status refuse_all(const fv_outputs *outputs, fv_task_kind kind, fv_error *err)
{
    fv_error_set(err, FV_ERR_SHAPE, "the outputs fit no decoder%s%s.", kind ? " of " : "",
                 kind ? fv_task_names[kind] : "");
    add_outputs(err, outputs);
    const bool suit_another =
        add_fitting(err, "\nThey suit another task:", outputs, FV_TASK_AUTO, FV_POSSIBLE);
    if (!add_fitting(err, "\nThese would take them:", outputs, kind, FV_IF_NAMED) &&
        !suit_another && kind)
        add_fitting(err, "\nChoose other tensors with --output-tensor, to suit one of:", outputs,
                    kind, FV_NO_FIT);
    return FV_ERR_SHAPE;
}

fv_status fv_decoder_refuse_name(const char *name, fv_task_kind kind, fv_error *err)
{
    fv_error_set(err, FV_ERR_ARGUMENT, "there is no decoder '%.40s' for %s; there are:", name,
                 kind ? fv_task_names[kind] : "any task");
    for (size_t i = 0; i < FV_COUNT(decoders); i++)
        if (serves(decoders[i], kind))
            add(err, " %s", decoders[i]->name);
    return FV_ERR_ARGUMENT;
}

fv_status fv_decoder_choose(const fv_outputs *outputs, fv_task_kind kind, const fv_decoder **out,
                            fv_error *err)
{
    const char *name = outputs->description->decoder;
    if (name) {
        *out = fv_decoder_find(name);
        return *out && serves(*out, kind) ? FV_OK : fv_decoder_refuse_name(name, kind, err);
    }

    fv_certainty best = FV_POSSIBLE;
    int count = 0;
    for (size_t i = 0; i < FV_COUNT(decoders); i++) {
        const fv_certainty fit = certainty(decoders[i], outputs, kind);
        if (fit >= best) {
            count = fit == best ? count + 1 : 1;
            best = fit;
            *out = decoders[i];
        }
    }
    if (count < 2)
        return count ? FV_OK : refuse_all(outputs, kind, err);

    *out = NULL;
    fv_error_set(err, FV_ERR_SHAPE, "the outputs fit %d decoders.", count);
    add_outputs(err, outputs);
    add_fitting(err, "\nChoose one:", outputs, kind, best);
    return FV_ERR_SHAPE;
}

fv_status fv_decoder_match(const fv_decoder *decoder, const fv_outputs *outputs, fv_match *match,
                           fv_error *err)
{
    *match = (fv_match){0};
    if (decoder->match(outputs, match) != FV_NO_FIT)
        return FV_OK;
    fv_error_set(err, FV_ERR_SHAPE, "the decoder %s needs %s.", decoder->name, decoder->expects);
    add_outputs(err, outputs);
    add_fitting(err, "\nThese would take them:", outputs, decoder->kind, FV_IF_NAMED);
    return FV_ERR_SHAPE;
}
