/*
 * MatMul and Attention. Both operands change with every run, so packing is kept to the least: the
 * left one is read where it lies, with any strides, and only a narrow panel of the right is copied.
 */
#include <float.h>

#include "cpu/kernels/move.h"
#include "cpu/simd/maths.h"
#include "cpu/tiles.h"
#include "ops/matmul.h"

enum {
    TILE_ROWS = FV_REGISTERS >= 32 ? 8 : 6,
    VECTORS = 2,
    PANEL_WIDTH = VECTORS * FV_LANES,
    BLOCK_ROWS = 32 * TILE_ROWS, /* of a MatMul's item */
};

/* Rows of PANEL_WIDTH floats. */
static fv_matrix panel_at(float *data)
{
    return (fv_matrix){data, PANEL_WIDTH, 1};
}

/* Floats for a panel that multiply() writes, which is in whole tiles. */
static int64_t panel_size(int64_t rows)
{
    return fv_round_up(rows, TILE_ROWS) * PANEL_WIDTH;
}

static void pack_panel(float *panel, fv_matrix from, int64_t rows, int64_t columns)
{
    if (columns < PANEL_WIDTH)
        memset(panel, 0, (size_t)(rows * PANEL_WIDTH) * sizeof(float));
    fv_cpu_move(panel_at(panel), from, rows, columns);
}

/* The panel `out` = `left`, which is rows x depth, times the panel `right`. */
static void multiply(float *out, fv_matrix left, const float *right, int64_t rows, int64_t depth)
{
    for (int64_t row = 0; row < rows; row += TILE_ROWS) {
        const float *a[TILE_ROWS];
        fv_vec sums[TILE_ROWS][VECTORS];
        FV_UNROLL
        for (int r = 0; r < TILE_ROWS; r++) {
            a[r] = left.data + fv_min(row + r, rows - 1) * left.row_stride;
            sums[r][0] = sums[r][1] = fv_vzero();
        }
        const float *b = right;
        for (int64_t at = 0; b < right + depth * PANEL_WIDTH;
             at += left.column_stride, b += PANEL_WIDTH) {
            const fv_vec low = fv_vload(b), high = fv_vload(b + FV_LANES);
            FV_UNROLL
            for (int r = 0; r < TILE_ROWS; r++) {
                const fv_vec x = fv_vset(a[r][at]);
                sums[r][0] = fv_vfma(x, low, sums[r][0]);
                sums[r][1] = fv_vfma(x, high, sums[r][1]);
            }
        }
        FV_UNROLL
        for (int r = 0; r < TILE_ROWS; r++) {
            fv_vstore(out + (row + r) * PANEL_WIDTH, sums[r][0]);
            fv_vstore(out + (row + r) * PANEL_WIDTH + FV_LANES, sums[r][1]);
        }
    }
}

/* One matrix for each index of a batch. */
typedef struct stack {
    fv_matrix first;
    fv_view batch;
} stack;

/* `value` broadcasts to [batch..., rows, columns], once it has `shape`, which only adds ones. */
static stack stack_of(const fv_step *step, void *const *buffers, const fv_value *value,
                      fv_shape shape, const fv_shape *batch)
{
    fv_view view = value->view;
    fv_view_reshape(&value->view, &value->shape, &shape, &view);
    view = fv_view_broadcast(&view, &shape, &(fv_shape){.rank = batch->rank + 2});
    return (stack){{fv_step_address(step, buffers, value), view.strides[batch->rank],
                    view.strides[batch->rank + 1]},
                   view};
}

static fv_matrix matrix_at(const stack *all, const fv_shape *batch, int64_t index)
{
    fv_matrix m = all->first;
    m.data += fv_offset_of(batch, &all->batch, index);
    return m;
}

static fv_shape with_axes(fv_shape batch, int64_t rows, int64_t columns)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

/* `lanes` is the size of the side that is cut into panels. */
static double product_cost(const fv_step *step, const fv_shape *batch, int64_t lanes)
{
    const fv_node *node = step->nodes[0];
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] &&
            (node->inputs[i]->view.dtype != FV_F32 || fv_shape_count(&node->inputs[i]->shape) == 0))
            return FV_UNFIT;
    if (!fv_cpu_is_float(node) || batch->rank + 2 > FV_MAX_RANK)
        return FV_UNFIT;
    const double waste = (double)fv_round_up(lanes, PANEL_WIDTH) / (double)lanes;
    return fv_cpu_memory_cost(step, 1) +
           waste * fv_step_flops(step) / (0.8 * step->device->fp32_flops);
}

typedef struct matmul_job {
    fv_matmul_geometry size;
    stack left, right, out;
    int64_t panels, blocks;
    fv_cpu_scratch scratch;
} matmul_job;

static void matmul_items(const void *context, int64_t first, int64_t end, int worker)
{
    const matmul_job *job = context;
    const fv_matmul_geometry *size = &job->size;
    float *result = fv_cpu_own_scratch(job->scratch, worker),
          *panel = result + panel_size(BLOCK_ROWS);
    for (int64_t item = first; item < end; item++) {
        const int64_t column = item % job->panels * PANEL_WIDTH, block = item / job->panels;
        const int64_t row = block % job->blocks * BLOCK_ROWS, index = block / job->blocks;
        const int64_t rows = fv_min(BLOCK_ROWS, size->m - row),
                      columns = fv_min(PANEL_WIDTH, size->n - column);
        pack_panel(panel, fv_matrix_from(matrix_at(&job->right, &size->batch, index), 0, column),
                   size->k, columns);
        multiply(result, fv_matrix_from(matrix_at(&job->left, &size->batch, index), row, 0), panel,
                 rows, size->k);
        fv_cpu_move(fv_matrix_from(matrix_at(&job->out, &size->batch, index), row, column),
                    panel_at(result), rows, columns);
    }
}

enum {
    TRANSPOSED = 1
}; /* the variant that works out B^T A^T, and so has panels of rows */

static double matmul_cost(const fv_step *step)
{
    const fv_matmul_geometry size = fv_matmul_geometry_of(step->nodes[0]);
    return step->variant == TRANSPOSED ? 1.05 * product_cost(step, &size.batch, size.m)
                                       : product_cost(step, &size.batch, size.n);
}

static fv_status prepare_matmul(fv_step *step, fv_error *err)
{
    (void)err;
    fv_cpu_reserve_scratch(step, panel_size(BLOCK_ROWS) +
                                     panel_size(fv_matmul_geometry_of(step->nodes[0]).k));
    return FV_OK;
}

static stack transposed(stack s)
{
    return (stack){fv_matrix_transposed(s.first), s.batch};
}

static fv_status run_matmul(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const fv_value *a = node->inputs[0], *b = node->inputs[1];
    const fv_matmul_geometry size = fv_matmul_geometry_of(node);
    const stack left = stack_of(step, buffers, a, a->shape, &size.batch);
    const stack right = stack_of(step, buffers, b,
                                 b->shape.rank == 1 ? FV_SHAPE(size.k, 1) : b->shape, &size.batch);
    const stack out = stack_of(step, buffers, node->outputs[0],
                               with_axes(size.batch, size.m, size.n), &size.batch);

    matmul_job job = {size, left, right, out};
    if (step->variant == TRANSPOSED)
        job = (matmul_job){{size.batch, size.n, size.m, size.k},
                           transposed(right),
                           transposed(left),
                           transposed(out)};
    job.panels = fv_div_up(job.size.n, PANEL_WIDTH);
    job.blocks = fv_div_up(job.size.m, BLOCK_ROWS);
    job.scratch = fv_cpu_scratch_of(step, buffers);
    fv_cpu_parallel_ranges(stream, matmul_items, &job,
                           fv_shape_count(&size.batch) * job.blocks * job.panels,
                           fv_min(job.size.m, BLOCK_ROWS) * size.k);
    return FV_OK;
}

/*
 * Attention works on transposes, with a query in each lane: scores = K Q^T, and result = V^T
 * scores. So the softmax never crosses lanes, and its output is already the second product's panel.
 */
typedef struct attention_job {
    fv_attention_geometry size;
    stack queries, keys, values, bias, out;
    float scale;
    int64_t panels;
    fv_cpu_scratch scratch;
} attention_job;

/* Turns one vector's column of scores into weights, and returns what normalises them. */
static fv_vec weigh(float *scores, const float *bias, int64_t keys, float scale)
{
    fv_vec largest = fv_vset(-FLT_MAX), sum = fv_vzero();
    for (int64_t at = 0; at < keys * PANEL_WIDTH; at += PANEL_WIDTH) {
        const fv_vec x =
            fv_vfma(fv_vload(scores + at), fv_vset(scale), bias ? fv_vload(bias + at) : fv_vzero());
        fv_vstore(scores + at, x);
        largest = fv_vmax(largest, x);
    }
    for (int64_t at = 0; at < keys * PANEL_WIDTH; at += PANEL_WIDTH) {
        const fv_vec weight = fv_vexp(fv_vload(scores + at) - largest);
        fv_vstore(scores + at, weight);
        sum += weight;
    }
    /* The sum is at least 1, unless every key is masked; then the weights are all zero. */
    return 1.0f / fv_vmax(fv_vset(FLT_MIN), sum);
}

static void attend(const attention_job *job, int64_t head, int64_t query, float *scratch)
{
    const fv_attention_geometry *size = &job->size;
    const int64_t count = fv_min(PANEL_WIDTH, size->queries - query);
    float *panel = scratch, *scores = panel + panel_size(fv_max(size->depth, size->value_depth));
    float *bias = job->bias.first.data ? scores + panel_size(size->keys) : NULL;

    pack_panel(panel, fv_matrix_from(matrix_at(&job->queries, &size->batch, head), 0, query),
               size->depth, count);
    if (bias)
        pack_panel(bias, fv_matrix_from(matrix_at(&job->bias, &size->batch, head), 0, query),
                   size->keys, count);
    multiply(scores, matrix_at(&job->keys, &size->batch, head), panel, size->keys, size->depth);

    fv_vec gains[VECTORS];
    for (int64_t v = 0; v < VECTORS; v++)
        gains[v] =
            weigh(scores + v * FV_LANES, bias ? bias + v * FV_LANES : NULL, size->keys, job->scale);
    multiply(panel, matrix_at(&job->values, &size->batch, head), scores, size->value_depth,
             size->keys);
    for (int64_t i = 0; i < size->value_depth * VECTORS; i++)
        fv_vstore(panel + i * FV_LANES, fv_vload(panel + i * FV_LANES) * gains[i % VECTORS]);
    fv_cpu_move(fv_matrix_from(matrix_at(&job->out, &size->batch, head), 0, query), panel_at(panel),
                size->value_depth, count);
}

static void attention_items(const void *context, int64_t first, int64_t end, int worker)
{
    const attention_job *job = context;
    for (int64_t item = first; item < end; item++)
        attend(job, item / job->panels, item % job->panels * PANEL_WIDTH,
               fv_cpu_own_scratch(job->scratch, worker));
}

static double attention_cost(const fv_step *step)
{
    const fv_attention_geometry size = fv_attention_geometry_of(step->nodes[0]);
    return product_cost(step, &size.batch, size.queries);
}

static fv_status prepare_attention(fv_step *step, fv_error *err)
{
    (void)err;
    const fv_attention_geometry size = fv_attention_geometry_of(step->nodes[0]);
    fv_cpu_reserve_scratch(step, panel_size(fv_max(size.depth, size.value_depth)) +
                                     2 * panel_size(size.keys));
    return FV_OK;
}

static stack whole_stack(const fv_step *step, void *const *buffers, const fv_value *value,
                         const fv_shape *batch)
{
    return value ? stack_of(step, buffers, value, value->shape, batch) : (stack){0};
}

static fv_status run_attention(const fv_step *step, fv_stream *stream, void *const *buffers,
                               fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const fv_attention_geometry size = fv_attention_geometry_of(node);
    const attention_job job = {
        .size = size,
        .queries =
            transposed(whole_stack(step, buffers, node->inputs[FV_ATTENTION_QUERY], &size.batch)),
        .keys = whole_stack(step, buffers, node->inputs[FV_ATTENTION_KEY], &size.batch),
        .values =
            transposed(whole_stack(step, buffers, node->inputs[FV_ATTENTION_VALUE], &size.batch)),
        .bias = transposed(
            whole_stack(step, buffers, fv_node_input(node, FV_ATTENTION_BIAS), &size.batch)),
        .out = transposed(whole_stack(step, buffers, node->outputs[0], &size.batch)),
        .scale = ((const fv_attention_attrs *)node->attrs)->scale,
        .panels = fv_div_up(size.queries, PANEL_WIDTH),
        .scratch = fv_cpu_scratch_of(step, buffers),
    };
    fv_cpu_parallel_ranges(stream, attention_items, &job, fv_shape_count(&size.batch) * job.panels,
                           size.keys * (size.depth + size.value_depth));
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"matmul",
     {&fv_op_matmul},
     .variants = 2,
     .cost = matmul_cost,
     .prepare = prepare_matmul,
     .run = run_matmul},
    {"attention",
     {&fv_op_attention},
     .cost = attention_cost,
     .prepare = prepare_attention,
     .run = run_attention},
};
FV_CPU_FAMILY(product, rows);
