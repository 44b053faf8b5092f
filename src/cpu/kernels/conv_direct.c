/* Direct convolution of any geometry: a matrix product that reads its pixels where they lie. */
#include "cpu/kernels/conv_narrow.h"

enum {
    PASS_DEPTH = 512, /* rows of weights that all of a block's pixels meet in turn */
    MIN_BLOCK = 56,   /* pixels: enough arithmetic to hide the weights' arrival */
    MAX_BLOCK = 192,
    TASKS_PER_THREAD = 8,
    TASK_CYCLES = 4000, /* the least that is worth handing to another thread */
};

static void convolve_panel(const fv_layer *layer, const fv_pixels *pixels, const fv_panel *panel,
                           float *sums)
{
    const int taps = fv_taps(&layer->window);
    const int channels = layer->group_inputs;
    const int pass_taps = layer->pass_taps, pass_depth = layer->pass_depth;
    const int64_t width = fv_panel_width(panel);
    const float *bias = fv_panel_weights(layer, panel);
    fv_gemm gemm = {
        .pixels = pixels->targets.count,
        .channels = panel->channels,
        .tap_stride = pixels->tap_stride,
        .weights = bias + width,
        .start = bias,
        .epilogue = &layer->epilogue,
        .targets = &pixels->targets,
    };
    for (int tap = 0; tap < taps; tap += pass_taps) {
        for (int k = 0; k < channels; k += pass_depth) {
            gemm.taps = (int)fv_min(pass_taps, taps - tap);
            gemm.depth = (int)fv_min(pass_depth, channels - k);
            gemm.inputs = pixels->inputs + tap * pixels->tap_stride;
            gemm.offset = (int64_t)panel->group * channels + k;
            gemm.sums = tap + gemm.taps == taps && k + gemm.depth == channels ? NULL : sums;
            gemm.ahead_floats = width * gemm.taps * gemm.depth;
            gemm.ahead = gemm.weights + gemm.ahead_floats;
            fv_gemm_run(&gemm);
            gemm.weights = gemm.ahead;
            gemm.start = sums;
            gemm.start_stride = width;
        }
    }
}

void fv_convolve_pixels(const fv_layer *layer, const fv_pixels *pixels, int first, int end,
                        float *sums)
{
    for (int index = first; index < end; index++) {
        const fv_panel panel = fv_panel_at(layer, index);
        convolve_panel(layer, pixels, &panel, sums);
        fv_finish_targets(&layer->epilogue, &pixels->targets, panel.channels.first,
                          panel.channels.count);
    }
}

typedef struct scratch {
    fv_pixels pixels;
    float *sums;
} scratch;

static scratch carve(const fv_layer *layer, fv_carver *carver)
{
    scratch made = {fv_pixels_carve(carver, fv_taps(&layer->window), layer->block)};
    made.sums = fv_carve(carver, layer->block, FV_PANEL_FLOATS * sizeof(float));
    return made;
}

/* Pixels `first` to `end` - 1, counted over all rows and images, with part `part` of the panels. */
static void convolve_block(const fv_layer *layer, const fv_operands *operands, int64_t first,
                           int64_t end, int part, int parts, void *memory)
{
    scratch own = carve(layer, &(fv_carver){memory});
    const int width = layer->window.x.out, height = layer->window.y.out;
    const int row = (int)(first / width);
    fv_run run = {row / height, row % height, (int)(first % width), 1};
    for (; first < end; first += run.count, run.x = 0) {
        run.count = (int)fv_min(end - first, width - run.x);
        fv_pixels_add(&own.pixels, layer, operands, run);
        if (++run.y == height)
            run.y = 0, run.image++;
    }
    const int panels = fv_panel_count(layer);
    if (layer->algorithm == &fv_narrow)
        fv_narrow_convolve(layer, &own.pixels, own.sums);
    else
        fv_convolve_pixels(layer, &own.pixels, (int)fv_share_start(panels, part, parts),
                           (int)fv_share_start(panels, part + 1, parts), own.sums);
}

static int64_t pixel_count(const fv_layer *layer)
{
    return layer->rows * layer->window.x.out;
}

static double block_cycles(const fv_layer *layer)
{
    const fv_window *window = &layer->window;
    const int outputs = layer->group_outputs;
    const double vectors = (double)(window->groups * fv_div_up(outputs, FV_LANES));
    const double runs = 1 + (double)layer->block / window->x.out;
    const double products =
        layer->algorithm == &fv_narrow
            ? fv_narrow_cycles(layer, layer->block)
            : fv_gemm_cycles(layer, layer->block, fv_taps(window), layer->group_inputs);
    return products +
           layer->block * vectors * (fv_epilogue_cycles(&layer->epilogue) + (outputs < FV_LANES)) +
           (fv_taps(window) + 1) * (15 * runs + 0.3 * layer->block) + 100;
}

/* Into how many tasks a block's panels are cut. */
static int block_parts(const fv_layer *layer, int64_t blocks)
{
    if (layer->threads == 1)
        return 1;
    const int64_t wanted = fv_div_up((int64_t)TASKS_PER_THREAD * layer->threads, blocks);
    const int64_t worthwhile = (int64_t)(block_cycles(layer) / TASK_CYCLES);
    return (int)fv_clamp(fv_min(wanted, worthwhile), 1, fv_panel_count(layer));
}

/* A block's inputs should stay in the second-level cache while the panels pass over them. */
static int64_t choose_blocks(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    const int64_t pixels = pixel_count(layer);
    const int64_t pixel_bytes = (int64_t)sizeof(float) * window->in_channels * window->y.size *
                                fv_min(window->x.stride, window->x.size);
    const int64_t most = fv_clamp(layer->cpu->l2_bytes / 3 / pixel_bytes, MIN_BLOCK, MAX_BLOCK);
    int64_t blocks = fv_div_up(pixels, most);

    /* Threads share out whichever is larger, pixels or weights, and each reads all of the other. */
    if (pixels >= window->out_channels)
        blocks = fv_min(fv_round_up(blocks, layer->threads), fv_div_up(pixels, 8));
    fv_choose_panels(layer, fv_div_up(layer->threads, blocks));
    const int64_t enough = fv_div_up(layer->threads, fv_panel_count(layer));
    return fv_max(blocks, fv_min(enough, fv_div_up(pixels, 8)));
}

static double plan(fv_layer *layer)
{
    layer->block = (int)fv_div_up(pixel_count(layer), choose_blocks(layer));
    fv_carver sizes = {0};
    carve(layer, &sizes);
    layer->scratch_size = sizes.used;

    const int64_t blocks = fv_div_up(pixel_count(layer), layer->block);
    const int64_t tasks = blocks * block_parts(layer, blocks);
    const double arithmetic =
        fv_parallel_cycles((double)blocks * block_cycles(layer), tasks, layer->threads);
    if (layer->threads < layer->cpu->threads)
        return arithmetic;
    /* Outside a chain the weights come from main memory, at about one a cycle. */
    const double weights = (double)fv_panel_rows(layer) * layer->window.out_channels;
    return fmax(arithmetic, fv_parallel_cycles(weights, tasks, layer->threads));
}

static fv_status prepare(fv_layer *layer, fv_step *step, fv_error *err)
{
    const int channels = layer->group_inputs;
    layer->pass_taps = (int)fv_max(1, PASS_DEPTH / channels);
    layer->pass_depth = (int)fv_round_up(fv_div_up(channels, fv_div_up(channels, PASS_DEPTH)), 4);
    return fv_pack_panels(layer, step, err);
}

typedef struct direct_job {
    const fv_layer_job *job;
    int64_t blocks;
    int parts;
} direct_job;

static void run_task(const void *context, int64_t task, int worker)
{
    const direct_job *direct = context;
    const fv_layer *layer = direct->job->layer;
    const int64_t block = task / direct->parts, pixels = pixel_count(layer);
    convolve_block(layer, &direct->job->operands, fv_share_start(pixels, block, direct->blocks),
                   fv_share_start(pixels, block + 1, direct->blocks), (int)(task % direct->parts),
                   direct->parts, fv_layer_scratch(direct->job, worker));
}

static void run(const fv_layer_job *job, fv_stream *stream)
{
    const int64_t blocks = fv_div_up(pixel_count(job->layer), job->layer->block);
    const direct_job direct = {job, blocks, block_parts(job->layer, blocks)};
    fv_cpu_parallel(stream, run_task, &direct, blocks * direct.parts);
}

static void run_band(const fv_layer *layer, const fv_operands *operands, fv_band band, void *memory)
{
    const int64_t width = layer->window.x.out, pixels = (band.bottom - band.top) * width;
    const int64_t first = ((int64_t)band.image * layer->window.y.out + band.top) * width;
    const int64_t blocks = fv_div_up(pixels, layer->block);
    for (int64_t block = 0; block < blocks; block++)
        convolve_block(layer, operands, first + fv_share_start(pixels, block, blocks),
                       first + fv_share_start(pixels, block + 1, blocks), 0, 1, memory);
}

static double plan_narrow(fv_layer *layer)
{
    const bool fits = layer->window.groups == 1 && layer->window.out_channels <= FV_NARROW_OUTPUTS;
    return fits ? plan(layer) : FV_UNFIT;
}

const fv_algorithm fv_direct = {plan, prepare, run, run_band};
const fv_algorithm fv_narrow = {plan_narrow, fv_narrow_prepare, run, run_band};
