/* The mean image of a .binaryproto. */
#ifndef FV_FORMATS_CAFFE_MEAN_H
#define FV_FORMATS_CAFFE_MEAN_H

#include "graph/graph.h"

/*
 * What to subtract from an input of this shape: the middle of the mean image at `path`, or each
 * channel's average if the image is smaller than the input.
 */
fv_value *fv_caffe_read_mean(fv_graph *graph, const char *path, const fv_shape *input);

#endif
