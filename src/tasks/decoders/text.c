/*
 * Text detectors of the DB family, such as PaddleOCR's, mark the shrunken core of each line. Each
 * connected patch is a line, and its upright box is grown back.
 */
#include "base/arith.h"
#include "tasks/batch.h"

#define GROWTH 1.5f

enum {
    LEAST_SIDE = 3
};

typedef struct patch {
    int left, top, right, bottom; /* the last cells inside */
    double sum;
    int cells;
} patch;

static fv_certainty match(const fv_outputs *outputs, fv_match *match)
{
    const fv_output *map = match->roles[0] = outputs->at;
    match->classes = 1;
    if (outputs->count != 1 || fv_rank(map) != 4 || fv_output_grid(outputs, map, 0).channels != 1)
        return FV_NO_FIT;
    return map->origin == FV_ORIGIN_PROBABILITY ? FV_POSSIBLE : FV_IF_NAMED;
}

/* Takes the 8-connected cells around `seed` out of `is_open`. `stack` has room for all cells. */
static patch flood(const fv_grid *map, bool *is_open, int *stack, int seed)
{
    patch found = {map->width, map->height, -1, -1};
    int depth = 0;
    stack[depth++] = seed;
    is_open[seed] = false;
    while (depth > 0) {
        const int cell = stack[--depth], x = cell % map->width, y = cell / map->width;
        found = (patch){(int)fv_min(found.left, x),           (int)fv_min(found.top, y),
                        (int)fv_max(found.right, x),          (int)fv_max(found.bottom, y),
                        found.sum + fv_grid_at(map, 0, x, y), found.cells + 1};
        for (int v = (int)fv_max(y - 1, 0); v <= y + 1 && v < map->height; v++) {
            for (int u = (int)fv_max(x - 1, 0); u <= x + 1 && u < map->width; u++) {
                if (is_open[v * map->width + u])
                    stack[depth++] = v * map->width + u;
                is_open[v * map->width + u] = false;
            }
        }
    }
    return found;
}

static fv_status add_line(fv_batch *batch, int image, const fv_grid *map, const patch *core,
                          fv_error *err)
{
    const int width = core->right + 1 - core->left, height = core->bottom + 1 - core->top;
    if (width < LEAST_SIDE || height < LEAST_SIDE)
        return FV_OK;
    const float margin = GROWTH * (float)width * (float)height / (float)(2 * (width + height));
    const float across = (float)batch->outputs.width / (float)map->width;
    const float down = (float)batch->outputs.height / (float)map->height;
    const float box[4] = {((float)core->left - margin) * across, ((float)core->top - margin) * down,
                          ((float)(core->right + 1) + margin) * across,
                          ((float)(core->bottom + 1) + margin) * down};
    return fv_batch_add_box(batch, image, 0, (float)(core->sum / core->cells), box, err);
}

static fv_status decode(fv_batch *batch, fv_error *err)
{
    fv_output output;
    FV_TRY(fv_batch_download(batch, 0, &output, err));
    fv_grid map = fv_output_grid(&batch->outputs, &output, 0);
    const int cells = map.width * map.height;
    bool *is_open = FV_ARENA_NEW(&batch->arena, bool, (size_t)cells);
    int *stack = FV_ARENA_NEW(&batch->arena, int, (size_t)cells);
    if (!is_open || !stack)
        return fv_out_of_memory(err);

    for (int image = 0; image < batch->count; image++) {
        map = fv_output_grid(&batch->outputs, &output, image);
        for (int i = 0; i < cells; i++)
            is_open[i] = ((const float *)map.data)[i] > batch->description->peak_threshold;
        for (int i = 0; i < cells; i++) {
            if (is_open[i]) {
                const patch core = flood(&map, is_open, stack, i);
                FV_TRY(add_line(batch, image, &map, &core, err));
            }
        }
    }
    return FV_OK;
}

const fv_decoder fv_decoder_text = {
    .name = "text",
    .kind = FV_TASK_DETECT,
    .expects = "probabilities [N,1,H,W] of the cores of text lines",
    .defaults = FV_DEFAULTS({"channel_order", "bgr"}, FV_NORMALISE_IMAGENET, {"resize", "pad"},
                            {"peak_threshold", "0.3"}, {"threshold", "0.6"}),
    .sole_label = "text",
    .match = match,
    .decode = decode,
};
