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

static void softmax_line(float *to, const float *from, int64_t length, bool log)
{
    fv_vec largest = fv_vset(-INFINITY), sums = fv_vzero();
    for (int64_t i = 0; i < length; i += FV_LANES)
        largest = fv_vmax(largest, fv_vload_or(from + i, length - i, -INFINITY));
    const float shift = fv_vlargest(largest);

    for (int64_t i = 0; i < length; i += FV_LANES) {
        const fv_vec x = fv_vload_or(from + i, length - i, -INFINITY) - shift, e = fv_vexp(x);
        fv_vstore_part(to + i, log ? x : e, length - i);
        sums += e;
    }
    const float sum = fv_vsum(sums);
    const fv_unary finish = {FV_AFFINE, log ? 1 : 1 / sum, log ? -logf(sum) : 0};
    fv_cpu_unary(&finish, to, to, length);
}

static void softmax_along(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const fv_line_job *job = context;
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&job->lines, index);
        const fv_matrix in = fv_line_matrix(job, &batch, FV_LINES_IN),
                        out = fv_line_matrix(job, &batch, FV_LINES_OUT);
        for (int64_t i = 0; i < batch.count; i++)
            softmax_line(out.data + i * out.column_stride, in.data + i * in.column_stride,
                         job->lines.length, is_log(job));
    }
}

/* Of up to a vector of columns; `left` remain. `to` may be `from`. */
static void softmax_columns(fv_matrix to, fv_matrix from, int64_t length, int64_t left, bool log)
{
    fv_vec shift = fv_vset(-INFINITY), sum = fv_vzero();
    for (int64_t i = 0; i < length; i++)
        shift = fv_vmax(shift, fv_vload_part(from.data + i * from.row_stride, left));
    for (int64_t i = 0; i < length; i++) {
        const fv_vec x = fv_vload_part(from.data + i * from.row_stride, left) - shift,
                     e = fv_vexp(x);
        fv_vstore_part(to.data + i * to.row_stride, log ? x : e, left);
        sum += e;
    }

    fv_vec gain = 1.0f / sum, offset = fv_vzero();
    if (log) {
        float logs[FV_LANES];
        fv_vstore(logs, gain);
        fv_cpu_unary(&(fv_unary){FV_LOG}, logs, logs, FV_LANES);
        gain = fv_vset(1);
        offset = fv_vload(logs);
    }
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
