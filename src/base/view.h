/*
 * Where a tensor's elements lie. A tensor always keeps its logical shape, so channels-last, a
 * padded pixel, a transpose, a slice and a part of a concatenation are all just strides.
 */
#ifndef FV_BASE_VIEW_H
#define FV_BASE_VIEW_H

#include "base/tensor.h"

typedef struct fv_view {
    fv_dtype dtype; /* as stored: a float32 value may be kept as float16 */
    int buffer;     /* which of a run's buffers */
    int64_t offset; /* in elements, from the buffer's start */
    /* In elements. Zero repeats; an axis of size 1 may have any stride. */
    int64_t strides[FV_MAX_RANK];
} fv_view;

fv_view fv_view_dense(const fv_shape *shape, fv_dtype dtype);

/* Axis 1 innermost, with pixels `pitch` >= channels elements apart. Needs rank 2 or more. */
fv_view fv_view_channels_last(const fv_shape *shape, fv_dtype dtype, int64_t pitch);

bool fv_view_is_dense(const fv_view *view, const fv_shape *shape);

/*
 * If channels are adjacent and all pixels of all images are evenly spaced, that spacing in
 * elements; otherwise 0.
 */
int64_t fv_view_pitch(const fv_view *view, const fv_shape *shape);

/* Whether the first element's address and every stride but a unit one are multiples of `bytes`. */
bool fv_view_is_aligned(const fv_view *view, const fv_shape *shape, int64_t bytes);

/* The same elements under a shape that `from` broadcasts to. */
fv_view fv_view_broadcast(const fv_view *view, const fv_shape *from, const fv_shape *to);

/* The same elements in row-major order under another shape. False if strides cannot say that. */
bool fv_view_reshape(const fv_view *view, const fv_shape *from, const fv_shape *to, fv_view *out);

/*
 * Simplifies a loop over `shape` that walks `count` views at once: drops axes of size 1, sorts
 * the rest by the first view's strides, largest first, and merges those that every view lets
 * merge. At least one axis remains.
 */
void fv_views_coalesce(fv_shape *shape, fv_view *views, int count);

/* The element at `index`, counted from the buffer's start. */
int64_t fv_view_locate(const fv_view *view, int rank, const int64_t *index);

/* A plain converting copy on the host, between buffers that start at `to` and `from`. */
void fv_view_copy(const fv_shape *shape, void *to, const fv_view *to_view, const void *from,
                  const fv_view *from_view);

#endif
