#include "ops/integer_conv.h"

#include "ops/support.h"

static fv_dtype dtype_for(fv_levels levels)
{
    return levels.scale != 0 ? FV_U8 : FV_F32;
}

/* `value` may be absent. */
static fv_status check_operand(const fv_value *value, fv_dtype dtype, fv_shape shape,
                               const char *what, fv_error *err)
{
    if (value && value->dtype != dtype)
        return fv_misfit(err, "%s is %s, not %s", what, fv_dtype_name(value->dtype),
                         fv_dtype_name(dtype));
    return fv_check_shape(value, shape, what, err);
}

static fv_status integer_conv_shape(const fv_node *node, fv_error *err)
{
    const fv_integer_conv_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[FV_CONV_INPUT], *w = node->inputs[FV_CONV_WEIGHTS];
    fv_window window;
    FV_TRY(fv_conv_resolve(node, &window, err));
    FV_TRY(fv_check_range(fv_shape_span(&w->shape, 1, w->shape.rank), 0, FV_MAX_INTEGER_DEPTH,
                          "the depth", err));
    if (!fv_node_input(node, FV_CONV_SCALES))
        return fv_misfit(err, "the scales are missing");

    const fv_shape out = fv_window_output(&window, x->shape.rank);
    const fv_shape channels = FV_SHAPE(window.out_channels);
    FV_TRY(check_operand(x, FV_U8, x->shape, "the input", err));
    FV_TRY(check_operand(w, FV_I8, w->shape, "the weights", err));
    FV_TRY(check_operand(node->inputs[FV_CONV_BIAS], FV_F32, channels, "the bias", err));
    FV_TRY(check_operand(node->inputs[FV_CONV_RESIDUAL], dtype_for(attrs->residual), out,
                         "the residual", err));
    FV_TRY(check_operand(node->inputs[FV_CONV_SLOPES], FV_F32, channels, "the slopes", err));
    FV_TRY(check_operand(node->inputs[FV_CONV_SCALES], FV_F32, channels, "the scales", err));
    return fv_yield(node, dtype_for(attrs->output), out);
}

static double round_to(fv_levels levels, double real)
{
    return levels.scale != 0 ? fv_real_of(levels, fv_level_of(levels, real)) : real;
}

static double finish(const fv_node *node, int64_t channel, int64_t element, double sum)
{
    const fv_integer_conv_attrs *attrs = node->attrs;
    if (!node->inputs[FV_CONV_RESIDUAL])
        return fv_conv_activate(node, channel, sum, 0);

    double residual = fv_get(node->inputs[FV_CONV_RESIDUAL], element);
    if (attrs->residual.scale != 0)
        residual = fv_real_of(attrs->residual, residual);
    if (attrs->conv.residual_last)
        return round_to(attrs->addend, fv_conv_activate(node, channel, sum, 0)) + residual;
    return fv_conv_activate(node, channel, round_to(attrs->addend, sum), residual);
}

static void store(const fv_node *node, int64_t channel, int64_t first, const double *sums,
                  int64_t count)
{
    const fv_levels output = ((const fv_integer_conv_attrs *)node->attrs)->output;
    const double scale = fv_get(node->inputs[FV_CONV_SCALES], channel);
    const double bias = fv_get_or(node->inputs[FV_CONV_BIAS], channel, 0);
    for (int64_t i = 0; i < count; i++) {
        const double y = finish(node, channel, first + i, sums[i] * scale + bias);
        fv_set(node->outputs[0], first + i, output.scale != 0 ? fv_level_of(output, y) : y);
    }
}

static fv_status integer_conv_reference(const fv_node *node, fv_error *err)
{
    return fv_conv_sum(node, ((const fv_integer_conv_attrs *)node->attrs)->input_zero, store, err);
}

const fv_op_def fv_op_integer_conv = {
    .name = "IntegerConv",
    .min_inputs = 2,
    .max_inputs = FV_CONV_SCALES + 1,
    .attrs_size = sizeof(fv_integer_conv_attrs),
    .defaults = &(const fv_integer_conv_attrs){.conv.group = 1},
    .layout = FV_LAYOUT_CHANNELS_LAST,
    .shape = integer_conv_shape,
    .reference = integer_conv_reference,
    .flops = fv_conv_flops,
};
