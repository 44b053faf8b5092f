#include "formats/caffe/layer.h"

fv_value *fv_caffe_next_blob(fv_caffe_layer *layer, fv_shape shape)
{
    const int index = layer->blobs_read++;
    if (layer->graph->error.status != FV_OK)
        return NULL;
    if (fv_shape_check(&shape, NULL) != FV_OK)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "its weights cannot be %s",
                             fv_shape_text(&shape));
    if (!layer->weights->file)
        return fv_caffe_random_blob(layer->graph, layer->weights, &shape);
    if (!layer->blobs)
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "%s",
                             "the .caffemodel has no weights under this name; it may belong to "
                             "another prototxt");
    if (index >= layer->blobs->count)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE,
                             "the prototxt needs a blob %d of %s, but the .caffemodel has only %d",
                             index, fv_shape_text(&shape), layer->blobs->count);

    const Caffe__Blob *blob = layer->blobs->at[index];
    const fv_shape stored = fv_caffe_blob_shape(blob);
    if (!fv_caffe_shapes_fit(&stored, &shape))
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE,
                             "the prototxt needs blob %d to be %s, but in the .caffemodel it is %s",
                             index, fv_shape_text(&shape), fv_shape_text(&stored));
    return fv_caffe_read_blob(layer->graph, blob, &shape);
}

int fv_caffe_axis(const fv_caffe_layer *layer, int64_t axis)
{
    const fv_shape *shape = &layer->x->shape;
    if (axis >= -shape->rank && axis < shape->rank)
        return fv_axis(axis, shape->rank);
    FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "its input %s has no axis %d", fv_shape_text(shape),
                  (int)axis);
    return 0;
}

fv_value *fv_caffe_line_up(const fv_caffe_layer *layer, fv_value *operand, int axis)
{
    if (!operand || operand->shape.rank == 0)
        return operand;
    fv_ints dims = {layer->x->shape.rank - axis};
    if (dims.count < operand->shape.rank)
        return FV_CAFFE_FAIL(layer, FV_ERR_SHAPE, "%s does not fit %s from axis %d on",
                             fv_shape_text(&operand->shape), fv_shape_text(&layer->x->shape), axis);
    for (int i = operand->shape.rank; i < dims.count; i++)
        dims.at[i] = 1;
    return fv_add_reshape(layer->graph, operand, dims);
}

fv_value *fv_caffe_reduce_from(const fv_caffe_layer *layer, fv_reduce_attrs attrs, fv_value *x,
                               int axis)
{
    fv_ints axes = {0};
    while (axis < layer->x->shape.rank)
        axes.at[axes.count++] = axis++;
    return FV_EMIT(layer->graph, &fv_op_reduce, &attrs, x, fv_add_list(layer->graph, axes));
}
