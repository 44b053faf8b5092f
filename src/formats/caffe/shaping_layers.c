/* Layers that only move elements. */
#include "formats/caffe/layer.h"
#include "graph/evaluate.h"
#include "ops/generate.h"
#include "ops/movement.h"

/* Works out a list of sizes for the declared input, so that the nodes which read it get shapes. */
static fv_value *worked_out(fv_graph *graph, fv_value *list)
{
    fv_value result;
    if (!list ||
        fv_node_evaluate(list->producer, list->producer->inputs, &result, &graph->error) != FV_OK)
        return NULL;
    list->blob = result.blob;
    list->data = result.data;
    return list;
}

/* The sizes of axes `start` to `end` - 1, whatever the input. */
static fv_value *sizes_of(fv_graph *graph, fv_value *x, int start, int end)
{
    return worked_out(graph, FV_EMIT(graph, &fv_op_shape, &((fv_shape_attrs){start, end}), x));
}

static fv_value *copy_to_all_tops(fv_caffe_layer *layer)
{
    for (int i = 0; i < layer->top_count; i++)
        layer->tops[i] = FV_EMIT(layer->graph, &fv_op_identity, NULL, layer->x);
    return layer->tops[0];
}

/* Faster R-CNN's fork can leave the scaling that others do in training to test time. */
static fv_value *import_dropout(fv_caffe_layer *layer)
{
    const float kept = 1 - fv_block_real(layer->params, "dropout_ratio", 0.5F);
    return fv_block_bool(layer->params, "scale_train", true)
               ? copy_to_all_tops(layer)
               : fv_add_unary(layer->graph, (fv_unary){FV_AFFINE, kept}, layer->x);
}

/* The axis, which early files call `old_key`. */
static int axis_or(const fv_caffe_layer *layer, const char *old_key)
{
    return fv_caffe_axis_param(layer, (int)fv_block_int(layer->params, old_key, 1));
}

static fv_value *import_concat(fv_caffe_layer *layer)
{
    const fv_axis_attrs attrs = {axis_or(layer, "concat_dim")};
    return fv_node_result(fv_graph_add_node(layer->graph, &fv_op_concat, &attrs, layer->bottoms,
                                            layer->bottom_count, 1));
}

static fv_value *slice(const fv_caffe_layer *layer, fv_value *starts, fv_value *ends, fv_ints axes)
{
    return FV_EMIT(layer->graph, &fv_op_slice, NULL, layer->x, starts, ends,
                   fv_add_list(layer->graph, axes));
}

static fv_value *import_slice(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    const int axis = axis_or(layer, "slice_dim");
    const int cuts = fv_field_count(layer->params.field, "slice_point");
    if (cuts == 0) {
        for (int i = 0; i < layer->top_count; i++)
            layer->tops[i] = FV_EMIT(graph, &fv_op_split,
                                     &((fv_split_attrs){axis, i, layer->top_count}), layer->x);
        if (layer->x->shape.dims[axis] % layer->top_count)
            return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "axis %d of %s does not split into %d tops",
                                 axis, fv_shape_text(&layer->x->shape), layer->top_count);
        return layer->tops[0];
    }
    if (cuts != layer->top_count - 1)
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "%d slice points do not make %d tops", cuts,
                             layer->top_count);

    fv_field *cut = fv_field_seek(layer->params.field->first, "slice_point");
    int64_t start = 0;
    for (int i = 0; i < layer->top_count; i++) {
        const int64_t end = cut ? fv_field_int(graph, cut) : INT32_MAX;
        if (cut && (end <= start || end >= layer->x->shape.dims[axis]))
            return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "axis %d of %s cannot be cut at %d after %d",
                                 axis, fv_shape_text(&layer->x->shape), (int)end, (int)start);
        layer->tops[i] = slice(layer, fv_graph_ints(graph, &start, 1),
                               fv_graph_ints(graph, &end, 1), FV_INTS(axis));
        start = end;
        cut = cut ? fv_field_seek(cut->next, "slice_point") : NULL;
    }
    return layer->tops[0];
}

static fv_value *import_crop(fv_caffe_layer *layer)
{
    fv_graph *graph = layer->graph;
    const fv_shape *whole = &layer->x->shape;
    const fv_shape *model = &layer->bottoms[1]->shape;
    const int first = fv_caffe_axis_param(layer, 2);
    const fv_ints given = fv_block_ints(layer->params, "offset");
    fv_ints axes = {whole->rank - first};
    fv_ints offsets = {axes.count};
    bool fits = model->rank == whole->rank && (given.count <= 1 || given.count == axes.count);
    for (int i = 0; fits && i < axes.count; i++) {
        axes.at[i] = first + i;
        offsets.at[i] = given.at[given.count > 1 ? i : 0];
        fits =
            offsets.at[i] >= 0 && offsets.at[i] + model->dims[first + i] <= whole->dims[first + i];
    }
    if (!fits)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "%s cannot be cropped to %s at these offsets",
                             fv_shape_text(whole), fv_shape_text(model));

    fv_value *starts = fv_add_list(graph, offsets);
    fv_value *sizes = sizes_of(graph, layer->bottoms[1], first, whole->rank);
    return slice(layer, starts, worked_out(graph, fv_add_binary(graph, FV_ADD, starts, sizes)),
                 axes);
}

/* Puts `dims` in place of axes `start` to `end` - 1. */
static fv_value *replace_axes(const fv_caffe_layer *layer, int start, int end, const fv_ints *dims)
{
    fv_graph *graph = layer->graph;
    fv_value *before = sizes_of(graph, layer->x, 0, start);
    fv_value *after = sizes_of(graph, layer->x, end, layer->x->shape.rank);
    fv_value *all = FV_EMIT(graph, &fv_op_concat, &(fv_axis_attrs){0}, before,
                            fv_graph_ints(graph, dims->at, dims->count), after);
    return FV_EMIT(graph, &fv_op_reshape, NULL, layer->x, worked_out(graph, all));
}

static fv_value *import_reshape(fv_caffe_layer *layer)
{
    const int rank = layer->x->shape.rank;
    fv_ints dims = fv_block_ints(fv_block_child(layer->params, "shape"), "dim");
    const int64_t axis = fv_block_int(layer->params, "axis", 0);
    const int64_t count = fv_block_int(layer->params, "num_axes", -1);
    /* The axis names a gap between axes, so -1 is the one after the last. */
    const int64_t start = axis < 0 ? axis + rank + 1 : axis;
    const int64_t end = count == -1 ? rank : start + count;
    if (start < 0 || end < start || end > rank)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "axis %d and num_axes %d do not fit %s",
                             (int)axis, (int)count, fv_shape_text(&layer->x->shape));

    /* Converters spell the batch out. Copying it instead keeps the images of any batch apart. */
    if (start == 0 && end > 0 && dims.count > 1 && layer->x->shape.dims[0] == 1 &&
        dims.at[0] == layer->declared_batch)
        dims.at[0] = 0;
    return replace_axes(layer, (int)start, (int)end, &dims);
}

static fv_value *import_flatten(fv_caffe_layer *layer)
{
    const int first = fv_caffe_axis_param(layer, 1);
    const int last = fv_caffe_axis(layer, fv_block_int(layer->params, "end_axis", -1));
    return replace_axes(layer, first, last + 1, &FV_INTS(-1));
}

static fv_value *import_permute(fv_caffe_layer *layer)
{
    fv_transpose_attrs attrs = {fv_block_ints(layer->params, "order")};
    uint32_t listed = 0;
    for (int i = 0; i < attrs.perm.count; i++)
        listed |= 1U << fv_caffe_axis(layer, attrs.perm.at[i]);
    for (int axis = 0; axis < layer->x->shape.rank; axis++)
        if (!(listed >> axis & 1))
            attrs.perm.at[attrs.perm.count++] = axis;
    return FV_EMIT(layer->graph, &fv_op_transpose, &attrs, layer->x);
}

static fv_value *import_tile(fv_caffe_layer *layer)
{
    const int axis = fv_caffe_axis_param(layer, 1);
    int64_t repeats[FV_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    repeats[axis] = fv_block_int(layer->params, "tiles", 1);
    return FV_EMIT(layer->graph, &fv_op_tile, NULL, layer->x,
                   fv_graph_ints(layer->graph, repeats, layer->x->shape.rank));
}

const fv_caffe_type fv_caffe_shaping_types[] = {
    {"Concat", "concat_param", import_concat, 1, FV_CAFFE_ANY, 1},
    {"Crop", "crop_param", import_crop, 2, 2, 1},
    {"Dropout", "dropout_param", import_dropout, 1, 1, 1},
    {"Flatten", "flatten_param", import_flatten, 1, 1, 1},
    {"Permute", "permute_param", import_permute, 1, 1, 1},
    {"Reshape", "reshape_param", import_reshape, 1, 1, 1},
    {"Slice", "slice_param", import_slice, 1, 1, FV_CAFFE_ANY},
    {"Split", NULL, copy_to_all_tops, 1, 1, FV_CAFFE_ANY},
    {"Tile", "tile_param", import_tile, 1, 1, 1},
    {0},
};
