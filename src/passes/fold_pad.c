/* conv(pad(x) with zeros) -> conv(x) with more padding, also across a Transpose. */
#include "ops/conv.h"
#include "ops/movement.h"
#include "passes/rule.h"
#include "passes/window.h"

static bool fold_pad(fv_graph *graph, fv_node *conv)
{
    const fv_node *transpose = fv_made_by(conv->inputs[0], &fv_op_transpose);
    const fv_node *pad = fv_made_by((transpose ? transpose : conv)->inputs[0], &fv_op_pad);
    if (!pad)
        return false;
    const fv_value *fill = fv_node_input(pad, FV_PAD_VALUE);
    if ((fill && !fv_value_is_constant(fill)) || fv_shape_count(&pad->inputs[0]->shape) == 0)
        return false;
    const fv_pad_geometry amounts = fv_pad_geometry_of(pad);
    if (amounts.mode != FV_PAD_CONSTANT || amounts.value != 0)
        return false;

    const int rank = conv->inputs[0]->shape.rank;
    const fv_ints perm = transpose ? fv_transpose_perm(transpose) : FV_INTS(0, 1, 2, 3, 4);
    fv_window_attrs window = fv_window_to_attrs(fv_conv_window(conv), rank - 2);
    for (int axis = 0; axis < rank; axis++) {
        const int64_t before = amounts.before[perm.at[axis]];
        const int64_t after = amounts.after[perm.at[axis]];
        /* A Conv pads only its spatial axes, and cannot crop. */
        if (before < 0 || after < 0 || (axis < 2 && before + after > 0))
            return false;
        if (axis >= 2) {
            window.pads.at[axis - 2] += before;
            window.pads.at[rank - 2 + axis - 2] += after;
        }
    }

    fv_conv_attrs attrs = *(const fv_conv_attrs *)conv->attrs;
    attrs.window = window;
    fv_value *x = transpose ? fv_emit_transpose(graph, pad->inputs[0], perm) : pad->inputs[0];
    graph->layer = fv_join_names(graph, pad->name, conv->name);
    return fv_replace(graph, conv,
                      FV_MAKE(graph, &fv_op_conv, &attrs, x, conv->inputs[FV_CONV_WEIGHTS],
                              fv_node_input(conv, FV_CONV_BIAS)));
}

const fv_rule fv_rule_fold_pad = {&fv_op_conv, fold_pad};
