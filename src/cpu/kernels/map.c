/*
 * Map programs in one pass. A block of vectors stays in registers while the whole program runs on
 * it, so choosing each step costs little. Bytes, and floats that blocks cannot read where they lie,
 * are first laid out as flat floats in L1, a tile at a time.
 */
#include "cpu/kernels/move.h"
#include "cpu/kernels/unary.h"
#include "cpu/simd/maths.h"
#include "cpu/tiles.h"
#include "ops/elementwise.h"

enum {
    VECTORS = FV_LANES > 8 ? 4 : 8,
    BLOCK = VECTORS * FV_LANES,
    TILE_SIZE = 2048,
    OUTPUT = 0, /* among the views; input i is view i + 1 */
};

/* The cheap and common steps have code of their own. The rest go through memory. */
typedef enum action {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    PRELU,
    CLIP,
    AFFINE,
    ROUND,
    LOAD,
    SAVE,
    UNARY,
    BINARY
} action;

typedef struct map_plan {
    fv_tiles tiles;
    const fv_map_program *program;
    action actions[FV_MAP_MAX_STEPS];
} map_plan;

typedef struct map_job {
    const map_plan *plan;
    void *data[FV_TILED_VIEWS];
    fv_cpu_scratch scratch;
} map_job;

static action action_of(const fv_map_step *step)
{
    if (step->opcode == FV_MAP_SAVE || step->opcode == FV_MAP_LOAD)
        return step->opcode == FV_MAP_SAVE ? SAVE : LOAD;
    if (step->opcode == FV_MAP_UNARY) {
        const fv_unary_kind kind = step->unary.kind;
        return kind == FV_CLIP     ? CLIP
               : kind == FV_AFFINE ? AFFINE
               : kind == FV_ROUND  ? ROUND
                                   : UNARY;
    }
    if (step->binary == FV_ADD || step->binary == FV_MUL)
        return step->binary == FV_ADD ? ADD : MULTIPLY;
    if (step->opcode == FV_MAP_REVERSED)
        return BINARY;
    if (step->binary == FV_SUB || step->binary == FV_DIV)
        return step->binary == FV_SUB ? SUBTRACT : DIVIDE;
    return step->binary == FV_PRELU ? PRELU : BINARY;
}

static fv_vec rare_binary(fv_binary_kind kind, fv_vec a, fv_vec b)
{
    switch (kind) {
    case FV_SUB:
        return a - b;
    case FV_DIV:
        return a / b;
    case FV_MIN:
        return fv_vsmaller(a, b);
    case FV_MAX:
        return fv_vlarger(a, b);
    case FV_PRELU:
        return fv_vleaky(a, b);
    default:
        for (int i = 0; i < FV_LANES; i++)
            a[i] = powf(a[i], b[i]);
        return a;
    }
}

static void apply_binary(const fv_map_step *step, float *block, const float *operand)
{
    const float *a = step->opcode == FV_MAP_BINARY ? block : operand,
                *b = a == block ? operand : block;
    for (int i = 0; i < BLOCK; i += FV_LANES)
        fv_vstore(block + i, rare_binary(step->binary, fv_vload(a + i), fv_vload(b + i)));
}

#define EACH_VECTOR(expression)                                       \
    do {                                                              \
        FV_UNROLL                                                     \
        for (int64_t v = 0, at = 0; v < VECTORS; v++, at += FV_LANES) \
            (expression);                                             \
    } while (0)

/* On elements `first` onwards of each input's row. */
FV_INLINE void run_block(const map_plan *plan, float *out, const float *const *inputs,
                         int64_t first)
{
    float saved[BLOCK], spilled[BLOCK];
    fv_vec x[VECTORS];
    EACH_VECTOR(x[v] = fv_vload(inputs[0] + first + at));
    for (int i = 0; i < plan->program->step_count; i++) {
        const fv_map_step *step = &plan->program->steps[i];
        const float *operand =
            step->operand == FV_MAP_SAVED ? saved : inputs[step->operand] + first;
        switch (plan->actions[i]) {
        case ADD:
            EACH_VECTOR(x[v] += fv_vload(operand + at));
            break;
        case SUBTRACT:
            EACH_VECTOR(x[v] -= fv_vload(operand + at));
            break;
        case MULTIPLY:
            EACH_VECTOR(x[v] *= fv_vload(operand + at));
            break;
        case DIVIDE:
            EACH_VECTOR(x[v] /= fv_vload(operand + at));
            break;
        case PRELU:
            EACH_VECTOR(x[v] = fv_vleaky(x[v], fv_vload(operand + at)));
            break;
        case CLIP:
            EACH_VECTOR(x[v] = fv_vwithin(x[v], step->unary.alpha, step->unary.beta));
            break;
        case AFFINE:
            EACH_VECTOR(x[v] = x[v] * step->unary.alpha + step->unary.beta);
            break;
        case ROUND:
            EACH_VECTOR(x[v] = fv_vround(x[v]));
            break;
        case LOAD:
            EACH_VECTOR(x[v] = fv_vload(operand + at));
            break;
        case SAVE:
            EACH_VECTOR(fv_vstore(saved + at, x[v]));
            break;
        default:
            EACH_VECTOR(fv_vstore(spilled + at, x[v]));
            if (plan->actions[i] == UNARY)
                fv_cpu_unary(&step->unary, spilled, spilled, BLOCK);
            else
                apply_binary(step, spilled, operand);
            EACH_VECTOR(x[v] = fv_vload(spilled + at));
        }
    }
    EACH_VECTOR(fv_vstore(out + first + at, x[v]));
}

/* For `columns` >= BLOCK adjacent ones. The last block of a row may overlap the one before it. */
static void run_rows(const map_plan *plan, const fv_matrix *sides, int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row++) {
        const float *inputs[FV_MAP_MAX_INPUTS] = {0};
        for (int i = 1; i < plan->tiles.view_count; i++)
            inputs[i - 1] = sides[i].data + row * sides[i].row_stride;
        for (int64_t first = 0; first < columns; first += BLOCK)
            run_block(plan, sides[OUTPUT].data + row * sides[OUTPUT].row_stride, inputs,
                      fv_min(first, columns - BLOCK));
    }
}

/* These two give a tile of one view, which has floats or bytes. */
static fv_matrix floats_of(const map_job *job, const fv_tile *tile, int view)
{
    const fv_tiles *tiles = &job->plan->tiles;
    return (fv_matrix){(float *)job->data[view] + tile->offsets[view],
                       fv_tiles_row_stride(tiles, view), fv_tiles_column_stride(tiles, view)};
}

static fv_byte_matrix bytes_of(const map_job *job, const fv_tile *tile, int view)
{
    const fv_tiles *tiles = &job->plan->tiles;
    return (fv_byte_matrix){(uint8_t *)job->data[view] + tile->offsets[view],
                            fv_tiles_row_stride(tiles, view), fv_tiles_column_stride(tiles, view)};
}

/* A tile of scratch. A broadcast operand's copy serves many tiles in a row. */
typedef struct flat_copy {
    float *data;
    int64_t offset, rows, columns; /* of its source */
} flat_copy;

static void flatten(flat_copy *copy, const map_job *job, const fv_tile *tile, int view)
{
    if (copy->offset == tile->offsets[view] && copy->rows >= tile->rows &&
        copy->columns == tile->columns)
        return;
    if (job->plan->tiles.views[view].dtype == FV_U8)
        fv_cpu_widen(copy->data, bytes_of(job, tile, view), tile->rows, tile->columns);
    else
        fv_cpu_move((fv_matrix){copy->data, tile->columns, 1}, floats_of(job, tile, view),
                    tile->rows, tile->columns);
    *copy = (flat_copy){copy->data, tile->offsets[view], tile->rows, tile->columns};
}

static void map_tile(const map_job *job, const fv_tile *tile, flat_copy *copies)
{
    const fv_tiles *tiles = &job->plan->tiles;
    const int64_t count = tile->rows * tile->columns;
    /* Rows that would waste much of their last block are joined into one. */
    const bool keeps_rows =
        tile->columns >= BLOCK && 4 * fv_round_up(tile->columns, BLOCK) <= 6 * tile->columns;

    fv_matrix sides[FV_TILED_VIEWS] = {{0}};
    for (int i = 0; i < tiles->view_count; i++) {
        const bool is_usable =
            tiles->views[i].dtype == FV_F32 && fv_tiles_column_stride(tiles, i) == 1 &&
            (keeps_rows || (fv_tiles_row_stride(tiles, i) == tile->columns && count >= BLOCK));
        sides[i] =
            is_usable ? floats_of(job, tile, i) : (fv_matrix){copies[i].data, tile->columns, 1};
        if (!is_usable && i != OUTPUT)
            flatten(&copies[i], job, tile, i);
    }
    if (keeps_rows)
        run_rows(job->plan, sides, tile->rows, tile->columns);
    else
        run_rows(job->plan, sides, 1, fv_max(count, BLOCK));
    if (tiles->views[OUTPUT].dtype == FV_U8)
        fv_cpu_narrow(bytes_of(job, tile, OUTPUT), sides[OUTPUT].data, tile->rows, tile->columns);
    else if (sides[OUTPUT].data == copies[OUTPUT].data)
        fv_cpu_move(floats_of(job, tile, OUTPUT), sides[OUTPUT], tile->rows, tile->columns);
}

static void map_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    const map_job *job = context;
    const fv_tiles *tiles = &job->plan->tiles;
    flat_copy copies[FV_TILED_VIEWS] = {{0}};
    for (int64_t i = 0; i < tiles->view_count; i++)
        copies[i].data = fv_cpu_own_scratch(job->scratch, worker) + i * TILE_SIZE;
    for (int64_t index = first; index < end; index++) {
        const fv_tile tile = fv_tiles_at(tiles, index);
        map_tile(job, &tile, copies);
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
        if (tiles.views[i].dtype != FV_F32 && tiles.views[i].dtype != FV_U8)
            return FV_UNFIT;
        if (stride != 0 && stride != 1)
            share = 0.6;
    }
    return fv_cpu_memory_cost(step, share);
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    map_plan *plan = FV_ARENA_NEW(&step->arena, map_plan, 1);
    if (!plan)
        return fv_out_of_memory(err);
    *plan = (map_plan){tiles_of(step->nodes[0]), step->nodes[0]->attrs};
    for (int i = 0; i < plan->program->step_count; i++)
        plan->actions[i] = action_of(&plan->program->steps[i]);
    step->state = plan;
    fv_cpu_reserve_scratch(step, (int64_t)plan->tiles.view_count * TILE_SIZE);
    return FV_OK;
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    map_job job = {step->state,
                   {fv_step_address(step, buffers, node->outputs[0])},
                   fv_cpu_scratch_of(step, buffers)};
    for (int i = 0; i < node->input_count; i++)
        job.data[i + 1] = fv_step_address(step, buffers, node->inputs[i]);
    const fv_tiles *tiles = &job.plan->tiles;
    fv_cpu_parallel_ranges(stream, map_tiles, &job, tiles->count, tiles->rows * tiles->columns);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"map", {&fv_op_map}, .cost = cost, .prepare = prepare, .run = run}};
FV_CPU_FAMILY(map, rows);
