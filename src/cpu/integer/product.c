#include "cpu/integer/product.h"

#include "cpu/kernels/conv_pixels.h"

/* Pixels in registers. Light quads are taken two words at a time, which leaves room for fewer. */
enum {
    PAIR_ROWS = 6,
#ifdef FV_HAS_LIGHT_QUADS
    QUAD_ROWS = 4,
#else
    QUAD_ROWS = 6,
#endif
    STEP_BYTES = 2 * FV_WORD_BYTES,
};

typedef struct tile {
    fv_words words;
    int rows, vectors;
} tile;

FV_INLINE void load_row(int vectors, fv_uvec *row, const uint8_t *from)
{
    FV_UNROLL
    for (int v = 0; v < vectors; v++)
        row[v] = fv_wload(from + (ptrdiff_t)v * FV_VECTOR_BYTES);
}

FV_INLINE fv_uvec dot(fv_words words, fv_uvec sum, fv_uvec x, fv_uvec w)
{
#ifdef FV_HAS_QUADS
    if (words == FV_QUADS)
        return fv_wdot_quads(sum, x, w);
#endif
    (void)words;
    return fv_wdot_pair(sum, x, w);
}

FV_INLINE void add_word(tile t, fv_uvec *sums, const uint8_t *const *inputs, int64_t at,
                        const uint8_t *weights)
{
    fv_uvec row[FV_INT_PANEL_VECTORS];
    load_row(t.vectors, row, weights);
    FV_UNROLL
    for (int r = 0; r < t.rows; r++) {
        const fv_uvec x = fv_wbroadcast(inputs[r] + at);
        FV_UNROLL
        for (int v = 0; v < t.vectors; v++)
            sums[r * t.vectors + v] = dot(t.words, sums[r * t.vectors + v], x, row[v]);
    }
}

FV_INLINE void add_two_words(tile t, fv_uvec *sums, const uint8_t *const *inputs, int64_t at,
                             const uint8_t *weights)
{
    const uint8_t *next_weights = weights + (ptrdiff_t)t.vectors * FV_VECTOR_BYTES;
#ifdef FV_HAS_LIGHT_QUADS
    if (t.words == FV_QUADS) {
        fv_uvec row[FV_INT_PANEL_VECTORS], next_row[FV_INT_PANEL_VECTORS];
        load_row(t.vectors, row, weights);
        load_row(t.vectors, next_row, next_weights);
        FV_UNROLL
        for (int r = 0; r < t.rows; r++) {
            const fv_uvec x = fv_wbroadcast(inputs[r] + at);
            const fv_uvec y = fv_wbroadcast(inputs[r] + at + FV_WORD_BYTES);
            fv_uvec *own = sums + (ptrdiff_t)r * t.vectors;
            FV_UNROLL
            for (int v = 0; v < t.vectors; v++)
                own[v] = fv_wdot_light2(own[v], x, row[v], y, next_row[v]);
        }
        return;
    }
#endif
    add_word(t, sums, inputs, at, weights);
    add_word(t, sums, inputs, at + FV_WORD_BYTES, next_weights);
}

/* Prefetches are spread thinly over a whole product, so that they never queue. */
typedef struct prefetcher {
    uintptr_t address, step;
} prefetcher;

/* Pixels `first` to `end` - 1. */
FV_INLINE void multiply_tiles(tile t, const fv_product *product, int64_t first, int64_t end,
                              prefetcher *shared)
{
    prefetcher ahead = *shared;
    for (; first < end; first += t.rows) {
        FV_OPAQUE(first);
        FV_OPAQUE(product);
        const int64_t pitch = (int64_t)product->depth * FV_WORD_BYTES;
        fv_uvec sums[PAIR_ROWS * FV_INT_PANEL_VECTORS];
        const uint8_t *inputs[PAIR_ROWS], *weights = product->weights;
        FV_UNROLL
        for (int r = 0; r < t.rows; r++) {
            inputs[r] = product->inputs + (first + r + 1) * pitch;
            load_row(t.vectors, sums + (ptrdiff_t)r * t.vectors, product->start);
        }
        /* Counting up to zero saves a comparison. */
        int64_t at = -pitch;
        do {
            FV_OPAQUE(at);
            __builtin_prefetch((const void *)ahead.address, 0, 2);
            ahead.address += ahead.step;
            add_two_words(t, sums, inputs, at, weights);
            weights += (ptrdiff_t)2 * t.vectors * FV_VECTOR_BYTES;
        } while ((at += STEP_BYTES) != 0);

        const int64_t sums_pitch = product->sums_pitch;
        uint8_t *to = product->sums + first * sums_pitch;
        FV_UNROLL
        for (int r = 0; r < t.rows; r++, to += sums_pitch) {
            FV_UNROLL
            for (int v = 0; v < t.vectors; v++)
                fv_wstore(to + (ptrdiff_t)v * FV_VECTOR_BYTES, sums[r * t.vectors + v]);
        }
    }
    shared->address = ahead.address;
}

typedef void tiles_fn(const fv_product *product, int first, int end, prefetcher *ahead);

/* clang-format off */
#if FV_REGISTERS == 16
#define WIDTHS(X, words, rows) X(words, rows, 1) X(words, rows, 2)
#else
#define WIDTHS(X, words, rows) \
    X(words, rows, 1) X(words, rows, 2) X(words, rows, 3) X(words, rows, 4)
#endif
#define UP_TO_4(X, words) \
    WIDTHS(X, words, 1) WIDTHS(X, words, 2) WIDTHS(X, words, 3) WIDTHS(X, words, 4)
#define UP_TO_6(X, words) UP_TO_4(X, words) WIDTHS(X, words, 5) WIDTHS(X, words, 6)
#if defined(FV_HAS_QUADS)
#define TILES(X) UP_TO_6(X, FV_PAIRS) UP_TO_6(X, FV_QUADS)
#elif defined(FV_HAS_LIGHT_QUADS)
#define TILES(X) UP_TO_6(X, FV_PAIRS) UP_TO_4(X, FV_QUADS)
#else
#define TILES(X) UP_TO_6(X, FV_PAIRS)
#endif
/* clang-format on */

#define DEFINE(words, rows, vectors)                                                              \
    static void tiles_##words##_##rows##x##vectors(const fv_product *product, int first, int end, \
                                                   prefetcher *ahead)                             \
    {                                                                                             \
        multiply_tiles((tile){words, rows, vectors}, product, first, end, ahead);                 \
    }
#define ENTRY(words, rows, vectors) [words][vectors][rows] = tiles_##words##_##rows##x##vectors,

TILES(DEFINE)

static tiles_fn *const kernels[FV_QUADS + 1][FV_INT_PANEL_VECTORS + 1][PAIR_ROWS + 1] = {
    TILES(ENTRY)};

static int tile_count(fv_words words, int pixels)
{
    return (int)(words == FV_PAIRS ? fv_div_up(pixels, PAIR_ROWS) : fv_div_up(pixels, QUAD_ROWS));
}

/* Tiles are as even as can be, since a short one makes poor use of its loads. */
void fv_product_run(const fv_product *product)
{
    const int tiles = tile_count(product->words, product->pixels), rows = product->pixels / tiles;
    const int taller = (product->pixels - tiles * rows) * (rows + 1);
    const int step = (int)product->ahead_bytes / (tiles * product->depth / 2) + 1;
    prefetcher ahead = {(uintptr_t)product->ahead, (uintptr_t)fv_min(step, FV_LINE_BYTES)};
    tiles_fn *const *by_rows = kernels[product->words][product->vectors];
    if (taller > 0)
        by_rows[rows + 1](product, 0, taller, &ahead);
    by_rows[rows](product, taller, product->pixels, &ahead);
}

/* For one vector of sums and one word. */
static double word_cycles(fv_words words)
{
#ifdef FV_HAS_QUADS
    return words == FV_PAIRS && FV_QUAD_ORIGIN != 0 ? 1 : 0.52;
#else
    return words == FV_PAIRS ? 0.72 : 0.9;
#endif
}

double fv_product_cycles(fv_words words, int pixels, int depth, int channels)
{
    const double vectors = (double)fv_div_up(channels, FV_LANES);
    const double panels = (double)fv_div_up(channels, FV_INT_PANEL);
    const double tiles = tile_count(words, pixels);
    const double loads = (panels * pixels + vectors * tiles) / 2;
    return panels * (40 + 14 * tiles) + depth * fmax(loads, vectors * pixels * word_cycles(words));
}
