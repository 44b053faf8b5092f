/* Launches and costs for the two general mma.sync kernels, direct and staged. */
#include "cuda/conv.h"

/* What one mma() takes of a multiprocessor, in cycles. */
#define MMA_CYCLES 1.7

enum {
    PARTINGS_whole = 1,
    PARTINGS_split = 4, /* 2 to 16 warps along the depth */
    FEWEST_WARPS = 4,
};

static double lay_out_direct(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int bm = kernel->pixels, bn = kernel->channels;
    const int ahead = kernel->settings[0], most_warps = kernel->settings[1];
    const int parts_shift = plan->step->tactic->variants > 1 ? plan->step->variant + 1 : 0;
    const int parts = 1 << parts_shift, warps = (int)fv_max(parts, FEWEST_WARPS);
    if (!fv_conv_suits_tensor_cores(plan))
        return FV_UNFIT;
    fv_conv_pack_for_warps(plan, 16, 64, bn);
    if (warps > most_warps || parts > p->slices || (ahead - 1) * parts >= p->slices)
        return FV_UNFIT;
    p->parts_shift = parts_shift;

    fv_cuda_launch *launch = &plan->launch;
    launch->threads = (unsigned)warps * 32;
    launch->shared_bytes = parts > 1 ? (unsigned)(warps * bm * bn * 4) : 0;
    launch->grid[0] = (unsigned)fv_div_up(p->pixels, bm * warps / parts);
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, bn);
    launch->grid[2] = (unsigned)plan->groups;

    const double slices = (double)p->slices * warps / parts;
    const double rounds = (double)fv_div_up(p->slices, parts * ahead);
    const double loads = slices * (bm * 64 / 44.0 + bn * 64 / (parts < warps ? 100.0 : 44.0));
    const double products = slices * bm * bn / 64 * MMA_CYCLES;
    const double stores =
        (double)warps / parts * bm * bn / 24 + (parts > 1 ? warps * bm * bn / 16.0 : 0);
    const int registers = 40 + bm * bn / 32 + ahead * (bm + bn) / 2 + bm;
    return fv_conv_seconds(
        plan, (fv_conv_load){
                  .blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2],
                  .resident = fv_conv_resident(plan, (int)fv_max(2048 / (registers * warps), 1)),
                  .busy = fmax(loads, products) + stores + 50 * warps,
                  .latency = 200 + rounds * 450 + (parts > 1 ? 150 : 0),
              });
}

static double lay_out_staged(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int bm = kernel->pixels, bn = kernel->channels, warps = kernel->settings[0];
    if (!fv_conv_suits_tensor_cores(plan))
        return FV_UNFIT;
    fv_conv_pack_for_warps(plan, 16, 128, kernel->settings[1]);
    plan->packing.is_swizzled = true;
    p->stages = 2 + plan->step->variant;
    if (p->stages > p->slices + 1)
        return FV_UNFIT;

    fv_cuda_launch *launch = &plan->launch;
    launch->threads = (unsigned)warps * 32;
    launch->shared_bytes = (unsigned)(fv_min(p->stages, p->slices) * (bm + bn) * 128);
    launch->grid[0] = (unsigned)fv_div_up(p->pixels, bm);
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, bn);
    launch->grid[2] = (unsigned)plan->groups;

    const double slice = fmax(bm * bn / 32.0 * MMA_CYCLES, (bm + bn) * 128 / 44.0);
    const double stall = fmax(150, 800.0 / (p->stages - 1) - slice);
    const int registers = 56 + 3 * bm * bn / warps / 64;
    return fv_conv_seconds(
        plan, (fv_conv_load){
                  .blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2],
                  .resident = fv_conv_resident(plan, (int)fv_max(2048 / (registers * warps), 1)),
                  .busy = p->slices * slice + bm * bn / 24.0,
                  .latency = 900 + p->slices * stall,
              });
}

#define DIRECT(depth, bm, bn, ahead, most_warps, blocks)                                 \
    FV_CONV_TACTIC("conv_direct_mma", "direct_" #depth "_" #bm "x" #bn "x" #ahead, NULL, \
                   PARTINGS_##depth, lay_out_direct, bm, bn, {ahead, most_warps})

#define INTEGER_DIRECT(depth, bm, bn, ahead, most_warps, blocks)                           \
    FV_INTEGER_CONV_TACTIC("conv_direct_mma", "direct_" #depth "_" #bm "x" #bn "x" #ahead, \
                           PARTINGS_##depth, lay_out_direct, bm, bn, {ahead, most_warps})

#define STAGED(bm, bn, warps_m, warps_n)                                                      \
    FV_CONV_TACTIC("conv_staged_mma", "staged_" #bm "x" #bn, NULL, 3, lay_out_staged, bm, bn, \
                   {(warps_m) * (warps_n), (bn) / (warps_n)})

#define INTEGER_STAGED(bm, bn, warps_m, warps_n)                                                \
    FV_INTEGER_CONV_TACTIC("conv_staged_mma", "staged_" #bm "x" #bn, 3, lay_out_staged, bm, bn, \
                           {(warps_m) * (warps_n), (bn) / (warps_n)})

/* clang-format off */
static const fv_tactic rows[] = {
    FV_DIRECT_TILES(DIRECT)
    FV_STAGED_TILES(STAGED)
    FV_INTEGER_DIRECT_TILES(INTEGER_DIRECT)
    FV_INTEGER_STAGED_TILES(INTEGER_STAGED)
};
/* clang-format on */

FV_CUDA_FAMILY(conv_mma, FV_CUDA_MMA, rows);
