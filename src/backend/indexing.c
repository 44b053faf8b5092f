#include "backend/indexing.h"

#include "backend/stored.h"

/* Gives `count` axes of the loop, from `first` on, the strides that a track has from `own` on. */
static void follow(fv_indexing *loop, int track, int first, int own, int count)
{
    const fv_view view = fv_stored_view(loop->values[track]);
    for (int i = 0; i < count; i++)
        loop->views[track].strides[first + i] = view.strides[own + i];
}

static void index_axes(fv_indexing *loop, int first, int depth)
{
    const fv_value *indexed = loop->values[FV_INDEXED];
    loop->depth = depth;
    for (int i = 0; i < depth; i++) {
        loop->sizes[i] = indexed->shape.dims[first + i];
        loop->strides[i] = fv_stored_view(indexed).strides[first + i];
    }
}

static void index_slices(fv_indexing *loop, int axis)
{
    const int rank = loop->values[FV_INDICES]->shape.rank;
    index_axes(loop, axis, 1);
    follow(loop, FV_INDEXED, 0, 0, axis);
    follow(loop, FV_INDICES, axis, 0, rank);
    follow(loop, FV_INDEXED, axis + rank, axis + 1, loop->shape.rank - axis - rank);
}

static void index_elements(fv_indexing *loop, int axis)
{
    index_axes(loop, axis, 1);
    follow(loop, FV_INDICES, 0, 0, loop->shape.rank);
    follow(loop, FV_INDEXED, 0, 0, loop->shape.rank);
    loop->views[FV_INDEXED].strides[axis] = 0;
}

static void index_tuples(fv_indexing *loop, int batch_axes)
{
    const fv_value *indices = loop->values[FV_INDICES];
    const int last = indices->shape.rank - 1;
    index_axes(loop, batch_axes, (int)indices->shape.dims[last]);
    loop->index_step = fv_stored_view(indices).strides[last];
    follow(loop, FV_INDEXED, 0, 0, batch_axes);
    follow(loop, FV_INDICES, 0, 0, last);
    follow(loop, FV_INDEXED, last, batch_axes + loop->depth, loop->shape.rank - last);
}

fv_indexing fv_indexing_of(const fv_node *node)
{
    const fv_op_def *op = node->op;
    const fv_scatter_attrs *scatter = node->input_count > 2 ? node->attrs : NULL;
    fv_indexing loop = {
        .values = {[FV_PICKED] = scatter ? node->inputs[2] : node->outputs[0],
                   [FV_INDEXED] = scatter ? node->outputs[0] : node->inputs[0],
                   [FV_INDICES] = node->inputs[1]},
        .scatters = scatter != NULL,
        .reduction = scatter ? scatter->reduction : FV_SCATTER_REPLACE,
    };
    loop.shape = loop.values[FV_PICKED]->shape;
    for (int track = 0; track < FV_INDEXING_TRACKS; track++)
        loop.views[track].dtype = fv_stored_view(loop.values[track]).dtype;
    follow(&loop, FV_PICKED, 0, 0, loop.shape.rank);

    if (op == &fv_op_gather_nd || op == &fv_op_scatter_nd) {
        index_tuples(&loop,
                     scatter ? 0 : (int)((const fv_gather_nd_attrs *)node->attrs)->batch_dims);
    } else {
        const int64_t axis = scatter ? scatter->axis : ((const fv_axis_attrs *)node->attrs)->axis;
        (op == &fv_op_gather ? index_slices
                             : index_elements)(&loop, fv_axis(axis, node->inputs[0]->shape.rank));
    }
    return loop;
}
