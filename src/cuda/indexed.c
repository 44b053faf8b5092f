/* Tactics for gathers and scatters by computed indices. */
#include "cuda/kernels/indexed.h"
#include "backend/indexing.h"
#include "cuda/copy.h"
#include "cuda/loop.h"

static fv_loop loop_of(const fv_indexing *indexing)
{
    fv_loop loop = {.shape = indexing->shape};
    for (int track = 0; track < FV_INDEXING_TRACKS; track++)
        fv_loop_add_view(&loop, indexing->values[track], &indexing->views[track]);
    fv_loop_plan(&loop, 1);
    return loop;
}

static double indexed_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    for (int i = 0; i < node->input_count; i++)
        if (!fv_is_addressable(node->inputs[i]))
            return FV_UNFIT;
    const fv_indexing indexing = fv_indexing_of(node);
    const fv_dtype stored = indexing.views[FV_INDEXED].dtype;
    const bool has_atomics = stored == FV_F32 || stored == FV_I32 || stored == FV_I64;
    if (!fv_is_addressable(node->outputs[0]) ||
        (indexing.reduction != FV_SCATTER_REPLACE && !has_atomics))
        return FV_UNFIT;
    const fv_loop loop = loop_of(&indexing);
    return fv_loop_seconds(&loop, step, 20 + 20 * indexing.depth, 1 + indexing.depth) +
           (indexing.scatters ? fv_cuda_seconds(step, fv_step_bytes(step), 0, 1) : 0);
}

static fv_status indexed_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                             fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_indexing indexing = fv_indexing_of(node);
    const fv_loop loop = loop_of(&indexing);
    fv_indexed_params params = {
        .picked = fv_cuda_typed(step, buffers, indexing.values[FV_PICKED]),
        .indexed = fv_cuda_typed(step, buffers, indexing.values[FV_INDEXED]),
        .indices = fv_cuda_typed(step, buffers, indexing.values[FV_INDICES]),
        .depth = indexing.depth,
        .index_step = (int)indexing.index_step,
        .fold = fv_scatter_fold(indexing.reduction),
        .alarm = fv_cuda_alarm(stream, node),
        .walk = loop.walk,
    };
    for (int i = 0; i < indexing.depth; i++) {
        params.sizes[i] = (int)indexing.sizes[i];
        params.strides[i] = (int)indexing.strides[i];
    }
    if (indexing.scatters)
        FV_TRY(fv_cuda_copy_input(step, stream, buffers, err));
    const char *kernel = !indexing.scatters                         ? "gather"
                         : indexing.reduction == FV_SCATTER_REPLACE ? "scatter"
                                                                    : "scatter_fold";
    return fv_loop_launch(&loop, stream, (fv_cuda_launch){FV_KERNEL("indexed", kernel, params)},
                          err);
}

#define INDEXED .cost = indexed_cost, .run = indexed_run

static const fv_tactic rows[] = {
    {"gather-computed", {&fv_op_gather}, INDEXED},
    {"gather-elements", {&fv_op_gather_elements}, INDEXED},
    {"gather-nd", {&fv_op_gather_nd}, INDEXED},
    {"scatter-elements", {&fv_op_scatter_elements}, INDEXED},
    {"scatter-nd", {&fv_op_scatter_nd}, INDEXED},
};

FV_CUDA_FAMILY(indexed, FV_CUDA_PLAIN, rows);
