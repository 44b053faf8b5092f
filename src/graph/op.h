/* What the graph needs to know of an operator. The operators themselves are in ops/. */
#ifndef FV_GRAPH_OP_H
#define FV_GRAPH_OP_H

#include <stddef.h>

#include "base/view.h"

typedef struct fv_node fv_node;
typedef struct fv_graph fv_graph;

/* Room for a start and an end on every axis. */
typedef struct fv_ints {
    int count;
    int64_t at[2 * FV_MAX_RANK];
} fv_ints;

#define FV_INTS(...) \
    ((fv_ints){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

typedef enum fv_attr_kind {
    FV_ATTR_INT,    /* int64_t */
    FV_ATTR_BOOL,   /* bool */
    FV_ATTR_FLOAT,  /* float */
    FV_ATTR_ENUM,   /* a C enum, spelt as one of `choices` */
    FV_ATTR_INTS,   /* fv_ints */
    FV_ATTR_STRING, /* const char *, or NULL; the graph keeps a copy */
    FV_ATTR_GRAPH,  /* fv_graph *, or NULL; the graph keeps a reference */
} fv_attr_kind;

/* One field of an attribute struct, so that files and reports handle any operator by name. */
typedef struct fv_attr_def {
    const char *name;
    fv_attr_kind kind;
    size_t offset;
    const char *const *choices; /* ends with NULL */
} fv_attr_def;

/* The layout that an operator's tuned kernels want, and so the one that a plan starts from. */
typedef enum fv_layout {
    FV_LAYOUT_DENSE,         /* row-major */
    FV_LAYOUT_CHANNELS_LAST, /* input 0, inputs shaped like the output, and the output */
    FV_LAYOUT_ANY,           /* any strides in; the output follows the largest input */
} fv_layout;

#define FV_ANY_COUNT INT32_MAX

typedef struct fv_op_def {
    const char *name; /* stored in engine files, so it never changes */
    int min_inputs;   /* these must be present; later ones may be NULL */
    int max_inputs;
    int max_outputs; /* 0 stands for 1 */

    size_t attrs_size;
    const void *defaults;      /* NULL for all zeros */
    const fv_attr_def *fields; /* ends with a zeroed row; fields that only passes set are absent */

    /* Bit i: the output's shape depends on the contents of input i. */
    uint32_t shape_inputs;
    /* Only the reference knows the output shapes; it calls fv_value_allocate() itself. */
    bool data_dependent;
    /* All that it does is cut a device's padded results to their true length. */
    bool only_trims;
    /* The reference reads its inputs' shapes and never their data, so the node always folds. */
    bool reads_only_shapes;
    fv_layout layout;

    /*
     * Validates the node, and sets each output's dtype and shape. Inputs have shapes, and those
     * in `shape_inputs` have data. The caller adds the node's name to any message.
     */
    fv_status (*shape)(const fv_node *node, fv_error *err);

    /* The plain definition: reads the inputs' dense `data` and fills the outputs'. */
    fv_status (*reference)(const fv_node *node, fv_error *err);

    /*
     * Only for operators that move no data: the output as a view of input 0, which lies at `in`.
     * False if strides cannot express it, which never happens for a dense `in`.
     */
    bool (*view)(const fv_node *node, const fv_view *in, fv_view *out);

    /* Optional. Floating-point operations, with a multiply-add as two. */
    double (*flops)(const fv_node *node);
} fv_op_def;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument */
#define FV_EACH_ATTR(field, op) \
    for (const fv_attr_def *field = (op)->fields; field && field->name; field++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The field called `name`, or NULL. */
const fv_attr_def *fv_op_field(const fv_op_def *op, const char *name);

#endif
