/*
 * Fetches the next block's pixels from main memory, a little at each tile of a product. The
 * processor's own prefetchers only start once it is read, in bursts that no arithmetic hides.
 */
#ifndef FV_CPU_KERNELS_CONV_FETCH_H
#define FV_CPU_KERNELS_CONV_FETCH_H

#include "cpu/kernels/conv_pixels.h"

typedef struct fv_fetcher {
    int count, current;
    int lines; /* that one turn fetches */
    struct {
        uintptr_t at, end;
    } ranges[96];
} fv_fetcher;

/*
 * Plans to fetch, in about `turns` turns, what `next.count` columns of outputs will read and write.
 * They are `height` rows tall, and go on below when they pass the image's right edge. Images that
 * are likely to be in a cache are left out.
 */
#define fv_fetch_pixels FV_PER_ISA(fv_fetch_pixels)
void fv_fetch_pixels(fv_fetcher *fetcher, const fv_layer *layer, const fv_operands *operands,
                     fv_run next, int height, int64_t turns);

FV_INLINE void fv_fetcher_turn(fv_fetcher *fetcher)
{
    if (!fetcher || fetcher->current == fetcher->count)
        return;
    uintptr_t at = fetcher->ranges[fetcher->current].at;
    for (int i = 0; i < fetcher->lines; i++, at += FV_LINE_BYTES)
        __builtin_prefetch((const void *)at, 0, 2);
    fetcher->ranges[fetcher->current].at = at;
    fetcher->current += at >= fetcher->ranges[fetcher->current].end;
}

#endif
