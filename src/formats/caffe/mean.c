#include "formats/caffe/mean.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "formats/caffe/weights.h"
#include "formats/protobuf.h"

static fv_value *channel_averages(fv_graph *graph, const fv_value *image)
{
    const int64_t channels = image->shape.dims[1];
    const int64_t area = fv_shape_span(&image->shape, 2, 4);
    fv_value *averages = fv_graph_constant(graph, FV_F32, &FV_SHAPE(channels, 1, 1), NULL);
    for (int64_t c = 0; averages && c < channels; c++) {
        double sum = 0;
        for (int64_t i = 0; i < area; i++)
            sum += ((const float *)image->data)[c * area + i];
        ((float *)averages->data)[c] = (float)(sum / (double)area);
    }
    return averages;
}

static fv_value *middle_of(fv_graph *graph, const fv_value *image, const fv_shape *input)
{
    fv_value *middle = fv_graph_constant(graph, FV_F32, input, NULL);
    fv_view window = fv_view_dense(&image->shape, FV_F32);
    for (int axis = 2; axis < 4; axis++)
        window.offset += (image->shape.dims[axis] - input->dims[axis]) / 2 * window.strides[axis];
    if (middle)
        fv_view_copy(input, middle->data, &middle->view, image->data, &window);
    return middle;
}

static fv_value *fit_mean(fv_graph *graph, const Caffe__Blob *blob, const fv_shape *input)
{
    fv_shape shape = blob ? fv_caffe_blob_shape(blob) : (fv_shape){-1};
    if (shape.rank == 3)
        shape = FV_SHAPE(1, shape.dims[0], shape.dims[1], shape.dims[2]);
    if (shape.rank != 4 || shape.dims[0] != 1 || fv_shape_count(&shape) == 0)
        return fv_graph_fail(graph, FV_ERR_FORMAT, "%s is not a mean image (a .binaryproto)",
                             graph->layer);
    if (input->rank != 4 || input->dims[1] != shape.dims[1])
        return fv_graph_fail(graph, FV_ERR_SHAPE, "the mean image %s is %s, but the input is %s",
                             graph->layer, fv_shape_text(&shape), fv_shape_text(input));

    const fv_value *image = fv_caffe_read_blob(graph, blob, &shape);
    if (!image)
        return NULL;
    if (shape.dims[2] >= input->dims[2] && shape.dims[3] >= input->dims[3])
        return middle_of(graph, image, input);
    fv_log(FV_LOG_INFO, "%s is smaller than the input, so each channel's average is subtracted",
           graph->layer);
    return channel_averages(graph, image);
}

fv_value *fv_caffe_read_mean(fv_graph *graph, const char *path, const fv_shape *input)
{
    fv_bytes file;
    if (graph->error.status != FV_OK ||
        fv_file_read(path, &fv_limit_image_bytes, &file, &graph->error) != FV_OK)
        return NULL;
    ProtobufCMessage *message = NULL;
    const fv_status status =
        fv_protobuf_unpack(&caffe__blob__descriptor, file.data, file.size, &message, NULL);
    free(file.data);
    if (status == FV_ERR_MEMORY)
        return fv_graph_out_of_memory(graph);
    Caffe__Blob *blob = (Caffe__Blob *)message;
    graph->layer = path;
    fv_value *mean = fit_mean(graph, blob, input);
    if (blob)
        caffe__blob__free_unpacked(blob, NULL);
    return mean;
}
