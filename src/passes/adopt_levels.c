/* A model's own Quantize and Dequantize, with one constant scale -> ToLevels and ToReals. */
#include "ops/movement.h"
#include "ops/quantise.h"
#include "passes/levels.h"

/* Int8's numbers, as uint8's levels. */
static const fv_levels shifted = {1, 128};

static bool is_one_constant(const fv_value *value)
{
    return fv_value_is_constant(value) && fv_shape_count(&value->shape) == 1;
}

static bool read_levels(const fv_node *node, const fv_value *real, const fv_value *integer,
                        fv_levels *out)
{
    const fv_value *scale = node->inputs[FV_QUANT_SCALE];
    const fv_value *zero = fv_node_input(node, FV_QUANT_ZERO_POINT);
    if (real->dtype != FV_F32 || (integer->dtype != FV_U8 && integer->dtype != FV_I8) ||
        scale->dtype != FV_F32 || !is_one_constant(scale) ||
        (zero && (zero->dtype != integer->dtype || !is_one_constant(zero))))
        return false;
    out->scale = *(const float *)scale->data;
    out->zero = zero ? (int)fv_load_int(zero->data, zero->dtype, 0) : 0;
    out->zero += integer->dtype == FV_I8 ? shifted.zero : 0;
    return isnormal(out->scale) && out->scale > 0;
}

/* An int8 result is levels and then a conversion, which goes once its readers take the levels. */
static bool adopt_quantize(fv_graph *graph, fv_node *node)
{
    const fv_value *result = node->outputs[0];
    fv_levels levels;
    if (!read_levels(node, node->inputs[0], result, &levels))
        return false;
    fv_value *y = fv_emit_to_levels(graph, node->inputs[0], levels);
    if (y && result->dtype == FV_I8) {
        y->name = result->name;
        y->levels = shifted;
        y = fv_emit_cast(graph, fv_emit_to_reals(graph, y, shifted), FV_I8);
    }
    return fv_replace(graph, node, y);
}

const fv_rule fv_rule_adopt_quantize = {&fv_op_quantize, adopt_quantize};

static fv_value *shift_to_levels(fv_graph *graph, fv_value *signed_bytes)
{
    enum {
        MOST_STEPS = 16
    };
    const fv_node *steps[MOST_STEPS];
    int count = 0;
    fv_value *x = signed_bytes;
    for (; count < MOST_STEPS && x->producer && fv_passes_levels(x->producer); count++) {
        steps[count] = x->producer;
        x = x->producer->inputs[0];
    }
    const fv_node *cast = fv_made_by(x, &fv_op_cast);
    const fv_node *reals = cast ? fv_made_by(cast->inputs[0], &fv_op_to_reals) : NULL;
    x = reals && fv_same_levels(fv_levels_of(reals), shifted)
            ? reals->inputs[0]
            : fv_emit_to_levels(graph, fv_emit_cast(graph, x, FV_F32), shifted);
    while (count > 0)
        x = fv_emit_again(graph, steps[--count], x);
    return x;
}

static bool adopt_dequantize(fv_graph *graph, fv_node *node)
{
    fv_value *x = node->inputs[0];
    fv_levels levels;
    if (!read_levels(node, node->outputs[0], x, &levels))
        return false;
    if (x->dtype == FV_I8)
        x = shift_to_levels(graph, x);
    return fv_replace(graph, node, fv_emit_to_reals(graph, x, levels));
}

const fv_rule fv_rule_adopt_dequantize = {&fv_op_dequantize, adopt_dequantize};

/* Zero is a level, so zeros around rounded values need no rounding. A Conv can then pad itself. */
static bool drop_rounding_of_pad(fv_graph *graph, fv_node *reals)
{
    const fv_node *rounding = fv_made_by(reals->inputs[0], &fv_op_to_levels);
    const fv_node *pad = rounding ? fv_made_by(rounding->inputs[0], &fv_op_pad) : NULL;
    const fv_node *source = pad ? fv_made_by(pad->inputs[0], &fv_op_to_reals) : NULL;
    const fv_value *fill = pad ? fv_node_input(pad, FV_PAD_VALUE) : NULL;
    const fv_levels levels = fv_levels_of(reals);
    return source && fv_same_levels(fv_levels_of(source), levels) &&
           fv_same_levels(fv_levels_of(rounding), levels) &&
           (!fill || fv_value_is_constant(fill)) && fv_pad_geometry_of(pad).value == 0 &&
           fv_replace(graph, reals, pad->outputs[0]);
}

const fv_rule fv_rule_drop_rounding_of_pad = {&fv_op_to_reals, drop_rounding_of_pad};
