/*
 * Pooling over channels-last pixels, in two passes: a window's rows are combined into one line,
 * and then each window's part of that line. So a k x k window costs 2k, and not k^2.
 */
#include "ops/pool.h"

#include "cpu/kernels/kernel.h"

enum {
    LINE_SIZE = 4096
}; /* floats of scratch to aim for, so that it stays in L1 */

/* Strides in bytes. */
typedef struct maps {
    char *data;
    int64_t image, z, y, x;
} maps;

typedef enum method {
    MEAN,
    MAX,
    MAX_OF_BYTES,
} method;

typedef struct pool_job {
    fv_window window;
    method method;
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

/* `outer` x `inner` rows of `length` elements, with strides in bytes. */
typedef struct stack {
    const char *data;
    int64_t length;
    int outer, inner;
    int64_t outer_stride, inner_stride;
} stack;

FV_INLINE const void *row_of(const stack *from, int outer, int inner)
{
    return from->data + outer * from->outer_stride + inner * from->inner_stride;
}

FV_INLINE void combine_floats(bool is_max, float *to, stack from, float scale)
{
    const int64_t length = from.length;
    enum {
        VECTORS = 4,
        BLOCK = VECTORS * FV_LANES
    };
    const fv_vec nothing = fv_vset(is_max ? NAN : 0);
    int64_t i = 0;
    for (; i + BLOCK <= length; i += BLOCK) {
        fv_vec totals[VECTORS] = {nothing, nothing, nothing, nothing};
        for (int o = 0; o < from.outer; o++) {
            for (int t = 0; t < from.inner; t++) {
                const float *row = (const float *)row_of(&from, o, t) + i;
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
        for (int o = 0; o < from.outer; o++)
            for (int t = 0; t < from.inner; t++)
                total = combine(is_max, total,
                                fv_vload_part((const float *)row_of(&from, o, t) + i, length - i));
        fv_vstore_part(to + i, is_max ? total : total * scale, length - i);
    }
}

/* `width` at a time, which compilers make a vector. The last may overlap the one before. */
FV_INLINE void combine_bytes(int64_t width, uint8_t *to, stack from)
{
    for (int64_t done = 0; done < from.length; done += width) {
        const int64_t at = fv_min(done, from.length - width);
        uint8_t largest[sizeof(fv_vec)] = {0};
        for (int o = 0; o < from.outer; o++) {
            for (int t = 0; t < from.inner; t++) {
                const uint8_t *row = (const uint8_t *)row_of(&from, o, t) + at;
                for (int i = 0; i < width; i++)
                    largest[i] = row[i] > largest[i] ? row[i] : largest[i];
            }
        }
        memcpy(to + at, largest, (size_t)width);
    }
}

/* A mean is `scale` times the sum. */
FV_INLINE void combine_rows(method how, void *to, stack from, float scale)
{
    if (how != MAX_OF_BYTES)
        combine_floats(how == MAX, to, from, scale);
    else if (from.length >= (int64_t)sizeof(fv_vec))
        combine_bytes(sizeof(fv_vec), to, from);
    else if (from.length >= 16)
        combine_bytes(16, to, from);
    else
        combine_bytes(1, to, from);
}

FV_INLINE void pool_piece(method how, const pool_job *job, int64_t item, char *line)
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
    const int64_t pixel = channels * (how == MAX_OF_BYTES ? 1 : (int64_t)sizeof(float));
    const char *in =
        job->in.data + image * job->in.image + z.first * job->in.z + y.first * job->in.y;
    const int64_t run = job->in.x == pixel ? right - left : 1; /* adjacent pixels */
    for (int64_t x = left; x < right; x += run)
        combine_rows(how, line + (x - left) * pixel,
                     (stack){in + x * job->in.x, run * channels, z.count, y.count,
                             job->in.z * w->z.dilation, job->in.y * w->y.dilation},
                     1);

    char *out = job->out.data + image * job->out.image + out_z * job->out.z + out_y * job->out.y;
    for (int64_t out_x = first; out_x < end; out_x++) {
        const taps x = taps_of(&w->x, out_x, counts_padding);
        const float divisor = (float)z.divisor * (float)y.divisor * (float)x.divisor;
        combine_rows(how, out + out_x * job->out.x,
                     (stack){line + (x.first - left) * pixel, channels, 1, x.count, 0,
                             pixel * w->x.dilation},
                     1 / divisor);
    }
}

static void pool_pieces(const void *context, int64_t first, int64_t end, int worker)
{
    const pool_job *job = context;
    char *line = (char *)fv_cpu_own_scratch(job->scratch, worker);
    for (int64_t item = first; item < end; item++) {
        if (job->method == MEAN)
            pool_piece(MEAN, job, item, line);
        else if (job->method == MAX)
            pool_piece(MAX, job, item, line);
        else
            pool_piece(MAX_OF_BYTES, job, item, line);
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

static method method_of(const fv_node *node)
{
    if (((const fv_pool_attrs *)node->attrs)->kind != FV_POOL_MAX)
        return MEAN;
    return node->inputs[0]->view.dtype == FV_U8 ? MAX_OF_BYTES : MAX;
}

static double cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    const fv_window w = fv_pool_window(node);
    if (!(fv_cpu_is_float(node) || method_of(node) == MAX_OF_BYTES) ||
        !has_adjacent_channels(node->inputs[0]) || !has_adjacent_channels(node->outputs[0]) ||
        has_empty_windows(&w.z) || has_empty_windows(&w.y) || has_empty_windows(&w.x))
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
    const int64_t *strides = value->view.strides, size = (int64_t)fv_dtype_size(value->view.dtype);
    return (maps){fv_step_address(step, buffers, value), size * strides[0],
                  rank > 4 ? size * strides[rank - 3] : 0, rank > 3 ? size * strides[rank - 2] : 0,
                  size * strides[rank - 1]};
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const fv_window w = fv_pool_window(node);
    const int piece = piece_size(&w);
    const pool_job job = {w,
                          method_of(node),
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
