/*
 * Pooling over channels-last pixels, in two passes: a window's rows are combined into one line,
 * and then each window's part of that line. So a k x k window costs 2k, and not k^2.
 */
#include "ops/pool.h"

#include "cpu/kernels/kernel.h"

enum {
    LINE_SIZE = 4096
}; /* floats of scratch to aim for, so that it stays in L1 */

/* Strides in floats. */
typedef struct maps {
    float *data;
    int64_t image, z, y, x;
} maps;

typedef struct pool_job {
    fv_window window;
    const fv_pool_attrs *attrs;
    int piece, pieces; /* outputs in one item, and items in a row */
    maps in, out;
    fv_cpu_scratch scratch;
} pool_job;

/* The taps of one window that lie inside the input. */
typedef struct taps {
    int64_t first; /* an input index */
    int count;
    int divisor;
} taps;

FV_INLINE int taps_below(const fv_window_axis *axis, int64_t start, int64_t limit)
{
    const int64_t room = fv_max(limit - start, 0);
    return (int)fv_min(axis->size, axis->dilation == 1 ? room : fv_div_up(room, axis->dilation));
}

FV_INLINE taps taps_of(const fv_window_axis *axis, int64_t output, bool counts_padding)
{
    const int64_t start = output * axis->stride - axis->pad;
    const int skipped = taps_below(axis, start, 0),
              count = taps_below(axis, start, axis->in) - skipped;
    return (taps){start + (int64_t)skipped * axis->dilation, count,
                  counts_padding ? taps_below(axis, start, axis->in + axis->pad_end) : count};
}

FV_INLINE fv_vec combine(bool is_max, fv_vec total, fv_vec x)
{
    return is_max ? fv_vmax_number(x, total) : total + x;
}

/* to = scale times the combination of `outer` x `inner` rows of `length` floats. */
FV_INLINE void combine_rows(bool is_max, float *to, const float *from, int64_t length, int outer,
                            int64_t outer_stride, int inner, int64_t inner_stride, float scale)
{
    enum {
        VECTORS = 4,
        BLOCK = VECTORS * FV_LANES
    };
    const fv_vec nothing = fv_vset(is_max ? NAN : 0);
    int64_t i = 0;
    for (; i + BLOCK <= length; i += BLOCK) {
        fv_vec totals[VECTORS] = {nothing, nothing, nothing, nothing};
        for (int o = 0; o < outer; o++) {
            const float *row = from + i + o * outer_stride;
            for (int t = 0; t < inner; t++, row += inner_stride) {
                FV_UNROLL
                for (int64_t v = 0; v < VECTORS; v++)
                    totals[v] = combine(is_max, totals[v], fv_vload(row + v * FV_LANES));
            }
        }
        FV_UNROLL
        for (int64_t v = 0; v < VECTORS; v++)
            fv_vstore(to + i + v * FV_LANES, is_max ? totals[v] : totals[v] * scale);
    }
    for (; i < length; i += FV_LANES) {
        fv_vec total = nothing;
        for (int o = 0; o < outer; o++)
            for (int t = 0; t < inner; t++)
                total = combine(
                    is_max, total,
                    fv_vload_part(from + i + o * outer_stride + t * inner_stride, length - i));
        fv_vstore_part(to + i, is_max ? total : total * scale, length - i);
    }
}

FV_INLINE void pool_piece(bool is_max, const pool_job *job, int64_t item, float *line)
{
    const fv_window *w = &job->window;
    const bool counts_padding = job->attrs->count_include_pad;
    const int64_t channels = w->in_channels, row = item / job->pieces, plane = row / w->y.out;
    const int64_t image = plane / w->z.out, out_z = plane % w->z.out, out_y = row % w->y.out;
    const int64_t first = item % job->pieces * job->piece,
                  end = fv_min(first + job->piece, w->x.out);
    const taps z = taps_of(&w->z, out_z, counts_padding), y = taps_of(&w->y, out_y, counts_padding);

    const int64_t left = fv_max(first * w->x.stride - w->x.pad, 0);
    const int64_t right = fv_min(
        (end - 1) * w->x.stride - w->x.pad + (int64_t)(w->x.size - 1) * w->x.dilation + 1, w->x.in);
    const float *in =
        job->in.data + image * job->in.image + z.first * job->in.z + y.first * job->in.y;
    const int64_t run = job->in.x == channels ? right - left : 1; /* adjacent pixels */
    for (int64_t x = left; x < right; x += run)
        combine_rows(is_max, line + (x - left) * channels, in + x * job->in.x, run * channels,
                     z.count, job->in.z * w->z.dilation, y.count, job->in.y * w->y.dilation, 1);

    float *out = job->out.data + image * job->out.image + out_z * job->out.z + out_y * job->out.y;
    for (int64_t out_x = first; out_x < end; out_x++) {
        const taps x = taps_of(&w->x, out_x, counts_padding);
        const float divisor = (float)z.divisor * (float)y.divisor * (float)x.divisor;
        combine_rows(is_max, out + out_x * job->out.x, line + (x.first - left) * channels, channels,
                     1, 0, x.count, channels * w->x.dilation, 1 / divisor);
    }
}

static void pool_pieces(const void *context, int64_t first, int64_t end, int worker)
{
    const pool_job *job = context;
    float *line = fv_cpu_own_scratch(job->scratch, worker);
    for (int64_t item = first; item < end; item++) {
        if (job->attrs->kind == FV_POOL_MAX)
            pool_piece(true, job, item, line);
        else
            pool_piece(false, job, item, line);
    }
}

static bool has_adjacent_channels(const fv_value *value)
{
    return value->shape.dims[1] == 1 || value->view.strides[1] == 1;
}

/* What a window of nothing but padding gives is left to the reference. */
static bool has_empty_windows(const fv_window_axis *axis)
{
    return axis->dilation > axis->in || taps_of(axis, 0, false).count == 0 ||
           taps_of(axis, axis->out - 1, false).count == 0;
}

static double cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const fv_window w = fv_pool_window(node);
    if (!fv_cpu_is_float(node) || !has_adjacent_channels(node->inputs[0]) ||
        !has_adjacent_channels(node->outputs[0]) || has_empty_windows(&w.z) ||
        has_empty_windows(&w.y) || has_empty_windows(&w.x))
        return FV_UNFIT;
    return fv_cpu_memory_cost(step, 0.7);
}

static int64_t reach(const fv_window_axis *axis)
{
    return (int64_t)(axis->size - 1) * axis->dilation + 1;
}

static int piece_size(const fv_window *w)
{
    /* Neighbouring pieces share a window's reach, so each is at least a few of those long. */
    const int64_t pixels = fv_max(LINE_SIZE / w->in_channels, 4 * reach(&w->x));
    return (int)fv_div_up(w->x.out, fv_div_up(w->x.out, fv_div_up(pixels, w->x.stride)));
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    (void)err;
    const fv_window w = fv_pool_window(step->nodes[0]);
    const int64_t pixels = (int64_t)(piece_size(&w) - 1) * w.x.stride + reach(&w.x);
    fv_cpu_reserve_scratch(step, fv_min(pixels, w.x.in) * w.in_channels);
    return FV_OK;
}

static maps maps_of(const fv_step *step, void *const *buffers, const fv_value *value)
{
    const int rank = value->shape.rank;
    const int64_t *strides = value->view.strides;
    return (maps){fv_step_address(step, buffers, value), strides[0],
                  rank > 4 ? strides[rank - 3] : 0, rank > 3 ? strides[rank - 2] : 0,
                  strides[rank - 1]};
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const fv_window w = fv_pool_window(node);
    const int piece = piece_size(&w);
    const pool_job job = {w,
                          node->attrs,
                          piece,
                          (int)fv_div_up(w.x.out, piece),
                          maps_of(step, buffers, node->inputs[0]),
                          maps_of(step, buffers, node->outputs[0]),
                          fv_cpu_scratch_of(step, buffers)};
    fv_cpu_parallel_ranges(stream, pool_pieces, &job,
                           (int64_t)w.batch * w.z.out * w.y.out * job.pieces,
                           (int64_t)piece * w.in_channels * w.y.size);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"pool", {&fv_op_pool}, .cost = cost, .prepare = prepare, .run = run}};
FV_CPU_FAMILY(pool, rows);
