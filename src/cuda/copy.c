/* Tactics for Copy and Cast. */
#include "cuda/copy.h"

#include "cuda/kernels/copy.h"
#include "cuda/loop.h"
#include "ops/elementwise.h"

/* Whether both sides are float16 or float32, which the faster kernels need. */
static bool is_real_copy(const fv_node *node)
{
    return fv_cuda_is_real(node->inputs[0]) && fv_cuda_is_real(node->outputs[0]);
}

/* Whether whole runs can move. A cast to bytes truncates, and so has its own kernel. */
static bool moves_runs(const fv_node *node)
{
    return is_real_copy(node) ||
           (node->inputs[0]->dtype == FV_U8 && node->outputs[0]->dtype == FV_U8);
}

static double copy_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const bool has_runs = moves_runs(node);
    fv_loop loop = fv_loop_over(node);
    if (!fv_is_addressable(node->inputs[0]) || !fv_is_addressable(node->outputs[0]) ||
        (!has_runs && fv_loop_run_of(step) > 1) || !fv_loop_plan(&loop, fv_loop_run_of(step)))
        return FV_UNFIT;
    return fv_loop_seconds(&loop, step, has_runs ? 0 : 20, 1);
}

fv_status fv_cuda_copy_input(const fv_step *step, fv_stream *stream, void *const *buffers,
                             fv_error *err)
{
    fv_node copy = *step->nodes[0];
    copy.input_count = 1;
    fv_loop loop = fv_loop_over(&copy);
    if (!moves_runs(&copy) || !fv_loop_plan(&loop, fv_loop_run_of(step)))
        fv_loop_plan(&loop, 1);
    const fv_copy_params params = {
        .out = fv_loop_operand(&loop, 0, step, buffers),
        .in = fv_loop_operand(&loop, 1, step, buffers),
        .out_type = loop.views[0].dtype,
        .in_type = loop.views[1].dtype,
        .walk = loop.walk,
    };
    const char *kernel = moves_runs(step->nodes[0]) ? "copy" : "cast";
    return fv_loop_launch(&loop, stream, (fv_cuda_launch){FV_KERNEL("copy", kernel, params)}, err);
}

/* Makes `loop` one over tiles. False unless the two sides are contiguous along different axes. */
static bool plan_transpose(const fv_node *node, fv_loop *loop, fv_transpose_params *params)
{
    *loop = fv_loop_over(node);
    fv_views_coalesce(&loop->shape, loop->views, 2);
    const fv_view *out = &loop->views[0], *in = &loop->views[1];
    const int column = loop->shape.rank - 1;
    int row = 0;
    while (row < column && in->strides[row] != 1)
        row++;
    if (!is_real_copy(node) || row == column || out->strides[column] != 1)
        return false;

    *params = (fv_transpose_params){
        .out = {.step = (int)out->strides[row], .is_half = out->dtype == FV_F16},
        .in = {.step = (int)in->strides[column], .is_half = in->dtype == FV_F16},
        .rows = (int)loop->shape.dims[row],
        .columns = (int)loop->shape.dims[column],
    };
    fv_loop_group(loop, row, FV_TRANSPOSE_TILE);
    fv_loop_group(loop, column, FV_TRANSPOSE_TILE);
    fv_loop_add_coordinate(loop, row);
    fv_loop_add_coordinate(loop, column);
    fv_loop_plan(loop, 1);
    params->tiles = loop->walk;
    return true;
}

static double transpose_cost(const fv_step *step)
{
    fv_loop loop;
    fv_transpose_params params;
    if (!plan_transpose(step->nodes[0], &loop, &params))
        return FV_UNFIT;
    const double slots = (double)loop.walk.count * FV_TRANSPOSE_TILE * FV_TRANSPOSE_TILE;
    return fv_cuda_seconds(step, fv_step_bytes(step), 20 * slots, 2);
}

static fv_status transpose_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                               fv_error *err)
{
    fv_loop loop;
    fv_transpose_params params;
    plan_transpose(step->nodes[0], &loop, &params);
    params.out.data = fv_step_address(step, buffers, loop.values[0]);
    params.in.data = fv_step_address(step, buffers, loop.values[1]);
    const fv_cuda_launch launch = {FV_KERNEL("copy", "transpose", params),
                                   .grid = {(unsigned)loop.walk.count},
                                   .threads = FV_TRANSPOSE_THREADS};
    return fv_cuda_run(stream, &launch, err);
}

static const fv_tactic rows[] = {
    {"copy", {&fv_op_copy}, .variants = 2, .cost = copy_cost, .run = fv_cuda_copy_input},
    {"cast", {&fv_op_cast}, .variants = 2, .cost = copy_cost, .run = fv_cuda_copy_input},
    {"transpose", {&fv_op_copy}, .cost = transpose_cost, .run = transpose_run},
};

FV_CUDA_FAMILY(copy, FV_CUDA_PLAIN, rows);
