/* Reduce and ArgMax. */
#include "ops/reduce.h"

#include "cpu/kernels/line_job.h"
#include "cpu/kernels/unary.h"

/*
 * IN_PIECES is for global pooling, which has few lines. It goes across them too, but threads share
 * out the pixels and not the channels, so each reads what it wrote in the layer before.
 */
enum {
    ALONG,
    ACROSS,
    IN_PIECES,
    VARIANTS,
};

enum {
    PIECES = 16,
    VECTORS = 4,
    BLOCK = VECTORS * FV_LANES,
    RUN = 32, /* totals grow by partial sums of this many terms, which keeps long sums accurate */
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

/* On `vectors` of columns, of which the last may be partial: `left` remain. */
FV_INLINE void accumulate_block(fv_reduce_kind kind, int vectors, float *totals, fv_matrix in,
                                int64_t rows, int64_t left)
{
    fv_vec parts[VECTORS];
    FV_UNROLL
    for (int v = 0; v < vectors; v++)
        parts[v] = fv_vset(neutral(kind));
    for (; rows > 0; rows--, in.data += in.row_stride) {
        FV_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            parts[v] =
                take_in(kind, parts[v],
                        fv_vload_part(in.data + v * FV_LANES, vectors > 1 ? FV_LANES : left));
    }
    FV_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        fv_vstore(totals + v * FV_LANES, combine(kind, fv_vload(totals + v * FV_LANES), parts[v]));
}

FV_INLINE void accumulate_as(fv_reduce_kind kind, float *totals, fv_matrix in, int64_t rows,
                             int64_t columns)
{
    for (int64_t r = 0; r < rows; r += RUN) {
        const int64_t run = fv_min(RUN, rows - r);
        int64_t c = 0;
        for (; c + BLOCK <= columns; c += BLOCK)
            accumulate_block(kind, VECTORS, totals + c, fv_matrix_from(in, r, c), run, BLOCK);
        for (; c < columns; c += FV_LANES)
            accumulate_block(kind, 1, totals + c, fv_matrix_from(in, r, c), run, columns - c);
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

static fv_reduce_kind kind_of(const fv_line_job *job)
{
    return ((const fv_reduce_attrs *)job->node->attrs)->kind;
}

static void clear(fv_reduce_kind kind, float *totals, int64_t count)
{
    for (int64_t i = 0; i < count; i += FV_LANES)
        fv_vstore(totals + i, fv_vset(neutral(kind)));
}

/* Takes in one more total for each line. */
static void merge(fv_reduce_kind kind, float *totals, fv_matrix others, int64_t rows,
                  int64_t columns)
{
    accumulate(kind == FV_REDUCE_L1 || kind == FV_REDUCE_SUM_SQUARE ? FV_REDUCE_SUM : kind, totals,
               others, rows, columns);
}

static void finish(const fv_line_job *job, fv_matrix out, float *totals, int64_t count)
{
    const fv_reduce_kind kind = kind_of(job);
    if (kind == FV_REDUCE_MEAN)
        fv_cpu_unary(&(fv_unary){FV_AFFINE, 1 / (float)job->lines.length}, totals, totals, count);
    else if (kind == FV_REDUCE_L2 || kind == FV_REDUCE_LOG_SUM)
        fv_cpu_unary(&(fv_unary){kind == FV_REDUCE_L2 ? FV_SQRT : FV_LOG}, totals, totals, count);
    fv_cpu_move(out, (fv_matrix){totals, 0, 1}, 1, count);
}

/* Folds the line into rows of one block, and then the block into one total. */
static float reduce_line(fv_reduce_kind kind, float *line, int64_t length)
{
    const int64_t rows = length / BLOCK, whole = length / FV_LANES * FV_LANES;
    float block[BLOCK], lanes[FV_LANES];
    clear(kind, block, BLOCK);
    accumulate(kind, block, (fv_matrix){line, BLOCK, 1}, rows, BLOCK);
    accumulate(kind, block, (fv_matrix){line + rows * BLOCK, 0, 1}, 1, whole - rows * BLOCK);
    fv_vstore(lanes, fv_vload_or(line + whole, length - whole, neutral(kind)));
    accumulate(kind, block, (fv_matrix){lanes, 0, 1}, 1, FV_LANES);

    clear(kind, lanes, FV_LANES);
    merge(kind, lanes, (fv_matrix){block, FV_LANES, 1}, VECTORS, FV_LANES);
    fv_vec total = fv_vset(lanes[0]);
    for (int i = 1; i < FV_LANES; i++)
        total = combine(kind, total, fv_vset(lanes[i]));
    return total[0];
}

static void reduce_along(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const fv_line_job *job = context;
    float totals[FV_WIDEST_BATCH];
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&job->lines, index);
        const fv_matrix in = fv_line_matrix(job, &batch, FV_LINES_IN);
        for (int64_t i = 0; i < batch.count; i++)
            totals[i] = reduce_line(base_kind(kind_of(job)), in.data + i * in.column_stride,
                                    job->lines.length);
        finish(job, fv_line_matrix(job, &batch, FV_LINES_OUT), totals, batch.count);
    }
}

static void reduce_across(const void *context, int64_t first, int64_t end, int worker)
{
    const fv_line_job *job = context;
    const fv_reduce_kind kind = base_kind(kind_of(job));
    float totals[FV_WIDEST_BATCH];
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&job->lines, index);
        clear(kind, totals, batch.count);
        accumulate(kind, totals, fv_line_panel(job, &batch, worker), job->lines.length,
                   batch.count);
        finish(job, fv_line_matrix(job, &batch, FV_LINES_OUT), totals, batch.count);
    }
}

/* One row of totals for each piece, and one more for their sum. */
static fv_matrix piece_totals(const fv_line_job *job, int64_t piece)
{
    const int64_t pitch = fv_round_up(job->lines.count, BLOCK);
    return (fv_matrix){job->scratch.data + piece * pitch, pitch, 1};
}

static void reduce_pieces(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const fv_line_job *job = context;
    const fv_lines *lines = &job->lines;
    const fv_reduce_kind kind = base_kind(kind_of(job));
    const fv_matrix in = fv_line_matrix(job, &(fv_line_batch){0}, FV_LINES_IN);
    for (int64_t piece = first; piece < end; piece++) {
        const int64_t start = lines->length * piece / PIECES,
                      stop = lines->length * (piece + 1) / PIECES;
        clear(kind, piece_totals(job, piece).data, lines->count);
        accumulate(kind, piece_totals(job, piece).data, fv_matrix_from(in, start, 0), stop - start,
                   lines->count);
    }
}

static void reduce_in_pieces(fv_stream *stream, const fv_line_job *job)
{
    const fv_reduce_kind kind = base_kind(kind_of(job));
    const int64_t count = job->lines.count;
    fv_cpu_parallel_ranges(stream, reduce_pieces, job, PIECES, job->lines.length * count / PIECES);
    float *totals = piece_totals(job, PIECES).data;
    clear(kind, totals, count);
    merge(kind, totals, piece_totals(job, 0), PIECES, count);
    finish(job, fv_line_matrix(job, &(fv_line_batch){0}, FV_LINES_OUT), totals, count);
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
    return is_arg_max(step) || step->variant != ALONG;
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
    if (step->variant != IN_PIECES)
        return fv_cpu_memory_cost(step, step->variant == ACROSS ? fv_across_share(&lines)
                                                                : fv_along_share(&lines));
    if (lines.strides[FV_LINES_IN] != 1 || fv_shape_count(&lines.outer) > 1 ||
        lines.length < 8 * (int64_t)PIECES)
        return FV_UNFIT;
    return fv_cpu_memory_cost(step, 1.25 * fv_across_share(&lines));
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
    find_lines(step, &lines);
    if (step->variant == IN_PIECES)
        step->workspace_size =
            (size_t)fv_round_up(lines.count, BLOCK) * (PIECES + 1) * sizeof(float);
    else if (goes_across(step))
        fv_cpu_reserve_scratch(step, fv_line_panel_size(&lines, FV_LINES_IN));
    return FV_OK;
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    fv_lines lines;
    find_lines(step, &lines);
    const fv_line_job job = fv_line_job_of(step, &lines, buffers);
    if (is_arg_max(step))
        fv_line_job_run(stream, arg_max_across, &job);
    else if (step->variant == IN_PIECES)
        reduce_in_pieces(stream, &job);
    else
        fv_line_job_run(stream, step->variant == ACROSS ? reduce_across : reduce_along, &job);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"reduce",
     {&fv_op_reduce},
     .variants = VARIANTS,
     .cost = reduce_cost,
     .prepare = prepare,
     .run = run},
    {"arg-max", {&fv_op_arg_max}, .cost = arg_max_cost, .prepare = prepare, .run = run},
};
FV_CPU_FAMILY(reduce, rows);
