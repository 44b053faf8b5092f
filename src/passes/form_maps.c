/*
 * Each float32 Unary and Binary, and each conversion of levels, becomes a Map, and then takes in
 * the Maps that serve only it.
 */
#include "passes/levels.h"

typedef struct draft {
    fv_map_program program;
    fv_value *inputs[FV_MAP_MAX_INPUTS];
    int input_count;
    bool is_too_long;
} draft;

/* The operand that stands for `value`. */
static int operand_for(draft *map, fv_value *value)
{
    for (int i = 0; i < map->input_count; i++)
        if (map->inputs[i] == value)
            return i;
    if (map->input_count == FV_MAP_MAX_INPUTS) {
        map->is_too_long = true;
        return 0;
    }
    map->inputs[map->input_count] = value;
    return map->input_count++;
}

static void append(draft *map, fv_map_step step)
{
    if (map->program.step_count == FV_MAP_MAX_STEPS)
        map->is_too_long = true;
    else
        map->program.steps[map->program.step_count++] = step;
}

static bool replace_with_map(fv_graph *graph, fv_node *node, const draft *map)
{
    const fv_node *made =
        fv_graph_add_node(graph, &fv_op_map, &map->program, map->inputs, map->input_count, 1);
    return fv_replace(graph, node, fv_node_result(made));
}

static void append_unary(draft *map, fv_unary function)
{
    append(map, (fv_map_step){.opcode = FV_MAP_UNARY, .unary = function});
}

static bool draft_unary(draft *map, fv_value *x, fv_unary function)
{
    operand_for(map, x);
    append_unary(map, function);
    return function.kind <= FV_LAST_MAP_UNARY;
}

static bool draft_binary(draft *map, const fv_node *node)
{
    /* A reciprocal would round differently, which a Floor or a Round after it would show. */
    const fv_binary_kind kind = ((const fv_binary_attrs *)node->attrs)->kind;
    fv_affine affine;
    if (kind != FV_DIV && fv_node_as_affine(node, &affine))
        return draft_unary(map, affine.x,
                           (fv_unary){FV_AFFINE, (float)affine.scale, (float)affine.shift});

    /* Kernels lay their loops out after input 0, so that is the one that does not broadcast. */
    fv_value *const *in = node->inputs;
    const bool reversed = fv_shape_count(&in[1]->shape) > fv_shape_count(&in[0]->shape);
    operand_for(map, in[reversed]);
    append(map, (fv_map_step){.opcode = reversed ? FV_MAP_REVERSED : FV_MAP_BINARY,
                              .operand = operand_for(map, in[!reversed]),
                              .binary = kind});
    return kind <= FV_LAST_MAP_BINARY && in[1]->dtype == FV_F32;
}

static bool start_map(fv_graph *graph, fv_node *node)
{
    if ((node->op != &fv_op_unary && node->op != &fv_op_binary) || node->inputs[0]->dtype != FV_F32)
        return false;
    draft map = {0};
    const bool fits = node->op == &fv_op_binary
                          ? draft_binary(&map, node)
                          : draft_unary(&map, node->inputs[0], *(const fv_unary *)node->attrs);
    return fits && replace_with_map(graph, node, &map);
}

const fv_rule fv_rule_start_map = {NULL, start_map};

/* A reciprocal, or adding the zero before rounding, would break some ties the other way. */
static bool map_to_levels(fv_graph *graph, fv_node *node)
{
    const fv_levels levels = fv_levels_of(node);
    draft map = {.program.gives_bytes = true};
    operand_for(&map, node->inputs[0]);
    append(&map, (fv_map_step){FV_MAP_BINARY,
                               operand_for(&map, fv_graph_scalar(graph, levels.scale)), FV_DIV});
    if (levels.zero != 0) {
        append_unary(&map, (fv_unary){FV_ROUND});
        append_unary(&map, (fv_unary){FV_AFFINE, 1, (float)levels.zero});
    }
    return replace_with_map(graph, node, &map);
}

const fv_rule fv_rule_map_to_levels = {&fv_op_to_levels, map_to_levels};

/* In two steps, so that the zero gives exactly 0. */
static bool map_to_reals(fv_graph *graph, fv_node *node)
{
    const fv_levels levels = fv_levels_of(node);
    draft map = {0};
    operand_for(&map, node->inputs[0]);
    if (levels.zero != 0)
        append_unary(&map, (fv_unary){FV_AFFINE, 1, (float)-levels.zero});
    append_unary(&map, (fv_unary){FV_AFFINE, levels.scale, 0});
    return replace_with_map(graph, node, &map);
}

const fv_rule fv_rule_map_to_reals = {&fv_op_to_reals, map_to_reals};

/* Where no file says how to round. */
static bool map_levels_in_one_step(fv_graph *graph, fv_node *node)
{
    if (node->op != &fv_op_to_levels && node->op != &fv_op_to_reals)
        return false;
    const float scale = fv_levels_of(node).scale, zero = (float)fv_levels_of(node).zero;
    draft map = {.program.gives_bytes = node->op == &fv_op_to_levels};
    draft_unary(&map, node->inputs[0],
                map.program.gives_bytes ? (fv_unary){FV_AFFINE, 1 / scale, zero}
                                        : (fv_unary){FV_AFFINE, scale, -zero * scale});
    return replace_with_map(graph, node, &map);
}

const fv_rule fv_rule_map_levels_in_one_step = {NULL, map_levels_in_one_step};

static bool is_binary(const fv_map_step *step)
{
    return step->opcode == FV_MAP_BINARY || step->opcode == FV_MAP_REVERSED;
}

static bool has_operand(const fv_map_step *step)
{
    return is_binary(step) || step->opcode == FV_MAP_LOAD;
}

/* Whether a step from `first` on has this operand. */
static bool reads(const fv_map_program *program, int first, int operand)
{
    for (int i = first; i < program->step_count; i++)
        if (has_operand(&program->steps[i]) && program->steps[i].operand == operand)
            return true;
    return false;
}

/* Appends the node's steps from `first` on. `saved`, if not NULL, is read from the saved value. */
static void append_steps(draft *map, const fv_node *node, int first, const fv_value *saved)
{
    const fv_map_program *program = node->attrs;
    for (int i = first; i < program->step_count; i++) {
        fv_map_step step = program->steps[i];
        if (has_operand(&step) && step.operand != FV_MAP_SAVED) {
            fv_value *value = node->inputs[step.operand];
            step.operand = value == saved ? FV_MAP_SAVED : operand_for(map, value);
        }
        append(map, step);
    }
}

/* The program of `inner`, and then that of `outer`, whose input `index` it makes. */
static bool draft_both(draft *map, const fv_node *inner, const fv_node *outer, int index)
{
    const fv_map_program *program = outer->attrs;
    operand_for(map, inner->inputs[0]);
    append_steps(map, inner, 0, NULL);
    if (inner->outputs[0]->dtype == FV_U8) {
        append_unary(map, (fv_unary){FV_ROUND});
        append_unary(map, (fv_unary){FV_CLIP, 0, UINT8_MAX});
    }
    map->program.gives_bytes = program->gives_bytes;

    /* If the result is the first step's operand, that step can go on from it, turned round. */
    fv_map_step opening = program->steps[0];
    const bool turns = index != 0 && is_binary(&opening) && opening.operand == index;
    if (reads(program, turns, index)) {
        if (reads(program, 0, FV_MAP_SAVED))
            return false;
        append(map, (fv_map_step){.opcode = FV_MAP_SAVE});
    }
    if (turns) {
        opening.opcode = opening.opcode == FV_MAP_BINARY ? FV_MAP_REVERSED : FV_MAP_BINARY;
        opening.operand = operand_for(map, outer->inputs[0]);
        append(map, opening);
    } else if (index != 0) {
        append(map, (fv_map_step){FV_MAP_LOAD, operand_for(map, outer->inputs[0])});
    }
    append_steps(map, outer, turns, inner->outputs[0]);
    return !map->is_too_long;
}

static bool merge_maps(fv_graph *graph, fv_node *outer)
{
    for (int i = 0; i < outer->input_count; i++) {
        /* A Map that broadcasts into this one would be worked out many times over. */
        const fv_node *inner = fv_made_only_for_reader(outer->inputs[i], &fv_op_map);
        draft map = {0};
        if (inner && fv_shape_equal(&outer->inputs[i]->shape, &outer->outputs[0]->shape) &&
            draft_both(&map, inner, outer, i)) {
            graph->layer = fv_join_names(graph, inner->name, outer->name);
            return replace_with_map(graph, outer, &map);
        }
    }
    return false;
}

const fv_rule fv_rule_merge_maps = {&fv_op_map, merge_maps};
