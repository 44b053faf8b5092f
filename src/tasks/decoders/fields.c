/* Depths and mattes: the first output is one map of real numbers. */
#include "tasks/batch.h"

static fv_certainty match_depth(const fv_outputs *outputs, fv_match *match)
{
    const fv_output *map = match->roles[0] = outputs->at;
    if (!outputs->count || map->is_integer || fv_output_grid(outputs, map, 0).channels != 1)
        return FV_NO_FIT;
    return fv_spans_input(outputs, map) ? FV_POSSIBLE : FV_IF_NAMED;
}

static fv_status decode_depth(fv_batch *batch, fv_error *err)
{
    const fv_resample_job job = {.mode = FV_RESAMPLE_VALUE, .gain = 1, .dtype = FV_F32};
    return fv_batch_resample(batch, job, err);
}

const fv_decoder fv_decoder_depth = {
    .name = "depth",
    .kind = FV_TASK_DEPTH,
    .expects = "one map: [N,1,H,W], [N,H,W,1] or [N,H,W]",
    .defaults = FV_DEFAULTS({"short_side", "448"}),
    .match = match_depth,
    .decode = decode_depth,
};

static fv_certainty match_matte(const fv_outputs *outputs, fv_match *match)
{
    const fv_certainty fit = match_depth(outputs, match);
    if (fit)
        match->activation = match->roles[0]->origin == FV_ORIGIN_LINEAR ? "sigmoid" : "none";
    return fit;
}

static fv_status decode_matte(fv_batch *batch, fv_error *err)
{
    const fv_resample_job job = {
        .mode = FV_RESAMPLE_VALUE,
        .sigmoid = batch->description->activation == FV_ACTIVATION_SIGMOID,
        .gain = batch->description->raw ? 1 : 255,
        .dtype = batch->description->raw ? FV_F32 : FV_U8,
    };
    return fv_batch_resample(batch, job, err);
}

const fv_decoder fv_decoder_matte = {
    .name = "matte",
    .kind = FV_TASK_MATTE,
    .expects = "one map of the foreground: [N,1,H,W], [N,H,W,1] or [N,H,W]",
    .match = match_matte,
    .decode = decode_matte,
};
