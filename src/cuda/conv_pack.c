/* A convolution's weights, bias, slopes and scales in the order that its kernel reads them. */
#include <stdio.h>
#include <string.h>

#include "base/half.h"
#include "cuda/conv.h"

/* The row whose sums reach a lane as channel `channel`; see kernels/conv_sums.cuh. */
static int row_of(int channel, int run)
{
    if (run == FV_CONV_LANE_ROWS)
        return channel / 16 * 16 + channel % 2 * 8 + channel % 16 / 2;
    const int within = channel % (4 * run), own = within % run;
    return channel - within + own / 2 * 8 + within / run * 2 + own % 2;
}

/* Where place `k` of the depth lies for one output, from the start of its group. */
typedef struct placer {
    size_t first, slice_stride, step;
    int slice_shift, swizzle;
} placer;

static placer placer_of(const fv_conv_plan *plan, int channel)
{
    const fv_conv_packing *packing = &plan->packing;
    const size_t rows = (size_t)plan->params.rows, slice = (size_t)packing->slice;
    placer made = {(size_t)channel, rows * slice, rows, __builtin_ctzl(slice), 0};
    if (packing->by_output) {
        const int row = packing->lane_run ? row_of(channel, packing->lane_run) : channel;
        made.first = (size_t)row * slice;
        made.step = 1;
        /* Each 128 bytes have their 16-byte pieces in another order. */
        const int row_bytes = packing->slice * plan->element_size;
        if (packing->is_swizzled)
            made.swizzle = row * row_bytes / 128 * 16 % row_bytes / plan->element_size;
    }
    return made;
}

static inline size_t place(const placer *at, int k)
{
    const int within = (k & ((1 << at->slice_shift) - 1)) ^ at->swizzle;
    return at->first + (size_t)(k >> at->slice_shift) * at->slice_stride +
           (size_t)within * at->step;
}

static size_t group_elements(const fv_conv_plan *plan)
{
    return (size_t)plan->params.slices * (size_t)plan->packing.slice * (size_t)plan->params.rows;
}

static void pack_weights(const fv_node *conv, const void *how, void *packed)
{
    const fv_conv_plan *plan = how;
    const fv_conv_params *p = &plan->params;
    const fv_value *weights = conv->inputs[FV_CONV_WEIGHTS];
    const int outputs = (int)weights->shape.dims[0], inputs = (int)weights->shape.dims[1];
    const int across = p->taps_across.value;
    const int outputs_a_member = p->out_channels / plan->packing.bundle;
    const fv_dtype dtype = plan->packing.dtype;

    for (int output = 0; output < outputs; output++) {
        const size_t from = (size_t)output * inputs * p->taps;
        const int channel = output % p->out_channels;
        placer at = placer_of(plan, channel);
        at.first += (size_t)(output / p->out_channels) * group_elements(plan);
        for (int tap = 0; tap < p->taps; tap++) {
            const int first = tap / across * plan->packing.row_depth +
                              tap % across * plan->packing.tap_depth +
                              channel / outputs_a_member * inputs;
            for (int c = 0; c < inputs; c++) {
                const size_t i = from + (size_t)(c * p->taps + tap);
                const float weight = plan->is_integer ? ((const int8_t *)weights->data)[i]
                                                      : ((const float *)weights->data)[i];
                if (dtype == FV_I8)
                    ((int8_t *)packed)[place(&at, first + c)] = (int8_t)weight;
                else if (dtype == FV_F16)
                    ((fv_half *)packed)[place(&at, first + c)] = fv_half_from_float(weight);
                else
                    ((float *)packed)[place(&at, first + c)] = weight;
            }
        }
    }
}

static size_t vector_length(const fv_conv_plan *plan)
{
    return (size_t)plan->groups * (size_t)plan->params.rows + FV_CONV_SPARE_ROWS;
}

static void pack_vector(const fv_conv_plan *plan, const fv_value *vector, float *packed)
{
    const size_t count = (size_t)plan->params.out_channels, rows = (size_t)plan->params.rows;
    for (size_t group = 0; vector && group < (size_t)plan->groups; group++)
        memcpy(packed + group * rows, (const float *)vector->data + group * count,
               count * sizeof(float));
}

/* The bias, the slopes and the scales, one after another. */
static void pack_vectors(const fv_node *conv, const void *how, void *packed)
{
    static const int inputs[] = {FV_CONV_BIAS, FV_CONV_SLOPES, FV_CONV_SCALES};
    for (size_t i = 0; i < FV_COUNT(inputs); i++)
        pack_vector(how, fv_node_input(conv, inputs[i]), (float *)packed + i * vector_length(how));
}

fv_status fv_conv_pack(fv_step *step, fv_conv_plan *plan, fv_error *err)
{
    const fv_node *conv = plan->conv;
    const fv_conv_packing *packing = &plan->packing;
    fv_conv_params *p = &plan->params;
    char format[96];

    snprintf(format, sizeof format, "%s weights %d %d %d %d %d %d %d %d",
             fv_dtype_name(packing->dtype), plan->groups, p->rows, packing->tap_depth,
             packing->row_depth, packing->slice, packing->by_output, packing->lane_run,
             packing->is_swizzled);
    const size_t count =
        (size_t)plan->groups * group_elements(plan) + (size_t)packing->slice * FV_CONV_SPARE_ROWS;
    FV_TRY(fv_step_pack(step, conv, format, count * fv_dtype_size(packing->dtype), pack_weights,
                        plan, &p->weights, err));

    snprintf(format, sizeof format, "vectors %d %d", plan->groups, p->rows);
    const void *vectors;
    FV_TRY(fv_step_pack(step, conv, format,
                        (2 + plan->is_integer) * vector_length(plan) * sizeof(float), pack_vectors,
                        plan, &vectors, err));
    p->bias = vectors;
    const bool has_slopes =
        fv_node_input(conv, FV_CONV_SLOPES) && p->activation.kind == FV_LEAKY_RELU;
    p->slopes = has_slopes ? p->bias + vector_length(plan) : NULL;

    if (plan->is_integer) {
        p->integer.scales = p->bias + 2 * vector_length(plan);
        FV_TRY(fv_conv_pack_origins(step, plan, err));
    }

    /* A constant may also stand where activations usually do. */
    FV_TRY(fv_step_upload(step, conv->inputs[FV_CONV_INPUT], err));
    return fv_step_upload(step, fv_node_input(conv, FV_CONV_RESIDUAL), err);
}
