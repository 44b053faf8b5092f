#include "ops/reduce.h"

#include "ops/elementwise.h"
#include "ops/loops.h"

/* `shape` with the axes of `mask` gone, or of size 1. */
static fv_shape reduced_shape(const fv_shape *shape, uint32_t mask, bool keepdims)
{
    fv_shape out = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!(mask & FV_BIT(axis)))
            out.dims[out.rank++] = shape->dims[axis];
        else if (keepdims)
            out.dims[out.rank++] = 1;
    }
    return out;
}

static fv_status resolve_axes(const fv_node *node, uint32_t *mask, fv_error *err)
{
    const fv_reduce_attrs *attrs = node->attrs;
    const int rank = node->inputs[0]->shape.rank;
    fv_ints axes;
    FV_TRY(fv_read_ints(fv_node_input(node, 1), "the list of axes", &axes, err));
    FV_TRY(fv_resolve_axes(&axes, rank, mask, err));
    if (axes.count == 0 && attrs->default_axes != FV_AXES_NONE)
        *mask = fv_axes_between(attrs->default_axes == FV_AXES_SPATIAL ? 2 : 0, rank);
    return FV_OK;
}

uint32_t fv_reduce_axes(const fv_node *reduce)
{
    uint32_t mask = 0;
    resolve_axes(reduce, &mask, NULL);
    return mask;
}

static fv_status reduce_shape(const fv_node *node, fv_error *err)
{
    const fv_reduce_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    uint32_t mask;
    FV_TRY(resolve_axes(node, &mask, err));
    return fv_yield(node, x->dtype, reduced_shape(&x->shape, mask, attrs->keepdims));
}

double fv_log_sum_exp(const double *row, int64_t length)
{
    double max = -INFINITY, sum = 0;
    for (int64_t i = 0; i < length; i++)
        max = fv_larger(max, row[i]);
    if (isinf(max))
        return max;
    for (int64_t i = 0; i < length; i++)
        sum += exp(row[i] - max);
    return max + log(sum);
}

static double accumulate(fv_reduce_kind kind, double so_far, double x)
{
    switch (kind) {
    case FV_REDUCE_MAX:
        return fv_larger(so_far, x);
    case FV_REDUCE_MIN:
        return fv_smaller(so_far, x);
    case FV_REDUCE_PROD:
        return so_far * x;
    case FV_REDUCE_L1:
        return so_far + fabs(x);
    case FV_REDUCE_L2:
    case FV_REDUCE_SUM_SQUARE:
        return so_far + x * x;
    default:
        return so_far + x;
    }
}

static const double starts[FV_REDUCE_LOG_SUM_EXP] = {
    [FV_REDUCE_MAX] = -INFINITY, [FV_REDUCE_MIN] = INFINITY, [FV_REDUCE_PROD] = 1};

static double reduce_row(fv_reduce_kind kind, const double *row, int64_t length)
{
    if (kind == FV_REDUCE_LOG_SUM_EXP)
        return fv_log_sum_exp(row, length);

    double result = starts[kind];
    for (int64_t i = 0; i < length; i++)
        result = accumulate(kind, result, row[i]);
    if (kind == FV_REDUCE_MEAN)
        return result / (double)length;
    return kind == FV_REDUCE_L2 ? sqrt(result) : kind == FV_REDUCE_LOG_SUM ? log(result) : result;
}

/* Sums, products and extremes of the integers that doubles cannot hold. False for anything else. */
static bool reduce_exactly(const fv_node *node, fv_reduce_kind kind)
{
    static const fv_binary_kind folds[] = {[FV_REDUCE_SUM] = FV_ADD,
                                           [FV_REDUCE_MAX] = FV_MAX,
                                           [FV_REDUCE_MIN] = FV_MIN,
                                           [FV_REDUCE_PROD] = FV_MUL};
    const fv_value *x = node->inputs[0];
    if ((x->dtype != FV_I64 && x->dtype != FV_U64) || kind == FV_REDUCE_MEAN ||
        kind > FV_REDUCE_PROD)
        return false;

    fv_value out = *node->outputs[0];
    out.shape = reduced_shape(&x->shape, fv_reduce_axes(node), true);
    for (int64_t i = 0, count = fv_count(&out); i < count; i++)
        fv_set_nearest(&out, i, starts[kind]);
    fv_value *const operands[] = {&out};
    FV_EACH_ELEMENT(walk, &x->shape, operands, 1) {
        const fv_element so_far = {&out, walk.at[0]};
        fv_binary_store(folds[kind], so_far, so_far, (fv_element){x, walk.element});
    }
    return true;
}

static fv_status reduce_reference(const fv_node *node, fv_error *err)
{
    const fv_reduce_attrs *attrs = node->attrs;
    if (reduce_exactly(node, attrs->kind))
        return FV_OK;
    fv_rows rows;
    FV_TRY(fv_rows_read(node->inputs[0], fv_reduce_axes(node), &rows, err));
    for (int64_t i = 0; i < rows.count; i++) {
        const double result = reduce_row(attrs->kind, fv_row(&rows, i), rows.length);
        /* In an integer type, the extremes of nothing are the ends of its range. */
        if (isinf(result))
            fv_set_nearest(node->outputs[0], i, result);
        else
            fv_set(node->outputs[0], i, result);
    }
    free(rows.data);
    return FV_OK;
}

static const char *const reduce_kinds[] = {
    "sum", "mean", "max", "min", "prod", "l1", "l2", "sum_square", "log_sum", "log_sum_exp", NULL};
static const char *const default_axes[] = {"all", "none", "spatial", NULL};

const fv_op_def fv_op_reduce = {
    .name = "Reduce",
    .min_inputs = 1,
    .max_inputs = 2,
    FV_ATTRS(fv_reduce_attrs, FV_ENUM_FIELD(fv_reduce_attrs, kind, reduce_kinds),
             FV_FIELD(fv_reduce_attrs, keepdims),
             FV_ENUM_FIELD(fv_reduce_attrs, default_axes, default_axes)),
    .defaults = &(const fv_reduce_attrs){.keepdims = true},
    .shape_inputs = FV_BIT(1),
    .layout = FV_LAYOUT_ANY,
    .shape = reduce_shape,
    .reference = reduce_reference,
};

static fv_status arg_max_shape(const fv_node *node, fv_error *err)
{
    const fv_arg_max_attrs *attrs = node->attrs;
    const fv_shape *in = &node->inputs[0]->shape;
    FV_TRY(fv_check_axis(attrs->axis, in->rank, err));
    const int axis = fv_axis(attrs->axis, in->rank);
    if (in->dims[axis] == 0)
        return fv_misfit(err, "axis %d of %s is empty", axis, fv_shape_text(in));
    return fv_yield(node, FV_I64, reduced_shape(in, FV_BIT(axis), attrs->keepdims));
}

static int64_t find_extreme(const fv_arg_max_attrs *attrs, const double *row, int64_t length)
{
    int64_t best = 0;
    for (int64_t i = 1; i < length; i++)
        if ((attrs->smallest ? row[i] < row[best] : row[i] > row[best]) ||
            (attrs->select_last_index && row[i] == row[best]))
            best = i;
    return best;
}

static fv_status arg_max_reference(const fv_node *node, fv_error *err)
{
    const fv_arg_max_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    fv_rows rows;
    FV_TRY(fv_rows_read_order(x, FV_BIT(fv_axis(attrs->axis, x->shape.rank)), &rows, err));
    for (int64_t i = 0; i < rows.count; i++)
        fv_set_int(node->outputs[0], i, find_extreme(attrs, fv_row(&rows, i), rows.length));
    free(rows.data);
    return FV_OK;
}

const fv_op_def fv_op_arg_max = {
    .name = "ArgMax",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_arg_max_attrs, FV_FIELD(fv_arg_max_attrs, axis),
             FV_FIELD(fv_arg_max_attrs, keepdims), FV_FIELD(fv_arg_max_attrs, select_last_index),
             FV_FIELD(fv_arg_max_attrs, smallest)),
    .defaults = &(const fv_arg_max_attrs){.keepdims = true},
    .layout = FV_LAYOUT_ANY,
    .shape = arg_max_shape,
    .reference = arg_max_reference,
};

uint32_t fv_softmax_axes(const fv_node *softmax)
{
    const fv_softmax_attrs *attrs = softmax->attrs;
    const int rank = softmax->inputs[0]->shape.rank, axis = fv_axis(attrs->axis, rank);
    return fv_axes_between(axis, attrs->flatten ? rank : axis + 1);
}

static fv_status softmax_shape(const fv_node *node, fv_error *err)
{
    const fv_softmax_attrs *attrs = node->attrs;
    FV_TRY(fv_check_float(node->inputs[0], "the input", err));
    FV_TRY(fv_check_axis(attrs->axis, node->inputs[0]->shape.rank, err));
    return fv_shape_as_input(node, err);
}

static void softmax_row(const fv_node *node, double *row, int64_t length)
{
    const fv_softmax_attrs *attrs = node->attrs;
    const int64_t best = find_extreme(&(fv_arg_max_attrs){0}, row, length);
    /* The largest term is 1. Kept apart, it cannot swamp the others in the logarithm. */
    const double max = row[best];
    double others = 0;
    for (int64_t i = 0; i < length; i++)
        others += i == best ? expm1(row[i] - max) : exp(row[i] - max);
    for (int64_t i = 0; i < length; i++)
        row[i] = attrs->log ? row[i] - max - log1p(others) : exp(row[i] - max) / (1 + others);
}

static fv_status softmax_reference(const fv_node *node, fv_error *err)
{
    return fv_change_rows(node, fv_softmax_axes(node), softmax_row, err);
}

#define SOFTMAX_AXES FV_FIELD(fv_softmax_attrs, axis), FV_FIELD(fv_softmax_attrs, flatten)

const fv_op_def fv_op_softmax = {
    .name = "Softmax",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_softmax_attrs, SOFTMAX_AXES, FV_FIELD(fv_softmax_attrs, log)),
    .defaults = &(const fv_softmax_attrs){.axis = -1},
    .layout = FV_LAYOUT_ANY,
    .shape = softmax_shape,
    .reference = softmax_reference,
};

static void hardmax_row(const fv_node *node, double *row, int64_t length)
{
    (void)node;
    const int64_t best = find_extreme(&(fv_arg_max_attrs){0}, row, length);
    for (int64_t i = 0; i < length; i++)
        row[i] = i == best;
}

static fv_status hardmax_reference(const fv_node *node, fv_error *err)
{
    return fv_change_rows(node, fv_softmax_axes(node), hardmax_row, err);
}

const fv_op_def fv_op_hardmax = {
    .name = "Hardmax",
    .min_inputs = 1,
    .max_inputs = 1,
    FV_ATTRS(fv_softmax_attrs, SOFTMAX_AXES),
    .defaults = &(const fv_softmax_attrs){.axis = -1},
    .shape = softmax_shape,
    .reference = hardmax_reference,
};

static fv_status cumulate_shape(const fv_node *node, fv_error *err)
{
    FV_TRY(fv_check_single(node->inputs[1], "the axis", err));
    return fv_shape_as_input(node, err);
}

int fv_cumulate_axis(const fv_node *cumulate)
{
    const int rank = cumulate->inputs[0]->shape.rank;
    const fv_value *axis = cumulate->inputs[1];
    if (!fv_value_is_constant(axis) || fv_check_axis(fv_get_int(axis, 0), rank, NULL) != FV_OK)
        return -1;
    return fv_axis(fv_get_int(axis, 0), rank);
}

static void cumulate_row(const fv_node *node, double *row, int64_t length)
{
    const fv_cumulate_attrs *attrs = node->attrs;
    double before = attrs->product ? 1 : 0;
    for (int64_t i = 0; i < length; i++) {
        double *x = &row[attrs->reverse ? length - 1 - i : i];
        const double after = attrs->product ? before * *x : before + *x;
        *x = attrs->exclusive ? before : after;
        before = after;
    }
}

static fv_status cumulate_reference(const fv_node *node, fv_error *err)
{
    const int rank = node->inputs[0]->shape.rank;
    const int64_t axis = fv_get_int(node->inputs[1], 0);
    FV_TRY(fv_check_axis(axis, rank, err));
    return fv_change_rows(node, FV_BIT(fv_axis(axis, rank)), cumulate_row, err);
}

const fv_op_def fv_op_cumulate = {
    .name = "Cumulate",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_cumulate_attrs, FV_FIELD(fv_cumulate_attrs, product),
             FV_FIELD(fv_cumulate_attrs, exclusive), FV_FIELD(fv_cumulate_attrs, reverse)),
    .shape = cumulate_shape,
    .reference = cumulate_reference,
};
