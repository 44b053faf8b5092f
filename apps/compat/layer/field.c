/* depthNet and backgroundNet, whose results are one real number for each cell. */
#include <math.h>

#include "colormaps.h"
#include "net.h"

static size_t cell_count(const fvc_picture *grid)
{
    return (size_t)grid->width * (size_t)grid->height;
}

fv_status fvc_find_field(fvc_net *net, const fvc_picture *image, fv_error *err)
{
    TRY(net_require(net, FVC_FLAGS_DEPTHNET | FVC_FLAGS_BACKGROUNDNET, err));
    TRY(net_run(net, image, 1, err));
    TRY(picture_reshape(&net->field, net->info.grid_width, net->info.grid_height, FVC_GRAY32F,
                        err));
    memcpy(net->field.data, fv_result_map(net_result(net, 0))->data,
           cell_count(&net->field) * sizeof(float));
    return net_end_stage(net, STAGE_POST, FV_OK);
}

const fvc_picture *fvc_net_field(const fvc_net *net)
{
    return &net->field;
}

static fv_status require_field(const fvc_net *net, fv_error *err)
{
    return net->field.data ? FV_OK
                           : FAIL(err, FV_ERR_ARGUMENT, "%s has not processed an image yet",
                                  net_kinds[net->kind].name);
}

/* The original finds the range in whole millionths. */
static float in_millionths(float depth)
{
    return fabsf(depth) < 1e3f ? truncf(depth * 1e6f) / 1e6f : depth;
}

/* Spreads the depths evenly over 256 levels. */
static void equalise(const float *depths, size_t count, uint8_t *levels)
{
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = isfinite(depths[i]) && depths[i] < low ? depths[i] : low;
        high = isfinite(depths[i]) && depths[i] > high ? depths[i] : high;
    }
    low = in_millionths(low);
    high = in_millionths(high);

    size_t histogram[256] = {0};
    for (size_t i = 0; i < count; i++) {
        const float bin = high > low ? (depths[i] - low) / (high - low) * 255 : 0;
        levels[i] = bin > 0 ? bin < 255 ? (uint8_t)bin : 255 : 0;
        histogram[levels[i]]++;
    }
    uint8_t level_of[256];
    float share = 0;
    for (int bin = 0; bin < 256; bin++) {
        share += (float)histogram[bin] / (float)count;
        level_of[bin] = (uint8_t)fminf(255 * share + 0.5f, 255);
    }
    for (size_t i = 0; i < count; i++)
        levels[i] = level_of[levels[i]];
}

fv_status fvc_draw_depth(fvc_net *net, const fvc_picture *output, const char *colormap,
                         fvc_filter filter, fv_error *err)
{
    const fvc_picture *field = &net->field;
    TRY(net_begin_drawing(net, FVC_FLAGS_DEPTHNET, NULL, NULL, err));
    TRY(require_field(net, err));
    TRY(picture_reshape(&net->grid, field->width, field->height, FVC_GRAY8, err));
    equalise(field->data, cell_count(field), net->grid.data);

    uint8_t colours[256][3];
    colormap_fill(colormap, colours);
    const fvc_picture palette = {colours, 256, 1, FVC_RGB8};
    if (output->width == field->width && output->height == field->height)
        filter = FVC_POINT;
    return net_end_stage(net, STAGE_DRAW,
                         fvc_paint_grid(&net->grid, &palette, output, filter, NULL, err));
}

fv_status fvc_draw_foreground(fvc_net *net, const fvc_picture *input, const fvc_picture *output,
                              fvc_filter filter, bool mask_alpha, fv_error *err)
{
    TRY(net_begin_drawing(net, FVC_FLAGS_BACKGROUNDNET, input, output, err));
    TRY(require_field(net, err));
    return net_end_stage(net, STAGE_DRAW,
                         fvc_weigh_grid(&net->field, output, filter, mask_alpha, NULL, err));
}
