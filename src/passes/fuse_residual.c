/* conv(x) + r -> conv(x) with r as its residual. */
#include "passes/epilogue.h"

/* A Slice cannot be undone, and undoing a shuffle of more axes would take a copy of r. */
static bool can_undo_views(const fv_trail *trail)
{
    for (int i = 0; i < trail->view_count; i++) {
        const fv_node *view = trail->views[i];
        if (view->op == &fv_op_slice ||
            (view->op == &fv_op_transpose && view->outputs[0]->shape.rank > 5))
            return false;
    }
    return true;
}

static fv_value *undo_view(fv_graph *graph, const fv_node *view, fv_value *value)
{
    if (view->op == &fv_op_reshape)
        return fv_emit_reshape(graph, value, view->inputs[0]->shape);
    return fv_emit_transpose(graph, value, fv_inverse_perm(fv_transpose_perm(view)));
}

static bool find_host(const fv_node *add, int side, fv_trail *trail)
{
    const fv_value *residual = add->inputs[1 - side];
    return fv_find_trail(add, side, trail) && can_undo_views(trail) &&
           !fv_node_input(trail->conv, FV_CONV_RESIDUAL) && !fv_value_is_constant(residual) &&
           fv_shape_equal(&residual->shape, &trail->end->shape);
}

/* A shortcut shares its input with the main path. Left alone, it can run beside that path. */
static bool is_shortcut(const fv_node *conv)
{
    return !fv_value_sole_reader(conv->inputs[FV_CONV_INPUT]);
}

static bool fuse_residual(fv_graph *graph, fv_node *add)
{
    if (!fv_is_binary(add, FV_ADD))
        return false;
    fv_trail trails[2];
    const bool found[] = {find_host(add, 0, &trails[0]), find_host(add, 1, &trails[1])};
    if (!found[0] && !found[1])
        return false;
    const int side = !found[0] || (found[1] && is_shortcut(trails[0].conv));
    const fv_trail *trail = &trails[side];

    fv_value *residual = add->inputs[1 - side];
    for (int i = 0; i < trail->view_count; i++)
        residual = undo_view(graph, trail->views[i], residual);
    fv_node_set_input(graph, trail->conv, FV_CONV_RESIDUAL, residual);
    trail->attrs->residual_last = trail->attrs->activation.kind != FV_IDENTITY;

    /* The residual may be made after the Conv. Only the Add reads the trail, so it can wait. */
    fv_graph_move_node(graph, trail->conv, add);
    for (int i = trail->view_count - 1; i >= 0; i--)
        fv_graph_move_node(graph, trail->views[i], add);
    return fv_trail_absorb(graph, trail, add);
}

const fv_rule fv_rule_fuse_residual = {&fv_op_binary, fuse_residual};
