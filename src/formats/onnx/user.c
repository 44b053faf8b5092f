/* Nodes that the caller's own operators run. */
#include "ops/user.h"

#include <string.h>

#include "base/options.h"
#include "formats/onnx/node.h"

/* What a node points at must last as long as the model, and a subgraph's arena does too. */
static void *keep(onnx_node *node, size_t count, size_t size)
{
    return fv_graph_allocate(node->graph, &node->graph->arena, count, size);
}

static const char *keep_text(onnx_node *node, const char *text)
{
    char *copy = keep(node, strlen(text) + 1, 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static fv_attribute keep_numbers(onnx_node *node, const void *data, fv_dtype dtype, size_t count)
{
    double *numbers = keep(node, count, sizeof *numbers);
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = fv_load_real(data, dtype, (int64_t)i);
    return (fv_attribute){.numbers = numbers, .count = count};
}

static fv_attribute convert(onnx_node *node, const onnx_attribute *attribute)
{
    const Onnx__Attribute *value = attribute->value;
    switch (value->type) {
    case ONNX_STRING:
        return (fv_attribute){.text = keep_text(node, value->text)};
    case ONNX_INT:
        return keep_numbers(node, &value->integer, FV_I64, 1);
    case ONNX_INTS:
        return keep_numbers(node, value->integers, FV_I64, value->n_integers);
    case ONNX_FLOAT:
        return keep_numbers(node, &value->real, FV_F32, 1);
    case ONNX_FLOATS:
        return keep_numbers(node, value->reals, FV_F32, value->n_reals);
    default:
        break;
    }
    const fv_value *tensor =
        value->tensor ? fv_onnx_constant(node->scope, value->tensor, false) : NULL;
    if (tensor && fv_value_is_constant(tensor))
        return keep_numbers(node, tensor->data, tensor->dtype,
                            (size_t)fv_shape_count(&tensor->shape));
    fv_onnx_refuse(node, "with the attribute %s, which is not numbers or a string",
                   attribute->name);
    return (fv_attribute){0};
}

fv_status fv_onnx_check_operators(const fv_model_options *options, fv_error *err)
{
    for (size_t i = 0; i < options->operator_count; i++) {
        fv_operator own;
        FV_TRY(fv_options_read(options->operators ? options->operators[i] : NULL, &own, sizeof own,
                               err));
        if (!own.name || !own.shape || !own.run)
            return fv_fail(err, FV_ERR_ARGUMENT, "operator %zu lacks its name, shape or run", i);
    }
    return FV_OK;
}

static bool find_operator(const onnx_node *node, fv_operator *own)
{
    const fv_model_options *options = node->scope->importer->source->options;
    for (size_t i = 0; i < options->operator_count; i++) {
        fv_options_read(options->operators[i], own, sizeof *own, NULL);
        if (strcmp(own->name, node->proto->op) == 0 &&
            (!own->domain || strcmp(own->domain, node->proto->domain) == 0))
            return true;
    }
    return false;
}

bool fv_onnx_lower_to_user(onnx_node *node)
{
    fv_user_attrs attrs = {.attribute_count = node->attribute_count};
    if (!find_operator(node, &attrs.definition))
        return false;
    attrs.definition.name = keep_text(node, node->proto->op);
    attrs.definition.domain = NULL;
    fv_attribute *attributes = keep(node, node->attribute_count, sizeof *attributes);
    for (size_t i = 0; attributes && i < node->attribute_count; i++) {
        attributes[i] = convert(node, &node->attributes[i]);
        attributes[i].name = keep_text(node, node->attributes[i].name);
    }
    attrs.attributes = attributes;
    fv_onnx_add_node(node, &fv_op_user, &attrs, node->output_count);
    return true;
}
