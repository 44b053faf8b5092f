#include "engine/int8/integers.h"

#include "engine/int8/survey.h"
#include "engine/plan/planner.h"
#include "engine/tune/candidates.h"
#include "ops/integer_conv.h"
#include "ops/quantise.h"
#include "passes/passes.h"

/* With fewer input channels, as in a stem, integer instructions multiply mostly padding. */
enum {
    FEWEST_CHANNELS = 8
};

bool fv_has_integer_kernels(const fv_device *device)
{
    for (int i = 0; i < device->tactic_count; i++)
        if (device->tactics[i]->ops[0] == &fv_op_integer_conv)
            return true;
    return false;
}

bool fv_is_quantised(const fv_graph *graph)
{
    FV_EACH_NODE(node, graph)
        if (node->op == &fv_op_quantize && !node->outputs[0]->is_graph_output &&
            !fv_value_is_constant(node->inputs[FV_QUANT_INPUT]) &&
            fv_value_is_constant(node->inputs[FV_QUANT_SCALE]))
            return true;
    return false;
}

bool fv_has_lopsided_weights(const fv_graph *graph)
{
    FV_EACH_NODE(node, graph) {
        if (node->op != &fv_op_dequantize || !fv_value_is_constant(node->inputs[FV_QUANT_INPUT]))
            continue;
        const fv_value *weights = node->inputs[FV_QUANT_INPUT];
        const fv_value *zero = fv_node_input(node, FV_QUANT_ZERO_POINT);
        const bool is_filter = weights->shape.rank > 1 && fv_dtype_size(weights->dtype) == 1;
        if (is_filter && zero && fv_value_is_constant(zero) && fv_shape_count(&zero->shape) > 0 &&
            fv_load_real(zero->data, zero->dtype, 0) != (zero->dtype == FV_U8 ? 128 : 0))
            return true;
    }
    return false;
}

static fv_value stand_in(const fv_device *device, const fv_value *value, fv_dtype stored)
{
    return (fv_value){.dtype = stored == FV_U8 ? FV_U8 : FV_F32,
                      .shape = value->shape,
                      .view = fv_channels_last(device, &value->shape, stored)};
}

/* The estimated time of a Conv between tensors `stored` so; uint8 makes it an integer one. */
static double cost_of(fv_device *device, const fv_node *conv, fv_dtype stored)
{
    const bool is_integer = stored == FV_U8;
    const fv_levels levels = {1, 0};
    fv_integer_conv_attrs attrs = {*(const fv_conv_attrs *)conv->attrs, .output = levels};
    fv_value x = stand_in(device, conv->inputs[FV_CONV_INPUT], stored);
    fv_value y = stand_in(device, conv->outputs[0], stored), *outputs[] = {&y};
    fv_value weights = *conv->inputs[FV_CONV_WEIGHTS];
    fv_value scales = {.dtype = FV_F32, .shape = FV_SHAPE(y.shape.dims[1]), .data = weights.data};
    weights.dtype = is_integer ? FV_I8 : FV_F32;
    fv_value *inputs[] = {
        [FV_CONV_INPUT] = &x,
        [FV_CONV_WEIGHTS] = &weights,
        [FV_CONV_SLOPES] = fv_node_input(conv, FV_CONV_SLOPES),
        [FV_CONV_SCALES] = &scales,
    };
    const fv_node node = {.op = is_integer ? &fv_op_integer_conv : &fv_op_conv,
                          .name = conv->name,
                          .attrs = &attrs,
                          .input_count = FV_CONV_SCALES + is_integer,
                          .output_count = 1,
                          .inputs = inputs,
                          .outputs = outputs};
    return fv_least_cost(&(fv_step){.nodes = {&node},
                                    .node_count = 1,
                                    .device = device,
                                    .arithmetic = stored == FV_F16 ? FV_F16 : FV_F32});
}

typedef struct selection {
    const fv_builder *builder;
    bool is_quantised;
    fv_names *misfits;
} selection;

static bool admits(void *user, const fv_node *conv)
{
    const selection *s = user;
    const fv_builder *builder = s->builder;
    if (builder->precision != FV_PRECISION_INT8 || fv_layer_is_listed(builder->fp32_layers, conv) ||
        fv_layer_is_listed(builder->float_layers, conv))
        return false;
    const double cost = cost_of(builder->device, conv, FV_U8);
    if (conv->inputs[FV_CONV_INPUT]->shape.dims[1] >= FEWEST_CHANNELS)
        return cost < FV_UNFIT;
    /* A quantised model has paid for the rounding already. */
    return s->is_quantised && cost < cost_of(builder->device, conv, builder->arithmetic);
}

static void note_misfit(void *user, const fv_node *conv)
{
    fv_names_add(((selection *)user)->misfits, conv->name, NULL);
}

fv_status fv_optimise_for_int8(const fv_builder *builder, fv_graph *graph, fv_names *misfits,
                               fv_error *err)
{
    fv_arena arena = {0};
    fv_ranges ranges = builder->ranges;
    fv_status status = FV_OK;
    if (builder->is_uncalibrated)
        status = fv_ranges_of_noise(builder->model, graph, &arena, &ranges, err);
    selection s = {builder, ranges.count == 0, misfits};
    if (status == FV_OK)
        status =
            fv_optimise_to_integers(graph, &(fv_integers){ranges, admits, note_misfit, &s}, err);
    fv_arena_free(&arena);
    return status;
}
