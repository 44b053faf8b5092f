/*
 * The IR: a list of nodes in which every value is made before it is read.
 *
 * An imported graph knows only the shapes of its constants. Specialising copies it with fixed
 * input shapes; from then on each new node gets its output shapes as it is added.
 *
 * Errors in building are sticky. The first is kept in `graph->error`, and every later call
 * returns NULL and does nothing, so a run of calls needs one check, of fv_graph_status().
 */
#ifndef FV_GRAPH_GRAPH_H
#define FV_GRAPH_GRAPH_H

#include "base/levels.h"
#include "base/memory.h"
#include "fovea/model.h"
#include "graph/op.h"

/* One input slot of one node, in the list of its value's readers. */
typedef struct fv_use {
    fv_node *node;
    int input;
    struct fv_use *previous, *next;
} fv_use;

typedef struct fv_value {
    const char *name; /* the model's own name, or NULL for a value that we made up */
    int id;           /* below `graph->value_count`; an index for side tables */
    fv_dtype dtype;
    fv_shape shape; /* the rank is -1 until it is known */

    /* Dense and row-major. Only constants have it, and values inside a reference's call. */
    void *data;
    fv_blob *blob; /* keeps `data` alive; may be shared, so never write to a constant */

    fv_view view;     /* where a plan keeps it */
    fv_levels levels; /* has a scale if the value holds the tensor of its name only as levels */

    fv_node *producer; /* NULL for graph inputs and constants */
    fv_use *uses;
    int use_count;
    bool is_graph_output;

    struct fv_value *older; /* the graph's list of all values */
} fv_value;

struct fv_node {
    const fv_op_def *op;
    const char *name; /* the model's layer; after fusion, several joined by " + " */
    const char *type; /* the layer's operator in the model's own format, or else the name of `op` */
    int id;           /* below `graph->node_count` */
    void *attrs;      /* the operator's attribute struct */
    int input_count, output_count;
    fv_value **inputs; /* NULL where an optional one is absent; change with fv_node_set_input() */
    fv_value **outputs;
    fv_use *uses; /* one for each input */
    fv_node *previous, *next;
};

typedef struct fv_tally fv_tally;

/* An input or output: what the model declares, and the value behind it. */
typedef struct fv_binding {
    fv_port port;
    fv_value *value;
    bool is_resizable; /* an input whose declared sizes are only defaults, as Caffe's are */
} fv_binding;

struct fv_graph {
    fv_node *first, *last;
    fv_binding *inputs, *outputs;
    int input_count, output_count;
    int node_count, value_count; /* ids handed out, removed ones included */
    bool is_specialised;

    fv_node *cursor;        /* new nodes go before this one, or at the end if it is NULL */
    const char *layer;      /* new nodes are named after this; borrowed */
    const char *layer_type; /* likewise, for their `type`; may be NULL */

    fv_tally *tally;        /* while a file is imported; borrowed */
    int64_t computed_bytes; /* of the constants that passes have made */
    fv_error error;
    fv_arena arena;
    fv_value *newest_value;
    _Atomic int references;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument */

/* The body may remove `node`, but not the one after it. */
#define FV_EACH_NODE(node, graph)                             \
    for (fv_node *node = (graph)->first, *node##_next = NULL; \
         node && (node##_next = node->next, true); node = node##_next)

#define FV_EACH_USE(use, value) for (const fv_use *use = (value)->uses; use; use = use->next)

/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL when out of memory. */
fv_graph *fv_graph_create(void);
fv_graph *fv_graph_retain(fv_graph *graph);
/* NULL is allowed. */
void fv_graph_release(fv_graph *graph);

/* The first error in building, if any. */
fv_status fv_graph_status(const fv_graph *graph, fv_error *err);
/* Records an error unless there is one already. Returns NULL. */
FV_PRINTF(3, 4) void *fv_graph_fail(fv_graph *graph, fv_status status, const char *format, ...);

#define fv_graph_out_of_memory(graph) fv_graph_fail(graph, FV_ERR_MEMORY, "out of memory")

/* As fv_arena_alloc(), in any arena, with a failure recorded in the graph. */
void *fv_graph_allocate(fv_graph *graph, fv_arena *arena, size_t count, size_t size);

/* The value gets the port's dtype, and its shape too if the graph is specialised. */
fv_value *fv_graph_add_input(fv_graph *graph, const fv_port *port);
void fv_graph_add_output(fv_graph *graph, const fv_port *port, fv_value *value);

/* A constant with a copy of `data`. If `data` is NULL it is zeroed, for the caller to fill. */
fv_value *fv_graph_constant(fv_graph *graph, fv_dtype dtype, const fv_shape *shape,
                            const void *data);
/* A constant whose `data` lies in `blob`, which gains a reference. */
fv_value *fv_graph_shared_constant(fv_graph *graph, fv_dtype dtype, const fv_shape *shape,
                                   fv_blob *blob, void *data);
fv_value *fv_graph_scalar(fv_graph *graph, float value);
/* A constant int64 vector. */
fv_value *fv_graph_ints(fv_graph *graph, const int64_t *values, int count);

/* Adds a node at the cursor. `attrs` is copied; NULL means the operator's defaults. */
fv_node *fv_graph_add_node(fv_graph *graph, const fv_op_def *op, const void *attrs,
                           fv_value *const *inputs, int input_count, int output_count);

static inline fv_value *fv_node_result(const fv_node *node)
{
    return node ? node->outputs[0] : NULL;
}

/* Adds a node with one output, and yields that: FV_EMIT(graph, &fv_op_conv, &attrs, x, w). */
#define FV_EMIT(graph, op, attrs, ...)                                              \
    fv_node_result(fv_graph_add_node(graph, op, attrs, (fv_value *[]){__VA_ARGS__}, \
                                     sizeof((fv_value *[]){__VA_ARGS__}) / sizeof(void *), 1))

/* Gives `value` a copy of `name`. NULL is allowed for either. */
void fv_graph_name_value(fv_graph *graph, fv_value *value, const char *name);

/* Input `index`, or NULL if it is absent. */
static inline fv_value *fv_node_input(const fv_node *node, int index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

/* The graph in that attribute of the node; NULL if it is unset, or of another kind. */
static inline fv_graph *fv_node_subgraph(const fv_node *node, const fv_attr_def *field)
{
    return field->kind == FV_ATTR_GRAPH ? *(fv_graph **)((char *)node->attrs + field->offset)
                                        : NULL;
}

/* `index` may lie past the present inputs, which then grow. */
void fv_node_set_input(fv_graph *graph, fv_node *node, int index, fv_value *value);

/* Makes every reader of `old`, graph outputs too, read `value` instead. */
void fv_graph_replace_uses(fv_graph *graph, fv_value *old, fv_value *value);

/* Takes `node` out of the list and away from its inputs. */
void fv_graph_remove_node(fv_graph *graph, fv_node *node);
/* Moves `node` to just before `next`, or to the end if that is NULL. */
void fv_graph_move_node(fv_graph *graph, fv_node *node, fv_node *next);
/* Whether nothing reads any of its outputs, and none is the graph's. */
bool fv_node_is_dead(const fv_node *node);
/* Removes the nodes that no output needs, and lets go of unread constants' data. */
void fv_graph_prune(fv_graph *graph);

static inline bool fv_value_is_constant(const fv_value *value)
{
    return value->data != NULL;
}

static inline bool fv_value_has_shape(const fv_value *value)
{
    return value->shape.rank >= 0;
}

/* The node that reads `value`, if that is its only use and it is no graph output; else NULL. */
static inline fv_node *fv_value_sole_reader(const fv_value *value)
{
    return value->use_count == 1 && !value->is_graph_output ? value->uses->node : NULL;
}

/* Gives a value, whose dtype and shape are set, uninitialised `data` in a new blob. */
fv_status fv_value_allocate(fv_value *value, fv_error *err);

/* Whether the outputs' shapes can be known without running the graph. */
bool fv_node_is_static(const fv_node *node);
/* Runs the shape function and checks the shapes it gives. Messages name the node. */
fv_status fv_node_infer(const fv_node *node, fv_error *err);

/* Checks order, arity, use lists and, in a specialised graph, every static shape. */
fv_status fv_graph_verify(const fv_graph *graph, fv_error *err);

#endif
