/* SSD: a row for each prior box. Class 0 is the background, unless it is the only one. */
#include <string.h>

#include "tasks/decoders/pair.h"

#define SSD_NORMALISATION FV_NORMALISE("rgb", "1", "127", "128")
#define ULTRAFACE_PRIORS "[[8,10,16,24],[16,32,48],[32,64,96],[64,128,192,256]]"

static bool match_ssd(const fv_outputs *outputs, fv_match *match)
{
    if (!fv_match_pair(outputs, match))
        return false;
    const bool is_raw = match->roles[FV_SCORES]->origin == FV_ORIGIN_LINEAR;
    match->activation = !is_raw ? "none" : match->classes > 1 ? "softmax" : "sigmoid";
    return true;
}

static fv_certainty match_decoded(const fv_outputs *outputs, fv_match *match)
{
    if (!match_ssd(outputs, match))
        return FV_NO_FIT;
    if (match->roles[FV_BOXES]->origin == FV_ORIGIN_LINEAR)
        match->doubt = "the boxes come straight from a layer, so they may be offsets that need "
                       "--priors; if they are corners, --decoder ssd says so";
    return FV_POSSIBLE;
}

static fv_status decode_decoded(fv_batch *batch, fv_error *err)
{
    fv_batch_use_fractions(batch);
    fv_collect_job head = fv_pair_head(batch, FV_BOX_CORNERS);
    head.first_class = head.columns > 1;
    return fv_batch_detect(batch, &(fv_detector){&head, 1}, err);
}

const fv_decoder fv_decoder_ssd = {
    .name = "ssd",
    .kind = FV_TASK_DETECT,
    .expects = "scores [N,R,C] and corners [N,R,4] as fractions",
    .defaults = FV_DEFAULTS(SSD_NORMALISATION),
    .default_side = 300,
    .match = match_decoded,
    .decode = decode_decoded,
};

static int number_at(const json_t *list, size_t index)
{
    return (int)json_number_value(json_array_get(list, index));
}

static int64_t prior_count(const fv_outputs *outputs, const json_t *levels)
{
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const json_t *level = json_array_get(levels, i);
        count +=
            fv_cell_count(outputs, number_at(level, 0)) * (int64_t)(json_array_size(level) - 1);
    }
    return count;
}

static int64_t ultraface_count(const fv_outputs *outputs)
{
    return 3 * fv_cell_count(outputs, 8) + 2 * fv_cell_count(outputs, 16) +
           2 * fv_cell_count(outputs, 32) + 3 * fv_cell_count(outputs, 64);
}

static fv_certainty match_offsets(const fv_outputs *outputs, fv_match *match)
{
    if (!match_ssd(outputs, match))
        return FV_NO_FIT;
    const json_t *described = outputs->description->priors;
    const int64_t count = described ? prior_count(outputs, described) : ultraface_count(outputs);
    if (count != fv_dim(match->roles[FV_BOXES], 1))
        return FV_NO_FIT;
    return described || match->roles[FV_BOXES]->origin == FV_ORIGIN_LINEAR ? FV_LIKELY
                                                                           : FV_IF_NAMED;
}

/* By level, row, column and size; square, but no larger than the input. */
static void make_priors(const fv_batch *batch, float (*anchors)[4])
{
    const json_t *levels = batch->description->priors;
    const int width = batch->outputs.width, height = batch->outputs.height;
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const json_t *level = json_array_get(levels, i);
        const int stride = number_at(level, 0);
        for (int y = 0; y < height; y += stride) {
            for (int x = 0; x < width; x += stride) {
                for (size_t j = 1; j < json_array_size(level); j++) {
                    const float size = (float)number_at(level, j), half = (float)stride / 2;
                    const float prior[4] = {fminf((float)x + half, (float)width),
                                            fminf((float)y + half, (float)height),
                                            fminf(size, (float)width), fminf(size, (float)height)};
                    memcpy(anchors++, prior, sizeof prior);
                }
            }
        }
    }
}

static fv_status decode_offsets(fv_batch *batch, fv_error *err)
{
    static const float variances[4] = {0.1f, 0.1f, 0.2f, 0.2f};
    fv_collect_job head = fv_pair_head(batch, FV_BOX_CENTRE_EXP);
    head.first_class = head.columns > 1;
    memcpy(head.gain, variances, sizeof variances);
    return fv_batch_detect(batch, &(fv_detector){&head, 1, make_priors}, err);
}

const fv_decoder fv_decoder_ssd_priors = {
    .name = "ssd-priors",
    .kind = FV_TASK_DETECT,
    .expects = "scores [N,R,C] and offsets [N,R,4], a row for each of --priors",
    .defaults = FV_DEFAULTS(SSD_NORMALISATION, {"priors", ULTRAFACE_PRIORS}),
    .match = match_offsets,
    .decode = decode_offsets,
};
