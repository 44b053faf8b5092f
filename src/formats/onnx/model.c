/* An ONNX file's outermost layer: opsets, metadata, inputs and outputs. */
#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"
#include "formats/onnx/node.h"
#include "formats/protobuf.h"
#include "graph/size.h"
#include "ops/elementwise.h"

bool fv_onnx_is_standard(const char *domain)
{
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

int64_t fv_onnx_opset(Onnx__Opset *const *opsets, size_t count, int64_t otherwise)
{
    /* Of several, the specification says that the highest counts. */
    int64_t highest = 0;
    for (size_t i = 0; i < count; i++)
        if (fv_onnx_is_standard(opsets[i]->domain))
            highest = fv_max(highest, opsets[i]->version);
    return highest ? highest : otherwise;
}

void fv_onnx_import_initializers(onnx_scope *scope, const Onnx__Graph *proto)
{
    for (size_t i = 0; i < proto->n_initializers; i++) {
        scope->graph->layer = proto->initializers[i]->name;
        fv_onnx_define(scope, proto->initializers[i]->name,
                       fv_onnx_constant(scope, proto->initializers[i], true));
    }
    for (size_t i = 0; i < proto->n_sparse_initializers; i++) {
        const Onnx__Tensor *values = proto->sparse_initializers[i]->values;
        if (!values)
            continue;
        scope->graph->layer = values->name;
        fv_onnx_define(scope, values->name,
                       fv_node_result(fv_refuse(scope->graph, "a sparse tensor", NULL, 0, 1)));
    }
}

static const Onnx__TensorType *tensor_type(const Onnx__Port *proto)
{
    return proto->type ? proto->type->tensor : NULL;
}

fv_port fv_onnx_port(const Onnx__Port *proto)
{
    fv_port port = {.name = proto->name, .shape.rank = -1};
    const Onnx__TensorType *type = tensor_type(proto);
    if (type && fv_dtype_size((fv_dtype)type->element))
        port.dtype = (fv_dtype)type->element;
    if (type && type->shape && type->shape->n_dims <= FV_MAX_RANK) {
        port.shape.rank = (int)type->shape->n_dims;
        for (int axis = 0; axis < port.shape.rank; axis++) {
            /* Exporters mark a free size with a name, with nothing, with -1 or with 0. */
            const Onnx__Dimension *dim = type->shape->dims[axis];
            port.shape.dims[axis] = dim->size > 0 ? dim->size : FV_FREE_DIM;
        }
    }
    return port;
}

static void refuse_port(fv_graph *graph, const char *role, const Onnx__Port *proto)
{
    const Onnx__TensorType *type = tensor_type(proto);
    fv_graph_fail(graph, FV_ERR_UNSUPPORTED, "the %s %s is %s, which Fovea does not implement",
                  role, proto->name,
                  type ? fv_onnx_type_name(type->element) : "a sequence, a map or an optional");
}

/* A model in float16 computes in float32, between a Cast at each end. */
static void import_input(onnx_scope *scope, const Onnx__Port *proto)
{
    /* Older exporters list the weights as inputs too. */
    if (fv_onnx_is_defined(scope, proto->name))
        return;
    const fv_port port = fv_onnx_port(proto);
    const Onnx__TensorType *type = tensor_type(proto);
    if (!port.dtype)
        refuse_port(scope->graph, "input", proto);
    else if (type->shape && scope->graph->error.status == FV_OK)
        fv_rank_check((int64_t)type->shape->n_dims, port.name, &scope->graph->error);
    scope->graph->layer = port.name;
    fv_value *value = fv_graph_add_input(scope->graph, &port);
    if (port.dtype == FV_F16)
        value = FV_EMIT(scope->graph, &fv_op_cast, &(fv_cast_attrs){FV_F32}, value);
    fv_onnx_define(scope, port.name, value);
}

static void import_output(onnx_scope *scope, const Onnx__Port *proto)
{
    const fv_port port = fv_onnx_port(proto);
    const Onnx__TensorType *type = tensor_type(proto);
    if (!port.dtype && type && type->element)
        refuse_port(scope->graph, "output", proto);
    scope->graph->layer = port.name;
    fv_value *value = fv_onnx_find_output(scope, port.name);
    if (port.dtype == FV_F16)
        value = FV_EMIT(scope->graph, &fv_op_cast, &(fv_cast_attrs){FV_F16}, value);
    fv_graph_add_output(scope->graph, &port, value);
}

static fv_status import_model(onnx_importer *importer, fv_model *model, fv_error *err)
{
    const Onnx__Model *proto = importer->model;
    const Onnx__Graph *graph = proto->graph;
    /* Writers put these two last, so a file that is cut between fields lacks them. */
    if (!graph || proto->n_opsets == 0)
        return fv_fail(err, FV_ERR_FORMAT, "the file has no %s: it is cut short, or not ONNX",
                       graph ? "opset" : "graph");
    const int64_t opset = fv_onnx_opset(proto->opsets, proto->n_opsets, ONNX_NEWEST_OPSET);
    if (opset > ONNX_NEWEST_OPSET)
        fv_log(FV_LOG_WARNING, "the model is of ONNX opset %" PRId64 ", and is read as one of %d",
               opset, ONNX_NEWEST_OPSET);

    model->format = fv_arena_printf(&model->graph->arena, "ONNX opset %" PRId64 "%s%s%s%s", opset,
                                    *proto->producer ? ", from " : "", proto->producer,
                                    *proto->producer_version ? " " : "", proto->producer_version);
    if (!model->format)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < proto->n_metadata; i++)
        fv_model_set_metadata(model, proto->metadata[i]->key, proto->metadata[i]->value);

    onnx_scope scope = {.importer = importer, .graph = model->graph, .opset = opset};
    fv_onnx_list_functions(&scope);
    fv_onnx_weigh_graph(&scope, graph);
    fv_onnx_import_initializers(&scope, graph);
    for (size_t i = 0; i < graph->n_inputs; i++)
        import_input(&scope, graph->inputs[i]);
    fv_onnx_import_nodes(&scope, graph->nodes, graph->n_nodes);
    for (size_t i = 0; i < graph->n_outputs; i++)
        import_output(&scope, graph->outputs[i]);
    fv_onnx_close(&scope);
    return fv_graph_status(model->graph, err);
}

static fv_status import(const fv_source *source, fv_model *model, fv_error *err)
{
    FV_TRY(fv_onnx_check_operators(source->options, err));
    ProtobufCMessage *message;
    FV_TRY(
        fv_protobuf_unpack(&onnx__model__descriptor, source->bytes, source->size, &message, err));
    onnx_importer importer = {.source = source, .model = (const Onnx__Model *)message};
    const fv_status status = import_model(&importer, model, err);
    tdestroy(importer.sequences, fv_leave_to_arena);
    fv_arena_free(&importer.scratch);
    protobuf_c_message_free_unpacked(message, NULL);
    return status;
}

/* ONNX has no magic number. It starts with field 1, a small version; so does UFF, with field 2. */
static bool recognises(const fv_source *source)
{
    return source->bytes[0] == 0x08 && (source->size < 3 || source->bytes[2] != 0x10);
}

const fv_format fv_format_onnx = {recognises, import};
