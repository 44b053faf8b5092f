#include "formats/engine/engine_file.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "formats/engine/layout.h"
#include "ops/table.h"
#include "ops/user.h"
#include "schemas/engine.pb-c.h"

/* A constant's bytes, in the order of the file. */
typedef struct weights {
    const void *data;
    size_t size;
    struct weights *next;
} weights;

/* The manifest borrows the model's text, which protobuf-c's types cannot hold as const. */
typedef struct writer {
    fv_arena arena;
    Fv__File__Manifest manifest;
    weights *first_weights, **next_weights;
    uint64_t weights_size;
} writer;

/* A graph on its way into the manifest. */
typedef struct graph_writer {
    writer *file;
    Fv__File__Graph *message;
    uint32_t *numbers; /* by value id; 0 until the value is written */
    uint32_t value_count;
} graph_writer;

/* Every function that builds a message gives NULL or false when out of memory. */
static void *new_message(writer *file, const ProtobufCMessageDescriptor *type)
{
    void *message = fv_arena_alloc(&file->arena, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

static void *new_list(writer *file, size_t count)
{
    return fv_arena_alloc(&file->arena, count, sizeof(void *));
}

static Fv__File__Ints *write_ints(writer *file, const int64_t *values, int count)
{
    Fv__File__Ints *ints = new_message(file, &fv__file__ints__descriptor);
    if (ints) {
        ints->values = (int64_t *)values;
        ints->n_values = (size_t)count;
    }
    return ints;
}

static Fv__File__Port *write_port(writer *file, const fv_binding *binding)
{
    const fv_shape *shape = &binding->port.shape;
    Fv__File__Port *port = new_message(file, &fv__file__port__descriptor);
    if (!port || (shape->rank >= 0 && !(port->shape = write_ints(file, shape->dims, shape->rank))))
        return NULL;
    port->name = (char *)binding->port.name;
    port->dtype = binding->port.dtype;
    port->has_resizable = port->resizable = binding->is_resizable;
    return port;
}

static bool write_inputs(graph_writer *to, const fv_graph *graph)
{
    Fv__File__Graph *message = to->message;
    for (int i = 0; i < graph->input_count; i++) {
        if (!(message->inputs[message->n_inputs++] = write_port(to->file, &graph->inputs[i])))
            return false;
        to->numbers[graph->inputs[i].value->id] = ++to->value_count;
    }
    return true;
}

static bool write_outputs(graph_writer *to, const fv_graph *graph)
{
    for (int i = 0; i < graph->output_count; i++) {
        Fv__File__Port *port = write_port(to->file, &graph->outputs[i]);
        if (!port)
            return false;
        port->has_value = true;
        port->value = to->numbers[graph->outputs[i].value->id];
        to->message->outputs[to->message->n_outputs++] = port;
    }
    return true;
}

static bool write_if_new_constant(graph_writer *to, const fv_value *value)
{
    if (!value || !fv_value_is_constant(value) || to->numbers[value->id])
        return true;

    writer *file = to->file;
    weights *bytes = FV_ARENA_NEW(&file->arena, weights, 1);
    Fv__File__Constant *constant = new_message(file, &fv__file__constant__descriptor);
    if (!bytes || !constant ||
        !(constant->shape = write_ints(file, value->shape.dims, value->shape.rank)))
        return false;
    constant->name = (char *)value->name;
    constant->dtype = value->dtype;
    constant->offset = file->weights_size;
    to->message->constants[to->message->n_constants++] = constant;
    to->numbers[value->id] = ++to->value_count;

    *bytes = (weights){value->data, fv_shape_bytes(&value->shape, value->dtype)};
    *file->next_weights = bytes;
    file->next_weights = &bytes->next;
    file->weights_size += fv_file_align(bytes->size);
    return true;
}

static bool write_constants(graph_writer *to, const fv_graph *graph)
{
    FV_EACH_NODE(node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (!write_if_new_constant(to, node->inputs[i]))
                return false;
    for (int i = 0; i < graph->output_count; i++)
        if (!write_if_new_constant(to, graph->outputs[i].value))
            return false;
    return true;
}

static bool write_graph(writer *file, const fv_graph *graph);

static bool write_attribute(writer *file, const fv_attr_def *field, const void *at,
                            Fv__File__Attribute *out)
{
    out->name = (char *)field->name;
    switch (field->kind) {
    case FV_ATTR_INT:
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_INTEGER;
        out->integer = *(const int64_t *)at;
        break;
    case FV_ATTR_BOOL:
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_FLAG;
        out->flag = *(const bool *)at;
        break;
    case FV_ATTR_FLOAT:
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_REAL;
        out->real = *(const float *)at;
        break;
    case FV_ATTR_ENUM:
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_CHOICE;
        out->choice = (char *)field->choices[*(const int *)at];
        break;
    case FV_ATTR_INTS:
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_INTS;
        out->ints = write_ints(file, ((const fv_ints *)at)->at, ((const fv_ints *)at)->count);
        return out->ints;
    case FV_ATTR_STRING:
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_TEXT;
        out->text = *(char *const *)at;
        break;
    case FV_ATTR_GRAPH:
        if (!write_graph(file, *(fv_graph *const *)at))
            return false;
        out->value_case = FV__FILE__ATTRIBUTE__VALUE_GRAPH;
        out->graph = (uint32_t)file->manifest.n_graphs - 1;
        break;
    }
    return true;
}

static const void *field_of(const fv_node *node, const fv_attr_def *field)
{
    return (const char *)node->attrs + field->offset;
}

static bool is_unset(const fv_node *node, const fv_attr_def *field)
{
    bool is_pointer = field->kind == FV_ATTR_STRING || field->kind == FV_ATTR_GRAPH;
    return is_pointer && !*(void *const *)field_of(node, field);
}

static bool write_attributes(writer *file, const fv_node *node, Fv__File__Node *out)
{
    const fv_attr_def *fields = node->op->fields;
    size_t count = 0;
    while (fields && fields[count].name)
        count++;
    if (!(out->attributes = new_list(file, count)))
        return false;

    for (size_t i = 0; i < count; i++) {
        if (is_unset(node, &fields[i]))
            continue;
        Fv__File__Attribute *attribute = new_message(file, &fv__file__attribute__descriptor);
        if (!attribute || !write_attribute(file, &fields[i], field_of(node, &fields[i]), attribute))
            return false;
        out->attributes[out->n_attributes++] = attribute;
    }
    return true;
}

static bool write_node(graph_writer *to, const fv_node *node)
{
    Fv__File__Node *out = new_message(to->file, &fv__file__node__descriptor);
    if (!out || !(out->outputs = new_list(to->file, (size_t)node->output_count)) ||
        !(out->inputs = FV_ARENA_NEW(&to->file->arena, uint32_t, (size_t)node->input_count)))
        return false;

    assert(fv_op_find(node->op->name) == node->op && "ops/table.c must list every stored operator");
    out->op = (char *)node->op->name;
    out->name = (char *)node->name;
    out->type = strcmp(node->type, out->op) != 0 ? (char *)node->type : NULL;
    for (int i = 0; i < node->input_count; i++)
        out->inputs[out->n_inputs++] = node->inputs[i] ? to->numbers[node->inputs[i]->id] : 0;
    for (int i = 0; i < node->output_count; i++) {
        const fv_value *output = node->outputs[i];
        out->outputs[out->n_outputs++] = (char *)(output->name ? output->name : "");
        to->numbers[output->id] = ++to->value_count;
    }
    to->message->nodes[to->message->n_nodes++] = out;
    return write_attributes(to->file, node, out);
}

/* Appends the graphs inside `graph`, then `graph` itself. */
static bool write_graph(writer *file, const fv_graph *graph)
{
    Fv__File__Graph *message = new_message(file, &fv__file__graph__descriptor);
    graph_writer to = {file, message,
                       FV_ARENA_NEW(&file->arena, uint32_t, (size_t)graph->value_count)};
    if (!message || !to.numbers ||
        !(message->inputs = new_list(file, (size_t)graph->input_count)) ||
        !(message->constants = new_list(file, (size_t)graph->value_count)) ||
        !(message->nodes = new_list(file, (size_t)graph->node_count)) ||
        !(message->outputs = new_list(file, (size_t)graph->output_count)) ||
        !write_inputs(&to, graph) || !write_constants(&to, graph))
        return false;
    FV_EACH_NODE(node, graph)
        if (!write_node(&to, node))
            return false;
    file->manifest.graphs[file->manifest.n_graphs++] = message;
    return write_outputs(&to, graph);
}

static size_t count_graphs(const fv_graph *graph)
{
    size_t count = 1;
    FV_EACH_NODE(node, graph)
        FV_EACH_ATTR(field, node->op)
            if (fv_node_subgraph(node, field))
                count += count_graphs(fv_node_subgraph(node, field));
    return count;
}

static fv_status check_holds_no_code(const fv_graph *graph, fv_error *err)
{
    FV_EACH_NODE(node, graph) {
        if (node->op == &fv_op_user)
            return fv_fail(err, FV_ERR_UNSUPPORTED,
                           "%s runs an operator of your own, which an engine file cannot hold",
                           node->name);
        FV_EACH_ATTR(field, node->op)
            if (fv_node_subgraph(node, field))
                FV_TRY(check_holds_no_code(fv_node_subgraph(node, field), err));
    }
    return FV_OK;
}

/* Only the newest description is kept, or engines built from engines would pile them up. */
static bool is_current(const fv_metadata *description, const fv_metadata *entry)
{
    return entry == description || strcmp(entry->key, "fovea") != 0;
}

/* Oldest first, so that reading restores the order. */
static bool write_metadata(writer *file, const fv_metadata *newest)
{
    const fv_metadata *description = newest;
    while (description && is_current(NULL, description))
        description = description->next;
    size_t count = 0;
    for (const fv_metadata *entry = newest; entry; entry = entry->next)
        count += is_current(description, entry);
    if (!(file->manifest.metadata = new_list(file, count)))
        return false;
    file->manifest.n_metadata = count;

    for (const fv_metadata *entry = newest; entry; entry = entry->next) {
        if (!is_current(description, entry))
            continue;
        Fv__File__Metadata *pair = new_message(file, &fv__file__metadata__descriptor);
        if (!pair)
            return false;
        pair->key = (char *)entry->key;
        pair->value = (char *)entry->value;
        file->manifest.metadata[--count] = pair;
    }
    return true;
}

static bool write_ranges(writer *file, const fv_ranges *ranges)
{
    Fv__File__Manifest *manifest = &file->manifest;
    if (!(manifest->ranges = new_list(file, ranges->count)))
        return false;
    for (size_t i = 0; i < ranges->count; i++) {
        Fv__File__Range *range = new_message(file, &fv__file__range__descriptor);
        if (!range)
            return false;
        range->tensor = (char *)ranges->at[i].tensor;
        range->low = ranges->at[i].low;
        range->high = ranges->at[i].high;
        manifest->ranges[manifest->n_ranges++] = range;
    }
    return true;
}

static bool write_choices(writer *file, const fv_choices *choices)
{
    Fv__File__Manifest *manifest = &file->manifest;
    manifest->precision = (char *)fv_file_precisions[choices->precision];
    manifest->fp32_layers = (char **)choices->fp32_layers;
    manifest->n_fp32_layers = choices->fp32_layer_count;
    manifest->float_layers = (char **)choices->float_layers;
    manifest->n_float_layers = choices->float_layer_count;
    if (!write_ranges(file, &choices->ranges) ||
        !(manifest->tuning = new_list(file, choices->record_count)))
        return false;

    for (size_t i = 0; i < choices->record_count; i++) {
        Fv__File__TuningRecord *record = new_message(file, &fv__file__tuning_record__descriptor);
        if (!record)
            return false;
        record->device = (char *)choices->records[i].device;
        record->problem = (char *)choices->records[i].problem;
        record->choice = (char *)choices->records[i].choice;
        manifest->tuning[manifest->n_tuning++] = record;
    }
    return true;
}

typedef struct hashed_stream {
    FILE *stream;
    XXH64_state_t *hash;
} hashed_stream;

static void put(hashed_stream *out, const void *data, size_t size)
{
    XXH64_update(out->hash, data, size);
    fwrite(data, 1, size, out->stream);
}

static void pad_after(hashed_stream *out, uint64_t size)
{
    static const char zeros[FV_FILE_ALIGNMENT];
    put(out, zeros, fv_file_align(size) - size);
}

static fv_status put_file(writer *file, hashed_stream *out, fv_error *err)
{
    const size_t size = fv__file__manifest__get_packed_size(&file->manifest);
    if (size > UINT32_MAX)
        return fv_fail(err, FV_ERR_LIMIT, "the graph takes %zu bytes, too many to save", size);
    uint8_t *manifest = fv_arena_alloc(&file->arena, size, 1);
    if (!manifest)
        return fv_out_of_memory(err);
    fv__file__manifest__pack(&file->manifest, manifest);

    fv_file_header header = {FV_FILE_MAGIC, FV_FILE_VERSION, (uint32_t)size};
    header.file_size = fv_file_align(sizeof header + size) + file->weights_size + sizeof(uint64_t);
    XXH64_reset(out->hash, 0);
    put(out, &header, sizeof header);
    put(out, manifest, size);
    pad_after(out, sizeof header + size);
    for (const weights *bytes = file->first_weights; bytes; bytes = bytes->next) {
        put(out, bytes->data, bytes->size);
        pad_after(out, bytes->size);
    }
    const uint64_t checksum = XXH64_digest(out->hash);
    fwrite(&checksum, sizeof checksum, 1, out->stream);
    return FV_OK;
}

static const char *source_format(const fv_model *model)
{
    const size_t length = strlen(FV_FILE_FORMAT_PREFIX);
    const bool is_engine =
        model->format && strncmp(model->format, FV_FILE_FORMAT_PREFIX, length) == 0;
    return is_engine ? model->format + length : model->format;
}

fv_status fv_engine_file_write(const fv_model *model, const char *description,
                               const fv_choices *choices, FILE *stream, fv_error *err)
{
    FV_TRY(check_holds_no_code(model->graph, err));
    writer file = {.manifest = FV__FILE__MANIFEST__INIT, .next_weights = &file.first_weights};
    file.manifest.source_format = (char *)source_format(model);
    file.manifest.graphs = new_list(&file, count_graphs(model->graph));
    const fv_metadata described = {"fovea", description, model->metadata};
    hashed_stream out = {stream, XXH64_createState()};

    const bool is_built = out.hash && file.manifest.graphs && write_graph(&file, model->graph) &&
                          write_metadata(&file, description ? &described : model->metadata) &&
                          write_choices(&file, choices);
    const fv_status status = is_built ? put_file(&file, &out, err) : fv_out_of_memory(err);
    XXH64_freeState(out.hash);
    fv_arena_free(&file.arena);
    return status;
}
