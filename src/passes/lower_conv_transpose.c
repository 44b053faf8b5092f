/*
 * ConvTranspose -> Conv, a pixel shuffle and a crop.
 *
 * Along an axis with stride s, the outputs fall into s phases, and each phase is an ordinary
 * convolution of the input with some of the taps. One Conv works out all phases as channels, and
 * the shuffle interleaves them. Unlike spreading the input out with zeros, this wastes work only
 * where the phases have unequal numbers of taps.
 */
#include "base/arith.h"
#include "ops/conv_transpose.h"
#include "passes/rule.h"
#include "passes/window.h"

/* With u = output + shift, input i adds to phase u mod s of pixel floor(u / s). */
typedef struct phasing {
    fv_window_axis own;  /* the ConvTranspose's */
    fv_window_axis conv; /* the Conv's, whose outputs are those pixels */
    int64_t shift;
    int64_t longest_lag; /* how far a pixel lies past the input under the Conv's first tap */
    int64_t crop;        /* where the output starts, once the phases are interleaved */
} phasing;

typedef struct lowering {
    int axis_count;
    phasing axes[FV_MAX_SPATIAL];
    int64_t groups, in_channels, out_channels, phases;
} lowering;

static int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

/* The u that input 0 adds to through `tap`. */
static int64_t reach(const phasing *axis, int64_t tap)
{
    return tap * axis->own.dilation - axis->own.pad + axis->shift;
}

static phasing phase_with_shift(const fv_window_axis *own, int64_t shift)
{
    const int64_t stride = own->stride;
    phasing axis = {.own = *own, .shift = shift};
    axis.longest_lag = floor_div(reach(&axis, own->size - 1), stride);
    const int64_t shortest_lag = floor_div(reach(&axis, 0), stride);
    const int64_t spacing = own->dilation % stride == 0 ? own->dilation / stride : 1;

    /* Padding cannot be negative, so the Conv may give pixels that the crop then drops. */
    const int64_t first = fv_min(0, axis.longest_lag);
    const int64_t last = fv_max((own->out - 1 + shift) / stride, own->in - 1 + shortest_lag);
    axis.conv = (fv_window_axis){
        .in = own->in,
        .out = (int)(last - first + 1),
        .size = (int)((axis.longest_lag - shortest_lag) / spacing + 1),
        .stride = 1,
        .dilation = (int)spacing,
        .pad = (int)(axis.longest_lag - first),
        .pad_end = (int)(last - shortest_lag - (own->in - 1)),
    };
    axis.crop = shift - first * stride;
    return axis;
}

/* A shift that puts tap 0 in phase 0 gives the fewest taps; no shift tends to spare the crop. */
static phasing phase(const fv_window_axis *own)
{
    const phasing plain = phase_with_shift(own, 0);
    const phasing aligned =
        phase_with_shift(own, own->pad - floor_div(own->pad, own->stride) * own->stride);
    return aligned.conv.size < plain.conv.size ? aligned : plain;
}

/* With one group the phase is outermost, so that the shuffle moves whole channels-last pixels. */
static bool phase_is_outermost(const lowering *plan)
{
    return plan->groups == 1;
}

static int64_t conv_channel(const lowering *plan, int64_t channel, int64_t phase_index)
{
    return phase_is_outermost(plan) ? phase_index * plan->out_channels + channel
                                    : channel * plan->phases + phase_index;
}

/* Copies the weights of one tap, at `index` among the spatial axes, to their places in `to`. */
static void scatter_tap(const lowering *plan, const fv_value *from, const int64_t *index,
                        fv_value *to)
{
    int64_t own_tap = 0;
    int64_t conv_tap = 0;
    int64_t phase_index = 0;
    for (int i = 0; i < plan->axis_count; i++) {
        const phasing *axis = &plan->axes[i];
        const int64_t u = reach(axis, index[i]);
        const int64_t lag = floor_div(u, axis->own.stride);
        own_tap = own_tap * axis->own.size + index[i];
        conv_tap = conv_tap * axis->conv.size + (axis->longest_lag - lag) / axis->conv.dilation;
        phase_index = phase_index * axis->own.stride + u - lag * axis->own.stride;
    }

    const int64_t own_taps = fv_shape_span(&from->shape, 2, from->shape.rank);
    const int64_t conv_taps = fv_shape_span(&to->shape, 2, to->shape.rank);
    const int64_t group_in = plan->in_channels / plan->groups;
    const int64_t group_out = plan->out_channels / plan->groups;
    for (int64_t in = 0; in < plan->in_channels; in++) {
        for (int64_t out = 0; out < group_out; out++) {
            const int64_t filter = conv_channel(plan, in / group_in * group_out + out, phase_index);
            ((float *)to->data)[(filter * group_in + in % group_in) * conv_taps + conv_tap] =
                ((const float *)from->data)[(in * group_out + out) * own_taps + own_tap];
        }
    }
}

static fv_value *conv_weights(fv_graph *graph, const lowering *plan, const fv_value *own)
{
    fv_shape taps = {plan->axis_count};
    fv_shape shape = {2 + plan->axis_count,
                      {plan->out_channels * plan->phases, plan->in_channels / plan->groups}};
    for (int i = 0; i < plan->axis_count; i++) {
        taps.dims[i] = plan->axes[i].own.size;
        shape.dims[2 + i] = plan->axes[i].conv.size;
    }
    fv_value *weights = fv_graph_constant(graph, FV_F32, &shape, NULL);
    int64_t index[FV_MAX_RANK] = {0};
    for (bool more = weights != NULL; more; more = fv_shape_next(&taps, index))
        scatter_tap(plan, own, index, weights);
    return weights;
}

static fv_value *conv_bias(fv_graph *graph, const lowering *plan, fv_value *own)
{
    const bool outermost = phase_is_outermost(plan);
    const fv_shape grid = outermost ? FV_SHAPE(plan->phases, plan->out_channels)
                                    : FV_SHAPE(plan->out_channels, plan->phases);
    fv_value *repeated = fv_emit_expand(graph, fv_emit_along_axis(graph, own, outermost, 2), grid);
    return fv_emit_reshape(graph, repeated, FV_SHAPE(fv_shape_count(&grid)));
}

static fv_value *interleave(fv_graph *graph, const lowering *plan, fv_value *y, int64_t batch)
{
    const int count = plan->axis_count;
    const int channel_axis = phase_is_outermost(plan) ? 1 + count : 1;
    const int phase_axis = phase_is_outermost(plan) ? 1 : 2;
    fv_shape split = {2 + 2 * count, {batch}};
    fv_shape merged = {2 + count, {batch, plan->out_channels}};
    fv_ints perm = {split.rank, {0, channel_axis}};
    split.dims[channel_axis] = plan->out_channels;
    for (int i = 0; i < count; i++) {
        const phasing *axis = &plan->axes[i];
        split.dims[phase_axis + i] = axis->own.stride;
        split.dims[2 + count + i] = axis->conv.out;
        perm.at[2 + 2 * i] = 2 + count + i;
        perm.at[3 + 2 * i] = phase_axis + i;
        merged.dims[2 + i] = (int64_t)axis->conv.out * axis->own.stride;
    }
    y = fv_emit_transpose(graph, fv_emit_reshape(graph, y, split), perm);
    return fv_emit_reshape(graph, y, merged);
}

static bool lower_conv_transpose(fv_graph *graph, fv_node *node)
{
    const fv_value *own_weights = node->inputs[FV_CONV_WEIGHTS];
    const fv_shape *shape = &node->outputs[0]->shape;
    if (!fv_value_is_constant(own_weights) || own_weights->dtype != FV_F32)
        return false;

    fv_window window = fv_conv_transpose_window(node);
    lowering plan = {
        .axis_count = shape->rank - 2,
        .groups = window.groups,
        .in_channels = window.in_channels,
        .out_channels = window.out_channels,
        .phases = 1,
    };
    fv_slice_geometry crop = {.step = {1, 1, 1, 1, 1}};
    for (int i = 0; i < plan.axis_count; i++) {
        fv_window_axis *axis = fv_window_axis_at(&window, plan.axis_count, i);
        /* Most phases would then be worked out only to be cropped. */
        if (axis->stride > axis->out + axis->size)
            return false;
        plan.axes[i] = phase(axis);
        plan.phases *= axis->stride;
        crop.start[2 + i] = plan.axes[i].crop;
        *axis = plan.axes[i].conv;
    }

    const fv_conv_attrs attrs = {fv_window_to_attrs(window, plan.axis_count), plan.groups};
    fv_value *weights = conv_weights(graph, &plan, own_weights);
    fv_value *bias = conv_bias(graph, &plan, fv_node_input(node, FV_CONV_BIAS));
    fv_value *y = FV_MAKE(graph, &fv_op_conv, &attrs, node->inputs[FV_CONV_INPUT], weights, bias);
    y = interleave(graph, &plan, y, window.batch);
    return fv_replace(graph, node, fv_emit_slice(graph, y, &crop, shape));
}

const fv_rule fv_rule_lower_conv_transpose = {&fv_op_conv_transpose, lower_conv_transpose};
