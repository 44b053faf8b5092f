#include "cuda/kernels/map.h"
#include "cuda/loop.h"
#include "ops/elementwise.h"

static double map_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    fv_loop loop = fv_loop_over(node);
    if (!fv_loop_is_real_or_bytes(&loop) || !fv_loop_plan(&loop, fv_loop_run_of(step)))
        return FV_UNFIT;
    const int steps = ((const fv_map_program *)node->attrs)->step_count;
    return fv_loop_seconds(&loop, step, steps * (4 + 16.0 / loop.run), 1);
}

static fv_status map_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                         fv_error *err)
{
    const fv_node *node = step->nodes[0];
    fv_loop loop = fv_loop_over(node);
    fv_loop_plan(&loop, fv_loop_run_of(step));
    fv_map_params params = {
        .input_count = node->input_count,
        .out = fv_loop_operand(&loop, 0, step, buffers),
        .program = *(const fv_map_program *)node->attrs,
        .walk = loop.walk,
    };
    for (int i = 0; i < node->input_count; i++)
        params.inputs[i] = fv_loop_operand(&loop, 1 + i, step, buffers);
    const char *kernel = node->input_count <= FV_MAP_FEW_INPUTS ? "map_few" : "map_many";
    return fv_loop_launch(&loop, stream, (fv_cuda_launch){FV_KERNEL("map", kernel, params)}, err);
}

static const fv_tactic rows[] = {
    {"map", {&fv_op_map}, .variants = 2, .cost = map_cost, .run = map_run},
};

FV_CUDA_FAMILY(map, FV_CUDA_PLAIN, rows);
