#include "cpu/kernels/line_job.h"
#include "cpu/kernels/unary.h"
#include "cpu/simd/maths.h"
#include "ops/reduce.h"

enum {
    ALONG,
    ACROSS
};

static bool is_log(const fv_line_job *job)
{
    return ((const fv_softmax_attrs *)job->node->attrs)->log;
}

/*
 * A sum of exponentials, with the terms that are exactly 1 counted apart. The largest always is,
 * and would swamp the small ones that its own logarithm consists of.
 */
typedef struct exp_sum {
    fv_vec ones, rest;
} exp_sum;

/* Returns e^x, or x if `log`. */
FV_INLINE fv_vec add_term(exp_sum *sum, fv_vec x, bool log)
{
    const fv_vec e = fv_vexp(x);
    const fv_vec one = log ? fv_vselect(fv_vat_most(fv_vzero(), x), e, fv_vzero()) : fv_vzero();
    sum->ones += one;
    sum->rest += e - one;
    return log ? x : e;
}

static void softmax_line(const void *job, float *to, const float *from, int64_t length)
{
    const bool log = is_log(job);
    fv_vec largest = fv_vset(-INFINITY);
    for (int64_t i = 0; i < length; i += FV_LANES)
        largest = fv_vmax(largest, fv_vload_or(from + i, length - i, -INFINITY));
    const float shift = fv_vlargest(largest);

    exp_sum sum = {{0}};
    for (int64_t i = 0; i < length; i += FV_LANES) {
        const fv_vec x = fv_vload_or(from + i, length - i, -INFINITY) - shift;
        fv_vstore_part(to + i, add_term(&sum, x, log), length - i);
    }
    const float rest = fv_vsum(sum.rest);
    const fv_unary finish = {FV_AFFINE, log ? 1 : 1 / rest,
                             log ? -log1pf(fv_vsum(sum.ones) - 1 + rest) : 0};
    fv_cpu_unary(&finish, to, to, length);
}

static void softmax_along(const void *job, int64_t first, int64_t end, int worker)
{
    (void)worker;
    fv_line_job_along(job, first, end, softmax_line);
}

/* Of up to a vector of columns; `left` remain. `to` may be `from`. */
static void softmax_columns(fv_matrix to, fv_matrix from, int64_t length, int64_t left, bool log)
{
    fv_vec shift = fv_vset(-INFINITY);
    exp_sum sum = {{0}};
    for (int64_t i = 0; i < length; i++)
        shift = fv_vmax(shift, fv_vload_part(from.data + i * from.row_stride, left));
    for (int64_t i = 0; i < length; i++) {
        const fv_vec x = fv_vload_part(from.data + i * from.row_stride, left) - shift;
        fv_vstore_part(to.data + i * to.row_stride, add_term(&sum, x, log), left);
    }

    const fv_vec gain = log ? fv_vset(1) : 1.0f / sum.rest;
    fv_vec offset = fv_vzero();
    for (int i = 0; log && i < FV_LANES; i++)
        offset[i] = -log1pf(sum.ones[i] - 1 + sum.rest[i]);
    for (float *row = to.data; length > 0; length--, row += to.row_stride)
        fv_vstore_part(row, fv_vfma(fv_vload_part(row, left), gain, offset), left);
}

static void softmax_across(const void *context, int64_t first, int64_t end, int worker)
{
    const fv_line_job *job = context;
    const fv_matrix spare = {fv_cpu_own_scratch(job->scratch, worker), job->lines.width, 1};
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&job->lines, index);
        const fv_matrix in = fv_line_panel(job, &batch, worker),
                        out = fv_line_matrix(job, &batch, FV_LINES_OUT);
        const fv_matrix result = out.column_stride == 1 ? out : spare;
        for (int64_t i = 0; i < batch.count; i += FV_LANES)
            softmax_columns(fv_matrix_from(result, 0, i), fv_matrix_from(in, 0, i),
                            job->lines.length, batch.count - i, is_log(job));
        if (out.column_stride != 1)
            fv_cpu_move(out, result, job->lines.length, batch.count);
    }
}

static bool find_lines(const fv_step *step, fv_lines *lines)
{
    if (!fv_lines_find(step->nodes[0], fv_softmax_axes(step->nodes[0]), lines))
        return false;
    fv_lines_cut(lines, FV_BATCH_SIZE / lines->length, step->variant == ALONG ? 1 : FV_LANES,
                 step->device);
    return true;
}

static double cost(const fv_step *step)
{
    fv_lines lines;
    if (!fv_cpu_is_float(step->nodes[0]) || !find_lines(step, &lines) ||
        (step->variant == ALONG && lines.steps[FV_LINES_OUT] != 1))
        return FV_UNFIT;
    return fv_cpu_memory_cost(
        step, 0.5 * (step->variant == ALONG ? fv_along_share(&lines) : fv_across_share(&lines)));
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    (void)err;
    fv_lines lines;
    if (find_lines(step, &lines) && step->variant == ACROSS)
        fv_cpu_reserve_scratch(step, fv_max(fv_line_panel_size(&lines, FV_LINES_IN),
                                            fv_line_panel_size(&lines, FV_LINES_OUT)));
    return FV_OK;
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    fv_lines lines;
    find_lines(step, &lines);
    const fv_line_job job = fv_line_job_of(step, &lines, buffers);
    fv_line_job_run(stream, step->variant == ALONG ? softmax_along : softmax_across, &job);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"softmax", {&fv_op_softmax}, .variants = 2, .cost = cost, .prepare = prepare, .run = run}};
FV_CPU_FAMILY(softmax, rows);
