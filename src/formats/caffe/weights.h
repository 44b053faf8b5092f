/* The blobs of a .caffemodel. */
#ifndef FV_FORMATS_CAFFE_WEIGHTS_H
#define FV_FORMATS_CAFFE_WEIGHTS_H

#include "graph/graph.h"
#include "schemas/caffe.pb-c.h"

/* Those of one layer. */
typedef struct fv_caffe_blobs {
    const char *layer;
    Caffe__Blob **at;
    int count;
} fv_caffe_blobs;

/* When zeroed, it stands for random weights. */
typedef struct fv_caffe_weights {
    Caffe__Net *file;
    fv_caffe_blobs *layers; /* those that have blobs, by name */
    size_t layer_count;
    uint32_t random_state;
} fv_caffe_weights;

/* Close it even on failure. */
fv_status fv_caffe_weights_open(fv_caffe_weights *weights, const uint8_t *bytes, size_t size,
                                fv_error *err);
void fv_caffe_weights_close(fv_caffe_weights *weights);

/* NULL if the layer has none. */
const fv_caffe_blobs *fv_caffe_find_blobs(const fv_caffe_weights *weights, const char *layer);

/* The rank is -1 if the blob's shape is none that a tensor can have. */
fv_shape fv_caffe_blob_shape(const Caffe__Blob *blob);

/* Whether the two are equal but for axes of size 1, with which old files pad their shapes. */
bool fv_caffe_shapes_fit(const fv_shape *a, const fv_shape *b);

/* A float32 constant of this shape. Errors name `graph->layer`. */
fv_value *fv_caffe_read_blob(fv_graph *graph, const Caffe__Blob *blob, const fv_shape *shape);

/* Filters that keep the activations' size about the same, or a vector of positive numbers. */
fv_value *fv_caffe_random_blob(fv_graph *graph, fv_caffe_weights *weights, const fv_shape *shape);

#endif
