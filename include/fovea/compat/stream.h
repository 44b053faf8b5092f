/* videoSource and videoOutput, for files, cameras, streams and windows. Private; see net.h. */
#ifndef FOVEA_COMPAT_STREAM_H
#define FOVEA_COMPAT_STREAM_H

#include "fovea/compat/args.h"
#include "fovea/compat/picture.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One thread at a time may use each. */
typedef struct fvc_source fvc_source;
typedef struct fvc_output fvc_output;

/** A stream's options in force, and its state. Text is never NULL, and "" where it is not set. */
typedef struct fvc_stream_info {
    const char *uri; /**< without its password */
    const char *codec, *coder, *flip, *save;
    int width, height; /**< of the last frame; before that, those asked for or 0 */
    double rate;
    int bitrate, loop, latency, buffers;
    int64_t frames; /**< captured or rendered so far */
    /**
     * A source's is false before its first capture, and again from the capture of the last frame
     * of its files. An output's is true until its window is closed.
     */
    bool is_streaming;
    double time; /**< of the last frame captured, in seconds; 0 if it has none */
} fvc_stream_info;

/**
 * NULL or "" is csi://0. `args` may be NULL, and is borrowed for this call only. The caller frees
 * `*out` with fvc_source_destroy().
 */
FV_API fv_status fvc_source_open(const char *uri, const fvc_args *args, fvc_source **out,
                                 fv_error *err);

/**
 * Gives the next frame in `format`. The caller owns `out->data` and frees it with fvc_release().
 * A photo that cannot be read is logged and skipped. A negative timeout waits for ever.
 *
 *   FV_ERR_TIMEOUT  no frame came in time
 *   FV_ERR_END      no frame is left
 */
FV_API fv_status fvc_source_capture(fvc_source *source, fvc_format format, int timeout_ms,
                                    fvc_picture *out, fv_error *err);

/** Lives as long as `source`, and stays current. */
FV_API const fvc_stream_info *fvc_source_get_info(const fvc_source *source);

/** NULL is allowed. */
FV_API void fvc_source_destroy(fvc_source *source);

/**
 * Unless --headless is given, a window opens beside `uri` if there is a display. With NULL or ""
 * and no window, frames are discarded. Folders are made. It ends with fvc_output_close().
 */
FV_API fv_status fvc_output_open(const char *uri, const fvc_args *args, fvc_output **out,
                                 fv_error *err);

/** A closed window is no failure; it clears `is_streaming`. */
FV_API fv_status fvc_output_render(fvc_output *output, const fvc_picture *image, fv_error *err);

FV_API void fvc_output_set_status(fvc_output *output, const char *text);

/** Lives as long as `output`, and stays current. */
FV_API const fvc_stream_info *fvc_output_get_info(const fvc_output *output);

/** Finishes what was written, and frees `output` even on failure. NULL is allowed. */
FV_API fv_status fvc_output_close(fvc_output *output, fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
