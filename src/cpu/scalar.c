/*
 * Unary, Binary, Where and Cumulate on any type. A row at a time is widened to int64 or double,
 * worked on, and narrowed again, so that types and functions are each looked up once for a row.
 */
#include "backend/stored.h"
#include "cpu/device.h"
#include "cpu/isa.h"
#include "cpu/tiles.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

enum {
    TILE_SIZE = 512
};

typedef union wide {
    int64_t whole;
    double real;
} wide;

/* clang-format off */
#define EACH_TYPE(X) \
    X(FV_F32, float, real) X(FV_F64, double, real) X(FV_U8, uint8_t, whole) \
    X(FV_I8, int8_t, whole) X(FV_U16, uint16_t, whole) X(FV_I16, int16_t, whole) \
    X(FV_U32, uint32_t, whole) X(FV_I32, int32_t, whole) X(FV_I64, int64_t, whole)
/* clang-format on */

/* Elements `step` apart. */
typedef struct row {
    char *data;
    fv_dtype dtype;
    int64_t step;
} row;

static row row_from(row whole, int64_t offset)
{
    whole.data += offset * (int64_t)fv_dtype_size(whole.dtype);
    return whole;
}

static void widen(wide *to, row from, int64_t count)
{
#define WIDEN(id, type, member)                                                 \
    case id:                                                                    \
        for (int64_t i = 0; i < count; i++)                                     \
            to[i] = (wide){.member = ((const type *)from.data)[i * from.step]}; \
        break;
    switch (from.dtype) {
        EACH_TYPE(WIDEN) /* NOLINT(bugprone-signed-char-misuse) */
    default:
        for (int64_t i = 0; i < count; i++)
            to[i].whole = from.data[i * from.step] != 0;
    }
}

static void narrow(row to, const wide *from, int64_t count)
{
#define NARROW(id, type, member)                                   \
    case id:                                                       \
        for (int64_t i = 0; i < count; i++)                        \
            ((type *)to.data)[i * to.step] = (type)from[i].member; \
        break;
    switch (to.dtype) {
        EACH_TYPE(NARROW)
    default:
        for (int64_t i = 0; i < count; i++)
            to.data[i * to.step] = (char)(from[i].whole != 0);
    }
}

static bool can_widen(const fv_value *value)
{
    const fv_dtype stored = fv_stored_view(value).dtype;
    return stored != FV_F16 && stored != FV_U64;
}

#define EACH(member, result)            \
    for (int64_t i = 0; i < count; i++) \
        a[i].member = result;           \
    return

static void apply_unary(const fv_node *node, wide *a, int64_t count)
{
    const fv_unary *f = node->attrs;
    if (!fv_dtype_is_float(node->inputs[0]->dtype)) {
        EACH(whole, f->kind == FV_NOT ? !a[i].whole : fv_unary_apply_int(f, a[i].whole));
    }
    if (f->kind >= FV_NOT) {
        EACH(whole, fv_unary_apply(f, a[i].real) != 0);
    }
    EACH(real, fv_unary_apply(f, a[i].real));
}

/* clang-format off */
#define COMPARISONS(member) \
    case FV_EQUAL: EACH(whole, a[i].member == b[i].member); \
    case FV_LESS: EACH(whole, a[i].member < b[i].member); \
    case FV_LESS_OR_EQUAL: EACH(whole, a[i].member <= b[i].member); \
    case FV_GREATER: EACH(whole, a[i].member > b[i].member); \
    case FV_GREATER_OR_EQUAL: EACH(whole, a[i].member >= b[i].member)

static void combine_reals(fv_binary_kind kind, wide *a, const wide *b, int64_t count)
{
    switch (kind) {
    COMPARISONS(real);
    default: EACH(real, fv_binary_apply(kind, a[i].real, b[i].real));
    }
}

static void combine_integers(fv_binary_kind kind, wide *a, const wide *b, int64_t count)
{
    switch (kind) {
    COMPARISONS(whole);
    case FV_ADD: EACH(whole, (int64_t)((uint64_t)a[i].whole + (uint64_t)b[i].whole));
    case FV_SUB: EACH(whole, (int64_t)((uint64_t)a[i].whole - (uint64_t)b[i].whole));
    case FV_MUL: EACH(whole, (int64_t)((uint64_t)a[i].whole * (uint64_t)b[i].whole));
    case FV_AND: EACH(whole, a[i].whole & b[i].whole);
    case FV_OR: EACH(whole, a[i].whole | b[i].whole);
    default: EACH(whole, fv_binary_apply_int(kind, FV_I64, a[i].whole, b[i].whole));
    }
}
/* clang-format on */

/* Leaves the result in the first operand. */
static void apply(const fv_node *node, wide (*operands)[TILE_SIZE], int64_t count)
{
    if (node->op == &fv_op_unary) {
        apply_unary(node, operands[0], count);
    } else if (node->op == &fv_op_binary) {
        const fv_binary_kind kind = ((const fv_binary_attrs *)node->attrs)->kind;
        (fv_dtype_is_float(node->inputs[0]->dtype) ? combine_reals : combine_integers)(
            kind, operands[0], operands[1], count);
    } else {
        for (int64_t i = 0; i < count; i++)
            operands[0][i] = operands[operands[0][i].whole ? 1 : 2][i];
    }
}

typedef struct scalar_job {
    const fv_node *node;
    fv_tiles tiles; /* the output, then the inputs */
    row rows[4];
} scalar_job;

static void work_on_tiles(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const scalar_job *job = context;
    const fv_tiles *tiles = &job->tiles;
    wide operands[3][TILE_SIZE] = {{{0}}};
    for (; first < end; first++) {
        const fv_tile tile = fv_tiles_at(tiles, first);
        for (int v = 1; v < tiles->view_count; v++)
            for (int64_t r = 0; r < tile.rows; r++)
                widen(operands[v - 1] + r * tile.columns,
                      row_from(job->rows[v], tile.offsets[v] + r * fv_tiles_row_stride(tiles, v)),
                      tile.columns);
        apply(job->node, operands, tile.rows * tile.columns);
        for (int64_t r = 0; r < tile.rows; r++)
            narrow(row_from(job->rows[0], tile.offsets[0] + r * fv_tiles_row_stride(tiles, 0)),
                   operands[0] + r * tile.columns, tile.columns);
    }
}

static double scalar_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    for (int i = 0; i < node->input_count; i++)
        if (!can_widen(node->inputs[i]))
            return FV_UNFIT;
    const bool is_mixed =
        node->op == &fv_op_binary &&
        fv_dtype_is_float(node->inputs[0]->dtype) != fv_dtype_is_float(node->inputs[1]->dtype);
    return is_mixed || !can_widen(node->outputs[0]) ? FV_UNFIT : fv_cpu_memory_cost(step, 0.2);
}

static fv_status run_scalar(const fv_step *step, fv_stream *stream, void *const *buffers,
                            fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    scalar_job job = {node, {node->outputs[0]->shape, .view_count = 1 + node->input_count}};
    for (int v = 0; v < job.tiles.view_count; v++) {
        const fv_value *value = v == 0 ? node->outputs[0] : node->inputs[v - 1];
        const fv_view view = fv_stored_view(value);
        job.tiles.views[v] = fv_view_broadcast(&view, &value->shape, &job.tiles.shape);
        job.rows[v] = (row){fv_step_address(step, buffers, value), view.dtype};
    }
    fv_tiles_cut(&job.tiles, TILE_SIZE);
    for (int v = 0; v < job.tiles.view_count; v++)
        job.rows[v].step = fv_tiles_column_stride(&job.tiles, v);
    fv_cpu_parallel_ranges(stream, work_on_tiles, &job, job.tiles.count,
                           4 * job.tiles.rows * job.tiles.columns);
    return FV_OK;
}

typedef struct cumulate_job {
    const fv_cumulate_attrs *attrs;
    fv_shape lines;
    int64_t length;
    fv_view views[2]; /* the output, then the input */
    row rows[2];
} cumulate_job;

static wide fold(bool is_real, bool product, wide a, wide b)
{
    if (is_real)
        return (wide){.real = product ? a.real * b.real : a.real + b.real};
    const uint64_t x = (uint64_t)a.whole, y = (uint64_t)b.whole;
    return (wide){.whole = (int64_t)(product ? x * y : x + y)};
}

static void cumulate_line(const cumulate_job *job, row out, row in)
{
    const bool is_real = fv_dtype_is_float(in.dtype), product = job->attrs->product;
    wide part[TILE_SIZE], sum = is_real ? (wide){.real = product} : (wide){.whole = product};
    for (int64_t first = 0; first < job->length; first += TILE_SIZE) {
        const int64_t count = fv_min(TILE_SIZE, job->length - first);
        widen(part, row_from(in, first * in.step), count);
        for (int64_t i = 0; i < count; i++) {
            const wide before = sum;
            sum = fold(is_real, product, sum, part[i]);
            part[i] = job->attrs->exclusive ? before : sum;
        }
        narrow(row_from(out, first * out.step), part, count);
    }
}

static void cumulate_lines(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const cumulate_job *job = context;
    for (; first < end; first++)
        cumulate_line(job, row_from(job->rows[0], fv_offset_of(&job->lines, &job->views[0], first)),
                      row_from(job->rows[1], fv_offset_of(&job->lines, &job->views[1], first)));
}

static double cumulate_cost(const fv_step *step)
{
    return fv_cumulate_axis(step->nodes[0]) < 0 ? FV_UNFIT : scalar_cost(step);
}

static fv_status run_cumulate(const fv_step *step, fv_stream *stream, void *const *buffers,
                              fv_error *err)
{
    (void)err;
    const fv_node *node = step->nodes[0];
    const int axis = fv_cumulate_axis(node);
    cumulate_job job = {node->attrs, node->inputs[0]->shape, node->inputs[0]->shape.dims[axis]};
    job.lines.dims[axis] = 1;
    for (int v = 0; v < 2; v++) {
        const fv_value *value = v == 0 ? node->outputs[0] : node->inputs[0];
        job.views[v] = fv_stored_view(value);
        const int64_t stride = job.views[v].strides[axis];
        const row line = {fv_step_address(step, buffers, value), job.views[v].dtype,
                          job.attrs->reverse ? -stride : stride};
        job.rows[v] = row_from(line, job.attrs->reverse ? (job.length - 1) * stride : 0);
    }
    fv_cpu_parallel_ranges(stream, cumulate_lines, &job, fv_shape_count(&job.lines),
                           4 * job.length);
    return FV_OK;
}

static const fv_tactic rows[] = {
    {"unary", {&fv_op_unary}, .cost = scalar_cost, .run = run_scalar},
    {"binary", {&fv_op_binary}, .cost = scalar_cost, .run = run_scalar},
    {"where", {&fv_op_where}, .cost = scalar_cost, .run = run_scalar},
    {"cumulate", {&fv_op_cumulate}, .cost = cumulate_cost, .run = run_cumulate},
};

const fv_cpu_family fv_cpu_scalar = {rows, FV_COUNT(rows)};
