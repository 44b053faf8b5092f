#include "cpu/tiles.h"

#include <stdlib.h>

#include "base/arith.h"

static void swap(int64_t *a, int64_t *b)
{
    const int64_t old = *a;
    *a = *b;
    *b = old;
}

static void swap_axes(fv_tiles *tiles, int a, int b)
{
    swap(&tiles->shape.dims[a], &tiles->shape.dims[b]);
    for (int i = 0; i < tiles->view_count; i++)
        swap(&tiles->views[i].strides[a], &tiles->views[i].strides[b]);
}

/* An axis along which some view is contiguous although its columns are not, or -1. */
static int crossing_axis(const fv_tiles *tiles)
{
    for (int i = 1; i < tiles->view_count; i++)
        for (int axis = 0; axis < tiles->shape.rank - 1; axis++)
            if (tiles->views[i].strides[axis] == 1 && llabs(fv_tiles_column_stride(tiles, i)) > 1)
                return axis;
    return -1;
}

static int longest_outer_axis(const fv_shape *shape)
{
    int longest = shape->rank - 2;
    for (int axis = 0; axis < shape->rank - 2; axis++)
        if (shape->dims[axis] > shape->dims[longest])
            longest = axis;
    return longest;
}

void fv_tiles_cut(fv_tiles *tiles, int64_t size)
{
    enum {
        LINE = 16,
        WORTHWHILE = 128
    }; /* elements: of a cache line, and of a tile */
    fv_shape *shape = &tiles->shape;
    fv_views_coalesce(shape, tiles->views, tiles->view_count);
    if (shape->rank == 1) {
        shape->dims[shape->rank++] = 1;
        for (int i = 0; i < tiles->view_count; i++)
            tiles->views[i].strides[1] = 0;
        swap_axes(tiles, 0, 1);
    }

    const int row_axis = shape->rank - 2;
    const int64_t width = shape->dims[row_axis + 1];
    int wanted = crossing_axis(tiles);
    const bool transposes = wanted >= 0 && shape->dims[wanted] * width >= WORTHWHILE;
    if (!transposes)
        wanted = shape->dims[row_axis] * width >= WORTHWHILE ? row_axis : longest_outer_axis(shape);
    for (; wanted < row_axis; wanted++)
        swap_axes(tiles, wanted, wanted + 1);

    const int64_t height = shape->dims[row_axis];
    const int64_t least_rows =
        transposes ? fv_min(height, size / LINE / LINE >= 4 ? 2 * LINE : LINE) : 1;
    tiles->columns = fv_min(width, size / least_rows / LINE * LINE);
    tiles->rows = size / tiles->columns;
    if (tiles->rows > LINE)
        tiles->rows = tiles->rows / LINE * LINE;
    tiles->rows = fv_min(tiles->rows, height);
    tiles->down = fv_div_up(height, tiles->rows);
    tiles->across = fv_div_up(width, tiles->columns);
    tiles->count = fv_shape_span(shape, 0, row_axis) * tiles->down * tiles->across;
}

fv_tile fv_tiles_at(const fv_tiles *tiles, int64_t index)
{
    const int64_t *dims = tiles->shape.dims;
    const int row_axis = tiles->shape.rank - 2;
    int64_t at[FV_MAX_RANK];
    at[row_axis + 1] = index % tiles->across * tiles->columns;
    index /= tiles->across;
    at[row_axis] = index % tiles->down * tiles->rows;
    index /= tiles->down;
    for (int axis = row_axis - 1; axis >= 0; axis--) {
        at[axis] = index % dims[axis];
        index /= dims[axis];
    }

    fv_tile tile;
    tile.rows = fv_min(tiles->rows, dims[row_axis] - at[row_axis]);
    tile.columns = fv_min(tiles->columns, dims[row_axis + 1] - at[row_axis + 1]);
    for (int i = 0; i < tiles->view_count; i++) {
        tile.offsets[i] = 0;
        for (int axis = 0; axis < tiles->shape.rank; axis++)
            tile.offsets[i] += at[axis] * tiles->views[i].strides[axis];
    }
    return tile;
}
