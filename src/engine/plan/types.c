/*
 * What an FP16 plan keeps in float16. It is worth the rounding only on the way to a product, so
 * the tail after the last one stays float32, as does whatever may need float32's range.
 */
#include "base/arith.h"
#include "engine/plan/planner.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/integer_conv.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalise.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/sample.h"

bool fv_is_product(const fv_node *node)
{
    return node->op == &fv_op_conv || node->op == &fv_op_integer_conv ||
           node->op == &fv_op_matmul || node->op == &fv_op_attention;
}

fv_step fv_step_of(const fv_planner *planner, const fv_node *node)
{
    const bool stays = node->id < planner->original_node_count && planner->stays_fp32[node->id];
    return (fv_step){.nodes = {node},
                     .node_count = 1,
                     .device = planner->device,
                     .arithmetic = stays ? FV_F32 : planner->options->arithmetic};
}

bool fv_step_is_rounded(const fv_step *step)
{
    for (int i = 0; i < step->node_count; i++)
        if (step->arithmetic == FV_F16 && fv_is_product(step->nodes[i]))
            return true;
    FV_EACH_OPERAND(operand, step)
        if (operand.value->view.dtype != operand.value->dtype)
            return true;
    return false;
}

/* Other inputs steer a node, as boxes, grids and indices do, and that takes all their digits. */
static bool carries_activations(const fv_node *node, int index)
{
    const bool mixes = fv_is_product(node) || node->op == &fv_op_map || node->op == &fv_op_concat;
    const fv_value *input = node->inputs[index];
    return input && (fv_dtype_is_float(input->dtype) || input->dtype == FV_U8) &&
           (index == 0 || mixes);
}

bool *fv_find_feeders(const fv_graph *graph, fv_arena *arena)
{
    bool *feeds = FV_ARENA_NEW(arena, bool, (size_t)graph->value_count);
    for (const fv_node *node = graph->last; feeds && node; node = node->previous) {
        bool passes_on = fv_is_product(node);
        for (int i = 0; i < node->output_count; i++)
            passes_on |= feeds[node->outputs[i]->id];
        if (!passes_on || fv_role_of(node) == FV_ROLE_TAIL)
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (carries_activations(node, i))
                feeds[node->inputs[i]->id] = true;
    }
    return feeds;
}

/* What a node does to the magnitude of its inputs. */
typedef enum growth {
    KEEPS,
    WIDENS, /* squares, sums, exponentials, and all that we know nothing of */
    RESETS, /* the output is an ordinary activation, whatever came in */
} growth;

static growth growth_of_map(const fv_node *map)
{
    const fv_map_program *program = map->attrs;
    growth result = KEEPS;
    for (int i = 0; i < program->step_count; i++) {
        const fv_map_step *step = &program->steps[i];
        if (step->opcode == FV_MAP_UNARY) {
            if (step->unary.kind == FV_EXP || step->unary.kind == FV_RECIPROCAL)
                result = WIDENS;
        } else if (step->opcode == FV_MAP_BINARY || step->opcode == FV_MAP_REVERSED) {
            const bool by_itself = i == 0 ? fv_node_input(map, step->operand) == map->inputs[0]
                                          : step->operand == FV_MAP_SAVED &&
                                                program->steps[i - 1].opcode == FV_MAP_SAVE;
            if (step->binary == FV_POW || (step->binary == FV_MUL && by_itself))
                result = WIDENS;
            else if (step->binary == FV_DIV)
                result = RESETS; /* as a normalisation ends */
        }
    }
    return result;
}

static growth growth_of(const fv_node *node)
{
    static const fv_op_def *const movers[] = {
        &fv_op_concat,    &fv_op_deform_columns, &fv_op_gather, &fv_op_gather_elements,
        &fv_op_gather_nd, &fv_op_grid_sample,    &fv_op_pad,    &fv_op_pool,
        &fv_op_resize,    &fv_op_roi_align,      &fv_op_tile};
    const fv_op_def *op = node->op;
    if (op == &fv_op_map)
        return growth_of_map(node);
    if (op == &fv_op_reduce) {
        const fv_reduce_kind kind = ((const fv_reduce_attrs *)node->attrs)->kind;
        const bool is_bounded =
            kind == FV_REDUCE_MEAN || kind == FV_REDUCE_MAX || kind == FV_REDUCE_MIN;
        return is_bounded ? KEEPS : WIDENS;
    }
    if (fv_is_product(node) || op == &fv_op_softmax || op == &fv_op_layer_norm ||
        op == &fv_op_group_norm || op == &fv_op_lrn)
        return RESETS;
    for (size_t i = 0; i < FV_COUNT(movers); i++)
        if (op == movers[i])
            return KEEPS;
    return op->view ? KEEPS : WIDENS;
}

typedef struct traits {
    bool follows_product; /* if not, it is still the caller's data, of any range */
    bool is_wide;
} traits;

static traits traits_of(const fv_planner *planner, const fv_node *node, const traits *known)
{
    const growth change = growth_of(node);
    traits made = {fv_is_product(node), change == WIDENS || planner->stays_fp32[node->id]};
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        const traits *input = &known[node->inputs[i]->id];
        made.follows_product |= input->follows_product;
        made.is_wide |= change == KEEPS && input->is_wide && input->follows_product;
    }
    return made;
}

fv_status fv_choose_types(fv_planner *planner, fv_error *err)
{
    const fv_graph *graph = planner->graph;
    const bool *feeds = fv_find_feeders(planner->graph, &planner->scratch);
    traits *known = FV_ARENA_NEW(&planner->scratch, traits, (size_t)graph->value_count);
    planner->stays_fp32 = FV_ARENA_NEW(&planner->scratch, bool, (size_t)graph->node_count);
    planner->original_node_count = graph->node_count;
    if (!feeds || !known || !planner->stays_fp32)
        return fv_out_of_memory(err);

    FV_EACH_NODE(node, graph) {
        planner->stays_fp32[node->id] = fv_layer_is_listed(planner->options->fp32_layers, node);
        const traits made = traits_of(planner, node, known);
        const bool may_narrow =
            planner->options->arithmetic == FV_F16 && made.follows_product && !made.is_wide;
        for (int i = 0; i < node->output_count; i++) {
            fv_value *output = node->outputs[i];
            known[output->id] = made;
            const bool narrows = may_narrow && output->dtype == FV_F32 && feeds[output->id];
            output->view = (fv_view){.dtype = narrows ? FV_F16 : output->dtype};
        }
    }
    return FV_OK;
}

/* Of two values in one storage, whether `value` is the better one to check it through. */
static bool covers_more(const fv_value *value, const fv_value *other)
{
    const int64_t count = fv_shape_count(&value->shape), rival = fv_shape_count(&other->shape);
    /* An output is fetched anyway. A larger view is a broadcast, which holds nothing new. */
    return count == rival ? value->is_graph_output
                          : count > rival && fv_role_of(value->producer) == FV_ROLE_CONCAT;
}

/*
 * An infinity spreads through products, but the tail may hide it behind an ArgMax or a threshold,
 * or blow it up to a far larger tensor. So the place to look is where the tail starts.
 */
fv_status fv_choose_watched(fv_planner *planner, fv_error *err)
{
    fv_plan *plan = planner->plan;
    const size_t count = (size_t)planner->storage_count;
    const bool *feeds = fv_find_feeders(planner->graph, &planner->scratch);
    const fv_value **by_storage = FV_ARENA_NEW(&plan->memory, const fv_value *, count);
    if (!feeds || !by_storage)
        return fv_out_of_memory(err);

    for (int i = 0; i < plan->step_count; i++) {
        const fv_value *result = fv_step_last(plan->steps[i])->outputs[0];
        if (fv_step_is_rounded(plan->steps[i]) && !feeds[result->id] && result->dtype == FV_F32)
            by_storage[result->view.buffer] = result;
    }
    FV_EACH_NODE(node, planner->graph) {
        const fv_value **watched = &by_storage[node->outputs[0]->view.buffer];
        if (*watched && covers_more(node->outputs[0], *watched))
            *watched = node->outputs[0];
    }
    plan->watched = by_storage;
    for (size_t i = 0; i < count; i++)
        if (by_storage[i])
            plan->watched[plan->watched_count++] = by_storage[i];
    return FV_OK;
}
