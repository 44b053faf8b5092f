/*
 * Resizing along up to two axes. Each source row is stretched once and kept, and an output row is
 * a weighted sum of a few of those: one flat loop, however much the image grows.
 */
#include "ops/resize.h"

#include <stdlib.h>

#include "cpu/kernels/kernel.h"
#include "cpu/tiles.h"

enum {
    MAX_TAPS = 64,
    STREAMING = 1, /* the variant that writes past the caches */
};

typedef struct sampled_axis {
    fv_resize_axis geometry;
    int64_t in_stride, out_stride;
    /* Tap t of output i is entry t * pitch + i. Sources are float offsets for x, else indices. */
    int32_t *sources;
    float *weights;
    int64_t pitch;
} sampled_axis;

typedef struct resize_plan {
    sampled_axis y, x;
    int64_t channels; /* adjacent in both input and output, or 1 */
    fv_shape planes;  /* all other axes */
    int64_t line_size;
} resize_plan;

typedef struct resize_job {
    const resize_plan *plan;
    const fv_value *in, *out;
    const float *from;
    float *to;
    bool streams;
    fv_cpu_scratch scratch;
} resize_job;

static void stretch_plane(const sampled_axis *x, float *line, const float *from)
{
    for (int64_t i = 0; i < x->geometry.out; i += FV_LANES) {
        fv_vec sum = fv_vzero();
        for (int64_t at = i; at < x->geometry.taps * x->pitch; at += x->pitch) {
            fv_ivec sources;
            memcpy(&sources, x->sources + at, sizeof sources);
            sum = fv_vfma(fv_vgather(from, sources), fv_vload(x->weights + at), sum);
        }
        fv_vstore(line + i, sum);
    }
}

/* Whole vectors are stored: the next pixel overwrites the excess, and lines have room for the
 * last's. */
FV_INLINE void stretch_pixels(const sampled_axis *x, int taps, int64_t channels, float *line,
                              const float *from)
{
    for (int64_t i = 0; i < x->geometry.out; i++, line += channels) {
        const float *sources[MAX_TAPS];
        float weights[MAX_TAPS];
        for (int t = 0; t < taps; t++) {
            sources[t] = from + x->sources[t * x->pitch + i];
            weights[t] = x->weights[t * x->pitch + i];
        }
        for (int64_t c = 0; c < channels; c += FV_LANES) {
            fv_vec sum = fv_vload_part(sources[0] + c, channels - c) * weights[0];
            for (int t = 1; t < taps; t++)
                sum =
                    fv_vfma(fv_vload_part(sources[t] + c, channels - c), fv_vset(weights[t]), sum);
            fv_vstore(line + c, sum);
        }
    }
}

static void stretch(const resize_plan *plan, float *line, const float *from)
{
    const int taps = plan->x.geometry.taps;
    if (plan->channels == 1)
        stretch_plane(&plan->x, line, from);
    else if (taps == 1)
        stretch_pixels(&plan->x, 1, plan->channels, line, from);
    else if (taps == 2)
        stretch_pixels(&plan->x, 2, plan->channels, line, from);
    else
        stretch_pixels(&plan->x, taps, plan->channels, line, from);
}

typedef struct blend {
    const float *lines[MAX_TAPS];
    float weights[MAX_TAPS];
} blend;

FV_INLINE fv_vec blend_at(const blend *b, int taps, int64_t i)
{
    fv_vec sum = fv_vload(b->lines[0] + i) * b->weights[0];
    for (int t = 1; t < taps; t++)
        sum = fv_vfma(fv_vload(b->lines[t] + i), fv_vset(b->weights[t]), sum);
    return sum;
}

FV_INLINE void blend_row(const resize_job *job, const blend *restrict b, int taps,
                         float *restrict to)
{
    const resize_plan *plan = job->plan;
    const int64_t size = plan->x.geometry.out * plan->channels;
    const int64_t run = plan->x.out_stride == plan->channels ? size : plan->channels;
    for (int64_t start = 0; start < size; start += run, to += plan->x.out_stride) {
        int64_t i = 0;
        if (job->streams && run == size) {
            i = fv_floats_until_aligned(to, run);
            fv_vstore_few(to, blend_at(b, taps, 0), (int)i);
            for (; i + FV_LANES <= run; i += FV_LANES)
                fv_vstream(to + i, blend_at(b, taps, i));
        }
        for (; i < run; i += FV_LANES)
            fv_vstore_part(to + i, blend_at(b, taps, start + i), run - i);
    }
}

static void resize_rows(const void *context, int64_t first, int64_t end, int worker)
{
    const resize_job *job = context;
    const resize_plan *plan = job->plan;
    const sampled_axis *y = &plan->y;
    const int taps = y->geometry.taps;
    float *lines = fv_cpu_own_scratch(job->scratch, worker);
    /* A row's taps are adjacent, so source row s can always lie in line s % taps. */
    const float *held[MAX_TAPS] = {0};

    for (int64_t item = first; item < end; item++) {
        const int64_t plane = item / y->geometry.out, row = item % y->geometry.out;
        const float *from = job->from + fv_offset_of(&plan->planes, &job->in->view, plane);
        float *to =
            job->to + fv_offset_of(&plan->planes, &job->out->view, plane) + row * y->out_stride;
        blend b;
        for (int t = 0; t < taps; t++) {
            const int source = y->sources[t * y->pitch + row], slot = source % taps;
            float *line = lines + slot * plan->line_size;
            if (held[slot] != from + source * y->in_stride)
                stretch(plan, line, held[slot] = from + source * y->in_stride);
            b.lines[t] = line;
            b.weights[t] = y->weights[t * y->pitch + row];
        }
        if (taps == 1)
            blend_row(job, &b, 1, to);
        else if (taps == 2)
            blend_row(job, &b, 2, to);
        else if (taps > 2)
            blend_row(job, &b, taps, to);
    }
    fv_vstream_fence();
}

/* False if the node does not suit. */
static bool find_axes(const fv_node *node, resize_plan *plan)
{
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    const sampled_axis absent = {{.in = 1, .out = 1, .taps = 1, .is_identity = true}};
    *plan = (resize_plan){.y = absent, .x = absent, .channels = 1, .planes = out->shape};
    for (int axis = 0; axis < out->shape.rank; axis++) {
        const sampled_axis found = {fv_resize_axis_of(node, axis), in->view.strides[axis],
                                    out->view.strides[axis]};
        if (!found.geometry.is_identity) {
            if (!plan->y.geometry.is_identity || found.geometry.taps > MAX_TAPS)
                return false;
            plan->y = plan->x;
            plan->x = found;
            plan->planes.dims[axis] = 1;
        } else if (plan->channels == 1 && found.in_stride == 1 && found.out_stride == 1) {
            plan->channels = found.geometry.out;
            plan->planes.dims[axis] = 1;
        }
    }
    const sampled_axis *x = &plan->x;
    plan->line_size = fv_round_up(x->geometry.out * plan->channels, FV_LANES) + FV_LANES;
    return (plan->channels > 1 || x->out_stride == 1 || x->geometry.out == 1) &&
           llabs(x->in_stride) * x->geometry.in <= INT32_MAX;
}

static double cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const fv_resize_attrs *attrs = node->attrs;
    resize_plan plan;
    if (!fv_cpu_is_float(node) || attrs->coordinate_transformation_mode == FV_TF_CROP_AND_RESIZE ||
        !find_axes(node, &plan))
        return FV_UNFIT;
    /* Planes are stretched a lane at a time, which matters less the more often a line is reused. */
    const double reuse = (double)plan.y.geometry.out / plan.y.geometry.in;
    const double share =
        plan.channels > 1 ? 0.8 : 1 / (1 + 2 * plan.x.geometry.taps / fmax(reuse, 1));
    const bool is_large = fv_shape_bytes(&node->outputs[0]->shape, FV_F32) >= FV_STREAMED_BYTES;
    return fv_cpu_memory_cost(step, (step->variant == STREAMING) == is_large ? share : share / 4);
}

static bool tabulate(sampled_axis *axis, int64_t source_scale, fv_arena *arena)
{
    const fv_resize_axis *geometry = &axis->geometry;
    axis->pitch = fv_round_up(geometry->out, FV_LANES);
    axis->sources = FV_ARENA_NEW(arena, int32_t, (size_t)(axis->pitch * geometry->taps));
    axis->weights = FV_ARENA_NEW(arena, float, (size_t)(axis->pitch * geometry->taps));
    if (!axis->sources || !axis->weights)
        return false;
    for (int i = 0; i < geometry->out; i++) {
        int32_t sources[MAX_TAPS] = {i};
        float weights[MAX_TAPS] = {1};
        if (!geometry->is_identity)
            fv_resize_taps(geometry, i, sources, weights);
        for (int t = 0; t < geometry->taps; t++) {
            axis->sources[t * axis->pitch + i] = (int32_t)(sources[t] * source_scale);
            axis->weights[t * axis->pitch + i] = weights[t];
        }
    }
    return true;
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    resize_plan *plan = FV_ARENA_NEW(&step->arena, resize_plan, 1);
    if (!plan)
        return fv_out_of_memory(err);
    find_axes(step->nodes[0], plan);
    if (!tabulate(&plan->x, plan->x.in_stride, &step->arena) ||
        !tabulate(&plan->y, 1, &step->arena))
        return fv_out_of_memory(err);
    step->state = plan;
    fv_cpu_reserve_scratch(step, plan->y.geometry.taps * plan->line_size);
    return FV_OK;
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const resize_plan *plan = step->state;
    const fv_value *in = step->nodes[0]->inputs[0], *out = step->nodes[0]->outputs[0];
    const resize_job job = {plan,
                            in,
                            out,
                            fv_step_address(step, buffers, in),
                            fv_step_address(step, buffers, out),
                            step->variant == STREAMING,
                            fv_cpu_scratch_of(step, buffers)};
    fv_cpu_parallel_ranges(stream, resize_rows, &job,
                           fv_shape_count(&plan->planes) * plan->y.geometry.out, plan->line_size);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"resize", {&fv_op_resize}, .variants = 2, .cost = cost, .prepare = prepare, .run = run}};
FV_CPU_FAMILY(resize, rows);
