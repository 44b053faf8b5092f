/* Planning a walk (kernels/walk.h) over strided operands, and what it costs. */
#ifndef FV_CUDA_LOOP_H
#define FV_CUDA_LOOP_H

#include "backend/stored.h"
#include "cuda/kernels/walk.h"
#include "cuda/tactics.h"

/* Set `shape`, then add the tracks in the order that the kernel expects, the output first. */
typedef struct fv_loop {
    fv_shape shape;
    int track_count;
    fv_view views[FV_WALK_TRACKS];
    const fv_value *values[FV_WALK_TRACKS]; /* NULL for a coordinate */

    /* Set by fv_loop_plan(). */
    int run;
    fv_walk walk;
    fv_operand operands[FV_WALK_TRACKS];
    double bytes; /* moved, with a charge for scattered accesses */
} fv_loop;

/* Whether it is addressable, and stored as float16 or float32. True of NULL, an absent input. */
bool fv_cuda_is_real(const fv_value *value);

/* An operand of any type. `value` may be NULL. */
fv_typed fv_cuda_typed(const fv_step *step, void *const *buffers, const fv_value *value);

/* An operand that broadcasts to the loop's shape. */
void fv_loop_add(fv_loop *loop, const fv_value *value);

/* An operand with these strides. A kernel may also go along its own axes from there. */
void fv_loop_add_view(fv_loop *loop, const fv_value *value, const fv_view *view);

/*
 * After the operands: the coordinate on `axis`, which runs then cannot lie along. It is always 0 if
 * `axis` is negative.
 */
void fv_loop_add_coordinate(fv_loop *loop, int axis);

/* For an elementwise node: a loop over its output, and then each input. */
fv_loop fv_loop_over(const fv_node *node);

/* fv_cuda_is_real() of every operand. */
bool fv_loop_is_real(const fv_loop *loop);

/* The same, with uint8 allowed too. */
bool fv_loop_is_real_or_bytes(const fv_loop *loop);

/* Makes the tracks so far go along `axis` in groups of `size`, for kernels that take patches. */
void fv_loop_group(fv_loop *loop, int axis, int size);

/* Plans runs of FV_RUN or of 1. False if longer runs than 1 are impossible or pointless. */
bool fv_loop_plan(fv_loop *loop, int run);

/* A walk over the first elements of lines along `axis`, with a track for each value. */
fv_walk fv_walk_over_lines(const fv_value *const *values, int count, int axis);

/* A tactic built on a loop has two variants, which differ in this. */
static inline int fv_loop_run_of(const fv_step *step)
{
    return step->variant == 0 ? FV_RUN : 1;
}

/* The seconds for a kernel with this work in all, whose threads wait for memory `trips` times. */
double fv_cuda_seconds(const fv_step *step, double bytes, double instructions, double trips);

/* A lone thread runs about this many instructions in the time of one trip. */
#define FV_TRIP_INSTRUCTIONS 150.0

/* The same for a planned loop, with the instructions for each element beyond moving it. */
double fv_loop_seconds(const fv_loop *loop, const fv_step *step, double instructions, double trips);

/* A track's operand, with its address. */
fv_operand fv_loop_operand(const fv_loop *loop, int track, const fv_step *step,
                           void *const *buffers);

/* Launches a thread a run. "_x8" or "_x1" is added to the kernel's name. */
fv_status fv_loop_launch(const fv_loop *loop, fv_stream *stream, fv_cuda_launch launch,
                         fv_error *err);

#endif
