#include "tasks/decoders/pair.h"

/* Shapes cannot tell the two apart when there are four classes. */
static bool looks_like_boxes(const fv_output *output)
{
    return fv_is_named(output, "box") && !fv_is_named(output, "conf");
}

bool fv_match_pair(const fv_outputs *outputs, fv_match *match)
{
    if (outputs->count < 2)
        return false;
    const fv_output *first = &outputs->at[0], *second = &outputs->at[1];
    if (!fv_is_table(outputs, first) || !fv_is_table(outputs, second) ||
        fv_dim(first, 1) != fv_dim(second, 1))
        return false;

    const bool boxes_first =
        fv_dim(second, 2) != 4 ||
        (fv_dim(first, 2) == 4 && looks_like_boxes(first) && !looks_like_boxes(second));
    match->roles[FV_SCORES] = boxes_first ? second : first;
    match->roles[FV_BOXES] = boxes_first ? first : second;
    match->classes = fv_dim(match->roles[FV_SCORES], 2);
    return fv_dim(match->roles[FV_BOXES], 2) == 4;
}

fv_collect_job fv_pair_head(const fv_batch *batch, fv_box_kind box_kind)
{
    const fv_output *scores = batch->match.roles[FV_SCORES];
    return (fv_collect_job){
        .rows = fv_dim(scores, 1),
        .scores = fv_table_columns(scores, 0, false),
        .columns = fv_dim(scores, 2),
        .end_class = batch->match.classes,
        .score_kind = fv_batch_score_kind(batch),
        .boxes = fv_table_columns(batch->match.roles[FV_BOXES], 0, false),
        .box_kind = box_kind,
        .gain = {1, 1, 1, 1},
    };
}
