/* Copy and Cast, and Pad and Gather, which are many copies. Elements may be of any type. */
#include "base/half.h"
#include "cpu/kernels/move.h"
#include "cpu/tiles.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/movement.h"

enum {
    TO,
    FROM,
    TILE_SIZE = FV_STAGED_SIZE,
    SHORT_TILE_SIZE = 256
};

typedef struct copy_job {
    fv_tiles tiles;
    char *to;
    const char *from;
} copy_job;

static copy_job plan_copy(const fv_shape *shape, void *to, const fv_view *to_view, const void *from,
                          const fv_view *from_view, int64_t tile_size)
{
    copy_job job = {{*shape, {*to_view, *from_view}, 2}, to, from};
    fv_tiles_cut(&job.tiles, tile_size);
    return job;
}

/* Converts a row. The loop of constant length is one that compilers vectorise. */
#define ROW_FUNCTION(name, to_type, from_type, convert)                                      \
    static void name(void *restrict to, int64_t to_step, const void *restrict from,          \
                     int64_t from_step, int64_t count)                                       \
    {                                                                                        \
        typedef to_type target;                                                              \
        target *y = to;                                                                      \
        const from_type *x = from;                                                           \
        for (; to_step == 1 && from_step == 1 && count >= 32; count -= 32, x += 32, y += 32) \
            for (int i = 0; i < 32; i++)                                                     \
                y[i] = convert(x[i]);                                                        \
        for (int64_t i = 0; i < count; i++)                                                  \
            y[i * to_step] = convert(x[i * from_step]);                                      \
    }

ROW_FUNCTION(move_1, uint8_t, uint8_t, (uint8_t))
ROW_FUNCTION(move_2, uint16_t, uint16_t, (uint16_t))
ROW_FUNCTION(move_8, uint64_t, uint64_t, (uint64_t))
ROW_FUNCTION(float_from_u8, float, uint8_t, (float))
ROW_FUNCTION(float_from_i8, float, int8_t, (float))
ROW_FUNCTION(float_from_i32, float, int32_t, (float))
ROW_FUNCTION(float_from_i64, float, int64_t, (float))
ROW_FUNCTION(float_from_bool, float, uint8_t, (float)(bool))
ROW_FUNCTION(bool_from_float, uint8_t, float, (bool))
ROW_FUNCTION(bool_from_i64, uint8_t, int64_t, (bool))
ROW_FUNCTION(i64_from_bool, int64_t, uint8_t, (bool))
ROW_FUNCTION(i64_from_i32, int64_t, int32_t, (int64_t))
ROW_FUNCTION(i32_from_i64, int32_t, int64_t, (int32_t))
ROW_FUNCTION(float_from_half, float, fv_half, fv_half_to_float)
ROW_FUNCTION(half_from_float, fv_half, float, fv_half_from_float)

typedef void row_fn(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count);

/* NULL for the rare pairs. */
static row_fn *row_function(fv_dtype to, fv_dtype from)
{
    static row_fn *const moves[] = {[1] = move_1, [2] = move_2, [8] = move_8};
    static row_fn *const casts[FV_U64 + 1][FV_U64 + 1] = {
        [FV_F32] = {[FV_U8] = float_from_u8,
                    [FV_I8] = float_from_i8,
                    [FV_I32] = float_from_i32,
                    [FV_I64] = float_from_i64,
                    [FV_BOOL] = float_from_bool,
                    [FV_F16] = float_from_half},
        [FV_F16] = {[FV_F32] = half_from_float},
        [FV_BOOL] = {[FV_F32] = bool_from_float, [FV_I64] = bool_from_i64},
        [FV_I32] = {[FV_I64] = i32_from_i64},
        [FV_I64] = {[FV_I32] = i64_from_i32, [FV_BOOL] = i64_from_bool},
    };
    return to == from ? moves[fv_dtype_size(to)] : casts[to][from];
}

/* The shifts, in elements, move the whole copy. */
static void copy_tile(const copy_job *job, const fv_tile *tile, int64_t to_shift,
                      int64_t from_shift)
{
    const fv_tiles *tiles = &job->tiles;
    const fv_dtype to_type = tiles->views[TO].dtype, from_type = tiles->views[FROM].dtype;
    const int64_t to_size = (int64_t)fv_dtype_size(to_type),
                  from_size = (int64_t)fv_dtype_size(from_type);
    char *to = job->to + (tile->offsets[TO] + to_shift) * to_size;
    const char *from = job->from + (tile->offsets[FROM] + from_shift) * from_size;
    const int64_t to_row = fv_tiles_row_stride(tiles, TO),
                  to_step = fv_tiles_column_stride(tiles, TO);
    const int64_t from_row = fv_tiles_row_stride(tiles, FROM),
                  from_step = fv_tiles_column_stride(tiles, FROM);

    row_fn *convert = row_function(to_type, from_type);
    if (to_type == from_type && to_size == sizeof(float)) {
        fv_cpu_move((fv_matrix){(float *)to, to_row, to_step},
                    (fv_matrix){(float *)from, from_row, from_step}, tile->rows, tile->columns);
    } else if (!convert) {
        fv_view_copy(&FV_SHAPE(tile->rows, tile->columns), to,
                     &(fv_view){to_type, .strides = {to_row, to_step}}, from,
                     &(fv_view){from_type, .strides = {from_row, from_step}});
    } else if (tile->columns >= fv_min(tile->rows, 8)) {
        for (int64_t r = 0; r < tile->rows; r++)
            convert(to + r * to_row * to_size, to_step, from + r * from_row * from_size, from_step,
                    tile->columns);
    } else {
        for (int64_t c = 0; c < tile->columns; c++)
            convert(to + c * to_step * to_size, to_row, from + c * from_step * from_size, from_row,
                    tile->rows);
    }
}

static void copy_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const copy_job *job = context;
    for (int64_t i = first; i < end; i++) {
        const fv_tile tile = fv_tiles_at(&job->tiles, i);
        copy_tile(job, &tile, 0, 0);
    }
}

/*
 * A pixel shuffle from channels-last to planar. The target's innermost axis has only `phases`
 * elements, too few to transpose, so a tile's phases are interleaved first, as rows of channels.
 */
typedef struct shuffle_job {
    copy_job phase;
    int64_t phases, phase_stride;
    bool streams;
} shuffle_job;

static void stream_rows(fv_matrix to, const float *from, int64_t rows, int64_t columns)
{
    for (; rows > 0; rows--, to.data += to.row_stride, from += columns) {
        int64_t i = fv_floats_until_aligned(to.data, columns);
        fv_vstore_few(to.data, fv_vload_few(from, (int)i), (int)i);
        for (; i + FV_LANES <= columns; i += FV_LANES)
            fv_vstream(to.data + i, fv_vload(from + i));
        fv_vstore_part(to.data + i, fv_vload_part(from + i, columns - i), columns - i);
    }
}

static void shuffle_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const shuffle_job *job = context;
    const fv_tiles *tiles = &job->phase.tiles;
    float pixels[TILE_SIZE], planes[TILE_SIZE];
    for (int64_t i = first; i < end; i++) {
        const fv_tile tile = fv_tiles_at(tiles, i);
        fv_matrix from = {(float *)job->phase.from + tile.offsets[FROM],
                          fv_tiles_column_stride(tiles, FROM), 1};
        for (int64_t phase = 0; phase < job->phases; phase++, from.data += job->phase_stride)
            fv_cpu_move((fv_matrix){pixels + phase * tile.rows, job->phases * tile.rows, 1}, from,
                        tile.columns, tile.rows);

        const int64_t width = job->phases * tile.columns;
        const fv_matrix to = {(float *)job->phase.to + tile.offsets[TO],
                              fv_tiles_row_stride(tiles, TO), 1};
        fv_cpu_move(job->streams ? (fv_matrix){planes, width, 1} : to,
                    (fv_matrix){pixels, 1, tile.rows}, tile.rows, width);
        if (job->streams)
            stream_rows(to, planes, tile.rows, width);
    }
    fv_vstream_fence();
}

/* False if the copy is no such shuffle. */
static bool plan_shuffle(const copy_job *whole, shuffle_job *job)
{
    enum {
        MOST_PHASES = 4
    };
    const fv_tiles *all = &whole->tiles;
    fv_shape shape = all->shape;
    const int64_t phases = shape.dims[--shape.rank];
    if (phases > MOST_PHASES || fv_tiles_column_stride(all, TO) != 1 ||
        all->views[TO].dtype != FV_F32 || all->views[FROM].dtype != FV_F32)
        return false;
    *job = (shuffle_job){plan_copy(&shape, whole->to, &all->views[TO], whole->from,
                                   &all->views[FROM], TILE_SIZE / MOST_PHASES),
                         phases, fv_tiles_column_stride(all, FROM),
                         fv_shape_bytes(&all->shape, FV_F32) >= FV_STREAMED_BYTES};
    const fv_tiles *tiles = &job->phase.tiles;
    return fv_tiles_column_stride(tiles, TO) == phases && fv_tiles_row_stride(tiles, FROM) == 1 &&
           tiles->rows > 1;
}

/* `to` and `from` are the first elements; the views' offsets are ignored. */
static void copy(fv_stream *stream, const fv_shape *shape, void *to, const fv_view *to_view,
                 const void *from, const fv_view *from_view)
{
    if (fv_shape_count(shape) == 0)
        return;
    const copy_job job = plan_copy(shape, to, to_view, from, from_view, TILE_SIZE);
    shuffle_job shuffle;
    if (plan_shuffle(&job, &shuffle))
        fv_cpu_parallel_ranges(stream, shuffle_tiles, &shuffle, shuffle.phase.tiles.count,
                               shuffle.phases * shuffle.phase.tiles.rows *
                                   shuffle.phase.tiles.columns);
    else
        fv_cpu_parallel_ranges(stream, copy_tiles, &job, job.tiles.count,
                               job.tiles.rows * job.tiles.columns);
}

static double copy_cost(const fv_step *step)
{
    const fv_value *in = step->nodes[0]->inputs[0], *out = step->nodes[0]->outputs[0];
    fv_shape shape = out->shape;
    fv_view views[] = {out->view, in->view};
    fv_views_coalesce(&shape, views, 2);
    const int last = shape.rank - 1;
    const bool has_long_rows = views[TO].strides[last] == 1 && views[FROM].strides[last] == 1 &&
                               shape.dims[last] >= FV_LANES;
    return fv_cpu_memory_cost(step, has_long_rows ? 1 : 0.5);
}

static fv_status run_copy(const fv_step *step, fv_stream *stream, void *const *buffers,
                          fv_error *err)
{
    (void)err;
    const fv_value *in = step->nodes[0]->inputs[0], *out = step->nodes[0]->outputs[0];
    copy(stream, &out->shape, fv_step_address(step, buffers, out), &out->view,
         fv_step_address(step, buffers, in), &in->view);
    return FV_OK;
}

/* Whether the node's inputs from `first` on are known while planning. */
static bool has_constant_parameters(const fv_node *node, int first)
{
    for (int i = first; i < node->input_count; i++)
        if (node->inputs[i] && !fv_value_is_constant(node->inputs[i]))
            return false;
    return true;
}

static double pad_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    if (!has_constant_parameters(node, FV_PAD_AMOUNTS))
        return FV_UNFIT;
    const fv_pad_geometry pad = fv_pad_geometry_of(node);
    const fv_shape *shape = &node->inputs[0]->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t cropped = -fv_min(pad.before[axis], 0) - fv_min(pad.after[axis], 0);
        if (cropped >= shape->dims[axis] || (cropped > 0 && pad.mode != FV_PAD_CONSTANT))
            return FV_UNFIT;
    }
    const bool agrees = (fv_view_pitch(&node->inputs[0]->view, shape) > 0) ==
                        (fv_view_pitch(&node->outputs[0]->view, &node->outputs[0]->shape) > 0);
    return fv_cpu_memory_cost(step, agrees ? 0.9 : 0.5);
}

/* The part of an output that is filled so far. */
typedef struct pad_box {
    fv_shape shape;
    char *corner;
    const fv_view *view;
} pad_box;

/* Adds slices `first` to `end` - 1, counted from the box's own first, along an axis. */
static void pad_side(fv_stream *stream, const fv_node *node, const fv_pad_geometry *pad,
                     const pad_box *box, int axis, int64_t first, int64_t end)
{
    const int64_t stride = box->view->strides[axis] * (int64_t)fv_dtype_size(box->view->dtype);
    fv_shape slab = box->shape;
    if (pad->mode == FV_PAD_CONSTANT) {
        static const int64_t zero;
        const fv_value *value = fv_node_input(node, FV_PAD_VALUE);
        const bool is_given = value && fv_shape_count(&value->shape) > 0;
        slab.dims[axis] = end - first;
        copy(stream, &slab, box->corner + first * stride, box->view, is_given ? value->data : &zero,
             &(fv_view){is_given ? value->dtype : box->view->dtype});
        return;
    }
    slab.dims[axis] = 1;
    for (int64_t i = first; i < end; i++) {
        const int64_t source =
            fv_pad_source(pad, axis, box->shape.dims[axis], i + pad->before[axis]);
        copy(stream, &slab, box->corner + i * stride, box->view, box->corner + source * stride,
             box->view);
    }
}

/* Copies the inside, then grows it one axis at a time, which fills the corners too. */
static fv_status run_pad(const fv_step *step, fv_stream *stream, void *const *buffers,
                         fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    const fv_pad_geometry pad = fv_pad_geometry_of(node);
    const int64_t size = (int64_t)fv_dtype_size(out->view.dtype);

    pad_box box = {in->shape, fv_step_address(step, buffers, out), &out->view};
    const char *from = fv_step_address(step, buffers, in);
    for (int axis = 0; axis < in->shape.rank; axis++) {
        box.shape.dims[axis] += fv_min(pad.before[axis], 0) + fv_min(pad.after[axis], 0);
        box.corner += fv_max(pad.before[axis], 0) * out->view.strides[axis] * size;
        from -= fv_min(pad.before[axis], 0) * in->view.strides[axis] *
                (int64_t)fv_dtype_size(in->view.dtype);
    }
    copy(stream, &box.shape, box.corner, &out->view, from, &in->view);

    for (int axis = in->shape.rank - 1; axis >= 0; axis--) {
        const int64_t before = fv_max(pad.before[axis], 0), inside = box.shape.dims[axis];
        pad_side(stream, node, &pad, &box, axis, -before, 0);
        pad_side(stream, node, &pad, &box, axis, inside, out->shape.dims[axis] - before);
        box.corner -= before * out->view.strides[axis] * size;
        box.shape.dims[axis] = out->shape.dims[axis];
    }
    return FV_OK;
}

typedef struct gather_job {
    copy_job slice;
    const fv_value *indices;
    const void *index_data;
    int64_t count;
    fv_view to_places;    /* of each slice in the output, shaped like the indices */
    int64_t size, stride; /* of the gathered axis */
} gather_job;

static int64_t index_at(const gather_job *job, int64_t i)
{
    const fv_value *indices = job->indices;
    return fv_load_int(job->index_data, indices->view.dtype,
                       fv_offset_of(&indices->shape, &indices->view, i));
}

/* Every index of one tile before the next tile, as slices may be interleaved. */
static void gather_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const gather_job *job = context;
    fv_tile tile = fv_tiles_at(&job->slice.tiles, first / job->count);
    for (int64_t item = first; item < end; item++) {
        const int64_t i = item % job->count, index = index_at(job, i);
        if (i == 0)
            tile = fv_tiles_at(&job->slice.tiles, item / job->count);
        copy_tile(&job->slice, &tile, fv_offset_of(&job->indices->shape, &job->to_places, i),
                  (index < 0 ? index + job->size : index) * job->stride);
    }
}

static double gather_cost(const fv_step *step)
{
    return fv_cpu_memory_cost(step, 0.5);
}

static fv_status run_gather(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    const fv_node *node = step->nodes[0];
    const fv_value *in = node->inputs[0], *indices = node->inputs[1], *out = node->outputs[0];
    const int axis = fv_axis(((const fv_axis_attrs *)node->attrs)->axis, in->shape.rank);
    gather_job job = {
        .indices = indices,
        .index_data = fv_step_address(step, buffers, indices),
        .count = fv_shape_count(&indices->shape),
        .size = in->shape.dims[axis],
        .stride = in->view.strides[axis],
    };
    for (int64_t i = 0; i < job.count; i++)
        if (index_at(&job, i) < -job.size || index_at(&job, i) >= job.size)
            return fv_fail(err, FV_ERR_SHAPE, "%s (%s): index %lld is outside an axis of %lld",
                           node->name, node->type, (long long)index_at(&job, i),
                           (long long)job.size);

    fv_shape slice = in->shape;
    fv_view to_view = out->view;
    slice.dims[axis] = 1;
    for (int i = axis + 1; i < slice.rank; i++)
        to_view.strides[i] = out->view.strides[i - 1 + indices->shape.rank];
    for (int i = 0; i < indices->shape.rank; i++)
        job.to_places.strides[i] = out->view.strides[axis + i];

    job.slice = plan_copy(&slice, fv_step_address(step, buffers, out), &to_view,
                          fv_step_address(step, buffers, in), &in->view,
                          job.stride == 1 ? SHORT_TILE_SIZE : TILE_SIZE);
    const fv_tiles *tiles = &job.slice.tiles;
    fv_cpu_parallel_ranges(stream, gather_tiles, &job, tiles->count * job.count,
                           tiles->rows * tiles->columns);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"copy", {&fv_op_copy}, .cost = copy_cost, .run = run_copy},
    {"cast", {&fv_op_cast}, .cost = copy_cost, .run = run_copy},
    {"pad", {&fv_op_pad}, .cost = pad_cost, .run = run_pad},
    {"gather", {&fv_op_gather}, .cost = gather_cost, .run = run_gather},
};
FV_CPU_FAMILY(copy, rows);
