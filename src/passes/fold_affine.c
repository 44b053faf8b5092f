/* conv(x) scale + shift, by channel -> conv(x) with other weights and bias. */
#include <math.h>

#include "graph/size.h"
#include "passes/epilogue.h"

static bool is_finite(const fv_value *vector)
{
    for (int64_t i = 0; vector && i < vector->shape.dims[0]; i++)
        if (!isfinite(((const float *)vector->data)[i]))
            return false;
    return vector != NULL;
}

/* Most of a model's bytes pass through here, which is too many for Mul's reference. */
static fv_value *scale_filters(fv_graph *graph, const fv_value *weights, const float *scales)
{
    fv_value room = {.dtype = FV_F32, .shape = weights->shape};
    if (!fv_graph_tally_computed(graph, &room.shape, FV_F32) ||
        fv_value_allocate(&room, &graph->error) != FV_OK)
        return NULL;
    const float *from = weights->data;
    float *to = room.data;
    const int64_t size = fv_shape_span(&room.shape, 1, room.shape.rank);
    for (int64_t filter = 0; filter < room.shape.dims[0]; filter++) {
        const float scale = scales[filter];
        for (int64_t i = 0; i < size; i++)
            *to++ = *from++ * scale;
    }
    fv_value *scaled = fv_graph_shared_constant(graph, FV_F32, &room.shape, room.blob, room.data);
    fv_blob_release(room.blob);
    return scaled;
}

/* A residual would have to be scaled too. An infinite scale would turn zero weights into NaN. */
static bool scale_conv(fv_graph *graph, fv_node *conv, fv_value *scales)
{
    const fv_value *weights = conv->inputs[FV_CONV_WEIGHTS];
    fv_value *bias = fv_node_input(conv, FV_CONV_BIAS);
    if (!is_finite(scales) || !fv_value_is_constant(weights) ||
        fv_node_input(conv, FV_CONV_RESIDUAL))
        return false;
    fv_node_set_input(graph, conv, FV_CONV_WEIGHTS, scale_filters(graph, weights, scales->data));
    if (bias)
        fv_node_set_input(graph, conv, FV_CONV_BIAS, fv_emit_binary(graph, FV_MUL, bias, scales));
    return true;
}

static bool shift_conv(fv_graph *graph, fv_node *conv, fv_value *shifts)
{
    fv_value *bias = fv_node_input(conv, FV_CONV_BIAS);
    if (shifts)
        fv_node_set_input(graph, conv, FV_CONV_BIAS,
                          bias ? fv_emit_binary(graph, FV_ADD, bias, shifts) : shifts);
    return shifts != NULL;
}

/* The Conv must end in its sum, and have a bias that can be worked out now. */
static bool find_linear_trail(const fv_node *node, int input, fv_trail *trail)
{
    if (!fv_find_trail(node, input, trail) || trail->attrs->activation.kind != FV_IDENTITY)
        return false;
    const fv_value *bias = fv_node_input(trail->conv, FV_CONV_BIAS);
    return !bias || fv_value_is_constant(bias);
}

static fv_value *for_all_channels(fv_graph *graph, const fv_trail *trail, double number)
{
    return fv_trail_per_channel(graph, trail, fv_graph_scalar(graph, (float)number));
}

static bool fold_numbers(fv_graph *graph, fv_node *node, const fv_affine *affine)
{
    fv_trail trail;
    return find_linear_trail(node, affine->x != node->inputs[0], &trail) &&
           (affine->scale == 1 ||
            scale_conv(graph, trail.conv, for_all_channels(graph, &trail, affine->scale))) &&
           shift_conv(graph, trail.conv, for_all_channels(graph, &trail, affine->shift)) &&
           fv_trail_absorb(graph, &trail, node);
}

static bool fold_vector(fv_graph *graph, fv_node *node, int side)
{
    const fv_binary_kind kind = ((const fv_binary_attrs *)node->attrs)->kind;
    const bool adds = kind == FV_ADD || (kind == FV_SUB && side == 0);
    const bool scales = kind == FV_MUL || (kind == FV_DIV && side == 0);
    fv_trail trail;
    if ((!adds && !scales) || !find_linear_trail(node, side, &trail))
        return false;

    fv_value *vector = fv_trail_per_channel(graph, &trail, node->inputs[1 - side]);
    if (vector && kind == FV_SUB)
        vector = fv_emit_unary(graph, (fv_unary){FV_AFFINE, -1}, vector);
    if (vector && kind == FV_DIV)
        vector = fv_emit_unary(graph, (fv_unary){FV_RECIPROCAL}, vector);
    return (adds ? shift_conv : scale_conv)(graph, trail.conv, vector) &&
           fv_trail_absorb(graph, &trail, node);
}

static bool fold_affine(fv_graph *graph, fv_node *node)
{
    fv_affine affine;
    if (fv_node_as_affine(node, &affine))
        return fold_numbers(graph, node, &affine);
    return node->op == &fv_op_binary &&
           (fold_vector(graph, node, 0) || fold_vector(graph, node, 1));
}

const fv_rule fv_rule_fold_affine = {NULL, fold_affine};
