#include "cpu/kernels/conv_gemm.h"

#include <stdio.h>

enum {
    UNROLL = 4,
};

/* By a panel's vectors: the pixels whose sums fit the registers beside one row of weights. */
#if FV_REGISTERS == 16
static const int tile_rows[] = {0, 8, 6, 4};
#else
static const int tile_rows[] = {0, 8, 8, 8, 6, 5};
#endif

/* A lone last vector joins the panel before it: it would be slow, and have nothing to overlap. */
static void cut_panels(fv_layer *layer, int width)
{
    const int vectors = (int)fv_div_up(layer->group_outputs, FV_LANES);
    layer->panel_vectors = width;
    layer->group_panels = (int)fv_max(1, vectors / width + (vectors % width > 1));
}

void fv_choose_panels(fv_layer *layer, int64_t wanted)
{
    cut_panels(layer, FV_PANEL_VECTORS);
    if (fv_panel_count(layer) < wanted)
        cut_panels(layer, 2);
}

/* Packs `count` <= FV_LANES filters, each [channel][tap], as one vector of a panel. */
static void pack_vector(float *to, int64_t width, const float *filters, int count, int channels,
                        int taps)
{
    const int64_t length = (int64_t)channels * taps;
    int channel = 0, tap = 0;
    for (int64_t at = 0; at < length; at += FV_LANES) {
        fv_vec block[FV_LANES];
        for (int i = 0; i < FV_LANES; i++)
            block[i] =
                i < count ? fv_vload_part(filters + i * length + at, length - at) : fv_vzero();
        fv_vtranspose(block);
        for (int i = 0; i < fv_min(FV_LANES, length - at); i++) {
            fv_vstore(to + ((int64_t)tap * channels + channel) * width, block[i]);
            if (++tap == taps)
                tap = 0, channel++;
        }
    }
}

static void pack_panels(const fv_node *conv, const void *how, void *packed)
{
    const fv_layer *layer = how;
    const fv_window *window = &layer->window;
    const fv_value *bias = fv_node_input(conv, FV_CONV_BIAS);
    const float *filters = conv->inputs[FV_CONV_WEIGHTS]->data;
    const int64_t rows = fv_panel_rows(layer);
    for (int index = 0; index < fv_panel_count(layer); index++) {
        const fv_panel panel = fv_panel_at(layer, index);
        const int64_t width = fv_panel_width(&panel);
        const int count = (int)fv_min(FV_LANES, panel.channels.count);
        float *to = (float *)packed + panel.lane * rows;
        for (int v = 0; v < panel.channels.vectors; v++, to += FV_LANES) {
            const int first = panel.channels.first + fv_vector_start(panel.channels.count, v);
            if (bias)
                memcpy(to, (const float *)bias->data + first, (size_t)count * sizeof(float));
            pack_vector(to + width, width, filters + first * (rows - 1), count, layer->group_inputs,
                        fv_taps(window));
        }
    }
}

fv_status fv_pack_panels(fv_layer *layer, fv_step *step, fv_error *err)
{
    const int64_t lanes = layer->window.groups * fv_round_up(layer->group_outputs, FV_LANES);
    char format[32];
    snprintf(format, sizeof format, "panels of %d", layer->panel_vectors);
    return fv_step_pack(step, layer->node, format,
                        (size_t)(lanes * fv_panel_rows(layer)) * sizeof(float), pack_panels, layer,
                        (const void **)&layer->weights, err);
}

FV_INLINE void multiply_add(int rows, int vectors, fv_vec *sums, const float *const *inputs,
                            int64_t k, const float *weights)
{
    fv_vec row[FV_PANEL_VECTORS + 1];
    FV_UNROLL
    for (int v = 0; v < vectors; v++)
        row[v] = fv_vload(weights + (ptrdiff_t)v * FV_LANES);
    FV_UNROLL
    for (int r = 0; r < rows; r++) {
        const fv_vec input = fv_vset(inputs[r][k]);
        FV_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] = fv_vaccumulate(input, row[v], sums[r * vectors + v]);
    }
}

/* Prefetches are spread thinly over a whole product, so that they never queue. */
typedef struct prefetcher {
    uintptr_t address, step;
} prefetcher;

/* Returns the weights that follow the tap's. */
FV_INLINE const float *add_tap(int rows, int vectors, fv_vec *sums, const fv_gemm *gemm,
                               const float *const *table, const float *weights, prefetcher *ahead)
{
    const ptrdiff_t width = (ptrdiff_t)vectors * FV_LANES;
    const float *inputs[FV_MAX_ROWS];
    FV_UNROLL
    for (int r = 0; r < rows; r++)
        inputs[r] = table[r];

    int64_t k = gemm->offset;
    const int64_t end = k + gemm->depth;
    if (gemm->gather) {
        const int32_t *gather = gemm->gather;
        for (; k < end; k++, weights += width) {
            FV_OPAQUE(k);
            multiply_add(rows, vectors, sums, inputs, gather[k], weights);
        }
        return weights;
    }
    for (; k <= end - UNROLL; k += UNROLL) {
        FV_OPAQUE(k);
        FV_UNROLL
        for (int line = 0; line < width; line += FV_LINE_FLOATS)
            __builtin_prefetch((const void *)(ahead->address + line * sizeof(float)), 0, 2);
        ahead->address += ahead->step;
        FV_UNROLL
        for (int i = 0; i < UNROLL; i++, weights += width)
            multiply_add(rows, vectors, sums, inputs, k + i, weights);
    }
    for (; k < end; k++, weights += width) {
        FV_OPAQUE(k);
        multiply_add(rows, vectors, sums, inputs, k, weights);
    }
    return weights;
}

/* Pixels `first` to `end` - 1, in tiles of `rows`. */
FV_INLINE void multiply_tiles(int rows, int vectors, const fv_gemm *gemm, int64_t first,
                              int64_t end, prefetcher *shared)
{
    prefetcher ahead = *shared;
    for (; first < end; first += rows) {
        FV_OPAQUE(first);
        fv_fetcher_turn(gemm->fetcher);
        fv_vec sums[FV_MAX_ROWS * (FV_PANEL_VECTORS + 1)];
        const float *start = gemm->start + first * gemm->start_stride;
        FV_UNROLL
        for (int r = 0; r < rows; r++, start += gemm->start_stride) {
            FV_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] = fv_vload(start + (ptrdiff_t)v * FV_LANES);
        }
        const float *const *table = gemm->inputs + first;
        const float *weights = gemm->weights;
        int taps = gemm->taps;
        do {
            weights = add_tap(rows, vectors, sums, gemm, table, weights, &ahead);
            table += gemm->tap_stride;
            FV_OPAQUE(gemm);
        } while (--taps > 0);

        if (gemm->sums) {
            float *to = gemm->sums + first * vectors * FV_LANES;
            FV_UNROLL
            for (int i = 0; i < rows * vectors; i++)
                fv_vstore(to + (ptrdiff_t)i * FV_LANES, sums[i]);
        } else {
            fv_store_sums(sums, rows, vectors, gemm->epilogue, gemm->targets, first,
                          gemm->channels.first, gemm->channels.count);
        }
    }
    shared->address = ahead.address;
}

typedef void tiles_fn(const fv_gemm *gemm, int first, int end, prefetcher *ahead);

/* clang-format off */
#define UP_TO_4(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors)
#define UP_TO_5(X, vectors) UP_TO_4(X, vectors) X(5, vectors)
#define UP_TO_6(X, vectors) UP_TO_5(X, vectors) X(6, vectors)
#define UP_TO_8(X, vectors) UP_TO_6(X, vectors) X(7, vectors) X(8, vectors)
#if FV_REGISTERS == 16
#define TILE_SHAPES(X) UP_TO_8(X, 1) UP_TO_6(X, 2) UP_TO_4(X, 3)
#else
#define TILE_SHAPES(X) UP_TO_8(X, 1) UP_TO_8(X, 2) UP_TO_8(X, 3) UP_TO_6(X, 4) UP_TO_5(X, 5)
#endif
/* clang-format on */

#define DEFINE(rows, vectors)                                                     \
    static void tiles_##rows##x##vectors(const fv_gemm *gemm, int first, int end, \
                                         prefetcher *ahead)                       \
    {                                                                             \
        multiply_tiles(rows, vectors, gemm, first, end, ahead);                   \
    }
#define ENTRY(rows, vectors) [vectors][rows] = tiles_##rows##x##vectors,

TILE_SHAPES(DEFINE)

static tiles_fn *const kernels[FV_PANEL_VECTORS + 2][FV_MAX_ROWS + 1] = {TILE_SHAPES(ENTRY)};

/* Tiles are as even as can be, since a short one would wait on its own sums. */
void fv_gemm_run(const fv_gemm *gemm)
{
    const int vectors = gemm->channels.vectors, most = tile_rows[vectors];
    const int tiles = (gemm->pixels + most - 1) / most, rows = gemm->pixels / tiles;
    const int taller = (gemm->pixels - tiles * rows) * (rows + 1);

    const int turns = tiles * gemm->taps * (gemm->depth / UNROLL) + 1;
    const int step = (int)gemm->ahead_floats * (int)sizeof(float) / turns + 1;
    const int64_t longest = fv_round_up(vectors * (int64_t)sizeof(fv_vec), FV_LINE_BYTES);
    prefetcher ahead = {(uintptr_t)gemm->ahead, (uintptr_t)fv_min(step, longest)};
    if (taller > 0)
        kernels[vectors][rows + 1](gemm, 0, taller, &ahead);
    kernels[vectors][rows](gemm, taller, gemm->pixels, &ahead);
}

/* Two multiply-adds or two loads a cycle, and four cycles before a sum can take its next term. */
static double panel_cycles(int vectors, int pixels, int taps, int depth)
{
    const double tiles = (double)fv_div_up(pixels, tile_rows[vectors]), rows = pixels / tiles;
    const double step = fmax(4, fmax(rows * vectors, rows + vectors) / 2);
    return 30 + tiles * (8 + taps * (4 + 1.04 * step * depth));
}

double fv_gemm_cycles(const fv_layer *layer, int pixels, int taps, int depth)
{
    const int panels = layer->group_panels;
    const int last = fv_panel_at(layer, panels - 1).channels.vectors;
    return layer->window.groups *
           ((panels - 1) * panel_cycles(layer->panel_vectors, pixels, taps, depth) +
            panel_cycles(last, pixels, taps, depth));
}
