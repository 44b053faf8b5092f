#include "program.h"

static void print_detection(session *self, size_t index, const fvc_detection *box)
{
    fvc_log_printf(FVC_LOG_VERBOSE, "\ndetected obj %zu  class #%i (%s)  confidence=%f\n", index,
                   box->class_id, fvc_net_class(self->net, box->class_id)->label, box->confidence);
    fvc_log_printf(FVC_LOG_VERBOSE,
                   "bounding box %zu  (%.2f, %.2f)  (%.2f, %.2f)  w=%.2f  h=%.2f\n", index,
                   box->left, box->top, box->right, box->bottom, box->right - box->left,
                   box->bottom - box->top);
    if (box->track_id >= 0)
        fvc_log_printf(FVC_LOG_VERBOSE, "tracking  ID %i  status=%i  frames=%i  lost=%i\n",
                       box->track_id, box->track_status, box->track_frames, box->track_lost);
}

static fv_status process(session *self, const fvc_picture **frame, fv_error *err)
{
    const fvc_detection *found;
    size_t count;
    TRY(fvc_detect(self->net, *frame, 1, &found, &count, err));
    if (count)
        fvc_log_printf(FVC_LOG_VERBOSE, "%zu objects detected\n", count);
    for (size_t i = 0; i < count; i++)
        print_detection(self, i, &found[i]);
    const unsigned overlay = fvc_overlay_named(fvc_args_text(self->args, "overlay", NULL));
    return fvc_draw_detections(self->net, *frame, *frame, found, count, overlay, err);
}

int main(int argc, char **argv)
{
    static const program self = {"detectnet", "Finds the objects in each frame.",
                                 FVC_FLAGS_DETECTNET, .process = process};
    return run_program(&self, argc, argv);
}
