/*
 * After a data-dependent shape, nodes run their references. The heads of a two-stage detector are
 * far too heavy for that, but they treat every row, or region, alike. So each such run of nodes
 * becomes a Section, which the engine can plan for a fixed number of rows.
 */
#include "passes/sections.h"

#include "ops/control.h"
#include "ops/conv_transpose.h"
#include "ops/matmul.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/sample.h"
#include "ops/support.h"
#include "passes/copy.h"
#include "passes/rule.h"

static bool is_product(const fv_node *node)
{
    return node->op == &fv_op_conv || node->op == &fv_op_conv_transpose ||
           node->op == &fv_op_matmul;
}

static bool has_constant_parameters(const fv_node *node)
{
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !fv_value_is_constant(node->inputs[i]))
            return false;
    return true;
}

static bool is_open(const fv_value *value)
{
    return value && !fv_value_has_shape(value);
}

static bool starts_section(const fv_node *node)
{
    fv_value *const *in = node->inputs;
    if (node->op == &fv_op_roi_align)
        return in[0]->shape.rank == 4 && in[0]->dtype == FV_F32 && !fv_value_is_constant(in[0]) &&
               is_open(in[1]) && is_open(in[2]);
    return is_product(node) && is_open(in[0]) && has_constant_parameters(node) &&
           in[1]->dtype == FV_F32;
}

static bool reduces_rows(const fv_node *reduce)
{
    const fv_value *axes = fv_node_input(reduce, 1);
    const int64_t count = axes ? fv_count(axes) : 0;
    for (int64_t i = 0; i < count; i++)
        if (fv_get_int(axes, i) == 0)
            return true;
    return count == 0 && ((const fv_reduce_attrs *)reduce->attrs)->default_axes == FV_AXES_ALL;
}

/* As far as can be told without ranks. One node that does not would spoil its whole section. */
static bool may_keep_rows_apart(const fv_node *node)
{
    const fv_op_def *op = node->op;
    if (op == &fv_op_binary || !has_constant_parameters(node))
        return op == &fv_op_binary;
    if (op == &fv_op_flatten)
        return ((const fv_axis_attrs *)node->attrs)->axis == 1;
    if (op == &fv_op_softmax)
        return ((const fv_softmax_attrs *)node->attrs)->axis != 0;
    if (op == &fv_op_reduce)
        return !reduces_rows(node);
    return is_product(node) || op == &fv_op_batch_norm || op == &fv_op_group_norm ||
           op == &fv_op_identity || op == &fv_op_pool || op == &fv_op_unary;
}

static bool joins_section(const fv_copier *members, const fv_node *node)
{
    bool reads_member = false;
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *input = node->inputs[i];
        if (!input || fv_value_is_constant(input))
            continue;
        if (!is_open(input) || !members->copies[input->id] || !members->copies[input->id]->producer)
            return false;
        reads_member = true;
    }
    return reads_member && may_keep_rows_apart(node);
}

static fv_value *add_port(fv_graph *body, fv_dtype dtype)
{
    return fv_graph_add_input(body, &(fv_port){.name = "rows", .dtype = dtype, .shape.rank = -1});
}

/* Fills `inputs` with the Section's, and returns their count. */
static int open_section(fv_graph *graph, fv_copier *members, const fv_node *first,
                        fv_value **inputs)
{
    fv_graph *body = members->to;
    if (first->op != &fv_op_roi_align) {
        members->copies[(inputs[0] = first->inputs[0])->id] = add_port(body, FV_F32);
        return 1;
    }
    /* An input is dense, and the kernels want the channels last. */
    inputs[0] = first->inputs[1];
    inputs[1] = first->inputs[2];
    inputs[2] = fv_emit_move_axis(graph, first->inputs[0], 1, 3);
    members->copies[first->inputs[1]->id] = add_port(body, FV_F32);
    members->copies[first->inputs[2]->id] = add_port(body, FV_I64);
    const fv_transpose_attrs back = {FV_INTS(0, 3, 1, 2)};
    members->copies[first->inputs[0]->id] =
        FV_EMIT(body, &fv_op_transpose, &back, add_port(body, FV_F32));
    return 3;
}

static bool is_read_outside(const fv_copier *members, const fv_value *value)
{
    FV_EACH_USE(use, value)
        if (!joins_section(members, use->node))
            return true;
    return value->is_graph_output;
}

/* All members have one output. They are left for pruning. */
static fv_node *form_section(fv_graph *graph, fv_copier *members, fv_node *first)
{
    fv_graph *body = members->to;
    const int old_count = graph->node_count;
    fv_value **results = FV_ARENA_NEW(&members->scratch, fv_value *, (size_t)old_count), *inputs[3];
    if (!results)
        return fv_graph_fail(graph, FV_ERR_MEMORY, "out of memory");
    const int input_count = open_section(graph, members, first, inputs);

    int member_count = 0;
    for (fv_node *node = first; node; node = node->next) {
        if (node != first && !joins_section(members, node))
            continue;
        body->layer = node->name;
        body->layer_type = node->type;
        fv_value **operands = fv_copy_operands(members, node);
        results[member_count++] = node->outputs[0];
        fv_set_copy(members, node->outputs[0],
                    operands ? fv_node_result(fv_copy_node(members, node, operands)) : NULL);
    }
    body->layer = body->layer_type = NULL;

    int output_count = 0;
    for (int i = 0; i < member_count; i++) {
        if (!is_read_outside(members, results[i]))
            continue;
        fv_graph_add_output(body, &(fv_port){.name = "rows", .shape.rank = -1},
                            fv_copy_of(members, results[i]));
        results[output_count++] = results[i];
    }
    if (fv_graph_status(body, &graph->error) != FV_OK)
        return NULL;
    fv_node *section = fv_graph_add_node(graph, &fv_op_section, &(fv_section_attrs){body}, inputs,
                                         input_count, output_count);
    for (int i = 0; section && i < output_count; i++) {
        section->outputs[i]->name = results[i]->name;
        fv_graph_replace_uses(graph, results[i], section->outputs[i]);
    }
    return section;
}

void fv_form_sections(fv_graph *graph)
{
    for (fv_node *node = graph->first; node && graph->error.status == FV_OK;
         node = node ? node->next : NULL) {
        if (!starts_section(node))
            continue;
        graph->cursor = node;
        graph->layer = node->name;
        graph->layer_type = node->type;
        fv_graph *body = fv_graph_create();
        fv_copier members = {0};
        node = body && fv_copier_begin(&members, graph, body)
                   ? form_section(graph, &members, node)
                   : fv_graph_fail(graph, FV_ERR_MEMORY, "out of memory");
        fv_arena_free(&members.scratch);
        fv_graph_release(body);
        graph->cursor = NULL;
        fv_graph_prune(graph);
    }
    graph->layer = graph->layer_type = NULL;
}

static bool keeps_rows_apart(const fv_node *node)
{
    const fv_op_def *op = node->op;
    const fv_shape *in = &node->inputs[0]->shape, *out = &node->outputs[0]->shape;
    if (op == &fv_op_binary) {
        for (int i = 0; i < 2; i++) {
            const fv_shape *operand = &node->inputs[i]->shape;
            const bool spans_rows = operand->rank == out->rank;
            if (fv_value_is_constant(node->inputs[i]) ? spans_rows && operand->dims[0] != 1
                                                      : !spans_rows)
                return false;
        }
        return true;
    }
    if (op == &fv_op_reduce || op == &fv_op_softmax)
        return !((op == &fv_op_reduce ? fv_reduce_axes(node) : fv_softmax_axes(node)) & 1);
    return op != &fv_op_matmul || (in->rank >= 2 && node->inputs[1]->shape.rank <= 2);
}

const fv_node *fv_section_mixes_rows(const fv_graph *body)
{
    FV_EACH_NODE(node, body)
        if (!keeps_rows_apart(node))
            return node;
    return NULL;
}
