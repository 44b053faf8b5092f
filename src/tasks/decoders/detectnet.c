/* NVIDIA's DetectNets: a map of coverage for each class, and maps of box edges around each cell. */
#include <string.h>

#include "tasks/batch.h"

/* DetectNet_v2 gives distances to the edges in this unit. */
#define BOX_UNIT 35.0f

enum {
    COVERAGE,
    EDGES,
};

/* The number of planes of edges, or 0. */
static int match_maps(const fv_outputs *outputs, fv_match *match)
{
    if (outputs->count != 2)
        return 0;
    for (int first = 0; first < 2; first++) {
        const fv_output *coverage = &outputs->at[first], *edges = &outputs->at[1 - first];
        const fv_grid a = fv_output_grid(outputs, coverage, 0),
                      b = fv_output_grid(outputs, edges, 0);
        /* With four classes and one box a cell, only the order or the graph tells them apart. */
        if (a.channels && a.width == b.width && a.height == b.height && !coverage->is_integer &&
            !edges->is_integer && (b.channels == 4 || b.channels == 4 * a.channels) &&
            !(a.channels == b.channels && edges->origin == FV_ORIGIN_PROBABILITY)) {
            match->roles[COVERAGE] = coverage;
            match->roles[EDGES] = edges;
            match->classes = a.channels;
            return b.channels;
        }
    }
    return 0;
}

/* With one class the shapes are the same, and each tool's names for the outputs decide. */
static fv_certainty match_digits(const fv_outputs *outputs, fv_match *match)
{
    if (match_maps(outputs, match) != 4)
        return FV_NO_FIT;
    return fv_is_named(match->roles[EDGES], "bboxes") ? FV_LIKELY : FV_POSSIBLE;
}

static fv_certainty match_v2(const fv_outputs *outputs, fv_match *match)
{
    const int planes = match_maps(outputs, match);
    if (!planes || planes != 4 * match->classes)
        return FV_NO_FIT;
    return fv_is_named(match->roles[EDGES], "output_bbox") ? FV_LIKELY : FV_POSSIBLE;
}

static fv_rows planes_from(const fv_batch *batch, int role, int first)
{
    const fv_grid grid = fv_output_grid(&batch->outputs, batch->match.roles[role], 0);
    return (fv_rows){
        .data =
            (char *)grid.data + (size_t)(first * grid.channel_stride) * fv_dtype_size(grid.dtype),
        .dtype = grid.dtype,
        .image_stride = (int64_t)grid.channels * grid.height * grid.width,
        .row_stride = grid.column_stride,
        .column_stride = grid.channel_stride,
    };
}

static void make_anchors(const fv_batch *batch, float shift, float unit, float (*anchors)[4])
{
    const fv_grid grid = fv_output_grid(&batch->outputs, batch->match.roles[COVERAGE], 0);
    const int across = batch->outputs.width / grid.width,
              down = batch->outputs.height / grid.height;
    for (int c = 0; c < grid.channels; c++)
        for (int y = 0; y < grid.height; y++)
            for (int x = 0; x < grid.width; x++)
                memcpy(
                    anchors++,
                    (float[]){(float)(x * across) + shift, (float)(y * down) + shift, unit, unit},
                    sizeof *anchors);
}

static void digits_anchors(const fv_batch *batch, float (*anchors)[4])
{
    make_anchors(batch, 0, 1, anchors);
}

static void v2_anchors(const fv_batch *batch, float (*anchors)[4])
{
    make_anchors(batch, 0.5f, BOX_UNIT, anchors);
}

/* A cell may hold an object of every class, so each class is a head. */
static fv_status decode_classes(fv_batch *batch, bool is_v2, fv_error *err)
{
    const fv_grid grid = fv_output_grid(&batch->outputs, batch->match.roles[COVERAGE], 0);
    fv_collect_job *heads = FV_ARENA_NEW(&batch->arena, fv_collect_job, (size_t)grid.channels);
    if (!heads)
        return fv_out_of_memory(err);
    const float backwards = is_v2 ? -1 : 1;
    for (int c = 0; c < grid.channels; c++) {
        heads[c] = (fv_collect_job){
            .rows = grid.height * grid.width,
            .scores = planes_from(batch, COVERAGE, c),
            .columns = 1,
            .end_class = 1,
            .score_kind = fv_batch_score_kind(batch),
            .boxes = planes_from(batch, EDGES, is_v2 ? 4 * c : 0),
            .gain = {backwards, backwards, 1, 1},
            .class_base = c,
        };
    }
    const fv_detector detector = {heads, grid.channels, is_v2 ? v2_anchors : digits_anchors};
    return fv_batch_detect(batch, &detector, err);
}

static fv_status decode_digits(fv_batch *batch, fv_error *err)
{
    return decode_classes(batch, false, err);
}

static fv_status decode_v2(fv_batch *batch, fv_error *err)
{
    return decode_classes(batch, true, err);
}

const fv_decoder fv_decoder_detectnet = {
    .name = "detectnet",
    .kind = FV_TASK_DETECT,
    .expects = "coverage [N,C,H,W] and edges [N,4,H,W], from DIGITS",
    .defaults = FV_DEFAULTS(FV_NORMALISE("bgr", "1", "0", "1")),
    .match = match_digits,
    .decode = decode_digits,
};

const fv_decoder fv_decoder_detectnet_v2 = {
    .name = "detectnet-v2",
    .kind = FV_TASK_DETECT,
    .expects = "coverage [N,C,H,W] and edges [N,4C,H,W], from TAO",
    .defaults = FV_DEFAULTS(FV_NORMALISE("rgb", "1/255", "0", "1")),
    .match = match_v2,
    .decode = decode_v2,
};
