/* YOLOX: a row for each cell of each stride, with its box relative to the cell. */
#include "tasks/decoders/yolo.h"

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    if (!fv_yolo_table(outputs, false, 5, match) ||
        !fv_pyramid_top(outputs, fv_dim(outputs->at, 1)))
        return FV_NO_FIT;
    match->classes = fv_dim(outputs->at, 2) - 5;
    return outputs->at->origin == FV_ORIGIN_SCALED ? FV_IF_NAMED : FV_LIKELY;
}

static void make_anchors(const fv_batch *batch, float (*anchors)[4])
{
    const int top = fv_pyramid_top(&batch->outputs, fv_dim(batch->match.roles[0], 1));
    for (int stride = 8; stride <= top; stride *= 2)
        anchors += fv_grid_anchors(&batch->outputs, stride, anchors);
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    fv_collect_job head = fv_yolo_head(batch, false, true);
    head.box_kind = FV_BOX_CENTRE_EXP;
    return fv_batch_detect(batch, &(fv_detector){&head, 1, make_anchors}, err);
}

const fv_decoder fv_decoder_yolox = {
    .name = "yolox",
    .kind = FV_TASK_DETECT,
    .expects = "[N,R,5+C] for the cells of strides 8, 16 and 32, not decoded",
    .defaults = FV_DEFAULTS(FV_NORMALISE("bgr", "1", "0", "1"), {"resize", "letterbox"},
                            {"pad_value", "114"}, {"threshold", "0.3"}),
    .default_side = FV_YOLO_SIDE,
    .match = match,
    .decode = decode,
};
