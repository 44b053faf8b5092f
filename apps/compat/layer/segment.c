/* segNet. The device picks each cell's class; pictures enlarge the cells' colours. */
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "net.h"

static fv_status ignore_class(fvc_net *net, const char *label, fv_error *err)
{
    const char *described = json_string_value(net_described(net, "ignore"));
    for (int i = 0; label && i < net->info.class_count; i++) {
        if (strcasecmp(fvc_net_class(net, i)->label, label) == 0 && fv_task_label(net->task, i))
            return fv_task_set(net->task, "ignore", fv_task_label(net->task, i), err);
    }
    return fv_task_set(net->task, "ignore", described ? described : "-1", err);
}

fv_status fvc_segment(fvc_net *net, const fvc_picture *image, const char *ignore, fv_error *err)
{
    TRY(net_require(net, FVC_FLAGS_SEGNET, err));
    TRY(ignore_class(net, ignore, err));
    return net_end_stage(net, STAGE_POST, net_run(net, image, 1, err));
}

static fv_status last_classes(fvc_net *net, const uint8_t **out, fv_error *err)
{
    TRY(net_begin_drawing(net, FVC_FLAGS_SEGNET, NULL, NULL, err));
    if (!net_result(net, 0))
        return FAIL(err, FV_ERR_ARGUMENT, "segNet has not processed an image yet");
    *out = fv_result_map(net_result(net, 0))->data;
    return FV_OK;
}

/* Makes `grid` the cells' colours. */
static fv_status colour_cells(fvc_net *net, const uint8_t *classes, bool is_opaque, fv_error *err)
{
    uint8_t palette[256][4];
    for (int i = 0; i < 256; i++) {
        const fvc_color color =
            i < net->info.class_count ? fvc_net_class(net, i)->color : (fvc_color){0};
        const float parts[] = {color.r, color.g, color.b, is_opaque ? 255 : color.a};
        for (int c = 0; c < 4; c++)
            palette[i][c] = (uint8_t)fminf(fmaxf(parts[c] + 0.5f, 0), 255);
    }
    const int width = net->info.grid_width, height = net->info.grid_height;
    TRY(picture_reshape(&net->grid, width, height, FVC_RGBA8, err));
    uint8_t(*cells)[4] = net->grid.data;
    for (size_t i = 0; i < (size_t)width * (size_t)height; i++)
        memcpy(cells[i], palette[classes[i]], sizeof *cells);
    return FV_OK;
}

static int cell_under(int pixel, int pixels, int cells)
{
    const int cell = (int)((float)pixel * ((float)cells / (float)pixels));
    return cell < cells ? cell : cells - 1;
}

static fv_status draw_class_ids(const fvc_net *net, const uint8_t *classes,
                                const fvc_picture *output, fv_error *err)
{
    const int width = net->info.grid_width, height = net->info.grid_height;
    size_t size;
    TRY(fvc_picture_bytes(output, &size, err));
    uint8_t *ids = malloc(size), *next = ids;
    if (!ids)
        return OUT_OF_MEMORY(err);
    for (int y = 0; y < output->height; y++) {
        const uint8_t *row =
            classes + (size_t)cell_under(y, output->height, height) * (size_t)width;
        for (int x = 0; x < output->width; x++)
            *next++ = row[cell_under(x, output->width, width)];
    }
    const fv_status status = fvc_copy(output->data, ids, size, NULL, err);
    free(ids);
    return status;
}

fv_status fvc_draw_mask(fvc_net *net, const fvc_picture *output, fvc_filter filter, fv_error *err)
{
    const uint8_t *classes;
    TRY(last_classes(net, &classes, err));
    if (output->format == FVC_GRAY8)
        return net_end_stage(net, STAGE_DRAW, draw_class_ids(net, classes, output, err));
    TRY(colour_cells(net, classes, true, err));
    return net_end_stage(net, STAGE_DRAW, fvc_resize(&net->grid, output, filter, NULL, err));
}

fv_status fvc_draw_overlay(fvc_net *net, const fvc_picture *input, const fvc_picture *output,
                           fvc_filter filter, fv_error *err)
{
    const uint8_t *classes;
    TRY(last_classes(net, &classes, err));
    if (input->data != output->data)
        TRY(fvc_resize(input, output, FVC_POINT, NULL, err));
    TRY(colour_cells(net, classes, false, err));
    return net_end_stage(net, STAGE_DRAW, fvc_blend_grid(&net->grid, output, filter, NULL, err));
}

enum {
    LEGEND_FONT_FOR = 1280, /* the width of a picture whose text is a good size */
    LEGEND_GAP = 6,
};

static fv_status draw_legend(fvc_net *net, fvc_picture *legend, fv_error *err)
{
    TRY(net_choose_font(net, LEGEND_FONT_FOR, err));
    const int side = (int)net->font_size, row = side + LEGEND_GAP, text_left = row + LEGEND_GAP;
    int widest = 0, size[2];
    for (int i = 0; i < net->info.class_count; i++) {
        TRY(fvc_measure_text(net->font, fvc_net_class(net, i)->label, size, err));
        widest = size[0] > widest ? size[0] : widest;
    }
    TRY(fvc_picture_create(text_left + widest + LEGEND_GAP,
                           net->info.class_count * row + LEGEND_GAP, FVC_RGB8, legend, err));

    const fvc_color white = {255, 255, 255, 255}, black = {0, 0, 0, 255};
    TRY(fvc_draw_rect(legend, 0, 0, legend->width, legend->height, white, NULL, err));
    for (int i = 0, top = LEGEND_GAP; i < net->info.class_count; i++, top += row) {
        const fvc_class *entry = fvc_net_class(net, i);
        const fvc_color solid = {entry->color.r, entry->color.g, entry->color.b, 255};
        TRY(fvc_draw_rect(legend, LEGEND_GAP, top, side, side, solid, NULL, err));
        TRY(fvc_draw_text(legend, net->font, entry->label, text_left, top, black, (fvc_color){0}, 0,
                          NULL, err));
    }
    return FV_OK;
}

fv_status fvc_save_legend(fvc_net *net, const char *path, fv_error *err)
{
    fvc_picture legend = {0};
    fv_status status = draw_legend(net, &legend, err);
    if (status == FV_OK)
        status = fvc_picture_save(&legend, path, 95, err);
    fvc_release(legend.data);
    return status;
}
