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

/* What is reused from one section to the next, so that each costs in line with its own size. */
typedef struct former {
    fv_graph *graph;
    fv_copier copier; /* into the body in hand; it holds no copies between sections */
    fv_node **members;
    int member_count;
    fv_value **results;
} former;

static int count_possible_readers(const fv_value *value)
{
    int count = 0;
    FV_EACH_USE(use, value)
        count += may_keep_rows_apart(use->node);
    return count;
}

static int count_reads_of_members(const fv_copier *members, const fv_node *node)
{
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *input = node->inputs[i];
        count +=
            is_open(input) && members->copies[input->id] && members->copies[input->id]->producer;
    }
    return count;
}

/* All members have one output. The search ends with the last reader that might join them. */
static void copy_members(former *f, fv_node *first)
{
    fv_copier *copier = &f->copier;
    fv_graph *body = copier->to;
    int reads_left = 0;
    for (fv_node *node = first; node && (node == first || reads_left > 0); node = node->next) {
        if (node != first && may_keep_rows_apart(node))
            reads_left -= count_reads_of_members(copier, node);
        if (node != first && !joins_section(copier, node))
            continue;
        body->layer = node->name;
        body->layer_type = node->type;
        fv_value **operands = fv_copy_operands(copier, node);
        f->members[f->member_count++] = node;
        fv_set_copy(copier, node->outputs[0],
                    operands ? fv_node_result(fv_copy_node(copier, node, operands)) : NULL);
        reads_left += count_possible_readers(node->outputs[0]);
    }
    body->layer = body->layer_type = NULL;
}

static void forget_copies(former *f)
{
    for (int m = 0; m < f->member_count; m++) {
        const fv_node *node = f->members[m];
        f->copier.copies[node->outputs[0]->id] = NULL;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                f->copier.copies[node->inputs[i]->id] = NULL;
    }
}

/* NULL on failure. */
static fv_node *form_section(former *f, fv_node *first)
{
    fv_graph *graph = f->graph, *body = f->copier.to;
    fv_value *inputs[3];
    const int input_count = open_section(graph, &f->copier, first, inputs);
    copy_members(f, first);

    int output_count = 0;
    for (int i = 0; i < f->member_count; i++) {
        fv_value *result = f->members[i]->outputs[0];
        if (!is_read_outside(&f->copier, result))
            continue;
        fv_graph_add_output(body, &(fv_port){.name = "rows", .shape.rank = -1},
                            fv_copy_of(&f->copier, result));
        f->results[output_count++] = result;
    }
    forget_copies(f);
    if (graph->error.status != FV_OK || fv_graph_status(body, &graph->error) != FV_OK)
        return NULL;
    fv_node *section = fv_graph_add_node(graph, &fv_op_section, &(fv_section_attrs){body}, inputs,
                                         input_count, output_count);
    for (int i = 0; section && i < output_count; i++) {
        section->outputs[i]->name = f->results[i]->name;
        fv_graph_replace_uses(graph, f->results[i], section->outputs[i]);
    }
    while (f->member_count > 0)
        fv_graph_remove_node(graph, f->members[--f->member_count]);
    return section;
}

static void form_sections(former *f)
{
    fv_graph *graph = f->graph;
    for (fv_node *node = graph->first; node; node = node ? node->next : NULL) {
        if (!starts_section(node))
            continue;
        graph->cursor = node;
        graph->layer = node->name;
        graph->layer_type = node->type;
        f->copier.to = fv_graph_create();
        node = f->copier.to ? form_section(f, node) : fv_graph_out_of_memory(graph);
        fv_graph_release(f->copier.to);
    }
}

void fv_form_sections(fv_graph *graph)
{
    /* A member may leave two new values behind: an output of its Section, and a transposed map. */
    const size_t nodes = (size_t)graph->node_count, values = (size_t)graph->value_count + 2 * nodes;
    former f = {graph, {.from = graph}};
    f.copier.copies = FV_ARENA_NEW(&f.copier.scratch, fv_value *, values);
    f.members = FV_ARENA_NEW(&f.copier.scratch, fv_node *, nodes);
    f.results = FV_ARENA_NEW(&f.copier.scratch, fv_value *, nodes);
    if (f.copier.copies && f.members && f.results)
        form_sections(&f);
    else
        fv_graph_out_of_memory(graph);
    fv_arena_free(&f.copier.scratch);
    graph->cursor = NULL;
    graph->layer = graph->layer_type = NULL;
    fv_graph_prune(graph);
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
