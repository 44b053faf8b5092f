/* One short table of objects, from a network that has done its own NMS. The host reads it. */
#include "tasks/decoders/yolo.h"

/* Which column holds what. */
typedef struct row_format {
    int columns;
    int image; /* -1 if each image has a table of its own */
    int class_id, score, box;
} row_format;

static const row_format caffe_row = {7, .image = 0, .class_id = 1, .score = 2, .box = 3};
static const row_format yolov7_row = {7, .image = 0, .box = 1, .class_id = 5, .score = 6};
static const row_format yolov10_row = {6, .image = -1, .box = 0, .score = 4, .class_id = 5};

static fv_status decode_row(fv_batch *batch, const row_format *format, const float *row, int image,
                            fv_error *err)
{
    if (format->image >= 0) {
        /* TensorRT's plugin leaves the column unused when there is one image. */
        const float number = batch->outputs.images > 1 ? row[format->image] : 0;
        if (!(number >= 0 && number < (float)batch->count))
            return FV_OK;
        image = (int)number;
    }
    return fv_batch_add_box(batch, image, row[format->class_id], row[format->score],
                            row + format->box, err);
}

/* Role 1, if there is one, counts the rows in use: of each image's table, or of the only one. */
static fv_status decode_table(fv_batch *batch, const row_format *format, fv_error *err)
{
    fv_output table, used = {0};
    FV_TRY(fv_batch_download(batch, 0, &table, err));
    if (batch->match.roles[1])
        FV_TRY(fv_batch_download(batch, 1, &used, err));

    const int rows = fv_dim(&table, -2);
    const int64_t tables = fv_shape_span(&table.tensor.shape, 0, fv_rank(&table) - 2);
    const float *counts = fv_shape_count(&used.tensor.shape) == tables ? used.tensor.data : NULL;
    for (int t = 0; t < tables && t < batch->count; t++) {
        const float *row = (float *)table.tensor.data + (int64_t)t * rows * format->columns;
        for (int i = 0; i < rows && (!counts || (float)i < counts[t]); i++, row += format->columns)
            FV_TRY(decode_row(batch, format, row, t, err));
    }
    return FV_OK;
}

static fv_certainty match_detection_output(const fv_outputs *outputs, fv_match *match)
{
    if (outputs->count < 1 || outputs->count > 2)
        return FV_NO_FIT;
    const int first = outputs->count == 2 && fv_dim(outputs->at, -1) != caffe_row.columns;
    const fv_output *table = match->roles[0] = &outputs->at[first];
    match->roles[1] = outputs->count == 2 ? &outputs->at[1 - first] : NULL;
    if (fv_rank(table) < 2 || fv_dim(table, -1) != caffe_row.columns)
        return FV_NO_FIT;
    return fv_rank(table) == 4 && fv_dim(table, 1) == 1 ? FV_LIKELY : FV_IF_NAMED;
}

static fv_status decode_detection_output(fv_batch *batch, fv_error *err)
{
    fv_batch_use_fractions(batch);
    return decode_table(batch, &caffe_row, err);
}

const fv_decoder fv_decoder_detection_output = {
    .name = "detection-output",
    .kind = FV_TASK_DETECT,
    .expects = "[N,1,R,7]: image, class, score, corners as fractions",
    .match = match_detection_output,
    .decode = decode_detection_output,
};

static fv_certainty match_rows(const fv_outputs *outputs, fv_match *match)
{
    /* A raw YOLO of one class also has six columns, but thousands of rows. */
    const int most_rows = 1000;
    const fv_output *table = match->roles[0] = outputs->at;
    if (outputs->count != 1)
        return FV_NO_FIT;
    if (fv_rank(table) == 2 && fv_dim(table, 1) == yolov7_row.columns)
        return fv_dim(table, 0) == outputs->images ? FV_POSSIBLE : FV_LIKELY;
    if (fv_rank(table) < 2 || fv_rank(table) > 3 || fv_dim(table, -1) != yolov10_row.columns)
        return FV_NO_FIT;

    const int rows = fv_dim(table, -2);
    const bool is_grid = fv_pyramid_top(outputs, rows) || fv_pyramid_top(outputs, rows / 3);
    if (is_grid || rows > most_rows)
        return FV_IF_NAMED;
    return fv_rank(table) == 2 && rows == outputs->images ? FV_POSSIBLE : FV_LIKELY;
}

static fv_status decode_rows(fv_batch *batch, fv_error *err)
{
    const bool has_image = fv_dim(batch->match.roles[0], -1) == yolov7_row.columns;
    return decode_table(batch, has_image ? &yolov7_row : &yolov10_row, err);
}

const fv_decoder fv_decoder_rows = {
    .name = "rows",
    .kind = FV_TASK_DETECT,
    .expects = "[N,R,6]: corners in pixels, score, class; or YOLOv7's [R,7]",
    .defaults = FV_DEFAULTS(FV_YOLO_DEFAULTS),
    .default_side = FV_YOLO_SIDE,
    .match = match_rows,
    .decode = decode_rows,
};
