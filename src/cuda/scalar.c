/* Tactics for Unary, Binary, Where and Cumulate. */
#include <stdlib.h>

#include "cuda/kernels/scalar.h"
#include "cuda/loop.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

enum {
    WARP_THREADS = 32,
    CUMULATE_THREADS = 128,
};

/* The kernels compute in float32 and int64. */
static bool is_computable(const fv_value *value)
{
    return value->dtype != FV_F64 && value->dtype != FV_U64 && fv_is_addressable(value);
}

static bool is_small_integer(float x)
{
    return x == floorf(x) && fabsf(x) <= 0x1p24f;
}

static bool takes_unary(const fv_node *node)
{
    const fv_unary *f = node->attrs;
    if (fv_dtype_is_float(node->inputs[0]->dtype))
        return f->kind > FV_LAST_MAP_UNARY;
    if (f->kind == FV_AFFINE)
        return is_small_integer(f->alpha) && is_small_integer(f->beta);
    return f->kind == FV_ABS || f->kind == FV_CLIP || f->kind == FV_SIGN ||
           f->kind >= FV_BITWISE_NOT;
}

static bool takes_binary(const fv_node *node)
{
    if (fv_dtype_is_float(node->inputs[0]->dtype))
        return ((const fv_binary_attrs *)node->attrs)->kind > FV_LAST_MAP_BINARY;
    return !fv_dtype_is_float(node->inputs[1]->dtype);
}

static double scalar_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const bool only_moves = node->op == &fv_op_where;
    if (!only_moves && !(node->op == &fv_op_unary ? takes_unary(node) : takes_binary(node)))
        return FV_UNFIT;
    fv_loop loop = fv_loop_over(node);
    for (int track = 0; track < loop.track_count; track++)
        if (!(only_moves ? fv_is_addressable : is_computable)(loop.values[track]))
            return FV_UNFIT;
    fv_loop_plan(&loop, 1);
    return fv_loop_seconds(&loop, step, 20, 1);
}

static fv_status scalar_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    const fv_node *node = step->nodes[0];
    fv_loop loop = fv_loop_over(node);
    fv_loop_plan(&loop, 1);
    fv_scalar_params params = {fv_cuda_typed(step, buffers, node->outputs[0]), .walk = loop.walk};
    for (int i = 0; i < node->input_count; i++)
        params.in[i] = fv_cuda_typed(step, buffers, node->inputs[i]);
    if (node->op == &fv_op_unary)
        params.unary = *(const fv_unary *)node->attrs;
    if (node->op == &fv_op_binary)
        params.binary = ((const fv_binary_attrs *)node->attrs)->kind;
    const fv_cuda_launch launch = {FV_KERNEL("scalar", step->tactic->name, params)};
    return fv_loop_launch(&loop, stream, launch, err);
}

static bool plan_cumulate(const fv_step *step, fv_cumulate_params *params)
{
    const fv_node *node = step->nodes[0];
    const fv_cumulate_attrs *attrs = node->attrs;
    const fv_value *const values[] = {node->outputs[0], node->inputs[0]};
    const int axis = fv_cumulate_axis(node);
    if (axis < 0 || !is_computable(values[0]) || !is_computable(values[1]))
        return false;

    const int length = (int)values[0]->shape.dims[axis];
    *params = (fv_cumulate_params){.length = length,
                                   .team = step->variant == 0 ? WARP_THREADS : 1,
                                   .product = attrs->product,
                                   .exclusive = attrs->exclusive};
    for (int track = 0; track < 2; track++) {
        const int stride = (int)fv_stored_view(values[track]).strides[axis];
        params->first[track] = attrs->reverse ? (length - 1) * stride : 0;
        params->steps[track] = attrs->reverse ? -stride : stride;
    }
    params->lines = fv_walk_over_lines(values, 2, axis);
    return (int64_t)params->lines.count * params->team <= INT32_MAX;
}

static double cumulate_cost(const fv_step *step)
{
    fv_cumulate_params params;
    if (!plan_cumulate(step, &params))
        return FV_UNFIT;
    const double turns = (double)fv_div_up(params.length, params.team);
    const bool is_coalesced = (abs(params.steps[1]) == 1) == (params.team > 1);
    return fv_cuda_seconds(step, fv_step_bytes(step) * (is_coalesced ? 1 : 4),
                           turns * params.lines.count * params.team * (params.team > 1 ? 80 : 40),
                           turns);
}

static fv_status cumulate_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                              fv_error *err)
{
    fv_cumulate_params params;
    plan_cumulate(step, &params);
    params.out = fv_cuda_typed(step, buffers, step->nodes[0]->outputs[0]);
    params.in = fv_cuda_typed(step, buffers, step->nodes[0]->inputs[0]);
    const int64_t blocks = fv_div_up((int64_t)params.lines.count * params.team, CUMULATE_THREADS);
    const fv_cuda_launch launch = {FV_KERNEL("scalar", "cumulate", params),
                                   .grid = {(unsigned)blocks}, .threads = CUMULATE_THREADS};
    return fv_cuda_run(stream, &launch, err);
}

static const fv_tactic rows[] = {
    {"unary", {&fv_op_unary}, .cost = scalar_cost, .run = scalar_run},
    {"binary", {&fv_op_binary}, .cost = scalar_cost, .run = scalar_run},
    {"where", {&fv_op_where}, .cost = scalar_cost, .run = scalar_run},
    {"cumulate", {&fv_op_cumulate}, .variants = 2, .cost = cumulate_cost, .run = cumulate_run},
};

FV_CUDA_FAMILY(scalar, FV_CUDA_PLAIN, rows);
