/* One ONNX node on its way into the IR: what the lowering functions see. */
#ifndef FV_FORMATS_ONNX_NODE_H
#define FV_FORMATS_ONNX_NODE_H

#include "formats/onnx/importer.h"
#include "ops/functions.h"

/* The newest opset whose changes we have followed. */
#define ONNX_NEWEST_OPSET 29

/* No operator with a fixed list has more inputs or outputs. */
#define ONNX_SLOTS 10

typedef enum onnx_attribute_type {
    ONNX_FLOAT = 1,
    ONNX_INT = 2,
    ONNX_STRING = 3,
    ONNX_TENSOR = 4,
    ONNX_GRAPH = 5,
    ONNX_FLOATS = 6,
    ONNX_INTS = 7,
    ONNX_STRINGS = 8,
} onnx_attribute_type;

typedef struct onnx_attribute {
    const char *name;
    const Onnx__Attribute *value;
    bool is_read; /* one that the lowering never asks for gets the node refused */
} onnx_attribute;

/* How one ONNX operator is lowered. */
typedef struct onnx_rule {
    const char *name;
    int max_inputs;
    void (*lower)(onnx_node *node);
    const fv_op_def *op; /* for functions that serve several rules, with... */
    const void *attrs;   /* ...the attributes to start from, if not its defaults */
    const char *limits;  /* what is refused, for the manual */
    bool in_any_domain;
} onnx_rule;

struct onnx_node {
    const Onnx__Node *proto;
    const onnx_rule *rule;
    onnx_scope *scope;
    fv_graph *graph;
    const char *name;
    int64_t opset;

    /* Both have room for ONNX_SLOTS at least. An absent input is NULL. */
    fv_value **in, **out;
    int input_count, output_count;

    onnx_attribute *attributes;
    size_t attribute_count;
    const char *refusal;
};

/* Each ends with a zeroed row. */
extern const onnx_rule fv_onnx_attention_rules[];
extern const onnx_rule fv_onnx_control_rules[];
extern const onnx_rule fv_onnx_detection_rules[];
extern const onnx_rule fv_onnx_math_rules[];
extern const onnx_rule fv_onnx_network_rules[];
extern const onnx_rule fv_onnx_quantised_rules[];
extern const onnx_rule fv_onnx_recurrent_rules[];
extern const onnx_rule fv_onnx_sequence_rules[];
extern const onnx_rule fv_onnx_tensor_rules[];

/* All of the tables above, and then NULL. */
extern const onnx_rule *const fv_onnx_rules[];

/* NULL if there is none. */
const onnx_rule *fv_onnx_rule_named(const char *name);

/* Marks the node as valid but not implemented. The text follows its operator's name. */
FV_PRINTF(2, 3) void fv_onnx_refuse(onnx_node *node, const char *format, ...);
/* Records that the node breaks the specification. */
FV_PRINTF(2, 3) void fv_onnx_reject(onnx_node *node, const char *format, ...);

/* Whether the model asks for output `index`. */
bool fv_onnx_wants(const onnx_node *node, int index);

/* Adds one node that has the inputs and outputs of this one. */
void fv_onnx_add_node(onnx_node *node, const fv_op_def *op, const void *attrs, int output_count);
/* Makes the node one of the rule's `op`, with the same inputs, outputs and attribute names. */
void fv_onnx_lower_directly(onnx_node *node);
/* The same with given attributes, on which are laid those of the node's that are still unread. */
void fv_onnx_lower_with(onnx_node *node, const fv_op_def *op, void *attrs);

/* The caller's own operators (user.c). */

fv_status fv_onnx_check_operators(const fv_model_options *options, fv_error *err);
/* False if none of them is for this node. */
bool fv_onnx_lower_to_user(onnx_node *node);

/* Attributes (attribute.c). Asking for one marks it as implemented. */

/* NULL if it is absent. */
const Onnx__Attribute *fv_onnx_attribute(onnx_node *node, const char *name,
                                         onnx_attribute_type type);
/* Rejects the node unless it has all of the attributes in `names`, which ends with NULL. */
void fv_onnx_require(onnx_node *node, const char *const *names);
#define ONNX_REQUIRE(node, ...) fv_onnx_require(node, (const char *const[]){__VA_ARGS__, NULL})
/* For an attribute that cannot change our result. */
void fv_onnx_ignore(onnx_node *node, const char *name);
int64_t fv_onnx_int(onnx_node *node, const char *name, int64_t otherwise);
float fv_onnx_float(onnx_node *node, const char *name, float otherwise);
/* The index of its text in `choices`, which ends with NULL. Any other text is refused. */
int fv_onnx_choice(onnx_node *node, const char *name, const char *const *choices, int otherwise);
fv_ints fv_onnx_ints(onnx_node *node, const char *name);
/* An attribute that names an element type, as fv_onnx_dtype() gives it; 0 if it is absent. */
int64_t fv_onnx_type(onnx_node *node, const char *name);
/* A list of integers or floats as a constant, or `otherwise`: later opsets made many inputs. */
fv_value *fv_onnx_list(onnx_node *node, const char *name, onnx_attribute_type type,
                       fv_value *otherwise);
/* Sets each of `op`'s fields for which the node has an unread attribute of the same name. */
void fv_onnx_read_fields(onnx_node *node, const fv_op_def *op, void *attrs);

#endif
