/* Made-up models whose constant outputs have the shapes that each decoder reads. */
#ifndef FV_TESTS_FUZZ_HEADS_H
#define FV_TESTS_FUZZ_HEADS_H

#include "fovea/task.h"
#include "graph/model.h"

enum {
    HEAD_SIDE = 32,
    HEAD_OUTPUTS = 12
};

typedef struct head_output {
    const char *name;
    fv_dtype dtype;
    fv_shape shape;
} head_output;

typedef struct head {
    const char *decoder;
    head_output outputs[HEAD_OUTPUTS]; /* up to the first without a name */
    fv_shape input;                    /* with a rank of 0, it is 1x3x32x32 */
} head;

/* One for each decoder. */
extern const head heads[];
extern const size_t head_count;

/* Its outputs repeat the `count` values; with none, they hold a pattern that gives findings. */
fv_status head_model(const head *shapes, const float *values, size_t count, fv_model **out,
                     fv_error *err);

/* On one thread of the CPU, with no tuning. `settings` ends with a zeroed row. */
fv_status head_task(const fv_model *model, const fv_setting *settings, fv_task **out,
                    fv_error *err);

/*
 * Runs the frames of a short video, and takes each result to JSON and a picture. `*digest` tells
 * whether two runs gave the same. It aborts on a result that breaks a promise.
 */
fv_status head_run(fv_task *task, int frames, uint64_t *digest, fv_error *err);

#endif
