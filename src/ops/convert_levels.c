#include "ops/convert_levels.h"

#include "ops/support.h"

static fv_status conversion_shape(const fv_node *node, fv_error *err)
{
    (void)err;
    return fv_yield(node, node->op == &fv_op_to_levels ? FV_U8 : FV_F32, node->inputs[0]->shape);
}

static fv_status conversion_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_levels levels = *(const fv_levels *)node->attrs;
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    for (int64_t i = 0, count = fv_count(x); i < count; i++)
        fv_set(y, i, (y->dtype == FV_U8 ? fv_level_of : fv_real_of)(levels, fv_get(x, i)));
    return FV_OK;
}

#define CONVERSION(op_name)                                                                   \
    {                                                                                         \
        .name = (op_name), .min_inputs = 1, .max_inputs = 1, .attrs_size = sizeof(fv_levels), \
        .shape = conversion_shape, .reference = conversion_reference,                         \
    }

const fv_op_def fv_op_to_levels = CONVERSION("ToLevels");
const fv_op_def fv_op_to_reals = CONVERSION("ToReals");
