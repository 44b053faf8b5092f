#include "program.h"

enum {
    OVERLAY,
    MASK,
};

static bool shown[2];

static fv_status begin(session *self, fv_error *err)
{
    TRY(read_visualize(self, "overlay", "mask", shown, err));
    const char *legend = fvc_args_text(self->args, "legend", NULL);
    return legend ? fvc_save_legend(self->net, legend, err) : FV_OK;
}

static fv_status process(session *self, const fvc_picture **frame, fv_error *err)
{
    const fvc_picture *image = *frame;
    fvc_picture *overlay = &self->parts[OVERLAY], *mask = &self->parts[MASK];
    TRY(fvc_segment(self->net, image, fvc_args_text(self->args, "ignore-class", "void"), err));
    if (shown[OVERLAY]) {
        TRY(size_picture(self, overlay, image->width, image->height, err));
        TRY(fvc_draw_overlay(self->net, image, overlay, self->filter, err));
    }
    if (shown[MASK]) {
        const int shrink = shown[OVERLAY] ? 2 : 1;
        TRY(size_picture(self, mask, image->width / shrink, image->height / shrink, err));
        TRY(fvc_draw_mask(self->net, mask, self->filter, err));
    }
    return show_pair(self, shown[OVERLAY] ? overlay : NULL, shown[MASK] ? mask : NULL, frame, err);
}

int main(int argc, char **argv)
{
    static const program self = {
        "segnet", "Gives each part of each frame a class.", FVC_FLAGS_SEGNET, FVC_RGB8, begin,
        process};
    return run_program(&self, argc, argv);
}
