#include "ops/matmul.h"

#include "ops/loops.h"
#include "ops/reduce.h"

/* A stand-in for the batch of matrices in `value`: walking it counts matrices, not elements. */
static fv_value batch_of(const fv_value *value)
{
    fv_value batch = {.shape = value->shape};
    batch.shape.rank = (int)fv_max(batch.shape.rank - 2, 0);
    return batch;
}

/* Counted from 1, the innermost. */
static int64_t inner_size(const fv_value *value, int back)
{
    return value->shape.dims[value->shape.rank - back];
}

static fv_status broadcast_batches(const fv_node *node, int count, fv_shape *batch, fv_error *err)
{
    *batch = (fv_shape){0};
    for (int i = 0; i < count; i++) {
        const fv_value own = batch_of(node->inputs[i]);
        if (!fv_shape_broadcast(batch, &own.shape, batch))
            return fv_misfit(err, "the leading axes of %s and %s do not broadcast",
                             fv_shape_text(&node->inputs[0]->shape),
                             fv_shape_text(&node->inputs[i]->shape));
    }
    return FV_OK;
}

static fv_status resolve_matmul(const fv_node *node, fv_matmul_geometry *out, fv_error *err)
{
    const fv_value *a = node->inputs[0], *b = node->inputs[1];
    if (a->shape.rank == 0 || b->shape.rank == 0 ||
        inner_size(a, 1) != inner_size(b, b->shape.rank > 1 ? 2 : 1))
        return fv_misfit(err, "cannot multiply %s by %s", fv_shape_text(&a->shape),
                         fv_shape_text(&b->shape));
    out->m = a->shape.rank > 1 ? inner_size(a, 2) : 1;
    out->n = b->shape.rank > 1 ? inner_size(b, 1) : 1;
    out->k = inner_size(a, 1);
    return broadcast_batches(node, 2, &out->batch, err);
}

fv_matmul_geometry fv_matmul_geometry_of(const fv_node *matmul)
{
    fv_matmul_geometry geometry = {0};
    resolve_matmul(matmul, &geometry, NULL);
    return geometry;
}

static fv_status matmul_shape(const fv_node *node, fv_error *err)
{
    fv_matmul_geometry g;
    FV_TRY(resolve_matmul(node, &g, err));
    FV_TRY(fv_check_same_type(node, 0, 2, err));
    fv_shape out = g.batch;
    if (node->inputs[0]->shape.rank > 1)
        out.dims[out.rank++] = g.m;
    if (node->inputs[1]->shape.rank > 1)
        out.dims[out.rank++] = g.n;
    return fv_yield(node, node->inputs[0]->dtype, out);
}

/* sums += weight times `count` elements of `value`, from `first` on. */
static void add_scaled(double *sums, double weight, const fv_value *value, int64_t first,
                       int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += weight * fv_get(value, first + i);
}

/* Stores `count` sums from `first` on, and clears them. */
static void flush(double *sums, const fv_value *value, int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        fv_set(value, first + i, sums[i]);
        sums[i] = 0;
    }
}

static fv_status matmul_reference(const fv_node *node, fv_error *err)
{
    const fv_value *a = node->inputs[0], *b = node->inputs[1];
    const fv_matmul_geometry g = fv_matmul_geometry_of(node);
    double *sums = fv_new_reals(g.n);
    if (!sums)
        return fv_out_of_memory(err);

    fv_value a_batch = batch_of(a), b_batch = batch_of(b);
    fv_value *const batches[] = {&a_batch, &b_batch};
    FV_EACH_ELEMENT(walk, &g.batch, batches, 2) {
        for (int64_t row = 0; row < g.m; row++) {
            for (int64_t k = 0; k < g.k; k++)
                add_scaled(sums, fv_get(a, (walk.at[0] * g.m + row) * g.k + k), b,
                           (walk.at[1] * g.k + k) * g.n, g.n);
            flush(sums, node->outputs[0], (walk.element * g.m + row) * g.n, g.n);
        }
    }
    free(sums);
    return FV_OK;
}

static double matmul_flops(const fv_node *node)
{
    return 2.0 * (double)fv_count(node->outputs[0]) * (double)inner_size(node->inputs[0], 1);
}

const fv_op_def fv_op_matmul = {
    .name = "MatMul",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape = matmul_shape,
    .reference = matmul_reference,
    .flops = matmul_flops,
};

static fv_status resolve_attention(const fv_node *node, fv_attention_geometry *out, fv_error *err)
{
    const fv_value *q = node->inputs[FV_ATTENTION_QUERY], *k = node->inputs[FV_ATTENTION_KEY];
    const fv_value *v = node->inputs[FV_ATTENTION_VALUE];
    if (q->shape.rank < 2 || k->shape.rank < 2 || v->shape.rank < 2 ||
        inner_size(q, 1) != inner_size(k, 1) || inner_size(k, 2) != inner_size(v, 2))
        return fv_misfit(err, "queries %s, keys %s and values %s do not fit",
                         fv_shape_text(&q->shape), fv_shape_text(&k->shape),
                         fv_shape_text(&v->shape));
    out->queries = inner_size(q, 2);
    out->keys = inner_size(k, 2);
    out->depth = inner_size(q, 1);
    out->value_depth = inner_size(v, 1);
    return broadcast_batches(node, 3, &out->batch, err);
}

fv_attention_geometry fv_attention_geometry_of(const fv_node *attention)
{
    fv_attention_geometry geometry = {0};
    resolve_attention(attention, &geometry, NULL);
    return geometry;
}

static fv_shape with_matrix(fv_shape batch, int64_t rows, int64_t columns)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static fv_status attention_shape(const fv_node *node, fv_error *err)
{
    fv_attention_geometry g;
    FV_TRY(resolve_attention(node, &g, err));
    FV_TRY(fv_check_float(node->inputs[0], "each input", err));
    FV_TRY(fv_check_same_type(node, 0, node->input_count, err));
    const fv_shape scores = with_matrix(g.batch, g.queries, g.keys);
    FV_TRY(fv_check_broadcast(fv_node_input(node, FV_ATTENTION_BIAS), &scores, "the bias", err));
    return fv_yield(node, node->inputs[0]->dtype, with_matrix(g.batch, g.queries, g.value_depth));
}

/* One query's weights for all keys. `head` is where a walk over the batch stands. */
static void weigh_keys(const fv_node *node, const fv_attention_geometry *g, const fv_walk *head,
                       int64_t query, double *weights)
{
    const fv_attention_attrs *attrs = node->attrs;
    const fv_value *q = node->inputs[FV_ATTENTION_QUERY], *k = node->inputs[FV_ATTENTION_KEY];
    const fv_value *bias = fv_node_input(node, FV_ATTENTION_BIAS);
    const fv_shape scores = with_matrix(g->batch, g->queries, g->keys);
    fv_view bias_view = {0};
    if (bias) {
        const fv_view dense = fv_dense_view(bias);
        bias_view = fv_view_broadcast(&dense, &bias->shape, &scores);
    }
    const int64_t *bias_steps = bias_view.strides + g->batch.rank;
    const int64_t bias_row =
        fv_view_locate(&bias_view, g->batch.rank, head->index) + query * bias_steps[0];
    const int64_t q_row = (head->at[FV_ATTENTION_QUERY] * g->queries + query) * g->depth;

    bool all_masked = true;
    for (int64_t key = 0; key < g->keys; key++) {
        const int64_t k_row = (head->at[FV_ATTENTION_KEY] * g->keys + key) * g->depth;
        double dot = 0;
        for (int64_t i = 0; i < g->depth; i++)
            dot += fv_get(q, q_row + i) * fv_get(k, k_row + i);
        weights[key] = attrs->scale * dot + fv_get_or(bias, bias_row + key * bias_steps[1], 0);
        all_masked &= weights[key] == -INFINITY;
    }
    const double total = fv_log_sum_exp(weights, g->keys);
    for (int64_t key = 0; key < g->keys; key++)
        weights[key] = all_masked ? 0 : exp(weights[key] - total);
}

static fv_status attention_reference(const fv_node *node, fv_error *err)
{
    const fv_attention_geometry g = fv_attention_geometry_of(node);
    double *weights = fv_new_reals(g.keys + g.value_depth);
    if (!weights)
        return fv_out_of_memory(err);
    double *sums = weights + g.keys;

    fv_value q = batch_of(node->inputs[0]), k = batch_of(node->inputs[1]);
    fv_value v = batch_of(node->inputs[2]);
    fv_value *const batches[] = {&q, &k, &v};
    FV_EACH_ELEMENT(head, &g.batch, batches, 3) {
        for (int64_t query = 0; query < g.queries; query++) {
            weigh_keys(node, &g, &head, query, weights);
            for (int64_t key = 0; key < g.keys; key++)
                add_scaled(sums, weights[key], node->inputs[FV_ATTENTION_VALUE],
                           (head.at[FV_ATTENTION_VALUE] * g.keys + key) * g.value_depth,
                           g.value_depth);
            flush(sums, node->outputs[0], (head.element * g.queries + query) * g.value_depth,
                  g.value_depth);
        }
    }
    free(weights);
    return FV_OK;
}

static double attention_flops(const fv_node *node)
{
    const fv_attention_geometry g = fv_attention_geometry_of(node);
    return 2.0 * (double)(fv_shape_count(&g.batch) * g.queries) * (double)g.keys *
           (double)(g.depth + g.value_depth);
}

const fv_op_def fv_op_attention = {
    .name = "Attention",
    .min_inputs = 3,
    .max_inputs = 4,
    FV_ATTRS(fv_attention_attrs, FV_FIELD(fv_attention_attrs, scale)),
    .defaults = &(const fv_attention_attrs){.scale = 1},
    .shape = attention_shape,
    .reference = attention_reference,
    .flops = attention_flops,
};
