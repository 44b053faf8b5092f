/* A tensor as lines along some of its axes, which is how reductions and normalisations see it. */
#ifndef FV_CPU_LINES_H
#define FV_CPU_LINES_H

#include "cpu/device.h"

enum {
    FV_LINES_IN,
    FV_LINES_OUT
};

/* Arrays hold the input's figure, then the output's. */
typedef struct fv_lines {
    int64_t length, steps[2];  /* of one line */
    int64_t count, strides[2]; /* of the lines along the input's innermost other axis */
    fv_shape outer;            /* the remaining axes */
    fv_view views[2];

    int64_t width;           /* lines in a whole batch */
    int64_t across, batches; /* in `count`, and in all */
} fv_lines;

/*
 * For a node whose lines run along the input's `axes`, a bit for each. Its output has the input's
 * shape, or one element for each line. False if the lines are empty or not evenly spaced.
 */
bool fv_lines_find(const fv_node *node, uint32_t axes, fv_lines *lines);

/* Into batches of at most `widest` lines, and smaller ones if that keeps more threads busy. */
void fv_lines_cut(fv_lines *lines, int64_t widest, int64_t multiple, const fv_device *device);

typedef struct fv_line_batch {
    int64_t count, offsets[2];
} fv_line_batch;

fv_line_batch fv_lines_batch(const fv_lines *lines, int64_t index);

#endif
