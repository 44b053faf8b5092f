/*
 * The images of jetson-utils: packed rows of values from 0 to 255, in memory that the host, the GPU
 * or both can address. Private; see net.h.
 *
 * An operation runs where its output lies, on the GPU if it can, and is complete when it returns.
 * `stream` is a CUstream or NULL, whose earlier work comes first. Maths is float32, and stores to
 * 8 bits clamp and truncate. Any thread may call anything here, but only one may use a font.
 * `err` is never NULL.
 */
#ifndef FOVEA_COMPAT_PICTURE_H
#define FOVEA_COMPAT_PICTURE_H

#include "fovea/image.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Memory, streams and events */

/** Starts the driver at the first call. False in a child that was forked after that. */
FV_API bool fvc_has_gpu(void);

/** Zeroed memory for the GPU, which the host can address too if `mapped` or if there is no GPU. */
FV_API fv_status fvc_allocate(size_t size, bool mapped, void **out, fv_error *err);

/** Frees what fvc_allocate() gave. NULL is allowed. */
FV_API void fvc_release(void *memory);

/** False for memory that only the GPU can address. */
FV_API bool fvc_is_on_host(const void *memory);

FV_API fv_status fvc_copy(void *to, const void *from, size_t size, void *stream, fv_error *err);

/** Waits for all work on the GPU. It does not start the driver. */
FV_API fv_status fvc_synchronize(fv_error *err);

/* Handles are the driver's own, so other CUDA code can share them. With no GPU they stand in. */
FV_API fv_status fvc_stream_create(bool nonblocking, int priority, void **out, fv_error *err);
FV_API fv_status fvc_stream_destroy(void *stream, fv_error *err);
FV_API fv_status fvc_stream_synchronize(void *stream, fv_error *err);
FV_API fv_status fvc_stream_wait_event(void *stream, void *event, fv_error *err);
FV_API fv_status fvc_event_create(void **out, fv_error *err);
FV_API fv_status fvc_event_destroy(void *event, fv_error *err);
FV_API fv_status fvc_event_record(void *event, void *stream, fv_error *err);
FV_API fv_status fvc_event_query(void *event, bool *is_done, fv_error *err);
FV_API fv_status fvc_event_synchronize(void *event, fv_error *err);
FV_API fv_status fvc_event_elapsed(void *start, void *end, float *milliseconds, fv_error *err);

/* Formats */

/** The numbers are those of the original's imageFormat. */
typedef enum fvc_format {
    FVC_RGB8,
    FVC_RGBA8,
    FVC_RGB32F,
    FVC_RGBA32F,
    FVC_BGR8,
    FVC_BGRA8,
    FVC_BGR32F,
    FVC_BGRA32F,
    FVC_YUYV,
    FVC_YVYU,
    FVC_UYVY,
    FVC_I420,
    FVC_YV12,
    FVC_NV12,
    FVC_BAYER_BGGR,
    FVC_BAYER_GBRG,
    FVC_BAYER_GRBG,
    FVC_BAYER_RGGB,
    FVC_GRAY8,
    FVC_GRAY32F,
    FVC_FORMAT_COUNT
} fvc_format;

/** Such as "rgb8". NULL if `format` is not one. */
FV_API const char *fvc_format_name(fvc_format format);

/** Case is ignored. */
FV_API fv_status fvc_format_parse(const char *name, fvc_format *out, fv_error *err);

/** 3 for YUV and 1 for Bayer. */
FV_API int fvc_format_channels(fvc_format format);

/** It does not own `data`. */
typedef struct fvc_picture {
    void *data;
    int width, height;
    fvc_format format;
} fvc_picture;

/** Checks the size and the format, but not `data`. */
FV_API fv_status fvc_picture_bytes(const fvc_picture *picture, size_t *out, fv_error *err);

/** Black, in mapped memory. The caller frees `out->data` with fvc_release(). */
FV_API fv_status fvc_picture_create(int width, int height, fvc_format format, fvc_picture *out,
                                    fv_error *err);

/* To and from the library's images */

/**
 * `picture` as fv_task_run(), sinks and fv_image_save() take it: the same pixels if the library has
 * their format and can read them there, otherwise an 8-bit copy. `allow_device` says that the
 * reader is a task on "cuda:0". The caller ends with fv_image_destroy(), before it frees `picture`.
 */
FV_API fv_status fvc_picture_view(const fvc_picture *picture, bool allow_device, fv_image **out,
                                  fv_error *err);

/** Converts a host image, such as a source's frame, into a picture of the same size. */
FV_API fv_status fvc_picture_fill(const fvc_picture *out, const fv_image *image, fv_error *err);

/** JPEG, PNG, BMP, TGA, GIF, PSD, HDR, PIC or PNM. Free `out->data` with fvc_release(). */
FV_API fv_status fvc_picture_load(const char *path, fvc_format format, fvc_picture *out,
                                  fv_error *err);

/** Writes .jpg, .png, .bmp or .tga, whole or not at all. `quality`, to 100, is for JPEG. */
FV_API fv_status fvc_picture_save(const fvc_picture *picture, const char *path, int quality,
                                  fv_error *err);

/*
 * Operations. Inputs have any format, outputs any but YUV and Bayer, and the two may differ. Alpha
 * is 255 where a format has none. An input and an output may not overlap, unless it says so.
 */

/** Cell int(u) for u = x / width * cells, or a mix of the two cells around max(u - 0.5, 0). */
typedef enum fvc_filter {
    FVC_POINT,
    FVC_LINEAR
} fvc_filter;

/** The sizes are equal. `out` may also be YUV, or Bayer if `in` has that very format. */
FV_API fv_status fvc_convert(const fvc_picture *in, const fvc_picture *out, void *stream,
                             fv_error *err);

FV_API fv_status fvc_resize(const fvc_picture *in, const fvc_picture *out, fvc_filter filter,
                            void *stream, fv_error *err);

/** Fills `out` with the part of `in` that starts at (left, top). */
FV_API fv_status fvc_crop(const fvc_picture *in, const fvc_picture *out, int left, int top,
                          void *stream, fv_error *err);

/** Maps the values of every channel from one range onto another. `out` may be `in`. */
FV_API fv_status fvc_normalize(const fvc_picture *in, const float from[2], const fvc_picture *out,
                               const float to[2], void *stream, fv_error *err);

/** Lays `in` on `out` at (x, y), clipped. If `in` has alpha it is blended, and leaves alpha 255. */
FV_API fv_status fvc_overlay(const fvc_picture *in, const fvc_picture *out, int x, int y,
                             void *stream, fv_error *err);

/* These three stretch a network's grid over `out`. A grid in plain host memory is fine. */

/** Blends the colours over `out` by their interpolated alpha, and leaves alpha 255. */
FV_API fv_status fvc_blend_grid(const fvc_picture *colors, const fvc_picture *out,
                                fvc_filter filter, void *stream, fv_error *err);

/** Multiplies `out` by grey weights, clamped to 0..1; its alpha too if `with_alpha`. */
FV_API fv_status fvc_weigh_grid(const fvc_picture *weights, const fvc_picture *out,
                                fvc_filter filter, bool with_alpha, void *stream, fv_error *err);

/** Paints with the pixel of `palette`, one row, that each grey level indexes, clamped. */
FV_API fv_status fvc_paint_grid(const fvc_picture *levels, const fvc_picture *palette,
                                const fvc_picture *out, fvc_filter filter, void *stream,
                                fv_error *err);

/* Drawing, in place and clipped. Colours are blended by their alpha. */

typedef struct fvc_color {
    float r, g, b, a;
} fvc_color;

/** Covers `width` x `height` pixels, and keeps the picture's alpha. */
FV_API fv_status fvc_draw_rect(const fvc_picture *picture, int left, int top, int width, int height,
                               fvc_color color, void *stream, fv_error *err);

/** Covers what is within `reach` of the segment, unless that is shorter than 2. Leaves alpha 255.
 */
FV_API fv_status fvc_draw_line(const fvc_picture *picture, int x1, int y1, int x2, int y2,
                               float reach, fvc_color color, void *stream, fv_error *err);

/** Covers what is nearer than `radius`. Leaves alpha 255. */
FV_API fv_status fvc_draw_disc(const fvc_picture *picture, int x, int y, float radius,
                               fvc_color color, void *stream, fv_error *err);

typedef struct fv_font fvc_font;

/** `path` is a font file, or NULL for the built-in one. `size` is a line's height in pixels. */
FV_API fv_status fvc_font_open(const char *path, float size, fvc_font **out, fv_error *err);

/** NULL is allowed. */
FV_API void fvc_font_close(fvc_font *font);

/** The size of text that suits a picture of this width. */
FV_API float fvc_font_size_for(int width);

/** The width and height of `text`, which is UTF-8. */
FV_API fv_status fvc_measure_text(fvc_font *font, const char *text, int size[2], fv_error *err);

/** (x, y) is the top left of the text or, if `background` shows, of a box `padding` wider. */
FV_API fv_status fvc_draw_text(const fvc_picture *picture, fvc_font *font, const char *text, int x,
                               int y, fvc_color color, fvc_color background, int padding,
                               void *stream, fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
