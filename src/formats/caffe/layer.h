/*
 * What the importers of single layers work with.
 *
 * Caffe's layers depend on their inputs' ranks and channel counts, so the graph is built with the
 * shapes that the declared input gives, and forgets them at the end. The nodes themselves must
 * hold for any batch and any image size.
 */
#ifndef FV_FORMATS_CAFFE_LAYER_H
#define FV_FORMATS_CAFFE_LAYER_H

#include "formats/caffe/prototxt.h"
#include "formats/caffe/weights.h"
#include "ops/reduce.h"
#include "ops/shorthand.h"

typedef struct fv_caffe_layer {
    fv_graph *graph;
    const char *name;
    fv_block params; /* such as its convolution_param */
    fv_value *x;     /* the first bottom */
    fv_value **bottoms, **tops;
    int bottom_count, top_count;
    fv_caffe_weights *weights;
    const fv_caffe_blobs *blobs; /* NULL if the file has none under this name */
    int blobs_read;
    int64_t declared_batch; /* of the network; its inputs are given a batch of 1 */
} fv_caffe_layer;

/* Adds the layer's nodes and returns its first top, having set any others in `tops`. */
typedef fv_value *fv_caffe_import_fn(fv_caffe_layer *layer);

#define FV_CAFFE_ANY INT32_MAX

typedef struct fv_caffe_type {
    const char *name;
    const char *params; /* the key of its block of parameters, or NULL */
    fv_caffe_import_fn *import;
    int least_bottoms, most_bottoms, most_tops;
} fv_caffe_type;

/* Each ends with a zeroed row. */
extern const fv_caffe_type fv_caffe_window_types[];
extern const fv_caffe_type fv_caffe_elementwise_types[];
extern const fv_caffe_type fv_caffe_normalising_types[];
extern const fv_caffe_type fv_caffe_shaping_types[];
extern const fv_caffe_type fv_caffe_ssd_types[];

/* Whether `given` spells `name`; the old form has INNER_PRODUCT for InnerProduct. */
bool fv_caffe_is_type(const char *given, const char *name);

/* NULL if there is none. */
const fv_caffe_type *fv_caffe_find_type(const char *name);

/* For a layer just imported from `text`: an unread key that may change its result, or NULL. */
const char *fv_caffe_ignored_key(const fv_caffe_layer *layer, fv_block text);

/* Records an error that names the layer. Returns NULL. */
#define FV_CAFFE_FAIL(layer, status, format, ...) \
    fv_graph_fail((layer)->graph, status, "%s: " format, (layer)->name, __VA_ARGS__)

/* The layer's next blob, which must fit `shape` and is given that. */
fv_value *fv_caffe_next_blob(fv_caffe_layer *layer, fv_shape shape);

/* `axis` of the first bottom, counted from the front; 0 after recording an error. */
int fv_caffe_axis(const fv_caffe_layer *layer, int64_t axis);

/* The axis that the parameter "axis" names. */
static inline int fv_caffe_axis_param(const fv_caffe_layer *layer, int otherwise)
{
    return fv_caffe_axis(layer, fv_block_int(layer->params, "axis", otherwise));
}

/* Adds axes of size 1, to make `operand` broadcast from `axis` of the first bottom on. */
fv_value *fv_caffe_line_up(const fv_caffe_layer *layer, fv_value *operand, int axis);

/* Reduces `x`, which is shaped like the first bottom, over `axis` and all after it. */
fv_value *fv_caffe_reduce_from(const fv_caffe_layer *layer, fv_reduce_attrs attrs, fv_value *x,
                               int axis);

#endif
