/*
 * Winograd's convolution, a block of tiles at a time: transform the block's inputs; then for each
 * panel, multiply at every position and transform the sums to outputs.
 *
 * Transformed weights are up to seven times the size of plain ones. Small layers keep them; large
 * ones transform them in every run, in the cache, which costs less than fetching them would.
 */
#include <stdio.h>

#include "cpu/kernels/conv_tiles.h"

enum {
    MAX_KEPT_BYTES = 5 << 20,
    KEPT_BLOCK = 24, /* tiles */
    LIVE_BLOCK = 72, /* more, to share out the cost of transforming the weights */
    STEM_BLOCK = 1152 / (FV_PANEL_VECTORS * FV_LANES), /* its sums are what fills the cache */
};

/* Tiles that are multiplied together, and their transformed inputs: [slice][position][tile][]. */
typedef struct block {
    const fv_tiling *tiles;
    int64_t first;
    int count;
    fv_positions inputs;

} block;

static int position_count(const fv_layer *layer)
{
    return layer->form->tile * layer->form->tile;
}

static int64_t position_floats(const fv_layer *layer)
{
    return fv_skewed((int64_t)layer->block * layer->slice_pitch);
}

static int64_t block_floats(const fv_layer *layer)
{
    return position_floats(layer) * position_count(layer) * layer->slices;
}

static block block_at(const fv_layer *layer, const fv_tiling *tiles, int64_t index, float *inputs)
{
    const int64_t first = index * layer->block;
    return (block){tiles,
                   first,
                   (int)fv_min(layer->block, tiles->count - first),
                   {inputs, position_floats(layer)}};
}

static void transform_tile(const fv_layer *layer, const fv_images *input, const block *work,
                           int64_t tile)
{
    fv_transform_tile(
        layer, input, work->tiles, work->first + tile,
        (fv_positions){work->inputs.data + tile * layer->slice_pitch, work->inputs.stride});
}

/* Kept weights are [panel][slice][position][depth][lane]. This is how many each lane has. */
static int64_t kept_rows(const fv_layer *layer)
{
    const fv_window *window = &layer->window;
    return (int64_t)position_count(layer) * window->y.stride * window->x.stride *
           window->in_channels;
}

static int64_t kept_bytes(const fv_layer *layer)
{
    return kept_rows(layer) * fv_round_up(layer->window.out_channels, FV_LANES) *
           (int64_t)sizeof(float);
}

static void pack_kept(const fv_node *conv, const void *how, void *packed)
{
    (void)conv;
    const fv_layer *layer = how;
    const int n = layer->form->tile;
    fv_positions to = {packed};
    for (int p = 0; p < fv_panel_count(layer); p++) {
        const fv_panel panel = fv_panel_at(layer, p);
        for (int s = 0; s < layer->slices; s++) {
            const fv_slice slice = fv_slice_at(layer, s);
            to.stride = slice.depth * fv_panel_width(&panel);
            for (int row = 0; row < n; row++, to.data += n * to.stride)
                fv_transform_weights(layer, &panel, slice, row, to);
        }
    }
}

typedef struct scratch {
    float *inputs; /* unless the threads share them */
    const float **table;
    float *sums, *weights, *dump;
    fv_targets targets;
    fv_pixels direct;
    void *stem;
    fv_fetcher *fetcher; /* optional */
} scratch;

static scratch carve(const fv_layer *layer, fv_carver *carver)
{
    const int outputs = layer->form->outputs * layer->form->outputs;
    const int64_t sums = fv_skewed((int64_t)layer->block * FV_PANEL_FLOATS);
    const int64_t weights = fv_skewed((int64_t)layer->slice_pitch * FV_PANEL_FLOATS);
    scratch made = {0};
    made.inputs = fv_carve(carver, layer->shares_tiles ? 0 : block_floats(layer), sizeof(float));
    made.table = fv_carve(carver, layer->block + FV_TABLE_SLACK, sizeof(float *));
    made.sums = fv_carve(carver, position_count(layer) * sums, sizeof(float));
    made.weights = fv_carve(carver, layer->form->tile * weights, sizeof(float));
    made.dump = fv_carve(carver, layer->window.out_channels, sizeof(float));
    made.targets = fv_targets_carve(carver, (int64_t)layer->block * outputs);
    made.direct = fv_pixels_carve(carver, fv_taps(&layer->window), outputs);
    made.stem =
        fv_carve(carver, fv_joins_phases(&layer->window) ? fv_stem_scratch_size(layer) : 0, 1);

    return made;
}

/* Adds one slice's products to `sums`. `kept` is its transformed weights, or NULL. */
static void multiply_slice(const fv_layer *layer, const block *work, const fv_panel *panel,
                           int index, const float *kept, fv_positions sums, const scratch *own)
{
    static const float zeros[FV_PANEL_FLOATS];
    const fv_slice slice = fv_slice_at(layer, index);
    const int n = layer->form->tile;
    const int64_t floats = slice.depth * fv_panel_width(panel), stride = work->inputs.stride;
    const fv_positions fresh = {own->weights, fv_skewed(floats)};
    fv_gemm gemm = {
        .pixels = work->count,
        .taps = 1,
        .depth = slice.depth,
        .channels = panel->channels,
        .inputs = own->table,
        .start_stride = index > 0 ? fv_panel_width(panel) : 0,
        .ahead_floats = kept ? floats : stride,
        .fetcher = own->fetcher,
    };
    /* Every output takes the position of the point (1, 1) once, so the bias goes there. */
    const float *bias = fv_panel_weights(layer, panel);
    for (int row = 0; row < slice.rows; row++) {
        if (!kept)
            fv_transform_weights(layer, panel, slice, row, fresh);
        for (int column = 0; column < slice.columns; column++) {
            const int position = row * n + column;
            gemm.offset = (index * n * n + position) * stride;
            gemm.weights = kept ? kept + position * floats : fresh.data + column * fresh.stride;
            gemm.sums = sums.data + position * sums.stride;
            gemm.start = index > 0 ? gemm.sums : position == n + 1 ? bias : zeros;
            gemm.ahead = kept ? gemm.weights + floats : work->inputs.data + gemm.offset + stride;
            fv_gemm_run(&gemm);
        }
    }
}

/* Gives infinities and NaNs just the outputs that they reach in a direct convolution. */
static void redo_directly(const fv_layer *layer, const fv_operands *operands, const block *work,
                          int panel, const scratch *own)
{
    for (int tile = 0; tile < work->count; tile++) {
        fv_pixels pixels = own->direct;
        fv_run run = fv_tile_at(layer, work->tiles, work->first + tile);
        for (int i = 0; i < layer->form->outputs && run.y < work->tiles->band.bottom; i++) {
            if (fv_joins_phases(&layer->window))
                fv_stem_convolve(layer, operands, run, panel, panel + 1, own->stem);
            else
                fv_pixels_add(&pixels, layer, operands, run);
            run.y += layer->window.y.dilation;
        }
        if (pixels.targets.count > 0)
            fv_convolve_pixels(layer, &pixels, panel, panel + 1, own->sums);
    }
}

static void aim_block(const fv_layer *layer, const fv_operands *operands, const block *work,
                      scratch *own)
{
    const int outputs = layer->form->outputs;
    fv_point_evenly(own->table, work->count, work->inputs.data, layer->slice_pitch);
    for (int tile = 0; tile < work->count; tile++) {
        fv_run run = fv_tile_at(layer, work->tiles, work->first + tile);
        for (int i = 0; i < outputs; i++, run.y += layer->window.y.dilation) {
            const int end = own->targets.count + outputs;
            if (run.y < work->tiles->band.bottom)
                fv_targets_add(&own->targets, operands, run);
            fv_targets_pad(&own->targets, end, layer, own->dump);
        }
    }
}

/* From a block's transformed inputs to the outputs of panels `first` to `end` - 1. */
static void finish_block(const fv_layer *layer, const fv_operands *operands, const block *work,
                         int first, int end, scratch own)
{
    aim_block(layer, operands, work, &own);
    for (int p = first; p < end; p++) {
        const fv_panel panel = fv_panel_at(layer, p);
        const fv_positions sums = {own.sums, fv_skewed(work->count * fv_panel_width(&panel))};
        const float *kept =
            layer->transformed ? layer->transformed + panel.lane * kept_rows(layer) : NULL;

        for (int s = 0; s < layer->slices; s++) {
            multiply_slice(layer, work, &panel, s, kept, sums, &own);
            if (kept)
                kept +=
                    fv_panel_width(&panel) * position_count(layer) * fv_slice_at(layer, s).depth;
        }
        if (layer->form->transform_output(sums, work->count, panel.channels, &layer->epilogue,
                                          &own.targets))
            fv_finish_targets(&layer->epilogue, &own.targets, panel.channels.first,
                              panel.channels.count);
        else
            redo_directly(layer, operands, work, p, &own);
    }
}

static void fetch_next_block(fv_fetcher *fetcher, const fv_layer *layer,
                             const fv_operands *operands, const block *work)
{
    const int outputs = layer->form->outputs;
    const int64_t products = (int64_t)fv_panel_count(layer) * layer->slices * position_count(layer);
    fv_run next = fv_tile_at(layer, work->tiles, work->first + work->count - 1);
    next.x += outputs;
    next.count = work->count * outputs;
    fv_fetch_pixels(fetcher, layer, operands, next, outputs, products * fv_div_up(work->count, 6));
}

static void convolve_block(const fv_layer *layer, const fv_operands *operands,
                           const fv_tiling *tiles, int64_t index, void *memory)
{
    scratch own = carve(layer, &(fv_carver){memory});
    const block work = block_at(layer, tiles, index, own.inputs);
    for (int tile = 0; tile < work.count; tile++)
        transform_tile(layer, &operands->input, &work, tile);

    fv_fetcher fetcher;
    own.fetcher = &fetcher;
    fetch_next_block(&fetcher, layer, operands, &work);
    finish_block(layer, operands, &work, 0, fv_panel_count(layer), own);
}

static void run_band(const fv_layer *layer, const fv_operands *operands, fv_band band, void *memory)
{
    const fv_tiling tiles = fv_tiling_of(layer, band, 1);
    for (int64_t index = 0; index * layer->block < tiles.count; index++)
        convolve_block(layer, operands, &tiles, index, memory);
}

typedef struct winograd_job {
    const fv_layer_job *job;
    fv_tiling tiles;
} winograd_job;

static void block_task(const void *context, int64_t task, int worker)
{
    const winograd_job *shared = context;
    convolve_block(shared->job->layer, &shared->job->operands, &shared->tiles, task,
                   fv_layer_scratch(shared->job, worker));
}

static block shared_block(const winograd_job *shared, int64_t index)
{
    const fv_layer *layer = shared->job->layer;
    return block_at(layer, &shared->tiles, index,
                    (float *)shared->job->workspace + index * block_floats(layer));
}

static void tile_task(const void *context, int64_t task, int worker)
{
    (void)worker;
    const winograd_job *shared = context;
    const fv_layer *layer = shared->job->layer;
    const block work = shared_block(shared, task / layer->block);
    transform_tile(layer, &shared->job->operands.input, &work, task % layer->block);
}

static void panel_task(const void *context, int64_t task, int worker)
{
    const winograd_job *shared = context;
    const fv_layer *layer = shared->job->layer;
    const int panels = fv_panel_count(layer), panel = (int)(task % panels);
    const block work = shared_block(shared, task / panels);
    finish_block(layer, &shared->job->operands, &work, panel, panel + 1,
                 carve(layer, &(fv_carver){fv_layer_scratch(shared->job, worker)}));
}

static fv_tiling tiling_of_call(const fv_layer *layer)
{
    const int height = (int)fv_min(layer->rows, layer->window.y.out);
    return fv_tiling_of(layer, (fv_band){0, 0, height}, layer->rows / height);
}

static void run(const fv_layer_job *job, fv_stream *stream)
{
    const fv_layer *layer = job->layer;
    const winograd_job shared = {job, tiling_of_call(layer)};
    const int64_t blocks = fv_div_up(shared.tiles.count, layer->block);
    if (layer->shares_tiles) {
        fv_cpu_parallel(stream, tile_task, &shared, shared.tiles.count);
        fv_cpu_parallel(stream, panel_task, &shared, blocks * fv_panel_count(layer));
    } else {
        fv_cpu_parallel(stream, block_task, &shared, blocks);
    }
}

/* Each thread takes whole blocks if there are enough. If not, they share out panels. */
static void choose_blocks(fv_layer *layer, int64_t tiles)
{
    const bool keeps = layer->algorithm->keeps_transform;
    const int64_t most = fv_joins_phases(&layer->window) ? STEM_BLOCK
                         : keeps                         ? KEPT_BLOCK
                                                         : LIVE_BLOCK,
                  least = keeps ? 12 : 48;
    int64_t blocks = fv_div_up(tiles, most);
    layer->shares_tiles = layer->threads > 1 && tiles < least * layer->threads;
    fv_choose_panels(layer,
                     layer->shares_tiles ? fv_div_up(2 * (int64_t)layer->threads, blocks) : 1);
    if (layer->shares_tiles)
        blocks = fv_max(blocks, fv_min(layer->threads / fv_panel_count(layer), tiles / 6));
    else
        blocks = fv_round_up(blocks, layer->threads);
    layer->block = (int)fv_div_up(tiles, blocks);
}

static double block_cycles(const fv_layer *layer)
{
    const int n = layer->form->tile, outputs = layer->form->outputs * layer->form->outputs;
    const double vectors = (double)fv_div_up(layer->window.out_channels, FV_LANES);
    const double per_weight = layer->algorithm->keeps_transform ? 1 : layer->form->size;
    double tile = 200 + vectors * (4.0 * n * n + outputs * fv_epilogue_cycles(&layer->epilogue));
    if (fv_joins_phases(&layer->window))
        tile += n * n * (layer->layout.input.pixel == 1 ? 12 : 36);
    double products = 0;
    for (int s = 0; s < layer->slices; s++) {
        const fv_slice slice = fv_slice_at(layer, s);
        tile += 25.0 * n + 6.0 * n * n * (double)fv_div_up(slice.depth, FV_LANES);
        products += slice.rows * slice.columns *
                    (1.05 * fv_gemm_cycles(layer, layer->block, 1, slice.depth) +
                     slice.depth * vectors * per_weight);
    }
    const bool spills = block_floats(layer) * (int64_t)sizeof(float) > layer->cpu->l2_bytes / 2;
    return layer->block * tile * (spills ? 1.35 : 1.1) + products;
}

static bool suits(const fv_window *window)
{
    const fv_window_axis *y = &window->y, *x = &window->x;
    return window->groups == 1 && y->size == x->size && y->stride == x->stride &&
           (x->stride == 1 || (x->stride == 2 && y->dilation == 1 && x->dilation == 1));
}

static double plan(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    const bool keeps = layer->algorithm->keeps_transform;
    layer->form = fv_find_winograd_form(layer->algorithm->tile,
                                        (int)fv_div_up(window->x.size, window->x.stride));
    if (!layer->form || !suits(window) || (keeps && kept_bytes(layer) > MAX_KEPT_BYTES) ||
        (fv_joins_phases(window) ? !keeps : layer->layout.input.channel != 1))
        return FV_UNFIT;
    layer->row_multiple = layer->form->outputs * window->y.dilation;
    const int64_t tiles = tiling_of_call(layer).count;
    fv_choose_slices(layer);
    choose_blocks(layer, tiles);

    const int64_t blocks = fv_div_up(tiles, layer->block);
    fv_carver sizes = {0};
    carve(layer, &sizes);
    layer->scratch_size = sizes.used;
    if (layer->shares_tiles)
        layer->shared_size = (size_t)(blocks * block_floats(layer)) * sizeof(float);
    return fv_parallel_cycles((double)blocks * block_cycles(layer),
                              layer->shares_tiles ? blocks * fv_panel_count(layer) : blocks,
                              layer->threads);
}

static fv_status prepare(fv_layer *layer, fv_step *step, fv_error *err)
{
    FV_TRY(
        (fv_joins_phases(&layer->window) ? fv_stem.prepare : fv_direct.prepare)(layer, step, err));
    if (!layer->algorithm->keeps_transform)
        return FV_OK;
    char format[48];
    snprintf(format, sizeof format, "tiles of %d, panels of %d", layer->form->tile,
             layer->panel_vectors);
    return fv_step_pack(step, layer->node, format, (size_t)kept_bytes(layer), pack_kept, layer,
                        (const void **)&layer->transformed, err);
}

#define WINOGRAD(side, keeps)                                               \
    {                                                                       \
        plan, prepare, run, run_band, .reads_planes = true, .tile = (side), \
                                      .keeps_transform = (keeps)            \
    }

const fv_algorithm fv_winograd[] = {WINOGRAD(4, true), WINOGRAD(6, true), WINOGRAD(8, true)};
const fv_algorithm fv_live_winograd[] = {WINOGRAD(4, false), WINOGRAD(6, false),
                                         WINOGRAD(8, false)};
