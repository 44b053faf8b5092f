/* Tiles and costs for kernels/conv_stem_mma.cu and conv_stem_wgmma.cu. */
#include "cuda/conv.h"
#include "ops/pool.h"

/* Variants: the steps of two rows that a tile is tall. */
static const int tile_steps[] = {1, 2, 3, 4, 5, 6, 8, 10, 14};

static bool halves_map(fv_window_axis axis, int size)
{
    return axis.size == size && axis.stride == 2 && axis.dilation == 1;
}

static bool set_pooling(fv_conv_plan *plan)
{
    fv_stem_setup *s = &plan->params.stem;
    s->out_width = plan->params.x.out.value;
    s->out_height = plan->params.y.out.value;
    if (plan->step->node_count == 1)
        return true;

    const fv_node *pool = plan->step->nodes[1];
    const fv_window window = fv_pool_window(pool);
    const int size = window.x.size;
    *s = (fv_stem_setup){.out_width = window.x.out,
                         .out_height = window.y.out,
                         .overlaps = size == 3,
                         .pad_x = window.x.pad,
                         .pad_y = window.y.pad};
    return ((const fv_pool_attrs *)pool->attrs)->kind == FV_POOL_MAX &&
           ((const fv_conv_attrs *)plan->conv->attrs)->activation.kind <= FV_CLIP &&
           (size == 2 || size == 3) && halves_map(window.y, size) && halves_map(window.x, size);
}

/* The inputs that `count` outputs read. */
static int span(const fv_conv_axis *axis, int count)
{
    return (count - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

/* A row of the window is one run of words in the patch, and so must start on a word. */
static void pack_by_rows(fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int pixel = p->in_channels + p->in_channels * p->x.stride % 2;
    const int row = (int)fv_round_up((int64_t)span(&p->x, 1) * pixel, 2);
    fv_conv_pack_for_warps(plan, 2 * pixel, 64, 32);
    plan->packing.tap_depth = pixel * p->x.dilation;
    plan->packing.row_depth = row;
    p->chunks = fv_divisor_of(row / 2);
    p->slices = (int)fv_div_up((int64_t)row * p->y.size, 32);
    p->stem.pixel_halves = pixel;
}

/* A tile is as wide as the warps' strips, unless the patch would then have more columns than
 * threads. */
static bool set_tiles(fv_conv_params *p, int scale, int steps)
{
    fv_stem_setup *s = &p->stem;
    /* A window's last word may reach half a pixel further. */
    const int most_sums = (FV_STEM_THREADS - 1 - span(&p->x, 1)) / p->x.stride + 1;
    const int most_width =
        (int)fv_min(FV_STEM_THREADS / 32 * (16 - 2 * s->overlaps), most_sums - s->overlaps) / scale;
    if (span(&p->x, 1) >= FV_STEM_THREADS || most_width < 1)
        return false;

    const int across = (int)fv_div_up(s->out_width, most_width),
              width = (int)fv_div_up(s->out_width, across);
    const int height = 2 * steps / scale, down = (int)fv_div_up(s->out_height, height);
    const int patch_width = span(&p->x, width * scale + s->overlaps) + 1;
    s->tiles = (fv_conv_tiles){width,
                               height,
                               1,
                               across * down * p->batch,
                               fv_divisor_of(across),
                               fv_divisor_of(down),
                               fv_divisor_of(patch_width),
                               fv_divisor_of(span(&p->y, 2 * steps + s->overlaps))};
    /* An odd number of words would make half as many bank conflicts again. */
    s->row_halves = (int)fv_round_up((int64_t)patch_width * s->pixel_halves, 4);
    return steps == 1 || height < 2 * s->out_height;
}

static bool is_modest(const fv_conv_axis *axis)
{
    return axis->size <= 16 && axis->stride <= 16 && axis->dilation <= 16;
}

static bool is_stem(fv_conv_plan *plan)
{
    const fv_conv_params *p = &plan->params;
    return plan->step->arithmetic == FV_F16 && plan->groups == 1 && p->in_channels <= 4 &&
           is_modest(&p->x) && is_modest(&p->y) && !fv_node_input(plan->conv, FV_CONV_RESIDUAL) &&
           set_pooling(plan);
}

static double lay_out(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int bn = kernel->channels, steps = tile_steps[plan->step->variant];
    if (!is_stem(plan))
        return FV_UNFIT;
    pack_by_rows(plan);
    if (p->slices * 16 > FV_STEM_THREADS ||
        !set_tiles(p, plan->step->node_count > 1 ? 2 : 1, steps))
        return FV_UNFIT;

    /* Sums that no output needs read past the patch, and spare rows of a load go there. */
    const fv_stem_setup *s = &p->stem;
    const int height = s->tiles.patch_height.value;
    const int halves =
        (height + p->y.stride + 1) * s->row_halves + span(&p->x, 65) * s->pixel_halves;
    fv_cuda_launch *launch = &plan->launch;
    launch->threads = FV_STEM_THREADS;
    launch->shared_bytes = (unsigned)(p->slices * bn * 64 + FV_STEM_THREADS * 4 + 2 * halves);
    launch->grid[0] = (unsigned)s->tiles.count;
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, bn);

    const double step = p->slices * (bn * 2.0 + 160) + bn * 6;
    return fv_conv_seconds(
        plan, (fv_conv_load){
                  .blocks = (double)launch->grid[0] * launch->grid[1],
                  .resident = fv_conv_resident(plan, kernel->settings[0]),
                  .busy = (steps + s->overlaps) * step + height * 30 + 200,
                  .latency = 900 * ceil(height / 12.0) + (steps + s->overlaps) * step / 2,
              });
}

#define THEN_0 NULL
#define THEN_1 &fv_op_pool
#define ROW(name, bn, pools, blocks)                                                           \
    FV_CONV_TACTIC("conv_stem_mma", #name, THEN_##pools, FV_COUNT(tile_steps), lay_out, 0, bn, \
                   {blocks})

static const fv_tactic rows[] = {FV_STEM_TILES(ROW)};

FV_CUDA_FAMILY(conv_stem, FV_CUDA_MMA, rows);

static bool suits_wide_stem(fv_conv_plan *plan)
{
    const fv_conv_params *p = &plan->params;
    return is_stem(plan) && p->y.size == FV_WIDE_STEM_ROWS && p->x.size <= 8 && p->y.stride == 2 &&
           p->x.stride == 2 && p->y.dilation == 1 && p->x.dilation == 1 && p->out.is_half &&
           p->out.has_octets && p->out_channels % 8 == 0;
}

/* A variant is the count of tiles for each multiprocessor, less one. */
static double lay_out_wide(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    fv_stem_setup *s = &p->stem;
    if (p->in.is_half != kernel->settings[0] || !suits_wide_stem(plan))
        return FV_UNFIT;
    fv_conv_pack_for_warps(plan, 8, 64, 32);
    plan->packing.row_depth = plan->packing.slice;
    plan->packing.lane_run = FV_CONV_LANE_ROWS;
    plan->packing.is_swizzled = true;
    p->slices = FV_WIDE_STEM_ROWS;
    p->rows = (int)fv_round_up(p->out_channels, 64);

    const int across = (int)fv_div_up(s->out_width, (FV_WIDE_STEM_SUMS - s->overlaps) / 2);
    const int64_t strips = (int64_t)across * p->batch * (p->rows / 64);
    const int64_t room = (plan->step->variant + 1L) * plan->gpu->multiprocessors;
    const int height = (int)fv_div_up(s->out_height, fv_max(room / strips, 1));
    const int down = (int)fv_div_up(s->out_height, height);
    s->tiles = (fv_conv_tiles){(int)fv_div_up(s->out_width, across),
                               height,
                               1,
                               across * down * p->batch,
                               fv_divisor_of(across),
                               fv_divisor_of(down)};

    /* Room to align, the weights, and the ring. */
    fv_cuda_launch *launch = &plan->launch;
    launch->threads = FV_STEM_THREADS;
    launch->shared_bytes =
        1024 + FV_WIDE_STEM_ROWS * 64 * 64 + FV_WIDE_STEM_RING * FV_STEM_THREADS * 16;
    launch->grid[0] = (unsigned)s->tiles.count;
    launch->grid[1] = (unsigned)p->rows / 64;

    const int steps = 2 * height + s->overlaps;
    return fv_conv_seconds(
        plan, (fv_conv_load){
                  .blocks = (double)launch->grid[0] * launch->grid[1],
                  .resident = FV_WIDE_STEM_BLOCKS,
                  .busy = steps * (FV_WIDE_STEM_ROWS * FV_WIDE_STEM_SUMS + 100.0) + 500,
                  .latency = 1500 + steps * 500,
              });
}

#define WIDE_ROW(type, is_half)                                                                 \
    FV_CONV_TACTIC("conv_stem_wgmma", "wide_stem_" #type, &fv_op_pool, 2 * FV_WIDE_STEM_BLOCKS, \
                   lay_out_wide, 0, 64, {is_half})

static const fv_tactic wide_rows[] = {WIDE_ROW(float, false) WIDE_ROW(half, true)};

FV_CUDA_FAMILY(conv_wide_stem, FV_CUDA_WGMMA, wide_rows);
