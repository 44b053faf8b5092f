#include "ops/mask.h"

#include "ops/loops.h"

/* A stand-in for the given mask's rows, whose last axis need not span all keys. */
static fv_value rows_of(const fv_value *mask)
{
    fv_value rows = {.shape = mask ? mask->shape : FV_SHAPE(1)};
    rows.shape.dims[rows.shape.rank - 1] = 1;
    return rows;
}

static fv_status mask_shape(const fv_node *node, fv_error *err)
{
    const fv_value *sizes = node->inputs[FV_MASK_SIZES],
                   *given = fv_node_input(node, FV_MASK_GIVEN);
    const fv_value *lengths = fv_node_input(node, FV_MASK_LENGTHS);
    FV_TRY(fv_check_shape(sizes, FV_SHAPE(3), "the list of sizes", err));
    FV_TRY(fv_check_rank(given, 1, 4, "the mask", err));
    FV_TRY(fv_check_rank(lengths, 1, 1, "the list of lengths", err));
    fv_shape out = FV_SHAPE(lengths ? fv_count(lengths) : 1, 1, fv_get_int(sizes, 0), 1);
    const fv_value rows = rows_of(given);
    FV_TRY(fv_broadcast_with(&out, &rows.shape, err));
    out.dims[3] = fv_get_int(sizes, 1);
    if (given)
        FV_TRY(fv_check_range(given->shape.dims[given->shape.rank - 1], 0, out.dims[3],
                              "the mask's length", err));
    return fv_yield(node, FV_F32, out);
}

static double given_bias(const fv_value *mask, int64_t row, int64_t key)
{
    if (!mask)
        return 0;
    const int64_t length = mask->shape.dims[mask->shape.rank - 1];
    if (key >= length)
        return -INFINITY;
    const double value = fv_get(mask, row * length + key);
    return mask->dtype != FV_BOOL ? value : value != 0 ? 0 : -INFINITY;
}

static fv_status mask_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_mask_attrs *attrs = node->attrs;
    const fv_value *y = node->outputs[0], *given = fv_node_input(node, FV_MASK_GIVEN);
    const fv_value *lengths = fv_node_input(node, FV_MASK_LENGTHS);
    fv_value rows = rows_of(given);
    fv_value *const operands[] = {&rows};
    FV_EACH_ELEMENT(walk, &y->shape, operands, 1) {
        const int64_t query = walk.index[2], key = walk.index[3];
        const double length =
            lengths ? fv_get(lengths, walk.index[0] % fv_count(lengths)) : INFINITY;
        const double earlier =
            lengths ? length - (double)y->shape.dims[2] : fv_get(node->inputs[FV_MASK_SIZES], 2);
        const double ahead = (double)(key - query) - earlier;
        const bool seen = (double)key < length &&
                          (attrs->after < 0 || ahead <= (double)attrs->after) &&
                          (attrs->before < 0 || -ahead <= (double)attrs->before);
        fv_set(y, walk.element, seen ? given_bias(given, walk.at[0], key) : -INFINITY);
    }
    return FV_OK;
}

const fv_op_def fv_op_attention_mask = {
    .name = "AttentionMask",
    .min_inputs = 1,
    .max_inputs = 3,
    FV_ATTRS(fv_mask_attrs, FV_FIELD(fv_mask_attrs, before), FV_FIELD(fv_mask_attrs, after)),
    .shape_inputs = FV_BIT(FV_MASK_SIZES),
    .shape = mask_shape,
    .reference = mask_reference,
};
