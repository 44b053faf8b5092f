/* YOLOv8, v9 and 11: a column for each cell, with its box in pixels and no objectness. */
#include "tasks/decoders/yolo.h"

/* Cells are the last axis as exported, but some users turn the table round. */
static bool is_transposed(const fv_outputs *outputs)
{
    return outputs->count > 0 && !fv_pyramid_top(outputs, fv_dim(outputs->at, 1)) &&
           (fv_pyramid_top(outputs, fv_dim(outputs->at, 2)) ||
            fv_dim(outputs->at, 1) < fv_dim(outputs->at, 2));
}

static int column_count(const fv_outputs *outputs)
{
    return fv_dim(outputs->at, is_transposed(outputs) ? 1 : 2);
}

static fv_certainty match_boxes(const fv_outputs *outputs, fv_match *match)
{
    const int others = 4 + fv_yolo_mask_columns(outputs);
    if (!fv_yolo_table(outputs, is_transposed(outputs), others, match))
        return FV_NO_FIT;
    match->classes = column_count(outputs) - others;
    if (!is_transposed(outputs))
        return FV_IF_NAMED;
    return fv_pyramid_top(outputs, fv_dim(outputs->at, 2)) ? FV_LIKELY : FV_POSSIBLE;
}

static fv_status decode_boxes(fv_batch *batch, fv_error *err)
{
    const fv_collect_job head = fv_yolo_head(batch, is_transposed(&batch->outputs), false);
    return fv_batch_detect(batch, &(fv_detector){&head, 1}, err);
}

const fv_decoder fv_decoder_yolov8 = {
    .name = "yolov8",
    .kind = FV_TASK_DETECT,
    .expects = "[N,4+C,R]: centre and size in pixels, classes",
    .defaults = FV_DEFAULTS(FV_YOLO_DEFAULTS),
    .default_side = FV_YOLO_SIDE,
    .match = match_boxes,
    .decode = decode_boxes,
};

/* After the classes come x, y and a score for each keypoint. */
static fv_certainty match_poses(const fv_outputs *outputs, fv_match *match)
{
    if (outputs->count != 1 || !fv_yolo_table(outputs, is_transposed(outputs), 7, match))
        return FV_NO_FIT;
    const int after_box = column_count(outputs) - 4;
    const int labels = fv_label_count(outputs->description);
    const bool are_classes = labels > 0 && labels < after_box && (after_box - labels) % 3 == 0;
    match->classes = are_classes ? labels : 1;
    match->keypoints = (after_box - match->classes) / 3;
    if ((after_box - match->classes) % 3)
        return FV_NO_FIT;
    if (!is_transposed(outputs))
        return FV_IF_NAMED;
    return match->keypoints == 17 ? FV_LIKELY : FV_POSSIBLE;
}

static void place_keypoints(const fv_batch *batch, const float *extras, const float *anchor,
                            fv_keypoint *keypoints)
{
    (void)anchor;
    for (int i = 0; i < batch->match.keypoints; i++, extras += 3)
        keypoints[i] = (fv_keypoint){keypoints[i].name, extras[0], extras[1], extras[2]};
}

static fv_status decode_poses(fv_batch *batch, fv_error *err)
{
    const bool transposed = is_transposed(&batch->outputs);
    fv_collect_job head = fv_yolo_head(batch, transposed, false);
    head.extras = fv_table_columns(batch->match.roles[0], 4 + batch->match.classes, transposed);
    const fv_detector detector = {&head, 1, .extra_count = 3 * batch->match.keypoints,
                                  .keypoints = place_keypoints};
    return fv_batch_detect(batch, &detector, err);
}

const fv_decoder fv_decoder_yolo_pose = {
    .name = "yolo-pose",
    .kind = FV_TASK_POSE,
    .expects = "[N,4+C+3K,R]: centre and size in pixels, classes, keypoints",
    .defaults = FV_DEFAULTS(FV_YOLO_DEFAULTS),
    .default_side = FV_YOLO_SIDE,
    .sole_label = "person",
    .match = match_poses,
    .decode = decode_poses,
};
