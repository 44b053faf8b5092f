/* Boxes, scores and classes as separate lists after NMS, and perhaps the count of those in use. */
#include "tasks/decoders/yolo.h"

enum {
    BOXES,
    SCORES,
    CLASSES,
    USED,
};

static bool is_count(const fv_outputs *outputs, const fv_output *output)
{
    return outputs->count == 4 &&
           (fv_is_named(output, "num") || fv_is_named(output, "count") ||
            (fv_rank(output) <= 2 &&
             fv_dim(output, -1) == (fv_rank(output) == 1 ? outputs->images : 1)));
}

static bool is_classes(const fv_output *output)
{
    return output->is_integer || fv_is_named(output, "class") || fv_is_named(output, "label");
}

static bool match_roles(const fv_outputs *outputs, fv_match *match)
{
    if (outputs->count != 3 && outputs->count != 4)
        return false;
    int rank = 0;
    for (int i = 0; i < outputs->count; i++)
        rank = fv_rank(&outputs->at[i]) > rank ? fv_rank(&outputs->at[i]) : rank;

    for (int i = 0; i < outputs->count; i++) {
        const fv_output *output = &outputs->at[i];
        const int role = fv_rank(output) == rank && fv_dim(output, -1) == 4 ? BOXES
                         : !match->roles[USED] && is_count(outputs, output) ? USED
                         : is_classes(output)                               ? CLASSES
                                                                            : SCORES;
        if (match->roles[role])
            return false;
        match->roles[role] = output;
    }
    const fv_output *const *roles = match->roles;
    if (!roles[BOXES] || !roles[SCORES] || !roles[CLASSES] || (rank != 2 && rank != 3))
        return false;
    const int rows = fv_dim(roles[BOXES], -2);
    return fv_dim(roles[SCORES], rank - 2) == rows && fv_dim(roles[CLASSES], rank - 2) == rows;
}

/* TensorFlow gives its classes as real numbers, and the others as integers. */
static fv_certainty match_pixels(const fv_outputs *outputs, fv_match *match)
{
    if (!match_roles(outputs, match))
        return FV_NO_FIT;
    return match->roles[CLASSES]->is_integer ? FV_LIKELY : FV_IF_NAMED;
}

static fv_certainty match_tensorflow(const fv_outputs *outputs, fv_match *match)
{
    return match_roles(outputs, match) ? FV_POSSIBLE : FV_NO_FIT;
}

static fv_status decode_lists(fv_batch *batch, bool is_tensorflow, fv_error *err)
{
    fv_output lists[USED + 1] = {{0}};
    for (int role = BOXES; role <= USED && batch->match.roles[role]; role++)
        FV_TRY(fv_batch_download(batch, role, &lists[role], err));
    const int64_t rows = fv_dim(&lists[BOXES], -2), total = rows * batch->outputs.images;
    const float *boxes = lists[BOXES].tensor.data, *used = lists[USED].tensor.data;
    const float *scores = lists[SCORES].tensor.data, *classes = lists[CLASSES].tensor.data;
    for (int role = BOXES; role <= (used ? USED : CLASSES); role++) {
        const int64_t needed = role == USED    ? batch->outputs.images
                               : role == BOXES ? 4 * total
                                               : total;
        if (fv_shape_count(&lists[role].tensor.shape) != needed)
            return fv_fail(err, FV_ERR_SHAPE, "the output %s is %s, which does not suit the boxes",
                           lists[role].name, fv_shape_text(&lists[role].tensor.shape));
    }

    const float width = (float)batch->outputs.width, height = (float)batch->outputs.height;
    for (int image = 0; image < batch->count; image++) {
        for (int64_t i = 0; i < rows && (!used || (float)i < used[image]); i++) {
            const int64_t at = image * rows + i;
            const float *b = boxes + 4 * at;
            const float turned[4] = {b[1] * width, b[0] * height, b[3] * width, b[2] * height};
            FV_TRY(fv_batch_add_box(batch, image, classes[at], scores[at],
                                    is_tensorflow ? turned : b, err));
        }
    }
    return FV_OK;
}

static fv_status decode_pixels(fv_batch *batch, fv_error *err)
{
    return decode_lists(batch, false, err);
}

static fv_status decode_tensorflow(fv_batch *batch, fv_error *err)
{
    return decode_lists(batch, true, err);
}

const fv_decoder fv_decoder_lists = {
    .name = "lists",
    .kind = FV_TASK_DETECT,
    .expects = "corners [N,R,4] in pixels, scores [N,R], classes [N,R], perhaps a count",
    .defaults = FV_DEFAULTS(FV_YOLO_DEFAULTS),
    .default_side = FV_YOLO_SIDE,
    .match = match_pixels,
    .decode = decode_pixels,
};

const fv_decoder fv_decoder_tf_lists = {
    .name = "tf-lists",
    .kind = FV_TASK_DETECT,
    .expects = "as for lists, with top, left, bottom and right as fractions",
    .match = match_tensorflow,
    .decode = decode_tensorflow,
};
