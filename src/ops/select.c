#include "ops/select.h"

#include "ops/loops.h"

/* One of the rows to be ordered. */
typedef struct entry {
    const double *row;
    int64_t length, index;
} entry;

/* NaN comes after every number. */
static int compare_rows(const entry *a, const entry *b)
{
    for (int64_t i = 0; i < a->length; i++) {
        const double x = a->row[i], y = b->row[i];
        const int order = isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
        if (order)
            return order;
    }
    return 0;
}

static int earlier_first(const entry *a, const entry *b, int order)
{
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static int ascending(const void *a, const void *b)
{
    return earlier_first(a, b, compare_rows(a, b));
}

static int descending(const void *a, const void *b)
{
    return earlier_first(a, b, compare_rows(b, a));
}

/*
 * Puts the best `k` >= 1 of a row's elements first in `order`, which has room for all. Detectors
 * want a few hundred of many thousands, so only those that beat the k-th so far are sorted.
 */
static void select_best(const double *row, int64_t length, int64_t k, bool largest, entry *order)
{
    int (*const compare)(const void *, const void *) = largest ? descending : ascending;
    int64_t count = 0;
    for (int64_t i = 0; i < length; i++) {
        order[count] = (entry){row + i, 1, i};
        count += i < 2 * k || compare(&order[count], &order[k - 1]) < 0;
        if (count == 2 * k || i == length - 1) {
            qsort(order, (size_t)count, sizeof *order, compare);
            count = k;
        }
    }
}

static fv_status top_k_shape(const fv_node *node, fv_error *err)
{
    const fv_top_k_attrs *attrs = node->attrs;
    fv_shape out = node->inputs[0]->shape;
    FV_TRY(fv_check_output_count(node, 2, err));
    FV_TRY(fv_check_axis(attrs->axis, out.rank, err));
    FV_TRY(fv_check_single(node->inputs[1], "k", err));
    int64_t *size = &out.dims[fv_axis(attrs->axis, out.rank)];
    FV_TRY(fv_check_range(fv_get_int(node->inputs[1], 0), 0, *size, "k", err));
    *size = fv_get_int(node->inputs[1], 0);
    fv_set_output(node, 1, FV_I64, out);
    return fv_yield(node, node->inputs[0]->dtype, out);
}

static fv_status top_k_reference(const fv_node *node, fv_error *err)
{
    const fv_top_k_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    const int axis = fv_axis(attrs->axis, x->shape.rank);
    const int64_t k = node->outputs[0]->shape.dims[axis];
    const fv_axis_split split = fv_split_at(&x->shape, axis, axis + 1);
    fv_rows rows;
    FV_TRY(fv_rows_read_order(x, FV_BIT(axis), &rows, err));
    entry *order = calloc((size_t)split.size + 1, sizeof *order);

    for (int64_t row = 0; order && k > 0 && row < rows.count; row++) {
        select_best(fv_row(&rows, row), split.size, k, attrs->largest, order);
        const int64_t outer = row / split.inner, inner = row % split.inner;
        for (int64_t i = 0; i < k; i++) {
            const int64_t to = (outer * k + i) * split.inner + inner;
            fv_move(node->outputs[0], to, x,
                    (outer * split.size + order[i].index) * split.inner + inner, 1);
            fv_set_int(node->outputs[1], to, order[i].index);
        }
    }
    const fv_status status = order ? FV_OK : fv_out_of_memory(err);
    free(order);
    free(rows.data);
    return status;
}

const fv_op_def fv_op_top_k = {
    .name = "TopK",
    .min_inputs = 2,
    .max_inputs = 2,
    .max_outputs = 2,
    FV_ATTRS(fv_top_k_attrs, FV_FIELD(fv_top_k_attrs, axis), FV_FIELD(fv_top_k_attrs, largest)),
    .defaults = &(const fv_top_k_attrs){.axis = -1, .largest = true},
    .shape_inputs = FV_BIT(1),
    .layout = FV_LAYOUT_ANY,
    .shape = top_k_shape,
    .reference = top_k_reference,
};

static fv_status non_zero_reference(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    int64_t count = 0, found = 0;
    for (int64_t i = 0, end = fv_count(x); i < end; i++)
        count += fv_get(x, i) != 0;
    FV_TRY(fv_make_result(node->outputs[0], FV_I64, FV_SHAPE(x->shape.rank, count), err));
    FV_EACH_ELEMENT(walk, &x->shape, NULL, 0) {
        if (fv_get(x, walk.element) == 0)
            continue;
        for (int axis = 0; axis < x->shape.rank; axis++)
            fv_set_int(node->outputs[0], axis * count + found, walk.index[axis]);
        found++;
    }
    return FV_OK;
}

const fv_op_def fv_op_non_zero = {
    .name = "NonZero",
    .min_inputs = 1,
    .max_inputs = 1,
    .data_dependent = true,
    .reference = non_zero_reference,
};

enum {
    UNIQUE_SLICES,
    UNIQUE_FIRSTS,
    UNIQUE_INVERSE,
    UNIQUE_COUNTS,
    UNIQUE_OUTPUTS
};

/* A run of equal slices in the sorted order. Its first is also the first in the input. */
typedef struct group {
    const entry *members;
    int64_t size;
} group;

static int by_first_appearance(const void *a, const void *b)
{
    return earlier_first(((const group *)a)->members, ((const group *)b)->members, 0);
}

static fv_status write_groups(const fv_node *node, int axis, const group *groups, int64_t count,
                              fv_error *err)
{
    const fv_value *x = node->inputs[0];
    fv_value *const *out = node->outputs;
    const fv_axis_split split = fv_split_at(&x->shape, axis, axis + 1);
    fv_shape shape = x->shape;
    shape.dims[axis] = count;
    FV_TRY(fv_make_result(out[UNIQUE_SLICES], x->dtype, shape, err));
    for (int i = UNIQUE_FIRSTS; i < UNIQUE_OUTPUTS; i++)
        FV_TRY(fv_make_result(out[i], FV_I64, FV_SHAPE(i == UNIQUE_INVERSE ? split.size : count),
                              err));

    for (int64_t g = 0; g < count; g++) {
        const int64_t first = groups[g].members->index;
        for (int64_t outer = 0; outer < split.outer; outer++)
            fv_move(out[UNIQUE_SLICES], (outer * count + g) * split.inner, x,
                    (outer * split.size + first) * split.inner, split.inner);
        fv_set_int(out[UNIQUE_FIRSTS], g, first);
        fv_set_int(out[UNIQUE_COUNTS], g, groups[g].size);
        for (int64_t i = 0; i < groups[g].size; i++)
            fv_set_int(out[UNIQUE_INVERSE], groups[g].members[i].index, g);
    }
    return FV_OK;
}

static int64_t find_groups(const fv_rows *rows, bool sorted, entry *order, group *groups)
{
    for (int64_t i = 0; i < rows->count; i++)
        order[i] = (entry){fv_row(rows, i), rows->length, i};
    qsort(order, (size_t)rows->count, sizeof *order, ascending);

    int64_t count = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        if (i == 0 || compare_rows(&order[i - 1], &order[i]) != 0)
            groups[count++].members = &order[i];
        groups[count - 1].size++;
    }
    if (!sorted)
        qsort(groups, (size_t)count, sizeof *groups, by_first_appearance);
    return count;
}

static fv_status unique_reference(const fv_node *node, fv_error *err)
{
    const fv_unique_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    FV_TRY(fv_check_output_count(node, UNIQUE_OUTPUTS, err));
    FV_TRY(fv_check_axis(attrs->axis, x->shape.rank, err));
    const int axis = fv_axis(attrs->axis, x->shape.rank);
    fv_rows rows;
    FV_TRY(fv_rows_read_order(x, ~FV_BIT(axis), &rows, err));
    entry *order = calloc((size_t)rows.count + 1, sizeof *order);
    group *groups = calloc((size_t)rows.count + 1, sizeof *groups);

    const fv_status status =
        order && groups ? write_groups(node, axis, groups,
                                       find_groups(&rows, attrs->sorted, order, groups), err)
                        : fv_out_of_memory(err);
    free(groups);
    free(order);
    free(rows.data);
    return status;
}

const fv_op_def fv_op_unique = {
    .name = "Unique",
    .min_inputs = 1,
    .max_inputs = 1,
    .max_outputs = UNIQUE_OUTPUTS,
    FV_ATTRS(fv_unique_attrs, FV_FIELD(fv_unique_attrs, axis), FV_FIELD(fv_unique_attrs, sorted)),
    .defaults = &(const fv_unique_attrs){.sorted = true},
    .data_dependent = true,
    .reference = unique_reference,
};
