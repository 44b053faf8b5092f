/* GridSample, RoiAlign and DeformColumns. A place's taps are found once, for all its channels. */
#include "backend/blending.h"
#include "base/limits.h"
#include "cpu/kernels/kernel.h"
#include "cpu/tiles.h"

enum {
    MOST_TAPS = 64 /* in hand at once */
};

typedef struct blend_job blend_job;

/* One place's channels, and the taps that are still to be folded into them. */
typedef struct pixel {
    const blend_job *job;
    const float *in;
    float *values;
    bool is_started;
    int count;
    int offsets[MOST_TAPS];
    float weights[MOST_TAPS];
} pixel;

/* Adds all the taps of the place whose tracks are at `at`, and returns the result's gain. */
typedef float place_fn(pixel *p, const int64_t *at);

struct blend_job {
    fv_blending loop; /* over the places alone */
    void *data[FV_BLEND_ROW];
    int64_t channels, in_step, out_step;
    place_fn *add_place;
    fv_cpu_scratch scratch;
};

FV_INLINE fv_vec fold_taps(const pixel *p, const float *in, int64_t left, fv_vec v, bool take_max)
{
    for (int i = 0; i < p->count; i++) {
        const fv_vec x = fv_vload_part(in + p->offsets[i], left), weight = fv_vset(p->weights[i]);
        v = take_max ? fv_vmax_number(v, p->weights[i] != 0 ? weight * x : weight)
                     : fv_vfma(weight, x, v);
    }
    return v;
}

static void fold_channels(pixel *p)
{
    const blend_job *job = p->job;
    const bool take_max = job->loop.rule.region.take_max;
    const float start = take_max && p->count > 0 ? -INFINITY : 0;
    int64_t c = 0;
    for (; job->in_step == 1 && c + FV_LANES / 2 <= job->channels; c += FV_LANES) {
        const fv_vec so_far = p->is_started ? fv_vload(p->values + c) : fv_vset(start);
        const int64_t left = job->channels - c;
        fv_vstore(p->values + c, take_max ? fold_taps(p, p->in + c, left, so_far, true)
                                          : fold_taps(p, p->in + c, left, so_far, false));
    }
    for (; c < job->channels; c++) {
        float v = p->is_started ? p->values[c] : start;
        for (int i = 0; i < p->count; i++) {
            const float x =
                p->weights[i] != 0 ? p->weights[i] * p->in[c * job->in_step + p->offsets[i]] : 0;
            v = take_max ? fmaxf(v, x) : v + x;
        }
        p->values[c] = v;
    }
    p->is_started = true;
    p->count = 0;
}

/* Only a maximum needs the taps that weigh nothing. */
FV_INLINE void add_taps(pixel *p, int count, fv_axis_taps y, fv_axis_taps x)
{
    if (p->count + count * count > MOST_TAPS)
        fold_channels(p);
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++) {
            p->offsets[p->count] = y.offsets[i] + x.offsets[j];
            p->weights[p->count] = y.weights[i] * x.weights[j];
            p->count += p->weights[p->count] != 0 || p->job->loop.rule.region.take_max;
        }
    }
}

static float place(const blend_job *job, const int64_t *at, int64_t which)
{
    return ((float *)job
                ->data[FV_BLEND_PLACES])[at[FV_BLEND_PLACES] + which * job->loop.rule.place_step];
}

static float add_grid_point(pixel *p, const int64_t *at)
{
    const fv_blend_rule *rule = &p->job->loop.rule;
    const float x = place(p->job, at, 0), y = place(p->job, at, 1);
    if (rule->taps == 2) /* as a constant, so that the usual case is unrolled */
        add_taps(p, 2, fv_grid_taps(&rule->y, 2, y), fv_grid_taps(&rule->x, 2, x));
    else
        add_taps(p, rule->taps, fv_grid_taps(&rule->y, rule->taps, y),
                 fv_grid_taps(&rule->x, rule->taps, x));
    return 1;
}

/* `axis` is 0 for x and 1 for y. */
static fv_bins cut_region(const blend_job *job, const int64_t *at, int axis)
{
    const fv_blend_rule *rule = &job->loop.rule;
    return fv_cut_region(&rule->region, axis ? rule->rows : rule->columns, place(job, at, axis),
                         place(job, at, axis + 2));
}

static int64_t image_of_region(const blend_job *job, const int64_t *at)
{
    return fv_load_int(job->data[FV_BLEND_EXTRAS], job->loop.views[FV_BLEND_EXTRAS].dtype,
                       at[FV_BLEND_EXTRAS]);
}

static float add_bin(pixel *p, const int64_t *at)
{
    const fv_blend_rule *rule = &p->job->loop.rule;
    const fv_bins columns = cut_region(p->job, at, 0), rows = cut_region(p->job, at, 1);
    p->in += image_of_region(p->job, at) * rule->image_step;
    for (int i = 0; i < (int)rows.samples; i++) {
        const fv_axis_taps y = fv_bin_taps(&rule->y, &rows, (int)at[FV_BLEND_ROW], i);
        for (int j = 0; j < (int)columns.samples; j++)
            add_taps(p, 2, y, fv_bin_taps(&rule->x, &columns, (int)at[FV_BLEND_COLUMN], j));
    }
    return rule->region.take_max ? 1 : 1 / fmaxf(rows.samples * columns.samples, 1);
}

static float add_moved_tap(pixel *p, const int64_t *at)
{
    const fv_blend_rule *rule = &p->job->loop.rule;
    const float y = (float)(rule->top + at[FV_BLEND_ROW]) + place(p->job, at, 0);
    const float x = (float)(rule->left + at[FV_BLEND_COLUMN]) + place(p->job, at, 1);
    add_taps(p, 2, fv_taps_at(&rule->y, 2, y), fv_taps_at(&rule->x, 2, x));
    const float *mask = p->job->data[FV_BLEND_EXTRAS];
    return mask ? mask[at[FV_BLEND_EXTRAS]] : 1;
}

static void blend_place(const blend_job *job, const int64_t *at, float *values)
{
    pixel p; /* its lists of taps are too long to clear */
    p.job = job;
    p.in = (float *)job->data[FV_BLEND_IN] + at[FV_BLEND_IN];
    p.values = values;
    p.is_started = false;
    p.count = 0;
    const float gain = job->add_place(&p, at);
    fold_channels(&p);

    float *out = (float *)job->data[FV_BLEND_OUT] + at[FV_BLEND_OUT];
    int64_t c = 0;
    for (; job->out_step == 1 && c + FV_LANES <= job->channels; c += FV_LANES)
        fv_vstore(out + c, fv_vload(values + c) * gain);
    for (; c < job->channels; c++)
        out[c * job->out_step] = values[c] * gain;
}

static void blend_places(const void *context, int64_t first, int64_t end, int worker)
{
    const blend_job *job = context;
    const fv_blending *loop = &job->loop;
    const int last = loop->shape.rank - 1;
    int64_t at[FV_BLEND_TRACKS];
    for (int64_t left_in_row = 0; first < end; first++, left_in_row--) {
        for (int track = 0; track < FV_BLEND_TRACKS; track++)
            at[track] = left_in_row ? at[track] + loop->views[track].strides[last]
                                    : fv_offset_of(&loop->shape, &loop->views[track], first);
        if (!left_in_row)
            left_in_row = loop->shape.dims[last] - first % loop->shape.dims[last];
        blend_place(job, at, fv_cpu_own_scratch(job->scratch, worker));
    }
}

static fv_status check_regions(const blend_job *job, const fv_node *node, fv_error *err)
{
    const fv_blending *loop = &job->loop;
    for (int64_t region = 0; region < loop->shape.dims[0]; region++) {
        int64_t at[FV_BLEND_TRACKS];
        for (int track = 0; track < FV_BLEND_TRACKS; track++)
            at[track] = region * loop->views[track].strides[0];
        const int64_t image = image_of_region(job, at);
        if (image < 0 || image >= loop->rule.images)
            return fv_fail(err, FV_ERR_SHAPE, "%s (%s): index %lld is outside an axis of %d",
                           node->name, node->type, (long long)image, loop->rule.images);
        for (int axis = 0; axis < 2; axis++) {
            const float samples = cut_region(job, at, axis).samples;
            if (!(samples <= FV_LIMIT_BIN_SAMPLES))
                return fv_fail(err, FV_ERR_LIMIT,
                               "%s (%s): a bin needs %g samples a side, past the limit of %d",
                               node->name, node->type, samples, FV_LIMIT_BIN_SAMPLES);
        }
    }
    return FV_OK;
}

static double blend_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    fv_blending loop;
    if (!fv_blending_of(node, &loop))
        return FV_UNFIT;
    for (int track = 0; track < FV_BLEND_ROW - (node->op == &fv_op_roi_align); track++)
        if (loop.values[track] && loop.views[track].dtype != FV_F32)
            return FV_UNFIT;
    const bool is_narrow = loop.shape.dims[loop.channels] < FV_LANES / 2;
    const double reading = is_narrow || loop.views[FV_BLEND_IN].strides[loop.channels] == 1 ? 1 : 8;
    const double writing =
        is_narrow || loop.views[FV_BLEND_OUT].strides[loop.channels] == 1 ? 1 : 3;
    return fv_cpu_memory_cost(step, 1 / (2 * reading + writing));
}

static fv_status prepare_blend(fv_step *step, fv_error *err)
{
    (void)err;
    fv_cpu_reserve_scratch(step, fv_round_up(step->nodes[0]->inputs[0]->shape.dims[1], FV_LANES));
    return FV_OK;
}

static fv_status run_blend(const fv_step *step, fv_stream *stream, void *const *buffers,
                           fv_error *err)
{
    const fv_node *node = step->nodes[0];
    blend_job job = {.add_place = node->op == &fv_op_grid_sample ? add_grid_point
                                  : node->op == &fv_op_roi_align ? add_bin
                                                                 : add_moved_tap,
                     .scratch = fv_cpu_scratch_of(step, buffers)};
    fv_blending *loop = &job.loop;
    fv_blending_of(node, loop);
    for (int track = 0; track < FV_BLEND_ROW; track++)
        job.data[track] = fv_step_address(step, buffers, loop->values[track]);
    if (node->op == &fv_op_roi_align)
        FV_TRY(check_regions(&job, node, err));

    job.channels = loop->shape.dims[loop->channels];
    job.in_step = loop->views[FV_BLEND_IN].strides[loop->channels];
    job.out_step = loop->views[FV_BLEND_OUT].strides[loop->channels];
    loop->shape.dims[loop->channels] = 1;
    fv_views_coalesce(&loop->shape, loop->views, FV_BLEND_TRACKS);
    fv_cpu_parallel_ranges(stream, blend_places, &job, fv_shape_count(&loop->shape),
                           64 + 4 * job.channels);
    return FV_OK;
}

#define BLENDS .cost = blend_cost, .prepare = prepare_blend, .run = run_blend

static const fv_tactic rows[] = {
    {"grid-sample", {&fv_op_grid_sample}, BLENDS},
    {"roi-align", {&fv_op_roi_align}, BLENDS},
    {"deform-columns", {&fv_op_deform_columns}, BLENDS},
};
FV_CPU_FAMILY(blend, rows);
