/*
 * The parts of the ONNX importer. Like the graph's builder they have sticky errors: a failure is
 * kept in the graph, and every helper accepts the NULL values that follow from it.
 */
#ifndef FV_FORMATS_ONNX_IMPORTER_H
#define FV_FORMATS_ONNX_IMPORTER_H

#include "formats/format.h"
#include "schemas/onnx.pb-c.h"

typedef struct onnx_node onnx_node;
typedef struct onnx_function onnx_function;

/* How much there is to import. Calls multiply it past what an integer holds. */
typedef struct onnx_bulk {
    double nodes, bytes;
} onnx_bulk;

typedef struct onnx_importer {
    const fv_source *source;
    const Onnx__Model *model;
    fv_arena scratch;
    onnx_function *functions; /* by name */
    onnx_bulk bulk;
    void *sequences; /* a tsearch() tree; see rules_sequence.c */
} onnx_importer;

/* The names of one graph, or of one call of a function. */
typedef struct onnx_scope {
    onnx_importer *importer;
    fv_graph *graph;
    int64_t opset;
    int depth;
    void *symbols; /* a tsearch() tree */

    /* A subgraph gets one more input for each computed value that it reads from outside. */
    struct onnx_scope *outer;
    fv_value **captured;
    int captured_count;

    /* Inside a function: the node that called it. */
    onnx_node *caller;
    const Onnx__Function *function;
} onnx_scope;

/* scope.c */

/* `count` zeroed elements that last until the import ends. NULL is recorded as a failure. */
void *fv_onnx_allocate(onnx_scope *scope, size_t count, size_t size);
void fv_onnx_define(onnx_scope *scope, const char *name, fv_value *value);
/* NULL for an empty name, which marks an absent input. An unknown name is a failure. */
fv_value *fv_onnx_find(onnx_scope *scope, const char *name);
/* The same, but it may not be absent. */
fv_value *fv_onnx_find_output(onnx_scope *scope, const char *name);
bool fv_onnx_is_defined(const onnx_scope *scope, const char *name);
/* Imports each node after those that it reads from, in whatever order they are listed. */
void fv_onnx_import_nodes(onnx_scope *scope, Onnx__Node *const *nodes, size_t count);
void fv_onnx_close(onnx_scope *scope);

/* model.c */

/* The version of the standard operators among `opsets`, or `otherwise`. */
int64_t fv_onnx_opset(Onnx__Opset *const *opsets, size_t count, int64_t otherwise);
bool fv_onnx_is_standard(const char *domain);
void fv_onnx_import_initializers(onnx_scope *scope, const Onnx__Graph *proto);
/* The rank is -1, and the type none, where the file says nothing that we can hold. */
fv_port fv_onnx_port(const Onnx__Port *proto);

/* function.c */

void fv_onnx_list_functions(onnx_scope *scope);
/* NULL unless the node is a call. */
onnx_function *fv_onnx_find_function(const onnx_importer *importer, const Onnx__Node *call);
void fv_onnx_inline(onnx_node *node, const onnx_function *called);
/* Inside a function, an attribute may stand for one of the caller's. NULL if that is absent. */
const Onnx__Attribute *fv_onnx_dereference(const onnx_scope *scope, const Onnx__Attribute *stated);
/* Holds the model to the limits before a graph is imported, by what its calls will come to. */
void fv_onnx_weigh_graph(onnx_scope *scope, const Onnx__Graph *proto);
/* Likewise, for a part that is about to be read once more. */
void fv_onnx_add_bulk(onnx_scope *scope, onnx_bulk more);

/* tensor.c */

/* The type in which we compute on `type`: 16-bit floats widen. FV_DTYPE_NONE if we lack it. */
fv_dtype fv_onnx_dtype(int64_t type);
const char *fv_onnx_type_name(int64_t type);
/* With `adopt`, the constant may take the tensor's data away from it. */
fv_value *fv_onnx_constant(onnx_scope *scope, Onnx__Tensor *tensor, bool adopt);

/* external.c */

/* Reads the `size` bytes that an external tensor refers to. */
fv_status fv_onnx_read_external(const fv_source *source, const Onnx__Tensor *tensor, size_t size,
                                fv_blob **out, fv_error *err);

/* node.c */

void fv_onnx_import_node(onnx_scope *scope, const Onnx__Node *proto);

#endif
