#include "graph/model.h"

#include <stdlib.h>
#include <string.h>

fv_model *fv_model_create(void)
{
    fv_model *model = calloc(1, sizeof *model);
    if (!model || !(model->graph = fv_graph_create())) {
        free(model);
        return NULL;
    }
    model->references = 1;
    return model;
}

fv_model *fv_model_retain(const fv_model *model)
{
    /* The count is the one part of a model that changes. */
    fv_model *shared = (fv_model *)model;
    shared->references++;
    return shared;
}

fv_model *fv_model_share(const fv_model *model)
{
    fv_model *shared = malloc(sizeof *shared);
    if (!shared)
        return NULL;
    const fv_choices *choices = &model->choices;
    *shared = (fv_model){
        .graph = fv_graph_retain(model->graph),
        .path = model->path,
        .format = model->format,
        .metadata = model->metadata,
        .choices = {choices->precision, choices->fp32_layers, choices->fp32_layer_count,
                    choices->records, choices->record_count},
        .references = 1,
    };
    return shared;
}

void fv_model_destroy(fv_model *model)
{
    if (model && --model->references == 0) {
        fv_graph_release(model->graph);
        fv_arena_free(&model->calibration);
        free(model);
    }
}

void fv_model_set_metadata(fv_model *model, const char *key, const char *value)
{
    fv_arena *arena = &model->graph->arena;
    fv_metadata *entry = FV_ARENA_NEW(arena, fv_metadata, 1);
    if (!entry || !(entry->key = fv_arena_strdup(arena, key)) ||
        !(entry->value = fv_arena_strdup(arena, value))) {
        fv_graph_out_of_memory(model->graph);
        return;
    }
    entry->next = model->metadata;
    model->metadata = entry;
}

const char *fv_model_metadata(const fv_model *model, const char *key)
{
    for (const fv_metadata *entry = model->metadata; entry; entry = entry->next)
        if (strcmp(entry->key, key) == 0)
            return entry->value;
    return NULL;
}

size_t fv_model_input_count(const fv_model *model)
{
    return (size_t)model->graph->input_count;
}

size_t fv_model_output_count(const fv_model *model)
{
    return (size_t)model->graph->output_count;
}

const fv_port *fv_model_input(const fv_model *model, size_t index)
{
    return index < fv_model_input_count(model) ? &model->graph->inputs[index].port : NULL;
}

const fv_port *fv_model_output(const fv_model *model, size_t index)
{
    return index < fv_model_output_count(model) ? &model->graph->outputs[index].port : NULL;
}
