/*
 * Winograd's 3x3 convolution in integers, exactly: 4x4 outputs from 36 products of int16.
 *
 * The weights' transform has fractions, so it is scaled by 24 along each axis, and sums come out
 * 576 times too large. They wrap, but 576 is 9 times 64 and 9 has an inverse modulo 2^32. So the
 * low 26 bits of a sum survive, which is enough if the weights show that it needs no more.
 */
#include "cpu/integer/layer.h"
#include "cpu/integer/product.h"

enum {
    TAPS = 3,
    OUTPUTS = 4,
    SIDE = OUTPUTS + TAPS - 1,
    POINTS = SIDE * SIDE,
    TILE_PIXELS = OUTPUTS * OUTPUTS,
    LOST_BITS = 6,
    INVERSE_OF_9 = 0x38e38e39,
    MAX_BLOCK = 24, /* tiles */
};

/* The transforms along one axis. After both, inputs are within 25,500 and weights within 18,432. */

FV_INLINE void transform_inputs(const fv_shorts d[SIDE], fv_shorts to[SIDE])
{
    const fv_shorts even = d[4] - d[2], odd = d[3] - d[1];
    const fv_shorts a = d[4] - 4 * d[2], b = d[3] - 4 * d[1];
    to[0] = 4 * (d[0] - d[2]) + even;
    to[1] = a + b;
    to[2] = a - b;
    to[3] = even + 2 * odd;
    to[4] = even - 2 * odd;
    to[5] = d[5] - d[3] - 4 * odd;
}

/* The last point should be scaled by 24 too, but would not fit. Its sums are doubled instead. */
static void transform_weights(const fv_shorts g[TAPS], fv_shorts to[SIDE])
{
    to[0] = 6 * g[0];
    to[1] = -4 * (g[0] + g[1] + g[2]);
    to[2] = -4 * (g[0] - g[1] + g[2]);
    to[3] = g[0] + 2 * g[1] + 4 * g[2];
    to[4] = g[0] - 2 * g[1] + 4 * g[2];
    to[5] = 12 * g[2];
}

FV_INLINE void transform_sums(const fv_uvec m[SIDE], fv_uvec to[OUTPUTS])
{
    const fv_uvec a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
    to[0] = m[0] + a + c;
    to[1] = b + 2 * d;
    to[2] = a + 4 * c;
    to[3] = b + 8 * d + 2 * m[5];
}

static bool is_exact(const fv_int_layer *layer)
{
    const int8_t *weights = layer->node->inputs[FV_CONV_WEIGHTS]->data;
    const int length = TAPS * TAPS * layer->window.in_channels;
    const int64_t above = 255 - layer->zero, below = layer->zero;
    for (int channel = 0; channel < layer->window.out_channels; channel++, weights += length) {
        int32_t positive = 0, total = 0;
        for (int i = 0; i < length; i++) {
            positive += weights[i] > 0 ? weights[i] : 0;
            total += weights[i];
        }
        const int32_t negative = positive - total;
        if (fv_max(above * positive + below * negative, above * negative + below * positive) >=
            1 << (31 - LOST_BITS))
            return false;
    }
    return true;
}

/* Pairs of input channels, as many as a product takes. */
static int depth_of(const fv_int_layer *layer)
{
    return (int)fv_round_up(layer->window.in_channels, 4) / 2;
}

/* Weights are [panel][point][pair of inputs][channel]. */
static int64_t panel_offset(const fv_int_layer *layer, int64_t channel)
{
    return channel * POINTS * depth_of(layer) * FV_WORD_BYTES;
}

/* One tap of a vector of output channels and a pair of inputs. */
static fv_shorts read_tap(const fv_int_layer *layer, int channel, int input, int tap)
{
    const int8_t *weights = layer->node->inputs[FV_CONV_WEIGHTS]->data;
    const int64_t inputs = layer->window.in_channels;
    const int64_t lanes = fv_min(layer->window.out_channels - channel, FV_LANES);
    int16_t pairs[FV_SHORTS] = {0};
    for (int64_t half = 0; half < fv_min(inputs - input, 2); half++)
        for (int64_t lane = 0; lane < lanes; lane++)
            pairs[2 * lane + half] =
                (int16_t)weights[((channel + lane) * inputs + input + half) * TAPS * TAPS + tap];
    return (fv_shorts)fv_wload(pairs);
}

static void pack_vector(const fv_int_layer *layer, int channel, int input, uint8_t *to,
                        int64_t point_stride)
{
    fv_shorts rows[TAPS][SIDE], points[SIDE];
    for (int y = 0; y < TAPS; y++) {
        fv_shorts taps[TAPS];
        for (int x = 0; x < TAPS; x++)
            taps[x] = read_tap(layer, channel, input, y * TAPS + x);
        transform_weights(taps, rows[y]);
    }
    for (int x = 0; x < SIDE; x++) {
        transform_weights((fv_shorts[]){rows[0][x], rows[1][x], rows[2][x]}, points);
        for (int y = 0; y < SIDE; y++)
            fv_wstore(to + (y * SIDE + x) * point_stride, fv_wready_pairs((fv_uvec)points[y]));
    }
}

static void pack_panels(const fv_node *conv, const void *how, void *packed)
{
    (void)conv;
    const fv_int_layer *layer = how;
    const int outputs = layer->window.out_channels;
    for (int channel = 0; channel < outputs; channel += FV_LANES) {
        const int lane = channel % FV_INT_PANEL;
        const int64_t row = (int64_t)fv_panel_vectors(outputs - (channel - lane)) * FV_VECTOR_BYTES;
        uint8_t *to =
            (uint8_t *)packed + panel_offset(layer, channel - lane) + (int64_t)lane * FV_WORD_BYTES;
        for (int input = 0; input < layer->window.in_channels; input += 2, to += row)
            pack_vector(layer, channel, input, to, row * depth_of(layer));
    }
}

static int64_t weight_bytes(const fv_int_layer *layer)
{
    return panel_offset(layer, fv_round_up(layer->window.out_channels, FV_LANES));
}

static fv_status pack(fv_int_layer *layer, fv_step *step, fv_error *err)
{
    return fv_step_pack(step, layer->node, "winograd pairs", (size_t)weight_bytes(layer),
                        pack_panels, layer, (const void **)&layer->weights, err);
}

typedef struct scratch {
    fv_place *places;
    uint8_t *dump;     /* a pixel for the outputs of a tile that lie outside the image */
    uint8_t *inputs;   /* [point][tile][channel] */
    uint8_t *products; /* [point][tile][channel of one panel] */
    uint8_t *sums;
    int64_t inputs_stride, products_stride; /* from point to point */
} scratch;

static scratch carve(const fv_int_layer *layer, fv_carver *carver)
{
    const int64_t tiles = layer->block;
    scratch made = {.inputs_stride = FV_WORD_BYTES * fv_skewed(tiles * depth_of(layer)),
                    .products_stride = FV_WORD_BYTES * fv_skewed(tiles * FV_INT_PANEL)};
    made.places = fv_carve(carver, tiles * TILE_PIXELS, sizeof(fv_place));
    made.dump = fv_carve(carver, layer->window.out_channels, sizeof(float));
    made.inputs = fv_carve(carver, POINTS * made.inputs_stride, 1);
    made.products = fv_carve(carver, POINTS * made.products_stride, 1);
    made.sums = fv_carve(carver, tiles * TILE_PIXELS * FV_INT_PANEL, sizeof(int32_t));
    return made;
}

static int64_t first_tile(const fv_int_layer *layer, int64_t block)
{
    return fv_share_start(fv_patch_count(&layer->window, OUTPUTS, OUTPUTS), block, layer->blocks);
}

static void point_at_inputs(const fv_int_job *job, const fv_patch *tile, const uint8_t **pixels)
{
    const fv_window *window = &job->layer->window;
    for (int row = 0, y = tile->y.input; row < SIDE; row++, y += window->y.dilation)
        for (int column = 0, x = tile->x.input; column < SIDE; column++, x += window->x.dilation)
            *pixels++ = fv_is_inside(&window->y, y) && fv_is_inside(&window->x, x)
                            ? fv_pixel_at(&job->input, tile->image, y, x)
                            : job->layer->padding;
}

static void load_vector(const uint8_t *const *pixels, int channel, int zero, uint8_t *to,
                        int64_t stride)
{
    fv_shorts rows[SIDE][SIDE], line[SIDE], points[SIDE];
    for (int y = 0; y < SIDE; y++, pixels += SIDE) {
        FV_UNROLL
        for (int x = 0; x < SIDE; x++)
            line[x] = fv_sload_bytes(pixels[x] + channel);
        transform_inputs(line, rows[y]);
        /* Of all the points, a constant reaches only this one. */
        rows[y][1] += (uint16_t)(6 * zero);
    }
    for (int x = 0; x < SIDE; x++, to += stride) {
        FV_UNROLL
        for (int y = 0; y < SIDE; y++)
            line[y] = rows[y][x];
        transform_inputs(line, points);
        FV_UNROLL
        for (int y = 0; y < SIDE; y++)
            fv_wstore(to + (int64_t)y * SIDE * stride, (fv_uvec)points[y]);
    }
}

static void load(const fv_int_job *job, int64_t block, void *memory)
{
    const fv_int_layer *layer = job->layer;
    const int channels = layer->window.in_channels;
    const int64_t end = first_tile(layer, block + 1);
    scratch own = carve(layer, &(fv_carver){memory});
    for (int64_t index = first_tile(layer, block); index < end; index++) {
        const fv_patch tile = fv_patch_at(&layer->window, OUTPUTS, OUTPUTS, index);
        for (int y = 0; y < OUTPUTS; y++)
            for (int x = 0; x < OUTPUTS; x++)
                *own.places++ = y < tile.y.count && x < tile.x.count
                                    ? fv_patch_place(job, &tile, y, x)
                                    : (fv_place){own.dump, own.dump};
        const uint8_t *pixels[POINTS];
        point_at_inputs(job, &tile, pixels);
        for (int done = 0; done < channels; done += FV_SHORTS) {
            const int channel = (int)fv_min(done, channels - FV_SHORTS);
            load_vector(pixels, channel, layer->zero, own.inputs + channel * sizeof(int16_t),
                        own.inputs_stride);
        }
        own.inputs += (int64_t)depth_of(layer) * FV_WORD_BYTES;
    }
}

/* One vector of one tile. */
static void store_vector(const uint8_t *from, int64_t stride, uint8_t *to, int64_t pitch)
{
    fv_uvec rows[SIDE][OUTPUTS], line[SIDE], sums[OUTPUTS];
    for (int y = 0; y < SIDE; y++) {
        FV_UNROLL
        for (int x = 0; x < SIDE; x++, from += stride)
            line[x] = fv_wload(from);
        transform_sums(line, rows[y]);
    }
    for (int x = 0; x < OUTPUTS; x++, to += pitch) {
        FV_UNROLL
        for (int y = 0; y < SIDE; y++)
            line[y] = rows[y][x];
        transform_sums(line, sums);
        FV_UNROLL
        for (int y = 0; y < OUTPUTS; y++)
            fv_wstore(to + (int64_t)y * OUTPUTS * pitch,
                      (fv_uvec)((fv_ivec)(sums[y] * INVERSE_OF_9) >> LOST_BITS));
    }
}

static void convolve(const fv_int_job *job, int64_t block, int part, void *memory)
{
    static const uint32_t zeros[FV_INT_PANEL];
    const fv_int_layer *layer = job->layer;
    const scratch own = carve(layer, &(fv_carver){memory});
    const int first = part * FV_INT_PANEL, left = layer->window.out_channels - first;
    const int tiles = (int)(first_tile(layer, block + 1) - first_tile(layer, block));
    const int64_t pitch = (int64_t)fv_panel_vectors(left) * FV_VECTOR_BYTES;
    fv_product product = {
        .words = FV_PAIRS,
        .pixels = tiles,
        .vectors = fv_panel_vectors(left),
        .depth = depth_of(layer),
        .start = (const uint8_t *)zeros,
        .sums_pitch = pitch,
        .ahead = layer->weights + panel_offset(layer, first),
        .ahead_bytes = pitch * depth_of(layer),
    };
    for (int point = 0; point < POINTS; point++) {
        product.inputs = own.inputs + point * own.inputs_stride;
        product.sums = own.products + point * own.products_stride;
        product.weights = product.ahead;
        product.ahead += product.ahead_bytes;
        fv_product_run(&product);
    }
    for (int tile = 0; tile < tiles; tile++)
        for (int64_t at = 0; at < pitch; at += FV_VECTOR_BYTES)
            store_vector(own.products + tile * pitch + at, own.products_stride,
                         own.sums + tile * pitch * TILE_PIXELS + at, pitch);
    fv_finish_sums(&layer->finish, &(fv_sums){own.sums, own.places, tiles * TILE_PIXELS, first,
                                              (int)fv_min(left, FV_INT_PANEL)});
}

static bool takes(const fv_window_axis *axis)
{
    return axis->size == TAPS && axis->stride == 1;
}

static double plan(fv_int_layer *layer)
{
    const fv_window *window = &layer->window;
    if (!takes(&window->y) || !takes(&window->x) || window->groups != 1 ||
        window->in_channels < FV_SHORTS)
        return FV_UNFIT;
    const int64_t tiles = fv_patch_count(window, OUTPUTS, OUTPUTS), threads = layer->cpu->threads;
    layer->parts = (int)fv_div_up(window->out_channels, FV_INT_PANEL);
    layer->blocks = fv_max(fv_div_up(tiles, MAX_BLOCK), fv_div_up(threads, layer->parts));
    if (layer->blocks > threads / 2)
        layer->blocks = fv_round_up(layer->blocks, layer->blocks > 1 ? threads : 1);
    layer->blocks = fv_min(layer->blocks, tiles);
    layer->block = (int)fv_div_up(tiles, layer->blocks);
    fv_carver sizes = {0};
    carve(layer, &sizes);
    layer->scratch_size = sizes.used;

    const double loading = 250 + 110 * (double)fv_div_up(window->in_channels, FV_SHORTS);
    const double storing = (double)fv_div_up(window->out_channels, FV_LANES) *
                           (80 + TILE_PIXELS * fv_finish_cycles(&layer->finish));
    const double products =
        POINTS * fv_product_cycles(FV_PAIRS, layer->block, depth_of(layer), window->out_channels);
    /* Weights come from main memory or the last cache, at about four bytes a cycle. */
    return fmax(fv_int_cycles(layer, layer->block * loading, products + layer->block * storing),
                (double)weight_bytes(layer) / 4 / (double)threads);
}

const fv_int_algorithm fv_int_winograd = {plan, is_exact, pack, load, convolve};
