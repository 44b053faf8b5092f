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

/* Which scale and zero point belong to the place where `walk` stands. */
static int64_t parameter_index(const fv_node *node, const fv_walk *walk)
{
    const fv_quantise_attrs *attrs = node->attrs;
    const fv_value *scale = node->inputs[FV_QUANT_SCALE];
    if (fv_count(scale) == 1)
        return 0;
    const int axis = fv_axis(attrs->axis, node->outputs[0]->shape.rank);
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

/* Elements `first` to `end` - 1, which share parameters number `at`. */
static void convert_run(const fv_node *node, int64_t at, int64_t first, int64_t end)
{
    const fv_value *x = node->inputs[FV_QUANT_INPUT], *y = node->outputs[0];
    const double scale = fv_get(node->inputs[FV_QUANT_SCALE], at);
    const double zero = fv_get_or(fv_node_input(node, FV_QUANT_ZERO_POINT), at, 0);
    if (node->op == &fv_op_quantize) {
        /* The quotient is a float32, which decides what counts as a tie. */
        for (int64_t i = first; i < end; i++)
            fv_set_nearest(y, i, rintf((float)(fv_get(x, i) / scale)) + zero);
    } else if (x->dtype == FV_I8 && y->dtype == FV_F32) {
        /* All the weights of a quantised model pass through here. */
        for (int64_t i = first; i < end; i++)
            ((float *)y->data)[i] = (float)((((const int8_t *)x->data)[i] - zero) * scale);
    } else {
        for (int64_t i = first; i < end; i++)
            fv_set_nearest(y, i, (fv_get(x, i) - zero) * scale);
    }
}

static fv_status quantise_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_quantise_attrs *attrs = node->attrs;
    const fv_shape *shape = &node->outputs[0]->shape;
    fv_shape runs = *shape;
    if (fv_count(node->inputs[FV_QUANT_SCALE]) == 1)
        runs.rank = 0;
    else if (!attrs->block_size)
        runs.rank = fv_axis(attrs->axis, shape->rank) + 1;
    const int64_t length = fv_shape_span(shape, runs.rank, shape->rank);
    FV_EACH_ELEMENT(walk, &runs, NULL, 0)
        convert_run(node, parameter_index(node, &walk), walk.element * length,
                    (walk.element + 1) * length);
    return FV_OK;
}

#define QUANTISING_OPERATOR(op_name)                                                \
    {                                                                               \
        .name = (op_name), .min_inputs = 2, .max_inputs = 3,                        \
        FV_ATTRS(fv_quantise_attrs, FV_FIELD(fv_quantise_attrs, axis),              \
                 FV_FIELD(fv_quantise_attrs, block_size),                           \
                 FV_FIELD(fv_quantise_attrs, output_dtype)),                        \
        .defaults = &(const fv_quantise_attrs){.axis = 1}, .shape = quantise_shape, \
        .reference = quantise_reference,                                            \
    }

const fv_op_def fv_op_quantize = QUANTISING_OPERATOR("Quantize");
const fv_op_def fv_op_dequantize = QUANTISING_OPERATOR("Dequantize");
