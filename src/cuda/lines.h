/* Planning the two walks of kernels/lines.h, and the teams that share them. */
#ifndef FV_CUDA_LINES_H
#define FV_CUDA_LINES_H

#include "cuda/kernels/lines.h"
#include "cuda/loop.h"

typedef struct fv_lines_plan {
    fv_loop across, along;
    fv_operand operands[FV_WALK_TRACKS]; /* without addresses */
    int low_bit, team_bits;
    unsigned blocks;
} fv_lines_plan;

/*
 * Splits `whole`, whose first track is the input, into lines along the axes of `mask`. At most one
 * of the runs is longer than 1. Teams grow until the GPU is full, or until a thread has only
 * `share` runs. False as fv_loop_plan() is.
 */
bool fv_lines_plan_of(const fv_loop *whole, uint32_t mask, int run_across, int run_along, int share,
                      const fv_device *device, fv_lines_plan *plan);

/* The seconds for `passes` over each line, if `parts` rows of blocks share it. */
double fv_lines_seconds(const fv_lines_plan *plan, const fv_step *step, double passes, int parts);

fv_lines fv_lines_of(const fv_lines_plan *plan, void *in, void *out);

/* The view of a result under its input's axes, with a stride of 0 on the reduced ones. */
fv_view fv_lines_result_view(const fv_value *result, int input_rank, uint32_t mask);

#endif
