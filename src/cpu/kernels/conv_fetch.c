#include "cpu/kernels/conv_fetch.h"

enum {
    MOST_LINES = 24, /* in one turn: more misses than a core can track would stall it */
    DISTANT_BYTES = 3 << 20,
};

/* Rows `top` to `bottom` - 1, and likewise columns. */
typedef struct box {
    int image;
    int64_t top, bottom, left, right;
} box;

/* Rings are in the cache, and a range over a narrow slice would mostly hold other channels. */
static bool is_distant(const fv_images *images, int64_t batch, int height, int channels)
{
    const int64_t floats = batch * height * images->row * (images->channel == 1 ? 1 : channels);
    return images->data && images->kept == height && images->pixel <= 2 * (int64_t)channels &&
           floats * (int64_t)sizeof(float) >= DISTANT_BYTES;
}

static int64_t add_box(fv_fetcher *fetcher, const fv_images *images, int channels, box part)
{
    const int planes = images->channel == 1 ? 1 : channels;
    const int64_t bytes = (part.right - part.left) * images->pixel * (int64_t)sizeof(float);
    const int before = fetcher->count;
    for (int64_t y = fv_max(part.top, 0); y < fv_min(part.bottom, images->kept); y++) {
        for (int plane = 0; plane < planes && fetcher->count < (int)FV_COUNT(fetcher->ranges);
             plane++) {
            const float *row = fv_images_row(images, part.image, (int)y) + plane * images->channel;
            const uintptr_t at =
                (uintptr_t)row + (uintptr_t)(part.left * images->pixel) * sizeof(float);
            fetcher->ranges[fetcher->count].at = at;
            fetcher->ranges[fetcher->count++].end = at + (uintptr_t)bytes;
        }
    }
    return (fetcher->count - before) * bytes;
}

void fv_fetch_pixels(fv_fetcher *fetcher, const fv_layer *layer, const fv_operands *operands,
                     fv_run next, int height, int64_t turns)
{
    const fv_window *window = &layer->window;
    const fv_window_axis *y = &window->y, *x = &window->x;
    const int inputs = window->in_channels, outputs = window->out_channels;
    const bool input = is_distant(&operands->input, window->batch, y->in, inputs);
    const bool residual = is_distant(&operands->residual, window->batch, y->out, outputs);
    const bool output = is_distant(&operands->output, window->batch, y->out, outputs);
    fetcher->count = fetcher->current = 0;
    if (y->dilation > 1 || x->dilation > 1 || !(input || residual || output))
        return;

    int64_t bytes = 0;
    for (; next.count > 0 && next.y < y->out; next.x = 0, next.y += height) {
        const box made = {next.image, next.y, next.y + height, next.x,
                          fv_min(next.x + next.count, x->out)};
        if (made.left >= made.right)
            continue;
        const box read = {next.image, made.top * y->stride - y->pad,
                          fv_reach(y, made.bottom) - y->pad, made.left * x->stride - x->pad,
                          fv_reach(x, made.right) - x->pad};
        bytes += input ? add_box(fetcher, &operands->input, inputs, read) : 0;
        bytes += residual ? add_box(fetcher, &operands->residual, outputs, made) : 0;
        bytes += output ? add_box(fetcher, &operands->output, outputs, made) : 0;
        next.count -= (int)(made.right - made.left);
    }
    /* Each range wastes a part of its last turn. */
    fetcher->lines =
        (int)fv_min(bytes / FV_LINE_BYTES / fv_max(turns - fetcher->count, 1) + 1, MOST_LINES);
}
