/*
 * A convolution as its kernels see it, and the algorithms that can run one. An algorithm runs a
 * whole layer on all threads, or some of its rows on one thread as a stage of a chain.
 */
#ifndef FV_CPU_KERNELS_CONV_LAYER_H
#define FV_CPU_KERNELS_CONV_LAYER_H

#include "cpu/kernels/kernel.h"
#include "ops/conv.h"

enum {
    FV_LINE_BYTES = 64,
    FV_LINE_FLOATS = FV_LINE_BYTES / sizeof(float),
};

/* Images with strides in floats. Only `kept` rows have a place: row y lies where y % kept does. */
typedef struct fv_images {
    float *data;
    int64_t image, channel, row, pixel;
    int kept;
} fv_images;

static inline float *fv_images_row(const fv_images *images, int image, int y)
{
    const int place = y < images->kept ? y : y % images->kept;
    return images->data + image * images->image + place * images->row;
}

/* `residual.data` is NULL if there is none. */
typedef struct fv_operands {
    fv_images input, residual, output;
} fv_operands;

/* Output rows `top` to `bottom` - 1 of one image. */
typedef struct fv_band {
    int image, top, bottom;
} fv_band;

/* Kernels add a residual and clamp in registers. The rest takes a pass over what they wrote. */
typedef struct fv_epilogue {
    bool adds_residual, has_low, has_high;
    float low, high;

    bool has_pass, pass_adds_residual;
    fv_unary pass_activation;
    const float *slopes; /* one for each output channel, or NULL */
} fv_epilogue;

typedef struct fv_algorithm fv_algorithm;

typedef struct fv_layer {
    const fv_node *node;
    const fv_cpu_device *cpu;
    const fv_algorithm *algorithm;
    fv_window window;
    int group_inputs, group_outputs; /* channels */
    fv_operands layout;              /* strides without addresses */
    fv_epilogue epilogue;
    int threads;  /* that share one call: 1 in a chain */
    int64_t rows; /* in one call, over all images */

    /* Set by the algorithm's `plan`. */
    int row_multiple;                /* bands of a multiple of this many rows waste nothing */
    int block;                       /* pixels or tiles that are worked on together */
    int panel_vectors, group_panels; /* see conv_gemm.h */
    size_t scratch_size;             /* for each thread */
    size_t shared_size;              /* for all of them, in `run` */

    /* Also set by `plan`, for Winograd: see conv_tiles.h. */
    const struct fv_winograd_form *form;
    int slices, slice_pitch;
    bool shares_tiles;

    /* Set while preparing. */
    const float *padding; /* a pixel that stands for any outside the input */
    const float *weights, *transformed;
    const int32_t *gather;
    int pass_taps, pass_depth; /* what a direct convolution multiplies at a time */
} fv_layer;

/* What the tasks of one layer's run share. */
typedef struct fv_layer_job {
    const fv_layer *layer;
    fv_operands operands;
    char *workspace; /* the shared part, then each thread's scratch */
} fv_layer_job;

static inline void *fv_layer_scratch(const fv_layer_job *job, int worker)
{
    return job->workspace + job->layer->shared_size + (size_t)worker * job->layer->scratch_size;
}

struct fv_algorithm {
    /*
     * Chooses block sizes. Gives the cycles of one call with operands in cache, or FV_UNFIT. The
     * constants in these estimates are fitted to Zen 3; the tuner settles close calls.
     */
    double (*plan)(fv_layer *layer);
    fv_status (*prepare)(fv_layer *layer, fv_step *step, fv_error *err);
    void (*run)(const fv_layer_job *job, fv_stream *stream);
    /* Reads no input row that the band does not need. */
    void (*run_band)(const fv_layer *layer, const fv_operands *operands, fv_band band,
                     void *scratch);

    bool reads_planes;    /* `plan` is also asked about inputs whose channels are not adjacent */
    int tile;             /* Winograd: input pixels on a side */
    bool keeps_transform; /* Winograd: weights are transformed once, not in every run */
};

#define fv_direct FV_PER_ISA(fv_direct)
#define fv_narrow FV_PER_ISA(fv_narrow)
#define fv_stem FV_PER_ISA(fv_stem)
#define fv_depthwise FV_PER_ISA(fv_depthwise)
#define fv_max_pool FV_PER_ISA(fv_max_pool)
extern const fv_algorithm fv_direct, fv_narrow, fv_stem, fv_depthwise, fv_max_pool;

/* By the side of their tiles. The live ones transform their weights in every run. */
enum {
    FV_TILE_4,
    FV_TILE_6,
    FV_TILE_8,
    FV_TILE_SIDES
};
#define fv_winograd FV_PER_ISA(fv_winograd)
#define fv_live_winograd FV_PER_ISA(fv_live_winograd)
extern const fv_algorithm fv_winograd[FV_TILE_SIDES], fv_live_winograd[FV_TILE_SIDES];

/* For a whole Conv or Pool node. False if no algorithm could take it, whatever its layout. */
#define fv_layer_describe FV_PER_ISA(fv_layer_describe)
bool fv_layer_describe(fv_layer *layer, const fv_step *step, const fv_node *node);

/* The algorithm's `plan`, after the checks that all of them share. */
#define fv_layer_plan FV_PER_ISA(fv_layer_plan)
double fv_layer_plan(fv_layer *layer, const fv_algorithm *algorithm);

#define fv_layer_prepare FV_PER_ISA(fv_layer_prepare)
fv_status fv_layer_prepare(fv_layer *layer, fv_step *step, fv_error *err);

#define fv_layer_operands FV_PER_ISA(fv_layer_operands)
fv_operands fv_layer_operands(const fv_layer *layer, const fv_step *step, void *const *buffers);

/* A range of rows, counted over all images, of the fv_layer_job at `context`. */
#define fv_run_rows FV_PER_ISA(fv_run_rows)
void fv_run_rows(const void *context, int64_t first, int64_t end, int worker);

/* A `run` for algorithms whose rows are independent and cheap to start. */
#define fv_run_by_rows FV_PER_ISA(fv_run_by_rows)
void fv_run_by_rows(const fv_layer_job *job, fv_stream *stream);

/* A step's cost, from its `cycles` with operands in cache and the operands that are not. */
#define fv_layers_cost FV_PER_ISA(fv_layers_cost)
double fv_layers_cost(const fv_step *step, double cycles);

/* The cycles that `total` takes as `tasks` equal tasks. */
static inline double fv_parallel_cycles(double total, int64_t tasks, int threads)
{
    return total / (double)tasks * (double)fv_div_up(tasks, threads);
}

/* Where part `index` of `count` starts, when `total` items are shared out evenly. */
static inline int64_t fv_share_start(int64_t total, int64_t index, int64_t count)
{
    return total * index / count;
}

static inline int fv_taps(const fv_window *window)
{
    return window->y.size * window->x.size;
}

/* The input positions that `outputs` adjacent outputs span. */
static inline int64_t fv_reach(const fv_window_axis *axis, int64_t outputs)
{
    return (outputs - 1) * axis->stride + (int64_t)(axis->size - 1) * axis->dilation + 1;
}

/* Other geometry is left to the reference, so that kernels may count in `int`. */
static inline bool fv_is_modest(const fv_window_axis *axis)
{
    const int limit = 1 << 26;
    return axis->in > 0 && axis->in < limit && axis->pad >= 0 && axis->pad < limit &&
           fv_reach(axis, (int64_t)axis->out + 64) < limit;
}

/* Cuts arrays from scratch memory. With no `base` it only adds up their sizes. */
typedef struct fv_carver {
    char *base;
    size_t used;
} fv_carver;

static inline void *fv_carve(fv_carver *carver, int64_t count, size_t element_size)
{
    void *array = carver->base ? carver->base + carver->used : NULL;
    carver->used += (size_t)fv_round_up(count * (int64_t)element_size, FV_LINE_BYTES);
    return array;
}

/* An odd number of cache lines, so that arrays this far apart do not compete for cache sets. */
static inline int64_t fv_skewed(int64_t floats)
{
    return (fv_div_up(floats, FV_LINE_FLOATS) | 1) * FV_LINE_FLOATS;
}

#endif
