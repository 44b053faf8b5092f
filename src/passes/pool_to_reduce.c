/* A Pool whose one window is the whole map -> Reduce, whose kernels share out that window. */
#include "ops/pool.h"
#include "ops/reduce.h"
#include "passes/rule.h"

static bool covers(const fv_window_axis *axis)
{
    return axis->out == 1 && axis->size == axis->in && axis->dilation == 1 && axis->pad == 0;
}

static bool pool_to_reduce(fv_graph *graph, fv_node *pool)
{
    const fv_window window = fv_pool_window(pool);
    if (!covers(&window.z) || !covers(&window.y) || !covers(&window.x))
        return false;

    const bool is_max = ((const fv_pool_attrs *)pool->attrs)->kind == FV_POOL_MAX;
    /* Of integers, a Pool's mean is rounded, and a Reduce's truncated. */
    if (!is_max && !fv_dtype_is_float(pool->inputs[0]->dtype))
        return false;
    const fv_reduce_attrs attrs = {
        .kind = is_max ? FV_REDUCE_MAX : FV_REDUCE_MEAN,
        .keepdims = true,
        .default_axes = FV_AXES_SPATIAL,
    };
    return fv_replace(graph, pool, FV_MAKE(graph, &fv_op_reduce, &attrs, pool->inputs[0]));
}

const fv_rule fv_rule_pool_to_reduce = {&fv_op_pool, pool_to_reduce};
