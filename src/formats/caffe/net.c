/* Choosing a prototxt's layers and wiring them together. */
#include "formats/caffe/net.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "formats/caffe/layer.h"
#include "formats/caffe/mean.h"
#include "formats/format.h"
#include "ops/movement.h"
#include "ops/ssd.h"

/* What a name stands for at this point in the file. An in-place layer gives it a new value. */
typedef struct blob {
    const char *name;
    fv_value *value;
    bool is_read;
    bool follows_refusal;
    struct blob *next;
} blob;

typedef struct net {
    fv_graph *graph;
    fv_caffe_weights *weights;
    const char *mean_file;
    fv_arena *scratch;
    void *blobs_by_name;
    blob *first_blob, **last_link; /* in the order that the file first names them */
    int64_t declared_batch;
} net;

static void *allocate(net *n, size_t count, size_t size)
{
    return fv_graph_allocate(n->graph, n->scratch, count, size);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const blob *)a)->name, ((const blob *)b)->name);
}

static blob *find_blob(const net *n, const char *name)
{
    blob *const *found = tfind(&(blob){name}, &n->blobs_by_name, by_name);
    return found ? *found : NULL;
}

static blob *define_blob(net *n, const char *name, fv_value *value)
{
    blob *entry = find_blob(n, name);
    if (!entry) {
        if (!(entry = allocate(n, 1, sizeof *entry)))
            return NULL;
        entry->name = name;
        if (!tsearch(entry, &n->blobs_by_name, by_name))
            return fv_graph_out_of_memory(n->graph);
        *n->last_link = entry;
        n->last_link = &entry->next;
    }
    *entry = (blob){name, value, .next = entry->next};
    return entry;
}

static fv_value *subtract_mean(net *n, fv_value *x)
{
    fv_value *mean = fv_caffe_read_mean(n->graph, n->mean_file, &x->shape);
    if (mean && fv_shape_equal(&mean->shape, &x->shape))
        n->graph->inputs[0].is_resizable = false;
    return fv_add_binary(n->graph, FV_SUB, x, mean);
}

static void add_input(net *n, const char *name, fv_ints dims)
{
    fv_port port = {name, FV_F32, {dims.count}};
    memcpy(port.shape.dims, dims.at, sizeof port.shape.dims);
    if (fv_shape_check(&port.shape, NULL) != FV_OK || dims.count == 0 ||
        fv_shape_count(&port.shape) == 0) {
        fv_graph_fail(n->graph, FV_ERR_FORMAT, "the input %s needs a shape, and has %s", name,
                      dims.count ? fv_shape_text(&port.shape) : "none");
        return;
    }
    /* The declared batch, often 10, is only what its author last tried. */
    const bool is_first = n->graph->input_count == 0;
    if (is_first)
        n->declared_batch = dims.at[0];
    if (dims.count > 1 && dims.at[0] == n->declared_batch)
        port.shape.dims[0] = 1;

    fv_value *x = fv_graph_add_input(n->graph, &port);
    if (!x)
        return;
    n->graph->inputs[n->graph->input_count - 1].is_resizable = true;
    blob *entry = define_blob(n, name, is_first && n->mean_file ? subtract_mean(n, x) : x);
    /* An input that nothing reads is no output. */
    if (entry)
        entry->is_read = true;
}

/* `input` with an `input_shape` each, or with four `input_dim` each. */
static void add_listed_inputs(net *n, fv_field *root)
{
    fv_field *shape = fv_field_seek(root->first, "input_shape");
    fv_field *dim = fv_field_seek(root->first, "input_dim");
    FV_EACH_FIELD(input, root, "input") {
        fv_ints dims = fv_block_ints((fv_block){n->graph, shape}, "dim");
        if (shape)
            shape = fv_field_seek(shape->next, "input_shape");
        for (; dim && dims.count < 4; dim = fv_field_seek(dim->next, "input_dim"))
            dims.at[dims.count++] = fv_field_int(n->graph, dim);
        add_input(n, fv_field_text(n->graph, input), dims);
    }
    if (dim)
        fv_graph_fail(n->graph, FV_ERR_FORMAT, "line %d: each input takes four input_dim",
                      dim->line);
}

/* One shape for each top, or one for all. */
static void add_input_layer(net *n, fv_block text)
{
    const fv_field *params = fv_block_child(text, "input_param").field;
    fv_field *shape = fv_field_seek(params ? params->first : NULL, "shape");
    FV_EACH_FIELD(top, text.field, "top") {
        add_input(n, fv_field_text(n->graph, top),
                  fv_block_ints((fv_block){n->graph, shape}, "dim"));
        fv_field *next = shape ? fv_field_seek(shape->next, "shape") : NULL;
        shape = next ? next : shape;
    }
}

/* For phase TEST, level 0 and the one stage "deploy". */
static bool rule_matches(fv_block rule)
{
    bool matches = fv_block_enum(rule, "phase", (const char *[]){"TRAIN", "TEST", NULL}, 1) == 1 &&
                   fv_block_int(rule, "min_level", 0) <= 0 &&
                   fv_block_int(rule, "max_level", 0) >= 0;
    FV_EACH_FIELD(stage, rule.field, "stage")
        matches &= strcmp(fv_field_text(rule.graph, stage), "deploy") == 0;
    FV_EACH_FIELD(stage, rule.field, "not_stage")
        matches &= strcmp(fv_field_text(rule.graph, stage), "deploy") != 0;
    return matches;
}

static bool is_deployed(fv_block text)
{
    const bool has_includes = fv_block_has(text, "include");
    FV_EACH_FIELD(rule, text.field, has_includes ? "include" : "exclude")
        if (rule_matches((fv_block){text.graph, rule}))
            return has_includes;
    return !has_includes;
}

static void import_known(fv_caffe_layer *layer, const fv_caffe_type *type, fv_block text)
{
    if (layer->bottom_count < type->least_bottoms || layer->bottom_count > type->most_bottoms ||
        layer->top_count < 1 || layer->top_count > type->most_tops) {
        FV_CAFFE_FAIL(layer, FV_ERR_FORMAT,
                      "a %s layer with %d bottoms and %d tops is not supported", type->name,
                      layer->bottom_count, layer->top_count);
        return;
    }
    layer->x = layer->bottoms[0];
    layer->params = type->params ? fv_block_child(text, type->params) : (fv_block){layer->graph};
    layer->blobs = fv_caffe_find_blobs(layer->weights, layer->name);
    layer->tops[0] = type->import(layer);

    if (layer->blobs_read && layer->blobs && layer->blobs->count > layer->blobs_read)
        FV_CAFFE_FAIL(layer, FV_ERR_SHAPE,
                      "the prototxt needs %d blobs, but the .caffemodel has %d", layer->blobs_read,
                      layer->blobs->count);
}

/* With a NULL `what`, the layer is known, and only passes on an earlier layer's refusal. */
static void stand_in(fv_caffe_layer *layer, const char *what)
{
    fv_graph *graph = layer->graph;
    graph->is_specialised = false;
    const fv_node *node =
        what
            ? fv_refuse(graph, what, layer->bottoms, layer->bottom_count, layer->top_count)
            : fv_graph_add_node(graph, &fv_op_concat, NULL, layer->bottoms, layer->bottom_count, 1);
    graph->is_specialised = true;
    for (int i = 0; node && i < layer->top_count; i++)
        layer->tops[i] = node->outputs[what ? i : 0];
}

/* Whether the layer, once imported, has a parameter that we ignored. If so, it is replaced. */
static bool refuse_unread(fv_caffe_layer *layer, const fv_caffe_type *type, fv_block text)
{
    const char *key = fv_caffe_ignored_key(layer, text);
    if (!key)
        return false;
    char what[120];
    snprintf(what, sizeof what, "%s with %s", type->name, key);
    stand_in(layer, what);
    return true;
}

/* What keeps a layer of a known type from being imported. */
typedef struct obstacles {
    bool follows_refusal, follows_detections;
} obstacles;

static obstacles read_bottoms(net *n, fv_caffe_layer *layer, fv_block text)
{
    obstacles found = {0};
    fv_value **next = layer->bottoms;
    FV_EACH_FIELD(bottom, text.field, "bottom") {
        const char *name = fv_field_text(n->graph, bottom);
        blob *entry = find_blob(n, name);
        if (!entry) {
            FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "line %d: no earlier layer has the top \"%s\"",
                          bottom->line, name);
            break;
        }
        entry->is_read = true;
        found.follows_refusal |= entry->follows_refusal;
        found.follows_detections |= !entry->follows_refusal && !fv_value_has_shape(entry->value);
        *next++ = entry->value;
    }
    return found;
}

static void add_layer(net *n, fv_block text, const char *type_name)
{
    fv_caffe_layer layer = {
        .graph = n->graph,
        .name = n->graph->layer,
        .bottom_count = fv_field_count(text.field, "bottom"),
        .top_count = fv_field_count(text.field, "top"),
        .weights = n->weights,
        .declared_batch = n->declared_batch,
    };
    layer.bottoms = allocate(n, (size_t)layer.bottom_count, sizeof(fv_value *));
    layer.tops = allocate(n, (size_t)layer.top_count, sizeof(fv_value *));
    if (!layer.bottoms || !layer.tops)
        return;
    const obstacles found = read_bottoms(n, &layer, text);
    if (n->graph->error.status != FV_OK)
        return;

    const fv_caffe_type *type = fv_caffe_find_type(type_name);
    bool is_refused = !type || found.follows_detections || found.follows_refusal;
    if (!type) {
        stand_in(&layer, type_name);
    } else if (is_refused) {
        stand_in(&layer, found.follows_detections ? "a layer after DetectionOutput" : NULL);
    } else {
        import_known(&layer, type, text);
        is_refused = refuse_unread(&layer, type, text);
    }

    fv_value **next = layer.tops;
    FV_EACH_FIELD(top, text.field, "top") {
        blob *entry = define_blob(n, fv_field_text(n->graph, top), *next++);
        if (entry)
            entry->follows_refusal = is_refused;
    }
}

static bool reads_training_data(const char *type)
{
    return fv_caffe_is_type(type, "Data") || fv_caffe_is_type(type, "ImageData") ||
           fv_caffe_is_type(type, "HDF5Data") || fv_caffe_is_type(type, "AnnotatedData") ||
           fv_caffe_is_type(type, "WindowData");
}

static void import_layer(net *n, fv_block text)
{
    fv_graph *graph = n->graph;
    const char *type = fv_block_text(text, "type", NULL);
    const char *python = fv_block_text(fv_block_child(text, "python_param"), "layer", "");
    graph->layer = fv_block_text(text, "name", type);
    graph->layer_type = type;
    /* DIGITS ends a DetectNet with Python code. The detector's own decoder does that work. */
    if (!is_deployed(text) || strcmp(python, "ClusterDetections") == 0)
        return;

    if (!type)
        fv_graph_fail(graph, FV_ERR_FORMAT, "line %d: the layer has no type%s", text.field->line,
                      fv_block_has(text, "layer") ? "; convert V0 files with upgrade_net_proto_text"
                                                  : "");
    else if (reads_training_data(type))
        fv_graph_fail(graph, FV_ERR_UNSUPPORTED,
                      "%s: a %s layer reads a training set; give the network's deploy.prototxt",
                      graph->layer, type);
    else if (fv_caffe_is_type(type, "Input"))
        add_input_layer(n, text);
    else
        add_layer(n, text, type);
}

static fv_port port_of(const blob *entry)
{
    const fv_value *value = entry->value;
    if (value->producer->op == &fv_op_detection_output)
        return (fv_port){entry->name, FV_F32, FV_SHAPE(1, 1, FV_FREE_DIM, FV_SSD_ROW_SIZE)};
    return (fv_port){entry->name, value->dtype, value->shape};
}

/* A name goes to its last value, and those that no layer reads are the outputs. */
static void finish(const net *n)
{
    for (const blob *entry = n->first_blob; entry; entry = entry->next) {
        if (!entry->value->producer)
            continue;
        fv_graph_name_value(n->graph, entry->value, entry->name);
        const fv_port port = port_of(entry);
        if (!entry->is_read)
            fv_graph_add_output(n->graph, &port, entry->value);
    }
}

static void forget_shapes(fv_graph *graph)
{
    graph->is_specialised = false;
    for (int i = 0; i < graph->input_count; i++)
        graph->inputs[i].value->shape.rank = -1;
    for (fv_value *value = graph->newest_value; value; value = value->older) {
        if (value->producer) {
            fv_blob_release(value->blob);
            value->blob = NULL;
            value->data = NULL;
            value->shape.rank = -1;
        }
    }
}

void fv_caffe_import_net(fv_graph *graph, fv_field *prototxt, fv_caffe_weights *weights,
                         const char *mean_file, fv_arena *scratch)
{
    net n = {graph, weights, mean_file, scratch};
    n.last_link = &n.first_blob;
    graph->is_specialised = true;
    add_listed_inputs(&n, prototxt);
    for (fv_field *field = prototxt->first; field && graph->error.status == FV_OK;
         field = field->next)
        if (strcmp(field->key, "layer") == 0 || strcmp(field->key, "layers") == 0)
            import_layer(&n, (fv_block){graph, field});

    if (graph->node_count == 0)
        fv_graph_fail(graph, FV_ERR_FORMAT, "it describes no layers%s",
                      fv_field_count(prototxt, "base_lr") ? "; it is a solver, not a deploy file"
                                                          : "");
    if (graph->error.status == FV_OK)
        finish(&n);
    forget_shapes(graph);
    graph->layer = graph->layer_type = NULL;
    tdestroy(n.blobs_by_name, fv_leave_to_arena);
}
