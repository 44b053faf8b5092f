/*
 * Winograd's convolution, a block of tiles at a time. A dilated filter works on interleaved grids
 * of tiles. With stride 2, the input's four phases count as more channels of a smaller filter.
 *
 * Transformed weights are up to seven times the size of plain ones. Small layers keep them; large
 * ones transform them in every run, in the cache, which costs less than fetching them would.
 */
#include <stdio.h>

#include "cpu/kernels/conv_gemm.h"
#include "cpu/kernels/conv_transforms.h"

enum {
    SLICE_DEPTH = 128,
    MAX_KEPT_BYTES = 5 << 20,
};

/* The products' depth is taken a slice at a time: some channels of one phase of the input. */
typedef struct slice {
    int phase_y, phase_x, channel, count;
} slice;

static int slice_depth(const fv_window *window)
{
    const int64_t slices = fv_div_up(window->in_channels, SLICE_DEPTH);
    return (int)fv_round_up(fv_div_up(window->in_channels, slices), FV_LANES);
}

static int slice_count(const fv_window *window)
{
    return window->y.stride * window->x.stride *
           (int)fv_div_up(window->in_channels, slice_depth(window));
}

static slice slice_at(const fv_window *window, int index)
{
    const int depth = slice_depth(window), in_phase = (int)fv_div_up(window->in_channels, depth);
    const int phase = index / in_phase, channel = index % in_phase * depth;
    return (slice){phase / window->x.stride, phase % window->x.stride, channel,
                   (int)fv_min(depth, window->in_channels - channel)};
}

/* A phase that lacks the filter's last tap has only zeros at the last position. */
static int positions_of_phase(const fv_layer *layer, const fv_window_axis *axis, int phase)
{
    return layer->form->tile - ((layer->form->size - 1) * axis->stride + phase >= axis->size);
}

static int position_count(const fv_layer *layer)
{
    return layer->form->tile * layer->form->tile;
}

/* The tiles that cover the same rows of some images. */
typedef struct tiling {
    fv_band band; /* of the first image */
    int down, across;
    int64_t count;
} tiling;

static int tiles_along(const fv_layer *layer, const fv_window_axis *axis, int outputs)
{
    const int period = layer->form->outputs * axis->dilation;
    return outputs / period * axis->dilation + (int)fv_min(axis->dilation, outputs % period);
}

static tiling tiling_of(const fv_layer *layer, fv_band band, int64_t images)
{
    const int down = tiles_along(layer, &layer->window.y, band.bottom - band.top);
    const int across = tiles_along(layer, &layer->window.x, layer->window.x.out);
    return (tiling){band, down, across, images * down * across};
}

static tiling tiling_of_call(const fv_layer *layer)
{
    const int height = (int)fv_min(layer->rows, layer->window.y.out);
    return tiling_of(layer, (fv_band){0, 0, height}, layer->rows / height);
}

/* The first row of a tile's outputs, as far as the image reaches. */
static fv_run tile_at(const fv_layer *layer, const tiling *tiles, int64_t index)
{
    const int dy = layer->window.y.dilation, dx = layer->window.x.dilation;
    const int row = (int)index / tiles->across, across = (int)index % tiles->across;
    const int down = row % tiles->down, outputs = layer->form->outputs;
    const int x = across / dx * outputs * dx + across % dx;
    return (fv_run){tiles->band.image + row / tiles->down,
                    tiles->band.top + down / dy * outputs * dy + down % dy, x, dx,
                    (int)fv_min(outputs, (layer->window.x.out - x + dx - 1) / dx)};
}

/* Tiles that are multiplied together, and their transformed inputs: [slice][position][tile][]. */
typedef struct block {
    const tiling *tiles;
    int64_t first;
    int count;
    float *inputs;
} block;

static int64_t input_stride(const fv_layer *layer)
{
    return fv_skewed((int64_t)layer->block * slice_depth(&layer->window));
}

static int64_t block_floats(const fv_layer *layer)
{
    return input_stride(layer) * position_count(layer) * slice_count(&layer->window);
}

static void transform_tile(const fv_layer *layer, const fv_images *input, const block *work,
                           int tile)
{
    const fv_window_axis *y = &layer->window.y, *x = &layer->window.x;
    const fv_run corner = tile_at(layer, work->tiles, work->first + tile);
    const int n = layer->form->tile, slices = slice_count(&layer->window);
    const int64_t needed = fv_reach(y, work->tiles->band.bottom) - y->pad;
    fv_positions to = {work->inputs + (ptrdiff_t)tile * slice_depth(&layer->window),
                       input_stride(layer)};
    const float *pixels[FV_MAX_TILE * FV_TILE_TABLE_STRIDE];
    for (int index = 0; index < slices; index++, to.data += to.stride * n * n) {
        const slice part = slice_at(&layer->window, index);
        for (int i = 0; i < n && part.channel == 0; i++) {
            const int row = (corner.y + i * y->dilation) * y->stride - y->pad + part.phase_y;
            const fv_run run = {corner.image, row < needed ? row : -1,
                                corner.x * x->stride - x->pad + part.phase_x,
                                x->dilation * x->stride, n};
            fv_point_inputs(pixels + (ptrdiff_t)i * FV_TILE_TABLE_STRIDE, layer, input, run);
        }
        layer->form->transform_input(pixels, part.channel, part.count, to);
    }
}

/* One row of positions, for one slice of a panel. */
static void transform_weights(const fv_layer *layer, const fv_panel *panel, slice part, int row,
                              fv_positions to)
{
    static const float zeros[SLICE_DEPTH * FV_PANEL_FLOATS];
    const fv_window *window = &layer->window;
    const int64_t width = (int64_t)panel->channels.vectors * FV_LANES;
    const float *weights = fv_panel_weights(layer, panel) + (1 + part.channel) * width;
    const int size = layer->form->size;
    const float *taps[FV_MAX_FILTER * FV_MAX_FILTER];
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++) {
            const int ky = i * window->y.stride + part.phase_y,
                      kx = j * window->x.stride + part.phase_x;
            taps[i * size + j] =
                ky < window->y.size && kx < window->x.size
                    ? weights + (ky * window->x.size + kx) * width * window->in_channels
                    : zeros;
        }
    }
    layer->form->transform_weights(taps, part.count * width, row, to);
}

/* Kept weights are [panel][slice][position][channel][lane]. This is how many each lane has. */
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

static void pack_transformed(const fv_node *conv, const void *how, void *packed)
{
    (void)conv;
    const fv_layer *layer = how;
    const int n = layer->form->tile;
    fv_positions to = {packed};
    for (int p = 0; p < fv_panel_count(layer); p++) {
        const fv_panel panel = fv_panel_at(layer, p);
        for (int index = 0; index < slice_count(&layer->window); index++) {
            const slice part = slice_at(&layer->window, index);
            to.stride = (int64_t)part.count * panel.channels.vectors * FV_LANES;
            for (int row = 0; row < n; row++, to.data += n * to.stride)
                transform_weights(layer, &panel, part, row, to);
        }
    }
}

typedef struct scratch {
    float *inputs; /* unless the threads share them */
    const float **table;
    float *weights, *sums, *dump;
    fv_targets targets;
    fv_pixels direct;
} scratch;

static scratch carve(const fv_layer *layer, fv_carver *carver)
{
    const int outputs = layer->form->outputs * layer->form->outputs;
    const int64_t weights = fv_skewed((int64_t)slice_depth(&layer->window) * FV_PANEL_FLOATS);
    scratch made;
    made.inputs = fv_carve(carver, layer->shares_tiles ? 0 : block_floats(layer), sizeof(float));
    made.table = fv_carve(carver, layer->block + FV_TABLE_SLACK, sizeof(float *));
    made.sums =
        fv_carve(carver, position_count(layer) * fv_skewed((int64_t)layer->block * FV_PANEL_FLOATS),
                 sizeof(float));
    made.weights = fv_carve(carver, layer->form->tile * weights, sizeof(float));
    made.dump = fv_carve(carver, layer->window.out_channels, sizeof(float));
    made.targets = fv_targets_carve(carver, (int64_t)layer->block * outputs);
    made.direct = fv_pixels_carve(carver, fv_taps(&layer->window), outputs);
    return made;
}

/* Adds one slice's products to `sums`. `kept` is its transformed weights, or NULL. */
static void multiply_slice(const fv_layer *layer, const block *work, const fv_panel *panel,
                           int index, const float *kept, fv_positions sums, const scratch *own)
{
    static const float zeros[FV_PANEL_FLOATS];
    const slice part = slice_at(&layer->window, index);
    const int n = layer->form->tile;
    const int rows = positions_of_phase(layer, &layer->window.y, part.phase_y);
    const int columns = positions_of_phase(layer, &layer->window.x, part.phase_x);
    const int64_t width = (int64_t)panel->channels.vectors * FV_LANES, floats = part.count * width;
    const int64_t stride = input_stride(layer);
    const fv_positions fresh = {own->weights, fv_skewed(floats)};
    fv_gemm gemm = {
        .pixels = work->count,
        .taps = 1,
        .depth = part.count,
        .channels = panel->channels,
        .inputs = own->table,
        .start_stride = index > 0 ? width : 0,
        .ahead_floats = kept ? floats : stride,
    };
    for (int row = 0; row < rows; row++) {
        if (!kept)
            transform_weights(layer, panel, part, row, fresh);
        for (int column = 0; column < columns; column++) {
            const int position = row * n + column;
            gemm.offset = (index * n * n + position) * stride;
            gemm.weights = kept ? kept + position * floats : fresh.data + column * fresh.stride;
            gemm.sums = sums.data + position * sums.stride;
            /* Every output takes the position of the point (1, 1) once, so the bias goes there. */
            gemm.start = index > 0           ? gemm.sums
                         : position == n + 1 ? fv_panel_weights(layer, panel)
                                             : zeros;
            gemm.ahead = kept ? gemm.weights + floats : work->inputs + gemm.offset + stride;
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
        fv_run run = tile_at(layer, work->tiles, work->first + tile);
        for (int i = 0; i < layer->form->outputs && run.y < work->tiles->band.bottom; i++) {
            fv_pixels_add(&pixels, layer, operands, run);
            run.y += layer->window.y.dilation;
        }
        fv_convolve_pixels(layer, &pixels, panel, panel + 1, own->sums);
    }
}

static void aim_block(const fv_layer *layer, const fv_operands *operands, const block *work,
                      scratch *own)
{
    const int outputs = layer->form->outputs;
    fv_point_evenly(own->table, work->count, work->inputs, slice_depth(&layer->window));
    for (int tile = 0; tile < work->count; tile++) {
        fv_run run = tile_at(layer, work->tiles, work->first + tile);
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
        const int64_t width = (int64_t)panel.channels.vectors * FV_LANES;
        const fv_positions sums = {own.sums, fv_skewed(work->count * width)};
        const float *kept =
            layer->transformed ? layer->transformed + panel.lane * kept_rows(layer) : NULL;
        for (int index = 0; index < slice_count(&layer->window); index++) {
            multiply_slice(layer, work, &panel, index, kept, sums, &own);
            if (kept)
                kept += width * position_count(layer) * slice_at(&layer->window, index).count;
        }
        if (layer->form->transform_output(sums, work->count, panel.channels, &layer->epilogue,
                                          &own.targets))
            fv_finish_targets(&layer->epilogue, &own.targets, panel.channels.first,
                              panel.channels.count);
        else
            redo_directly(layer, operands, work, p, &own);
    }
}

static block block_at(const fv_layer *layer, const tiling *tiles, int64_t index, float *inputs)
{
    const int64_t first = index * layer->block;
    return (block){tiles, first, (int)fv_min(layer->block, tiles->count - first), inputs};
}

static void convolve_block(const fv_layer *layer, const fv_operands *operands, const tiling *tiles,
                           int64_t index, void *memory)
{
    const scratch own = carve(layer, &(fv_carver){memory});
    const block work = block_at(layer, tiles, index, own.inputs);
    for (int tile = 0; tile < work.count; tile++)
        transform_tile(layer, &operands->input, &work, tile);
    finish_block(layer, operands, &work, 0, fv_panel_count(layer), own);
}

static void run_band(const fv_layer *layer, const fv_operands *operands, fv_band band, void *memory)
{
    const tiling tiles = tiling_of(layer, band, 1);
    for (int64_t index = 0; index * layer->block < tiles.count; index++)
        convolve_block(layer, operands, &tiles, index, memory);
}

typedef struct winograd_job {
    const fv_layer_job *job;
    tiling tiles;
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
    transform_tile(layer, &shared->job->operands.input, &work, (int)(task % layer->block));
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
    const int64_t most = layer->algorithm->keeps_transform ? 24 : 72;
    int64_t blocks = fv_div_up(tiles, most);
    layer->shares_tiles = layer->threads > 1 && 3 * tiles < 2 * most * layer->threads;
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
    const fv_window *window = &layer->window;
    const int n = layer->form->tile, outputs = layer->form->outputs * layer->form->outputs;
    const double vectors = (double)fv_div_up(window->out_channels, FV_LANES);
    double cycles =
        layer->block *
        (200 + vectors * (2.0 * n * n + outputs * fv_epilogue_cycles(&layer->epilogue)));
    for (int index = 0; index < slice_count(window); index++) {
        const slice part = slice_at(window, index);
        const int positions = positions_of_phase(layer, &window->y, part.phase_y) *
                              positions_of_phase(layer, &window->x, part.phase_x);
        cycles += layer->block * (25.0 * n + 3.5 * n * n * (double)fv_div_up(part.count, FV_LANES));
        cycles += 1.05 * positions * fv_gemm_cycles(layer, layer->block, 1, part.count);
        cycles += positions * part.count * vectors *
                  (layer->algorithm->keeps_transform ? 0.7 : 0.9 * layer->form->size);
    }
    return cycles;
}

static bool suits(const fv_window_axis *axis, const fv_window_axis *other)
{
    return axis->size == other->size && axis->stride == other->stride &&
           (axis->stride == 1 || (axis->stride == 2 && axis->dilation == 1));
}

static double plan(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    layer->form = fv_find_winograd_form(layer->algorithm->tile,
                                        (int)fv_div_up(window->x.size, window->x.stride));
    if (!layer->form || window->groups > 1 || !suits(&window->x, &window->y) ||
        !suits(&window->y, &window->x) ||
        (layer->algorithm->keeps_transform && kept_bytes(layer) > MAX_KEPT_BYTES))
        return FV_UNFIT;
    layer->row_multiple = layer->form->outputs * window->y.dilation;
    const int64_t tiles = tiling_of_call(layer).count;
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
    FV_TRY(fv_pack_panels(layer, step, err));
    if (!layer->algorithm->keeps_transform)
        return FV_OK;
    char format[48];
    snprintf(format, sizeof format, "tiles of %d, panels of %d", layer->form->tile,
             layer->panel_vectors);
    return fv_step_pack(step, layer->node, format, (size_t)kept_bytes(layer), pack_transformed,
                        layer, (const void **)&layer->transformed, err);
}

const fv_algorithm fv_winograd[] = {
    {plan, prepare, run, run_band, 4, true},  {plan, prepare, run, run_band, 6, true},
    {plan, prepare, run, run_band, 8, true},  {plan, prepare, run, run_band, 4, false},
    {plan, prepare, run, run_band, 6, false}, {plan, prepare, run, run_band, 8, false},
};
