#include "program.h"

static fv_status process(session *self, const fvc_picture **frame, fv_error *err)
{
    const fvc_pose *found;
    size_t count;
    TRY(fvc_find_poses(self->net, *frame, &found, &count, err));
    fvc_log_printf(FVC_LOG_INFO, "posenet: detected %zu %s(s)\n", count,
                   fvc_net_get_info(self->net)->category);
    const unsigned overlay = fvc_overlay_named(fvc_args_text(self->args, "overlay", NULL));
    return fvc_draw_poses(self->net, *frame, *frame, found, count, overlay, err);
}

int main(int argc, char **argv)
{
    static const program self = {"posenet", "Finds the poses in each frame.", FVC_FLAGS_POSENET,
                                 .process = process};
    return run_program(&self, argc, argv);
}
