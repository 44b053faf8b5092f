#include <inttypes.h>

#include "program.h"

static fv_status process(session *self, const fvc_picture **frame, fv_error *err)
{
    (void)err;
    const int64_t number = fvc_source_get_info(self->source)->frames - 1;
    if (number < 15 || number % 25 == 0)
        fvc_log_printf(FVC_LOG_VERBOSE, "video-viewer:  captured %" PRId64 " frames (%dx%d)\n",
                       number, (*frame)->width, (*frame)->height);
    return FV_OK;
}

int main(int argc, char **argv)
{
    static const program self = {"video-viewer", "Shows or converts photos, a video or a stream.",
                                 .process = process};
    return run_program(&self, argc, argv);
}
