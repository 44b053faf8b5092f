/* Tactics for Pool and LRN. */
#include "ops/pool.h"
#include "cuda/kernels/pool.h"
#include "cuda/loop.h"
#include "ops/normalise.h"

/* A thread makes a run in each of `rows` rows. */
static bool plan_pool(const fv_step *step, int rows, fv_loop *loop)
{
    const fv_value *in = step->nodes[0]->inputs[0], *out = step->nodes[0]->outputs[0];
    fv_view planes = fv_stored_view(in);
    for (int axis = 2; axis < in->shape.rank; axis++)
        planes.strides[axis] = 0;

    *loop = (fv_loop){.shape = out->shape};
    fv_loop_add(loop, out);
    fv_loop_add_view(loop, in, &planes);
    fv_loop_group(loop, in->shape.rank - 2, rows);
    for (int axis = in->shape.rank - 1; loop->track_count < 2 + FV_MAX_SPATIAL; axis--)
        fv_loop_add_coordinate(loop, axis >= 2 ? axis : -1);
    const bool is_max = ((const fv_pool_attrs *)step->nodes[0]->attrs)->kind == FV_POOL_MAX;
    return (is_max ? fv_loop_is_real_or_bytes(loop) : fv_loop_is_real(loop)) &&
           fv_loop_plan(loop, fv_loop_run_of(step));
}

static double pool_cost(const fv_step *step)
{
    fv_loop loop;
    if (!plan_pool(step, 1, &loop))
        return FV_UNFIT;
    const fv_window w = fv_pool_window(step->nodes[0]);
    const double taps = (double)w.x.size * w.y.size * w.z.size;
    const double each = taps * (loop.operands[1].is_wide ? 4 : 8) + 120.0 / loop.run;
    return fv_loop_seconds(&loop, step, each, 1 + taps / 27);
}

/* `back` counts the spatial axes from the last. */
static fv_pool_axis pool_axis(const fv_node *node, const fv_window_axis *axis, int back)
{
    const fv_value *in = node->inputs[0];
    const int index = in->shape.rank - 1 - back;
    const bool counts_padding = ((const fv_pool_attrs *)node->attrs)->count_include_pad;
    return (fv_pool_axis){
        .in = axis->in,
        .size = axis->size,
        .stride = axis->stride,
        .dilation = axis->dilation,
        .pad = axis->pad,
        .step = axis->in > 1 ? (int)fv_stored_view(in).strides[index] : 0,
        .counted_from = counts_padding ? -axis->pad : 0,
        .counted_to = axis->in + (counts_padding ? axis->pad_end : 0),
    };
}

static fv_status pool_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                          fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_window window = fv_pool_window(node);
    fv_loop loop;
    plan_pool(step, 1, &loop);
    const fv_pool_params params = {
        .out = fv_loop_operand(&loop, 0, step, buffers),
        .in = fv_loop_operand(&loop, 1, step, buffers),
        .x = pool_axis(node, &window.x, 0),
        .y = pool_axis(node, &window.y, 1),
        .z = pool_axis(node, &window.z, 2),
        .walk = loop.walk,
    };
    const bool is_max = ((const fv_pool_attrs *)node->attrs)->kind == FV_POOL_MAX;
    const fv_cuda_launch launch = {FV_KERNEL("pool", is_max ? "max_pool" : "average_pool", params)};
    return fv_loop_launch(&loop, stream, launch, err);
}

typedef struct strip {
    int size, stride, rows;
    const char *kernel;
} strip;

static bool suits(const strip *kind, const fv_window_axis *axis)
{
    const bool has_empty_windows =
        axis->pad >= axis->size || (axis->out - 1) * axis->stride - axis->pad >= axis->in;
    return axis->size == kind->size && axis->stride == kind->stride && axis->dilation == 1 &&
           !has_empty_windows;
}

static bool is_whole_runs_of_halves(const fv_loop *loop, const fv_value *out)
{
    const fv_operand *sides = loop->operands;
    return loop->walk.length % FV_RUN == 0 && fv_view_is_aligned(&out->view, &out->shape, 16) &&
           sides[0].is_half && sides[0].is_wide && sides[1].is_half && sides[1].is_wide;
}

/* NULL if there is no kernel for it. */
static const strip *plan_strips(const fv_step *step, fv_loop *loop)
{
#define ROW(size, stride, rows) {size, stride, rows, "max_pool_" #size "_by_" #stride},
    static const strip kinds[] = {FV_POOL_STRIPS(ROW)};
    const fv_node *node = step->nodes[0];
    if (((const fv_pool_attrs *)node->attrs)->kind != FV_POOL_MAX ||
        node->inputs[0]->shape.rank != 4)
        return NULL;
    const fv_window window = fv_pool_window(node);
    for (const strip *kind = kinds; kind < kinds + FV_COUNT(kinds); kind++)
        if (suits(kind, &window.x) && suits(kind, &window.y) && plan_pool(step, kind->rows, loop) &&
            is_whole_runs_of_halves(loop, node->outputs[0]))
            return kind;
    return NULL;
}

static double strips_cost(const fv_step *step)
{
    fv_loop loop;
    const strip *kind = plan_strips(step, &loop);
    if (!kind)
        return FV_UNFIT;
    return fv_loop_seconds(&loop, step, kind->size * (kind->rows * kind->stride + kind->size), 1.2);
}

static fv_status strips_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_window window = fv_pool_window(node);
    fv_loop loop;
    const strip *kind = plan_strips(step, &loop);
    const fv_pool_strip_params params = {
        .out = fv_step_address(step, buffers, node->outputs[0]),
        .in = fv_step_address(step, buffers, node->inputs[0]),
        .out_rows = window.y.out,
        .out_row_step = (int)node->outputs[0]->view.strides[2],
        .x = pool_axis(node, &window.x, 0),
        .y = pool_axis(node, &window.y, 1),
        .walk = loop.walk,
    };
    const fv_cuda_launch launch = {FV_KERNEL("pool", kind->kernel, params)};
    return fv_loop_launch(&loop, stream, launch, err);
}

static bool plan_lrn(const fv_node *node, fv_loop *loop)
{
    *loop = fv_loop_over(node);
    fv_loop_add_coordinate(loop, 1);
    return fv_loop_is_real(loop) && fv_loop_plan(loop, 1);
}

static double lrn_cost(const fv_step *step)
{
    fv_loop loop;
    const fv_lrn_attrs *attrs = step->nodes[0]->attrs;
    if (!plan_lrn(step->nodes[0], &loop))
        return FV_UNFIT;
    return fv_loop_seconds(&loop, step, 10 + 8.0 * (double)attrs->size, 1.5);
}

static fv_status lrn_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                         fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_lrn_attrs *attrs = node->attrs;
    const int64_t channels = node->inputs[0]->shape.dims[1];
    fv_loop loop;
    plan_lrn(node, &loop);
    const fv_lrn_params params = {
        .out = fv_loop_operand(&loop, 0, step, buffers),
        .in = fv_loop_operand(&loop, 1, step, buffers),
        .channels = (int)channels,
        .channel_step = (int)fv_stored_view(node->inputs[0]).strides[1],
        .before = (int)fv_min((attrs->size - 1) / 2, channels),
        .after = (int)fv_min(attrs->size / 2, channels),
        .bias = attrs->bias,
        .gain = attrs->alpha / (float)attrs->size,
        .exponent = -attrs->beta,
        .walk = loop.walk,
    };
    return fv_loop_launch(&loop, stream, (fv_cuda_launch){FV_KERNEL("pool", "lrn", params)}, err);
}

static const fv_tactic rows[] = {
    {"pool", {&fv_op_pool}, .variants = 2, .cost = pool_cost, .run = pool_run},
    {"max-pool-strips", {&fv_op_pool}, .cost = strips_cost, .run = strips_run},
    {"lrn", {&fv_op_lrn}, .cost = lrn_cost, .run = lrn_run},
};

FV_CUDA_FAMILY(pool, FV_CUDA_PLAIN, rows);
