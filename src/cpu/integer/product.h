/*
 * The matrix product behind dense integer convolutions: pixels by words, times words by a panel of
 * output channels whose sums stay in registers.
 */
#ifndef FV_CPU_INTEGER_PRODUCT_H
#define FV_CPU_INTEGER_PRODUCT_H

#include "cpu/integer/integer.h"

enum {
    FV_INT_PANEL_VECTORS = FV_REGISTERS / 8,
    FV_INT_PANEL = FV_INT_PANEL_VECTORS * FV_LANES, /* channels; a layer's last may have fewer */
    FV_WORD_BYTES = 4,
};

/* What words hold. Quads are light, see words.h, unless the instruction set has exact ones. */
typedef enum fv_words {
    FV_PAIRS,
    FV_QUADS,
} fv_words;

/* sums[p] = start + the sum over k of inputs[p][k] weights[k]. */
typedef struct fv_product {
    fv_words words;
    int pixels, vectors;
    int depth; /* in words, and even */

    const uint8_t *inputs;  /* [pixels][depth] */
    const uint8_t *weights; /* [depth][vectors] */
    const uint8_t *start;   /* [vectors] */
    uint8_t *sums;
    int64_t sums_pitch; /* in bytes */

    /* Weights that are needed next, to be fetched meanwhile. They need not be valid. */
    const uint8_t *ahead;
    int64_t ahead_bytes;
} fv_product;

#define fv_product_run FV_PER_SET(fv_product_run)
void fv_product_run(const fv_product *product);

/* For all the panels of `channels`. */
#define fv_product_cycles FV_PER_SET(fv_product_cycles)
double fv_product_cycles(fv_words words, int pixels, int depth, int channels);

/* The vectors of the panel that starts `left` channels before the end. */
static inline int fv_panel_vectors(int left)
{
    return (int)fv_min(fv_div_up(left, FV_LANES), FV_INT_PANEL_VECTORS);
}

#endif
