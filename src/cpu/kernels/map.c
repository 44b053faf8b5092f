/*
 * Map programs, a tile at a time. Each step is one tight loop over the tile, which stays in L1.
 * An operand that is strided or broadcast is first laid out flat there.
 */
#include "cpu/kernels/move.h"
#include "cpu/kernels/unary.h"
#include "cpu/simd/maths.h"
#include "cpu/tiles.h"
#include "ops/elementwise.h"

enum {
    TILE_SIZE = 1024,
    OUTPUT = 0,  /* among the views; input i is view i + 1 */
    RESULTS = 2, /* tiles of scratch, so that the saved value need not be copied */
};

typedef struct map_job {
    const fv_map_program *program;
    fv_tiles tiles;
    float *data[FV_TILED_VIEWS];
    fv_cpu_scratch scratch;
} map_job;

/* An operand's flat copy. A broadcast one is the same for many tiles in a row. */
typedef struct flat_copy {
    float *data;
    const float *source;
    int64_t rows, columns;
} flat_copy;

FV_INLINE fv_vec power(fv_vec a, fv_vec b)
{
    for (int i = 0; i < FV_LANES; i++)
        a[i] = b[i] == 2 ? a[i] * a[i] : powf(a[i], b[i]);
    return a;
}

static void binary(fv_binary_kind kind, float *to, const float *left, const float *right,
                   int64_t count)
{
#define LOOP(kind, result)                                        \
    case kind:                                                    \
        for (int64_t i = 0; i < count; i += FV_LANES) {           \
            const fv_vec a = fv_vload_part(left + i, count - i);  \
            const fv_vec b = fv_vload_part(right + i, count - i); \
            fv_vstore_part(to + i, result, count - i);            \
        }                                                         \
        break

    switch (kind) {
        LOOP(FV_ADD, a + b);
        LOOP(FV_SUB, a - b);
        LOOP(FV_MUL, (a * b));
        LOOP(FV_DIV, a / b);
        LOOP(FV_MIN, fv_vsmaller(a, b));
        LOOP(FV_MAX, fv_vlarger(a, b));
        LOOP(FV_POW, power(a, b));
        LOOP(FV_PRELU, fv_vleaky(a, b));
    default:
        break;
    }
#undef LOOP
}

static fv_matrix matrix_of(const map_job *job, const fv_tile *tile, int view)
{
    return (fv_matrix){job->data[view] + tile->offsets[view],
                       fv_tiles_row_stride(&job->tiles, view),
                       fv_tiles_column_stride(&job->tiles, view)};
}

static bool is_flat(fv_matrix m, const fv_tile *tile)
{
    return m.column_stride == 1 && (tile->rows == 1 || m.row_stride == tile->columns);
}

static const float *flatten(fv_matrix m, const fv_tile *tile, flat_copy *copy)
{
    if (is_flat(m, tile))
        return m.data;
    if (copy->source != m.data || copy->rows < tile->rows || copy->columns != tile->columns) {
        fv_cpu_move((fv_matrix){copy->data, tile->columns, 1}, m, tile->rows, tile->columns);
        *copy = (flat_copy){copy->data, m.data, tile->rows, tile->columns};
    }
    return copy->data;
}

/* Returns where the result lies. A last step that computes puts it in `final`, if that is given. */
static const float *run_program(const fv_map_program *program, const float **operands,
                                float *results, float *final, int64_t count)
{
    const float *x = operands[0];
    operands[FV_MAP_SAVED] = x;
    for (int i = 0; i < program->step_count; i++) {
        const fv_map_step *step = &program->steps[i];
        float *to = operands[FV_MAP_SAVED] == results ? results + TILE_SIZE : results;
        if (final && i == program->step_count - 1)
            to = final;
        switch (step->opcode) {
        case FV_MAP_SAVE:
            operands[FV_MAP_SAVED] = x;
            continue;
        case FV_MAP_LOAD:
            x = operands[step->operand];
            continue;
        case FV_MAP_UNARY:
            fv_cpu_unary(&step->unary, to, x, count);
            break;
        case FV_MAP_BINARY:
            binary(step->binary, to, x, operands[step->operand], count);
            break;
        case FV_MAP_REVERSED:
            binary(step->binary, to, operands[step->operand], x, count);
            break;
        }
        x = to;
    }
    return x;
}

static void map_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    const map_job *job = context;
    const int input_count = job->tiles.view_count - 1;
    float *results = fv_cpu_own_scratch(job->scratch, worker);
    flat_copy copies[FV_MAP_MAX_INPUTS];
    for (int64_t i = 0; i < input_count; i++)
        copies[i] = (flat_copy){results + (RESULTS + i) * TILE_SIZE};

    for (int64_t index = first; index < end; index++) {
        const fv_tile tile = fv_tiles_at(&job->tiles, index);
        const float *operands[FV_MAP_SAVED + 1] = {0};
        for (int i = 0; i < input_count; i++)
            operands[i] = flatten(matrix_of(job, &tile, i + 1), &tile, &copies[i]);
        const fv_matrix out = matrix_of(job, &tile, OUTPUT);
        const float *result =
            run_program(job->program, operands, results, is_flat(out, &tile) ? out.data : NULL,
                        tile.rows * tile.columns);
        if (result != out.data)
            fv_cpu_move(out, (fv_matrix){(float *)result, tile.columns, 1}, tile.rows,
                        tile.columns);
    }
}

static fv_tiles tiles_of(const fv_node *node)
{
    const fv_value *out = node->outputs[0];
    fv_tiles tiles = {out->shape, {out->view}, node->input_count + 1};
    for (int i = 0; i < node->input_count; i++)
        tiles.views[i + 1] =
            fv_view_broadcast(&node->inputs[i]->view, &node->inputs[i]->shape, &out->shape);
    fv_tiles_cut(&tiles, TILE_SIZE);
    return tiles;
}

static double cost(const fv_step *step)
{
    const fv_tiles tiles = tiles_of(step->nodes[0]);
    double share = 1;
    for (int i = 0; i < tiles.view_count; i++) {
        const int64_t stride = fv_tiles_column_stride(&tiles, i);
        if (tiles.views[i].dtype != FV_F32)
            return FV_UNFIT;
        if (stride != 0 && stride != 1)
            share = 0.6;
    }
    return fv_cpu_memory_cost(step, share);
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    fv_tiles *tiles = FV_ARENA_NEW(&step->arena, fv_tiles, 1);
    if (!tiles)
        return fv_out_of_memory(err);
    *tiles = tiles_of(step->nodes[0]);
    step->state = tiles;
    fv_cpu_reserve_scratch(step, (int64_t)(RESULTS + step->nodes[0]->input_count) * TILE_SIZE);
    return FV_OK;
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    map_job job = {node->attrs,
                   *(const fv_tiles *)step->state,
                   {fv_step_address(step, buffers, node->outputs[0])},
                   fv_cpu_scratch_of(step, buffers)};
    for (int i = 0; i < node->input_count; i++)
        job.data[i + 1] = fv_step_address(step, buffers, node->inputs[i]);
    fv_cpu_parallel_ranges(stream, map_tiles, &job, job.tiles.count,
                           job.tiles.rows * job.tiles.columns);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"map", {&fv_op_map}, .cost = cost, .prepare = prepare, .run = run}};
FV_CPU_FAMILY(map, rows);
