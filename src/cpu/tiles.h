/* Cuts a loop over strided views into two-dimensional tiles that suit the cache. */
#ifndef FV_CPU_TILES_H
#define FV_CPU_TILES_H

#include "base/view.h"
#include "ops/functions.h"

enum {
    FV_TILED_VIEWS = FV_MAP_MAX_INPUTS + 1
};

/* Fill in the first three fields, then call fv_tiles_cut(). */
typedef struct fv_tiles {
    fv_shape shape;
    fv_view views[FV_TILED_VIEWS];
    int view_count;

    /* The shape's last two axes are now rows and columns. */
    int64_t rows, columns; /* of a whole tile */
    int64_t down, across, count;
} fv_tiles;

/*
 * Columns follow the innermost axis of view 0. If another view lies the other way, rows follow
 * its innermost, so that a tile is a transpose. No tile has more than `size` >= 256 elements.
 */
void fv_tiles_cut(fv_tiles *tiles, int64_t size);

typedef struct fv_tile {
    int64_t rows, columns;
    int64_t offsets[FV_TILED_VIEWS]; /* from each view's first element */
} fv_tile;

fv_tile fv_tiles_at(const fv_tiles *tiles, int64_t index);

static inline int64_t fv_tiles_row_stride(const fv_tiles *tiles, int view)
{
    return tiles->views[view].strides[tiles->shape.rank - 2];
}

static inline int64_t fv_tiles_column_stride(const fv_tiles *tiles, int view)
{
    return tiles->views[view].strides[tiles->shape.rank - 1];
}

/* From a view's first element to the one with row-major number `index` in `shape`. */
static inline int64_t fv_offset_of(const fv_shape *shape, const fv_view *view, int64_t index)
{
    int64_t offset = 0;
    for (int axis = shape->rank - 1; axis >= 0 && index > 0; axis--) {
        offset += index % shape->dims[axis] * view->strides[axis];
        index /= shape->dims[axis];
    }
    return offset;
}

#endif
