/* UFF: a TensorFlow 1 graph as TensorRT's converter rewrote it. Its nodes come in any order. */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "formats/format.h"
#include "formats/protobuf.h"
#include "formats/uff/input.h"

typedef struct task {
    const char *id;
    const Uff__Node *proto;
    const fv_uff_operation *operation; /* NULL for an Input, and for what we do not know */
    size_t input_count, next_input;
    bool is_started, is_placed, is_read;
    struct task *reader; /* which waits for this one */
    struct task *next;   /* in the order of import */
    fv_value *value;
} task;

typedef struct importer {
    fv_graph *graph;
    const Uff__File *file;
    const fv_model_options *options;
    task *tasks; /* by id */
    size_t task_count;
    task *first, **last_link;
    fv_uff_usage usage;
    fv_arena scratch;
} importer;

static bool is_a(const task *t, const char *operation)
{
    return strcmp(t->proto->operation, operation) == 0;
}

static const fv_uff_operation *find_operation(const char *name)
{
    static const fv_uff_operation *const tables[] = {fv_uff_layers, fv_uff_tensor_operations,
                                                     fv_uff_plugins};
    for (size_t i = 0; i < FV_COUNT(tables); i++)
        for (const fv_uff_operation *operation = tables[i]; operation->name; operation++)
            if (strcmp(name, operation->name) == 0)
                return operation;
    return NULL;
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const task *)a)->id, ((const task *)b)->id);
}

static task *find_task(const importer *im, const char *id)
{
    return bsearch(&(task){id}, im->tasks, im->task_count, sizeof(task), by_id);
}

static fv_status list_tasks(importer *im, const Uff__Graph *proto, fv_error *err)
{
    im->task_count = proto->n_nodes;
    if (!(im->tasks = FV_ARENA_NEW(&im->scratch, task, im->task_count)))
        return fv_out_of_memory(err);
    for (size_t i = 0; i < im->task_count; i++) {
        const Uff__Node *node = proto->nodes[i];
        const fv_uff_operation *operation = find_operation(node->operation);
        const bool has_dummies = operation && operation->most_inputs == 0;
        im->tasks[i] = (task){node->id, node, operation, has_dummies ? 0 : node->n_inputs};
    }
    qsort(im->tasks, im->task_count, sizeof(task), by_id);

    for (task *t = im->tasks; t < im->tasks + im->task_count; t++) {
        if (t > im->tasks && by_id(t - 1, t) == 0)
            return fv_fail(err, FV_ERR_FORMAT, "two nodes are named \"%s\"", t->id);
        for (size_t i = 0; i < t->proto->n_inputs; i++) {
            task *input = find_task(im, t->proto->inputs[i]);
            if (input)
                input->is_read = true;
        }
    }
    return FV_OK;
}

/* Orders `current` after all that it needs. The stack is kept in the tasks, as chains are long. */
static fv_status place(importer *im, task *current, fv_error *err)
{
    while (current && !current->is_placed) {
        current->is_started = true;
        if (current->next_input == current->input_count) {
            current->is_placed = true;
            *im->last_link = current;
            im->last_link = &current->next;
            current = current->reader;
            continue;
        }
        const char *id = current->proto->inputs[current->next_input++];
        task *input = find_task(im, id);
        if (!input || is_a(input, "MarkOutput") || (input->is_started && !input->is_placed))
            return fv_fail(err, FV_ERR_FORMAT, "%s: its input \"%s\" %s", current->id, id,
                           input ? "is not made before it" : "is not in the file");
        if (!input->is_placed) {
            input->reader = current;
            current = input;
        }
    }
    return FV_OK;
}

/* The marked outputs, or in a file that marks none, the nodes that nothing reads. */
static bool is_root(const task *t, bool file_has_marks)
{
    return file_has_marks ? is_a(t, "MarkOutput") : !t->is_read && t->input_count > 0;
}

static fv_uff_node node_of(const importer *im, const task *t)
{
    return (fv_uff_node){im->graph, im->file, t->proto};
}

/* A Reshape that spells out a batch of 1 would run the rows of a larger one together. */
static bool has_fixed_batch(const importer *im)
{
    for (const task *t = im->first; t; t = t->next) {
        if (!is_a(t, "Reshape") || t->input_count != 2)
            continue;
        fv_uff_node target = node_of(im, find_task(im, t->proto->inputs[1]));
        const Uff__Data *values = fv_uff_field(&target, "values");
        if (values && values->blob.len >= 4 && memcmp(values->blob.data, "\1\0\0\0", 4) == 0)
            return true;
    }
    return false;
}

static fv_uff_usage find_usage(const importer *im)
{
    const task *conv = im->first;
    while (conv && !(is_a(conv, "Conv") && conv->input_count == 2))
        conv = conv->next;
    fv_uff_usage usage = {.has_fixed_batch = has_fixed_batch(im)};
    if (!conv)
        return usage;
    fv_uff_node node = node_of(im, conv);
    fv_uff_node weights = node_of(im, find_task(im, conv->proto->inputs[1]));
    const int64_t axis = fv_uff_to_canonical(&node, 1, FV_INTS(3, 2, 0, 1)).at[1];
    const int64_t channels = fv_uff_shape(&weights).dims[axis];
    usage.channels = channels > 0 ? channels : FV_FREE_DIM;
    usage.is_nchw = fv_uff_to_canonical(&node, 0, FV_UFF_FROM_NHWC).at[1] == 1;
    return usage;
}

/* Fields that converters write, and on which no result depends. */
static bool is_idle(const char *key)
{
    static const char *const parts[] = {"dtype", "_orders", "validate_indices", "scoreConverter"};
    for (size_t i = 0; i < FV_COUNT(parts); i++)
        if (strstr(key, parts[i]))
            return true;
    return false;
}

static const char *unread_key(const fv_uff_node *node)
{
    for (size_t i = 0; i < node->proto->n_fields; i++) {
        const char *key = node->proto->fields[i]->key;
        if ((i >= 64 || !(node->fields_read >> i & 1)) && !is_idle(key))
            return key;
    }
    return NULL;
}

static fv_value *import_node(importer *im, const task *t)
{
    fv_uff_node node = node_of(im, t);
    node.input_count = (int)t->input_count;
    if (!(node.inputs = FV_ARENA_NEW(&im->scratch, fv_value *, t->input_count)))
        return fv_graph_out_of_memory(im->graph);
    for (int i = 0; i < node.input_count; i++)
        node.inputs[i] = find_task(im, t->proto->inputs[i])->value;

    const fv_uff_operation *operation = t->operation;
    if (is_a(t, "Input"))
        return fv_uff_import_input(&node, &im->usage, im->options->input_order);
    if (!operation)
        return fv_node_result(
            fv_refuse(im->graph, t->proto->operation, node.inputs, node.input_count, 1));
    if (node.input_count < operation->least_inputs || node.input_count > operation->most_inputs)
        return FV_UFF_FAIL(&node, "%s cannot have %d inputs", operation->name, node.input_count);
    fv_value *value = operation->import(&node);
    const char *key = value ? unread_key(&node) : NULL;
    return key ? fv_uff_refuse(&node, key) : value;
}

/* A plugin's second output, or NULL. */
static fv_value *second_output(const fv_value *value)
{
    return value->producer && value->producer->output_count > 1 ? value->producer->outputs[1]
                                                                : NULL;
}

static void import_task(importer *im, task *t)
{
    im->graph->layer = t->id;
    im->graph->layer_type = t->proto->operation;
    t->value = import_node(im, t);
    if (!t->value || is_a(t, "Input"))
        return;
    fv_graph_name_value(im->graph, t->value, t->id);
    if (!second_output(t->value))
        return;
    const char *name = fv_arena_printf(&im->scratch, "%s_1", t->id);
    if (!name)
        fv_graph_out_of_memory(im->graph);
    fv_graph_name_value(im->graph, second_output(t->value), name);
}

static void add_outputs(fv_graph *graph, const task *t)
{
    fv_value *second = second_output(t->value);
    fv_graph_add_output(graph, &(fv_port){.name = t->id, .shape.rank = -1}, t->value);
    if (second)
        fv_graph_add_output(graph, &(fv_port){.name = second->name, .shape.rank = -1}, second);
}

static fv_status import_graph(importer *im, const Uff__Graph *proto, fv_error *err)
{
    FV_TRY(list_tasks(im, proto, err));
    task *const end = im->tasks + im->task_count;
    bool has_marks = false;
    for (const task *t = im->tasks; t < end; t++)
        has_marks |= is_a(t, "MarkOutput");
    /* Marks are named MarkOutput_0 and so on, so this is the order that their author gave. */
    for (task *t = im->tasks; t < end; t++)
        if (is_root(t, has_marks))
            FV_TRY(place(im, t, err));
    for (size_t i = 0; im->options->outputs && i < im->options->output_count; i++)
        if (im->options->outputs[i])
            FV_TRY(place(im, find_task(im, im->options->outputs[i]), err));

    im->usage = find_usage(im);
    for (task *t = im->first; t; t = t->next) {
        if (!is_a(t, "MarkOutput"))
            import_task(im, t);
        FV_TRY(fv_graph_status(im->graph, err));
        if (is_root(t, has_marks) && !has_marks)
            add_outputs(im->graph, t);
        for (size_t i = 0; is_a(t, "MarkOutput") && i < t->input_count; i++)
            add_outputs(im->graph, find_task(im, t->proto->inputs[i]));
    }
    return FV_OK;
}

static fv_status import_file(Uff__File *file, const fv_model_options *options, fv_graph *graph,
                             fv_error *err)
{
    if (file->version != 1)
        return fv_fail(err, FV_ERR_VERSION, "it is UFF version %lld, and only 1 is known",
                       (long long)file->version);
    if (file->n_graphs != 1)
        return fv_fail(err, FV_ERR_FORMAT, "it holds %zu UFF graphs, not 1", file->n_graphs);
    if (options->input_order > FV_INPUT_ORDER_NHWC)
        return fv_fail(err, FV_ERR_ARGUMENT, "input_order %d is unknown",
                       (int)options->input_order);
    if (file->n_referenced)
        qsort(file->referenced, file->n_referenced, sizeof(Uff__Entry *), fv_uff_by_key);

    importer im = {graph, file, options};
    im.last_link = &im.first;
    const fv_status status = import_graph(&im, file->graphs[0], err);
    fv_arena_free(&im.scratch);
    return status;
}

static fv_status import(const fv_source *source, fv_model *model, fv_error *err)
{
    ProtobufCMessage *message = NULL;
    FV_TRY(fv_protobuf_unpack(&uff__file__descriptor, source->bytes, source->size, &message, err));
    model->format = "UFF";
    /* TensorFlow's models mostly take pixels from -1 to 1. */
    fv_model_set_metadata(model, "fovea.usual_scale", "1");
    fv_model_set_metadata(model, "fovea.usual_mean", "127.5");
    fv_model_set_metadata(model, "fovea.usual_std", "127.5");
    const fv_status status = import_file((Uff__File *)message, source->options, model->graph, err);
    protobuf_c_message_free_unpacked(message, NULL);
    return status;
}

/* Two version numbers come first, where ONNX has one and then text. */
static bool recognises(const fv_source *source)
{
    return source->size >= 3 && source->bytes[0] == 0x08 && source->bytes[2] == 0x10;
}

const fv_format fv_format_uff = {recognises, import};
