/*
 * Exact sums from x86's products of bytes, which without VNNI saturate at 16 bits.
 *
 * Most activations are small, and light quads (see words.h) cannot saturate whatever the weights
 * are. So the few quads that make a block heavy are taken out of it and listed, in pieces that are
 * light by themselves, and their products are added afterwards.
 */
#ifndef FV_CPU_INTEGER_LIGHT_H
#define FV_CPU_INTEGER_LIGHT_H

#include "cpu/integer/product.h"

typedef struct fv_taken_quad {
    uint32_t quad;
    uint16_t pixel, word;
} fv_taken_quad;

typedef struct fv_taken {
    fv_taken_quad *quads;
    int count;
} fv_taken;

/* A block of `pixels` rows of `depth` bytes, with room for a vector more. */
typedef struct fv_byte_rows {
    uint8_t *data;
    int pixels, depth;
} fv_byte_rows;

/* The room that a list needs. */
#define fv_taken_capacity FV_PER_SET(fv_taken_capacity)
int64_t fv_taken_capacity(int pixels, int depth);

/*
 * Copies levels less `origin`, and takes out what is too much. False if a level is below `origin`,
 * or if a product of pairs with `channels` outputs would be faster.
 */
#define fv_lighten FV_PER_SET(fv_lighten)
bool fv_lighten(uint8_t *to, fv_byte_rows from, int origin, int channels, fv_taken *taken);

/*
 * Completes the products of what fv_lighten() left with `panels` adjacent panels of one width, each
 * `ahead_bytes` long. With several at once, a pixel's pieces do not wait for one another's sums.
 */
#define fv_add_taken FV_PER_SET(fv_add_taken)
void fv_add_taken(const fv_product *first, int panels, const fv_taken *taken);

#endif
