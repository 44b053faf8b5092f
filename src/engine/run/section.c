#include "engine/run/section.h"

#include "base/arith.h"
#include "base/log.h"
#include "ops/control.h"
#include "passes/passes.h"
#include "passes/sections.h"

enum {
    MOST_INPUTS = 3,
    SIZES = 3, /* of pieces: 1 row, GROWTH times that, and so on */
    GROWTH = 8,
};

/* A plan for one size of piece, made when it is first needed. */
typedef struct piece {
    fv_runner runner;
    fv_buffer inputs[MOST_INPUTS];
} piece;

typedef struct fv_section {
    const fv_node *node;
    fv_shape row_shapes[MOST_INPUTS];
    fv_dtype arithmetic;
    bool is_unfit;
    piece pieces[SIZES];
} section;

static bool has_rows(const section *self, int input)
{
    return !fv_value_has_shape(self->node->inputs[input]);
}

static const fv_graph *body_of(const section *self)
{
    return ((const fv_section_attrs *)self->node->attrs)->body;
}

static void forget_plans(section *self, fv_stream *stream)
{
    for (piece *one = self->pieces; one < self->pieces + SIZES; one++) {
        one->runner.stream = stream;
        fv_runner_free(&one->runner);
        for (int i = 0; i < self->node->input_count; i++)
            if (has_rows(self, i))
                fv_buffer_free(&one->inputs[i], stream->device);
    }
    self->is_unfit = false;
}

void fv_free_sections(fv_runner *runner)
{
    for (int id = 0; runner->sections && id < runner->plan->graph->node_count; id++)
        if (runner->sections[id])
            forget_plans(runner->sections[id], runner->stream);
}

/* NULL when out of memory. */
static section *find_section(fv_runner *runner, const fv_node *node)
{
    section **found = &runner->sections[node->id];
    if (!*found && (*found = FV_ARENA_NEW(&runner->memory, section, 1))) {
        **found = (section){node, .arithmetic = runner->plan->arithmetic};
        forget_plans(*found, runner->stream);
    }
    return *found;
}

/* False if the inputs are not rows of the types that the body was written for. */
static bool adapt_to(section *self, fv_value *const *inputs, fv_stream *stream)
{
    for (int i = 0; i < self->node->input_count; i++) {
        fv_shape shape = inputs[i]->shape;
        if (has_rows(self, i)) {
            if (shape.rank == 0 || fv_shape_span(&shape, 1, shape.rank) == 0 ||
                shape.dims[0] != inputs[0]->shape.dims[0] ||
                inputs[i]->dtype != body_of(self)->inputs[i].port.dtype)
                return false;
            shape.dims[0] = 1;
        }
        if (!fv_shape_equal(&shape, &self->row_shapes[i]))
            forget_plans(self, stream);
        self->row_shapes[i] = shape;
    }
    return true;
}

static fv_status specialise(const section *self, int64_t rows, fv_graph **out, fv_error *err)
{
    fv_shape shapes[MOST_INPUTS];
    for (int i = 0; i < self->node->input_count; i++) {
        shapes[i] = self->row_shapes[i];
        shapes[i].dims[0] = has_rows(self, i) ? rows : shapes[i].dims[0];
    }
    FV_TRY(fv_specialise(body_of(self), shapes, out, err));
    const fv_node *mixer = fv_section_mixes_rows(*out);
    const fv_status status =
        mixer ? fv_fail(err, FV_ERR_UNSUPPORTED, "%s mixes their rows", mixer->name)
              : fv_optimise(*out, err);
    if (status != FV_OK)
        fv_graph_release(*out);
    return status;
}

/* Nothing is timed, as a frame is waiting. */
static fv_status plan_piece(section *self, piece *one, int64_t rows, const fv_runner *parent,
                            fv_error *err)
{
    fv_graph *graph = NULL;
    fv_error why;
    if ((self->is_unfit = specialise(self, rows, &graph, &why) != FV_OK)) {
        fv_log(FV_LOG_WARNING, "%s and the layers after it run as plain references: %s",
               self->node->name, why.message);
        return FV_OK;
    }
    const fv_plan_options options = {.stream = parent->stream,
                                     .arithmetic = self->arithmetic,
                                     .fp32_layers = parent->plan->fp32_layers,
                                     .tuning = FV_TUNE_OFF};
    fv_plan *plan;
    FV_TRY(fv_plan_create(graph, &options, &plan, err));
    fv_status status = FV_OK;
    for (int i = 0; i < graph->input_count && status == FV_OK; i++) {
        const fv_value *input = graph->inputs[i].value;
        if (has_rows(self, i))
            status = fv_buffer_reserve(&one->inputs[i], parent->stream->device,
                                       fv_shape_bytes(&input->shape, input->dtype), err);
        else
            one->inputs[i].data = fv_runner_address(parent, self->node->inputs[i]);
    }
    if (status == FV_OK)
        return fv_runner_bind(&one->runner, plan, one->inputs, err);
    fv_plan_release(plan);
    return status;
}

static size_t row_bytes(const fv_value *value)
{
    return fv_shape_bytes(&value->shape, value->dtype) / (size_t)value->shape.dims[0];
}

/* Rows `first` to `first` + `count` - 1 of all, in a piece of `rows`. */
typedef struct part {
    int64_t first, count, rows;
} part;

/* Idle rows repeat others, as garbage could be a bad index. */
static fv_status send(const piece *one, int index, const fv_value *input, part where, fv_error *err)
{
    fv_stream *stream = one->runner.stream;
    const size_t size = row_bytes(input);
    char *there = one->inputs[index].data;
    FV_TRY(stream->ops->copy(stream, FV_TO_DEVICE, there,
                             (char *)input->data + (size_t)where.first * size,
                             (size_t)where.count * size, err));
    for (int64_t filled = where.count; filled < where.rows; filled *= 2)
        FV_TRY(stream->ops->copy(stream, FV_ON_DEVICE, there + (size_t)filled * size, there,
                                 (size_t)fv_min(filled, where.rows - filled) * size, err));
    return FV_OK;
}

static fv_status allocate_outputs(const section *self, const fv_plan *plan, int64_t rows,
                                  fv_value *outputs, fv_error *err)
{
    for (int i = 0; i < self->node->output_count && !outputs[i].blob; i++) {
        const fv_value *result = plan->graph->outputs[i].value;
        outputs[i] =
            (fv_value){self->node->outputs[i]->name, .dtype = result->dtype, result->shape};
        outputs[i].shape.dims[0] = rows;
        FV_TRY(fv_value_allocate(&outputs[i], err));
    }
    return FV_OK;
}

static fv_status run_piece(const section *self, piece *one, fv_value *const *inputs,
                           fv_value *outputs, part where, fv_error *err)
{
    FV_TRY(allocate_outputs(self, one->runner.plan, inputs[0]->shape.dims[0], outputs, err));
    if (where.count == 0)
        return FV_OK;
    fv_stream *stream = one->runner.stream;
    for (int i = 0; i < self->node->input_count; i++)
        if (has_rows(self, i))
            FV_TRY(send(one, i, inputs[i], where, err));
    FV_TRY(fv_runner_launch(&one->runner, err));
    for (int i = 0; i < self->node->output_count; i++) {
        const fv_value *result = one->runner.plan->graph->outputs[i].value;
        const size_t size = row_bytes(result);
        FV_TRY(stream->ops->copy(
            stream, FV_TO_HOST, (char *)outputs[i].data + (size_t)where.first * size,
            fv_runner_address(&one->runner, result), (size_t)where.count * size, err));
    }
    return FV_OK;
}

static fv_status run_pieces(section *self, const fv_runner *parent, fv_value *const *inputs,
                            fv_value *outputs, fv_error *err)
{
    /* Idle rows cost a CPU as much as any, and a GPU less than another launch. */
    const int64_t total = inputs[0]->shape.dims[0],
                  slack = parent->stream->device->is_host ? 2 : GROWTH;
    part where = {0};
    do { /* even no rows need a plan, for the outputs' shapes */
        const int64_t left = total - where.first;
        piece *one = self->pieces;
        for (where.rows = 1; one + 1 < self->pieces + SIZES && left * slack > where.rows * GROWTH;
             one++)
            where.rows *= GROWTH;
        where.count = fv_min(left, where.rows);
        if (!one->runner.plan)
            FV_TRY(plan_piece(self, one, where.rows, parent, err));
        if (one->runner.plan)
            FV_TRY(run_piece(self, one, inputs, outputs, where, err));
        where.first += where.count;
    } while (where.first < total && !self->is_unfit);
    return parent->stream->ops->wait(parent->stream, err);
}

static bool are_finite(const fv_value *values, int count)
{
    for (const fv_value *value = values; value < values + count; value++)
        for (int64_t i = value->dtype == FV_F32 ? fv_shape_count(&value->shape) : 0; i-- > 0;)
            if (!isfinite(((const float *)value->data)[i]))
                return false;
    return true;
}

fv_status fv_run_section(fv_runner *runner, const fv_node *node, fv_value *const *inputs,
                         fv_value *outputs, bool *is_done, fv_error *err)
{
    *is_done = false;
    section *self = find_section(runner, node);
    if (!self)
        return fv_out_of_memory(err);
    if (!adapt_to(self, inputs, runner->stream))
        return FV_OK;

    fv_status status = run_pieces(self, runner, inputs, outputs, err);
    if (status == FV_OK && !self->is_unfit && self->arithmetic == FV_F16 &&
        !are_finite(outputs, node->output_count)) {
        fv_log(FV_LOG_WARNING,
               "values are not finite in FP16, so %s and the layers after it now run in FP32",
               node->name);
        self->arithmetic = FV_F32;
        forget_plans(self, runner->stream);
        status = run_pieces(self, runner, inputs, outputs, err);
    }
    if ((*is_done = status == FV_OK && !self->is_unfit))
        return FV_OK;
    /* Copies into the outputs may be under way. */
    runner->stream->ops->wait(runner->stream, NULL);
    for (int i = 0; i < node->output_count; i++)
        fv_blob_release(outputs[i].blob);
    return status;
}
