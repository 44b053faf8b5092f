/* Gathers and scatters by elements and by tuples. */
#include <stdatomic.h>
#include <string.h>

#include "backend/indexing.h"
#include "backend/stored.h"
#include "cpu/device.h"
#include "cpu/isa.h"
#include "cpu/tiles.h"
#include "ops/elementwise.h"

enum {
    TILE_SIZE = 4096
};

/* The first index that was out of range. */
typedef struct stray {
    atomic_bool is_found;
    int64_t index, size;
} stray;

typedef struct indexed_job {
    fv_indexing loop;
    fv_tiles tiles;
    char *data[FV_INDEXING_TRACKS];
    int64_t element_size;
    stray *stray;
} indexed_job;

/* Adds what the indices at `at` say to `*offset`. False if one is out of range. */
static inline bool follow(const indexed_job *job, int64_t at, int64_t *offset)
{
    const fv_indexing *loop = &job->loop;
    const void *indices = job->data[FV_INDICES];
    const fv_dtype dtype = loop->views[FV_INDICES].dtype;
    for (int i = 0; i < loop->depth; i++, at += loop->index_step) {
        const int64_t index =
            dtype == FV_I64 ? ((const int64_t *)indices)[at] : fv_load_int(indices, dtype, at);
        if (index < -loop->sizes[i] || index >= loop->sizes[i]) {
            if (!atomic_exchange(&job->stray->is_found, true)) {
                job->stray->index = index;
                job->stray->size = loop->sizes[i];
            }
            return false;
        }
        *offset += (index < 0 ? index + loop->sizes[i] : index) * loop->strides[i];
    }
    return true;
}

static void fold(const indexed_job *job, void *to, void *from)
{
    const fv_dtype dtype = job->loop.views[FV_INDEXED].dtype;
    const fv_binary_kind kind = fv_scatter_fold(job->loop.reduction);
    if (dtype == FV_F32 && kind == FV_ADD) {
        *(float *)to += *(const float *)from;
        return;
    }
    const fv_value old = {.dtype = dtype, .data = to}, update = {.dtype = dtype, .data = from};
    fv_binary_store(kind, (fv_element){&old}, (fv_element){&old}, (fv_element){&update});
}

/* `count` adjacent elements; only one if they are to be folded. */
static inline void transfer(const indexed_job *job, int64_t picked, int64_t indexed, int64_t count)
{
    char *here = job->data[FV_PICKED] + picked * job->element_size;
    char *there = job->data[FV_INDEXED] + indexed * job->element_size;
    char *to = job->loop.scatters ? there : here, *from = job->loop.scatters ? here : there;
    const size_t size = (size_t)(count * job->element_size);
    if (job->loop.reduction != FV_SCATTER_REPLACE)
        fold(job, to, from);
    else if (size == sizeof(float))
        memcpy(to, from, sizeof(float));
    else
        memcpy(to, from, size);
}

static void transfer_tile(const indexed_job *job, const fv_tile *tile)
{
    int64_t down[FV_INDEXING_TRACKS], across[FV_INDEXING_TRACKS];
    for (int track = 0; track < FV_INDEXING_TRACKS; track++) {
        down[track] = fv_tiles_row_stride(&job->tiles, track);
        across[track] = fv_tiles_column_stride(&job->tiles, track);
    }
    const bool moves_rows = across[FV_PICKED] == 1 && across[FV_INDEXED] == 1 &&
                            across[FV_INDICES] == 0 && job->loop.reduction == FV_SCATTER_REPLACE;
    const int64_t count = moves_rows ? tile->columns : 1;
    for (int64_t r = 0; r < tile->rows; r++) {
        for (int64_t c = 0; c < tile->columns; c += count) {
            int64_t at[FV_INDEXING_TRACKS];
            for (int track = 0; track < FV_INDEXING_TRACKS; track++)
                at[track] = tile->offsets[track] + r * down[track] + c * across[track];
            if (follow(job, at[FV_INDICES], &at[FV_INDEXED]))
                transfer(job, at[FV_PICKED], at[FV_INDEXED], count);
        }
    }
}

static void transfer_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const indexed_job *job = context;
    for (; first < end; first++) {
        const fv_tile tile = fv_tiles_at(&job->tiles, first);
        transfer_tile(job, &tile);
    }
}

static fv_status run_loop(const fv_step *step, fv_stream *stream, void *const *buffers,
                          const fv_indexing *loop, fv_error *err)
{
    stray bad = {0};
    indexed_job job = {*loop,
                       {loop->shape, .view_count = FV_INDEXING_TRACKS},
                       .element_size = (int64_t)fv_dtype_size(loop->views[FV_PICKED].dtype),
                       &bad};
    for (int track = 0; track < FV_INDEXING_TRACKS; track++) {
        job.tiles.views[track] = loop->views[track];
        job.data[track] = fv_step_address(step, buffers, loop->values[track]);
    }
    fv_tiles_cut(&job.tiles, TILE_SIZE);
    /* Two updates may meet, so a scatter keeps to one thread. */
    if (loop->scatters)
        transfer_tiles(&job, 0, job.tiles.count, 0);
    else
        fv_cpu_parallel_ranges(stream, transfer_tiles, &job, job.tiles.count,
                               2 * job.tiles.rows * job.tiles.columns);
    if (!bad.is_found)
        return FV_OK;
    return fv_fail(err, FV_ERR_SHAPE, "%s (%s): index %lld is outside an axis of %lld",
                   step->nodes[0]->name, step->nodes[0]->type, (long long)bad.index,
                   (long long)bad.size);
}

static fv_status run_indexed(const fv_step *step, fv_stream *stream, void *const *buffers,
                             fv_error *err)
{
    const fv_value *in = step->nodes[0]->inputs[0], *out = step->nodes[0]->outputs[0];
    const fv_indexing loop = fv_indexing_of(step->nodes[0]);
    /* A gather without indices is a copy. */
    const fv_indexing copy = {out->shape, {out, in}, {out->view, fv_stored_view(in)}};
    if (loop.scatters)
        FV_TRY(run_loop(step, stream, buffers, &copy, err));
    return run_loop(step, stream, buffers, &loop, err);
}

static double indexed_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    for (int i = 0; i < node->input_count; i++)
        if (fv_shape_count(&node->inputs[i]->shape) == 0)
            return FV_UNFIT;
    return fv_cpu_memory_cost(step, 0.3);
}

#define INDEXED .cost = indexed_cost, .run = run_indexed

static const fv_tactic rows[] = {
    {"gather-elements", {&fv_op_gather_elements}, INDEXED},
    {"gather-nd", {&fv_op_gather_nd}, INDEXED},
    {"scatter-elements", {&fv_op_scatter_elements}, INDEXED},
    {"scatter-nd", {&fv_op_scatter_nd}, INDEXED},
};

const fv_cpu_family fv_cpu_indexed = {rows, FV_COUNT(rows)};
