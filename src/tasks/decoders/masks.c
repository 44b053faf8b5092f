/* Segmentation: the first output is a map of scores, or of class ids. */
#include "tasks/batch.h"

static fv_certainty match_scores(const fv_outputs *outputs, fv_match *match)
{
    const fv_output *map = match->roles[0] = outputs->at;
    const fv_grid grid = outputs->count ? fv_output_grid(outputs, map, 0) : (fv_grid){0};
    if (!grid.channels || grid.channels > FV_MASK_CLASSES)
        return FV_NO_FIT;
    match->classes = grid.channels > 1 ? grid.channels : 2;
    if (grid.channels == 1)
        match->activation = map->origin == FV_ORIGIN_LINEAR ? "sigmoid" : "none";
    return fv_spans_input(outputs, map) ? FV_POSSIBLE : FV_IF_NAMED;
}

static fv_status resample(fv_batch *batch, fv_resample_job job, fv_error *err)
{
    job.dtype = FV_U8;
    for (int image = 0; image < batch->count; image++)
        if (!fv_result_expect_shares(batch->results[image]))
            return fv_out_of_memory(err);
    return fv_batch_resample(batch, job, err);
}

static fv_status decode_scores(fv_batch *batch, fv_error *err)
{
    const fv_description *description = batch->description;
    if (fv_output_grid(&batch->outputs, batch->match.roles[0], 0).channels > 1)
        return resample(batch, (fv_resample_job){.ignore = description->ignored_class}, err);

    /* One map is a probability or its logit. Squashed, either rounds to 0 or 1 at the threshold. */
    const float threshold = (float)description->threshold;
    const bool is_logit = description->activation == FV_ACTIVATION_SIGMOID;
    const float edge = is_logit ? threshold : fv_sigmoid(threshold);
    const fv_resample_job job = {
        .mode = FV_RESAMPLE_VALUE, .sigmoid = true, .gain = 0.5f, .bias = 0.5f - edge / 2};
    return resample(batch, job, err);
}

const fv_decoder fv_decoder_scores = {
    .name = "scores",
    .kind = FV_TASK_SEGMENT,
    .expects = "scores [N,C,H,W] or [N,H,W,C], for up to 256 classes",
    .match = match_scores,
    .decode = decode_scores,
};

static fv_certainty match_ids(const fv_outputs *outputs, fv_match *match)
{
    const fv_output *map = match->roles[0] = outputs->at;
    if (!outputs->count || fv_output_grid(outputs, map, 0).channels != 1)
        return FV_NO_FIT;
    return map->is_integer && fv_spans_input(outputs, map) ? FV_LIKELY : FV_IF_NAMED;
}

static fv_status decode_ids(fv_batch *batch, fv_error *err)
{
    const fv_resample_job job = {.mode = FV_RESAMPLE_VALUE, .nearest = true, .gain = 1};
    return resample(batch, job, err);
}

const fv_decoder fv_decoder_class_ids = {
    .name = "class-ids",
    .kind = FV_TASK_SEGMENT,
    .expects = "class ids [N,H,W] or [N,1,H,W]",
    .match = match_ids,
    .decode = decode_ids,
};
