/* Reading engine files, which are trusted no more than any other model. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/limits.h"
#include "formats/engine/layout.h"
#include "formats/format.h"
#include "formats/protobuf.h"
#include "graph/size.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/table.h"
#include "schemas/engine.pb-c.h"

typedef struct reader {
    fv_arena scratch;
    const Fv__File__Manifest *manifest;
    bool *is_taken; /* for each graph, so that none can hold itself or be shared */
    fv_tally *tally;
    fv_blob *weights;
    size_t weights_size;
    int depth;
} reader;

/* A graph on its way out of the manifest. */
typedef struct graph_reader {
    reader *file;
    fv_graph *graph;
    fv_value **values; /* by number; values[0] is NULL */
    size_t last_value;
} graph_reader;

#define damaged(err, ...) fv_fail(err, FV_ERR_FORMAT, "the engine is damaged: " __VA_ARGS__)

static fv_status unknown(const char *kind, const char *name, fv_error *err)
{
    return fv_fail(err, FV_ERR_VERSION,
                   "the engine needs a newer release: Fovea %s does not know the %s '%s'",
                   fv_version(), kind, name);
}

static fv_status read_choice(const char *const *choices, const char *kind, const char *name,
                             int *out, fv_error *err)
{
    for (*out = 0; choices[*out]; ++*out)
        if (strcmp(choices[*out], name) == 0)
            return FV_OK;
    return unknown(kind, name, err);
}

static fv_status read_ints(const Fv__File__Ints *ints, size_t limit, int64_t *values, int *count,
                           fv_error *err)
{
    if (ints->n_values > limit)
        return damaged(err, "a list holds %zu numbers, where %zu fit", ints->n_values, limit);
    for (*count = 0; (size_t)*count < ints->n_values; ++*count)
        values[*count] = ints->values[*count];
    return FV_OK;
}

static fv_status read_dtype(uint32_t number, fv_dtype *out, fv_error *err)
{
    *out = (fv_dtype)number;
    return fv_dtype_size(*out) ? FV_OK : damaged(err, "%" PRIu32 " is not a type", number);
}

static fv_status read_port(const Fv__File__Port *message, fv_port *port, fv_error *err)
{
    *port = (fv_port){.name = message->name, .shape = {.rank = -1}};
    if (message->dtype != FV_DTYPE_NONE)
        FV_TRY(read_dtype(message->dtype, &port->dtype, err));
    if (message->shape)
        FV_TRY(read_ints(message->shape, FV_MAX_RANK, port->shape.dims, &port->shape.rank, err));
    for (int axis = 0; axis < port->shape.rank; axis++)
        if (port->shape.dims[axis] < FV_FREE_DIM)
            return damaged(err, "'%s' has a negative dimension", port->name);
    return FV_OK;
}

static fv_status read_input(graph_reader *from, const Fv__File__Port *message, fv_error *err)
{
    fv_graph *graph = from->graph;
    fv_port port;
    FV_TRY(read_port(message, &port, err));
    from->values[++from->last_value] = fv_graph_add_input(graph, &port);
    FV_TRY(fv_graph_status(graph, err));
    graph->inputs[graph->input_count - 1].is_resizable = message->resizable;
    return FV_OK;
}

static fv_status read_output(graph_reader *from, const Fv__File__Port *message, fv_error *err)
{
    fv_port port;
    FV_TRY(read_port(message, &port, err));
    if (message->value < 1 || message->value > from->last_value)
        return damaged(err, "nothing makes the output '%s'", port.name);
    fv_graph_add_output(from->graph, &port, from->values[message->value]);
    return fv_graph_status(from->graph, err);
}

static fv_status read_constant(graph_reader *from, const Fv__File__Constant *message, fv_error *err)
{
    const reader *file = from->file;
    fv_dtype dtype;
    fv_shape shape = {0};
    FV_TRY(read_dtype(message->dtype, &dtype, err));
    FV_TRY(read_ints(message->shape, FV_MAX_RANK, shape.dims, &shape.rank, err));
    FV_TRY(fv_tensor_size_check(&shape, dtype, err));
    if (message->offset % FV_FILE_ALIGNMENT != 0 || message->offset > file->weights_size ||
        fv_shape_bytes(&shape, dtype) > file->weights_size - message->offset)
        return damaged(err, "there is no %s constant at offset %" PRIu64, fv_shape_text(&shape),
                       message->offset);

    /* Constants may overlap here, but not once they are packed or saved. */
    fv_graph_tally(from->graph, 0, (int64_t)fv_shape_bytes(&shape, dtype));
    fv_value *value =
        fv_graph_shared_constant(from->graph, dtype, &shape, file->weights,
                                 (char *)fv_blob_data(file->weights) + message->offset);
    fv_graph_name_value(from->graph, value, message->name);
    from->values[++from->last_value] = value;
    return fv_graph_status(from->graph, err);
}

static fv_status read_graph(reader *file, size_t index, fv_graph *graph, fv_error *err);

/* On success and failure alike, the caller releases `*out`. */
static fv_status read_inner_graph(reader *file, size_t index, fv_graph **out, fv_error *err)
{
    fv_graph_release(*out);
    if (!(*out = fv_graph_create()))
        return fv_out_of_memory(err);
    FV_TRY(fv_limit_check(&fv_limit_nesting, ++file->depth, err, "the nesting of graphs"));
    (*out)->tally = file->tally;
    FV_TRY(read_graph(file, index, *out, err));
    (*out)->tally = NULL;
    file->depth--;
    return FV_OK;
}

static fv_status read_attribute(reader *file, const fv_op_def *op,
                                const Fv__File__Attribute *message, void *attrs, fv_error *err)
{
    static const Fv__File__Attribute__ValueCase cases[] = {
        [FV_ATTR_INT] = FV__FILE__ATTRIBUTE__VALUE_INTEGER,
        [FV_ATTR_BOOL] = FV__FILE__ATTRIBUTE__VALUE_FLAG,
        [FV_ATTR_FLOAT] = FV__FILE__ATTRIBUTE__VALUE_REAL,
        [FV_ATTR_ENUM] = FV__FILE__ATTRIBUTE__VALUE_CHOICE,
        [FV_ATTR_INTS] = FV__FILE__ATTRIBUTE__VALUE_INTS,
        [FV_ATTR_STRING] = FV__FILE__ATTRIBUTE__VALUE_TEXT,
        [FV_ATTR_GRAPH] = FV__FILE__ATTRIBUTE__VALUE_GRAPH,
    };
    const fv_attr_def *field = fv_op_field(op, message->name);
    if (!field)
        return unknown("attribute", message->name, err);
    if (message->value_case != cases[field->kind])
        return damaged(err, "the attribute '%s' is of the wrong kind", field->name);

    void *at = (char *)attrs + field->offset;
    switch (field->kind) {
    case FV_ATTR_INT:
        *(int64_t *)at = message->integer;
        break;
    case FV_ATTR_BOOL:
        *(bool *)at = message->flag;
        break;
    case FV_ATTR_FLOAT:
        *(float *)at = message->real;
        break;
    case FV_ATTR_ENUM:
        return read_choice(field->choices, field->name, message->choice, at, err);
    case FV_ATTR_INTS: {
        fv_ints *ints = at;
        return read_ints(message->ints, sizeof ints->at / sizeof *ints->at, ints->at, &ints->count,
                         err);
    }
    case FV_ATTR_STRING:
        *(const char **)at = message->text;
        break;
    case FV_ATTR_GRAPH:
        return read_inner_graph(file, message->graph, at, err);
    }
    return FV_OK;
}

static fv_status add_node(graph_reader *from, const Fv__File__Node *message, const fv_op_def *op,
                          void *attrs, fv_error *err)
{
    for (size_t i = 0; i < message->n_attributes; i++)
        FV_TRY(read_attribute(from->file, op, message->attributes[i], attrs, err));

    fv_value **inputs = FV_ARENA_NEW(&from->file->scratch, fv_value *, message->n_inputs);
    if (!inputs)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < message->n_inputs; i++) {
        if (message->inputs[i] > from->last_value)
            return damaged(err, "input %zu of %s is not made before it is read", i, message->name);
        inputs[i] = from->values[message->inputs[i]];
    }

    fv_graph *graph = from->graph;
    graph->layer = message->name;
    graph->layer_type = message->type;
    const fv_node *node = fv_graph_add_node(graph, op, attrs, inputs, (int)message->n_inputs,
                                            (int)message->n_outputs);
    graph->layer = graph->layer_type = NULL;
    for (size_t i = 0; node && i < message->n_outputs; i++) {
        fv_graph_name_value(graph, node->outputs[i],
                            *message->outputs[i] ? message->outputs[i] : NULL);
        from->values[++from->last_value] = node->outputs[i];
    }
    return fv_graph_status(graph, err);
}

/* Passes and kernels trust what only passes make. */
static bool is_made_by_passes(const fv_op_def *op, size_t input_count)
{
    return op == &fv_op_copy || op == &fv_op_map ||
           (op == &fv_op_conv && input_count > FV_CONV_RESIDUAL);
}

static fv_status read_node(graph_reader *from, const Fv__File__Node *message, fv_error *err)
{
    const fv_op_def *op = fv_op_find(message->op);
    if (!op)
        return unknown("operator", message->op, err);
    if (is_made_by_passes(op, message->n_inputs))
        return damaged(err, "%s is a %s that no model has", message->name, op->name);
    char *attrs = fv_arena_alloc(&from->file->scratch, 1, op->attrs_size);
    if (!attrs)
        return fv_out_of_memory(err);
    if (op->defaults)
        memcpy(attrs, op->defaults, op->attrs_size);

    const fv_status status = add_node(from, message, op, attrs, err);
    FV_EACH_ATTR(field, op)
        if (field->kind == FV_ATTR_GRAPH)
            fv_graph_release(*(fv_graph **)(attrs + field->offset));
    return status;
}

static fv_status read_graph(reader *file, size_t index, fv_graph *graph, fv_error *err)
{
    if (index >= file->manifest->n_graphs || file->is_taken[index])
        return damaged(err, "a graph is missing, or used twice");
    const Fv__File__Graph *message = file->manifest->graphs[index];
    file->is_taken[index] = true;

    size_t count = 1 + message->n_inputs + message->n_constants;
    for (size_t i = 0; i < message->n_nodes; i++)
        count += message->nodes[i]->n_outputs;
    graph_reader from = {file, graph, FV_ARENA_NEW(&file->scratch, fv_value *, count)};
    if (!from.values)
        return fv_out_of_memory(err);

    for (size_t i = 0; i < message->n_inputs; i++)
        FV_TRY(read_input(&from, message->inputs[i], err));
    for (size_t i = 0; i < message->n_constants; i++)
        FV_TRY(read_constant(&from, message->constants[i], err));
    for (size_t i = 0; i < message->n_nodes; i++)
        FV_TRY(read_node(&from, message->nodes[i], err));
    for (size_t i = 0; i < message->n_outputs; i++)
        FV_TRY(read_output(&from, message->outputs[i], err));
    return fv_graph_verify(graph, err);
}

static fv_status read_ranges(const Fv__File__Manifest *manifest, fv_arena *arena, fv_ranges *out,
                             fv_error *err)
{
    if (!(out->at = FV_ARENA_NEW(arena, fv_range, manifest->n_ranges)))
        return fv_out_of_memory(err);
    for (; out->count < manifest->n_ranges; out->count++) {
        const Fv__File__Range *range = manifest->ranges[out->count];
        if (!isfinite(range->high - range->low) || range->low > 0 || range->high < 0)
            return damaged(err, "the range of '%s' is %g to %g", range->tensor, range->low,
                           range->high);
        const char *tensor = fv_arena_strdup(arena, range->tensor);
        if (!tensor)
            return fv_out_of_memory(err);
        out->at[out->count] = (fv_range){tensor, range->low, range->high};
    }
    const char *repeated = fv_ranges_sort(out);
    return repeated ? damaged(err, "'%s' has two ranges", repeated) : FV_OK;
}

/* NULL when out of memory. */
static const char **copy_names(fv_arena *arena, char *const *names, size_t count)
{
    const char **copies = FV_ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; copies && i < count; i++)
        if (!(copies[i] = fv_arena_strdup(arena, names[i])))
            return NULL;
    return copies;
}

static fv_status read_choices(const Fv__File__Manifest *manifest, fv_model *model, fv_error *err)
{
    int precision = FV_PRECISION_AUTO;
    if (manifest->precision)
        FV_TRY(read_choice(fv_file_precisions, "precision", manifest->precision, &precision, err));

    fv_arena *arena = &model->graph->arena;
    const fv_choices choices = {
        .precision = (fv_precision)precision,
        .fp32_layers = copy_names(arena, manifest->fp32_layers, manifest->n_fp32_layers),
        .fp32_layer_count = manifest->n_fp32_layers,
        .records = FV_ARENA_NEW(arena, fv_tuning_record, manifest->n_tuning),
        .record_count = manifest->n_tuning,
        .float_layers = copy_names(arena, manifest->float_layers, manifest->n_float_layers),
        .float_layer_count = manifest->n_float_layers,
    };
    bool copied = choices.fp32_layers && choices.float_layers && choices.records;
    for (size_t i = 0; copied && i < choices.record_count; i++) {
        fv_tuning_record *record = &choices.records[i];
        record->device = fv_arena_strdup(arena, manifest->tuning[i]->device);
        record->problem = fv_arena_strdup(arena, manifest->tuning[i]->problem);
        record->choice = fv_arena_strdup(arena, manifest->tuning[i]->choice);
        copied = record->device && record->problem && record->choice;
    }
    model->choices = choices;
    return copied ? read_ranges(manifest, arena, &model->choices.ranges, err)
                  : fv_out_of_memory(err);
}

static fv_status read_manifest(reader *file, fv_model *model, fv_error *err)
{
    const Fv__File__Manifest *manifest = file->manifest;
    if (!(file->is_taken = FV_ARENA_NEW(&file->scratch, bool, manifest->n_graphs)))
        return fv_out_of_memory(err);
    FV_TRY(read_graph(file, manifest->n_graphs - 1, model->graph, err));
    /* Only a subgraph's inputs may take their types from what they are given. */
    for (int i = 0; i < model->graph->input_count; i++)
        if (model->graph->inputs[i].port.dtype == FV_DTYPE_NONE)
            return damaged(err, "the input '%s' has no type", model->graph->inputs[i].port.name);
    FV_TRY(read_choices(manifest, model, err));
    for (size_t i = 0; i < manifest->n_metadata; i++)
        fv_model_set_metadata(model, manifest->metadata[i]->key, manifest->metadata[i]->value);
    model->format = fv_arena_printf(&model->graph->arena, "%s%s", FV_FILE_FORMAT_PREFIX,
                                    manifest->source_format ? manifest->source_format : "a model");
    return model->format ? fv_graph_status(model->graph, err) : fv_out_of_memory(err);
}

static fv_status read_header(const uint8_t *bytes, size_t size, fv_file_header *header,
                             fv_error *err)
{
    uint64_t checksum;
    if (size < sizeof *header + sizeof checksum)
        return fv_fail(err, FV_ERR_FORMAT, "the engine is cut short after %zu bytes", size);
    memcpy(header, bytes, sizeof *header);
    if (header->version > FV_FILE_VERSION)
        return fv_fail(err, FV_ERR_VERSION,
                       "the engine is in format %" PRIu32
                       ", from a newer release; Fovea %s reads formats up to %d",
                       header->version, fv_version(), FV_FILE_VERSION);
    if (size < header->file_size)
        return fv_fail(err, FV_ERR_FORMAT,
                       "the engine is cut short: it has %zu of %" PRIu64 " bytes", size,
                       header->file_size);

    const size_t hashed = size - sizeof checksum;
    memcpy(&checksum, bytes + hashed, sizeof checksum);
    if (checksum != XXH64(bytes, hashed, 0))
        return damaged(err, "its checksum does not match");
    if (header->version == 0 || size != header->file_size ||
        fv_file_align(sizeof *header + header->manifest_size) > hashed)
        return damaged(err, "its header does not fit it");
    return FV_OK;
}

static bool recognises(const fv_source *source)
{
    const size_t length = strlen(FV_FILE_MAGIC);
    return source->size >= length && memcmp(source->bytes, FV_FILE_MAGIC, length) == 0;
}

static fv_status import(const fv_source *source, fv_model *model, fv_error *err)
{
    fv_file_header header;
    FV_TRY(read_header(source->bytes, source->size, &header, err));
    ProtobufCMessage *message;
    fv_status status =
        fv_protobuf_unpack(&fv__file__manifest__descriptor, source->bytes + sizeof header,
                           header.manifest_size, &message, err);
    if (status != FV_OK)
        return status == FV_ERR_FORMAT ? damaged(err, "its manifest cannot be read") : status;

    const size_t start = fv_file_align(sizeof header + header.manifest_size);
    reader file = {
        .manifest = (const Fv__File__Manifest *)message,
        .tally = model->graph->tally,
        .weights_size = source->size - sizeof(uint64_t) - start,
    };
    if ((file.weights = fv_blob_create(file.weights_size)))
        memcpy(fv_blob_data(file.weights), source->bytes + start, file.weights_size);
    status = file.weights ? read_manifest(&file, model, err) : fv_out_of_memory(err);
    fv_arena_free(&file.scratch);
    fv_blob_release(file.weights);
    protobuf_c_message_free_unpacked(message, NULL);
    return status;
}

const fv_format fv_format_engine = {recognises, import};
