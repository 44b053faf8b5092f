/*
 * What tactics over lines share. They come in two kinds: one goes *along* a long contiguous line,
 * and the other *across* many lines, one in each lane, whatever their length and strides.
 */
#ifndef FV_CPU_KERNELS_LINE_JOB_H
#define FV_CPU_KERNELS_LINE_JOB_H

#include "cpu/kernels/move.h"
#include "cpu/lines.h"

enum {
    FV_BATCH_SIZE = 4096, /* elements to aim for */
    FV_WIDEST_BATCH = 256,
};

typedef struct fv_line_job {
    fv_lines lines;
    const fv_node *node;
    void *data[2];
    fv_cpu_scratch scratch;
} fv_line_job;

static inline fv_line_job fv_line_job_of(const fv_step *step, const fv_lines *lines,
                                         void *const *buffers)
{
    const fv_node *node = step->nodes[0];
    return (fv_line_job){*lines,
                         node,
                         {fv_step_address(step, buffers, node->inputs[0]),
                          fv_step_address(step, buffers, node->outputs[0])},
                         fv_cpu_scratch_of(step, buffers)};
}

/* `job` starts with an fv_line_job, and `run` gets a range of batches. */
static inline void fv_line_job_run(fv_stream *stream, fv_cpu_range_fn *run, const void *job)
{
    const fv_lines *lines = &((const fv_line_job *)job)->lines;
    fv_cpu_parallel_ranges(stream, run, job, lines->batches, lines->width * lines->length);
}

/* A batch's input or output, with a line in each column. */
static inline fv_matrix fv_line_matrix(const fv_line_job *job, const fv_line_batch *batch, int side)
{
    return (fv_matrix){(float *)job->data[side] + batch->offsets[side], job->lines.steps[side],
                       job->lines.strides[side]};
}

typedef void fv_line_fn(const void *job, float *to, const float *from, int64_t length);

/* Calls `each` on every line of batches `first` to `end` - 1. Lines must be contiguous. */
FV_INLINE void fv_line_job_along(const void *job, int64_t first, int64_t end, fv_line_fn *each)
{
    const fv_line_job *base = job;
    for (int64_t index = first; index < end; index++) {
        const fv_line_batch batch = fv_lines_batch(&base->lines, index);
        const fv_matrix in = fv_line_matrix(base, &batch, FV_LINES_IN),
                        out = fv_line_matrix(base, &batch, FV_LINES_OUT);
        for (int64_t i = 0; i < batch.count; i++)
            each(job, out.data + i * out.column_stride, in.data + i * in.column_stride,
                 base->lines.length);
    }
}

/* The floats of scratch that fv_line_panel() needs. */
static inline int64_t fv_line_panel_size(const fv_lines *lines, int side)
{
    return lines->strides[side] == 1 ? 0 : lines->length * lines->width;
}

/* A batch's input with adjacent columns: where it lies, or else moved to the worker's scratch. */
static inline fv_matrix fv_line_panel(const fv_line_job *job, const fv_line_batch *batch,
                                      int worker)
{
    const fv_matrix in = fv_line_matrix(job, batch, FV_LINES_IN);
    if (in.column_stride == 1)
        return in;
    const fv_matrix panel = {fv_cpu_own_scratch(job->scratch, worker), job->lines.width, 1};
    fv_cpu_move(panel, in, job->lines.length, batch->count);
    return panel;
}

/* The share of memory speed for each kind; zero if it does not fit. */
static inline double fv_along_share(const fv_lines *lines)
{
    return lines->steps[FV_LINES_IN] == 1
               ? (double)lines->length / (double)(lines->length + 4 * (int64_t)FV_LANES)
               : 0;
}

static inline double fv_across_share(const fv_lines *lines)
{
    const double lanes_used = (double)lines->count / (double)fv_round_up(lines->count, FV_LANES);
    return lanes_used * (lines->strides[FV_LINES_IN] == 1 ? 1 : 0.5);
}

/* The first `left` elements, and `rest` in the other lanes. */
FV_INLINE fv_vec fv_vload_or(const float *from, int64_t left, float rest)
{
    if (left >= FV_LANES)
        return fv_vload(from);
    return fv_vselect(fv_vless(fv_vlanes(), fv_vset((float)left)), fv_vload_few(from, (int)left),
                      fv_vset(rest));
}

#endif
