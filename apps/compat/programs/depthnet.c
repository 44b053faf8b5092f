#include "program.h"

enum {
    INPUT,
    DEPTH,
};

static bool shown[2];
static double scale = 1;

static fv_status begin(session *self, fv_error *err)
{
    TRY(read_visualize(self, "input", "depth", shown, err));
    return fvc_args_number(self->args, "depth-size", 0.001, 16, &scale, err);
}

static fv_status process(session *self, const fvc_picture **frame, fv_error *err)
{
    const fvc_picture *image = *frame;
    const char *colormap = fvc_args_text(self->args, "colormap", "viridis-inverted");
    fvc_picture *depth = &self->parts[0];
    TRY(fvc_find_field(self->net, image, err));
    if (shown[DEPTH]) {
        TRY(size_picture(self, depth, (int)((float)image->width * (float)scale),
                         (int)((float)image->height * (float)scale), err));
        TRY(fvc_draw_depth(self->net, depth, colormap, self->filter, err));
    }
    return show_pair(self, shown[INPUT] ? image : NULL, shown[DEPTH] ? depth : NULL, frame, err);
}

int main(int argc, char **argv)
{
    static const program self = {
        "depthnet", "Estimates the depth of each frame.", FVC_FLAGS_DEPTHNET, FVC_RGB8, begin,
        process};
    return run_program(&self, argc, argv);
}
