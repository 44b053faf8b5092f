/* Streams of frames: sources, sinks, and a pipeline that takes many streams through one task. */
#ifndef FOVEA_MEDIA_H
#define FOVEA_MEDIA_H

#include "fovea/task.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Gives frames. One thread at a time may capture; any may ask for its state. */
typedef struct fv_source fv_source;

/** Takes frames. One thread at a time may write a given stream's frames. */
typedef struct fv_sink fv_sink;

/** Threads that take frames from sources, through a task in batches, to sinks. */
typedef struct fv_pipeline fv_pipeline;

/** As a timeout in seconds; any negative number will do. */
#define FV_FOREVER (-1.0)

/**
 * Zero it, then set `size` to its sizeof. Passing NULL means all defaults, as do 0 and NULL in a
 * field. A field that does not concern a stream is ignored.
 */
typedef struct fv_stream_options {
    size_t size;
    int width, height; /**< asked of a camera; other frames are scaled to it */
    double rate;       /**< frames a second, of a camera or of frames that have no times */
    const char *codec; /**< h264, h265, vp8, vp9, mpeg2, mpeg4, mjpeg or raw */
    const char *coder; /**< cpu, v4l2, omx, nvdec or nvenc; by default the best that is there */
    /**
     * none, clockwise, counterclockwise, rotate-180, horizontal, vertical, upper-right-diagonal
     * or upper-left-diagonal
     */
    const char *flip;
    const char *save; /**< a video file that also gets the stream */
    int latency_ms;   /**< that a network source waits for late packets (10) */
    int loop;         /**< extra passes over a file or photos; -1 for ever */
    int bitrate;      /**< bits a second (4,000,000) */
    /**
     * Frames that a source holds ready (4). Unless it is given, a live source also drops a frame
     * that has waited 25 ms when the next one comes, so a slow reader gets the newest.
     */
    int buffers;
    bool fullscreen, maximized;
    const char *token;              /**< that the live page asks for; by default it makes one */
    const char *ssl_key, *ssl_cert; /**< PEM files, for the live page */
} fv_stream_options;

/** A frame, and what is known of it. Zero it, then set `size` to its sizeof. */
typedef struct fv_sample {
    size_t size;
    fv_image *image;
    const fv_result *result; /**< or NULL */
    const char *source;      /**< the photo's path, or the stream's URI without its password */
    int64_t frame;           /**< from 0 in each sequence; dropped frames leave gaps */
    bool has_time;
    double time; /**< seconds from the start of the stream */
    int stream;  /**< its place in a pipeline, from 0 */
} fv_sample;

/**
 * Opens photos, a video file, a camera, a network stream or a test pattern; docs/video.md lists
 * the URIs. Only photos need no GStreamer. A network source that cannot connect keeps trying.
 *
 * The caller owns `*out` and frees it with fv_source_destroy(). On failure `*out` is NULL:
 *   FV_ERR_ARGUMENT     the URI or an option is not valid
 *   FV_ERR_IO           the file or device cannot be opened, or a folder holds no photo
 *   FV_ERR_FORMAT       the file holds no video
 *   FV_ERR_UNSUPPORTED  GStreamer or a codec is missing; the message names the package
 */
FV_API fv_status fv_source_open(const char *uri, const fv_stream_options *options, fv_source **out,
                                fv_error *err);

/**
 * A source of the frames that the caller pushes. When it holds `options->buffers` frames, a live
 * one drops its oldest, and any other makes fv_source_push() wait.
 */
FV_API fv_status fv_source_create(const char *name, bool is_live, const fv_stream_options *options,
                                  fv_source **out, fv_error *err);

typedef void fv_release_fn(void *user, fv_image *image);

/**
 * Hands over `image`, even on failure; NULL ends the stream. Once the frame is done with or
 * dropped, some thread calls `release`, or fv_image_destroy() if that is NULL. One thread may push
 * while another captures.
 *
 *   FV_ERR_END  the stream has ended, or its pipeline has stopped
 */
FV_API fv_status fv_source_push(fv_source *source, fv_image *image, double time,
                                fv_release_fn *release, void *user, fv_error *err);

/**
 * Waits up to `timeout` seconds for the next frame. Photos are RGB, and video is NV12 or I420.
 * The caller frees `out->image` with fv_image_destroy(); it may outlive the source.
 * `out->source` lives as long as `source`.
 *
 *   FV_ERR_TIMEOUT  no frame came in time, as when a camera is away
 *   FV_ERR_END      no frame is left
 * Any other failure is of one photo or of a damaged video: call again for what is left.
 */
FV_API fv_status fv_source_capture(fv_source *source, double timeout, fv_sample *out,
                                   fv_error *err);

/** Zero it, then set `size` to its sizeof. What is not known is 0. */
typedef struct fv_source_state {
    size_t size;
    const char *name;  /**< the URI without its password; lives as long as the source */
    int width, height; /**< of the latest frame */
    double rate;
    int64_t length; /**< frames in all passes; for a video file, an estimate */
    int64_t dropped;
    bool is_live;
    bool is_away; /**< it is trying to connect */
} fv_source_state;

FV_API void fv_source_get_state(fv_source *source, fv_source_state *out);

/** NULL is allowed. */
FV_API void fv_source_destroy(fv_source *source);

/**
 * Opens photos, a video file, JSON lines, a window, a network stream or the live page. Ownership
 * and failures are those of fv_source_open(), but it ends with fv_sink_close().
 */
FV_API fv_status fv_sink_open(const char *uri, const fv_stream_options *options, fv_sink **out,
                              fv_error *err);

/**
 * Writes `sample->image`, which is in host memory, as it is: drawing is the caller's business.
 * JSON lines and the live page also use the result. `sample` is borrowed for this call only.
 *
 *   FV_ERR_END  the user has closed the window
 */
FV_API fv_status fv_sink_write(fv_sink *sink, const fv_sample *sample, fv_error *err);

/** Finishes what was written, and frees `sink` even on failure. NULL is allowed. */
FV_API fv_status fv_sink_close(fv_sink *sink, fv_error *err);

/**
 * Gets each frame with its result, undrawn, after the stream's sinks. Each stream calls from a
 * thread of its own, in order. `sample` is borrowed. A failure stops the pipeline.
 */
typedef fv_status fv_deliver_fn(void *user, const fv_sample *sample, fv_error *err);

/** Gets a failure of a source, in that frame's turn. The stream goes on. */
typedef void fv_problem_fn(void *user, int stream, const fv_error *problem);

/** Zero it, then set `size` to its sizeof. Passing NULL means all defaults. */
typedef struct fv_pipeline_options {
    size_t size;
    int batch;      /**< the most frames in one run; docs/video.md has the default */
    double wait_ms; /**< the longest that a frame waits for its batch to fill (10) */
    int workers;    /**< batches under way on each device; by default 1 on the CPU, 3 on a GPU */
    fv_deliver_fn *deliver;
    fv_problem_fn *problem; /**< by default they go to the log */
    void *user;
} fv_pipeline_options;

/**
 * `tasks` has one task for each device, and the streams are dealt out among them in turn. They
 * are cloned, and borrowed for this call only.
 *
 * The caller owns `*out` and frees it with fv_pipeline_destroy().
 */
FV_API fv_status fv_pipeline_create(fv_task *const *tasks, size_t task_count,
                                    const fv_pipeline_options *options, fv_pipeline **out,
                                    fv_error *err);

/**
 * Adds a stream, before the start. The sinks get its frames with their results drawn; JSON lines
 * and the live page may serve several streams. The source and the sinks must outlive the pipeline.
 */
FV_API fv_status fv_pipeline_add(fv_pipeline *pipeline, fv_source *source, fv_sink *const *sinks,
                                 size_t sink_count, fv_error *err);

/** Starts the threads. From here on, any thread may call the functions below but the last. */
FV_API fv_status fv_pipeline_start(fv_pipeline *pipeline, fv_error *err);

/**
 * Waits up to `timeout` seconds for every stream to end. Gives FV_ERR_TIMEOUT while some run, or
 * else the failure of a task, a sink or `deliver` that stopped them.
 */
FV_API fv_status fv_pipeline_wait(fv_pipeline *pipeline, double timeout, fv_error *err);

/** Captures no more. Frames under way still come out, and fv_pipeline_wait() tells when. */
FV_API void fv_pipeline_stop(fv_pipeline *pipeline);

/** Zero it, then set `size` to its sizeof. Rates and times are means over the latest frames. */
typedef struct fv_stream_stats {
    size_t size;
    const char *name; /**< these three as in fv_source_state */
    int64_t length, dropped;
    int64_t frames, failures; /**< delivered, and sent to `problem` */
    bool is_live, is_away, has_ended;
    double fps;
    double batch;    /**< frames in a run of the task */
    double wait_ms;  /**< from a frame's arrival to the start of its run */
    double infer_ms; /**< of that whole run: pixels in, results out */
    double draw_ms, write_ms;
    double delay_ms; /**< from arrival to delivery */
} fv_stream_stats;

/** False if there is no such stream. */
FV_API bool fv_pipeline_get_stats(fv_pipeline *pipeline, int stream, fv_stream_stats *out);

/** Stops, and waits for the threads. NULL is allowed. */
FV_API void fv_pipeline_destroy(fv_pipeline *pipeline);

#ifdef __cplusplus
}
#endif

#endif
