#include "ops/quantise.h"

#include "ops/loops.h"

static fv_status check_parameters(const fv_node *node, fv_error *err)
{
    const fv_quantise_attrs *attrs = node->attrs;
    const fv_value *scale = node->inputs[FV_QUANT_SCALE];
    const fv_value *zero_point = fv_node_input(node, FV_QUANT_ZERO_POINT);
    if (fv_count(scale) == 1)
        return fv_check_single(zero_point, "the zero point", err);

    fv_shape expected = node->inputs[FV_QUANT_INPUT]->shape;
    FV_TRY(fv_check_axis(attrs->axis, expected.rank, err));
    FV_TRY(fv_check_range(attrs->block_size, 0, INT32_MAX, "block_size", err));
    int64_t *size = &expected.dims[fv_axis(attrs->axis, expected.rank)];
    if (attrs->block_size)
        *size = fv_div_up(*size, attrs->block_size);
    else
        expected = FV_SHAPE(*size);
    FV_TRY(fv_check_shape(scale, expected, "the scale", err));
    return fv_check_shape(zero_point, expected, "the zero point", err);
}

/* Which scale and zero point belong to the element where `walk` stands. */
static int64_t parameter_index(const fv_node *node, const fv_walk *walk)
{
    const fv_quantise_attrs *attrs = node->attrs;
    const fv_value *scale = node->inputs[FV_QUANT_SCALE];
    if (fv_count(scale) == 1)
        return 0;
    const int axis = fv_axis(attrs->axis, walk->shape.rank);
    if (!attrs->block_size)
        return walk->index[axis];
    int64_t at = 0;
    for (int i = 0; i < walk->shape.rank; i++)
        at = at * scale->shape.dims[i] + walk->index[i] / (i == axis ? attrs->block_size : 1);
    return at;
}

static fv_status quantise_shape(const fv_node *node, fv_error *err)
{
    const fv_quantise_attrs *attrs = node->attrs;
    const fv_value *zero_point = fv_node_input(node, FV_QUANT_ZERO_POINT);
    int64_t dtype = attrs->output_dtype;
    if (!dtype && node->op == &fv_op_dequantize)
        dtype = node->inputs[FV_QUANT_SCALE]->dtype;
    else if (!dtype)
        dtype = zero_point ? zero_point->dtype : FV_U8;
    FV_TRY(fv_check_dtype(dtype, err));
    FV_TRY(check_parameters(node, err));
    return fv_yield(node, (fv_dtype)dtype, node->inputs[FV_QUANT_INPUT]->shape);
}

static fv_status quantise_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_value *y = node->outputs[0];
    FV_EACH_ELEMENT(walk, &y->shape, NULL, 0) {
        const int64_t at = parameter_index(node, &walk);
        const double x = fv_get(node->inputs[FV_QUANT_INPUT], walk.element);
        const double scale = fv_get(node->inputs[FV_QUANT_SCALE], at);
        const double zero = fv_get_or(fv_node_input(node, FV_QUANT_ZERO_POINT), at, 0);
        /* The quotient is a float32, which decides what counts as a tie. */
        fv_set_nearest(y, walk.element,
                       node->op == &fv_op_quantize ? rintf((float)(x / scale)) + zero
                                                   : (x - zero) * scale);
    }
    return FV_OK;
}

#define QUANTISING_OPERATOR(op_name)                                                \
    {                                                                               \
        .name = (op_name), .min_inputs = 2, .max_inputs = 3,                        \
        FV_ATTRS(fv_quantise_attrs, FV_FIELD(fv_quantise_attrs, axis, INT),         \
                 FV_FIELD(fv_quantise_attrs, block_size, INT),                      \
                 FV_FIELD(fv_quantise_attrs, output_dtype, INT)),                   \
        .defaults = &(const fv_quantise_attrs){.axis = 1}, .shape = quantise_shape, \
        .reference = quantise_reference,                                            \
    }

const fv_op_def fv_op_quantize = QUANTISING_OPERATOR("Quantize");
const fv_op_def fv_op_dequantize = QUANTISING_OPERATOR("Dequantize");
