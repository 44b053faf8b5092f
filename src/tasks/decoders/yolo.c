#include "tasks/decoders/yolo.h"

bool fv_yolo_table(const fv_outputs *outputs, bool transposed, int least, fv_match *match)
{
    for (int i = 1; i < outputs->count; i++)
        if (fv_rank(&outputs->at[i]) < 4)
            return false;
    match->roles[0] = outputs->at;
    return outputs->count > 0 && fv_is_table(outputs, outputs->at) &&
           fv_dim(outputs->at, transposed ? 1 : 2) > least;
}

int fv_yolo_mask_columns(const fv_outputs *outputs)
{
    return outputs->count == 2 && fv_rank(&outputs->at[1]) == 4 ? fv_dim(&outputs->at[1], 1) : 0;
}

fv_collect_job fv_yolo_head(const fv_batch *batch, bool transposed, bool has_objectness)
{
    const fv_output *table = batch->match.roles[0];
    return (fv_collect_job){
        .rows = fv_dim(table, transposed ? 2 : 1),
        .scores = fv_table_columns(table, 4 + has_objectness, transposed),
        .columns = batch->match.classes,
        .end_class = batch->match.classes,
        .score_kind = fv_batch_score_kind(batch),
        .objectness = has_objectness ? fv_table_columns(table, 4, transposed) : (fv_rows){0},
        .boxes = fv_table_columns(table, 0, transposed),
        .box_kind = FV_BOX_CENTRE,
        .gain = {1, 1, 1, 1},
    };
}
