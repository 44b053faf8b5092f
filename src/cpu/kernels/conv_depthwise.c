/* Windows over each channel alone: depthwise convolution, and max pooling as a stage of a chain. */
#include "cpu/kernels/conv_pixels.h"
#include "ops/pool.h"

enum {
    MAX_BLOCK = 128,
    MAX_SIZE = 7,      /* of a window that slides */
    LEAST_ROWS = 4,    /* for each thread, if they share out rows */
    LEAST_VECTORS = 4, /* likewise for channels */
};

/* How a vector of inputs is read. */
typedef enum reading {
    WHOLE,
    FEW,      /* there are fewer channels than lanes */
    REPEATED, /* each input channel feeds several outputs */
} reading;

/*
 * A sliding kernel has a table of adjacent input pixels for each row of the window, and loads each
 * of them once for all the outputs that it feeds. The general kernel has a table for each tap,
 * which makes it the case of a window one pixel wide with that many rows.
 */
FV_INLINE void convolve_outputs(int width, int size, int stride, reading how, const fv_layer *layer,
                                const fv_pixels *pixels, int64_t first)
{
    const int channels = layer->window.out_channels, lines = fv_taps(&layer->window) / size;
    const float *weights = layer->weights;
    for (int v = 0; v * FV_LANES < channels; v++) {
        FV_OPAQUE(first);
        const int channel = fv_vector_start(channels, v);
        fv_ivec sources = {0};
        if (how == REPEATED)
            memcpy(&sources, layer->gather + channel, sizeof sources);
        fv_vec sums[FV_MAX_ROWS];
        FV_UNROLL
        for (int i = 0; i < width; i++)
            sums[i] = fv_vload(weights);
        weights += FV_LANES;

        const float *const *table = pixels->inputs + first * stride;
        for (int line = 0; line < lines; line++, table += pixels->tap_stride) {
            FV_OPAQUE(line);
            fv_vec row[MAX_SIZE];
            FV_UNROLL
            for (int k = 0; k < size; k++, weights += FV_LANES)
                row[k] = fv_vload(weights);
            FV_UNROLL
            for (int x = 0; x < (width - 1) * stride + size; x++) {
                const fv_vec input = how == WHOLE ? fv_vload(table[x] + channel)
                                     : how == FEW ? fv_vload_few(table[x], channels)
                                                  : fv_vgather(table[x], sources);
                FV_UNROLL
                for (int k = x % stride; k < size; k += stride)
                    if (k <= x && (x - k) / stride < width)
                        sums[(x - k) / stride] =
                            fv_vaccumulate(input, row[k], sums[(x - k) / stride]);
            }
        }
        fv_store_sums(sums, width, 1, &layer->epilogue, &pixels->targets, first, channel,
                      how == WHOLE ? FV_LANES : channels);
    }
}

/* Takes an even number of outputs, at least 4: in eights, then whatever of 6 and 4 fits. */
FV_INLINE void convolve_all(int size, int stride, reading how, const fv_layer *layer,
                            const fv_pixels *pixels)
{
    int at = 0;
    for (int left = pixels->targets.count; left >= 8 && left != 10; left -= 8, at += 8)
        convolve_outputs(8, size, stride, how, layer, pixels, at);
    if (pixels->targets.count - at >= 6) {
        convolve_outputs(6, size, stride, how, layer, pixels, at);
        at += 6;
    }
    if (at < pixels->targets.count)
        convolve_outputs(4, size, stride, how, layer, pixels, at);
}

typedef struct kernel {
    int size, stride;
    reading how;
    void (*run)(const fv_layer *layer, const fv_pixels *pixels);
} kernel;

/* clang-format off */
#define KERNELS(X) \
    X(3, 1, WHOLE) X(3, 2, WHOLE) X(5, 1, WHOLE) X(5, 2, WHOLE) X(7, 1, WHOLE) X(3, 1, FEW) \
    X(1, 1, WHOLE) X(1, 1, FEW) X(1, 1, REPEATED)
/* clang-format on */

#define DEFINE(size, stride, how)                                                                  \
    static void convolve_##size##_##stride##_##how(const fv_layer *layer, const fv_pixels *pixels) \
    {                                                                                              \
        convolve_all(size, stride, how, layer, pixels);                                            \
    }
#define ENTRY(size, stride, how) {size, stride, how, convolve_##size##_##stride##_##how},

KERNELS(DEFINE)

static const kernel kernels[] = {KERNELS(ENTRY)};

static const kernel *kernel_for(const fv_window *window)
{
    const fv_window_axis *x = &window->x;
    const reading how = window->out_channels > window->in_channels ? REPEATED
                        : window->out_channels < FV_LANES          ? FEW
                                                                   : WHOLE;
    /* A dilated window slides over every dilation-th pixel, if there are enough of them. */
    const bool slides = x->dilation == 1 || (x->stride == 1 && x->out >= 3 * x->dilation);
    const kernel *row = kernels;
    while (row->how != how ||
           (row->size > 1 && !(slides && row->size == x->size && row->stride == x->stride)))
        row++;
    return row;
}

typedef struct scratch {
    fv_pixels pixels;
    float *dump;
} scratch;

static scratch carve(const fv_layer *layer, fv_carver *carver, int size)
{
    const int columns =
        (layer->block + FV_MAX_ROWS) * (size > 1 ? layer->window.x.stride : 1) + size;
    scratch made = {fv_pixels_carve(carver, fv_taps(&layer->window) / size, columns)};
    made.dump = fv_carve(carver, layer->window.out_channels, sizeof(float));
    return made;
}

static int padded_count(int outputs)
{
    return (int)fv_max(4, fv_round_up(outputs, 2));
}

static void convolve_run(const fv_layer *layer, const kernel *chosen, const fv_operands *operands,
                         fv_run run, scratch own)
{
    const fv_window_axis *y = &layer->window.y, *x = &layer->window.x;
    const int padded = padded_count(run.count), tables = chosen->size > 1 ? 1 : x->size;
    const float **table = own.pixels.inputs;
    for (int ky = 0; ky < y->size; ky++) {
        for (int kx = 0; kx < tables; kx++, table += own.pixels.tap_stride) {
            const fv_run line = {run.image, run.y * y->stride - y->pad + ky * y->dilation,
                                 run.x * x->stride - x->pad + kx * x->dilation,
                                 chosen->size > 1 ? x->dilation : x->stride,
                                 (padded - 1) * chosen->stride + chosen->size};
            fv_point_inputs(table, layer, &operands->input, line);
        }
    }
    fv_targets_add(&own.pixels.targets, operands, run);
    fv_targets_pad(&own.pixels.targets, padded, layer, own.dump);
    chosen->run(layer, &own.pixels);
    own.pixels.targets.count = run.count;
    fv_finish_targets(&layer->epilogue, &own.pixels.targets, 0, layer->window.out_channels);
}

static void convolve_band(const fv_layer *layer, const fv_operands *operands, fv_band band,
                          void *memory)
{
    const kernel *chosen = kernel_for(&layer->window);
    const scratch own = carve(layer, &(fv_carver){memory}, chosen->size);
    const int step = chosen->size > 1 ? layer->window.x.dilation : 1;
    for (int y = band.top; y < band.bottom; y++) {
        for (int phase = 0; phase < step; phase++) {
            const int count = (int)fv_div_up(layer->window.x.out - phase, step);
            for (int i = 0; i < count; i += layer->block) {
                const fv_run run = {band.image, y, phase + i * step, step,
                                    (int)fv_min(layer->block, count - i)};
                convolve_run(layer, chosen, operands, run, own);
            }
        }
    }
}

/* Threads share out the channels of a small map, since bands of a row or two would overlap most. */
static int channel_parts(const fv_layer *layer)
{
    const fv_window *window = &layer->window;
    if (layer->rows >= (int64_t)LEAST_ROWS * layer->threads ||
        window->out_channels > window->in_channels)
        return 1;
    return (int)fv_clamp(window->out_channels / (LEAST_VECTORS * FV_LANES), 1, layer->threads);
}

static int64_t row_parts(const fv_layer *layer)
{
    return fv_clamp(layer->threads / channel_parts(layer), 1, layer->rows);
}

/* Some channels make a layer of their own. */
static void convolve_part(const void *context, int64_t task, int worker)
{
    const fv_layer_job *whole = context;
    fv_layer layer = *whole->layer;
    const int64_t parts = channel_parts(&layer), bands = row_parts(&layer), part = task / bands;
    const int64_t vectors = layer.window.out_channels / FV_LANES;
    const int64_t first = fv_share_start(vectors, part, parts) * FV_LANES;
    const int64_t end = part + 1 < parts ? fv_share_start(vectors, part + 1, parts) * FV_LANES
                                         : layer.window.out_channels;
    layer.window.in_channels = layer.window.out_channels = (int)(end - first);
    layer.weights += first * (1 + fv_taps(&layer.window));
    if (layer.epilogue.slopes)
        layer.epilogue.slopes += first;

    fv_layer_job job = {&layer, whole->operands, whole->workspace};
    job.operands.input.data += first;
    job.operands.output.data += first;
    if (job.operands.residual.data)
        job.operands.residual.data += first;
    fv_run_rows(&job, fv_share_start(layer.rows, task % bands, bands),
                fv_share_start(layer.rows, task % bands + 1, bands), worker);
}

static void run_convolution(const fv_layer_job *job, fv_stream *stream)
{
    const int parts = channel_parts(job->layer);
    if (parts > 1)
        fv_cpu_parallel(stream, convolve_part, job, parts * row_parts(job->layer));
    else
        fv_run_by_rows(job, stream);
}

static void plan_scratch(fv_layer *layer, int size)
{
    layer->block = (int)fv_min(layer->window.x.out, MAX_BLOCK);
    fv_carver sizes = {0};
    carve(layer, &sizes, size);
    layer->scratch_size = sizes.used;
}

static double plan_convolution(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    if (window->groups != window->in_channels)
        return FV_UNFIT;
    const kernel *chosen = kernel_for(window);
    plan_scratch(layer, chosen->size);

    const double per_tap = chosen->how == REPEATED ? FV_LANES
                           : chosen->size == 1     ? 1.1
                                                   : 0.55 + 0.2 * chosen->stride;
    const double per_vector = per_tap * fv_taps(window) + fv_epilogue_cycles(&layer->epilogue);
    const double tables = (double)fv_taps(window) / chosen->size + 1;
    const double vectors = (double)fv_div_up(window->out_channels, FV_LANES);
    const double row =
        padded_count(window->x.out) * (vectors * per_vector + 0.3 * tables) + 30 * tables;
    const int parts = channel_parts(layer);
    return fv_parallel_cycles(row * (double)layer->rows,
                              parts > 1 ? parts * row_parts(layer) : layer->rows, layer->threads);
}

/* Each vector of channels has its biases, then a vector for each tap. */
static void pack_weights(const fv_node *conv, const void *how, void *packed)
{
    const fv_window *window = how;
    const fv_value *bias = fv_node_input(conv, FV_CONV_BIAS);
    const float *filters = conv->inputs[FV_CONV_WEIGHTS]->data;
    const int64_t taps = fv_taps(window);
    float *to = packed;
    for (int v = 0; v * FV_LANES < window->out_channels; v++, to += (1 + taps) * FV_LANES) {
        for (int lane = 0; lane < fv_min(FV_LANES, window->out_channels); lane++) {
            const int channel = fv_vector_start(window->out_channels, v) + lane;
            to[lane] = bias ? ((const float *)bias->data)[channel] : 0;
            for (int64_t tap = 0; tap < taps; tap++)
                to[(1 + tap) * FV_LANES + lane] = filters[channel * taps + tap];
        }
    }
}

static fv_status prepare_convolution(fv_layer *layer, fv_step *step, fv_error *err)
{
    const fv_window *window = &layer->window;
    const size_t lanes = (size_t)fv_round_up(window->out_channels, FV_LANES);
    if (kernel_for(window)->how == REPEATED) {
        int32_t *sources = FV_ARENA_NEW(&step->arena, int32_t, lanes);
        if (!sources)
            return fv_out_of_memory(err);
        for (int c = 0; c < window->out_channels; c++)
            sources[c] = c / (window->out_channels / window->in_channels);
        layer->gather = sources;
    }
    return fv_step_pack(step, layer->node, "depthwise",
                        lanes * (size_t)(1 + fv_taps(window)) * sizeof(float), pack_weights, window,
                        (const void **)&layer->weights, err);
}

const fv_algorithm fv_depthwise = {plan_convolution, prepare_convolution, run_convolution,
                                   convolve_band};

/* As in the reference, NaN loses to any number. That lets it stand for the padding. */
FV_INLINE fv_vec larger(fv_vec a, fv_vec b)
{
    return fv_vselect(fv_vis_nan(a), b, fv_vselect(fv_vless(a, b), b, a));
}

FV_INLINE void pool_pixel(const fv_pixels *pixels, int i, int taps, int channel, int vectors)
{
    fv_vec best[4];
    FV_UNROLL
    for (int v = 0; v < vectors; v++)
        best[v] = fv_vload(pixels->inputs[i] + channel + (ptrdiff_t)v * FV_LANES);
    for (int tap = 1; tap < taps; tap++) {
        const float *input = pixels->inputs[tap * pixels->tap_stride + i] + channel;
        FV_UNROLL
        for (int v = 0; v < vectors; v++)
            best[v] = larger(best[v], fv_vload(input + (ptrdiff_t)v * FV_LANES));
    }
    float *output = pixels->targets.outputs[i] + channel;
    FV_UNROLL
    for (int v = 0; v < vectors; v++)
        fv_vstore(output + (ptrdiff_t)v * FV_LANES, best[v]);
}

static void pool_band(const fv_layer *layer, const fv_operands *operands, fv_band band,
                      void *memory)
{
    const int channels = layer->window.out_channels, width = layer->window.x.out;
    const int taps = fv_taps(&layer->window);
    for (int y = band.top; y < band.bottom; y++) {
        for (int x = 0; x < width; x += layer->block) {
            fv_pixels pixels = carve(layer, &(fv_carver){memory}, 1).pixels;
            fv_pixels_add(&pixels, layer, operands,
                          (fv_run){band.image, y, x, 1, (int)fv_min(layer->block, width - x)});
            for (int i = 0; i < pixels.targets.count; i++) {
                int v = 0;
                for (; (v + 4) * FV_LANES <= channels; v += 4)
                    pool_pixel(&pixels, i, taps, v * FV_LANES, 4);
                for (; v * FV_LANES < channels; v++)
                    pool_pixel(&pixels, i, taps, fv_vector_start(channels, v), 1);
            }
        }
    }
}

static double plan_pool(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    const fv_pool_attrs *attrs = layer->node->attrs;
    if (attrs->kind != FV_POOL_MAX || window->out_channels < FV_LANES || fv_taps(window) > 9)
        return FV_UNFIT;
    plan_scratch(layer, 1);
    const double vectors = (double)fv_div_up(window->out_channels, FV_LANES);
    return (double)layer->rows * window->x.out * fv_taps(window) * (vectors + 1);
}

const fv_algorithm fv_max_pool = {plan_pool, NULL, NULL, pool_band};
