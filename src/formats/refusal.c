/* Layers that we cannot run, gathered into one message. */
#include <string.h>

#include "base/arith.h"
#include "formats/format.h"
#include "ops/support.h"

/* So that the list fits an error's message. */
enum {
    LISTED_REASONS = 24,
    NAMED_NODES = 3
};

typedef struct refusal_attrs {
    const char *what;
} refusal_attrs;

static const fv_op_def refused = {
    .name = "Refused",
    .max_inputs = FV_ANY_COUNT,
    .max_outputs = FV_ANY_COUNT,
    FV_ATTRS(refusal_attrs, FV_FIELD(refusal_attrs, what)),
};

fv_node *fv_refuse(fv_graph *graph, const char *what, fv_value *const *inputs, int input_count,
                   int output_count)
{
    return fv_graph_add_node(graph, &refused, &(refusal_attrs){what}, inputs, input_count,
                             (int)fv_max(output_count, 1));
}

typedef struct reason {
    const char *what, *nodes[NAMED_NODES];
    int node_count;
} reason;

typedef struct tally {
    reason reasons[LISTED_REASONS];
    int count, unlisted_nodes;
} tally;

static void count_node(tally *all, const fv_node *node)
{
    const char *what = ((const refusal_attrs *)node->attrs)->what;
    int at = 0;
    while (at < all->count && strcmp(all->reasons[at].what, what) != 0)
        at++;
    if (at == LISTED_REASONS) {
        all->unlisted_nodes++;
        return;
    }
    all->count += at == all->count;
    reason *found = &all->reasons[at];
    found->what = what;
    if (found->node_count < NAMED_NODES)
        found->nodes[found->node_count] = node->name;
    found->node_count++;
}

static void count_graph(tally *all, const fv_graph *graph)
{
    if (!graph)
        return;
    FV_EACH_NODE(node, graph) {
        if (node->op == &refused)
            count_node(all, node);
        FV_EACH_ATTR(field, node->op)
            count_graph(all, fv_node_subgraph(node, field));
    }
}

#define APPEND(err, format, ...) \
    fv_error_set(err, FV_ERR_UNSUPPORTED, "%s" format, (err)->message, __VA_ARGS__)

fv_status fv_report_refusals(const fv_graph *graph, fv_error *err)
{
    tally all = {0};
    count_graph(&all, graph);
    if (all.count == 0)
        return FV_OK;

    fv_error list = {.message = "the model needs what Fovea does not implement:"};
    const int shown = all.count <= LISTED_REASONS / NAMED_NODES ? NAMED_NODES : 1;
    for (const reason *next = all.reasons; next < all.reasons + all.count; next++) {
        APPEND(&list, "\n  %.120s, in ", next->what);
        for (int i = 0; i < fv_min(next->node_count, shown); i++)
            APPEND(&list, "%s%.60s", i ? ", " : "", next->nodes[i]);
        if (next->node_count > shown)
            APPEND(&list, " and %d more", next->node_count - shown);
    }
    if (all.unlisted_nodes)
        APPEND(&list, "\n  and more in %d other nodes", all.unlisted_nodes);
    return fv_fail(err, FV_ERR_UNSUPPORTED, "%s", list.message);
}
