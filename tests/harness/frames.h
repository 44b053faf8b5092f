/* Holds a device's frame kernels to their references. */
#ifndef HARNESS_FRAMES_H
#define HARNESS_FRAMES_H

#include "backend/frame.h"
#include "harness/guarded.h"
#include "harness/random.h"

/* One random job. It is written with host addresses, which scene_address() turns to the device's.
 */
typedef struct scene {
    dice *dice;
    double scale;
    fv_stream *stream;
    char *description;
    size_t description_size;
    double error; /* the largest, as a share of the tolerance */

    guarded buffers[10];
    int buffer_count;
} scene;

typedef struct frame_check {
    const char *name;
    fv_status (*run)(scene *s, fv_error *err);
} frame_check;

enum {
    FRAME_CHECKS = 5
};
extern const frame_check frame_checks[FRAME_CHECKS];

void scene_release(scene *s);

#endif
