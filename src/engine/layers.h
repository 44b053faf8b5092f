/* Picking out a model's layers by name. */
#ifndef FV_ENGINE_LAYERS_H
#define FV_ENGINE_LAYERS_H

#include "graph/graph.h"

/* Names of layers, or shell patterns for them. A zeroed list is empty. */
typedef struct fv_layer_list {
    const char *pattern;
    const struct fv_layer_list *next;
} fv_layer_list;

/* Whether `pattern` names any of the layers in a node's name. */
bool fv_layer_matches(const char *pattern, const char *node_name);

bool fv_layer_is_listed(const fv_layer_list *list, const fv_node *node);

/* Puts a copy of `pattern` at the head. */
fv_status fv_layer_list_add(const fv_layer_list **list, const char *pattern, fv_arena *arena,
                            fv_error *err);

/* The patterns in the order in which they were added. NULL when out of memory. */
const char **fv_layer_list_flatten(const fv_layer_list *list, fv_arena *arena, size_t *count);

#endif
