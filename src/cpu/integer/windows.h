/* Copies each output pixel's window of the input into a row of a matrix. */
#ifndef FV_CPU_INTEGER_WINDOWS_H
#define FV_CPU_INTEGER_WINDOWS_H

#include "cpu/integer/layer.h"

/* A row's length is a multiple of this: two quads. */
enum {
    FV_OCTET = 8
};

/* Output pixels `first` onwards, counted over all rows and images, in one of the layer's groups. */
typedef struct fv_pixel_block {
    int group, count;
    int64_t first;
} fv_pixel_block;

/* A row is [tap][channel], and then the input's zero up to the layer's `depth`. */
#define fv_gather_windows FV_PER_SET(fv_gather_windows)
void fv_gather_windows(const fv_int_job *job, fv_pixel_block block, uint8_t *rows,
                       fv_place *places);

#endif
