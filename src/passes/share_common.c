/* Common subexpressions: a node that repeats an earlier one hands its readers over. */
#include <stdlib.h>
#include <string.h>

#include "ops/conv.h"
#include "ops/movement.h"
#include "ops/table.h"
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

typedef struct bytes {
    const void *data;
    size_t size;
} bytes;

/* Attributes go field by field, as the padding between fields holds anything. */
static bytes bytes_of(const fv_node *node, const fv_attr_def *field)
{
    static const size_t sizes[] = {
        [FV_ATTR_INT] = sizeof(int64_t),   [FV_ATTR_BOOL] = sizeof(bool),
        [FV_ATTR_FLOAT] = sizeof(float),   [FV_ATTR_ENUM] = sizeof(int),
        [FV_ATTR_STRING] = sizeof(char *), [FV_ATTR_GRAPH] = sizeof(fv_graph *),
    };
    const void *at = (const char *)node->attrs + field->offset;
    const fv_ints *list = at;
    return field->kind == FV_ATTR_INTS ? (bytes){list->at, (size_t)list->count * sizeof(int64_t)}
                                       : (bytes){at, sizes[field->kind]};
}

static bool same_attrs(const fv_node *a, const fv_node *b)
{
    FV_EACH_ATTR(field, a->op) {
        const bytes left = bytes_of(a, field);
        const bytes right = bytes_of(b, field);
        if (left.size != right.size || memcmp(left.data, right.data, left.size) != 0)
            return false;
    }
    return true;
}

static bool same_node(const fv_node *a, const fv_node *b)
{
    bool same = a->op == b->op && a->input_count == b->input_count && same_attrs(a, b);
    for (int i = 0; same && i < a->input_count; i++)
        same = same_value(a->inputs[i], b->inputs[i]);
    return same;
}

/* FNV-1a. */
static uint32_t mix(uint32_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 16777619U;
    return hash;
}

static uint32_t hash_node(const fv_node *node)
{
    uint32_t hash = 2166136261U;
    FV_EACH_ATTR(field, node->op)
        hash = mix(hash, bytes_of(node, field).data, bytes_of(node, field).size);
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

/* A Map's program and a Conv's epilogue are no fields, and a user's operator may keep state. */
static bool can_be_shared(const fv_node *node)
{
    if (node->op == &fv_op_conv)
        return ((const fv_conv_attrs *)node->attrs)->activation.kind == FV_IDENTITY;
    return node->output_count == 1 && node->op != &fv_op_map &&
           fv_op_find(node->op->name) == node->op;
}

void fv_share_common_nodes(fv_graph *graph)
{
    node_set seen = {.capacity = 2 * (size_t)graph->node_count + 1};
    if (!(seen.slots = calloc(seen.capacity, sizeof(fv_node *)))) {
        fv_graph_out_of_memory(graph);
        return;
    }
    FV_EACH_NODE(node, graph) {
        if (!can_be_shared(node))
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
