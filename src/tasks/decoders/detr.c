/* DETR: a row for each query, and no NMS. Under a softmax the last column means "nothing". */
#include "tasks/decoders/pair.h"

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    if (!fv_match_pair(outputs, match))
        return FV_NO_FIT;
    match->classes -= outputs->description->activation != FV_ACTIVATION_SIGMOID;
    if (match->classes < 1)
        return FV_NO_FIT;
    const fv_output *boxes = match->roles[FV_BOXES];
    const bool is_typical = boxes->origin == FV_ORIGIN_PROBABILITY &&
                            match->roles[FV_SCORES]->origin == FV_ORIGIN_LINEAR;
    return is_typical || fv_is_named(boxes, "pred_boxes") ? FV_LIKELY : FV_IF_NAMED;
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    fv_batch_use_fractions(batch);
    const fv_collect_job head = fv_pair_head(batch, FV_BOX_CENTRE);
    return fv_batch_detect(batch, &(fv_detector){&head, 1}, err);
}

const fv_decoder fv_decoder_detr = {
    .name = "detr",
    .kind = FV_TASK_DETECT,
    .expects = "logits [N,Q,C+1] and centres with sizes [N,Q,4] as fractions",
    .defaults = FV_DEFAULTS(FV_NORMALISE_IMAGENET, {"activation", "softmax"}, {"nms_iou", "1"},
                            {"short_side", "800"}, {"multiple", "1"}),
    .match = match,
    .decode = decode,
};
