/* Tactics for GridSample, RoiAlign and DeformColumns. */
#include "cuda/kernels/blend.h"
#include "backend/blending.h"
#include "cuda/loop.h"

_Static_assert((int)FV_BLEND_TRACKS <= (int)FV_WALK_TRACKS, "a walk has room for every track");

static bool make_plan(const fv_step *step, fv_blending *blending, fv_loop *loop)
{
    const fv_node *node = step->nodes[0];
    if (!fv_blending_of(node, blending))
        return false;
    *loop = (fv_loop){.shape = blending->shape};
    for (int track = 0; track < FV_BLEND_TRACKS; track++) {
        const fv_value *value = track < FV_BLEND_ROW ? blending->values[track] : NULL;
        const bool is_index = node->op == &fv_op_roi_align && track == FV_BLEND_EXTRAS;
        if (value && (is_index ? fv_dtype_is_float(value->dtype) : !fv_cuda_is_real(value)))
            return false;
        /* As coordinates, the places keep runs off every axis along which they change. */
        fv_loop_add_view(loop, track <= FV_BLEND_IN ? value : NULL, &blending->views[track]);
    }
    const int run = fv_loop_run_of(step);
    return (run == 1 || blending->rule.taps < 4) && fv_loop_plan(loop, run);
}

static double blend_cost(const fv_step *step)
{
    fv_blending blending;
    fv_loop loop;
    if (!make_plan(step, &blending, &loop))
        return FV_UNFIT;
    const fv_blend_rule *rule = &blending.rule;
    const double side = rule->images == 0 ? 1 : rule->region.samples ? rule->region.samples : 2;
    const double samples = side * side, taps = samples * rule->taps * rule->taps;
    /* Apart from their neighbours in memory, channels each cost a sector of their own. */
    const bool is_planar = blending.shape.dims[blending.channels] > 1 &&
                           blending.views[FV_BLEND_IN].strides[blending.channels] != 1;
    const double each = taps * (loop.operands[1].is_wide ? 4 : is_planar ? 30 : 8);
    return fv_loop_seconds(&loop, step, each + 100 * samples / loop.run, 1 + samples);
}

static fv_status blend_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                           fv_error *err)
{
    fv_blending blending;
    fv_loop loop;
    make_plan(step, &blending, &loop);
    const fv_blend_params params = {
        .out = fv_loop_operand(&loop, FV_BLEND_OUT, step, buffers),
        .in = fv_loop_operand(&loop, FV_BLEND_IN, step, buffers),
        .places = fv_cuda_typed(step, buffers, blending.values[FV_BLEND_PLACES]),
        .extras = fv_cuda_typed(step, buffers, blending.values[FV_BLEND_EXTRAS]),
        .rule = blending.rule,
        .alarm = fv_cuda_alarm(stream, step->nodes[0]),
        .walk = loop.walk,
    };
    const char *kernel = blending.rule.taps == 4 ? "grid_cubic" : step->tactic->params;
    return fv_loop_launch(&loop, stream, (fv_cuda_launch){FV_KERNEL("blend", kernel, params)}, err);
}

#define BLENDS .variants = 2, .cost = blend_cost, .run = blend_run

static const fv_tactic rows[] = {
    {"grid-sample", {&fv_op_grid_sample}, "grid_sample", BLENDS},
    {"roi-align", {&fv_op_roi_align}, "roi_align", BLENDS},
    {"deform-columns", {&fv_op_deform_columns}, "deform_columns", BLENDS},
};

FV_CUDA_FAMILY(blend, FV_CUDA_PLAIN, rows);
