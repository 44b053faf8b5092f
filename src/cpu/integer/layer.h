/*
 * An IntegerConv as its kernels see it. Every algorithm cuts the output pixels into blocks and the
 * output channels into parts. A thread loads a block once, for all the parts of it that it takes.
 */
#ifndef FV_CPU_INTEGER_LAYER_H
#define FV_CPU_INTEGER_LAYER_H

#include "cpu/integer/finish.h"

/* Images with adjacent channels, and strides in bytes. */
typedef struct fv_byte_images {
    uint8_t *data;
    int64_t image, row, pixel;
} fv_byte_images;

static inline uint8_t *fv_pixel_at(const fv_byte_images *images, int image, int y, int x)
{
    return images->data + (image * images->image + y * images->row + x * images->pixel);
}

typedef struct fv_int_layer {
    const fv_node *node;
    const fv_cpu_device *cpu;
    const struct fv_int_algorithm *algorithm;
    fv_window window;
    int zero; /* of the input */
    fv_finish finish;

    /* Set by the algorithm's `plan`. */
    int64_t blocks;
    int parts;
    int block;           /* the most pixels or tiles in one */
    size_t scratch_size; /* for each thread */

    /* Also set by `plan`, for a direct convolution, which may join several groups into one. */
    int groups, group_inputs, group_outputs;
    int depth;  /* bytes in a pixel's window, with padding */
    int origin; /* what is taken from each level before it is multiplied */

    /* Also set by `plan`, for a depthwise one: a block's outputs. */
    int patch_height, patch_width;

    /* Set while preparing. */
    const uint8_t *padding; /* `zero`, for a row of a window and a vector more */
    const uint8_t *weights;
} fv_int_layer;

typedef struct fv_int_job {
    const fv_int_layer *layer;
    fv_byte_images input, residual, output; /* an absent residual stands at the output */
    char *workspace;
} fv_int_job;

static inline fv_place fv_place_at(const fv_int_job *job, int image, int y, int x)
{
    return (fv_place){fv_pixel_at(&job->output, image, y, x),
                      fv_pixel_at(&job->residual, image, y, x)};
}

typedef struct fv_int_algorithm {
    /* Gives the cycles of a run on all threads, or FV_UNFIT. Constants are fitted to Zen 3. */
    double (*plan)(fv_int_layer *layer);
    /* Optional: whether these weights' sums come out exact. If not, the layer runs directly. */
    bool (*is_exact)(const fv_int_layer *layer);
    fv_status (*pack)(fv_int_layer *layer, fv_step *step, fv_error *err);
    void (*load)(const fv_int_job *job, int64_t block, void *scratch);
    void (*convolve)(const fv_int_job *job, int64_t block, int part, void *scratch);
} fv_int_algorithm;

#define fv_int_direct FV_PER_SET(fv_int_direct)
#define fv_int_winograd FV_PER_SET(fv_int_winograd)
#define fv_int_depthwise FV_PER_SET(fv_int_depthwise)
extern const fv_int_algorithm fv_int_direct, fv_int_winograd, fv_int_depthwise;

/* The cycles of a run, from those of loading one block and of convolving all its parts. */
static inline double fv_int_cycles(const fv_int_layer *layer, double load, double convolve)
{
    const int64_t tasks = layer->blocks * layer->parts;
    const int threads = layer->cpu->threads;
    return load * (double)fv_div_up(layer->blocks, threads) +
           fv_parallel_cycles(convolve * (double)layer->blocks, tasks, threads);
}

/*
 * Outputs that are one dilation apart read inputs that are too. So a dilated filter is a plain one
 * on each of several interleaved grids, and a span is some adjacent outputs of one of them.
 */
typedef struct fv_span {
    int output, input; /* the first of each; the rest follow in steps of the dilation */
    int count;         /* of outputs; may be 0 */
} fv_span;

static inline int fv_span_count(const fv_window_axis *axis, int size)
{
    const int64_t grids = fv_min(axis->dilation, axis->out);
    return (int)(grids * fv_div_up(fv_div_up(axis->out, axis->dilation), size));
}

static inline fv_span fv_span_at(const fv_window_axis *axis, int size, int index)
{
    const int grids = (int)fv_min(axis->dilation, axis->out);
    const int first = index % grids + index / grids * size * axis->dilation;
    const int64_t left = fv_div_up(fv_max(axis->out - first, 0), axis->dilation);
    return (fv_span){first, first * axis->stride - axis->pad, (int)fv_min(left, size)};
}

/* Outputs in a span of each axis. */
typedef struct fv_patch {
    int image;
    fv_span y, x;
} fv_patch;

static inline int64_t fv_patch_count(const fv_window *window, int height, int width)
{
    return (int64_t)window->batch * fv_span_count(&window->y, height) *
           fv_span_count(&window->x, width);
}

static inline fv_patch fv_patch_at(const fv_window *window, int height, int width, int64_t index)
{
    const int down = fv_span_count(&window->y, height), across = fv_span_count(&window->x, width);
    const int64_t row = index / across;
    return (fv_patch){(int)(row / down), fv_span_at(&window->y, height, (int)(row % down)),
                      fv_span_at(&window->x, width, (int)(index % across))};
}

static inline fv_place fv_patch_place(const fv_int_job *job, const fv_patch *patch, int y, int x)
{
    const fv_window *window = &job->layer->window;
    return fv_place_at(job, patch->image, patch->y.output + y * window->y.dilation,
                       patch->x.output + x * window->x.dilation);
}

static inline bool fv_is_inside(const fv_window_axis *axis, int position)
{
    return position >= 0 && position < axis->in;
}

#endif
