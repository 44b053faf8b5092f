/* Common subexpressions: a node that repeats an earlier one hands its readers over. */
#include <stdlib.h>
#include <string.h>

#include "ops/movement.h"
#include "passes/rule.h"

/* Constants up to this size, such as shapes and axes, are told apart by their contents. */
enum {
    SMALL_BYTES = 128
};

/* The size of a small constant, or 0 for any other value. */
static size_t small_size(const fv_value *value)
{
    const size_t size = value && value->data ? fv_shape_bytes(&value->shape, value->dtype) : 0;
    return size <= SMALL_BYTES ? size : 0;
}

static bool same_value(const fv_value *a, const fv_value *b)
{
    return a == b ||
           (small_size(a) && small_size(b) && a->dtype == b->dtype &&
            fv_shape_equal(&a->shape, &b->shape) && memcmp(a->data, b->data, small_size(a)) == 0);
}

/* Padding within the attributes can at worst hide a match. */
static bool same_node(const fv_node *a, const fv_node *b)
{
    bool same = a->op == b->op && a->input_count == b->input_count &&
                memcmp(a->attrs, b->attrs, a->op->attrs_size) == 0;
    for (int i = 0; same && i < a->input_count; i++)
        same = same_value(a->inputs[i], b->inputs[i]);
    return same;
}

/* FNV-1a. */
static uint32_t mix(uint32_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 16777619U;
    return hash;
}

static uint32_t hash_node(const fv_node *node)
{
    uint32_t hash = mix(2166136261U, node->attrs, node->op->attrs_size);
    for (int i = 0; i < node->input_count; i++) {
        const fv_value *input = node->inputs[i];
        if (small_size(input))
            hash = mix(hash, input->data, small_size(input));
        else if (input)
            hash = mix(hash, &input->id, sizeof input->id);
    }
    return hash;
}

/* The nodes met so far, by open addressing. It is never more than half full. */
typedef struct node_set {
    fv_node **slots;
    size_t capacity;
} node_set;

/* Where the twin of `node` is, or else an empty slot for it. */
static fv_node **find_slot(const node_set *seen, const fv_node *node)
{
    size_t slot = hash_node(node) % seen->capacity;
    while (seen->slots[slot] && !same_node(seen->slots[slot], node))
        slot = (slot + 1) % seen->capacity;
    return &seen->slots[slot];
}

/*
 * concat(a, b, c) -> concat(concat(a, b), c) where the inner one exists, and so on. A part can be
 * written in place for only one Concat, so this spares a dense block all its copies.
 */
static fv_node *share_prefix(fv_graph *graph, const node_set *seen, fv_node *concat)
{
    fv_value *pair[2] = {concat->inputs[0]};
    const fv_node probe = {concat->op, .attrs = concat->attrs, .input_count = 2, .inputs = pair};
    int last_shared = 0;
    for (; last_shared + 2 < concat->input_count; last_shared++) {
        pair[1] = concat->inputs[last_shared + 1];
        const fv_node *inner = *find_slot(seen, &probe);
        if (!inner)
            break;
        pair[0] = inner->outputs[0];
    }
    if (last_shared == 0)
        return concat;

    graph->cursor = concat;
    graph->layer = concat->name;
    fv_node_set_input(graph, concat, last_shared, pair[0]);
    fv_node *shorter =
        fv_graph_add_node(graph, concat->op, concat->attrs, concat->inputs + last_shared,
                          concat->input_count - last_shared, 1);
    fv_replace(graph, concat, fv_node_result(shorter));
    graph->cursor = NULL;
    graph->layer = NULL;
    return shorter ? shorter : concat;
}

void fv_share_common_nodes(fv_graph *graph)
{
    node_set seen = {.capacity = 2 * (size_t)graph->node_count + 1};
    if (!(seen.slots = calloc(seen.capacity, sizeof(fv_node *)))) {
        fv_graph_fail(graph, FV_ERR_MEMORY, "out of memory");
        return;
    }
    FV_EACH_NODE(node, graph) {
        if (node->output_count > 1)
            continue;
        if (node->op == &fv_op_concat)
            node = share_prefix(graph, &seen, node);
        fv_node **twin = find_slot(&seen, node);
        if (*twin)
            fv_replace(graph, node, (*twin)->outputs[0]);
        else
            *twin = node;
    }
    free(seen.slots);
}
