#include "graph/size.h"

#include <inttypes.h>

#include "base/arith.h"
#include "base/limits.h"

bool fv_graph_tally(fv_graph *graph, int64_t nodes, int64_t bytes)
{
    fv_tally *tally = graph->tally;
    fv_error *err = &graph->error;
    if (tally && err->status == FV_OK &&
        fv_limit_check(&fv_limit_nodes, tally->nodes += nodes, err, "the model") == FV_OK)
        fv_limit_check(&fv_limit_model_bytes, tally->bytes += bytes, err, "the unpacked model");
    return err->status == FV_OK;
}

bool fv_graph_tally_computed(fv_graph *graph, const fv_shape *shape, fv_dtype dtype)
{
    graph->computed_bytes += (int64_t)fv_shape_bytes(shape, dtype);
    return graph->error.status == FV_OK &&
           fv_limit_check(&fv_limit_model_bytes, graph->computed_bytes, &graph->error,
                          "the size of the constants that the model computes, up to %s,",
                          graph->layer ? graph->layer : "its end") == FV_OK;
}

fv_status fv_tensor_size_check(const fv_shape *shape, fv_dtype dtype, fv_error *err)
{
    FV_TRY(fv_shape_check(shape, err));
    /* An empty tensor's other axes still size loops and scratch memory. */
    int64_t bytes = (int64_t)fv_dtype_size(dtype);
    for (int axis = 0; axis < shape->rank; axis++)
        bytes *= fv_max(shape->dims[axis], 1);
    if (bytes <= fv_limit_value(&fv_limit_tensor_bytes))
        return FV_OK;
    return fv_limit_check(&fv_limit_tensor_bytes, bytes, err, "a tensor that is %s %s",
                          fv_dtype_name(dtype), fv_shape_text(shape));
}

fv_status fv_rank_check(int64_t rank, const char *what, fv_error *err)
{
    if (rank <= FV_MAX_RANK)
        return FV_OK;
    return fv_fail(err, FV_ERR_LIMIT,
                   "%s has %" PRId64 " axes, past the limit of %d, which cannot be raised", what,
                   rank, FV_MAX_RANK);
}
