/*
 * Kernels find pixels through tables of pointers, made a block at a time. Padding, strides,
 * dilation, batches, views and rings of rows then cost them nothing.
 */
#ifndef FV_CPU_KERNELS_CONV_PIXELS_H
#define FV_CPU_KERNELS_CONV_PIXELS_H

#include "cpu/kernels/conv_layer.h"

enum {
    FV_TABLE_SLACK = 8, /* spare entries in each table, which is filled a vector at a time */
    FV_MAX_ROWS = 8,    /* pixels in registers: enough to hide a multiply-add's latency */
};

/*
 * Hides how a loop variable advances. The compiler would otherwise derive a dozen more from it,
 * which do not fit the registers and take longer to set up than a shallow tile takes to multiply.
 */
#define FV_OPAQUE(variable) __asm__("" : "+r"(variable))

/* Output pixels of one row, `step` apart from `x` on. */
typedef struct fv_run {
    int image, y, x, step, count;
} fv_run;

/* Points `count` entries at `first`, and onwards by `stride` floats. */
FV_INLINE void fv_point_evenly(const void *table, int count, const float *first, int64_t stride)
{
    typedef uintptr_t addresses __attribute__((vector_size(FV_LANES < 8 ? 16 : 32)));
    enum {
        WIDTH = sizeof(addresses) / sizeof(uintptr_t)
    };
    const uintptr_t step = (uintptr_t)stride * sizeof(float);
    addresses next = {0};
    FV_UNROLL
    for (int i = 0; i < WIDTH; i++)
        next[i] = (uintptr_t)i * step;
    next += (uintptr_t)first;
    for (int i = 0; i < count; i += WIDTH, next += WIDTH * step)
        memcpy((uintptr_t *)table + i, &next, sizeof next);
}

FV_INLINE void fv_point_at_run(const void *table, const fv_images *images, fv_run run)
{
    fv_point_evenly(table, run.count,
                    fv_images_row(images, run.image, run.y) + run.x * images->pixel,
                    run.step * images->pixel);
}

#define fv_point_past_edges FV_PER_ISA(fv_point_past_edges)
void fv_point_past_edges(const float **table, const fv_layer *layer, const fv_images *input,
                         fv_run run);

/* Points `table` at a run of input pixels, any of which may lie in the padding. */
FV_INLINE void fv_point_inputs(const float **table, const fv_layer *layer, const fv_images *input,
                               fv_run run)
{
    if (run.y >= 0 && run.y < layer->window.y.in && run.x >= 0 &&
        run.x + (run.count - 1) * run.step < layer->window.x.in)
        fv_point_at_run(table, input, run);
    else
        fv_point_past_edges(table, layer, input, run);
}

/* Where results go: entry i of each table is output pixel i's first channel. */
typedef struct fv_targets {
    float **outputs;
    const float **residuals;
    int count;
} fv_targets;

static inline fv_targets fv_targets_carve(fv_carver *carver, int64_t capacity)
{
    fv_targets targets = {0};
    targets.outputs = fv_carve(carver, capacity + FV_TABLE_SLACK, sizeof(float *));
    targets.residuals = fv_carve(carver, capacity + FV_TABLE_SLACK, sizeof(float *));
    return targets;
}

FV_INLINE void fv_targets_add(fv_targets *targets, const fv_operands *operands, fv_run run)
{
    fv_point_at_run(targets->outputs + targets->count, &operands->output, run);
    if (operands->residual.data)
        fv_point_at_run(targets->residuals + targets->count, &operands->residual, run);
    targets->count += run.count;
}

/* Adds entries up to `count` for results that nobody wants. `dump` has room for a pixel. */
static inline void fv_targets_pad(fv_targets *targets, int count, const fv_layer *layer,
                                  float *dump)
{
    for (; targets->count < count; targets->count++) {
        targets->outputs[targets->count] = dump;
        targets->residuals[targets->count] = layer->padding;
    }
}

/* Output pixels, and the input pixel that each reads at each tap of the window. */
typedef struct fv_pixels {
    fv_targets targets;
    const float **inputs; /* [tap][tap_stride] */
    int64_t tap_stride;
} fv_pixels;

static inline fv_pixels fv_pixels_carve(fv_carver *carver, int taps, int capacity)
{
    fv_pixels pixels = {fv_targets_carve(carver, capacity), NULL, capacity + FV_TABLE_SLACK};
    pixels.inputs = fv_carve(carver, taps * pixels.tap_stride, sizeof(float *));
    return pixels;
}

#define fv_pixels_add FV_PER_ISA(fv_pixels_add)
void fv_pixels_add(fv_pixels *pixels, const fv_layer *layer, const fv_operands *operands,
                   fv_run run);

/*
 * Adjacent output channels, held in `vectors` vectors. If they do not fill them, the last vector
 * is moved back to overlap the one before, so that only fewer than FV_LANES need partial stores.
 */
typedef struct fv_channels {
    int first, count, vectors;
} fv_channels;

/* Where vector `v` starts, counted from the first channel. */
FV_INLINE int fv_vector_start(int channels, int v)
{
    return (int)fv_max(0, fv_min((int64_t)v * FV_LANES, channels - FV_LANES));
}

/* Finishes and stores `sums`, `rows` pixels by `vectors` vectors, from target `first` on. */
FV_INLINE void fv_store_sums(fv_vec *sums, int rows, int vectors, const fv_epilogue *epilogue,
                             const fv_targets *targets, int64_t first, int channel, int channels)
{
    const bool is_partial = vectors == 1 && __builtin_expect(channels < FV_LANES, 0);
    const int last = vectors == 1 ? 0 : channels - FV_LANES;
#define EACH_SUM(table, statement)                                            \
    FV_UNROLL for (int r = 0; r < rows; r++)                                  \
    {                                                                         \
        __auto_type pixel = (table)[r] + channel;                             \
        FV_UNROLL for (int v = 0; v < vectors; v++)                           \
        {                                                                     \
            __auto_type at = pixel + (v < vectors - 1 ? v * FV_LANES : last); \
            fv_vec *sum = &sums[r * vectors + v];                             \
            statement;                                                        \
        }                                                                     \
    }
    if (epilogue->adds_residual) {
        const float *const *residuals = targets->residuals + first;
        if (is_partial) {
            EACH_SUM(residuals, *sum += fv_vload_few(at, channels))
        } else {
            EACH_SUM(residuals, *sum += fv_vload(at))
        }
    }
    if (epilogue->has_low) {
        FV_UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = fv_vmax(fv_vset(epilogue->low), sums[i]);
    }
    if (epilogue->has_high) {
        FV_UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = fv_vmin(fv_vset(epilogue->high), sums[i]);
    }
    /* All are read first, since the compiler must assume that a store may change the table. */
    float *outputs[FV_MAX_ROWS];
    FV_UNROLL
    for (int r = 0; r < rows; r++)
        outputs[r] = targets->outputs[first + r];
    if (is_partial) {
        EACH_SUM(outputs, fv_vstore_few(at, *sum, channels))
    } else {
        EACH_SUM(outputs, fv_vstore(at, *sum))
    }
#undef EACH_SUM
}

/* The part of the epilogue that fv_store_sums() leaves, on `count` channels of every target. */
#define fv_finish_targets FV_PER_ISA(fv_finish_targets)
void fv_finish_targets(const fv_epilogue *epilogue, const fv_targets *targets, int channel,
                       int count);

/* The cycles that the epilogue takes for one vector. */
#define fv_epilogue_cycles FV_PER_ISA(fv_epilogue_cycles)
double fv_epilogue_cycles(const fv_epilogue *epilogue);

#endif
