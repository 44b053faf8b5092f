#include "ops/control.h"

#include "base/limits.h"
#include "graph/evaluate.h"
#include "graph/size.h"
#include "ops/support.h"

static void release_values(fv_value *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        fv_blob_release(values[i].blob);
}

/* Hands `result` and its reference over to one of a node's outputs. */
static void give(fv_value *output, fv_value *result)
{
    output->dtype = result->dtype;
    output->shape = result->shape;
    output->data = result->data;
    output->blob = result->blob;
    result->blob = NULL;
}

/* A subgraph's input that shares the data of `value`. */
static fv_value lend(const fv_value *value)
{
    return (fv_value){.dtype = value->dtype, .shape = value->shape, .data = value->data};
}

static fv_status check_present(const fv_node *node, int first, fv_error *err)
{
    for (int i = first; i < node->input_count; i++)
        if (!node->inputs[i])
            return fv_misfit(err, "input %d is absent", i);
    return FV_OK;
}

fv_status fv_if_branch(const fv_node *node, const fv_value *condition, const fv_graph **branch,
                       int *first_input, fv_error *err)
{
    const fv_if_attrs *attrs = node->attrs;
    const fv_graph *yes = attrs->then_branch, *no = attrs->else_branch;
    if (!yes || !no || node->input_count != 1 + yes->input_count + no->input_count ||
        yes->output_count != node->output_count || no->output_count != node->output_count)
        return fv_misfit(err, "its inputs or outputs differ in number from its branches'");
    FV_TRY(check_present(node, 0, err));
    FV_TRY(fv_check_single(condition, "the condition", err));
    const bool holds = fv_get(condition, 0) != 0;
    *branch = holds ? yes : no;
    *first_input = 1 + (holds ? 0 : yes->input_count);
    return FV_OK;
}

static fv_status if_reference(const fv_node *node, fv_error *err)
{
    const fv_graph *branch;
    int first;
    FV_TRY(fv_if_branch(node, node->inputs[0], &branch, &first, err));
    fv_value *inputs =
        calloc((size_t)branch->input_count + (size_t)node->output_count, sizeof *inputs);
    if (!inputs)
        return fv_out_of_memory(err);
    fv_value *results = inputs + branch->input_count;
    for (int i = 0; i < branch->input_count; i++)
        inputs[i] = lend(node->inputs[first + i]);

    const fv_status status = fv_graph_evaluate(branch, inputs, results, NULL, err);
    for (int i = 0; status == FV_OK && i < node->output_count; i++)
        give(node->outputs[i], &results[i]);
    free(inputs);
    return status;
}

const fv_op_def fv_op_if = {
    .name = "If",
    .min_inputs = 1,
    .max_inputs = FV_ANY_COUNT,
    .max_outputs = FV_ANY_COUNT,
    FV_ATTRS(fv_if_attrs, FV_FIELD(fv_if_attrs, then_branch), FV_FIELD(fv_if_attrs, else_branch)),
    .data_dependent = true,
    .reference = if_reference,
};

enum {
    TURN,
    CONDITION,
    CARRIED
};

/* One output's slices so far, end to end. */
typedef struct pile {
    fv_dtype dtype;
    fv_shape shape; /* of one slice */
    char *bytes;
    size_t room;
} pile;

typedef struct loop {
    const fv_graph *body;
    int carried, stacked;
    fv_value *inputs, *results; /* the body's */
    pile *piles;
    int64_t turns;
    bool goes_on;
} loop;

/* Loops inside a loop share its limit, or it would bound nothing. */
static _Thread_local struct {
    int depth;
    int64_t turns;
} nest;

static fv_status check_loop(const fv_node *node, fv_error *err)
{
    const fv_loop_attrs *attrs = node->attrs;
    const fv_graph *body = attrs->body;
    if (!body || body->input_count != node->input_count || attrs->carried < 0 ||
        attrs->carried > fv_min(node->input_count - CARRIED, node->output_count) ||
        body->output_count != 1 + node->output_count)
        return fv_misfit(err, "its inputs or outputs differ in number from its body's");
    FV_TRY(fv_check_single(node->inputs[TURN], "the count of turns", err));
    FV_TRY(fv_check_single(node->inputs[CONDITION], "the condition", err));
    return check_present(node, CARRIED, err);
}

static fv_status check_turns(int64_t turns, fv_error *err)
{
    return fv_limit_check(&fv_limit_loop_turns, turns, err, "%s",
                          nest.depth > 1 ? "with the loops around it, it" : "it");
}

/* The shape of `count` slices, stacked on a new `axis`. */
static fv_status stacked_shape(const pile *slices, int64_t count, int64_t axis, fv_shape *out,
                               fv_error *err)
{
    *out = (fv_shape){.rank = slices->shape.rank + 1};
    FV_TRY(fv_rank_check(out->rank, "a stacked output", err));
    FV_TRY(fv_check_axis(axis, out->rank, err));
    for (int i = 0, source = 0; i < out->rank; i++)
        out->dims[i] = i == fv_axis(axis, out->rank) ? count : slices->shape.dims[source++];
    return fv_tensor_size_check(out, slices->dtype, err);
}

static fv_status add_slice(pile *slices, int64_t turn, const fv_value *slice, fv_error *err)
{
    if (turn == 0)
        *slices = (pile){slice->dtype, slice->shape};
    FV_TRY(fv_check_shape(slice, slices->shape, "each turn's output", err));
    if (slice->dtype != slices->dtype)
        return fv_misfit(err, "an output's type changes from turn to turn");
    fv_shape whole;
    FV_TRY(stacked_shape(slices, turn + 1, 0, &whole, err));

    const size_t size = fv_shape_bytes(&slice->shape, slice->dtype), used = (size_t)turn * size;
    if (!slices->bytes || used + size > slices->room) {
        slices->room = 2 * used + size + 1;
        char *grown = realloc(slices->bytes, slices->room);
        if (!grown)
            return fv_out_of_memory(err);
        slices->bytes = grown;
    }
    memcpy(slices->bytes + used, slice->data, size);
    return FV_OK;
}

static fv_status take_turn(loop *run, fv_error *err)
{
    FV_TRY(check_turns(++nest.turns, err));
    FV_TRY(fv_graph_evaluate(run->body, run->inputs, run->results, NULL, err));

    fv_value *condition = &run->results[0], *carried = condition + 1;
    fv_status status = fv_check_single(condition, "the body's condition", err);
    run->goes_on = status == FV_OK && fv_get(condition, 0) != 0;
    fv_blob_release(condition->blob);
    release_values(run->inputs + CARRIED, run->carried);
    memcpy(run->inputs + CARRIED, carried, (size_t)run->carried * sizeof *carried);
    for (int i = 0; status == FV_OK && i < run->stacked; i++)
        status = add_slice(&run->piles[i], run->turns, &carried[run->carried + i], err);
    release_values(carried + run->carried, run->stacked);
    run->turns++;
    return status;
}

/* After no turns, only the body's declaration tells what a slice would have been. */
static pile declared_slices(const fv_port *port)
{
    pile slices = {.dtype = port->dtype && port->dtype != FV_F16 ? port->dtype : FV_F32};
    for (; slices.shape.rank < port->shape.rank; slices.shape.rank++)
        slices.shape.dims[slices.shape.rank] = fv_max(port->shape.dims[slices.shape.rank], 0);
    return slices;
}

static fv_status stack(const fv_node *node, const loop *run, int which, fv_error *err)
{
    const fv_loop_attrs *attrs = node->attrs;
    const int64_t stated_axis = which < attrs->stack_axes.count ? attrs->stack_axes.at[which] : 0;
    const bool reversed = which < attrs->stack_reversed.count && attrs->stack_reversed.at[which];
    const pile slices = run->turns
                            ? run->piles[which]
                            : declared_slices(&run->body->outputs[1 + run->carried + which].port);
    fv_shape shape;
    FV_TRY(stacked_shape(&slices, run->turns, stated_axis, &shape, err));
    fv_value *y = node->outputs[run->carried + which];
    FV_TRY(fv_make_result(y, slices.dtype, shape, err));

    const int axis = fv_axis(stated_axis, shape.rank);
    const fv_axis_split split = fv_split_at(&shape, axis, axis + 1);
    const fv_value all = {.data = slices.bytes};
    for (int64_t turn = 0; turn < run->turns; turn++) {
        const int64_t place = reversed ? run->turns - 1 - turn : turn;
        for (int64_t outer = 0; outer < split.outer; outer++)
            fv_move(y, (outer * split.size + place) * split.inner, &all,
                    (turn * split.outer + outer) * split.inner, split.inner);
    }
    return FV_OK;
}

static fv_status run_loop(const fv_node *node, loop *run, fv_error *err)
{
    const fv_value *condition = node->inputs[CONDITION];
    const double most = fv_get_or(node->inputs[TURN], 0, INFINITY);
    bool yes = true;
    run->inputs[TURN] = (fv_value){.dtype = FV_I64, .data = &run->turns};
    run->inputs[CONDITION] = (fv_value){.dtype = FV_BOOL, .data = &yes};
    for (int i = CARRIED; i < node->input_count; i++)
        run->inputs[i] = lend(node->inputs[i]);

    /* A loop without a condition pays no heed to the body's. */
    if (!condition)
        FV_TRY(check_turns((int64_t)fmax(fmin(most, 0x1p62), 0), err));
    run->goes_on = fv_get_or(condition, 0, 1) != 0;
    while ((double)run->turns < most && (run->goes_on || !condition))
        FV_TRY(take_turn(run, err));

    for (int i = 0; i < run->carried; i++) {
        const fv_value *last = &run->inputs[CARRIED + i];
        FV_TRY(fv_make_result(node->outputs[i], last->dtype, last->shape, err));
        fv_move(node->outputs[i], 0, last, 0, fv_count(last));
    }
    for (int i = 0; i < run->stacked; i++)
        FV_TRY(stack(node, run, i, err));
    return FV_OK;
}

static fv_status loop_reference(const fv_node *node, fv_error *err)
{
    const fv_loop_attrs *attrs = node->attrs;
    FV_TRY(check_loop(node, err));
    loop run = {attrs->body, (int)attrs->carried, node->output_count - (int)attrs->carried};
    fv_value *values =
        calloc((size_t)node->input_count + 1 + (size_t)node->output_count, sizeof *values);
    if (!values || !(run.piles = calloc((size_t)run.stacked + 1, sizeof *run.piles))) {
        free(values);
        return fv_out_of_memory(err);
    }
    run.inputs = values;
    run.results = values + node->input_count;

    if (nest.depth++ == 0)
        nest.turns = 0;
    const fv_status status = run_loop(node, &run, err);
    nest.depth--;
    release_values(run.inputs + CARRIED, run.carried);
    for (int i = 0; i < run.stacked; i++)
        free(run.piles[i].bytes);
    free(run.piles);
    free(values);
    return status;
}

const fv_op_def fv_op_loop = {
    .name = "Loop",
    .max_inputs = FV_ANY_COUNT,
    .max_outputs = FV_ANY_COUNT,
    FV_ATTRS(fv_loop_attrs, FV_FIELD(fv_loop_attrs, body), FV_FIELD(fv_loop_attrs, carried),
             FV_FIELD(fv_loop_attrs, stack_axes), FV_FIELD(fv_loop_attrs, stack_reversed)),
    .data_dependent = true,
    .reference = loop_reference,
};

static fv_status section_reference(const fv_node *node, fv_error *err)
{
    const fv_graph *body = ((const fv_section_attrs *)node->attrs)->body;
    fv_value *values =
        calloc((size_t)node->input_count + (size_t)node->output_count, sizeof *values);
    if (!values)
        return fv_out_of_memory(err);
    for (int i = 0; i < node->input_count; i++)
        values[i] = *node->inputs[i];
    const fv_status status = fv_graph_evaluate(body, values, values + node->input_count, NULL, err);
    for (int i = 0; status == FV_OK && i < node->output_count; i++)
        *node->outputs[i] = values[node->input_count + i];
    free(values);
    return status;
}

const fv_op_def fv_op_section = {
    .name = "Section",
    .min_inputs = 1,
    .max_inputs = FV_ANY_COUNT,
    .max_outputs = FV_ANY_COUNT,
    FV_ATTRS(fv_section_attrs, FV_FIELD(fv_section_attrs, body)),
    .data_dependent = true,
    .reference = section_reference,
};
