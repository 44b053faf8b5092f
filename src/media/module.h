/* The GStreamer module, which is loaded on first use so that photos need none of its libraries. */
#ifndef FV_MEDIA_MODULE_H
#define FV_MEDIA_MODULE_H

#include "media/reader.h"
#include "media/sink.h"

/* What the library lends the module, which is not linked with it. */
typedef struct fv_module_host {
    void (*log)(fv_log_level level, const char *format, ...) FV_PRINTF(2, 3);
    fv_status (*check_size)(int width, int height, fv_error *err);
    fv_status (*copy_frame)(const fv_frame *frame, fv_image **out, fv_error *err);
    void (*copy_pixels)(const fv_frame *from, const fv_frame *to);
    void (*hide_passwords)(char *text);
} fv_module_host;

/* The module's one symbol, "fv_gstreamer". */
typedef struct fv_module {
    fv_status (*start)(const fv_module_host *host, fv_error *err);
    fv_reader_open_fn *open_reader;
    fv_sink_open_fn *open_sink;
} fv_module;

fv_reader_open_fn fv_module_open_reader;
fv_sink_open_fn fv_module_open_sink;

#endif
