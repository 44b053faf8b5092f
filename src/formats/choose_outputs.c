/* Ending a model at the tensors that the caller names. */
#include <string.h>

#include "formats/format.h"

enum {
    SUGGESTED_NAMES = 20
};

/* Offers the declared outputs, then the tensors nearest to them. */
static fv_status fail_unknown_tensor(const fv_graph *graph, const char *name, fv_error *err)
{
    fv_error names = {0};
    for (int i = 0; i < graph->output_count; i++)
        fv_error_set(&names, FV_OK, "%s%s%s", names.message, i ? ", " : "",
                     graph->outputs[i].port.name);
    int listed = 0;
    for (const fv_node *node = graph->last; node && listed < SUGGESTED_NAMES; node = node->previous)
        if (node->outputs[0]->name && !node->outputs[0]->is_graph_output)
            fv_error_set(&names, FV_OK, "%s%s%s", names.message,
                         listed++ ? ", " : "; the last tensors before them are ",
                         node->outputs[0]->name);
    return fv_fail(err, FV_ERR_ARGUMENT, "there is no tensor named \"%s\"; the outputs are %s",
                   name, names.message);
}

static fv_status find_tensor(const fv_graph *graph, const char *name, fv_binding *out,
                             fv_error *err)
{
    if (!name)
        return fv_fail(err, FV_ERR_ARGUMENT, "an output's name is NULL");
    for (int i = 0; i < graph->output_count; i++) {
        if (strcmp(graph->outputs[i].port.name, name) == 0) {
            *out = graph->outputs[i];
            return FV_OK;
        }
    }
    for (fv_value *value = graph->newest_value; value; value = value->older) {
        if (value->name && strcmp(value->name, name) == 0) {
            *out = (fv_binding){.port = {.name = value->name, .shape.rank = -1}, .value = value};
            return FV_OK;
        }
    }
    return fail_unknown_tensor(graph, name, err);
}

fv_status fv_choose_outputs(fv_graph *graph, const fv_model_options *options, fv_error *err)
{
    if (!options->outputs)
        return fv_fail(err, FV_ERR_ARGUMENT, "output_count is set, but outputs is NULL");
    fv_binding *chosen = FV_ARENA_NEW(&graph->arena, fv_binding, options->output_count);
    if (!chosen)
        return fv_out_of_memory(err);
    for (size_t i = 0; i < options->output_count; i++)
        FV_TRY(find_tensor(graph, options->outputs[i], &chosen[i], err));

    while (graph->output_count > 0)
        graph->outputs[--graph->output_count].value->is_graph_output = false;
    for (size_t i = 0; i < options->output_count; i++)
        fv_graph_add_output(graph, &chosen[i].port, chosen[i].value);
    return fv_graph_status(graph, err);
}
