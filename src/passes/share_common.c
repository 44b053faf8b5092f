/* Common subexpressions: a node that repeats an earlier one hands its readers over. */
#include <stdlib.h>
#include <string.h>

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

void fv_share_common_nodes(fv_graph *graph)
{
    const size_t capacity = 2 * (size_t)graph->node_count + 1;
    fv_node **seen = calloc(capacity, sizeof(fv_node *));
    if (!seen) {
        fv_graph_fail(graph, FV_ERR_MEMORY, "out of memory");
        return;
    }
    FV_EACH_NODE(node, graph) {
        if (node->output_count > 1)
            continue;
        size_t slot = hash_node(node) % capacity;
        while (seen[slot] && !same_node(seen[slot], node))
            slot = (slot + 1) % capacity;
        if (seen[slot])
            fv_replace(graph, node, seen[slot]->outputs[0]);
        else
            seen[slot] = node;
    }
    free(seen);
}
