#include "program.h"

static fv_status begin(session *self, fv_error *err)
{
    const char *path = fvc_args_text(self->args, "replace", NULL);
    return path ? fvc_picture_load(path, self->program->format, &self->parts[0], err) : FV_OK;
}

static fv_status process(session *self, const fvc_picture **frame, fv_error *err)
{
    const fvc_picture *image = *frame, *backdrop = &self->parts[0];
    TRY(fvc_find_field(self->net, image, err));
    TRY(fvc_draw_foreground(self->net, image, image, self->filter, true, err));
    if (!backdrop->data)
        return FV_OK;
    *frame = &self->canvas;
    TRY(size_picture(self, &self->canvas, image->width, image->height, err));
    TRY(fvc_resize(backdrop, &self->canvas, self->filter, NULL, err));
    return fvc_overlay(image, &self->canvas, 0, 0, NULL, err);
}

int main(int argc, char **argv)
{
    static const program self = {"backgroundnet",
                                 "Removes or replaces the background of each frame.",
                                 FVC_FLAGS_BACKGROUNDNET,
                                 FVC_RGBA8,
                                 begin,
                                 process};
    return run_program(&self, argc, argv);
}
