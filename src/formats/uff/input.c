#include "formats/uff/input.h"

/* The declared shape with a batch of 1 if that is open, or else as much as the graph implies. */
static fv_shape default_shape(fv_uff_node *node, const fv_uff_usage *usage, fv_input_order order)
{
    fv_shape shape = fv_uff_shape(node);
    if (shape.rank == 0 && !usage->channels && !order)
        return (fv_shape){-1};
    if (shape.rank == 0) {
        shape.rank = 4;
        shape.dims[usage->is_nchw ? 1 : 3] = usage->channels;
    }
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 1)
            shape.dims[axis] = axis ? FV_FREE_DIM : 1;
    return shape;
}

/* The SSD graphs declare NCHW and go on as if it were NHWC, which TensorRT's parser made good. */
static bool is_nchw(const fv_shape *shape, const fv_uff_usage *usage)
{
    const bool first_fits = shape->dims[1] == usage->channels;
    const bool last_fits = shape->dims[3] == usage->channels;
    return usage->channels > 0 && first_fits != last_fits ? first_fits : usage->is_nchw;
}

fv_value *fv_uff_import_input(fv_uff_node *node, const fv_uff_usage *usage, fv_input_order order)
{
    fv_port port = {node->proto->id, fv_uff_dtype(node), default_shape(node, usage, order)};
    bool given_as_nchw = usage->is_nchw;
    if (port.shape.rank == 4) {
        const bool declared_as_nchw = is_nchw(&port.shape, usage);
        const int64_t *d = port.shape.dims;
        given_as_nchw = order ? order == FV_INPUT_ORDER_NCHW : declared_as_nchw;
        if (given_as_nchw != declared_as_nchw)
            port.shape =
                given_as_nchw ? FV_SHAPE(d[0], d[3], d[1], d[2]) : FV_SHAPE(d[0], d[2], d[3], d[1]);
    }

    fv_graph *graph = node->graph;
    fv_value *x = fv_graph_add_input(graph, &port);
    if (x)
        graph->inputs[graph->input_count - 1].is_resizable = !usage->has_fixed_batch;
    if (given_as_nchw == usage->is_nchw)
        return x;
    return fv_add_transpose(graph, x, given_as_nchw ? FV_UFF_TO_NHWC : FV_UFF_FROM_NHWC);
}
