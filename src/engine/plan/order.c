/*
 * Which steps must wait for which, from the flow of data. Knowing that for every pair takes
 * quadratic time and room, so a very long plan is cut into stretches, each of which waits for all
 * of the one before.
 */
#include "base/arith.h"
#include "engine/plan/planner.h"

/* More than the steps of any ordinary network. */
enum {
    LONGEST_STRETCH = 2048
};

static uint64_t *row_of(const fv_planner *planner, int step)
{
    return planner->ancestors + (size_t)step * planner->row_words;
}

static bool has_bit(const uint64_t *row, int bit)
{
    return row[bit / 64] >> (bit % 64) & 1;
}

static void set_bit(uint64_t *row, int bit)
{
    row[bit / 64] |= (uint64_t)1 << (bit % 64);
}

bool fv_step_precedes(const fv_planner *planner, int first, int second)
{
    return first < second && (!planner->device->runs_branches ||
                              fv_stretch_of(planner, first) < fv_stretch_of(planner, second) ||
                              has_bit(row_of(planner, second), first % planner->stretch_length));
}

typedef struct search {
    int *step_of;     /* by node id, for the last node of each step */
    int *visited_by;  /* by node id: the last step to come by, plus 1 */
    int *feeds;       /* by step: the last step found to read its output, plus 1 */
    bool *is_awaited; /* by step */
    const fv_node **stack;
    int depth;
} search;

static void push(search *s, const fv_value *value, int mark)
{
    const fv_node *node = value ? value->producer : NULL;
    if (node && s->visited_by[node->id] != mark) {
        s->visited_by[node->id] = mark;
        s->stack[s->depth++] = node;
    }
}

/* Marks the steps that write what `step` reads, looking through views and concatenations. */
static int mark_writers(search *s, const fv_step *step, int mark)
{
    int count = 0;
    FV_EACH_OPERAND(operand, step)
        if (!operand.is_written)
            push(s, operand.value, mark);
    while (s->depth > 0) {
        const fv_node *node = s->stack[--s->depth];
        const fv_role role = fv_role_of(node);
        if (role == FV_ROLE_STEP) {
            s->feeds[s->step_of[node->id]] = mark;
            count++;
        }
        for (int i = 0; i < node->input_count && role != FV_ROLE_STEP && role != FV_ROLE_EMPTY; i++)
            push(s, node->inputs[i], mark);
    }
    return count;
}

/* The step that opens a stretch waits for those of the last that no other waits for. */
static fv_status open_stretch(fv_planner *planner, const search *s, int index, fv_error *err)
{
    fv_plan *plan = planner->plan;
    fv_step *step = plan->steps[index];
    const fv_step **after =
        FV_ARENA_NEW(&plan->memory, const fv_step *, (size_t)planner->stretch_length);
    if (!after)
        return fv_out_of_memory(err);
    step->after = after;
    for (int earlier = index - 1; earlier >= index - planner->stretch_length; earlier--)
        if (!s->is_awaited[earlier])
            after[step->after_count++] = plan->steps[earlier];
    return FV_OK;
}

static fv_status order_step(fv_planner *planner, search *s, int index, fv_error *err)
{
    fv_plan *plan = planner->plan;
    fv_step *step = plan->steps[index];
    s->step_of[fv_step_last(step)->id] = index;
    const int opener = index - index % planner->stretch_length;
    if (opener > 0 && index == opener)
        return open_stretch(planner, s, index, err);

    const int count = mark_writers(s, step, index + 1);
    if (opener > 0)
        s->feeds[opener] = index + 1;
    const fv_step **after = FV_ARENA_NEW(&plan->memory, const fv_step *, (size_t)count + 1);
    if (!after)
        return fv_out_of_memory(err);
    step->after = after;

    /* Latest first, so that a writer which another one already waits for is left out. */
    uint64_t *row = row_of(planner, index);
    for (int writer = index - 1; writer >= opener; writer--) {
        if (s->feeds[writer] != index + 1 || has_bit(row, writer - opener))
            continue;
        after[step->after_count++] = plan->steps[writer];
        s->is_awaited[writer] = true;
        for (size_t word = 0; word < planner->row_words; word++)
            row[word] |= row_of(planner, writer)[word];
        set_bit(row, writer - opener);
    }
    return FV_OK;
}

fv_status fv_order_steps(fv_planner *planner, fv_error *err)
{
    const size_t steps = (size_t)planner->plan->step_count;
    const size_t nodes = (size_t)planner->graph->node_count;
    fv_arena *scratch = &planner->scratch;
    const int wanted = planner->device->longest_stretch;
    planner->stretch_length = wanted > 0 ? wanted : LONGEST_STRETCH;
    planner->row_words = (size_t)fv_min((int64_t)steps, planner->stretch_length) / 64 + 1;
    planner->ancestors = FV_ARENA_NEW(scratch, uint64_t, steps * planner->row_words);
    search s = {
        .step_of = FV_ARENA_NEW(scratch, int, nodes),
        .visited_by = FV_ARENA_NEW(scratch, int, nodes),
        .feeds = FV_ARENA_NEW(scratch, int, steps),
        .is_awaited = FV_ARENA_NEW(scratch, bool, steps),
        .stack = FV_ARENA_NEW(scratch, const fv_node *, nodes),
    };
    if (!planner->ancestors || !s.step_of || !s.visited_by || !s.feeds || !s.is_awaited || !s.stack)
        return fv_out_of_memory(err);
    for (int i = 0; i < planner->plan->step_count; i++)
        FV_TRY(order_step(planner, &s, i, err));
    return FV_OK;
}
