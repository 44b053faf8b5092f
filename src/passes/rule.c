#include "passes/rule.h"

#include <math.h>
#include <string.h>

/*
 * Rules count readers, so dead ones must go at once. They wait their turn at the end of the node
 * list, as a chain may be too long for recursion.
 */
static void discard(fv_graph *graph, fv_node *node)
{
    fv_graph_move_node(graph, node, NULL);
    for (int waiting = 1; waiting > 0; waiting--) {
        fv_node *dead = graph->last;
        for (int i = 0; i < dead->input_count; i++) {
            fv_node *producer = dead->inputs[i] ? dead->inputs[i]->producer : NULL;
            fv_node_set_input(graph, dead, i, NULL);
            if (producer && fv_node_is_dead(producer)) {
                fv_graph_move_node(graph, producer, dead);
                waiting++;
            }
        }
        fv_graph_remove_node(graph, dead);
    }
}

bool fv_replace_all(fv_graph *graph, fv_node *node, fv_value *const *values)
{
    if (graph->error.status != FV_OK)
        return true;
    for (int i = 0; i < node->output_count; i++) {
        if (!values[i]->name) {
            values[i]->name = node->outputs[i]->name;
            values[i]->levels = node->outputs[i]->levels;
        }
        fv_graph_replace_uses(graph, node->outputs[i], values[i]);
    }
    discard(graph, node);
    return true;
}

bool fv_replace(fv_graph *graph, fv_node *node, fv_value *value)
{
    return fv_replace_all(graph, node, &value);
}

const char *fv_join_names(fv_graph *graph, const char *first, const char *second)
{
    /* Without a bound, the names of a long chain would take quadratic room. */
    enum {
        LONGEST = 400
    };
    const size_t length = strlen(first);
    const size_t added = strlen(second);
    const bool is_repeat = length >= added && strcmp(first + length - added, second) == 0 &&
                           (length == added || first[length - added - 1] == ' ');
    if (is_repeat || length + added > LONGEST)
        return first;
    const char *joined = fv_arena_printf(&graph->arena, "%s + %s", first, second);
    return joined ? joined : first;
}

bool fv_is_unary(const fv_node *node, fv_unary_kind kind)
{
    return node && node->op == &fv_op_unary && ((const fv_unary *)node->attrs)->kind == kind;
}

bool fv_is_binary(const fv_node *node, fv_binary_kind kind)
{
    return node && node->op == &fv_op_binary &&
           ((const fv_binary_attrs *)node->attrs)->kind == kind;
}

const fv_node *fv_reduce_behind(const fv_value *value, fv_reduce_kind kind)
{
    const fv_node *reduce = fv_made_by(value, &fv_op_reduce);
    const fv_reduce_attrs *attrs = reduce ? reduce->attrs : NULL;
    return attrs && attrs->kind == kind && attrs->keepdims ? reduce : NULL;
}

bool fv_scalar_operand(const fv_node *binary, int index, double *number)
{
    const fv_value *operand = binary->inputs[index];
    if (!fv_value_is_constant(operand) || fv_shape_count(&operand->shape) != 1 ||
        operand->shape.rank > binary->inputs[1 - index]->shape.rank)
        return false;
    *number = fv_load_real(operand->data, operand->dtype, 0);
    return true;
}

static bool binary_as_affine(const fv_node *node, fv_affine *affine)
{
    double number = 0;
    const bool number_is_last = fv_scalar_operand(node, 1, &number);
    if (!number_is_last && !fv_scalar_operand(node, 0, &number))
        return false;

    fv_value *x = node->inputs[number_is_last ? 0 : 1];
    switch (((const fv_binary_attrs *)node->attrs)->kind) {
    case FV_ADD:
        *affine = (fv_affine){x, 1, number};
        return true;
    case FV_SUB:
        *affine = number_is_last ? (fv_affine){x, 1, -number} : (fv_affine){x, -1, number};
        return true;
    case FV_MUL:
        *affine = (fv_affine){x, number, 0};
        return true;
    case FV_DIV:
        *affine = (fv_affine){x, 1 / number, 0};
        return number_is_last;
    default:
        return false;
    }
}

bool fv_node_as_affine(const fv_node *node, fv_affine *affine)
{
    if (!node || node->outputs[0]->dtype != FV_F32)
        return false;
    if (fv_is_unary(node, FV_AFFINE)) {
        const fv_unary *function = node->attrs;
        *affine = (fv_affine){node->inputs[0], function->alpha, function->beta};
    } else if (node->op != &fv_op_binary || !binary_as_affine(node, affine)) {
        return false;
    }
    return isfinite((float)affine->scale) && isfinite(affine->shift);
}

fv_affine fv_peel_affine(fv_value *value)
{
    /* No exporter spells a pattern with more, and a bound keeps matching linear. */
    enum {
        MOST_STEPS = 4
    };
    fv_affine whole = {value, 1, 0};
    fv_affine step;
    for (int i = 0; i < MOST_STEPS && fv_value_sole_reader(whole.x) &&
                    fv_node_as_affine(whole.x->producer, &step);
         i++)
        whole =
            (fv_affine){step.x, whole.scale * step.scale, whole.scale * step.shift + whole.shift};
    return whole;
}

bool fv_is_about(double number, double exact)
{
    return fabs(number - exact) <= 1e-5 * fabs(exact);
}
