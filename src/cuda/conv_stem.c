/* Tiles and costs for kernels/conv_stem_mma.cu. */
#include "cuda/conv.h"
#include "ops/pool.h"

static fv_conv_axis pool_axis(fv_window_axis axis)
{
    return (fv_conv_axis){axis.in, axis.size, axis.stride, 1, axis.pad, fv_divisor_of(axis.out)};
}

static bool is_small(fv_window_axis axis)
{
    /* Every window must touch the image. */
    return axis.pad < axis.size && (axis.out - 1) * axis.stride - axis.pad < axis.in &&
           axis.size <= 3 && axis.stride <= 3 && axis.dilation == 1;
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

/* A row of the window is one run of words in the patch, and so must start on a word. */
static void pack_by_rows(fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int pixel = p->in_channels + p->in_channels * p->x.stride % 2;
    const int row = (int)fv_round_up((int64_t)span(&p->x, 1) * pixel, 2);
    fv_conv_pack_as(plan, pixel, 32, FV_F16, true);
    plan->packing.tap_depth = pixel * p->x.dilation;
    plan->packing.row_depth = row;
    p->chunks = fv_divisor_of(row / 2);
    p->slices = (int)fv_div_up((int64_t)row * p->y.size, 32);
    p->stem.pixel_halves = fv_divisor_of(pixel);
}

/* The fewest tiles that fit a block; of those, the one with the fewest sectors to load. */
static bool set_tiles(fv_conv_params *p)
{
    fv_stem_setup *s = &p->stem;
    const int width = s->pool_x.out.value, height = s->pool_y.out.value;
    double least = INFINITY;
    for (int w = 1; w <= width && span(&s->pool_x, w) * s->pool_y.size <= FV_STEM_PIXELS; w++) {
        const int sums_width = span(&s->pool_x, w), patch_width = span(&p->x, sums_width);
        const int words = (int)fv_div_up((int64_t)patch_width * s->pixel_halves.value, 2);
        const int rows_apart = FV_STEM_PIXELS / words;
        int h = (int)fv_min((FV_STEM_PIXELS / sums_width - s->pool_y.size) / s->pool_y.stride + 1,
                            height);
        while (h > 0 && span(&p->y, span(&s->pool_y, h)) > rows_apart * FV_STEM_ROWS)
            h--;
        if (h == 0)
            continue;
        const int sums_height = span(&s->pool_y, h), patch_height = span(&p->y, sums_height);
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
        s->patch_words = fv_divisor_of(words);
        s->rows_apart = rows_apart;
    }
    return least < INFINITY;
}

static bool is_modest(const fv_conv_axis *axis)
{
    return axis->size <= 16 && axis->stride <= 16 && axis->dilation <= 16;
}

static double lay_out(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int bn = kernel->channels;
    const bool pools = plan->step->node_count > 1;
    if (plan->step->arithmetic != FV_F16 || plan->groups > 1 || p->in_channels > 4 ||
        !is_modest(&p->x) || !is_modest(&p->y) ||
        fv_node_input(plan->step->nodes[0], FV_CONV_RESIDUAL) || !set_pooling(plan))
        return FV_UNFIT;
    pack_by_rows(plan);
    if (p->slices * 16 > FV_STEM_MAX_WORDS || !set_tiles(p))
        return FV_UNFIT;

    const fv_conv_tiles *tiles = &p->stem.tiles;
    const int patch = p->stem.patch_words.value * tiles->patch_height.value;
    fv_cuda_launch *launch = &plan->launch;
    launch->threads = FV_STEM_PIXELS;
    launch->shared_bytes =
        (unsigned)(FV_STEM_MAX_WORDS * 4 + p->slices * bn * 64 + (patch + 4) * 4 +
                   (pools ? FV_STEM_PIXELS * (bn / 8 + 4) * 16 : 0));
    const int resident = fv_conv_resident(plan, kernel->settings[0]);
    launch->grid[1] = (unsigned)fv_div_up(p->out_channels, bn);
    launch->grid[0] = (unsigned)fv_clamp(
        plan->gpu->multiprocessors * resident / (int)launch->grid[1], 1, tiles->count);

    return fv_conv_seconds(plan, (fv_conv_load){
                                     .blocks = (double)tiles->count * launch->grid[1],
                                     .resident = resident,
                                     .busy = p->slices * (bn * 6.8 + 40) + 500 + bn * 12,
                                     .latency = 900,
                                 });
}

#define THEN_0 NULL
#define THEN_1 &fv_op_pool
#define ROW(name, bn, pools, blocks) \
    FV_CONV_TACTIC("conv_stem_mma", #name, THEN_##pools, 1, lay_out, FV_STEM_PIXELS, bn, {blocks})

static const fv_tactic rows[] = {FV_STEM_TILES(ROW)};

FV_CUDA_FAMILY(conv_stem, FV_CUDA_MMA, rows);
