/* Tactics for Softmax, LayerNorm and ArgMax. */
#include "ops/normalise.h"

#include <stdio.h>

#include "cuda/lines.h"
#include "ops/reduce.h"

static uint32_t line_axes(const fv_node *node)
{
    const int rank = node->inputs[0]->shape.rank;
    if (node->op == &fv_op_softmax)
        return fv_softmax_axes(node);
    if (node->op == &fv_op_arg_max)
        return 1u << fv_axis(((const fv_arg_max_attrs *)node->attrs)->axis, rank);
    return (1u << rank) - (1u << fv_axis(((const fv_layer_norm_attrs *)node->attrs)->axis, rank));
}

static bool make_plan(const fv_step *step, fv_lines_plan *plan)
{
    const fv_node *node = step->nodes[0];
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    const uint32_t mask = line_axes(node);
    fv_loop whole = {.shape = in->shape};
    fv_loop_add(&whole, in);
    if (node->op == &fv_op_arg_max) {
        const fv_view results = fv_lines_result_view(out, in->shape.rank, mask);
        fv_loop_add_view(&whole, out, &results);
        if (!fv_cuda_is_real(in) || !fv_is_addressable(out))
            return false;
    } else {
        fv_loop_add(&whole, out);
        /* The input keeps the place of an absent scale or bias. */
        for (int i = 1; i < node->input_count; i++)
            fv_loop_add(&whole, node->inputs[i] ? node->inputs[i] : in);
        if (!fv_loop_is_real(&whole))
            return false;
    }
    return fv_lines_plan_of(&whole, mask, 1, fv_loop_run_of(step), 1, step->device, plan);
}

static double lines_cost(const fv_step *step)
{
    fv_lines_plan plan;
    return make_plan(step, &plan) ? fv_lines_seconds(&plan, step, 3, 1) : FV_UNFIT;
}

static fv_lines bind(const fv_step *step, void *const *buffers, fv_lines_plan *plan)
{
    make_plan(step, plan);
    return fv_lines_of(plan, fv_step_address(step, buffers, step->nodes[0]->inputs[0]),
                       fv_step_address(step, buffers, step->nodes[0]->outputs[0]));
}

static fv_status launch_lines(const fv_lines_plan *plan, fv_stream *stream, fv_cuda_launch launch,
                              fv_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%s_x%d", launch.kernel, plan->along.run);
    launch.kernel = name;
    launch.grid[0] = plan->blocks;
    launch.threads = FV_LINES_THREADS;
    return fv_cuda_run(stream, &launch, err);
}

static fv_status softmax_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                             fv_error *err)
{
    const fv_softmax_attrs *attrs = step->nodes[0]->attrs;
    fv_lines_plan plan;
    const fv_softmax_params params = {attrs->log, bind(step, buffers, &plan)};
    const fv_cuda_launch launch = {FV_KERNEL("normalise", "softmax", params)};
    return launch_lines(&plan, stream, launch, err);
}

static fv_status layer_norm_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                                fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_layer_norm_attrs *attrs = node->attrs;
    fv_lines_plan plan;
    fv_layer_norm_params params = {
        .epsilon = attrs->epsilon, .rms = attrs->rms, .lines = bind(step, buffers, &plan)};
    params.share = 1 / (float)fv_shape_count(&plan.along.shape);
    for (int i = 1; i < node->input_count; i++) {
        fv_operand *operand = i == FV_NORM_SCALE ? &params.scale : &params.bias;
        *operand = plan.operands[1 + i];
        operand->data = fv_step_address(step, buffers, node->inputs[i]);
    }
    const fv_cuda_launch launch = {FV_KERNEL("normalise", "layer_norm", params)};
    return launch_lines(&plan, stream, launch, err);
}

static fv_status arg_max_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                             fv_error *err)
{
    const fv_arg_max_attrs *attrs = step->nodes[0]->attrs;
    fv_lines_plan plan;
    const fv_arg_max_params params = {attrs->smallest ? -1 : 1, attrs->select_last_index,
                                      bind(step, buffers, &plan)};
    const fv_cuda_launch launch = {FV_KERNEL("normalise", "arg_max", params)};
    return launch_lines(&plan, stream, launch, err);
}

static const fv_tactic rows[] = {
    {"softmax", {&fv_op_softmax}, .variants = 2, .cost = lines_cost, .run = softmax_run},
    {"layer-norm", {&fv_op_layer_norm}, .variants = 2, .cost = lines_cost, .run = layer_norm_run},
    {"arg-max", {&fv_op_arg_max}, .variants = 2, .cost = lines_cost, .run = arg_max_run},
};

FV_CUDA_FAMILY(normalise, FV_CUDA_PLAIN, rows);
