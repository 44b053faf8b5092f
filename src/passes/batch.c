/*
 * Widening a graph that is specialised for one row to a batch of rows.
 *
 * A value that depends on the row keeps the rows one after another: [d0, ...] becomes
 * [batch d0, ...]. Most nodes treat the slices of axis 0 alike and apart, and are copied as they
 * are. The rest get the batch as an axis of its own, [batch, d0, ...], or are refused.
 */
#include <string.h>

#include "base/arith.h"
#include "ops/conv_transpose.h"
#include "ops/detect.h"
#include "ops/einsum.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/quantise.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/sample.h"
#include "ops/select.h"
#include "passes/copy.h"
#include "passes/emit.h"

/* One node of the graph for a row, and the copies of its inputs. */
typedef struct widening {
    fv_copier *copier;
    fv_graph *graph;
    int64_t batch;
    const fv_node *node;
    const fv_shape *shape; /* of the node's output */
    fv_value **inputs;
    const fv_node *twin; /* the node's plain copy, if that is what widens it */
} widening;

/* The output in either form, or NULL if the node would mix rows. */
typedef fv_value *widen_fn(widening *w);

static bool is_batched(const widening *w, int input)
{
    const fv_value *row = fv_node_input(w->node, input);
    return row && !fv_shape_equal(&row->shape, &w->inputs[input]->shape);
}

static bool only_first_is_batched(const widening *w)
{
    for (int i = 1; i < w->node->input_count; i++)
        if (is_batched(w, i))
            return false;
    return true;
}

static fv_shape stacked(const widening *w, fv_shape row)
{
    row.dims[0] *= w->batch;
    return row;
}

/* [batch, 1..., row...] of rank `rank` + 1. */
static fv_shape with_batch_axis(const widening *w, const fv_shape *row, int rank)
{
    fv_shape shape = {rank + 1, {w->batch}};
    for (int axis = 0, lacking = rank - row->rank; axis < rank; axis++)
        shape.dims[axis + 1] = axis < lacking ? 1 : row->dims[axis - lacking];
    return shape;
}

static fv_value *unstacked(const widening *w, int input, int rank)
{
    const fv_shape shape = with_batch_axis(w, &w->node->inputs[input]->shape, rank);
    return fv_emit_reshape(w->graph, w->inputs[input], shape);
}

/* An input as [batch, row...]. A shared one, such as a class token, is repeated for each row. */
static fv_value *for_each_row(const widening *w, int input)
{
    const fv_shape *row = &w->node->inputs[input]->shape;
    return is_batched(w, input)
               ? unstacked(w, input, row->rank)
               : fv_emit_expand(w->graph, w->inputs[input], with_batch_axis(w, row, row->rank));
}

static void stack_inputs(widening *w)
{
    for (int i = 0; i < w->node->input_count; i++)
        if (w->node->inputs[i] && !is_batched(w, i))
            w->inputs[i] = fv_emit_reshape(w->graph, for_each_row(w, i),
                                           stacked(w, w->node->inputs[i]->shape));
}

static fv_value *same_node(widening *w)
{
    w->twin = fv_copy_node(w->copier, w->node, w->inputs);
    return fv_node_result(w->twin);
}

static fv_value *same_node_if(widening *w, bool spares_axis_0)
{
    return spares_axis_0 && only_first_is_batched(w) ? same_node(w) : NULL;
}

static bool is_past_axis_0(const widening *w, int64_t axis)
{
    return fv_axis(axis, w->node->inputs[0]->shape.rank) > 0;
}

static fv_value *widen_per_image(widening *w)
{
    return same_node_if(w, true);
}

/* Every input has a part for each image. */
static fv_value *widen_all_per_image(widening *w)
{
    for (int i = 1; i < w->node->input_count; i++)
        if (w->node->inputs[i] &&
            w->node->inputs[i]->shape.dims[0] != w->node->inputs[0]->shape.dims[0])
            return NULL;
    stack_inputs(w);
    return same_node(w);
}

static fv_value *widen_reshape(widening *w)
{
    return fv_emit_reshape(w->graph, w->inputs[0], stacked(w, *w->shape));
}

static bool broadcasts_when_stacked(const widening *w)
{
    for (int i = 0; i < w->node->input_count; i++) {
        if (!w->node->inputs[i])
            continue;
        const fv_shape *row = &w->node->inputs[i]->shape;
        const bool has_axis_0 = row->rank == w->shape->rank;
        if (is_batched(w, i) ? !has_axis_0 || row->dims[0] != w->shape->dims[0]
                             : has_axis_0 && row->dims[0] != 1)
            return false;
    }
    return true;
}

static fv_value *broadcast_unstacked(widening *w)
{
    for (int i = 0; i < w->node->input_count; i++)
        if (is_batched(w, i))
            w->inputs[i] = unstacked(w, i, w->shape->rank);
    return same_node(w);
}

static fv_value *widen_broadcast(widening *w)
{
    return broadcasts_when_stacked(w) ? same_node(w) : broadcast_unstacked(w);
}

/* Also Attention: the last two axes are matrices, and the others broadcast. */
static fv_value *widen_matmul(widening *w)
{
    if (w->node->inputs[0]->shape.rank < 2 || w->node->inputs[1]->shape.rank < 2)
        return NULL;
    if (w->shape->rank > 2)
        return widen_broadcast(w);
    return w->node->op == &fv_op_matmul && !is_batched(w, 1) ? same_node(w)
                                                             : broadcast_unstacked(w);
}

/* The batch gets a letter that the equation does not use. */
static fv_value *widen_einsum(widening *w)
{
    const char *term = ((const fv_einsum_attrs *)w->node->attrs)->equation;
    char letter[] = "A";
    while (*letter < 'Z' && strchr(term, *letter))
        ++*letter;
    if (strchr(term, *letter) || !strstr(term, "->"))
        return NULL;

    const char *equation = "";
    for (int i = 0; equation && i < w->node->input_count; i++) {
        const int length = (int)strcspn(term, ",>") + 1;
        equation = fv_arena_printf(&w->copier->scratch, "%s%s%.*s", equation,
                                   is_batched(w, i) ? letter : "", length, term);
        term += length;
        if (is_batched(w, i))
            w->inputs[i] = for_each_row(w, i);
    }
    if (!equation ||
        !(equation = fv_arena_printf(&w->copier->scratch, "%s%s%s", equation, letter, term)))
        return fv_graph_out_of_memory(w->graph);
    return fv_node_result(fv_graph_add_node(w->graph, &fv_op_einsum, &(fv_einsum_attrs){equation},
                                            w->inputs, w->node->input_count, 1));
}

static fv_value *widen_transpose(widening *w)
{
    const fv_ints perm = fv_transpose_perm(w->node);
    if (perm.at[0] == 0)
        return same_node(w);
    fv_ints shifted = {perm.count + 1};
    for (int axis = 0; axis < perm.count; axis++)
        shifted.at[axis + 1] = perm.at[axis] + 1;
    return fv_emit_transpose(w->graph, unstacked(w, 0, perm.count), shifted);
}

static fv_value *widen_slice(widening *w)
{
    const int rank = w->shape->rank;
    const fv_slice_geometry slice = fv_slice_geometry_of(w->node);
    if (w->shape->dims[0] == w->node->inputs[0]->shape.dims[0] && slice.step[0] == 1) {
        const fv_shape shape = stacked(w, *w->shape);
        return fv_emit_slice(w->graph, w->inputs[0], &slice, &shape);
    }
    fv_slice_geometry shifted = {.step = {1}};
    for (int axis = 0; axis < rank; axis++) {
        shifted.start[axis + 1] = slice.start[axis];
        shifted.step[axis + 1] = slice.step[axis];
    }
    const fv_shape shape = with_batch_axis(w, w->shape, rank);
    return fv_emit_slice(w->graph, unstacked(w, 0, rank), &shifted, &shape);
}

static fv_value *widen_expand(widening *w)
{
    const int rank = w->shape->rank;
    return fv_emit_expand(w->graph, unstacked(w, 0, rank), with_batch_axis(w, w->shape, rank));
}

static fv_value *widen_gather(widening *w)
{
    const fv_axis_attrs *attrs = w->node->attrs;
    if (is_past_axis_0(w, attrs->axis) || !is_batched(w, 0))
        return same_node_if(w, true);
    fv_value *data = for_each_row(w, 0);
    if (!is_batched(w, 1))
        return FV_EMIT(w->graph, &fv_op_gather, &(fv_axis_attrs){1}, data, w->inputs[1]);
    const int64_t count = fv_shape_count(&w->node->inputs[1]->shape);
    fv_value *places = fv_emit_reshape(w->graph, w->inputs[1], FV_SHAPE(w->batch, count, 1));
    return FV_EMIT(w->graph, &fv_op_gather_nd, &(fv_gather_nd_attrs){1}, data, places);
}

static fv_value *widen_gather_elements(widening *w)
{
    const int axis = fv_axis(((const fv_axis_attrs *)w->node->attrs)->axis, w->shape->rank);
    fv_value *data = for_each_row(w, 0);
    return FV_EMIT(w->graph, w->node->op, &(fv_axis_attrs){axis + 1}, data, for_each_row(w, 1));
}

static fv_value *widen_gather_nd(widening *w)
{
    const fv_gather_nd_attrs attrs = {((const fv_gather_nd_attrs *)w->node->attrs)->batch_dims + 1};
    fv_value *data = for_each_row(w, 0);
    return FV_EMIT(w->graph, w->node->op, &attrs, data, for_each_row(w, 1));
}

/* An assignment to a slice. With the batch as the last axis, its indices serve every row. */
static fv_value *widen_scatter_nd(widening *w)
{
    if (is_batched(w, 1))
        return NULL;
    const int rank = w->shape->rank;
    fv_value *data = fv_emit_move_axis(w->graph, for_each_row(w, 0), 0, rank);
    fv_value *updates =
        fv_emit_move_axis(w->graph, for_each_row(w, 2), 0, w->node->inputs[2]->shape.rank);
    fv_value *result = FV_EMIT(w->graph, w->node->op, w->node->attrs, data, w->inputs[1], updates);
    return fv_emit_move_axis(w->graph, result, rank, 0);
}

static fv_value *widen_concat(widening *w)
{
    if (is_past_axis_0(w, ((const fv_axis_attrs *)w->node->attrs)->axis)) {
        stack_inputs(w);
        return same_node(w);
    }
    for (int i = 0; i < w->node->input_count; i++)
        w->inputs[i] = for_each_row(w, i);
    return fv_node_result(fv_graph_add_node(w->graph, &fv_op_concat, &(fv_axis_attrs){1}, w->inputs,
                                            w->node->input_count, 1));
}

static fv_value *widen_resize(widening *w)
{
    const fv_resize_attrs *attrs = w->node->attrs;
    const fv_value *sizes = fv_node_input(w->node, FV_RESIZE_SIZES);
    if (!fv_resize_axis_of(w->node, 0).is_identity)
        return NULL;
    if (!sizes || fv_shape_count(&sizes->shape) == 0)
        return same_node_if(w, true);

    const int count = (int)fv_shape_count(&sizes->shape);
    int64_t widened[FV_MAX_RANK];
    for (int i = 0; i < count; i++) {
        const bool is_axis_0 = !is_past_axis_0(w, attrs->axes.count ? attrs->axes.at[i] : i);
        widened[i] = fv_load_int(sizes->data, sizes->dtype, i) * (is_axis_0 ? w->batch : 1);
    }
    w->inputs[FV_RESIZE_SIZES] = fv_graph_ints(w->graph, widened, count);
    return same_node(w);
}

static fv_value *widen_pad(widening *w)
{
    const fv_pad_geometry pad = fv_pad_geometry_of(w->node);
    return same_node_if(w, pad.before[0] == 0 && pad.after[0] == 0);
}

static fv_value *widen_tile(widening *w)
{
    return same_node_if(w, w->shape->dims[0] == w->node->inputs[0]->shape.dims[0]);
}

static fv_value *widen_reduce(widening *w)
{
    return same_node_if(w, !(fv_reduce_axes(w->node) & 1));
}

static fv_value *widen_softmax(widening *w)
{
    return same_node_if(w, !(fv_softmax_axes(w->node) & 1));
}

static fv_value *widen_arg_max(widening *w)
{
    return same_node_if(w, is_past_axis_0(w, ((const fv_arg_max_attrs *)w->node->attrs)->axis));
}

static fv_value *widen_top_k(widening *w)
{
    return same_node_if(w, is_past_axis_0(w, ((const fv_top_k_attrs *)w->node->attrs)->axis));
}

static fv_value *widen_cumulate(widening *w)
{
    const fv_value *axis = w->node->inputs[1];
    return same_node_if(w, fv_value_is_constant(axis) &&
                               is_past_axis_0(w, fv_load_int(axis->data, axis->dtype, 0)));
}

static fv_value *widen_layer_norm(widening *w)
{
    return same_node_if(w, is_past_axis_0(w, ((const fv_layer_norm_attrs *)w->node->attrs)->axis));
}

static fv_value *widen_quantise(widening *w)
{
    const fv_quantise_attrs *attrs = w->node->attrs;
    const bool has_one_scale = fv_shape_count(&w->node->inputs[FV_QUANT_SCALE]->shape) == 1;
    return same_node_if(w, !attrs->block_size && (has_one_scale || is_past_axis_0(w, attrs->axis)));
}

static const struct {
    const fv_op_def *op;
    widen_fn *widen;
} wideners[] = {
    {&fv_op_arg_max, widen_arg_max},
    {&fv_op_attention, widen_matmul},
    {&fv_op_batch_norm, widen_per_image},
    {&fv_op_batched_nms, widen_all_per_image},
    {&fv_op_binary, widen_broadcast},
    {&fv_op_cast, widen_broadcast},
    {&fv_op_cast_like, widen_per_image},
    {&fv_op_concat, widen_concat},
    {&fv_op_conv, widen_per_image},
    {&fv_op_conv_transpose, widen_per_image},
    {&fv_op_cumulate, widen_cumulate},
    {&fv_op_depth_to_space, widen_per_image},
    {&fv_op_dequantize, widen_quantise},
    {&fv_op_efficient_nms, widen_all_per_image},
    {&fv_op_einsum, widen_einsum},
    {&fv_op_expand, widen_expand},
    {&fv_op_gather, widen_gather},
    {&fv_op_gather_elements, widen_gather_elements},
    {&fv_op_gather_nd, widen_gather_nd},
    {&fv_op_grid_sample, widen_all_per_image},
    {&fv_op_group_norm, widen_per_image},
    {&fv_op_layer_norm, widen_layer_norm},
    {&fv_op_lrn, widen_per_image},
    {&fv_op_matmul, widen_matmul},
    {&fv_op_pad, widen_pad},
    {&fv_op_pool, widen_per_image},
    {&fv_op_quantize, widen_quantise},
    {&fv_op_reduce, widen_reduce},
    {&fv_op_resize, widen_resize},
    {&fv_op_scatter_nd, widen_scatter_nd},
    {&fv_op_slice, widen_slice},
    {&fv_op_softmax, widen_softmax},
    {&fv_op_space_to_depth, widen_per_image},
    {&fv_op_split, widen_slice},
    {&fv_op_tile, widen_tile},
    {&fv_op_top_k, widen_top_k},
    {&fv_op_transpose, widen_transpose},
    {&fv_op_unary, widen_broadcast},
    {&fv_op_where, widen_broadcast},
};

/* Stacking must show in a value's shape, and there must be room for one more axis. */
static bool can_be_stacked(const fv_value *row)
{
    return row->shape.rank > 0 && row->shape.rank < FV_MAX_RANK && row->shape.dims[0] > 0;
}

static fv_value *widen(widening *w)
{
    if (!can_be_stacked(w->node->outputs[0]))
        return NULL;
    for (int i = 0; i < w->node->input_count; i++)
        if (w->node->inputs[i] && w->node->inputs[i]->shape.rank == FV_MAX_RANK)
            return NULL;
    if (fv_op_is_reshape(w->node->op))
        return widen_reshape(w);
    for (size_t i = 0; i < FV_COUNT(wideners); i++)
        if (wideners[i].op == w->node->op)
            return fv_emit_reshape(w->graph, wideners[i].widen(w), stacked(w, *w->shape));
    return NULL;
}

static void refuse(fv_graph *graph, int64_t batch, const char *name, const char *problem)
{
    fv_graph_fail(graph, FV_ERR_UNSUPPORTED,
                  "the model was exported for a batch of 1 and cannot run a batch of %lld: %s %s; "
                  "export it with a dynamic batch",
                  (long long)batch, name, problem);
}

static void widen_node(fv_copier *copier, const fv_node *node, int64_t batch)
{
    widening w = {copier, copier->to, batch, node, &node->outputs[0]->shape};
    w.graph->layer = node->name;
    w.graph->layer_type = node->type;
    if (!(w.inputs = fv_copy_operands(copier, node)))
        return;

    const bool is_shared = !is_batched(&w, 0) && only_first_is_batched(&w);
    fv_value *result = is_shared ? same_node(&w) : widen(&w);
    if (!result)
        refuse(w.graph, batch, node->name, "is not known to keep the rows apart");
    fv_set_copy(copier, node->outputs[0], result);
    for (int i = 1; w.twin && i < node->output_count; i++)
        fv_set_copy(copier, node->outputs[i], w.twin->outputs[i]);
}

void fv_copy_for_batch(fv_copier *copier, const fv_shape *shapes, int64_t batch)
{
    const fv_graph *row = copier->from;
    fv_copy_inputs(copier, shapes);
    for (int i = 0; i < row->input_count; i++)
        if (shapes[i].rank == FV_MAX_RANK)
            refuse(copier->to, batch, row->inputs[i].port.name, "has too many axes");
    FV_EACH_NODE(node, row)
        widen_node(copier, node, batch);

    for (int i = 0; i < row->output_count; i++) {
        const fv_value *output = row->outputs[i].value;
        const fv_value *copy = fv_copy_of(copier, output);
        if (copy && !fv_shape_equal(&copy->shape, &output->shape) && output->shape.dims[0] != 1)
            refuse(copier->to, batch, row->outputs[i].port.name, "is an output with no batch axis");
    }
    fv_copy_outputs(copier);
}
