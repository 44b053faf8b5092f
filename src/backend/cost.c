#include "backend/tactic.h"

double fv_step_cost(const fv_step *step)
{
    for (int i = 0; i < FV_MAX_FUSED; i++)
        if (step->tactic->ops[i] != (i < step->node_count ? step->nodes[i]->op : NULL))
            return FV_UNFIT;
    return step->tactic->cost(step);
}

double fv_step_flops(const fv_step *step)
{
    double flops = 0;
    for (int i = 0; i < step->node_count; i++)
        if (step->nodes[i]->op->flops)
            flops += step->nodes[i]->op->flops(step->nodes[i]);
    return flops;
}

static double bytes_of(const fv_step *step, const fv_value *value)
{
    const bool is_weights = fv_value_is_constant(value) && value->dtype == FV_F32;
    return (double)fv_shape_bytes(&value->shape, is_weights ? step->arithmetic : value->view.dtype);
}

double fv_step_bytes(const fv_step *step)
{
    double bytes = 0;
    for (int n = 0; n < step->node_count; n++)
        for (int i = n > 0; i < step->nodes[n]->input_count; i++)
            if (step->nodes[n]->inputs[i])
                bytes += bytes_of(step, step->nodes[n]->inputs[i]);
    const fv_node *last = fv_step_last(step);
    for (int i = 0; i < last->output_count; i++)
        bytes += bytes_of(step, last->outputs[i]);
    return bytes;
}
