/* Tiles, rings and costs for kernels/conv_wgmma.cu. */
#include "cuda/conv.h"

enum {

    MAX_BOX = 256, /* TMA's limit on each side */
    SPLITS = 4,    /* 1, 2, 4 or 8 blocks */
    RESIDENCIES = 3,
    VARIANTS = 2 * SPLITS * RESIDENCIES,
};

/* The settings of a row. */
enum {
    GROUPS,
    MOST_RESIDENT,
    ROW_BYTES
};

static bool continues(int outer_stride, int inner_stride, int inner_count, int outer_count)
{
    return outer_count == 1 || inner_count == 1 ||
           outer_stride == (int64_t)inner_stride * inner_count;
}

/* A 1x1 convolution does not care where rows end, and longer rows waste less of each tile. */
static void join_rows(fv_conv_params *p)
{
    fv_conv_operand *const operands[] = {&p->in, &p->out, &p->residual};
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < FV_COUNT(operands); i++)
            if (!continues(operands[i]->y, operands[i]->x, p->x.in, p->y.in))
                return;
        for (size_t i = 0; i < FV_COUNT(operands); i++) {
            operands[i]->x = p->x.in == 1 ? operands[i]->y : operands[i]->x;
            operands[i]->y = operands[i]->n;
        }
        p->x.in *= p->y.in;
        p->y.in = p->batch;
        p->batch = 1;
        p->x.out = fv_divisor_of(p->x.in);
        p->y.out = fv_divisor_of(p->y.in);
    }
}

/* The size of the fewest, and then most even, parts of at most `most` that cover `total`. */
static int even_part(int total, int most)
{
    return (int)fv_div_up(total, fv_div_up(total, most));
}

typedef struct box {
    int width, height, images, group_rows;
    int64_t count;
    double traffic;
} box;

typedef struct box_search {
    const fv_conv_params *p;
    int halo_x, halo_y;
    box best;
} box_search;

static void consider(box_search *search, box b)
{
    const fv_conv_params *p = search->p;
    if ((b.width + search->halo_x) * p->x.stride > MAX_BOX ||
        (b.height + search->halo_y) * p->y.stride > MAX_BOX)
        return;
    b.count = fv_div_up(p->x.out.value, b.width) * fv_div_up(p->y.out.value, b.height) *
              fv_div_up(p->batch, b.images);
    b.traffic = (double)(b.width + search->halo_x) * (b.height + search->halo_y) * b.images;
    const box *best = &search->best;
    if (!best->count || b.count < best->count ||
        (b.count == best->count && b.traffic < best->traffic))
        search->best = b;
}

/* The box that covers the output in the fewest tiles of `rows` rows. Its count is 0 if none fits.
 */
static box find_box(const fv_conv_params *p, int rows, int halo_x, int halo_y)
{
    const int width = p->x.out.value, height = p->y.out.value;
    box_search search = {p, halo_x, halo_y};

    /* Eight outputs across are one group of rows, so the halo between groups is stepped over. */
    if (halo_x)
        consider(&search, (box){8, even_part(height, rows / 8), 1, 8 + halo_x});

    /* Otherwise the patch's rows are taken as they come, and those in the halo are wasted. */
    for (int w = (int)fv_min(width, rows); w >= 1; w--) {
        w = even_part(width, w);
        const int lines = (int)fv_min((rows + halo_x) / (w + halo_x), MAX_BOX / p->y.stride);
        for (int h = (int)fv_min(height, lines); h >= 1; h--) {
            h = even_part(height, h);
            consider(&search, (box){w, h, even_part(p->batch, (lines + halo_y) / (h + halo_y)), 8});
            if (p->batch == 1 || halo_y)
                break;
        }
        if (height == 1 && p->batch == 1 && search.best.count)
            break;
    }
    return search.best;
}

static bool set_tiles(fv_conv_plan *plan, int rows, int row_bytes, bool with_halo)
{
    fv_conv_params *p = &plan->params;
    const int halo_x = with_halo ? (p->x.size - 1) * p->x.dilation : 0;
    const int halo_y = with_halo ? (p->y.size - 1) * p->y.dilation : 0;
    const box b = find_box(p, rows, halo_x, halo_y);
    if (!b.count)
        return false;

    const int patch_width = b.width + halo_x, patch_height = b.height + halo_y;
    fv_wgmma_setup *s = &p->wgmma;
    s->tiles = (fv_conv_tiles){b.width,
                               b.height,
                               b.images,
                               (int)b.count,
                               fv_divisor_of(fv_div_up(p->x.out.value, b.width)),
                               fv_divisor_of(fv_div_up(p->y.out.value, b.height)),
                               fv_divisor_of(patch_width),
                               fv_divisor_of(patch_height)};
    s->group_rows = b.group_rows;
    s->taps_per_patch = with_halo ? p->taps : 1;
    s->patch_taps_x = with_halo ? p->x.size : 1;
    s->patch_taps_y = with_halo ? p->y.size : 1;
    s->step_x = p->x.dilation * row_bytes / 16;
    s->step_y = p->y.dilation * patch_width * row_bytes / 16 - s->patch_taps_x * s->step_x;
    s->patches = p->slices / s->taps_per_patch;
    s->patch_bytes = patch_width * patch_height * b.images * row_bytes;
    s->pixels.slot_bytes = (int)fv_round_up(s->patch_bytes, 1024);

    /* An axis of size 1 has no stride of its own, and TMA still wants a valid one. */
    const uint64_t any = (uint64_t)fv_round_up(p->in_channels, 16),
                   size = (uint64_t)plan->element_size;
    plan->input_tiling = (fv_cuda_tiling){
        .dtype = plan->packing.dtype,
        .rank = 4,
        .dims = {p->in_channels, p->x.in, p->y.in, p->batch},
        .strides = {0, size * (p->x.in > 1 ? (uint64_t)p->in.x : any),
                    size * (p->y.in > 1 ? (uint64_t)p->in.y : any),
                    size * (p->batch > 1 ? (uint64_t)p->in.n : any)},
        .box = {plan->packing.slice, patch_width * p->x.stride, patch_height * p->y.stride,
                b.images},
        .steps = {1, p->x.stride, p->y.stride, 1},
        .swizzle_bytes = row_bytes,
    };
    return true;
}

/* Shares `budget` between the rings. False if it is too little, or more than they can use. */
static bool set_rings(fv_conv_plan *plan, int budget, int smaller_budget, int tiles_each)
{
    fv_wgmma_setup *s = &plan->params.wgmma;
    const int patches = (int)fv_div_up(s->patches, 1 << s->split_shift);
    const int slices = patches * s->taps_per_patch;
    const int most_patches = (int)fv_min((int64_t)patches * tiles_each, FV_RING_MAX_SLOTS);
    const int fewest_patches = (int)fv_min(most_patches, 2);
    const int patch = s->pixels.slot_bytes, slice = s->weights.slot_bytes;

    s->keeps_weights =
        slices <= FV_RING_MAX_SLOTS &&
        (int64_t)slices * slice +
                (int64_t)fv_min(most_patches, s->taps_per_patch > 1 ? 2 : 4) * patch <=
            budget;
    if (s->keeps_weights) {
        s->weights.slots = slices;
        s->pixels.slots = (int)fv_min((budget - slices * slice) / patch, most_patches);
    } else {
        const int fair = budget / (patch + s->taps_per_patch * slice);
        s->pixels.slots = (int)fv_clamp(fair, fewest_patches, most_patches);
        s->weights.slots =
            (int)fv_min((budget - s->pixels.slots * patch) / slice, FV_RING_MAX_SLOTS);
        if (s->weights.slots < 2)
            return false;
    }
    const int used = s->pixels.slots * patch + s->weights.slots * slice;
    plan->launch.shared_bytes += (unsigned)used;
    return tiles_each > 1 || used > smaller_budget;
}

/* Rows that hold no output are still read, and may lie past the rings. */
static unsigned reach_of_reads(const fv_conv_params *p, int rows, int row_bytes)
{
    const fv_wgmma_setup *s = &p->wgmma;
    const int last_tap =
        (s->tiles.patch_height.value - s->tiles.height) * s->tiles.patch_width.value +
        s->tiles.patch_width.value - s->tiles.width;
    return (unsigned)((s->pixels.slots - 1) * s->pixels.slot_bytes +
                      (rows / 8 * s->group_rows + last_tap) * row_bytes);
}

static double estimate(const fv_conv_kernel *kernel, const fv_conv_plan *plan, int resident)
{
    const fv_wgmma_setup *s = &plan->params.wgmma;
    const int split = 1 << s->split_shift, bm = kernel->pixels, bn = kernel->channels;
    const double patches = ceil((double)s->patches / split), slices = patches * s->taps_per_patch;
    const double tiles_each = ceil((double)s->tiles.count / plan->launch.grid[1]);

    /* Narrow tiles are bound by reading their operands from shared memory. */
    const double products =
        slices * bm / 64 * fmax(2 * bn, 72 + bn) * kernel->settings[ROW_BYTES] / 128;
    const double weight_bytes = s->keeps_weights ? 0 : slices * s->weights.slot_bytes;
    const double loads = (patches * s->patch_bytes + weight_bytes) / 44;
    const double stores = (double)bm * bn / split / 20;
    const double ahead =
        fmin(s->pixels.slots * s->taps_per_patch, s->keeps_weights ? INFINITY : s->weights.slots);
    const double stalls = fmax(0, slices * fmax(110, 1100 / ahead) - fmax(products, loads));
    const double reduction = split > 1 ? 500 + bm * bn / 8.0 : 0;

    return fv_conv_seconds(
        plan, (fv_conv_load){
                  .blocks = (double)plan->launch.grid[0] * plan->launch.grid[1] * split,
                  .resident = resident,
                  .busy = tiles_each * fmax(products, loads + stores),
                  .latency = 1100 + tiles_each * (stalls + stores + 200) + reduction,
              });
}

static double lay_out(const fv_conv_kernel *kernel, fv_conv_plan *plan)
{
    fv_conv_params *p = &plan->params;
    const int variant = plan->step->variant, bm = kernel->pixels, bn = kernel->channels;
    const int row_bytes = kernel->settings[ROW_BYTES];
    const bool with_halo = variant % 2;
    const int split_shift = variant / 2 % SPLITS, split = 1 << split_shift;
    const int sharers = variant / 2 / SPLITS + 1; /* blocks whose rings fit side by side */
    const int multiprocessors = plan->gpu->multiprocessors;

    if (!fv_conv_suits_tensor_cores(plan) || plan->groups > 1 || p->x.stride > 8 ||
        p->y.stride > 8 || (with_halo && (p->taps == 1 || p->x.stride > 1 || p->y.stride > 1)))
        return FV_UNFIT;
    const bool is_broadcast =
        (p->x.in > 1 && !p->in.x) || (p->y.in > 1 && !p->in.y) || (p->batch > 1 && !p->in.n);
    const int columns = (int)fv_div_up(p->out_channels, bn);
    const bool can_split =
        bm == 64 * kernel->settings[GROUPS] && bn <= FV_WGMMA_SPLIT_CHANNELS(plan->is_integer);
    if (is_broadcast || (split > 1 && (!can_split || fv_div_up(p->pixels, bm) * columns * split >
                                                         2 * multiprocessors)))
        return FV_UNFIT;

    const fv_window window = fv_conv_window(plan->conv);
    const bool is_pointwise = fv_conv_is_pointwise(&window);
    if (is_pointwise)
        join_rows(p);
    fv_conv_pack_for_warps(plan, row_bytes, row_bytes, bn);
    plan->packing.is_swizzled = true;
    fv_wgmma_setup *s = &p->wgmma;
    if (!set_tiles(plan, bm, row_bytes, with_halo) || s->patches < split)
        return FV_UNFIT;
    s->is_one_line = is_pointwise && p->y.in == 1 && p->batch == 1;
    s->split_shift = split_shift;
    s->weights.slot_bytes = bn * row_bytes;

    const int resident = (int)fv_min(sharers, kernel->settings[MOST_RESIDENT]);
    const int room =
        split > 1 ? s->tiles.count : (int)fv_max(multiprocessors * resident / columns, 1);
    const int tiles_each = (int)fv_div_up(s->tiles.count, room);
    if (tiles_each > 1 && sharers > resident)
        return FV_UNFIT;

    /* Barriers, vectors, room to align the rings; a split's inbox, or tiles of a residual's levels.
     */
    s->parks_ahead = p->residual.is_levels && s->is_one_line && tiles_each > 1;
    const int header = FV_WGMMA_BARRIER_BYTES + (1 + plan->is_integer) * bn * 4 + 1008;
    const int spare_tiles = split > 1 ? 4 : p->residual.is_levels + s->parks_ahead;
    const int fixed = header + spare_tiles * bm * bn;
    const int whole = plan->gpu->shared_per_block + 1024;
    const int smaller_budget = sharers < RESIDENCIES ? whole / (sharers + 1) - 1024 - fixed : 0;
    plan->launch.shared_bytes = (unsigned)fixed;
    if (!set_rings(plan, whole / sharers - 1024 - fixed, smaller_budget, tiles_each))
        return FV_UNFIT;

    fv_cuda_launch *launch = &plan->launch;
    launch->shared_bytes =
        (unsigned)fv_max(launch->shared_bytes, header + reach_of_reads(p, bm, row_bytes));
    launch->threads = (unsigned)FV_WGMMA_THREADS(bm, bn, kernel->settings[GROUPS]);
    launch->grid[0] = (unsigned)columns;
    launch->grid[1] = (unsigned)fv_min(s->tiles.count, room);
    launch->grid[2] = launch->cluster[2] = (unsigned)split;
    return estimate(kernel, plan, fv_conv_resident(plan, kernel->settings[MOST_RESIDENT]));
}

#define ROW(bm, bn, groups, blocks)                                                     \
    FV_CONV_TACTIC("conv_wgmma", "wgmma_" #bm "x" #bn, NULL, VARIANTS, lay_out, bm, bn, \
                   {groups, blocks, 128})

#define INTEGER_ROW(bm, bn, groups, blocks, depth)                                               \
    FV_INTEGER_CONV_TACTIC("conv_wgmma", "wgmma_" #bm "x" #bn "x" #depth, VARIANTS, lay_out, bm, \
                           bn, {groups, blocks, depth})

static const fv_tactic rows[] = {FV_WGMMA_TILES(ROW) FV_INTEGER_WGMMA_TILES(INTEGER_ROW)};

FV_CUDA_FAMILY(conv_wgmma, FV_CUDA_WGMMA, rows);
