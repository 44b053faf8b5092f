#include "cuda/lines.h"

#include <stdlib.h>

enum {
    BLOCK_BITS = 8
};
_Static_assert(1 << BLOCK_BITS == FV_LINES_THREADS, "teams are ranges of a thread index's bits");

static bool keeps_alignment(const fv_walk *walk, int track, fv_dtype dtype)
{
    int jumps = 0;
    for (int axis = 0; axis < walk->rank; axis++)
        jumps |= walk->axes[axis].steps[track];
    return jumps % (16 / (int)fv_dtype_size(dtype)) == 0;
}

/* How far apart in the input a walk's first two runs are. */
static int64_t spacing(const fv_walk *walk)
{
    return walk->rank > 0 ? llabs(walk->axes[0].steps[0]) : INT64_MAX;
}

static int bits_for(int64_t count)
{
    int bits = 0;
    while ((int64_t)1 << bits < count && bits < BLOCK_BITS)
        bits++;
    return bits;
}

static void form_teams(fv_lines_plan *plan, int share, const fv_device *device)
{
    const fv_walk *across = &plan->across.walk, *along = &plan->along.walk;
    const int64_t resident = 1024 * (int64_t)fv_cuda_traits_of(device)->multiprocessors;
    int bits = bits_for(fv_min(fv_div_up(along->count, share), fv_div_up(resident, across->count)));

    /* Enough adjacent threads follow the input's layout to cover 32 elements. */
    const int run = plan->across.run * plan->along.run;
    if (spacing(along) <= spacing(across)) {
        bits = (int)fv_max(bits, bits_for(fv_min(along->count, 32 / run)));
        plan->low_bit = 0;
    } else {
        bits =
            (int)fv_min(bits, BLOCK_BITS - bits_for(fv_min(across->count, 16 / plan->across.run)));
        plan->low_bit = BLOCK_BITS - bits;
    }
    plan->team_bits = bits;
    plan->blocks = (unsigned)fv_div_up(across->count, FV_LINES_THREADS >> bits);
}

bool fv_lines_plan_of(const fv_loop *whole, uint32_t mask, int run_across, int run_along, int share,
                      const fv_device *device, fv_lines_plan *plan)
{
    plan->across = plan->along = *whole;
    for (int axis = 0; axis < whole->shape.rank; axis++)
        (mask >> axis & 1 ? &plan->across : &plan->along)->shape.dims[axis] = 1;
    if (!fv_loop_plan(&plan->across, run_across) || !fv_loop_plan(&plan->along, run_along))
        return false;

    const fv_loop *runs = run_across > 1 ? &plan->across : &plan->along;
    const fv_loop *other = run_across > 1 ? &plan->along : &plan->across;
    for (int track = 0; track < whole->track_count; track++) {
        plan->operands[track] = runs->operands[track];
        plan->operands[track].is_wide &=
            keeps_alignment(&other->walk, track, whole->views[track].dtype);
    }
    form_teams(plan, share, device);
    return true;
}

double fv_lines_seconds(const fv_lines_plan *plan, const fv_step *step, double passes, int parts)
{
    const int run = plan->across.run * plan->along.run;
    const double runs = (double)plan->across.walk.count * plan->along.walk.count;
    const double threads = (double)plan->blocks * parts * FV_LINES_THREADS;
    const double each_run = 30 + run * (plan->operands[0].is_wide ? 3 : 16);
    const double instructions = passes * (runs * each_run + threads * (20 + 4 * plan->team_bits));
    const double runs_each = ceil(plan->along.walk.count / (double)(parts << plan->team_bits));
    const double bytes = (plan->low_bit > 0 ? plan->across : plan->along).bytes;
    return fv_cuda_seconds(step, bytes, instructions,
                           1 + passes * runs_each * each_run / FV_TRIP_INSTRUCTIONS);
}

fv_lines fv_lines_of(const fv_lines_plan *plan, void *in, void *out)
{
    fv_lines lines = {plan->operands[0], plan->operands[1], plan->low_bit,
                      plan->team_bits,   plan->across.walk, plan->along.walk};
    lines.in.data = in;
    lines.out.data = out;
    return lines;
}

fv_view fv_lines_result_view(const fv_value *result, int input_rank, uint32_t mask)
{
    fv_view view = result->view;
    for (int axis = 0, kept = 0; axis < input_rank; axis++) {
        const bool is_reduced = mask >> axis & 1;
        view.strides[axis] = is_reduced ? 0 : result->view.strides[kept];
        kept += !is_reduced || result->shape.rank == input_rank;
    }
    return view;
}
