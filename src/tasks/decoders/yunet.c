/* YuNet: for each of three strides, tables of class, objectness, box and five landmarks. */
#include "tasks/batch.h"

enum {
    CLASS,
    OBJECTNESS,
    BOX,
    LANDMARKS,
    TABLES,
};

enum {
    LEVELS = 3,
    FIRST_STRIDE = 8,
    POINTS = 5,
};

/* The score is the product of the two tables of one column, so which is which does not matter. */
static int role_of(const fv_outputs *outputs, const fv_output *output, const fv_match *match)
{
    static const int columns[TABLES] = {1, 1, 4, 2 * POINTS};
    for (int role = 0; role < LEVELS * TABLES; role++)
        if (!match->roles[role] && fv_dim(output, 2) == columns[role % TABLES] &&
            fv_dim(output, 1) == fv_cell_count(outputs, FIRST_STRIDE << role / TABLES))
            return role;
    return -1;
}

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    if (outputs->count != LEVELS * TABLES)
        return FV_NO_FIT;
    for (int i = 0; i < outputs->count; i++) {
        const int role = role_of(outputs, &outputs->at[i], match);
        if (role < 0 || !fv_is_table(outputs, &outputs->at[i]))
            return FV_NO_FIT;
        match->roles[role] = &outputs->at[i];
    }
    match->classes = 1;
    match->keypoints = POINTS;
    return FV_LIKELY;
}

static void make_anchors(const fv_batch *batch, float (*anchors)[4])
{
    for (int level = 0; level < LEVELS; level++)
        anchors += fv_grid_anchors(&batch->outputs, FIRST_STRIDE << level, anchors);
}

static void place_landmarks(const fv_batch *batch, const float *extras, const float *anchor,
                            fv_keypoint *keypoints)
{
    (void)batch;
    for (int i = 0; i < POINTS; i++) {
        keypoints[i].x = anchor[0] + extras[2 * i] * anchor[2];
        keypoints[i].y = anchor[1] + extras[2 * i + 1] * anchor[3];
    }
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    fv_collect_job heads[LEVELS];
    for (int level = 0; level < LEVELS; level++) {
        const fv_output *const *tables = batch->match.roles + level * TABLES;
        heads[level] = (fv_collect_job){
            .rows = fv_dim(tables[CLASS], 1),
            .scores = fv_table_columns(tables[CLASS], 0, false),
            .columns = 1,
            .end_class = 1,
            .objectness = fv_table_columns(tables[OBJECTNESS], 0, false),
            .square_root = true,
            .boxes = fv_table_columns(tables[BOX], 0, false),
            .box_kind = FV_BOX_CENTRE_EXP,
            .gain = {1, 1, 1, 1},
            .extras = fv_table_columns(tables[LANDMARKS], 0, false),
        };
    }
    const fv_detector detector = {heads, LEVELS, make_anchors, 2 * POINTS, place_landmarks};
    return fv_batch_detect(batch, &detector, err);
}

const fv_decoder fv_decoder_yunet = {
    .name = "yunet",
    .kind = FV_TASK_DETECT,
    .expects = "[N,R,1] twice, [N,R,4] and [N,R,10] for each of strides 8, 16 and 32",
    .defaults = FV_DEFAULTS(FV_NORMALISE("bgr", "1", "0", "1"), {"resize", "pad"},
                            {"threshold", "0.6"}, {"nms_iou", "0.3"}),
    .sole_label = "face",
    .match = match,
    .decode = decode,
};
