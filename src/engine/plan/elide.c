/*
 * A Copy can go if one of its ends moves to where the other lies: its readers read the source, or
 * the source's writer writes at the destination. Every value that shares a storage with the moving
 * end follows it, through view operators in both directions and into the parts of a Concat. The
 * move stands if the steps that it touches cost no more in sum than they did with the copy.
 */
#include <stdlib.h>

#include "engine/plan/planner.h"
#include "engine/tune/candidates.h"
#include "ops/elementwise.h"

/* Far above any tactic's cost, so that no copy is saved by sending a node to the host. */
#define HOST_STEP_SECONDS 100.0
#define HOST_ELEMENT_SECONDS 5e-9

/* Every copy of a value would weigh all its other readers, so with more than these it stays put. */
enum {
    MOST_READERS = 256
};

typedef struct moved_value {
    fv_value *value;
    fv_view old;
    const fv_node *through; /* the view operator or Concat that carried the move here */
} moved_value;

typedef struct move {
    const fv_planner *planner;
    const fv_node *copy;
    bool is_backward;

    moved_value *values; /* both the queue of the search and the log to undo it */
    int value_count;

    const fv_node **touched; /* the steps with an operand that has moved */
    int touched_count;
    int *seen_in; /* by node id: the last `serial` that touched it */
    int serial;

    double *costs; /* by node id, as things stand; 0 if not yet known */
} move;

static double cost_of(const fv_planner *planner, const fv_node *node)
{
    const fv_step step = fv_step_of(planner, node);
    double cost = fv_least_cost(&step);
    if (cost < FV_UNFIT)
        return cost;
    cost = HOST_STEP_SECONDS;
    FV_EACH_OPERAND(operand, &step)
        if (!fv_value_is_plain(operand.value))
            cost += HOST_ELEMENT_SECONDS * (double)fv_shape_count(&operand.value->shape);
    return cost;
}

/* Where the input of a view operator must lie for its output to lie at `out`. */
static bool invert_view(const fv_node *node, const fv_view *out, fv_view *in)
{
    const fv_shape *from = &node->inputs[0]->shape;
    fv_shape walk = node->outputs[0]->shape;
    const fv_view dense = fv_view_dense(from, out->dtype);
    fv_view views[2] = {{0}, *out};
    node->op->view(node, &dense, &views[0]);
    if (fv_shape_count(&walk) != fv_shape_count(from) || views[0].offset != 0)
        return false;
    /* Sorted like this, the output's axes walk the input in row-major order. */
    fv_views_coalesce(&walk, views, 2);
    return fv_view_is_dense(&views[0], &walk) && fv_view_reshape(&views[1], &walk, from, in);
}

static void touch(move *m, const fv_node *node)
{
    if (node != m->copy && m->seen_in[node->id] != m->serial) {
        m->seen_in[node->id] = m->serial;
        m->touched[m->touched_count++] = node;
    }
}

static void put(move *m, fv_value *value, const fv_view *view, const fv_node *through)
{
    m->values[m->value_count++] = (moved_value){value, value->view, through};
    value->view = *view;
}

static bool carry_to_producer(move *m, const moved_value *moved)
{
    const fv_node *node = moved->value->producer;
    if (!node)
        return false; /* a graph input lies where the caller puts it */
    if (node == moved->through)
        return true;

    fv_view view;
    int64_t start = 0;
    switch (fv_role_of(node)) {
    case FV_ROLE_VIEW:
        if (!invert_view(node, &moved->value->view, &view))
            return false;
        put(m, node->inputs[0], &view, node);
        return true;
    case FV_ROLE_CONCAT:
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && fv_shape_count(&node->inputs[i]->shape) > 0) {
                view = fv_concat_part(node, node->inputs[i], &start);
                put(m, node->inputs[i], &view, node);
            }
        }
        return true;
    default:
        touch(m, node);
        return true;
    }
}

static bool carry_to_readers(move *m, const moved_value *moved)
{
    const fv_value *value = moved->value;
    /* The copy's readers take the rounding, but others were promised float32. */
    const bool narrows =
        m->is_backward && value->view.dtype == FV_F16 && moved->old.dtype != FV_F16;
    FV_EACH_USE(use, value) {
        const fv_node *node = use->node;
        if (node == moved->through || node == m->copy)
            continue;
        const fv_role role = fv_role_of(node);
        if (role == FV_ROLE_CONCAT || (role == FV_ROLE_STEP && narrows))
            return false;
        if (role == FV_ROLE_STEP)
            touch(m, node);
        if (role == FV_ROLE_VIEW && use->input == 0) {
            fv_view view;
            if (!node->op->view(node, &value->view, &view))
                return false;
            put(m, node->outputs[0], &view, node);
        }
    }
    return true;
}

/* Moves one end of the copy onto the other. Possible or not, undo() takes it back. */
static bool begin(move *m, bool is_backward)
{
    fv_value *source = m->copy->inputs[0], *target = m->copy->outputs[0];
    m->is_backward = is_backward;
    m->value_count = m->touched_count = 0;
    m->serial++;
    put(m, is_backward ? source : target, is_backward ? &target->view : &source->view, NULL);

    for (int i = 0; i < m->value_count; i++) {
        const moved_value *moved = &m->values[i];
        const fv_value *value = moved->value;
        if (value->use_count > MOST_READERS ||
            (fv_is_exit(value) && !fv_suits_exit(m->planner->graph, value, &value->view)))
            return false;
        if (!carry_to_producer(m, moved) || !carry_to_readers(m, moved))
            return false;
    }
    return true;
}

static void undo(move *m)
{
    while (m->value_count > 0) {
        const moved_value *moved = &m->values[--m->value_count];
        moved->value->view = moved->old;
    }
}

static double present_cost(move *m, const fv_node *node)
{
    if (m->costs[node->id] == 0)
        m->costs[node->id] = cost_of(m->planner, node);
    return m->costs[node->id];
}

/* The seconds that the move would save, or -FV_UNFIT. */
static double gain_of(move *m, bool is_backward)
{
    const bool is_possible = begin(m, is_backward);
    double gain = is_possible ? 0 : -FV_UNFIT;
    for (int i = 0; is_possible && i < m->touched_count; i++)
        gain -= cost_of(m->planner, m->touched[i]);
    undo(m);
    for (int i = 0; is_possible && i < m->touched_count; i++)
        gain += present_cost(m, m->touched[i]);
    return gain + present_cost(m, m->copy);
}

static bool elide(move *m, fv_node *copy)
{
    if (fv_value_is_constant(copy->inputs[0]) || fv_role_of(copy) != FV_ROLE_STEP)
        return false;
    m->copy = copy;
    const double forward = gain_of(m, false), backward = gain_of(m, true);
    if (forward < 0 && backward < 0)
        return false;

    begin(m, backward > forward);
    for (int i = 0; i < m->touched_count; i++)
        m->costs[m->touched[i]->id] = 0;
    fv_graph_replace_uses(m->planner->graph, copy->outputs[0], copy->inputs[0]);
    fv_graph_remove_node(m->planner->graph, copy);
    return true;
}

fv_status fv_elide_copies(fv_planner *planner, fv_error *err)
{
    fv_graph *graph = planner->graph;
    const size_t nodes = (size_t)graph->node_count;
    move m = {
        .planner = planner,
        .values = FV_ARENA_NEW(&planner->scratch, moved_value, (size_t)graph->value_count),
        .touched = FV_ARENA_NEW(&planner->scratch, const fv_node *, nodes),
        .seen_in = FV_ARENA_NEW(&planner->scratch, int, nodes),
        .costs = FV_ARENA_NEW(&planner->scratch, double, nodes),
    };
    if (!m.values || !m.touched || !m.seen_in || !m.costs)
        return fv_out_of_memory(err);

    /* From the end, so that a destination has settled before writers are sent to it. */
    for (bool changed = true; changed;) {
        changed = false;
        for (fv_node *node = graph->last, *previous; node; node = previous) {
            previous = node->previous;
            if (node->op == &fv_op_copy)
                changed |= elide(&m, node);
        }
    }
    return fv_graph_status(graph, err);
}
