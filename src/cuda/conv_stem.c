/* Tiles and costs for kernels/conv_stem_mma.cu. */
#include "cuda/conv.h"
#include "ops/pool.h"

static fv_conv_axis pool_axis(fv_window_axis axis)
{
    return (fv_conv_axis){axis.in, axis.size, axis.stride, 1, axis.pad, fv_divisor_of(axis.out)};
}

static bool is_small(fv_window_axis axis)
{
    return axis.size <= 3 && axis.stride <= 3 && axis.dilation == 1;
}

static bool set_pooling(fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    fv_window window = {.y = {p->y.out.value, p->y.out.value, 1, 1, 1},
                        .x = {p->x.out.value, p->x.out.value, 1, 1, 1}};
    if (plan->step->node_count > 1) {
        const fv_node *pool = plan->step->nodes[1];
        const fv_conv_attrs *conv = plan->step->nodes[0]->attrs;
        window = fv_pool_window(pool);
        if (((const fv_pool_attrs *)pool->attrs)->kind != FV_POOL_MAX ||
            conv->activation.kind > FV_CLIP || !is_small(window.y) || !is_small(window.x))
            return false;
    }
    p->stem.pool_y = pool_axis(window.y);
    p->stem.pool_x = pool_axis(window.x);
    return true;
}

/* The inputs that `count` outputs read. */
static int span(const fv_conv_axis *axis, int count)
{
    return (count - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

/* The fewest tiles whose sums fit a block; of those, the one with the fewest sectors to load. */
static void set_tiles(fv_conv_params *p)
{
    fv_stem_setup *s = &p->stem;
    const int width = s->pool_x.out.value, height = s->pool_y.out.value;
    double least = INFINITY;
    for (int w = 1; w <= width && span(&s->pool_x, w) * s->pool_y.size <= FV_STEM_PIXELS; w++) {
        const int sums_width = span(&s->pool_x, w);
        const int h = (int)fv_min(
            (FV_STEM_PIXELS / sums_width - s->pool_y.size) / s->pool_y.stride + 1, height);
        const int sums_height = span(&s->pool_y, h);
        const int patch_width = span(&p->x, sums_width), patch_height = span(&p->y, sums_height);
        const int64_t across = fv_div_up(width, w), down = fv_div_up(height, h);
        const double work =
            (double)(across * down) * (8 * FV_STEM_PIXELS + (patch_width + 8.0) * patch_height);
        if (work >= least)
            continue;
        least = work;
        s->tiles = (fv_conv_tiles){w,
                                   h,
                                   1,
                                   (int)(across * down * p->batch),
                                   fv_divisor_of(across),
                                   fv_divisor_of(down),
                                   fv_divisor_of(patch_width),
                                   fv_divisor_of(patch_height)};
        s->sums_width = fv_divisor_of(sums_width);
        s->sums_height = sums_height;
        s->tile_width = fv_divisor_of(w);
    }
}

static bool is_modest(const fv_conv_axis *axis)
{
    return axis->stride <= 16 && axis->dilation <= 16;
}

static double lay_out(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int bn = kernel->channels;
    const bool pools = plan->step->node_count > 1;
    if (plan->step->arithmetic != FV_F16 || plan->groups > 1 || p->in_channels > 4 ||
        p->taps > FV_STEM_MAX_TAPS || !is_modest(&p->x) || !is_modest(&p->y) ||
        fv_node_input(plan->step->nodes[0], FV_CONV_RESIDUAL) || !set_pooling(plan))
        return FV_UNFIT;
    fv_conv_pack_as(plan, 4, 32, FV_F16, true);
    set_tiles(p);

    const fv_conv_tiles *tiles = &p->stem.tiles;
    const int patch = tiles->patch_width.value * tiles->patch_height.value;
    fv_cuda_launch *launch = &plan->launch;
    launch->threads = FV_STEM_PIXELS;
    launch->shared_bytes = (unsigned)(FV_STEM_MAX_TAPS * 4 + p->slices * bn * 64 + (patch + 1) * 8 +
                                      (pools ? FV_STEM_PIXELS * (bn / 8 + 4) * 16 : 0));
    const int resident = fv_conv_resident(plan, kernel->settings[0]);
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, bn);
    launch->grid[0] = (unsigned)fv_clamp(
        plan->gpu->multiprocessors * resident / (int)launch->grid[1], 1, tiles->count);

    return fv_conv_seconds(plan, (fv_conv_load){
                                     .blocks = (double)tiles->count * launch->grid[1],
                                     .resident = resident,
                                     .busy = p->slices * (bn * 6.8 + 40) + patch * 0.4 + bn * 12,
                                     .latency = 900,
                                 });
}

#define THEN_0 NULL
#define THEN_1 &fv_op_pool
#define ROW(name, bn, pools, blocks) \
    FV_CONV_TACTIC("conv_stem_mma", #name, THEN_##pools, 1, lay_out, FV_STEM_PIXELS, bn, {blocks})

static const fv_tactic rows[] = {FV_STEM_TILES(ROW)};

FV_CUDA_FAMILY(conv_stem, FV_CUDA_MMA, rows);
