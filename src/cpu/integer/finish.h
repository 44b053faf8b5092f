/* IntegerConv's epilogue: from a block of sums in the cache to the output's levels or reals. */
#ifndef FV_CPU_INTEGER_FINISH_H
#define FV_CPU_INTEGER_FINISH_H

#include "cpu/integer/integer.h"

/* Each stage works in units that save it a multiplication, so all these are in its own. */
typedef struct fv_finish {
    unsigned before, after; /* stages, on either side of `activation` */
    fv_unary activation;    /* FV_IDENTITY if the last clamp does its work */
    float rescale;          /* of the activation's result */
    float addend_low, addend_high, addend_scale;
    float residual_zero, residual_scale;
    float low, high;
    int zero;

    float sum_unit;                        /* the real that 1 stands for once sums are scaled */
    const float *scales, *biases, *slopes; /* by channel, with a vector to spare */
} fv_finish;

/* Where a pixel's first channel lies in the output and in the residual. */
typedef struct fv_place {
    uint8_t *output;
    const uint8_t *residual;
} fv_place;

/* Each pixel has `channels` sums, padded to whole vectors. */
typedef struct fv_sums {
    void *data;
    const fv_place *places;
    int pixels, first_channel, channels;
} fv_sums;

/* All but the arrays, which fv_finish_prepare() adds. */
#define fv_finish_of FV_PER_SET(fv_finish_of)
fv_finish fv_finish_of(const fv_node *conv);

#define fv_finish_prepare FV_PER_SET(fv_finish_prepare)
fv_status fv_finish_prepare(fv_finish *finish, fv_step *step, fv_error *err);

/* May overwrite the sums. */
#define fv_finish_sums FV_PER_SET(fv_finish_sums)
void fv_finish_sums(const fv_finish *finish, const fv_sums *sums);

/* For one vector of sums. */
#define fv_finish_cycles FV_PER_SET(fv_finish_cycles)
double fv_finish_cycles(const fv_finish *finish);

#endif
