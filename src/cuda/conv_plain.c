/* Launches and costs for the convolutions that need no tensor cores: tiled, dot and depthwise. */
#include "cuda/conv.h"

static double lay_out_tiled(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int bm = kernel->pixels, bn = kernel->channels;
    const fv_dtype dtype = (fv_dtype)kernel->settings[0];
    if (dtype == FV_F16 && plan->step->arithmetic != FV_F16)
        return FV_UNFIT;
    fv_conv_pack_as(plan, 4, FV_PLAIN_DEPTH, dtype, false);

    fv_cuda_launch *launch = &plan->launch;
    const int teams = kernel->settings[1];
    if (teams > p->slices)
        return FV_UNFIT;

    launch->threads = (unsigned)teams * FV_PLAIN_THREADS;
    launch->shared_bytes = (unsigned)(teams * FV_PLAIN_DEPTH * (bm + 4 + bn) * 4);
    launch->grid[0] = (unsigned)fv_div_up(p->pixels, bm);
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, bn);
    launch->grid[2] = (unsigned)plan->groups;

    const double products = FV_PLAIN_DEPTH * bm * bn / 128.0 * (dtype == FV_F16 ? 0.7 : 1);
    const double gathers = bm * (p->in.has_octets ? 2.0 : 4.0) + bn;
    const double run = bm * bn / 8.0 / FV_PLAIN_THREADS;
    return fv_conv_seconds(
        plan,
        (fv_conv_load){
            .blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2],
            .resident = (int)fmax(512 / (48 + 14 * run) / teams, 1),
            .busy = p->slices * (products * (1 + 1 / run) + gathers) + bm * bn / 8.0,
            .latency = 700 + ceil((double)p->slices / teams) * fmax(100, 1000 - teams * products),
        });
}

static double lay_out_dot(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int run = kernel->pixels;
    fv_conv_pack_as(plan, FV_DOT_DEPTH, FV_DOT_DEPTH, FV_I8, true);

    fv_cuda_launch *launch = &plan->launch;
    launch->threads = FV_DOT_THREADS;
    launch->grid[0] = (unsigned)fv_div_up(p->pixels, (int64_t)FV_DOT_THREADS * run);
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, 8);
    launch->grid[2] = (unsigned)plan->groups;

    const double products = plan->gpu->arch >= 61 ? 64 : 400;
    const double gathers = p->in.has_octets ? 64 : 40.0 * fmin(p->in_channels, FV_DOT_DEPTH);
    const double slice = 60 + run * (products + gathers);
    return fv_conv_seconds(
        plan, (fv_conv_load){
                  .blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2],
                  .resident = 4,
                  .busy = p->slices * slice + 200 * run,
                  .latency = 500 + 300 * p->slices,
              });
}

static double lay_out_depthwise(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int run = kernel->pixels, size = kernel->settings[0], stride = kernel->settings[1];
    /* Its sums are floats, in which those of levels are exact only up to 2^24. */
    if (p->in_channels != 1 || plan->groups == 1 || (plan->is_integer && p->taps > 512))
        return FV_UNFIT;
    if (size && (p->x.size != size || p->y.size != size || p->out_channels != 1 ||
                 !(p->in.is_half || p->in.is_levels) || !p->in.has_octets ||
                 (run > 1 && (p->x.stride != stride || p->x.dilation != 1))))
        return FV_UNFIT;

    fv_conv_pack_depthwise(plan);
    p->depthwise.octets = fv_divisor_of(fv_div_up(p->out_channels, 8));
    p->depthwise.runs = fv_divisor_of(fv_div_up(p->x.out.value, run));

    const int64_t threads =
        (int64_t)p->batch * p->y.out.value * p->depthwise.runs.value * p->depthwise.octets.value;
    plan->launch.threads = FV_DEPTHWISE_THREADS;
    plan->launch.grid[0] = (unsigned)fv_div_up(threads, FV_DEPTHWISE_THREADS);

    const double loads =
        size ? size * ((run - 1) * stride + size) : p->taps * (p->in.has_octets ? 1.5 : 5);
    return fv_conv_seconds(plan, (fv_conv_load){
                                     .blocks = plan->launch.grid[0],
                                     .resident = size ? 4 : 8,
                                     .busy = 20 * loads + p->taps * (32 + 8.0 * run),
                                     .latency = 200 + 400 * (size == 3 ? 1
                                                             : size    ? size
                                                                       : p->taps),
                                 });
}

#define DTYPE_float FV_F32
#define DTYPE_half FV_F16
#define TILED(type, bm, bn, teams)                                                   \
    FV_CONV_TACTIC("conv_plain", "plain_" #type "_" #bm "x" #bn "x" #teams, NULL, 1, \
                   lay_out_tiled, bm, bn, {DTYPE_##type, teams})

#define DEPTHWISE(size, run, stride)                                                   \
    FV_CONV_TACTIC("conv_depthwise", "depthwise_" #size "_" #run "_" #stride, NULL, 1, \
                   lay_out_depthwise, run, 8, {size, stride})

#define DOT(run) FV_INTEGER_CONV_TACTIC("conv_dot", "dot_" #run, 1, lay_out_dot, run, 8)

#define INTEGER_DEPTHWISE(size, run, stride)                                             \
    FV_INTEGER_CONV_TACTIC("conv_depthwise", "depthwise_" #size "_" #run "_" #stride, 1, \
                           lay_out_depthwise, run, 8, {size, stride})

/* clang-format off */
static const fv_tactic rows[] = {
    FV_PLAIN_TILES(TILED)
    FV_DEPTHWISE_TILES(DEPTHWISE)
    FV_CONV_TACTIC("conv_depthwise", "depthwise_any", NULL, 1, lay_out_depthwise, 1, 8)
    FV_DOT_TILES(DOT)
    FV_INTEGER_DEPTHWISE_TILES(INTEGER_DEPTHWISE)
    FV_INTEGER_CONV_TACTIC("conv_depthwise", "depthwise_any", 1, lay_out_depthwise, 1, 8)
};
/* clang-format on */

FV_CUDA_FAMILY(conv_plain, FV_CUDA_PLAIN, rows);
