/* YOLOv5, v6 and v7: boxes in pixels, an objectness, and a score for each class. */
#include "tasks/decoders/yolo.h"

enum {
    ANCHORS_A_CELL = 3
};

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    const int others = 5 + fv_yolo_mask_columns(outputs);
    if (!fv_yolo_table(outputs, false, others, match))
        return FV_NO_FIT;
    const fv_output *table = match->roles[0];
    const int rows = fv_dim(table, 1);
    match->classes = fv_dim(table, 2) - others;

    /* With a row for each cell, it is YOLOX unless the graph has scaled the boxes. */
    if (fv_pyramid_top(outputs, rows))
        return table->origin == FV_ORIGIN_SCALED ? FV_LIKELY : FV_IF_NAMED;
    if (rows % ANCHORS_A_CELL == 0 && fv_pyramid_top(outputs, rows / ANCHORS_A_CELL))
        return FV_LIKELY;
    return rows > fv_dim(table, 2) ? FV_POSSIBLE : FV_IF_NAMED;
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    const fv_collect_job head = fv_yolo_head(batch, false, true);
    return fv_batch_detect(batch, &(fv_detector){&head, 1}, err);
}

const fv_decoder fv_decoder_yolov5 = {
    .name = "yolov5",
    .kind = FV_TASK_DETECT,
    .expects = "[N,R,5+C]: centre and size in pixels, objectness, classes",
    .defaults = FV_DEFAULTS(FV_YOLO_DEFAULTS),
    .default_side = FV_YOLO_SIDE,
    .match = match,
    .decode = decode,
};
