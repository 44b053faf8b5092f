/*
 * GridSample, RoiAlign and DeformColumns as one loop. Each element of it is a blend of pixels of
 * one channel, at a place that is the same for every step along axis `channels`.
 */
#ifndef FV_BACKEND_BLENDING_H
#define FV_BACKEND_BLENDING_H

#include "ops/sample.h"

enum {
    FV_BLEND_OUT,
    FV_BLEND_IN, /* at the image's first pixel; for RoiAlign, in image 0 */
    /*
     *               GridSample   RoiAlign            DeformColumns
     * PLACES        the grid's x a region's left     a tap's offset down
     * EXTRAS                     the region's image  the tap's mask
     * ROW, COLUMN                the bin's           the tap's, but for padding and the offset
     */
    FV_BLEND_PLACES,
    FV_BLEND_EXTRAS,
    FV_BLEND_ROW,
    FV_BLEND_COLUMN,
    FV_BLEND_TRACKS,
};

typedef struct fv_blending {
    fv_shape shape;
    int channels;
    const fv_value *values[FV_BLEND_ROW]; /* EXTRAS may be NULL */
    fv_view views[FV_BLEND_TRACKS];       /* under `shape` */
    fv_blend_rule rule;
} fv_blending;

/* False unless the images are two-dimensional, and within reach of 32-bit offsets. */
bool fv_blending_of(const fv_node *node, fv_blending *out);

#endif
