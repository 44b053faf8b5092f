/* Tactics for batched MatMul and Attention, plain and on tensor cores. */
#include "cuda/kernels/product.h"

#include <stdlib.h>

#include "cuda/loop.h"
#include "ops/matmul.h"

/* A tactic's `params` are this for tensor cores, and NULL for float32 arithmetic. */
static const char on_tensor_cores;

/* A node's blocks and matrices: the output, then the inputs. */
typedef struct product {
    fv_loop blocks;
    fv_matrix matrices[5];
    bool is_transposed[5];
} product;

static void add_axis(fv_shape *shape, int64_t size)
{
    shape->dims[shape->rank++] = size;
}

/* Blocks go over the batch, and over the tiles of a matrix of this size. */
static product start_product(const fv_shape *batch, int64_t rows, int64_t columns)
{
    product made = {.blocks.shape = *batch};
    add_axis(&made.blocks.shape, fv_div_up(rows, FV_PRODUCT_TILE));
    add_axis(&made.blocks.shape, fv_div_up(columns, FV_PRODUCT_TILE));
    return made;
}

/* Adds `value`, seen under `own` shape, which broadcasts to a batch of such matrices. */
static void add_matrix(product *p, const fv_value *value, const fv_shape *own, int64_t rows,
                       int64_t columns, bool may_transpose)
{
    fv_shape shape = p->blocks.shape;
    const int row = shape.rank - 2, column = shape.rank - 1, index = p->blocks.track_count;
    shape.dims[row] = rows;
    shape.dims[column] = columns;
    fv_view view = fv_stored_view(value);
    fv_view_reshape(&view, &value->shape, own, &view); /* only ever adds axes of size 1 */
    view = fv_view_broadcast(&view, own, &shape);

    p->is_transposed[index] = may_transpose && llabs(view.strides[row]) == 1;
    const int along = p->is_transposed[index] ? row : column, across = row + column - along;
    int64_t jumps = view.offset;
    for (int axis = 0; axis < shape.rank; axis++)
        jumps |= axis == along ? 0 : view.strides[axis];
    const bool is_aligned = jumps * (int64_t)fv_dtype_size(view.dtype) % 16 == 0;
    p->matrices[index] = (fv_matrix){
        .runs = {.step = (int)view.strides[along],
                 .is_half = view.dtype == FV_F16,
                 .is_wide = is_aligned && view.strides[along] == 1},
        .row_step = (int)view.strides[across],
        .rows = (int)shape.dims[across],
        .columns = (int)shape.dims[along],
    };
    view.strides[row] = view.strides[column] = 0;
    fv_loop_add_view(&p->blocks, value, &view);
}

static bool plan_blocks(const fv_step *step, product *p)
{
    fv_loop_add_coordinate(&p->blocks, p->blocks.shape.rank - 2);
    fv_loop_add_coordinate(&p->blocks, p->blocks.shape.rank - 1);
    return (!step->tactic->params || step->arithmetic == FV_F16) && fv_loop_is_real(&p->blocks) &&
           fv_loop_plan(&p->blocks, 1);
}

static bool plan_matmul(const fv_step *step, product *p)
{
    const fv_node *node = step->nodes[0];
    const fv_matmul_geometry g = fv_matmul_geometry_of(node);
    fv_shape out = g.batch, b = node->inputs[1]->shape;
    add_axis(&out, g.m);
    add_axis(&out, g.n);
    if (b.rank == 1)
        add_axis(&b, 1);

    *p = start_product(&g.batch, g.m, g.n);
    add_matrix(p, node->outputs[0], &out, g.m, g.n, false);
    add_matrix(p, node->inputs[0], &node->inputs[0]->shape, g.m, g.k, true);
    add_matrix(p, node->inputs[1], &b, g.k, g.n, true);
    return plan_blocks(step, p);
}

static bool plan_attention(const fv_step *step, product *p)
{
    const fv_node *node = step->nodes[0];
    const fv_attention_geometry g = fv_attention_geometry_of(node);
    const fv_value *bias = fv_node_input(node, FV_ATTENTION_BIAS);
    const struct {
        const fv_value *value;
        int64_t rows, columns;
    } operands[] = {
        {node->outputs[0], g.queries, g.value_depth},
        {node->inputs[FV_ATTENTION_QUERY], g.queries, g.depth},
        {node->inputs[FV_ATTENTION_KEY], g.keys, g.depth},
        {node->inputs[FV_ATTENTION_VALUE], g.keys, g.value_depth},
        {bias ? bias : node->outputs[0], g.queries, g.keys}, /* the output keeps its track */
    };
    *p = start_product(&g.batch, g.queries, 1);
    for (size_t i = 0; i < FV_COUNT(operands); i++)
        add_matrix(p, operands[i].value, &operands[i].value->shape, operands[i].rows,
                   operands[i].columns, false);
    return fv_max(g.depth, g.value_depth) <= FV_ATTENTION_MOST_DEPTH && plan_blocks(step, p);
}

/* For blocks that each multiply a tile over `depth`, from the first `factors` inputs. */
static double product_seconds(const fv_step *step, const product *p, int factors, double depth)
{
    const fv_device *device = step->device;
    bool is_fast = step->tactic->params;
    for (int i = 1; i <= factors; i++)
        is_fast &= p->matrices[i].runs.is_wide && p->matrices[i].runs.is_half;
    const double rate = is_fast                ? device->fp16_flops / 6
                        : step->tactic->params ? device->fp32_flops
                                               : device->fp32_flops / 3;
    const double busy = fmax(p->blocks.walk.count, fv_cuda_traits_of(device)->multiprocessors);
    return fv_cuda_seconds(step, fv_step_bytes(step), 0, 2) +
           busy * 2 * FV_PRODUCT_TILE * FV_PRODUCT_TILE * depth / rate;
}

static double matmul_cost(const fv_step *step)
{
    product p;
    if (!plan_matmul(step, &p))
        return FV_UNFIT;
    const int64_t depth = fv_matmul_geometry_of(step->nodes[0]).k;
    return product_seconds(step, &p, 2, (double)fv_round_up(depth, FV_PRODUCT_TILE));
}

static double attention_cost(const fv_step *step)
{
    product p;
    if (!plan_attention(step, &p))
        return FV_UNFIT;
    const fv_attention_geometry g = fv_attention_geometry_of(step->nodes[0]);
    const int64_t depth = fv_div_up(g.keys, FV_PRODUCT_TILE) * (g.depth + g.value_depth);
    return product_seconds(step, &p, 3, (double)depth);
}

static fv_matrix bind(const product *p, int index, const fv_step *step, void *const *buffers)
{
    fv_matrix matrix = p->matrices[index];
    matrix.runs.data = fv_step_address(step, buffers, p->blocks.values[index]);
    return matrix;
}

static fv_status launch_blocks(const fv_step *step, const product *p, fv_stream *stream,
                               fv_cuda_launch launch, fv_error *err)
{
    launch.grid[0] = (unsigned)p->blocks.walk.count;
    launch.threads = step->tactic->params ? FV_PRODUCT_MMA_THREADS : FV_PRODUCT_PLAIN_THREADS;
    return fv_cuda_run(stream, &launch, err);
}

static fv_status matmul_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    product p;
    plan_matmul(step, &p);
    const fv_matmul_params params = {
        .out = bind(&p, 0, step, buffers),
        .a = bind(&p, 1, step, buffers),
        .b = bind(&p, 2, step, buffers),
        .a_is_transposed = p.is_transposed[1],
        .b_is_transposed = p.is_transposed[2],
        .blocks = p.blocks.walk,
    };
    const fv_cuda_launch plain = {FV_KERNEL("product_plain", "matmul_plain", params)};
    const fv_cuda_launch mma = {FV_KERNEL("product_mma", "matmul_mma", params),
                                .shared_bytes = FV_MATMUL_MMA_SHARED};
    return launch_blocks(step, &p, stream, step->tactic->params ? mma : plain, err);
}

static fv_status attention_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                               fv_error *err)
{
    const fv_node *node = step->nodes[0];
    product p;
    plan_attention(step, &p);
    fv_attention_params params = {
        .out = bind(&p, 0, step, buffers),
        .query = bind(&p, 1, step, buffers),
        .key = bind(&p, 2, step, buffers),
        .value = bind(&p, 3, step, buffers),
        .scale = ((const fv_attention_attrs *)node->attrs)->scale,
        .blocks = p.blocks.walk,
    };
    if (fv_node_input(node, FV_ATTENTION_BIAS))
        params.bias = bind(&p, 4, step, buffers);

    static const char *const kernels[] = {"attention_mma_32", "attention_mma_64",
                                          "attention_mma_128"};
    const int64_t depth = fv_max(params.key.columns, params.value.columns);
    const int size = (depth > 32) + (depth > 64);
    const fv_cuda_launch plain = {FV_KERNEL("product_plain", "attention_plain", params)};
    const fv_cuda_launch mma = {FV_KERNEL("product_mma", kernels[size], params),
                                .shared_bytes = FV_ATTENTION_MMA_SHARED(32u << size)};
    return launch_blocks(step, &p, stream, step->tactic->params ? mma : plain, err);
}

static const fv_tactic plain_rows[] = {
    {"matmul-plain", {&fv_op_matmul}, .cost = matmul_cost, .run = matmul_run},
    {"attention-plain", {&fv_op_attention}, .cost = attention_cost, .run = attention_run},
};

static const fv_tactic mma_rows[] = {
    {"matmul-mma", {&fv_op_matmul}, &on_tensor_cores, .cost = matmul_cost, .run = matmul_run},
    {"attention-mma",
     {&fv_op_attention},
     &on_tensor_cores,
     .cost = attention_cost,
     .run = attention_run},
};

FV_CUDA_FAMILY(product_plain, FV_CUDA_PLAIN, plain_rows);
FV_CUDA_FAMILY(product_mma, FV_CUDA_MMA, mma_rows);
