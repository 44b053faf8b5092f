/* A score for each class, of a photo or of a clip. */
#include <string.h>

#include "tasks/history.h"

/* The one axis after the batch that is longer than 1, or 0 if there are more. */
static int class_count(const fv_outputs *outputs, const fv_output *output)
{
    const bool has_batch = fv_rank(output) > 1;
    if (fv_rank(output) < 1 || (has_batch ? fv_dim(output, 0) : 1) != outputs->images)
        return 0;
    int count = 1;
    for (int axis = has_batch; axis < fv_rank(output); axis++) {
        if (fv_dim(output, axis) < 1 || (count > 1 && fv_dim(output, axis) > 1))
            return 0;
        count *= fv_dim(output, axis);
    }
    return count;
}

/* Beside the scores there may be features, or the id of the best class. */
static int merit(const fv_outputs *outputs, const fv_output *output)
{
    const int count = class_count(outputs, output);
    if (!count || (output->is_integer && output->tensor.dtype != FV_U8))
        return 0;
    const bool fits_labels = count == fv_label_count(outputs->description);
    return 1 + 2 * fits_labels + (output->origin == FV_ORIGIN_PROBABILITY);
}

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    int best = 0;
    for (int i = 0; i < outputs->count; i++) {
        if (merit(outputs, &outputs->at[i]) > best) {
            best = merit(outputs, &outputs->at[i]);
            match->roles[0] = &outputs->at[i];
        }
    }
    if (!best)
        return FV_NO_FIT;

    const fv_origin origin = match->roles[0]->origin;
    match->classes = class_count(outputs, match->roles[0]);
    match->activation = origin == FV_ORIGIN_PROBABILITY ? "none"
                        : origin != FV_ORIGIN_LINEAR    ? "auto"
                        : match->classes > 1            ? "softmax"
                                                        : "sigmoid";
    return FV_POSSIBLE;
}

static bool are_fractions(const float *scores, int count)
{
    for (int i = 0; i < count; i++)
        if (scores[i] < 0 || scores[i] > 1)
            return false;
    return true;
}

static void softmax(float *scores, int count)
{
    float highest = scores[0], sum = 0;
    for (int i = 1; i < count; i++)
        highest = fmaxf(highest, scores[i]);
    for (int i = 0; i < count; i++)
        sum += scores[i] = expf(scores[i] - highest);
    for (int i = 0; i < count; i++)
        scores[i] /= sum;
}

static void activate(fv_activation activation, float *scores, int count)
{
    if (activation == FV_ACTIVATION_AUTO && !are_fractions(scores, count))
        activation = count > 1 ? FV_ACTIVATION_SOFTMAX : FV_ACTIVATION_SIGMOID;
    if (activation == FV_ACTIVATION_SOFTMAX)
        softmax(scores, count);
    for (int i = 0; activation == FV_ACTIVATION_SIGMOID && i < count; i++)
        scores[i] = fv_sigmoid(scores[i]);
}

/* The score that a class needs to be among the best `top`; it spares sorting them all. */
static float cut_off(const float *scores, int count, int top, float *best)
{
    for (int i = 0; i < top; i++)
        best[i] = -INFINITY;
    for (int i = 0; i < count; i++) {
        int at = top - 1;
        if (scores[i] <= best[at])
            continue;
        for (; at > 0 && best[at - 1] < scores[i]; at--)
            best[at] = best[at - 1];
        best[at] = scores[i];
    }
    return best[top - 1];
}

static fv_status decode_image(fv_batch *batch, int image, float *scores, fv_error *err)
{
    const fv_description *description = batch->description;
    const int count = batch->match.classes;
    for (int i = 0; batch->match.roles[0]->tensor.dtype == FV_U8 && i < count; i++)
        scores[i] /= 256;
    activate(description->activation, scores, count);
    for (int i = 0; i < count; i++)
        if (!isfinite(scores[i]))
            return fv_fail(err, FV_ERR_OVERFLOW, "the network's score for class %d is %f", i,
                           scores[i]);
    if (description->smoothing && batch->histories && batch->histories[image])
        FV_TRY(fv_history_smooth(batch->histories[image], scores, count, err));

    float least = description->threshold ? (float)description->threshold : -INFINITY, best[16];
    if (description->top && description->top <= (int)(sizeof best / sizeof *best))
        least = fmaxf(least, cut_off(scores, count, description->top, best));
    for (int i = 0; i < count; i++)
        if ((scores[i] >= least || description->raw) &&
            !fv_result_add(batch->results[image], i, scores[i]))
            return fv_out_of_memory(err);
    return FV_OK;
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    const size_t count = (size_t)batch->match.classes;
    fv_output output;
    FV_TRY(fv_batch_download(batch, 0, &output, err));
    float *scores = FV_ARENA_NEW(&batch->arena, float, count);
    if (!scores)
        return fv_out_of_memory(err);
    for (int image = 0; image < batch->count; image++) {
        memcpy(scores, (float *)output.tensor.data + (size_t)image * count, count * sizeof *scores);
        FV_TRY(decode_image(batch, image, scores, err));
    }
    return FV_OK;
}

const fv_decoder fv_decoder_classes = {
    .name = "classes",
    .kind = FV_TASK_CLASSIFY,
    .expects = "scores [N,C]",
    .default_side = 224,
    .match = match,
    .decode = decode,
};

/* The mean and deviation of Kinetics, as torchvision's video models take it. */
const fv_decoder fv_decoder_actions = {
    .name = "actions",
    .kind = FV_TASK_ACTION,
    .expects = "scores [N,C]",
    .defaults = FV_DEFAULTS(
        FV_NORMALISE("rgb", "1/255", "0.43216,0.394666,0.37645", "0.22803,0.22145,0.216989")),
    .default_side = 112,
    .match = match,
    .decode = decode,
};
