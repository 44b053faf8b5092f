/* Tiles and costs for kernels/conv_separable_mma.cu. */
#include "cuda/conv.h"

enum {
    WARPS = FV_SEPARABLE_THREADS / 32,
    ROUNDS = 3, /* a thread filters 1, 2 or 4 runs of pixels */
    WIDTHS = 4, /* a block mixes them into 32, 64, 128 or 256 channels */
};

static bool is_depthwise_3x3(const fv_node *conv)
{
    const fv_window window = fv_conv_window(conv);
    return window.groups == window.in_channels && window.groups == window.out_channels &&
           window.y.size == 3 && window.x.size == 3 && !fv_node_input(conv, FV_CONV_RESIDUAL) &&
           !fv_node_input(conv, FV_CONV_SLOPES) && fv_conv_has_constant_parameters(conv);
}

static double lay_out(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const fv_node *depthwise = plan->step->nodes[0];
    const fv_window mixing = fv_conv_window(plan->conv);
    const int quads = (int)fv_div_up(p->in_channels, 4), run = kernel->pixels;
    if (!fv_conv_is_pointwise(&mixing) || plan->groups > 1 || !is_depthwise_3x3(depthwise) ||
        !fv_conv_suits_tensor_cores(plan) || quads > FV_SEPARABLE_THREADS)
        return FV_UNFIT;
    fv_conv_pack_for_warps(plan, 16, 64, 32);

    const int rounds = 1 << plan->step->variant % ROUNDS;
    const int most_blocks = 1 << plan->step->variant / ROUNDS;
    const int rows_apart = FV_SEPARABLE_THREADS / quads, pixels = rounds * run * rows_apart;
    const int all_blocks = p->rows / 32, columns = (int)fv_div_up(all_blocks, most_blocks);
    const int blocks = (int)fv_div_up(all_blocks, columns);
    const int tiles = (int)fv_div_up(pixels, 16) * blocks;
    int parts_shift = 0;
    while (kernel->settings[0] && tiles << (parts_shift + 1) <= WARPS &&
           2 << parts_shift <= p->slices)
        parts_shift++;
    if (2 * blocks <= most_blocks || (rounds > 1 && pixels >= 2 * p->pixels) ||
        (kernel->settings[0] && !parts_shift))
        return FV_UNFIT;

    fv_separable_setup *s = &p->separable;
    *s = (fv_separable_setup){
        .activation = ((const fv_conv_attrs *)depthwise->attrs)->activation,
        .quads = fv_divisor_of(quads),
        .blocks = fv_divisor_of(blocks),
        .slice_octets = fv_divisor_of((int64_t)blocks * 32 * 4),
        .pixels = pixels,
        .rows_apart = rows_apart,
        .pitch = (p->slices | 1) * 4,
        .parts_shift = parts_shift,
        .jobs = tiles,
    };
    fv_cuda_launch *launch = &plan->launch;
    launch->threads = FV_SEPARABLE_THREADS;
    launch->shared_bytes =
        (unsigned)(16 * (p->slices * s->slice_octets.value + (pixels + 8) * s->pitch) +
                   (parts_shift ? WARPS * 2048 : 0));
    launch->grid[0] = (unsigned)fv_div_up(p->pixels, pixels);
    launch->grid[1] = (unsigned)columns;

    const double mixing_cycles = (double)tiles * (p->slices * 24 + 40);
    const double blocks_each = (double)launch->grid[0] * columns / plan->gpu->multiprocessors;
    const double late_weights = blocks_each > 1 ? 700 + p->slices * blocks * 2048 / 44.0 : 0;
    return fv_conv_seconds(plan,
                           (fv_conv_load){
                               .blocks = (double)launch->grid[0] * columns,
                               .resident = fv_conv_resident(plan, 2),
                               .busy = rounds * run * 300 + mixing_cycles + late_weights,
                               .latency = 350 + rounds * 350 + (p->slices >> parts_shift) * 60 +
                                          (parts_shift ? 150 : 0),
                           });
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    FV_TRY(fv_conv_prepare(step, err));
    fv_conv_plan *plan = step->state, filter = *plan;
    filter.conv = step->nodes[0];
    filter.groups = plan->params.in_channels;
    filter.params.in_channels = filter.params.out_channels = 1;
    filter.params.taps = 9;
    filter.params.taps_across = fv_divisor_of(3);
    fv_conv_pack_depthwise(&filter);
    FV_TRY(fv_conv_pack(step, &filter, err));
    plan->params.separable.weights = filter.params.weights;
    plan->params.separable.bias = filter.params.bias;
    plan->params.separable.rows = filter.params.rows;
    return FV_OK;
}

#define SPLITS_whole 0
#define SPLITS_split 1
#define ROW(depth, pixels)                                              \
    {.name = "conv_separable_" #depth "_" #pixels,                      \
     .ops = {&fv_op_conv, &fv_op_conv},                                 \
     .params = &(const fv_conv_kernel){"conv_separable_mma",            \
                                       "separable_" #depth "_" #pixels, \
                                       lay_out,                         \
                                       pixels,                          \
                                       0,                               \
                                       {SPLITS_##depth}},               \
     .variants = ROUNDS * WIDTHS,                                       \
     .packs_constants = true,                                           \
     .cost = fv_conv_cost,                                              \
     .prepare = prepare,                                                \
     .run = fv_conv_run},

static const fv_tactic rows[] = {FV_SEPARABLE_TILES(ROW)};

FV_CUDA_FAMILY(conv_separable, FV_CUDA_MMA, rows);
