#include "formats/caffe/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "formats/format.h"
#include "formats/protobuf.h"

static int by_layer(const void *a, const void *b)
{
    return strcmp(((const fv_caffe_blobs *)a)->layer, ((const fv_caffe_blobs *)b)->layer);
}

static void add_layer(fv_caffe_weights *weights, const char *name, Caffe__Blob **blobs,
                      size_t count)
{
    if (name && count > 0)
        weights->layers[weights->layer_count++] = (fv_caffe_blobs){name, blobs, (int)count};
}

fv_status fv_caffe_weights_open(fv_caffe_weights *weights, const uint8_t *bytes, size_t size,
                                fv_error *err)
{
    ProtobufCMessage *message = NULL;
    FV_TRY(fv_protobuf_unpack(&caffe__net__descriptor, bytes, size, &message, err));
    const Caffe__Net *net = weights->file = (Caffe__Net *)message;
    if (net->n_layers + net->n_old_layers == 0)
        return fv_fail(err, FV_ERR_FORMAT, "the file is not a .caffemodel: it holds no layers");
    if (!(weights->layers = calloc(net->n_layers + net->n_old_layers, sizeof *weights->layers)))
        return fv_out_of_memory(err);

    for (size_t i = 0; i < net->n_layers; i++)
        add_layer(weights, net->layers[i]->name, net->layers[i]->blobs, net->layers[i]->n_blobs);
    for (size_t i = 0; i < net->n_old_layers; i++) {
        const Caffe__OldLayer *layer = net->old_layers[i];
        if (layer->has_oldest_form)
            return fv_fail(err, FV_ERR_UNSUPPORTED,
                           "it has Caffe's V0 layers; convert it with upgrade_net_proto_binary");
        add_layer(weights, layer->name, layer->blobs, layer->n_blobs);
    }
    qsort(weights->layers, weights->layer_count, sizeof *weights->layers, by_layer);
    return FV_OK;
}

void fv_caffe_weights_close(fv_caffe_weights *weights)
{
    if (weights->file)
        caffe__net__free_unpacked(weights->file, NULL);
    free(weights->layers);
}

const fv_caffe_blobs *fv_caffe_find_blobs(const fv_caffe_weights *weights, const char *layer)
{
    if (!weights->layers)
        return NULL;
    return bsearch(&(fv_caffe_blobs){layer}, weights->layers, weights->layer_count,
                   sizeof *weights->layers, by_layer);
}

fv_shape fv_caffe_blob_shape(const Caffe__Blob *blob)
{
    fv_shape shape = {0};
    if (blob->has_num || blob->has_channels || blob->has_height || blob->has_width) {
        shape = FV_SHAPE(blob->num, blob->channels, blob->height, blob->width);
    } else if (blob->shape) {
        if (blob->shape->n_dims > FV_MAX_RANK)
            return (fv_shape){-1};
        for (size_t i = 0; i < blob->shape->n_dims; i++)
            shape.dims[shape.rank++] = blob->shape->dims[i];
    }
    return fv_shape_check(&shape, NULL) == FV_OK ? shape : (fv_shape){-1};
}

static fv_shape without_ones(const fv_shape *shape)
{
    fv_shape kept = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            kept.dims[kept.rank++] = shape->dims[axis];
    return kept;
}

bool fv_caffe_shapes_fit(const fv_shape *a, const fv_shape *b)
{
    const fv_shape left = without_ones(a);
    const fv_shape right = without_ones(b);
    return a->rank >= 0 && fv_shape_equal(&left, &right);
}

typedef struct numbers {
    const void *data;
    fv_dtype dtype;
    size_t count;
} numbers;

static numbers numbers_of(const Caffe__Blob *blob)
{
    static const fv_dtype raw_types[] = {FV_F64, FV_F32, FV_F16};
    if (blob->n_doubles)
        return (numbers){blob->doubles, FV_F64, blob->n_doubles};
    if (blob->n_floats || blob->raw_type < 0 || blob->raw_type >= (int)FV_COUNT(raw_types))
        return (numbers){blob->floats, FV_F32, blob->n_floats};
    const fv_dtype dtype = raw_types[blob->raw_type];
    return (numbers){blob->raw.data, dtype, blob->raw.len / fv_dtype_size(dtype)};
}

fv_value *fv_caffe_read_blob(fv_graph *graph, const Caffe__Blob *blob, const fv_shape *shape)
{
    const numbers stored = numbers_of(blob);
    if (stored.count != (size_t)fv_shape_count(shape))
        return fv_graph_fail(graph, FV_ERR_FORMAT, "%s: a blob of %s holds %zu real numbers",
                             graph->layer, fv_shape_text(shape), stored.count);
    if (stored.dtype == FV_F32)
        return fv_graph_constant(graph, FV_F32, shape, stored.data);

    fv_value *value = fv_graph_constant(graph, FV_F32, shape, NULL);
    for (int64_t i = 0; value && i < (int64_t)stored.count; i++)
        ((float *)value->data)[i] = (float)fv_load_real(stored.data, stored.dtype, i);
    return value;
}

fv_value *fv_caffe_random_blob(fv_graph *graph, fv_caffe_weights *weights, const fv_shape *shape)
{
    const bool is_vector = shape->rank < 2;
    const float bound = sqrtf(3 / (float)fv_max(1, fv_shape_span(shape, 1, shape->rank)));
    fv_value *value = fv_graph_constant(graph, FV_F32, shape, NULL);
    const int64_t count = value ? fv_shape_count(shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        weights->random_state = weights->random_state * 1664525 + 1013904223;
        const float unit = (float)(weights->random_state >> 8) / (1 << 24);
        ((float *)value->data)[i] = is_vector ? 0.5F + unit / 2 : (2 * unit - 1) * bound;
    }
    return value;
}
