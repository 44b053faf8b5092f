/* Reduce and ArgMax. */
#include "ops/reduce.h"

#include "cpu/kernels/line_job.h"

enum {
    ALONG,
    ACROSS
};

/* Totals grow by partial sums of this many terms, which keeps long sums accurate. */
enum {
    RUN = 64
};

/* The kinds that differ before the end; the others finish one of these. */
static fv_reduce_kind base_kind(fv_reduce_kind kind)
{
    if (kind == FV_REDUCE_MEAN || kind == FV_REDUCE_LOG_SUM)
        return FV_REDUCE_SUM;
    return kind == FV_REDUCE_L2 ? FV_REDUCE_SUM_SQUARE : kind;
}

FV_INLINE float neutral(fv_reduce_kind kind)
{
    if (kind == FV_REDUCE_MAX || kind == FV_REDUCE_MIN)
        return kind == FV_REDUCE_MAX ? -INFINITY : INFINITY;
    return kind == FV_REDUCE_PROD ? 1 : 0;
}

FV_INLINE fv_vec combine(fv_reduce_kind kind, fv_vec a, fv_vec b)
{
    if (kind == FV_REDUCE_MAX || kind == FV_REDUCE_MIN)
        return kind == FV_REDUCE_MAX ? fv_vlarger(a, b) : fv_vsmaller(a, b);
    return kind == FV_REDUCE_PROD ? a * b : a + b;
}

FV_INLINE fv_vec take_in(fv_reduce_kind kind, fv_vec total, fv_vec x)
{
    return combine(kind, total,
                   kind == FV_REDUCE_L1           ? fv_vabs(x)
                   : kind == FV_REDUCE_SUM_SQUARE ? x * x
                                                  : x);
}

FV_INLINE void accumulate_as(fv_reduce_kind kind, float *totals, fv_matrix in, int64_t rows,
                             int64_t columns)
{
    for (int64_t start = 0; start < rows; start += RUN) {
        const int64_t end = fv_min(start + RUN, rows);
        for (int64_t c = 0; c < columns; c += FV_LANES) {
            fv_vec even = fv_vset(neutral(kind)), odd = even;
            const float *x = in.data + start * in.row_stride + c;
            int64_t r = start;
            for (; r + 1 < end; r += 2, x += 2 * in.row_stride) {
                even = take_in(kind, even, fv_vload_part(x, columns - c));
                odd = take_in(kind, odd, fv_vload_part(x + in.row_stride, columns - c));
            }
            if (r < end)
                even = take_in(kind, even, fv_vload_part(x, columns - c));
            fv_vstore(totals + c, combine(kind, fv_vload(totals + c), combine(kind, even, odd)));
        }
    }
}

/* Takes each of `in`'s adjacent columns into its total. `totals` holds whole vectors. */
static void accumulate(fv_reduce_kind kind, float *totals, fv_matrix in, int64_t rows,
                       int64_t columns)
{
    switch (kind) {
    case FV_REDUCE_MAX:
        accumulate_as(FV_REDUCE_MAX, totals, in, rows, columns);
        break;
    case FV_REDUCE_MIN:
        accumulate_as(FV_REDUCE_MIN, totals, in, rows, columns);
        break;
    case FV_REDUCE_PROD:
        accumulate_as(FV_REDUCE_PROD, totals, in, rows, columns);
        break;
    case FV_REDUCE_L1:
        accumulate_as(FV_REDUCE_L1, totals, in, rows, columns);
        break;
    case FV_REDUCE_SUM_SQUARE:
        accumulate_as(FV_REDUCE_SUM_SQUARE, totals, in, rows, columns);
        break;
    default:
        accumulate_as(FV_REDUCE_SUM, totals, in, rows, columns);
    }
}

static float finish(fv_reduce_kind kind, float total, int64_t length)
{
    if (kind == FV_REDUCE_MEAN)
        return total / (float)length;
    return kind == FV_REDUCE_L2 ? sqrtf(total) : kind == FV_REDUCE_LOG_SUM ? logf(total) : total;
}

/* Folds the line into rows of one vector, and then the lanes into one. */
static float reduce_line(fv_reduce_kind kind, float *line, int64_t length)
{
    const int64_t rows = length / FV_LANES;
    float lanes[FV_LANES], tail[FV_LANES];
    fv_vstore(lanes, fv_vset(neutral(kind)));
    fv_vstore(tail, fv_vload_or(line + rows * FV_LANES, length % FV_LANES, neutral(kind)));
    accumulate(kind, lanes, (fv_matrix){line, FV_LANES, 1}, rows, FV_LANES);
    accumulate(kind, lanes, (fv_matrix){tail, FV_LANES, 1}, 1, FV_LANES);
    fv_vec total = fv_vset(lanes[0]);
    for (int i = 1; i < FV_LANES; i++)
        total = combine(kind, total, fv_vset(lanes[i]));
    return total[0];
}

static void reduce_batches(const fv_line_job *job, int64_t first, int64_t end, int worker,
                           int variant)
{
    const fv_reduce_kind kind = ((const fv_reduce_attrs *)job->node->attrs)->kind,
                         base = base_kind(kind);
    const int64_t length = job->lines.length;
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&job->lines, index);
        const fv_matrix in = fv_line_matrix(job, &batch, FV_LINES_IN),
                        out = fv_line_matrix(job, &batch, FV_LINES_OUT);
        float totals[FV_WIDEST_BATCH];
        for (int64_t i = 0; i < FV_WIDEST_BATCH; i += FV_LANES)
            fv_vstore(totals + i, fv_vset(neutral(base)));
        if (variant == ACROSS)
            accumulate(base, totals, fv_line_panel(job, &batch, worker), length, batch.count);
        for (int64_t i = 0; i < batch.count; i++) {
            const float total = variant == ACROSS
                                    ? totals[i]
                                    : reduce_line(base, in.data + i * in.column_stride, length);
            out.data[i * out.column_stride] = finish(kind, total, length);
        }
    }
}

static void reduce_along(const void *job, int64_t first, int64_t end, int worker)
{
    reduce_batches(job, first, end, worker, ALONG);
}

static void reduce_across(const void *job, int64_t first, int64_t end, int worker)
{
    reduce_batches(job, first, end, worker, ACROSS);
}

/* Of up to a vector of columns; `left` remain. */
static fv_vec find_extremes(const fv_arg_max_attrs *attrs, fv_matrix in, int64_t length,
                            int64_t left)
{
    const float sign = attrs->smallest ? -1 : 1;
    fv_vec best = fv_vload_part(in.data, left) * sign, where = fv_vzero();
    for (int64_t i = 1; i < length; i++) {
        const fv_vec x = fv_vload_part(in.data + i * in.row_stride, left) * sign;
        const fv_vmask wins = attrs->select_last_index ? fv_vat_most(best, x) : fv_vless(best, x);
        best = fv_vselect(wins, x, best);
        where = fv_vselect(wins, fv_vset((float)i), where);
    }
    return where;
}

static void arg_max_across(const void *context, int64_t first, int64_t end, int worker)
{
    const fv_line_job *job = context;
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&job->lines, index);
        const fv_matrix in = fv_line_panel(job, &batch, worker);
        int64_t *out = (int64_t *)job->data[FV_LINES_OUT] + batch.offsets[FV_LINES_OUT];
        for (int64_t i = 0; i < batch.count; i += FV_LANES) {
            const fv_vec where = find_extremes(job->node->attrs, fv_matrix_from(in, 0, i),
                                               job->lines.length, batch.count - i);
            for (int lane = 0; lane < fv_min(FV_LANES, batch.count - i); lane++)
                out[(i + lane) * job->lines.strides[FV_LINES_OUT]] = (int64_t)where[lane];
        }
    }
}

static bool is_arg_max(const fv_step *step)
{
    return step->nodes[0]->op == &fv_op_arg_max;
}

static bool goes_across(const fv_step *step)
{
    return is_arg_max(step) || step->variant == ACROSS;
}

static bool find_lines(const fv_step *step, fv_lines *lines)
{
    const fv_node *node = step->nodes[0];
    const uint32_t axes = is_arg_max(step)
                              ? 1u << fv_axis(((const fv_arg_max_attrs *)node->attrs)->axis,
                                              node->inputs[0]->shape.rank)
                              : fv_reduce_axes(node);
    if (!fv_lines_find(node, axes, lines))
        return false;
    const bool is_in_place = goes_across(step) && lines->strides[FV_LINES_IN] == 1;
    const int64_t widest =
        is_in_place ? FV_WIDEST_BATCH : fv_min(FV_BATCH_SIZE / lines->length, FV_WIDEST_BATCH);
    fv_lines_cut(lines, widest, goes_across(step) ? FV_LANES : 1, step->device);
    return true;
}

static double reduce_cost(const fv_step *step)
{
    const fv_reduce_attrs *attrs = step->nodes[0]->attrs;
    fv_lines lines;
    if (!fv_cpu_is_float(step->nodes[0]) || attrs->kind == FV_REDUCE_LOG_SUM_EXP ||
        !find_lines(step, &lines))
        return FV_UNFIT;
    return fv_cpu_memory_cost(step,
                              goes_across(step) ? fv_across_share(&lines) : fv_along_share(&lines));
}

static double arg_max_cost(const fv_step *step)
{
    enum {
        LARGEST_EXACT_FLOAT = 1 << 24
    };
    fv_lines lines;
    if (step->nodes[0]->inputs[0]->view.dtype != FV_F32 || !find_lines(step, &lines) ||
        lines.length > LARGEST_EXACT_FLOAT)
        return FV_UNFIT;
    return fv_cpu_memory_cost(step, fv_across_share(&lines));
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    (void)err;
    fv_lines lines;
    if (find_lines(step, &lines) && goes_across(step))
        fv_cpu_reserve_scratch(step, fv_line_panel_size(&lines, FV_LINES_IN));
    return FV_OK;
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    fv_lines lines;
    find_lines(step, &lines);
    const fv_line_job job = fv_line_job_of(step, &lines, buffers);
    fv_line_job_run(stream,
                    is_arg_max(step)    ? arg_max_across
                    : goes_across(step) ? reduce_across
                                        : reduce_along,
                    &job);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"reduce", {&fv_op_reduce}, .variants = 2, .cost = reduce_cost, .prepare = prepare, .run = run},
    {"arg-max", {&fv_op_arg_max}, .cost = arg_max_cost, .prepare = prepare, .run = run},
};
FV_CPU_FAMILY(reduce, rows);
