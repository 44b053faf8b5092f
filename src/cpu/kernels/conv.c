/* The tactics that run one convolution with one algorithm. */
#include "cpu/kernels/conv_layer.h"

static double plan(fv_layer *layer, const fv_step *step)
{
    if (!fv_layer_describe(layer, step, step->nodes[0]))
        return FV_UNFIT;
    return fv_layer_plan(layer, step->tactic->params);
}

static double cost(const fv_step *step)
{
    fv_layer layer;
    return fv_layers_cost(step, plan(&layer, step));
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    fv_layer *layer = step->state = FV_ARENA_NEW(&step->arena, fv_layer, 1);
    if (!layer)
        return fv_out_of_memory(err);
    plan(layer, step);
    step->workspace_size = layer->shared_size + (size_t)layer->threads * layer->scratch_size;
    return fv_layer_prepare(layer, step, err);
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const fv_layer *layer = step->state;
    const fv_layer_job job = {layer, fv_layer_operands(layer, step, buffers),
                              fv_step_workspace(step, buffers)};
    layer->algorithm->run(&job, stream);
    return FV_OK;
}

#define ROW(row_name, algorithm)                                                                   \
    {                                                                                              \
        .name = (row_name), .ops = {&fv_op_conv}, .params = &(algorithm), .packs_constants = true, \
        .cost = cost, .prepare = prepare, .run = run                                               \
    }

static const fv_tactic rows[] = {
    ROW("conv-direct", fv_direct),
    ROW("conv-narrow", fv_narrow),
    ROW("conv-stem", fv_stem),
    ROW("conv-depthwise", fv_depthwise),
    ROW("conv-winograd4", fv_winograd[FV_TILE_4]),
    ROW("conv-winograd6", fv_winograd[FV_TILE_6]),
    ROW("conv-winograd8", fv_winograd[FV_TILE_8]),
    ROW("conv-winograd4-live", fv_live_winograd[FV_TILE_4]),
    ROW("conv-winograd6-live", fv_live_winograd[FV_TILE_6]),
    ROW("conv-winograd8-live", fv_live_winograd[FV_TILE_8]),
};

FV_CPU_FAMILY(conv, rows);
