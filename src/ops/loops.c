#include "ops/loops.h"

fv_walk fv_walk_start(const fv_shape *shape, fv_value *const *operands, int count)
{
    fv_walk walk = {.end = fv_shape_count(shape), .shape = *shape, .count = count};
    for (int i = 0; i < count; i++) {
        if (operands[i]) {
            const fv_view dense = fv_dense_view(operands[i]);
            walk.views[i] = fv_view_broadcast(&dense, &operands[i]->shape, shape);
        }
    }
    return walk;
}

void fv_walk_step(fv_walk *walk)
{
    walk->element++;
    for (int axis = walk->shape.rank - 1; axis >= 0; axis--) {
        const bool wraps = walk->index[axis] + 1 == walk->shape.dims[axis];
        const int64_t step = wraps ? -walk->index[axis] : 1;
        walk->index[axis] += step;
        for (int i = 0; i < walk->count; i++)
            walk->at[i] += step * walk->views[i].strides[axis];
        if (!wraps)
            return;
    }
}

/* Where a tensor's elements lie in its rows: `axes` innermost, and the others outside them. */
static fv_view rows_view(const fv_shape *shape, uint32_t axes)
{
    fv_view view = {.dtype = FV_F64};
    const uint32_t groups[] = {axes, ~axes};
    int64_t stride = 1;
    for (size_t group = 0; group < FV_COUNT(groups); group++) {
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            if (groups[group] & FV_BIT(axis)) {
                view.strides[axis] = stride;
                stride *= shape->dims[axis];
            }
        }
    }
    return view;
}

fv_status fv_rows_read(const fv_value *value, uint32_t axes, fv_rows *rows, fv_error *err)
{
    *rows = (fv_rows){.data = fv_new_reals(fv_count(value)), .count = 1, .length = 1};
    if (!rows->data)
        return fv_out_of_memory(err);
    for (int axis = 0; axis < value->shape.rank; axis++)
        *(axes & FV_BIT(axis) ? &rows->length : &rows->count) *= value->shape.dims[axis];

    const fv_view dense = fv_dense_view(value), in_rows = rows_view(&value->shape, axes);
    fv_view_copy(&value->shape, rows->data, &in_rows, value->data, &dense);
    return FV_OK;
}

static uint64_t order_key(const fv_value *value, int64_t index)
{
    return (uint64_t)fv_get_int(value, index) ^ (uint64_t)(value->dtype == FV_I64) << 63;
}

static int compare_keys(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static bool fits_doubles(const fv_value *value)
{
    if (value->dtype != FV_I64 && value->dtype != FV_U64)
        return true;
    for (int64_t i = 0, count = fv_count(value); i < count; i++)
        if (fabs(fv_get(value, i)) >= 0x1p53)
            return false;
    return true;
}

/* Gives each element its place among the distinct ones. `keys` has room for all. */
static void find_ranks(const fv_value *value, uint64_t *keys, double *ranks)
{
    const int64_t count = fv_count(value);
    for (int64_t i = 0; i < count; i++)
        keys[i] = order_key(value, i);
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    size_t distinct = 1;
    for (int64_t i = 1; i < count; i++)
        if (keys[i] != keys[distinct - 1])
            keys[distinct++] = keys[i];
    for (int64_t i = 0; i < count; i++) {
        const uint64_t key = order_key(value, i);
        const uint64_t *found = bsearch(&key, keys, distinct, sizeof *keys, compare_keys);
        ranks[i] = (double)(found - keys);
    }
}

fv_status fv_rows_read_order(const fv_value *value, uint32_t axes, fv_rows *rows, fv_error *err)
{
    if (fits_doubles(value))
        return fv_rows_read(value, axes, rows, err);
    uint64_t *keys = calloc((size_t)fv_count(value), sizeof *keys);
    double *ranks = fv_new_reals(fv_count(value));
    if (keys && ranks)
        find_ranks(value, keys, ranks);
    const fv_value ranked = {.dtype = FV_F64, .shape = value->shape, .data = ranks};
    const fv_status status =
        keys && ranks ? fv_rows_read(&ranked, axes, rows, err) : fv_out_of_memory(err);
    free(ranks);
    free(keys);
    return status;
}

static void write_rows(const fv_rows *rows, uint32_t axes, const fv_value *value)
{
    const fv_view dense = fv_dense_view(value), in_rows = rows_view(&value->shape, axes);
    fv_view_copy(&value->shape, value->data, &dense, rows->data, &in_rows);
}

fv_status fv_change_rows(const fv_node *node, uint32_t axes, fv_row_fn *change, fv_error *err)
{
    fv_rows rows;
    FV_TRY(fv_rows_read(node->inputs[0], axes, &rows, err));
    for (int64_t i = 0; i < rows.count; i++)
        change(node, fv_row(&rows, i), rows.length);
    write_rows(&rows, axes, node->outputs[0]);
    free(rows.data);
    return FV_OK;
}
