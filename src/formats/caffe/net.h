#ifndef FV_FORMATS_CAFFE_NET_H
#define FV_FORMATS_CAFFE_NET_H

#include "formats/caffe/prototxt.h"
#include "formats/caffe/weights.h"

/*
 * Fills the empty `graph` with the network that a prototxt describes for deployment. `mean_file`
 * may be NULL. Errors are recorded in the graph.
 */
void fv_caffe_import_net(fv_graph *graph, fv_field *prototxt, fv_caffe_weights *weights,
                         const char *mean_file, fv_arena *scratch);

#endif
