/* Reading a node's attributes. */
#include <string.h>

#include "base/arith.h"
#include "formats/onnx/node.h"

static onnx_attribute *find(const onnx_node *node, const char *name)
{
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

static const Onnx__Attribute *take(onnx_node *node, const char *name)
{
    onnx_attribute *found = find(node, name);
    if (!found)
        return NULL;
    found->is_read = true;
    return found->value;
}

const Onnx__Attribute *fv_onnx_attribute(onnx_node *node, const char *name,
                                         onnx_attribute_type type)
{
    static const char *const type_names[] = {
        [ONNX_FLOAT] = "a float",           [ONNX_INT] = "an integer",
        [ONNX_STRING] = "a string",         [ONNX_TENSOR] = "a tensor",
        [ONNX_GRAPH] = "a graph",           [ONNX_FLOATS] = "a list of floats",
        [ONNX_INTS] = "a list of integers", [ONNX_STRINGS] = "a list of strings",
    };
    const Onnx__Attribute *found = take(node, name);
    if (!found || (found->type == (int32_t)type && (type != ONNX_TENSOR || found->tensor)))
        return found;
    fv_onnx_reject(node, "the attribute %s must be %s", name, type_names[type]);
    return NULL;
}

void fv_onnx_require(onnx_node *node, const char *const *names)
{
    for (; *names; names++)
        if (!find(node, *names))
            fv_onnx_reject(node, "the attribute %s is missing", *names);
}

void fv_onnx_ignore(onnx_node *node, const char *name)
{
    take(node, name);
}

int64_t fv_onnx_int(onnx_node *node, const char *name, int64_t otherwise)
{
    const Onnx__Attribute *found = fv_onnx_attribute(node, name, ONNX_INT);
    return found ? found->integer : otherwise;
}

float fv_onnx_float(onnx_node *node, const char *name, float otherwise)
{
    const Onnx__Attribute *found = fv_onnx_attribute(node, name, ONNX_FLOAT);
    return found ? found->real : otherwise;
}

static const char *read_text(onnx_node *node, const char *name, const char *otherwise)
{
    const Onnx__Attribute *found = fv_onnx_attribute(node, name, ONNX_STRING);
    return found ? found->text : otherwise;
}

int fv_onnx_choice(onnx_node *node, const char *name, const char *const *choices, int otherwise)
{
    const char *text = read_text(node, name, "");
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0)
            return i;
    if (*text)
        fv_onnx_refuse(node, "with %s \"%s\"", name, text);
    return otherwise;
}

fv_ints fv_onnx_ints(onnx_node *node, const char *name)
{
    const Onnx__Attribute *found = fv_onnx_attribute(node, name, ONNX_INTS);
    fv_ints list = {0};
    if (found && found->n_integers > FV_COUNT(list.at))
        fv_onnx_refuse(node, "with %zu entries in %s", found->n_integers, name);
    else
        for (; found && (size_t)list.count < found->n_integers; list.count++)
            list.at[list.count] = found->integers[list.count];
    return list;
}

int64_t fv_onnx_type(onnx_node *node, const char *name)
{
    const int64_t type = fv_onnx_int(node, name, 0);
    if (type && !fv_onnx_dtype(type))
        fv_onnx_refuse(node, "with a result that is %s", fv_onnx_type_name(type));
    return fv_onnx_dtype(type);
}

fv_value *fv_onnx_list(onnx_node *node, const char *name, onnx_attribute_type type,
                       fv_value *otherwise)
{
    const Onnx__Attribute *found = fv_onnx_attribute(node, name, type);
    if (!found)
        return otherwise;
    if (type == ONNX_INTS)
        return fv_graph_constant(node->graph, FV_I64, &FV_SHAPE((int64_t)found->n_integers),
                                 found->integers);
    return fv_graph_constant(node->graph, FV_F32, &FV_SHAPE((int64_t)found->n_reals), found->reals);
}

static void read_field(onnx_node *node, const fv_attr_def *field, void *at)
{
    switch (field->kind) {
    case FV_ATTR_INT:
        *(int64_t *)at = fv_onnx_int(node, field->name, *(int64_t *)at);
        break;
    case FV_ATTR_BOOL:
        *(bool *)at = fv_onnx_int(node, field->name, *(bool *)at) != 0;
        break;
    case FV_ATTR_FLOAT:
        *(float *)at = fv_onnx_float(node, field->name, *(float *)at);
        break;
    case FV_ATTR_ENUM:
        *(int *)at = fv_onnx_choice(node, field->name, field->choices, *(int *)at);
        break;
    case FV_ATTR_INTS:
        *(fv_ints *)at = fv_onnx_ints(node, field->name);
        break;
    case FV_ATTR_STRING:
        *(const char **)at = read_text(node, field->name, *(const char **)at);
        break;
    case FV_ATTR_GRAPH:
        break;
    }
}

void fv_onnx_read_fields(onnx_node *node, const fv_op_def *op, void *attrs)
{
    FV_EACH_ATTR(field, op) {
        const onnx_attribute *stated = find(node, field->name);
        if (stated && !stated->is_read)
            read_field(node, field, (char *)attrs + field->offset);
    }
}
