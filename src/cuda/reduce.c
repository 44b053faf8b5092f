/*
 * The tactic for Reduce. With few lines and long ones, its second variant fills the GPU by
 * reducing parts of each line into the workspace, and then those.
 */
#include "ops/reduce.h"
#include "cuda/lines.h"

typedef struct recipe {
    fv_fold fold;
    fv_touch before, after;
} recipe;

static const recipe recipes[] = {
    [FV_REDUCE_SUM] = {FV_FOLD_SUM},
    [FV_REDUCE_MEAN] = {FV_FOLD_SUM},
    [FV_REDUCE_MAX] = {FV_FOLD_MAX},
    [FV_REDUCE_MIN] = {FV_FOLD_MIN},
    [FV_REDUCE_PROD] = {FV_FOLD_PRODUCT},
    [FV_REDUCE_L1] = {FV_FOLD_SUM, FV_TOUCH_ABS},
    [FV_REDUCE_L2] = {FV_FOLD_SUM, FV_TOUCH_SQUARE, FV_TOUCH_ROOT},
    [FV_REDUCE_SUM_SQUARE] = {FV_FOLD_SUM, FV_TOUCH_SQUARE},
    [FV_REDUCE_LOG_SUM] = {FV_FOLD_SUM, FV_TOUCH_NONE, FV_TOUCH_LOG},
};

typedef struct pass {
    fv_lines_plan lines;
    const char *kernel;
} pass;

typedef struct plan {
    pass first, second;
    int parts; /* 1 if there is no second pass */
    int part_step;
    fv_value partial;
} plan;

static void plan_pass(const fv_step *step, const fv_value *in, const fv_value *out, pass *p)
{
    const uint32_t mask = fv_reduce_axes(step->nodes[0]);
    const fv_view results = fv_lines_result_view(out, in->shape.rank, mask);
    fv_loop whole = {.shape = in->shape};
    fv_loop_add(&whole, in);
    fv_loop_add_view(&whole, out, &results);

    static const struct {
        const char *kernel;
        int across, along;
    } ways[] = {{"reduce_across", FV_RUN, 1}, {"reduce_along", 1, FV_RUN}, {"reduce_singly", 1, 1}};
    for (size_t i = 0; i < FV_COUNT(ways); i++) {
        p->kernel = ways[i].kernel;
        if (fv_lines_plan_of(&whole, mask, ways[i].across, ways[i].along, FV_REDUCE_BATCH,
                             step->device, &p->lines) &&
            p->lines.operands[0].is_wide)
            return;
    }
}

/* Shaped like the input, with the parts on the first reduced axis, and laid out part by part. */
static void shape_partial(const fv_node *node, plan *p)
{
    const uint32_t mask = fv_reduce_axes(node);
    fv_shape shape = node->inputs[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = mask >> axis & 1 ? 1 : shape.dims[axis];
    p->partial = (fv_value){.shape = shape, .view = fv_view_dense(&shape, FV_F32)};
    p->part_step = (int)fv_round_up(fv_shape_count(&shape), FV_RUN);
    p->partial.shape.dims[__builtin_ctz(mask)] = p->parts;
    p->partial.view.strides[__builtin_ctz(mask)] = p->part_step;
}

static bool make_plan(const fv_step *step, plan *p)
{
    const fv_node *node = step->nodes[0];
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    const fv_reduce_attrs *attrs = node->attrs;
    if (!fv_cuda_is_real(in) || !fv_cuda_is_real(out) || attrs->kind >= FV_COUNT(recipes))
        return false;
    p->parts = 1;
    p->part_step = 0;
    plan_pass(step, in, out, &p->first);
    if (step->variant == 0)
        return true;

    const fv_lines_plan *whole = &p->first.lines;
    const int room = 4 * fv_cuda_traits_of(step->device)->multiprocessors;
    p->parts = (int)fv_min(room / whole->blocks,
                           whole->along.walk.count / (FV_REDUCE_BATCH << whole->team_bits));
    if (p->parts < 2)
        return false;
    shape_partial(node, p);
    plan_pass(step, in, &p->partial, &p->first);
    plan_pass(step, &p->partial, out, &p->second);
    return true;
}

static double reduce_cost(const fv_step *step)
{
    plan p;
    if (!make_plan(step, &p))
        return FV_UNFIT;
    return fv_lines_seconds(&p.first.lines, step, 1, p.parts) +
           (p.parts > 1 ? fv_lines_seconds(&p.second.lines, step, 1, 1) : 0);
}

static fv_status reduce_prepare(fv_step *step, fv_error *err)
{
    plan *p = step->state = FV_ARENA_NEW(&step->arena, plan, 1);
    if (!p)
        return fv_out_of_memory(err);
    make_plan(step, p);
    step->workspace_size = (size_t)p->parts * (size_t)p->part_step * sizeof(float);
    return FV_OK;
}

static fv_status launch_pass(const pass *p, fv_reduce_params params, int parts, fv_stream *stream,
                             fv_error *err)
{
    const fv_cuda_launch launch = {FV_KERNEL("reduce", p->kernel, params),
                                   .grid = {p->lines.blocks, (unsigned)parts},
                                   .threads = FV_LINES_THREADS};
    return fv_cuda_run(stream, &launch, err);
}

static fv_status reduce_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    const plan *p = step->state;
    const fv_value *x = step->nodes[0]->inputs[0], *y = step->nodes[0]->outputs[0];
    const fv_reduce_kind kind = ((const fv_reduce_attrs *)step->nodes[0]->attrs)->kind;
    const double share = (double)fv_shape_count(&y->shape) / (double)fv_shape_count(&x->shape);
    fv_reduce_params last = {recipes[kind].fold, recipes[kind].before, recipes[kind].after,
                             .gain = kind == FV_REDUCE_MEAN ? (float)share : 1};

    void *in = fv_step_address(step, buffers, x);
    if (p->parts > 1) {
        void *partial = fv_step_workspace(step, buffers);
        const fv_reduce_params first = {last.fold, last.before, .gain = 1,
                                        .part_step = p->part_step,
                                        .lines = fv_lines_of(&p->first.lines, in, partial)};
        FV_TRY(launch_pass(&p->first, first, p->parts, stream, err));
        last.before = FV_TOUCH_NONE;
        in = partial;
    }
    const pass *final = p->parts > 1 ? &p->second : &p->first;
    last.lines = fv_lines_of(&final->lines, in, fv_step_address(step, buffers, y));
    return launch_pass(final, last, 1, stream, err);
}

static const fv_tactic rows[] = {
    {"reduce",
     {&fv_op_reduce},
     .variants = 2,
     .cost = reduce_cost,
     .prepare = reduce_prepare,
     .run = reduce_run},
};

FV_CUDA_FAMILY(reduce, FV_CUDA_PLAIN, rows);
