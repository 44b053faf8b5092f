/* Tactics for Resize, Pad, and Gather by constant indices. */
#include <stdio.h>

#include "cuda/kernels/sample.h"
#include "cuda/loop.h"
#include "ops/gather.h"
#include "ops/movement.h"
#include "ops/resize.h"

/* Antialiasing needs more taps the more it shrinks; past this many, the host does it. */
enum {
    MOST_TAPS = 1024
};

/* A node seen as sampling: `in` and `out` have the same rank, and differ only on sampled axes. */
typedef struct sampling {
    fv_shape shape; /* of the output */
    fv_view out, in;
    int taps[FV_MAX_RANK]; /* 0 on an axis that is not sampled */
    float fill;
    bool may_fill;
} sampling;

/* What tells the three operators apart. */
typedef struct sampler {
    /* Completes `s`, whose shape and views start as the node's. False if it cannot be done. */
    bool (*describe)(const fv_node *node, sampling *s);
    /* Fills the table of the axis that `how` points to. */
    fv_pack_fn *tabulate;
    bool makes_patches; /* only of bilinear sampling into planes */
} sampler;

static bool describe_resize(const fv_node *node, sampling *s)
{
    const fv_resize_attrs *attrs = node->attrs;
    s->fill = attrs->extrapolation_value;
    s->may_fill = attrs->coordinate_transformation_mode == FV_TF_CROP_AND_RESIZE;
    for (int axis = 0; axis < s->shape.rank; axis++) {
        const fv_resize_axis resized = fv_resize_axis_of(node, axis);
        s->taps[axis] = resized.is_identity ? 0 : resized.taps;
        if (resized.taps > MOST_TAPS || (int64_t)resized.taps * resized.out > INT32_MAX)
            return false;
    }
    return true;
}

static void tabulate_resize(const fv_node *node, const void *how, void *packed)
{
    const fv_resize_axis axis = fv_resize_axis_of(node, *(const int *)how);
    fv_tap *tap = packed;
    for (int index = 0; index < axis.out; index++) {
        int32_t sources[MOST_TAPS];
        float weights[MOST_TAPS];
        const bool is_inside = fv_resize_taps(&axis, index, sources, weights);
        for (int i = 0; i < axis.taps; i++)
            *tap++ = is_inside ? (fv_tap){sources[i], weights[i]} : (fv_tap){-1, 0};
    }
}

static bool describe_pad(const fv_node *node, sampling *s)
{
    const fv_value *value = fv_node_input(node, FV_PAD_VALUE);
    if (value && !fv_value_is_constant(value))
        return false;
    const fv_pad_geometry pad = fv_pad_geometry_of(node);
    s->fill = (float)pad.value;
    s->may_fill = true;
    for (int axis = 0; axis < s->shape.rank; axis++)
        s->taps[axis] = pad.before[axis] != 0 || pad.after[axis] != 0;
    return true;
}

static void tabulate_pad(const fv_node *node, const void *how, void *packed)
{
    const int axis = *(const int *)how;
    const fv_pad_geometry pad = fv_pad_geometry_of(node);
    const int64_t size = node->inputs[0]->shape.dims[axis];
    for (int64_t index = 0; index < node->outputs[0]->shape.dims[axis]; index++)
        ((fv_tap *)packed)[index] = (fv_tap){(int)fv_pad_source(&pad, axis, size, index), 1};
}

/*
 * The indices count as one axis of the output. Those that are computed, or bad, are left to
 * indexed.c.
 */
static bool describe_gather(const fv_node *node, sampling *s)
{
    const fv_value *data = node->inputs[0], *indices = node->inputs[1], *out = node->outputs[0];
    if (!fv_value_is_constant(indices))
        return false;
    const int axis = fv_axis(((const fv_axis_attrs *)node->attrs)->axis, data->shape.rank);
    s->shape = data->shape;
    s->shape.dims[axis] = fv_shape_count(&indices->shape);
    s->taps[axis] = 1;
    for (int64_t i = 0; i < s->shape.dims[axis]; i++) {
        const int64_t index = fv_load_int(indices->data, indices->dtype, i);
        if (index < -data->shape.dims[axis] || index >= data->shape.dims[axis])
            return false;
    }
    return fv_view_reshape(&out->view, &out->shape, &s->shape, &s->out);
}

static void tabulate_gather(const fv_node *node, const void *how, void *packed)
{
    const fv_value *indices = node->inputs[1];
    const int64_t size = node->inputs[0]->shape.dims[*(const int *)how];
    for (int64_t i = 0; i < fv_shape_count(&indices->shape); i++) {
        const int64_t index = fv_load_int(indices->data, indices->dtype, i);
        ((fv_tap *)packed)[i] = (fv_tap){(int)(index < 0 ? index + size : index), 1};
    }
}

typedef struct plan {
    fv_loop loop;
    fv_sample_params params;
    int axes[FV_SAMPLED_AXES];
    int64_t outputs[FV_SAMPLED_AXES];
    double taps; /* for each element */
    const char *kernel;
} plan;

static bool cut_into_patches(const sampling *s, plan *p)
{
    const int y = p->axes[0], x = p->axes[1];
    const int64_t bytes = FV_PATCH_COLUMNS * (int64_t)fv_dtype_size(s->out.dtype);
    p->kernel = "enlarge";
    p->params.out_rows = (int)s->shape.dims[y];
    p->params.out_row_step = (int)s->out.strides[y];
    fv_loop_group(&p->loop, y, FV_PATCH_ROWS);
    fv_loop_group(&p->loop, x, FV_PATCH_COLUMNS);
    return s->out.strides[x] == 1 && s->shape.dims[x] % FV_PATCH_COLUMNS == 0 &&
           fv_view_is_aligned(&s->out, &s->shape, bytes);
}

static bool make_plan(const fv_step *step, plan *p)
{
    const fv_node *node = step->nodes[0];
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    sampling s = {out->shape, out->view, fv_stored_view(in)};
    const sampler *kind = step->tactic->params;
    if (!fv_cuda_is_real(in) || !fv_cuda_is_real(out) || !kind->describe(node, &s))
        return false;

    *p = (plan){.loop = {.shape = s.shape}, .params = {.fill = s.fill}, .taps = 1};
    int count = 0;
    for (int axis = 0; axis < s.shape.rank; axis++) {
        if (s.taps[axis] == 0)
            continue;
        if (count == FV_SAMPLED_AXES)
            return false;
        p->axes[count] = axis;
        p->outputs[count] = s.shape.dims[axis];
        p->params.axes[count++] = (fv_sampled_axis){NULL, s.taps[axis], (int)s.in.strides[axis]};
        p->taps *= s.taps[axis];
        s.in.strides[axis] = 0;
    }
    p->params.axis_count = count;
    const bool is_bilinear =
        count == 2 && p->params.axes[0].taps == 2 && p->taps == 4 && !s.may_fill;
    p->kernel = p->taps == 1 ? "pick" : is_bilinear ? "bilinear" : "filter";

    fv_loop_add_view(&p->loop, out, &s.out);
    fv_loop_add_view(&p->loop, in, &s.in);
    if (kind->makes_patches && !(is_bilinear && cut_into_patches(&s, p)))
        return false;
    for (int i = 0; i < count; i++)
        fv_loop_add_coordinate(&p->loop, p->axes[i]);
    return fv_loop_plan(&p->loop, kind->makes_patches ? 1 : fv_loop_run_of(step));
}

static double patches_cost(const fv_step *step)
{
    plan p;
    if (!make_plan(step, &p))
        return FV_UNFIT;
    const double sources = (double)step->nodes[0]->inputs[0]->shape.dims[p.axes[0]];
    const double readings = fmin(1 + FV_PATCH_ROWS * sources / p.params.out_rows, FV_PATCH_ROWS);
    const double each = 100 + 25 * FV_PATCH_ROWS + 120 * readings;
    return fv_cuda_seconds(step, fv_step_bytes(step), each * p.loop.walk.count, readings);
}

static double sample_cost(const fv_step *step)
{
    plan p;
    if (!make_plan(step, &p))
        return FV_UNFIT;
    const double each = p.taps * ((p.loop.operands[1].is_wide ? 4 : 6) + 16.0 / p.loop.run);
    return fv_loop_seconds(&p.loop, step, each, 1 + p.taps / 8);
}

static fv_status sample_prepare(fv_step *step, fv_error *err)
{
    const sampler *kind = step->tactic->params;
    plan *p = step->state = FV_ARENA_NEW(&step->arena, plan, 1);
    if (!p)
        return fv_out_of_memory(err);
    make_plan(step, p);
    p->params.walk = p->loop.walk;
    for (int i = 0; i < p->params.axis_count; i++) {
        fv_sampled_axis *axis = &p->params.axes[i];
        char format[32];
        snprintf(format, sizeof format, "taps of axis %d", p->axes[i]);
        const size_t size = (size_t)(p->outputs[i] * axis->taps) * sizeof(fv_tap);
        FV_TRY(fv_step_pack(step, step->nodes[0], format, size, kind->tabulate, &p->axes[i],
                            (const void **)&axis->table, err));
    }
    return FV_OK;
}

static fv_status sample_run(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    const plan *p = step->state;
    fv_sample_params params = p->params;
    params.out = fv_loop_operand(&p->loop, 0, step, buffers);
    params.in = fv_loop_operand(&p->loop, 1, step, buffers);
    const fv_cuda_launch launch = {FV_KERNEL("sample", p->kernel, params)};
    return fv_loop_launch(&p->loop, stream, launch, err);
}

static const sampler resize = {describe_resize, tabulate_resize};
static const sampler enlarge = {describe_resize, tabulate_resize, .makes_patches = true};
static const sampler pad = {describe_pad, tabulate_pad};
static const sampler gather = {describe_gather, tabulate_gather};

#define SAMPLES .prepare = sample_prepare, .run = sample_run

static const fv_tactic rows[] = {
    {"resize", {&fv_op_resize}, &resize, .variants = 2, .cost = sample_cost, SAMPLES},
    {"resize-patches", {&fv_op_resize}, &enlarge, .cost = patches_cost, SAMPLES},
    {"pad", {&fv_op_pad}, &pad, .variants = 2, .cost = sample_cost, SAMPLES},
    {"gather", {&fv_op_gather}, &gather, .variants = 2, .cost = sample_cost, SAMPLES},
};

FV_CUDA_FAMILY(sample, FV_CUDA_PLAIN, rows);
