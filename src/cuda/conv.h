/*
 * What the convolution tactics share. Each family supplies one function, which lays a problem out
 * for one of its kernels and estimates the time; the rest of a tactic is the same for all.
 */
#ifndef FV_CUDA_CONV_H
#define FV_CUDA_CONV_H

#include "cuda/kernels/conv.h"
#include "cuda/tactics.h"
#include "ops/integer_conv.h"

/* A tile may reach past the last output. It reads this padding, and stores none of it. */
#define FV_CONV_SPARE_ROWS 256

/* A `lane_run` for a transposed product, in which a lane has two rows of sums, eight apart. */
#define FV_CONV_LANE_ROWS 2

/* How weights lie along the depth, whose slices follow each other with all outputs in each. */
typedef struct fv_conv_packing {
    int tap_depth, row_depth; /* from one tap to the next across, and down */
    int slice;
    fv_dtype dtype;
    bool by_output;   /* a slice has a row for each output, not for each place in the depth */
    int lane_run;     /* for tensor cores: the adjacent outputs whose sums reach one lane */
    bool is_swizzled; /* rows are kept as shared memory wants them */
    int bundle;       /* groups that are merged into one, with zeros between them */
} fv_conv_packing;

typedef struct fv_conv_plan {
    const fv_step *step;
    const fv_node *conv; /* the step's last convolution; the input and the axes are its first's */
    const fv_cuda_traits *gpu;
    bool is_integer;
    int element_size; /* of the operands of tensor cores */
    int groups;
    fv_conv_params params;
    fv_conv_packing packing;
    fv_cuda_launch launch;
    fv_cuda_tiling input_tiling; /* of rank 0 unless the kernel takes fv_wgmma_params */
} fv_conv_plan;

/* A tactic's `params`. */
typedef struct fv_conv_kernel {
    const char *module, *name;
    /* Finishes a plan that describes the problem. Returns seconds, launch aside, or FV_UNFIT. */
    double (*lay_out)(const struct fv_conv_kernel *kernel, fv_conv_plan *plan);
    int pixels, channels; /* of a tile */
    int settings[3];      /* the family's own */
} fv_conv_kernel;

double fv_conv_cost(const fv_step *step);
fv_status fv_conv_prepare(fv_step *step, fv_error *err);
fv_status fv_conv_run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err);

#define FV_CONV_ROW(op, then, module, kernel, variant_count, ...)    \
    {.name = "conv_" kernel,                                         \
     .ops = {op, then},                                              \
     .params = &(const fv_conv_kernel){module, kernel, __VA_ARGS__}, \
     .variants = (variant_count),                                    \
     .packs_constants = true,                                        \
     .cost = fv_conv_cost,                                           \
     .prepare = fv_conv_prepare,                                     \
     .run = fv_conv_run},

/* A row for a Conv, alone or with the operator `then`. The rest is an fv_conv_kernel's tail. */
#define FV_CONV_TACTIC(module, kernel, then, variant_count, ...) \
    FV_CONV_ROW(&fv_op_conv, then, module, kernel, variant_count, __VA_ARGS__)

#define FV_INTEGER_CONV_TACTIC(module, kernel, variant_count, ...) \
    FV_CONV_ROW(&fv_op_integer_conv, NULL, module, "int8_" kernel, variant_count, __VA_ARGS__)

bool fv_conv_is_pointwise(const fv_window *window);
bool fv_conv_has_constant_parameters(const fv_node *conv);

/* Whether tensor cores may read the input as it lies. Bundles groups that are too narrow. */
bool fv_conv_suits_tensor_cores(fv_conv_plan *plan);

/* Fixes the packing, with each tap's channels padded to whole chunks. */
void fv_conv_pack_as(fv_conv_plan *plan, int chunk, int slice, fv_dtype dtype, bool by_output);

/* The same for tensor cores, with sizes in bytes. A warp makes `warp_channels` outputs. */
void fv_conv_pack_for_warps(fv_conv_plan *plan, int chunk_bytes, int slice_bytes,
                            int warp_channels);

/* Treats one input channel a group as a single group, whose depth is just the taps. */
void fv_conv_pack_depthwise(fv_conv_plan *plan);

/* Sets the plan's `integer`, after the layout. False if its origins would be too many. */
bool fv_conv_describe_levels(fv_conv_plan *plan);

/* Puts an IntegerConv's origins on the device, if it has any. */
fv_status fv_conv_pack_origins(fv_step *step, fv_conv_plan *plan, fv_error *err);

/* Puts the weights and what goes with them on the device, and their addresses in the plan. */
fv_status fv_conv_pack(fv_step *step, fv_conv_plan *plan, fv_error *err);

/* What one block of a kernel takes, for fv_conv_seconds(). Times are in clock cycles. */
typedef struct fv_conv_load {
    double blocks;  /* in all */
    int resident;   /* at most, on one multiprocessor */
    double busy;    /* on the unit that blocks compete for most */
    double latency; /* spent waiting, which other resident blocks can fill */
} fv_conv_load;

double fv_conv_seconds(const fv_conv_plan *plan, fv_conv_load load);

/* How many blocks of this launch fit a multiprocessor's shared memory, up to `most`. */
int fv_conv_resident(const fv_conv_plan *plan, int most);

#endif
