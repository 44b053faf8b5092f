/* LayerNorm, GroupNorm and LRN. Variances are taken about the mean, so they lose no digits. */
#include "ops/normalise.h"

#include "cpu/kernels/line_job.h"
#include "cpu/kernels/unary.h"

typedef struct layer_norm_job {
    fv_line_job base;
    const float *scale, *bias; /* either may be NULL */
} layer_norm_job;

/* The sum of x - centre, or of its square. */
FV_INLINE float sum_about(const float *x, int64_t length, float centre, bool squares)
{
    enum {
        VECTORS = 4,
        BLOCK = VECTORS * FV_LANES
    };
    fv_vec sums[VECTORS] = {0};
    int64_t i = 0;
    for (; i + BLOCK <= length; i += BLOCK) {
        FV_UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            const fv_vec d = fv_vload(x + i + v * FV_LANES) - centre;
            sums[v] += squares ? d * d : d;
        }
    }
    for (; i < length; i += FV_LANES) {
        const fv_vec d = fv_vload_or(x + i, length - i, centre) - centre;
        sums[0] += squares ? d * d : d;
    }
    return fv_vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void normalise_line(const void *context, float *to, const float *from, int64_t length)
{
    const layer_norm_job *job = context;
    const fv_layer_norm_attrs *attrs = job->base.node->attrs;
    const float *scale = job->scale, *bias = job->bias;
    const float mean =
        attrs->rms ? 0 : from[0] + sum_about(from, length, from[0], false) / (float)length;
    const float gain =
        1 / sqrtf(sum_about(from, length, mean, true) / (float)length + attrs->epsilon);
    for (int64_t i = 0; i < length; i += FV_LANES) {
        fv_vec y = (fv_vload_part(from + i, length - i) - mean) * gain;
        if (scale)
            y *= fv_vload_part(scale + i, length - i);
        if (bias)
            y += fv_vload_part(bias + i, length - i);
        fv_vstore_part(to + i, y, length - i);
    }
}

static void layer_norm_batches(const void *job, int64_t first, int64_t end, int worker)
{
    (void)worker;
    fv_line_job_along(job, first, end, normalise_line);
}

static int layer_norm_axis(const fv_node *node)
{
    return fv_axis(((const fv_layer_norm_attrs *)node->attrs)->axis, node->inputs[0]->shape.rank);
}

/* Whether an optional scale or bias is one line, in the order of the input's own. */
static bool is_one_line(const fv_node *node, const fv_value *value)
{
    if (!value)
        return true;
    const fv_value *in = node->inputs[0];
    const fv_view view = fv_view_broadcast(&value->view, &value->shape, &in->shape);
    for (int axis = 0; axis < in->shape.rank; axis++)
        if (in->shape.dims[axis] > 1 &&
            view.strides[axis] != (axis < layer_norm_axis(node) ? 0 : in->view.strides[axis]))
            return false;
    return view.dtype == FV_F32;
}

static double layer_norm_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    fv_lines lines;
    if (!fv_cpu_is_float(node) || !fv_lines_find(node, ~0u << layer_norm_axis(node), &lines) ||
        lines.steps[FV_LINES_OUT] != 1 || !is_one_line(node, fv_node_input(node, FV_NORM_SCALE)) ||
        !is_one_line(node, fv_node_input(node, FV_NORM_BIAS)))
        return FV_UNFIT;
    return fv_cpu_memory_cost(step, fv_along_share(&lines));
}

static fv_status run_layer_norm(const fv_step *step, fv_stream *stream, void *const *buffers,
                                fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    fv_lines lines;
    fv_lines_find(node, ~0u << layer_norm_axis(node), &lines);
    fv_lines_cut(&lines, FV_BATCH_SIZE / lines.length, 1, step->device);
    const layer_norm_job job = {fv_line_job_of(step, &lines, buffers),
                                fv_step_address(step, buffers, fv_node_input(node, FV_NORM_SCALE)),
                                fv_step_address(step, buffers, fv_node_input(node, FV_NORM_BIAS))};
    fv_line_job_run(stream, layer_norm_batches, &job);
    return FV_OK;
}

/* Evenly spaced pixels with adjacent channels. */
typedef struct pixels {
    const float *in;
    float *out;
    int64_t in_pitch, out_pitch, channels;
} pixels;

static pixels pixels_of(const fv_step *step, void *const *buffers)
{
    const fv_value *in = step->nodes[0]->inputs[0], *out = step->nodes[0]->outputs[0];
    return (pixels){fv_step_address(step, buffers, in), fv_step_address(step, buffers, out),
                    fv_view_pitch(&in->view, &in->shape), fv_view_pitch(&out->view, &out->shape),
                    in->shape.dims[1]};
}

static double pixels_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] && (node->inputs[i]->view.dtype != FV_F32 ||
                                !fv_view_is_dense(&node->inputs[i]->view, &node->inputs[i]->shape)))
            return FV_UNFIT;
    if (!fv_cpu_is_float(node) || !fv_view_pitch(&in->view, &in->shape) ||
        !fv_view_pitch(&out->view, &out->shape))
        return FV_UNFIT;
    return fv_cpu_memory_cost(step, 0.5);
}

/* GroupNorm takes each channel's statistics in pieces of an image, then merges them. */
enum {
    PIECE_PIXELS = 128
};

typedef struct group_norm_job {
    pixels image;
    int64_t pixel_count;
    float *means, *squares; /* by piece and channel; the squares are summed about those means */
    float *centres, *gains, *offsets; /* by channel */
} group_norm_job;

static void measure_pieces(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const group_norm_job *job = context;
    const int64_t channels = job->image.channels, pitch = job->image.in_pitch;
    for (int64_t piece = first; piece < end; piece++) {
        const int64_t count = fv_min(PIECE_PIXELS, job->pixel_count - piece * PIECE_PIXELS);
        for (int64_t c = 0; c < channels; c += FV_LANES) {
            const float *x = job->image.in + piece * PIECE_PIXELS * pitch + c;
            /* A sample stands in for the mean, which one pass cannot know. */
            const fv_vec sample = fv_vload_part(x, channels - c);
            fv_vec sum = fv_vzero(), squares = sum;
            for (int64_t i = 1; i < count; i++) {
                const fv_vec d = fv_vload_part(x + i * pitch, channels - c) - sample;
                sum += d;
                squares += d * d;
            }
            const fv_vec drift = sum / (float)count;
            fv_vstore_part(job->means + piece * channels + c, sample + drift, channels - c);
            fv_vstore_part(job->squares + piece * channels + c, squares - sum * drift,
                           channels - c);
        }
    }
}

/* Sets the centres and gains of channels `first` to `end` - 1, before any scale. */
static void merge_group(const group_norm_job *job, int64_t first, int64_t end, float epsilon)
{
    double sum = 0, squares = 0;
    for (int64_t piece = 0; piece * PIECE_PIXELS < job->pixel_count; piece++) {
        const double count = (double)fv_min(PIECE_PIXELS, job->pixel_count - piece * PIECE_PIXELS);
        for (int64_t at = piece * job->image.channels + first, c = first; c < end; c++, at++) {
            sum += count * job->means[at];
            squares += job->squares[at] + count * job->means[at] * job->means[at];
        }
    }
    const double count = (double)(job->pixel_count * (end - first)), mean = sum / count;
    for (int64_t c = first; c < end; c++) {
        job->centres[c] = (float)mean;
        job->gains[c] = (float)(1 / sqrt(fmax(squares / count - mean * mean, 0) + epsilon));
    }
}

static void scale_pixels(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const group_norm_job job = *(const group_norm_job *)context;
    for (int64_t i = first; i < end; i++) {
        for (int64_t c = 0, left = job.image.channels; left > 0; c += FV_LANES, left -= FV_LANES) {
            const fv_vec x = fv_vload_part(job.image.in + i * job.image.in_pitch + c, left) -
                             fv_vload_part(job.centres + c, left);
            fv_vstore_part(job.image.out + i * job.image.out_pitch + c,
                           fv_vfma(x, fv_vload_part(job.gains + c, left),
                                   fv_vload_part(job.offsets + c, left)),
                           left);
        }
    }
}

static int64_t pieces_of(const fv_shape *shape)
{
    return fv_div_up(fv_shape_span(shape, 2, shape->rank), PIECE_PIXELS);
}

static fv_status prepare_group_norm(fv_step *step, fv_error *err)
{
    (void)err;
    const fv_shape *shape = &step->nodes[0]->inputs[0]->shape;
    step->workspace_size = (size_t)((2 * pieces_of(shape) + 3) * shape->dims[1]) * sizeof(float);
    return FV_OK;
}

static fv_status run_group_norm(const fv_step *step, fv_stream *stream, void *const *buffers,
                                fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const fv_group_norm_attrs *attrs = node->attrs;
    const fv_shape *shape = &node->inputs[0]->shape;
    const float *scale = fv_step_address(step, buffers, fv_node_input(node, FV_NORM_SCALE));
    const float *bias = fv_step_address(step, buffers, fv_node_input(node, FV_NORM_BIAS));
    const int64_t channels = shape->dims[1], pieces = pieces_of(shape);
    const int64_t group_size = attrs->num_groups ? channels / attrs->num_groups : 1;

    group_norm_job job = {pixels_of(step, buffers), fv_shape_span(shape, 2, shape->rank),
                          fv_step_workspace(step, buffers)};
    job.squares = job.means + pieces * channels;
    job.centres = job.squares + pieces * channels;
    job.gains = job.centres + channels;
    job.offsets = job.gains + channels;
    for (int64_t image = 0; image < shape->dims[0]; image++) {
        fv_cpu_parallel_ranges(stream, measure_pieces, &job, pieces, PIECE_PIXELS * channels);
        for (int64_t c = 0; c < channels; c++) {
            if (c % group_size == 0)
                merge_group(&job, c, c + group_size, attrs->epsilon);
            job.gains[c] *= scale ? scale[c] : 1;
            job.offsets[c] = bias ? bias[c] : 0;
        }
        fv_cpu_parallel_ranges(stream, scale_pixels, &job, job.pixel_count, channels);
        job.image.in += job.pixel_count * job.image.in_pitch;
        job.image.out += job.pixel_count * job.image.out_pitch;
    }
    return FV_OK;
}

typedef struct lrn_job {
    pixels all;
    const fv_lrn_attrs *attrs;
    fv_cpu_scratch scratch;
} lrn_job;

/* Room for a pixel's squares between zeros, and as much again for its factors. */
static int64_t lrn_line_size(const fv_lrn_attrs *attrs, int64_t channels)
{
    return fv_round_up(channels + attrs->size, FV_LANES) + FV_LANES;
}

static void raise_to(float *x, int64_t count, float exponent)
{
    /* Nearly every network has AlexNet's exponent. */
    if (exponent == -0.75f) {
        for (int64_t i = 0; i < count; i += FV_LANES) {
            const fv_vec root = fv_vsqrt(fv_vload(x + i));
            fv_vstore(x + i, 1.0f / (root * fv_vsqrt(root)));
        }
        return;
    }
    fv_cpu_unary(&(fv_unary){FV_LOG}, x, x, count);
    fv_cpu_unary(&(fv_unary){FV_AFFINE, exponent}, x, x, count);
    fv_cpu_unary(&(fv_unary){FV_EXP}, x, x, count);
}

static void lrn_pixels(const void *context, int64_t first, int64_t end, int worker)
{
    const lrn_job *job = context;
    const fv_lrn_attrs attrs = *job->attrs;
    const int64_t channels = job->all.channels, line_size = lrn_line_size(&attrs, channels);
    float *squares = fv_cpu_own_scratch(job->scratch, worker), *factors = squares + line_size;
    memset(squares, 0, (size_t)line_size * sizeof(float));
    for (int64_t i = first; i < end; i++) {
        const float *in = job->all.in + i * job->all.in_pitch;
        for (int64_t c = 0; c < channels; c += FV_LANES) {
            const fv_vec x = fv_vload_part(in + c, channels - c);
            fv_vstore(squares + (attrs.size - 1) / 2 + c, x * x);
        }
        for (int64_t c = 0; c < channels; c += FV_LANES) {
            fv_vec sum = fv_vzero();
            for (int64_t tap = 0; tap < attrs.size; tap++)
                sum += fv_vload(squares + c + tap);
            fv_vstore(factors + c, sum * (attrs.alpha / (float)attrs.size) + attrs.bias);
        }
        raise_to(factors, channels, -attrs.beta);
        for (int64_t c = 0; c < channels; c += FV_LANES)
            fv_vstore_part(job->all.out + i * job->all.out_pitch + c,
                           fv_vload_part(in + c, channels - c) * fv_vload(factors + c),
                           channels - c);
    }
}

static double lrn_cost(const fv_step *step)
{
    enum {
        WIDEST_WINDOW = 1024
    };
    const fv_lrn_attrs *attrs = step->nodes[0]->attrs;
    return attrs->size <= WIDEST_WINDOW ? pixels_cost(step) : FV_UNFIT;
}

static fv_status prepare_lrn(fv_step *step, fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    fv_cpu_reserve_scratch(step, 2 * lrn_line_size(node->attrs, node->inputs[0]->shape.dims[1]));
    return FV_OK;
}

static fv_status run_lrn(const fv_step *step, fv_stream *stream, void *const *buffers,
                         fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const lrn_job job = {pixels_of(step, buffers), node->attrs, fv_cpu_scratch_of(step, buffers)};
    fv_cpu_parallel_ranges(stream, lrn_pixels, &job,
                           fv_shape_count(&node->inputs[0]->shape) / job.all.channels,
                           job.all.channels);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"layer-norm", {&fv_op_layer_norm}, .cost = layer_norm_cost, .run = run_layer_norm},
    {"group-norm",
     {&fv_op_group_norm},
     .cost = pixels_cost,
     .prepare = prepare_group_norm,
     .run = run_group_norm},
    {"lrn", {&fv_op_lrn}, .cost = lrn_cost, .prepare = prepare_lrn, .run = run_lrn},
};
FV_CPU_FAMILY(normalise, rows);
